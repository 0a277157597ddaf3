"""State that outgrows --memory, and what checkpoints cost a live run."""

import json
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from measure import KEYFOLD, ROOT, WORK, Command, fresh_folder, require_equal, run, running, server
from report import Result, shown, verdict

ROWS = int(os.environ.get("KEYFOLD_SPILL_ROWS", 10_000_000))  # Of 1,000 bytes. A tenth are widgets.
UPDATES = ROWS // 50
MEMORY: Command = ["--memory", "1G", "--workers", 2]
BOUND_BYTES = 1_250_000_000
WORDS = [random.Random(number).randbytes(3).hex() for number in range(2000)]
TEXT = " ".join(random.Random(0).choices(WORDS, k=1_000_000))


def event(rng: random.Random, table: str, number: int) -> str:
    start = rng.randrange(len(TEXT) - 1000)
    link = f'"widget_id":{rng.randrange(ROWS // 10)},' if table == "prices" else ""
    row = f'{{"id":{number},{link}"text":"{TEXT[start : start + 960]}"}}'
    return f'{{"before":null,"after":{row},"source":{{"table":"{table}"}},"op":"u"}}\n'


@contextmanager
def capped() -> Iterator[Command]:
    """What starts a command in a cgroup, whose limit covers the page cache too."""
    # Inside our own group, so that its limits still hold.
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    controller, limit = ("memory", "memory.limit_in_bytes") if "memory" in own else ("", "memory.max")
    group = Path("/sys/fs/cgroup", controller, own[controller].lstrip("/"), f"keyfold-perf-{os.getpid()}")
    start: Command = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', group]
    try:
        group.mkdir()
        (group / limit).write_text(str(BOUND_BYTES))
    except OSError as error:
        print(f"warning: running without a cap, since no cgroup can be made: {error}", file=sys.stderr)
        start = []
    try:
        yield start
    finally:
        if group.exists():
            group.rmdir()


def bounded(*flags: str | int | Path) -> tuple[dict[str, Any], str]:
    """The report, and a phrase about the cap."""
    with capped() as start:
        run([*start, KEYFOLD, *flags, *MEMORY, "--output", "null", "--quiet", "--stats", WORK / "stats.json"])
    return json.loads((WORK / "stats.json").read_text()), "under a cgroup" if start else "with no cap"


def peak(work: str, report: dict[str, Any], cap: str) -> Result:
    resident = report["peak_resident_bytes"]
    figure = f"{resident / 1e9:.2f} GB, in {report['seconds']:.0f} s"
    return Result(
        f"Peak memory, {work}, `--memory 1G`, {cap}", "", figure, "", "", verdict("1.25 GB", resident <= BOUND_BYTES)
    )


def joined_rows(_runs: int) -> Iterator[Result]:
    rng, folder = random.Random(1), fresh_folder("spill")
    text = (ROOT / "perf/prices.toml").read_text().replace("widgets.jsonl", "*.jsonl").replace("${TOPIC}", "prices")
    (folder / "pipeline.toml").write_text(text)
    command: Command = ["run", folder / "pipeline.toml", "--state-dir", folder / "state"]

    def read(name: str, events: Iterator[str], count: int) -> tuple[dict[str, Any], str]:
        with (folder / name).open("w") as file:
            file.writelines(events)
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        report, cap = bounded(*command)
        require_equal("the records read", report["read"], count)
        (folder / name).unlink()
        return report, cap

    tables = [("widgets", ROWS // 10), ("prices", ROWS - ROWS // 10)]
    size = f"{ROWS / 1e6:.0f} GB"
    rows = (event(rng, table, number) for table, count in tables for number in range(count))
    yield peak(f"{size} of joined rows", *read("1.jsonl", rows, ROWS))
    disk_bytes = sum(path.stat().st_size for path in (folder / "state").rglob("*"))
    yield Result(f"The state folder of {size} of joined rows", "", f"{disk_bytes / 1e9:.1f} GB", "")
    report, _ = read("2.jsonl", (event(rng, "prices", rng.randrange(tables[1][1])) for _ in range(UPDATES)), UPDATES)
    yield Result(f"Random updates of {size} of joined rows, null output", "", shown(UPDATES / report["seconds"]), "")
    seconds = read("3.jsonl", iter([event(rng, "widgets", 1)]), 1)[0]["seconds"]
    work = f"A start with {size} of state, until one change is committed"
    yield Result(work, "", f"{seconds:.1f} s", "", "", verdict("10 s", seconds <= 10))
    shutil.rmtree(folder)


def postgres_steps(_runs: int) -> Iterator[Result]:
    count, folder = 2 * ROWS, fresh_folder("spill")
    with server("postgres") as address:
        (folder / "pipeline.toml").write_text(
            f'[[source]]\npostgres = "{address}"\n[table.t]\n[[view]]\ntopic = "t"\nfrom = "t"\n'
        )
        statements = {
            "a PostgreSQL snapshot": f"""CREATE TABLE t AS SELECT id, 0 AS n, md5(id::text)
                                         FROM generate_series(1, {count}) id;
                                         ALTER TABLE t ADD PRIMARY KEY (id)""",
            "a PostgreSQL transaction": "UPDATE t SET n = 1",
        }
        for work, sql in statements.items():
            run(["psql", address, "-Xqc", sql])
            report, cap = bounded("run", folder / "pipeline.toml", "--state-dir", folder / "state", "--until-caught-up")
            require_equal("the records sent", report["upserts"], count)
            yield peak(f"{work} of {count / 1e6:.0f}M rows", report, cap)
    shutil.rmtree(folder)


def pauses(_runs: int) -> Iterator[Result]:
    """A minute of changes, with a state file that is due to be compacted."""
    rng, folder, rate = random.Random(1), fresh_folder("spill"), 50_000
    command: Command = ["feed", folder / "in", "--output", "null", "--workers", 2, "--state-dir", folder / "state"]
    (folder / "in").mkdir()
    for name, count in [("1", ROWS), ("2", ROWS * 6 // 10)]:
        with (folder / "in" / name).open("w") as file:
            file.writelines(f'{{"id":{number},"status":"version {name}"}}\n' for number in range(count))
        run([KEYFOLD, *command, "--quiet", "--commit-interval", "1h"])
    [first_log] = (folder / "state").glob("*.log")
    os.sync()
    with running(*command, "--follow", "--stats", WORK / "stats.json") as pid, (folder / "in/3").open("w") as live:
        while "reader" not in subprocess.check_output(["ps", "-Lo", "comm", str(pid)], text=True):
            time.sleep(0.5)
        start = time.monotonic()
        for tick in range(6000):
            live.writelines(f'{{"id":{rng.randrange(ROWS)},"status":"tick {tick}"}}\n' for _ in range(rate // 100))
            live.flush()
            time.sleep(max(0, start + tick / 100 - time.monotonic()))
    if first_log.exists():
        raise SystemExit("the state file was not compacted during the run")
    milliseconds = 1000 * json.loads((WORK / "stats.json").read_text())["longest_pause_seconds"]
    work = f"Longest pause for a checkpoint, {ROWS / 1e6:.0f}M keys, 50,000 changes/s"
    yield Result(work, "", f"{milliseconds:.0f} ms", "", "", verdict("20 ms", milliseconds <= 20))
    shutil.rmtree(folder)
