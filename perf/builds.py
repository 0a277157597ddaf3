"""Release builds of the working tree and of any commit."""

import os
import subprocess
import tempfile
from pathlib import Path

from measure import ROOT, run


def full_hash(name: str) -> str:
    command = ["git", "-C", str(ROOT), "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"]
    found = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if found.returncode != 0:
        raise SystemExit(f"error: '{name}' is not a commit of {ROOT}")
    return found.stdout.strip()


def unpacked(commit: str) -> Path:
    """Kept for later runs, with its build. It gets its name only once whole."""
    tree = Path(os.environ["CACHE"], "commits", commit)
    if not tree.exists():
        tree.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=tree.parent) as scratch:
            archive, partial = Path(scratch, "tree.tar"), Path(scratch, "tree")
            partial.mkdir()
            run(["git", "-C", ROOT, "archive", "--output", archive, commit])
            run(["tar", "--extract", "--touch", "--file", archive, "--directory", partial])
            partial.rename(tree)
    return tree


def built(tree: Path) -> Path:
    """The tree's keyfold. Its own script knows its packages and flags, and uses ccache."""
    script = tree / "tools/build"
    if not script.exists():
        raise SystemExit(f"error: {tree} has no tools/build")
    if subprocess.run([script], check=False).returncode != 0:
        raise SystemExit(f"error: {tree} does not build")
    return tree / "build/keyfold"
