"""Each folder under tests/cases has its input, its right output, and case.toml:

about    what it shows
args     the command line after `keyfold`
exit     the exit status (default 0)
stderr   texts that stderr must contain
ordered  with one worker, the order across keys must match too
"""

import shlex
import tomllib

import pytest
from harness import ROOT, histories, keyfold

CASES = sorted(path.parent for path in (ROOT / "tests/cases").rglob("case.toml"))
TUNINGS = ["--workers 1", "--workers 2 --chunk-size 1", "--workers 5 --chunk-size 200"]


@pytest.mark.run_in("asan", "tsan")
@pytest.mark.parametrize("tuning", TUNINGS)
@pytest.mark.parametrize("folder", CASES, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_case(folder, tuning):
    case = tomllib.loads((folder / "case.toml").read_text())
    expected = (folder / "expected.jsonl").read_text()
    result = keyfold(*shlex.split(case["args"]), *tuning.split(), cwd=folder, status=case.get("exit", 0))
    assert result.histories == histories(expected)
    assert sorted(result.stdout.splitlines()) == sorted(expected.splitlines())
    for text in case.get("stderr", []):
        assert text in result.stderr
    if case.get("ordered") and tuning == TUNINGS[0]:
        assert result.stdout == expected
