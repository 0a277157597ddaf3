"""A short, seeded run of each libFuzzer target, in the build that has them. tools/fuzz runs longer."""

import subprocess

import pytest
from harness import BUILD, ROOT

FUZZ = ROOT / "tests/fuzz"


@pytest.mark.run_in("asan", only=True)
@pytest.mark.parametrize("seeds", sorted((FUZZ / "seeds").iterdir()), ids=lambda path: path.name)
def test_no_input_breaks_the_parser(seeds, tmp_path):
    flags = ["-seed=1", "-runs=5000", f"-dict={FUZZ / 'tokens.dict'}"]
    done = subprocess.run([BUILD / f"fuzz-{seeds.name}", *flags, tmp_path, seeds], capture_output=True, check=False)
    assert done.returncode == 0 and b"Done 5000 runs" in done.stderr, done.stderr[-4000:].decode(errors="replace")
