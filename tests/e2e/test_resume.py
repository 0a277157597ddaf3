"""--state-dir on standard output: positions, restored joins, and what is refused."""

import gzip
import json
import os
import random
import resource
import shutil
from collections import defaultdict
from pathlib import Path

import pytest
from harness import ROOT, SEEDS, compact, event, generate, keyfold, lines
from random_pipeline import SQL_SCHEMA, RandomPipeline, debezium, sql, wal2json

pytestmark = pytest.mark.run_in("asan")

STATE = ["--state-dir", "state"]


def keys(result):
    return sorted(key for key, _ in result.records)


def joined(results):
    found = defaultdict(list)
    for result in results:
        for place, values in result.histories.items():
            found[place] += values
    return found


@pytest.mark.run_in("asan", "tsan")
@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_a_pipeline_resumed_with_other_workers_equals_the_model(seed, write):
    rng = random.Random(seed)
    pipeline, spell = RandomPipeline(rng), [debezium, wal2json, sql][seed % 3]
    write("p.toml", pipeline.toml('sql = "in"' if spell is sql else f'files = "in"\nformat = "{spell.__name__}"'))
    text = SQL_SCHEMA if spell is sql else ""
    pipeline.model.time = text.count(";")
    results = []
    for run in range(5):
        for number in range(15):
            text += spell(rng, run * 15 + number, pipeline.transaction())
            pipeline.model.end_step()
        write("in", text)
        tuning = [
            "--workers",
            rng.randint(1, 6),
            "--chunk-size",
            rng.choice([1, 700, "1M"]),
            "--commit-interval",
            "1ms",
        ]
        results.append(keyfold("run", "p.toml", *STATE, *tuning))
    assert joined(results) == pipeline.model.histories


def test_a_file_is_known_by_its_content(write):
    head = lines({"id": "same", "v": "x" * 100_000})
    write("in/1", head + lines({"id": "a", "v": 1}))
    write("in/2", head + lines({"id": "a", "v": 2}))
    assert keys(keyfold("feed", "in", *STATE)) == ["a", "a", "same"]
    assert keyfold("feed", "in", *STATE).stdout == ""

    write("in/1.gz", gzip.compress(Path("in/1").read_bytes()))
    assert "read 0 records" in keyfold("feed", "in", *STATE).stderr
    os.remove("in/1")
    os.rename("in/2", "in/2-renamed")
    assert "read 0 records" in keyfold("feed", "in", *STATE).stderr

    write("in/3", head + lines({"id": "a", "v": 1}))
    assert keyfold("feed", "in", *STATE).records == [("a", {"id": "a", "v": 1})]
    os.remove("in/1.gz")
    write("in/4", head + lines({"id": "a", "v": 3}))
    assert keyfold("feed", "in", *STATE).records == [("a", {"id": "a", "v": 3})]

    write("in/0", lines({"id": "early"}))
    refused = keyfold("feed", "in", *STATE, status=1)
    assert "in/0 is new, but sorts before in/4" in refused.stderr and "--rebuild" in refused.stderr


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("chunk_size", [1, 50, "1M"])
@pytest.mark.parametrize("shape", ["lines", "array", "sse"])
def test_after_a_bad_record_it_resumes_exactly_there(write, shape, chunk_size, pack):
    rows = [{"id": "a", "v": number} for number in range(9)]
    given = [*rows[:5], {"no": "key"}, *rows[5:]]
    text = {
        "lines": lines(*given),
        "array": "[" + ",\n".join(map(compact, given)) + "]",
        "sse": "".join(f"data: {compact(row)}\n\n" for row in given),
    }
    command = ["feed", write("in", pack(text[shape].replace("\n", "\r\n").encode())), *STATE]
    first = keyfold(*command, "--chunk-size", chunk_size, status=3)
    again = keyfold(*command, status=3)
    rest = keyfold(*command, "--on-error", "skip", "--chunk-size", 30)
    assert again.stdout == "" and f"in:{11 if shape == 'sse' else 6}: " in again.stderr
    assert [value for _, value in first.records + rest.records] == rows


