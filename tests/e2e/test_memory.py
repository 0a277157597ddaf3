"""State that has outgrown --memory: it gives the same records, and its files are private, checked and cleaned up."""

import json
import random
import re
import resource
import stat
import time
from pathlib import Path

import pytest
from harness import IS_SANITIZED, compact, generate, keyfold, lines, with_cache

STATE = ["--state-dir", "state"]
JOIN = """
[[source]]
files = "in/*"
format = "debezium"
[table.widgets]
[table.prices]
[[view]]
topic = "v"
from = "prices"
[[view.join]]
as = "widget"
table = "widgets"
field = "id"
parent_field = "widget_id"
"""


def change(table, row, transaction):
    return {"before": None, "after": row, "source": {"table": table, "txId": transaction}, "op": "u"}


def rows(count, transaction=None, text=""):
    rng = random.Random(count)
    for number in range(count):
        yield change("widgets", {"id": number, "text": text + rng.randbytes(8).hex()}, transaction or 2 * number + 1)
        yield change("prices", {"id": number, "widget_id": rng.randrange(count)}, transaction or 2 * number + 2)


def report():
    return json.loads(Path("stats.json").read_text())


def spilled_run(write, *flags, **options):
    write("in/1", lines(*rows(3000)))
    return keyfold("run", write("p.toml", JOIN), "--workers", 2, *flags, env=with_cache(600_000), **options)


def test_too_little_memory_is_refused_with_the_least_that_will_do():
    refused = keyfold("feed", "-", "--workers", 3, "--memory", "20M", status=2).stderr
    least = re.search(r"with 3 workers, the least that will do is (\d+)MiB", refused)[1]
    assert keyfold("feed", "-", "--workers", 3, "--memory", f"{least}MiB", stdin=lines({"id": 1})).records
    keyfold("feed", "-", "--workers", 3, "--memory", f"{int(least) - 1}MiB", status=2)


@pytest.mark.run_in("asan", "tsan")
@pytest.mark.parametrize("transaction", [None, 7], ids=["many-steps", "one-step"])
def test_large_spills_give_the_records_of_a_run_in_memory(write, transaction):
    count = 25_000 if IS_SANITIZED else 60_000
    write("in/1", lines(*rows(count, transaction)))
    command = ["run", write("p.toml", JOIN), "--workers", 1 + (transaction is None), "--stats", "stats.json"]
    in_memory = keyfold(*command).histories
    assert report()["spills"] == 0
    assert keyfold(*command, *STATE, env=with_cache(200 * count), timeout=240).histories == in_memory
    assert report()["spills"] > 0


@pytest.mark.run_in("asan")
@pytest.mark.parametrize(("workers", "cache"), [(2, 600_000), (2, None), (3, 0), (1, None)])
def test_a_store_is_resumed_by_any_workers_and_memory(write, workers, cache):
    first = spilled_run(write, *STATE).histories
    assert "store: store-" in keyfold("state", "state").stdout
    write("in/2", lines(*(change("widgets", {"id": number}, -1 - number) for number in range(0, 3000, 100))))
    flags = ["--workers", workers, "--stats", "stats.json"]
    second = keyfold("run", "p.toml", *STATE, *flags, env=with_cache(cache)).histories
    whole = {place: values + second.get(place, []) for place, values in first.items()}
    assert second and whole == keyfold("run", "p.toml").histories
    # As many workers read no stored row again.
    assert (report()["changes"] < 1000) == (workers == 2)


