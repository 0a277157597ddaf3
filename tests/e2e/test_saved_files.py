"""Every format, and the pipeline file, as people really save them; and files that are something else."""

import gzip
import json
import os
import re
import resource
import subprocess
from pathlib import Path

import pytest
from harness import KEYFOLD, ROOT, keyfold, lines

pytestmark = pytest.mark.run_in("asan")

CASES = ROOT / "tests/cases"
SAMPLES = {
    "sse": CASES / "feed/reset-sends-differences/in.sse",
    "json": CASES / "feed/where-deletes/in.jsonl",
    "upsert": CASES / "feed/upsert-format/in.jsonl",
    "debezium": CASES / "join/debezium/in.jsonl",
    "wal2json": CASES / "join/wal2json/in.jsonl",
    "sql": CASES / "join/widgets/in.sql",
}


def pretty_printed(text):
    def spread(line):
        prefix = "data: " * line.startswith("data: ")
        if not line.removeprefix(prefix).startswith(("{", "[")):
            return line
        return "\n".join(prefix + part for part in json.dumps(json.loads(line[len(prefix) :]), indent=2).split("\n"))

    return "\n".join(map(spread, text.split("\n")))


SAVINGS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "notepad-unicode": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-16-without-bom": lambda text: text.encode("utf-16-le"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no-last-line-end": str.rstrip,
    "blank-lines": lambda text: "\n \n" + re.sub(r"(?m)^(?!data:|event:).*$", r"\g<0>  \n", text) + "\n\n",
    "gzip-with-bom": lambda text: gzip.compress(text.encode("utf-8-sig")),
}


def pipeline_for(kind, name):
    source = f'sql = "{name}"' if kind == "sql" else f'files = "{name}"\nformat = "{kind}"'
    return f'[[source]]\n{source}\n[table.prices]\n[[view]]\ntopic = "t"\nfrom = "prices"\n'


@pytest.mark.parametrize("kind", SAMPLES)
def test_every_way_of_saving_gives_the_clean_result(write, kind):
    text, name = SAMPLES[kind].read_text(), "données de l'été (1).txt"
    write("in", text)
    expected = keyfold("run", write("p.toml", pipeline_for(kind, "in"))).histories
    assert expected
    for saving, save in SAVINGS.items():
        for spelled in {text, pretty_printed(text)}:
            write(f"Mes Données/{name}", save(spelled))
            pipeline = write("Mes Données/p é.toml", save(pipeline_for(kind, name)))
            assert keyfold("run", pipeline).histories == expected, saving


@pytest.mark.parametrize("kind", SAMPLES)
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"<!DOCTYPE html>\n<html>\n<body>502 Bad Gateway</body>\n</html>\n", "HTML"),
        (b"rows.json".ljust(257, b"\0") + b"ustar\x0000".ljust(767, b"\0"), "tar archive"),
        (gzip.compress(b" " * 9000)[:25], "cut short"),
    ],
    ids=["html", "tar", "cut-gzip"],
)
def test_a_file_that_is_something_else_is_named(write, kind, content, cause):
    write("in", content)
    status = 1 if kind == "sql" and cause != "HTML" else 3  # A script is read whole, before any record.
    result = keyfold("run", write("p.toml", pipeline_for(kind, "in")), status=status)
    assert cause in result.stderr and result.stdout == ""


@pytest.mark.parametrize(("command", "status"), [("feed", 1), ("run", 2)])
def test_an_unreadable_file_is_named(write, command, status):
    Path(write("secret", lines({"id": 1}))).chmod(0)
    without_privilege = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    done = subprocess.run([*without_privilege, KEYFOLD, command, "secret"], capture_output=True, check=False)
    assert done.returncode == status and b"secret: Permission denied" in done.stderr


@pytest.mark.parametrize("flags", [[], ["--output", "null", "--stats", "/dev/full"]], ids=["output", "report"])
def test_a_full_disk_is_named(write, flags):
    with open("/dev/full", "wb") as full:
        command = [KEYFOLD, "feed", write("in", lines({"id": 1})), *flags]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 1 and b"No space left on device" in done.stderr


@pytest.mark.run_in("release", only=True)
@pytest.mark.parametrize(
    ("start", "filler", "size", "cause"),
    [
        ('{"id":1,"v":"', "x", None, "larger than the limit"),
        ('[{"id":1,"v":', "[", None, "larger than the limit"),
        ("event: reset\ndata: [", "{", None, "larger than the limit"),
        ('{"id":1,"v":', "[", 50 << 20, "limit of 512 levels"),
        ('{"v":1,"id":"', "k", 50 << 20, "over the limit of 32 KiB"),
    ],
    ids=["endless-record", "endless-element", "endless-event", "nesting", "key"],
)
def test_input_past_a_limit_is_refused_under_a_memory_cap(start, filler, size, cause):
    """Endless input would never end the run if it were read to its end."""
    script = """{ printf %s "$1"; tr '\\0' "$2" </dev/zero | head -c "$3"; echo "$4"; } | "$0" feed - --workers 2"""
    done = subprocess.run(
        ["sh", "-c", script, KEYFOLD, start, filler, str(size or 10**15), '"}' * start.endswith('"')],
        capture_output=True,
        check=False,
        timeout=120,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30)),
    )
    assert done.returncode == 3 and cause.encode() in done.stderr, done.stderr