def test_a_bad_record_may_be_mended_in_place(write):
    rows = [{"id": "a", "v": number} for number in range(4)]
    first = keyfold("feed", write("in", lines(*rows[:2]) + "{oops}\n" + lines(rows[3])), *STATE, status=3)
    rest = keyfold("feed", write("in", lines(*rows)), *STATE)
    assert [value for _, value in first.records + rest.records] == rows


@pytest.mark.run_in("asan", "tsan")
def test_a_followed_file_resumes_across_rotation(write):
    command = ["feed", "app.log*", "--follow", "--until-caught-up", *STATE]
    write("app.log", lines({"id": "a", "v": 1}))
    first = keyfold(*command)
    write("app.log.1", lines({"id": "a", "v": 1}, {"id": "a", "v": 2}))
    write("app.log", lines({"id": "a", "v": 3}))
    assert [value["v"] for _, value in first.records + keyfold(*command).records] == [1, 2, 3]


@pytest.mark.run_in("asan", "tsan")
def test_a_stop_keeps_the_all_window_for_the_next_run(start):
    running = start("feed", "-", "--coalesce", "all", *STATE, "--commit-interval", "10ms")
    running.write(lines({"id": "a", "v": 1}, {"id": "b"}))
    running.wait_until(Path("state/progress").exists)
    assert "in use by another keyfold" in keyfold("feed", "-", *STATE, status=1).stderr
    assert running.stop().stdout == ""
    result = keyfold("feed", "-", "--coalesce", "all", *STATE, stdin=lines({"id": "a", "v": 2}))
    assert sorted(result.records, key=str) == [("a", {"id": "a", "v": 2}), ("b", {"id": "b"})]


def test_changed_definitions_and_old_state_are_refused(write):
    keyfold("feed", write("1", lines({"id": "a"})), *STATE)
    assert "have changed" in keyfold("feed", "1", *STATE, "--drop", "id", status=1).stderr
    old = Path("state/state-1.log").read_bytes()
    keyfold("feed", "1", write("2", lines({"id": "b"})), *STATE)
    write("state/state-1.log", old)
    assert "older than the progress record" in keyfold("feed", "1", "2", *STATE, status=1).stderr
    assert keys(keyfold("feed", "1", "2", *STATE, "--rebuild", "--drop", "id")) == ["a", "b"]


