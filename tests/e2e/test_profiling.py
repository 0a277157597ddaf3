"""--profile, --trace and the run report. Nothing here depends on how fast the machine is."""

import json
import time
from collections import defaultdict
from pathlib import Path

import pytest
from harness import ROOT, generate, keyfold, lines

STAGES = {"decode", "sequence", "table", "join", "view", "send", "blocked", "save", "spill", "idle"}


def report():
    return json.loads(Path("stats").read_text())


@pytest.mark.run_in("asan", "tsan")
def test_the_profile_has_every_worker_and_changes_no_record():
    command = ["feed", generate("in", "predictions", "--events", 3000, "--keys", 100), "--workers", 3]
    result = keyfold(*command, "--profile", "--quiet", "--stats", "stats", "--trace", "trace")
    assert result.histories == keyfold(*command).histories
    header, *rows = result.stderr.splitlines()
    assert set(header.split()) == {"Seconds", "writes", *STAGES}
    assert sum(int(row.split()[-1].replace(",", "")) for row in rows if row.startswith("worker ")) == 3000
    assert rows[-1] == report()["bottleneck"]
    assert [set(worker) for worker in report()["worker_seconds"]] == [STAGES] * 3


def test_one_key_shows_as_skew(write):
    keyfold("feed", write("in", lines(*({"id": 1, "v": n} for n in range(100)))), "--workers", 4, "--stats", "stats")
    assert report()["shard_skew"] == 4


@pytest.mark.parametrize(
    ("parents", "flags", "warnings"), [(1, [], 1), (1, ["--coalesce", "all"], 0), (3000, [], 0)], ids=str
)
def test_output_that_dwarfs_the_input_gets_one_warning(write, parents, flags, warnings):
    rows = [{"t": "a", "id": n} for n in range(parents)]
    write("in", lines(*rows, *({"t": "b", "id": n, "a": n % parents, "v": "x" * 20} for n in range(3000))))
    pipeline = """
        [[source]]
        files = ["in"]
        table_from = "t"
        [table.a]
        [table.b]
        [[view]]
        topic = "lists"
        from = "a"
        join = [{as = "items", table = "b", field = "a", parent_field = "id", many = true}]"""
    result = keyfold("run", write("p.toml", pipeline), "--output", "null", *flags)
    said = [line for line in result.stderr.splitlines() if "--coalesce all" in line]
    assert [line.startswith("warning: topic lists has been sent") for line in said] == [True] * warnings


def test_a_silent_input_is_named_as_the_bottleneck(start):
    running = start("feed", "-", "--stats", "stats")
    running.write(lines({"id": 1}))
    running.wait_for_records(1)
    time.sleep(1)
    running.stop()
    assert report()["bottleneck"].startswith("The bottleneck is the input")


def test_a_paused_broker_is_named_as_the_bottleneck(broker, topic, start):
    running = start("feed", "-", "--brokers", broker.address, "--topic", topic, "--stats", "stats")
    running.wait_until(lambda: "reader" in running.thread_names())
    with broker.paused():
        running.write(lines({"id": 1}))
        running.process.stdin.close()
        time.sleep(2)
    running.wait()
    assert report()["bottleneck"].startswith("The bottleneck is the broker")


@pytest.mark.run_in("asan", "tsan")
def test_the_trace_has_named_threads_whose_spans_do_not_overlap():
    keyfold("run", ROOT / "examples/transit/pipeline.toml", "--workers", 2, "--trace", "trace")
    events = json.loads(Path("trace").read_text())
    threads = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    spans = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            spans[threads[event["tid"]]].append(event)
    assert {"decode", "sequence", "table", "join", "view"} <= {span["name"] for each in spans.values() for span in each}
    for each in (each for name, each in spans.items() if name.startswith("worker")):
        assert all(a["ts"] + a["dur"] <= b["ts"] + 0.01 for a, b in zip(each, each[1:], strict=False))


def test_a_trace_that_cannot_be_written_does_not_fail_the_run(write):
    result = keyfold("feed", write("in", lines({"id": "a"})), "--trace", "/dev/full")
    assert result.records == [("a", {"id": "a"})]
    assert "the trace ends here" in result.stderr