def test_a_temporary_store_goes_with_its_run_or_the_next(write, start, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    cache = with_cache(0, TMPDIR=str(scratch))
    killed = start("feed", write("in", lines({"id": 1})), "--follow", env=cache)
    killed.wait_until(lambda: list(scratch.glob("*/store/CURRENT")))
    [folder] = scratch.iterdir()
    assert keyfold("feed", "in", env=cache).records and list(scratch.iterdir()) == [folder]
    killed.process.kill()
    killed.process.wait()
    assert keyfold("feed", "in", env=cache).records and not list(scratch.iterdir())


def test_a_run_that_fits_needs_no_temporary_folder(write):
    nowhere = {"TMPDIR": "/nonexistent"}
    assert keyfold("feed", write("in", lines({"id": 1})), env=with_cache(None, **nowhere)).records
    assert "set TMPDIR" in keyfold("feed", "in", env=with_cache(0, **nowhere), status=1).stderr


def test_state_files_are_private(write):
    spilled_run(write, *STATE, umask=0)
    paths = [Path("state"), *Path("state").rglob("*")]
    assert any(path.suffix == ".sst" for path in paths)
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


@pytest.mark.parametrize("damage", ["flipped", "cut", "missing", "no-folder"])
def test_a_damaged_store_fails_the_run_and_sends_nothing_wrong(write, damage):
    spilled_run(write, *STATE)
    write("in/2", lines(*(change("widgets", {"id": number}, -1) for number in range(3000))))
    [store] = Path("state").glob("store-*")
    for path in store.glob("*.sst"):
        data = bytearray(path.read_bytes())
        data[100 : len(data) // 2 : 200] = bytes(byte ^ 1 for byte in data[100 : len(data) // 2 : 200])
        path.unlink()
        if damage != "missing":
            path.write_bytes(data[:-50] if damage == "cut" else data)
    if damage == "no-folder":
        store.rename("elsewhere")
    failed = keyfold("run", "p.toml", "--workers", 2, *STATE, status=1)
    assert failed.stdout == "" and re.search("is damaged|lacks", failed.stderr) and "--rebuild" in failed.stderr


@pytest.mark.run_in("asan")
def test_a_full_disk_during_a_spill_loses_nothing(broker, topic):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    feed = ["feed", generate("in", "predictions", "--events", 20_000, "--keys", 10_000), "--topic", topic]
    durable = [*feed, "--brokers", broker.address, *STATE, "--workers", 2]
    failed = keyfold(*durable, env=with_cache(2_000_000), preexec_fn=limit_file_size, status=1)
    assert "state/work" in failed.stderr and "File too large" in failed.stderr
    keyfold(*durable, env=with_cache(2_000_000))
    assert broker.histories(topic) == keyfold(*feed).histories


@pytest.mark.parametrize("table", ['drop = ["secret"]', 'keep = ["id", "v"]\nwhere_not = { v = 9 }'])
@pytest.mark.parametrize("cache", [None, 0])
def test_fields_that_are_left_out_are_not_in_the_state(write, table, cache):
    events = [change("t", {"id": number, "v": number, "secret": f"hunter{number}"}, number) for number in range(1, 20)]
    source = '[[source]]\nfiles = "in"\nformat = "debezium"\n'
    write("in", lines(*events))
    write("p.toml", f'{source}[table.t]\n{table}\n[[view]]\ntopic = "v"\nfrom = "t"\n')
    assert len(keyfold("run", "p.toml", *STATE, env=with_cache(cache)).records) >= 18
    saved = b"".join(path.read_bytes() for path in Path("state").rglob("*") if path.is_file())
    assert b'"id":1' in saved and b"hunter" not in saved


def test_an_old_row_is_found_by_a_field_that_is_left_out(write):
    source = {"table": "t", "txId": 1}
    write("1", lines({"before": None, "after": {"id": 5, "mail": "a"}, "source": source, "op": "c"}))
    write("2", lines({"before": {"id": 5}, "after": None, "source": source | {"txId": 2}, "op": "d"}))
    flags = ["--format", "debezium", "--key", "mail", "--drop", "id", *STATE]
    assert keyfold("feed", "1", *flags).records == [("a", {"mail": "a"})]
    assert keyfold("feed", "1", "2", *flags).records == [("a", None)]


@pytest.mark.parametrize("envelope", ["upsert", "diff"])
def test_a_step_that_outlasts_the_transaction_timeout_is_finished_after_a_kill(broker, topic, write, start, envelope):
    def reset(version, count):
        return f"event: reset\ndata: {compact([{'id': n, 'v': version, 'x': 'x' * 30_000} for n in range(count)])}\n\n"

    command = ["feed", "in", "--topic", topic, "--brokers", broker.address, *STATE, "--envelope", envelope]
    command += ["-X", "transaction.timeout.ms=2000", "--workers", 1]
    write("in/1", reset(1, 10))
    keyfold(*command)
    write("in/2", reset(2, 400))
    slowly = ["-X", "queue.buffering.max.messages=2", "-X", "linger.ms=30"]
    running = start(*command, *slowly)
    running.wait_for_log("committed in parts")
    time.sleep(1)
    running.process.kill()
    running.process.wait()
    write("in/3", reset(2, 20))
    assert "records that the state does not know" in keyfold(*command).stderr
    keyfold(*command)
    histories = broker.histories(topic)
    assert len(histories) > 20
    for (_, key), values in histories.items():
        sent = [json.loads(value or "null") for value in values]
        if envelope == "diff":
            found = [(each["diff"], each["row"]["v"]) for each in sent]
            assert found == ([(1, 1), (-1, 1), (1, 2)] if int(key) < 10 else [(1, 2), (-1, 2)][: 1 + (int(key) >= 20)])
        else:
            found = [each and each["v"] for each in sent]
            assert found == ([1, 2] if int(key) < 10 else [2] if int(key) < 20 else [2, None])