def test_every_flipped_byte_is_refused_and_a_torn_tail_is_dropped(write):
    keyfold("feed", write("1", lines({"id": "a"})), *STATE)
    keyfold("feed", "1", write("2", lines({"id": "b"})), *STATE)
    good = Path("state/state-1.log").read_bytes()
    command = ["feed", "1", "2", write("3", event("reset", [{"id": "a"}])), *STATE]
    for offset in range(0, len(good), 400 // len(SEEDS) or 1):
        write("state/state-1.log", good[:offset] + bytes([good[offset] ^ 0x10]) + good[offset + 1 :])
        refused = keyfold(*command, status=1)
        assert refused.stdout == "" and "damaged" in refused.stderr and "--rebuild" in refused.stderr
    write("state/state-1.log", good + good[17:60])
    assert keyfold(*command).records == [("b", None)]
    assert keyfold(*command).stdout == ""


@pytest.mark.run_in("asan", "tsan")
def test_a_full_disk_fails_the_run_and_the_next_recovers():
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    command = ["feed", generate("in", "predictions", "--events", 20_000, "--keys", 5000), "--keep", "attributes"]
    failed = keyfold(
        *command, *STATE, "--commit-interval", "1ms", "--chunk-size", "4K", preexec_fn=limit_file_size, status=1
    )
    assert "cannot write to state/" in failed.stderr
    resumed, whole = keyfold(*command, *STATE).histories, keyfold(*command).histories
    printed = failed.histories
    for place, values in whole.items():
        before, after = printed.get(place, []), resumed.get(place, [])
        assert before == values[: len(before)] and after == values[len(values) - len(after) :]
        assert len(before) + len(after) >= len(values)


@pytest.mark.run_in("asan", "tsan")
def test_the_log_is_compacted():
    flags = ["--output", "null", "--commit-interval", "1ms", "--chunk-size", "16K", "--stats", "stats.json"]
    generate("in", "predictions", "--events", 40_000, "--keys", 2000)
    keyfold("feed", "in", "--output", "null", "--state-dir", "once", "--commit-interval", "1h")
    keyfold("feed", "in", *STATE, *flags)
    assert json.loads(Path("stats.json").read_text())["checkpoints"] > 5
    [log] = Path("state").glob("state-*.log")
    assert log.name != "state-1.log" and log.stat().st_size < 3 * Path("once/state-1.log").stat().st_size


@pytest.mark.parametrize(("version", "kind"), [(1, ""), (2, ""), (2, "-store")])
def test_state_of_each_format_opens_whole(version, kind):
    """Each folder was written from the inputs beside the first. Once released, it must never be regenerated."""
    for name in ("state-format-1", f"state-format-{version}{kind}"):
        shutil.copytree(ROOT / "tests/fixtures" / name, ".", dirs_exist_ok=True)
    shown = keyfold("state", "state").stdout
    assert f"format version: {version}\n" in shown and "source vehicles: file 1 (captures/1.sse), finished" in shown
    assert "table widgets: 2 keys" in shown
    shutil.copy("later.sse", "captures/2.sse")
    shutil.copy("later.jsonl", "changes/2.jsonl")
    resumed = keyfold("run", "pipeline.toml", *STATE, "--workers", 3).histories
    assert resumed == {
        ("vehicles", "y2"): [None],
        ("widgets", '{"id":1}'): ['{"id":1,"name":"foo"}'],
        ("widgets", '{"id":2}'): ['{"id":2,"name":"bar","price":{"id":7,"widget_id":2,"price":5}}'],
        ("prices", '{"id":7}'): [
            '{"time":6,"diff":-1,"row":{"id":7,"widget_id":1,"price":5}}',
            '{"time":6,"diff":1,"row":{"id":7,"widget_id":2,"price":5}}',
        ],
    }


def test_a_kept_compressed_copy_is_not_replayed_but_a_repeated_snapshot_is_new(write):
    command = ["feed", "in", "--snapshots", *STATE]
    write("in/1", lines({"id": "a", "v": 1}))
    os.utime("in/1", (1000, 1000))
    write("in/2", lines({"id": "a", "v": 2}, {"id": "a", "v": 3}))
    keyfold(*command)
    write("in/2.gz", gzip.compress(Path("in/2").read_bytes()))
    assert keyfold(*command).stdout == ""
    write("in/3", Path("in/1").read_bytes())
    os.remove("in/1")
    assert keyfold(*command).records == [("a", {"id": "a", "v": 1})]


@pytest.mark.parametrize("kept", [2, 10, 14, 20])
def test_an_event_cut_before_its_data_keeps_its_name(write, kept):
    start, removal = event("add", {"id": "a"}), event("remove", {"id": "a"})
    keyfold("feed", write("in", start + removal[:kept]), *STATE)
    assert keyfold("feed", write("in", start + removal), *STATE).records == [("a", None)]


def test_what_was_learnt_of_a_source_outlives_a_restart(write):
    def change(schema):
        return lines({"after": {"id": 1, "of": schema}, "source": {"schema": schema, "table": "t"}, "op": "c"})

    write("mixed", change("a") + change("b"))
    for _ in range(2):
        assert "would mix" in keyfold("feed", "mixed", "--format", "debezium", "--state-dir", "s1", status=3).stderr

    def insert(number):
        return lines({"action": "I", "table": "t", "columns": [{"name": "id", "value": number}]})

    begin, commit = lines({"action": "B"}), lines({"action": "C"})
    text = begin + insert(1) + commit + '{"act\n' + insert(2) + commit + begin + insert(3)
    command = ["feed", write("in", text), "--format", "wal2json", *STATE]
    assert keys(keyfold(*command, status=3)) == ["1"]
    assert keys(keyfold(*command, "--on-error", "skip")) == []
    write("in", text + insert(4) + commit)
    assert keys(keyfold(*command)) == ["3", "4"]


def test_committed_state_without_its_progress_record_is_refused(write):
    keyfold("feed", write("in", lines({"id": "a"})), *STATE)
    os.remove("state/progress")
    assert "has no progress record" in keyfold("feed", "in", *STATE, status=1).stderr
