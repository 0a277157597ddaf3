"""keyfold installed outside the checkout, by `cmake --install` and from its Debian package."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, ROOT, keyfold

pytestmark = pytest.mark.run_in("release", only=True)


def run(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    return next(folder.glob("*.deb"))


@pytest.fixture(scope="module", params=["cmake", "package"])
def prefix(request, package, tmp_path_factory):
    folder = tmp_path_factory.mktemp("préfixe with spaces")
    if request.param == "cmake":
        run("cmake", "--install", BUILD, "--prefix", folder / "usr")
    else:
        run("dpkg-deb", "--extract", package, folder)
    return folder / "usr"


@pytest.fixture
def on_path(prefix):
    return os.environ | {"PATH": f"{prefix / 'bin'}:{os.environ['PATH']}"}


@pytest.mark.parametrize(
    "example", ["feed vehicles/capture.sse", "run widgets/pipeline.toml", "run transit/pipeline.toml"]
)
def test_it_runs_its_examples(prefix, example):
    command = [*example.split(), "--workers", "1"]
    printed = run(prefix / "bin/keyfold", *command, cwd=prefix / "share/doc/keyfold/examples")
    assert printed and printed == keyfold(*command, cwd=ROOT / "examples").stdout


def test_the_package_depends_on_every_library_that_it_loads(package):
    depends = {entry.split()[0] for entry in run("dpkg-deb", "--field", package, "Depends").split(",")}
    needed = re.findall(r"NEEDED +(\S+)", run("objdump", "-p", BUILD / "keyfold", BUILD / "libkeyfold.so"))
    assert needed
    for library in set(needed):
        assert depends & {line.split(":")[0] for line in run("dpkg-query", "--search", f"*/{library}").splitlines()}


def test_a_program_builds_against_it_and_resumes(prefix):
    assert [path.name for path in (prefix / "include").rglob("*.h")] == ["keyfold.h"]
    run("cmake", "-GNinja", "-S", prefix / "share/doc/keyfold/examples/embed", "-Bb", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "b")
    assert run("b/thermometers", "--state-dir", "state").splitlines() == [
        'attic {"id":"attic","thermometers":[]}',
        'attic {"id":"attic","thermometers":[{"id":1,"celsius":18,"checked":true}]}',
        'attic {"id":"attic","thermometers":[]}',
    ]
    assert run("b/thermometers", "--state-dir", "state") == ""


def test_the_man_page_has_every_flag(prefix):
    command = ["man", "--warnings", "--local-file", prefix / "share/man/man1/keyfold.1.gz"]
    page = subprocess.run(command, capture_output=True, text=True, check=True)
    flags = re.findall(r"^  (-[^h]\S*)", keyfold("feed", "--help").stdout + keyfold("mbta", "--help").stdout, re.M)
    assert page.stderr == "" and len(flags) > 40
    assert [flag for flag in flags if flag not in page.stdout] == []
    assert re.search(r"^ {7}--format NAME\n +One of", page.stdout, re.M)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ver", "verify"),
        ("feed --snap", "--snapshots"),
        ("mbta --kafka-a", "--kafka-addr"),
        ("feed --format w", "wal2json"),
    ],
)
def test_completions(prefix, on_path, typed, offered):
    words = ["keyfold", *typed.split()]
    bash = """source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
              _keyfold keyfold "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    script = prefix / "share/bash-completion/completions/keyfold"
    assert run("bash", "-c", bash, script, *words, env=on_path).split() == [offered]

    # An interactive zsh completes the line, and then runs it as an argument of `print`.
    Path(".zshrc").write_text('fpath=("$FUNCTIONS" $fpath); autoload compinit; compinit -u; bindkey -e')
    zsh = """zmodload zsh/zpty; zpty shell zsh -d -i; zpty -w shell "$0"$'\\t\\001print -- \\005>line; exit'
             zpty -r shell >/dev/null"""
    settings = {"ZDOTDIR": os.getcwd(), "FUNCTIONS": str(prefix / "share/zsh/vendor-completions"), "TERM": "xterm"}
    run("zsh", "-fc", zsh, " ".join(words), env=on_path | settings, timeout=60)
    assert Path("line").read_text().split()[-1] == offered


def test_the_systemd_unit_is_valid_and_its_command_runs(prefix, on_path):
    unit = (prefix / "share/doc/keyfold/examples/systemd/keyfold@.service").read_text()
    Path("keyfold@w.service").write_text(unit.replace("=keyfold run", f'="{prefix}/bin/keyfold" run'))
    assert run("systemd-analyze", "verify", "--man=no", "./keyfold@w.service", stderr=subprocess.STDOUT) == ""
    command = re.search("ExecStart=(.*)", unit)[1].replace("/etc/keyfold/%i", "$0")
    settings = on_path | {"STATE_DIRECTORY": "state"}
    assert '"bar"' in run("sh", "-c", command, ROOT / "examples/widgets/pipeline", env=settings, timeout=60)
