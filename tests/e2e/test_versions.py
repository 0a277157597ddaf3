"""`newest_by` and `expire_after`, against a model that looks at every row after every record."""

import json
import os
import random
import signal
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta, timezone
from itertools import cycle

import pytest
from harness import SEEDS, compact, event, keyfold, lines

EPOCH = 1_700_000_000
LIFETIME = 30
POINTS = ["begin", "entries-written", "output-flushed", "state-synced", "committed"]


def feed(text, *flags, **options):
    return keyfold("feed", "-", "--workers", 1, *flags, stdin=text, **options)


def written_time(rng, seconds):
    zone = timezone(timedelta(minutes=rng.choice([0, -300, 330, 765])))
    return datetime.fromtimestamp(seconds, zone).isoformat().replace("+00:00", "Z")


def final_values(histories):
    return {key: values[-1] for key, values in histories.items() if values[-1] is not None}


class Model:
    """One table. A change is (kind, row, version, time), where the last two may be None."""

    def __init__(self, has_versions, expires):
        self.has_versions, self.expires = has_versions, expires
        self.rows, self.versions, self.times, self.now = {}, {}, {}, float("-inf")

    def is_expired(self, moment):
        return self.expires and moment + LIFETIME <= self.now

    def apply(self, kind, row, version, moment):
        key = row["id"]
        is_late = moment is not None and self.is_expired(moment)
        is_ordered = self.has_versions and version is not None
        if not (kind == "put" and is_late) and not (is_ordered and version < self.versions.get(key, version)):
            if is_ordered:
                self.versions[key] = version
            if kind == "put":
                self.times[key] = moment
            elif is_ordered and moment is not None and not is_late:
                self.times[key] = max(moment, self.times.get(key, moment))
            elif is_ordered:
                self.times.setdefault(key, self.now)
            self.rows.pop(key, None)
            if kind == "put" and not row.get("gone"):
                self.rows[key] = row
        if moment is None:
            return
        self.now = max(self.now, moment)
        for expired in [key for key, each in self.times.items() if self.is_expired(each)]:
            for known in (self.rows, self.versions, self.times):
                known.pop(expired, None)


class Workload:
    """Maxwell's log of one table of items, in transactions, or the same changes as an event stream."""

    def __init__(self, rng, topic, step_count, key_count):
        self.rng, self.topic = rng, topic
        self.has_versions, self.expires = rng.choice([(True, True), (False, True), (False, True), (True, False)])
        self.is_log, self.is_plain, self.counts_millis = rng.random() < 0.5, rng.random() < 0.4, rng.random() < 0.5
        self.clock, self.key_count = EPOCH, key_count
        self.steps = [
            [self.change() for _ in range(rng.randint(1, 4) if self.is_log else 1)] for _ in range(step_count)
        ]

    def change(self):
        rng = self.rng
        self.clock += rng.choice([0, 0, 0, 1, 1, 2]) + (rng.random() < 0.01) * rng.randint(1, 50)
        moment = self.clock - rng.choice([0, 0, 0, 3, rng.randint(0, 45)])
        version = self.clock - EPOCH + rng.randint(-25, 5)
        row = {"id": rng.randrange(self.key_count), "g": rng.randrange(3), "v": version}
        row["at"] = moment * 1000 if self.counts_millis else written_time(rng, moment)
        if rng.random() < 0.05:
            return "delete", {"id": row["id"]}, None, None
        if rng.random() < 0.1:
            return "delete", row, version, moment
        return "put", row | {"gone": rng.random() < 0.1}, version, moment

    def text(self, steps=slice(None)):
        parts = []
        for number, step in list(enumerate(self.steps))[steps]:
            for index, (kind, row, _, _) in enumerate(step):
                record = {"database": "d", "table": "items", "type": "update" if kind == "put" else kind}
                record |= {"xid": number, "data": row} | ({"commit": True} if index == len(step) - 1 else {})
                parts.append(lines(record) if self.is_log else event("update" if kind == "put" else "remove", row))
        return "".join(parts)

    def toml(self):
        table = ['key_format = "text"', "where_not = { gone = true }", 'types = { id = "int", g = "int", v = "int" }']
        table += ['newest_by = "v"'] * self.has_versions
        table += ['time = "at"', f'expire_after = "{LIFETIME}s"'] * self.expires
        table += ['time_unit = "ms"'] * (self.expires and self.counts_millis)
        text = f'[[source]]\nfiles = "in*"\nformat = "{"maxwell" if self.is_log else "sse"}"\n'
        text += "[table.items]\n" + "\n".join(table) + f'\n[[view]]\ntopic = "{self.topic}"\nfrom = "items"\n'
        if self.is_plain:
            return text
        return f"""{text}
            [[view]]
            topic = "{self.topic}-totals"
            key_format = "text"
            query = "SELECT g, count(*) AS n, max(v) AS top FROM items GROUP BY g"
            [[view]]
            topic = "{self.topic}-joined"
            key_format = "text"
            query = "SELECT a.id, b.v FROM items a JOIN items b ON b.id = a.g"
            """

    def documents(self, rows):
        found = {(self.topic, str(key)): compact(row) for key, row in rows.items()}
        if self.is_plain:
            return found
        for group in {row["g"] for row in rows.values()}:
            versions = [row["v"] for row in rows.values() if row["g"] == group]
            found[f"{self.topic}-totals", str(group)] = compact({"g": group, "n": len(versions), "top": max(versions)})
        for key, row in rows.items():
            if row["g"] in rows:
                found[f"{self.topic}-joined", str(key)] = compact({"id": key, "v": rows[row["g"]]["v"]})
        return found

    def histories(self):
        model, sent, found = Model(self.has_versions, self.expires), {}, defaultdict(list)
        for step in self.steps:
            for change in step:
                model.apply(*change)
            documents = self.documents(model.rows)
            for key in sent.keys() | documents.keys():
                if sent.get(key) != documents.get(key):
                    found[key].append(documents.get(key))
            sent = documents
        return dict(found)


@pytest.mark.run_in("asan", "tsan")
@pytest.mark.parametrize("seed", SEEDS)
def test_every_record_is_the_models(write, seed):
    rng = random.Random(seed)
    workload = Workload(rng, "t", 300, rng.choice([4, 15, 200]))
    write("in", workload.text())
    command = ["run", write("p.toml", workload.toml()), "--workers", seed % 8 + 1]
    command += ["--chunk-size", rng.choice([1, 700, "256K"])]
    expected = workload.histories()
    assert keyfold(*command).histories == expected
    assert final_values(keyfold(*command, "--coalesce", "all").histories) == final_values(expected)


@pytest.mark.run_in("tsan")
@pytest.mark.parametrize("seed", range(4))
def test_versions_and_times_survive_kills(broker, topic, write, seed):
    rng = random.Random(f"kills {seed}")
    workload = Workload(rng, topic, 2400, 40)
    workload.has_versions, workload.expires, workload.is_plain = seed != 0, seed != 1, seed == 3
    workload.is_log &= not workload.is_plain
    if not workload.is_log:
        workload.steps = [[change] for step in workload.steps for change in step][:2400]
    command = ["run", write("p.toml", workload.toml()), "--brokers", broker.address, "--partitions", 3]
    command += ["--state-dir", "state", "--chunk-size", 300, "--commit-interval", "1ms"]
    points = cycle(rng.sample(POINTS, len(POINTS)))
    for part in range(4):
        write(f"in{part}", workload.text(slice(part * 600, part * 600 + 600)))
        crash_at = {"KEYFOLD_CRASH_AT": f"{next(points)}:{rng.randint(1, 2)}"}
        keyfold(*command, "--workers", rng.randint(1, 8), env=os.environ | crash_at, status=(0, -signal.SIGKILL))
        keyfold(*command, "--workers", rng.randint(1, 8))
    expected = workload.histories()
    assert broker.histories(*{name for name, _ in expected}) == expected
    keyfold("verify", "p.toml", "--brokers", broker.address)


def distinct_versions(rng, count):
    """In rising order, each written in its own way."""
    numbers = sorted(rng.sample(range(-500, 5000), count))
    return rng.choice(
        [
            lambda: [rng.choice([f"{each}", f"{each}.0", f"{each}e0", f"{each * 10}e-1"]) for each in numbers],
            lambda: [str(10**30 + each) for each in numbers],
            lambda: [compact(written_time(rng, EPOCH + each * 60.25)) for each in numbers],
            lambda: [compact(each) for each in sorted("é" * (each % 30) + f"r{each}" for each in numbers)],
        ]
    )()


@pytest.mark.run_in("asan")
@pytest.mark.parametrize("seed", SEEDS[:40])
def test_any_shuffle_of_an_archive_gives_one_final_topic(write, seed):
    rng = random.Random(seed)
    events, expected = [], {}
    for version in distinct_versions(rng, 150):
        key, fate = rng.randrange(20), rng.choice(["kept", "kept", "filtered", "removed"])
        row = f'{{"id":{key},"v":{version},"fate":"{fate}"}}'
        events.append(f"event: {'remove' if fate == 'removed' else 'update'}\ndata: {row}\n\n")
        expected["t", str(key)] = row if fate == "kept" else None
    rng.shuffle(events)
    sources = "".join(f'[[source]]\nfiles = "{name}/*"\n' for name in "ab"[: seed % 2 + 1])
    table = '[table.t]\nkey_format = "text"\nnewest_by = "v"\nwhere_not = { fate = "filtered" }\n'
    write("p.toml", f'{sources}{table}[[view]]\ntopic = "t"\nfrom = "t"')
    write("b/0", "")
    found = {}
    # Each run has one more file, under any name.
    for part, name in enumerate(rng.sample(range(1, 4), 3)):
        write(f"{'ab'[part % 2 * (seed % 2)]}/{name}", "".join(events[part::3]))
        found |= keyfold("run", "p.toml", "--state-dir", "state", "--workers", rng.randint(1, 8)).histories
    assert final_values(found) == {key: row for key, row in expected.items() if row}


@pytest.mark.parametrize("seed", SEEDS[:12])
def test_any_shuffle_of_a_change_logs_transactions_gives_one_final_topic(seed):
    rng = random.Random(seed)
    rows, transactions, versions = {}, [], iter(range(10**6))
    for number in range(60):
        records = []
        for _ in range(rng.randint(1, 4)):
            key, other = rng.sample(range(5), 2)
            old, row = rows.pop(key, None), {"id": key, "v": next(versions)}
            if old is None or rng.random() < 0.6:
                row["id"] = other if old and other not in rows and rng.random() < 0.5 else key
                rows[row["id"]] = row
                records.append({"type": "update" if old else "insert", "data": row, "old": old})
            else:
                # A delete that only repeats the version before it would tie with that.
                records += [{"type": "update", "data": row, "old": old}, {"type": "delete", "data": row}]
        transactions.append(lines(*({"database": "d", "table": "t", "xid": number} | each for each in records)))
    rng.shuffle(transactions)
    result = feed("".join(transactions), "--format", "maxwell", "--newest-by", "v", "--workers", 3)
    assert final_values(result.histories) == {("feed", str(key)): compact(row) for key, row in rows.items()}


def test_a_tie_goes_to_the_later_row_and_older_rows_are_counted():
    rows = [{"id": 1, "v": 2, "n": 1}, {"id": 1, "v": 2.0, "n": 2}, {"id": 1, "v": 1.5, "n": 3}]
    result = feed(lines(*rows), "--newest-by", "v", "--drop", "id,v", "--stats", "stats.json")
    assert result.records == [("1", {"n": 1}), ("1", {"n": 2})]
    assert "1 older change ignored" in result.stderr
    with open("stats.json") as stats:
        assert json.load(stats)["tables"][0]["older"] == 1


def test_a_reset_keeps_a_key_that_it_lists_in_an_older_version():
    text = event("add", [{"id": 1, "v": 5}, {"id": 2, "v": 5}]) + event("reset", [{"id": 1, "v": 4}])
    result = feed(text + event("add", {"id": 2, "v": 4}), "--newest-by", "v")
    assert result.records == [("1", {"id": 1, "v": 5}), ("2", {"id": 2, "v": 5}), ("2", None)]


def test_a_reset_keeps_a_key_whose_older_version_is_filtered_out():
    newer, older = {"id": 1, "v": 5, "s": "open"}, {"id": 1, "v": 4, "s": "draft"}
    text = event("reset", [newer]) + event("reset", [older]) + event("reset", [older | {"v": 6}])
    flags = ["--newest-by", "v", "--where", "s=open"]
    assert feed(text[: text.rindex("event")], *flags).records == [("1", newer)]
    assert feed(text, *flags).records == [("1", newer), ("1", None)]


def test_the_fillers_of_a_debezium_delete_are_no_version():
    source = {"table": "t"}
    text = lines(
        {"op": "c", "after": {"id": 1, "v": 5}, "source": source},
        {"op": "d", "before": {"id": 1, "v": 0}, "source": source},
        {"op": "c", "after": {"id": 1, "v": 4}, "source": source},
    )
    assert feed(text, "--format", "debezium", "--newest-by", "v").records == [("1", {"id": 1, "v": 5}), ("1", None)]


def test_an_older_change_leaves_a_row_that_is_found_by_its_identity():
    def change(op, sku, version):
        return {"op": op, "after": {"id": 1, "sku": sku, "v": version}, "source": {"table": "t"}}

    text = lines(change("c", "a", 1), change("u", "b", 3), change("u", "b", 2), change("u", "a", 0))
    result = feed(text, "--format", "debezium", "--newest-by", "v", "--key", "sku", "--identity", "id", "--workers", 3)
    assert final_values(result.histories) == {("feed", "b"): '{"id":1,"sku":"b","v":3}'}


def test_a_late_file_is_refused_without_versions_and_followed_with_them(write, start):
    write("in/2", lines({"id": 1, "v": 2}))
    keyfold("feed", "in", "--state-dir", "plain")
    running = start("feed", "in", "--follow", "--state-dir", "state", "--newest-by", "v")
    running.wait_for_records(1)
    write("in/1", lines({"id": 1, "v": 1}, {"id": 2, "v": 1}))
    running.wait_for_records(2)
    assert running.stop().records == [("1", {"id": 1, "v": 2}), ("2", {"id": 2, "v": 1})]
    assert "sorts before" in keyfold("feed", "in", "--state-dir", "plain", status=(1, 2, 4)).stderr


def test_doubtful_versions_are_warned_about():
    assert '"10" counts as older than "9"' in feed(lines({"id": 1, "v": "9"}), "--newest-by", "v").stderr
    assert "two kinds" in feed(lines({"id": 1, "v": 9}, {"id": 1, "v": "x"}), "--newest-by", "v").stderr


EXPIRY = ["--time", "at", "--expire-after", "1d"]


@pytest.mark.run_in("asan")
@pytest.mark.parametrize(
    ("value", "flags", "cause"),
    [
        (None, ["--newest-by", "at"], "the newest_by field 'at' is null"),
        (True, ["--newest-by", "at"], "not a number or a string"),
        ("x" * 2000, ["--newest-by", "at"], "longer than the limit"),
        (None, EXPIRY, "the time field 'at' is null"),
        (EPOCH, EXPIRY, "needs a time_unit"),
        (EPOCH * 1000, [*EXPIRY, "--time-unit", "s"], "is the time_unit right?"),
        (1e300, [*EXPIRY, "--time-unit", "ns"], "more than a day ahead"),
        ("9999-12-31T23:59:59Z", EXPIRY, "more than a day ahead"),
        ("2024-03-01 12:00:00", EXPIRY, "has no offset from UTC"),
        ("2023-02-29T12:00:00Z", EXPIRY, "is not an RFC 3339 time"),
        ("2023-02-01T12:00:00.Z", EXPIRY, "is not an RFC 3339 time"),
        ([], EXPIRY, "is not a time"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_version_or_time_is_a_bad_record(value, flags, cause):
    good = [{"id": key, "at": "2020-01-01T00:00:00Z"} for key in (1, 3)]
    text = lines(good[0], {"id": 2, "at": value}, good[1])
    stopped = feed(text, *flags, status=3)
    assert cause in stopped.stderr and ":2: " in stopped.stderr
    assert feed(text, *flags, "--on-error", "skip").records == [("1", good[0]), ("3", good[1])]


def test_a_time_may_be_up_to_a_day_ahead():
    for hours, status in [(23, 0), (25, 3)]:
        moment = datetime.fromtimestamp(time.time() + hours * 3600, UTC).isoformat()
        feed(lines({"id": 1, "at": moment}), *EXPIRY, status=status)


@pytest.mark.parametrize(
    ("unit", "first", "just_before", "due"),
    [
        ("s", "1700000000.5", "1700086400.499999999", '"1700086400.5"'),
        ("ms", "-86400000", "-1", "0"),
        ("us", "1.7e15", "1700086399999999", "1700086400000000"),
        ("ns", "1700000000000000001", "1700086400000000000", "1700086400000000001"),
        ("s", '"2024-02-28 23:00:00+00"', '"2024-03-01t04:29:59.999+0530"', '"2024-02-29T18:00:00-05:00"'),
    ],
)
def test_a_row_expires_exactly_when_its_time_is_reached(unit, first, just_before, due):
    text = "".join(f'{{"id":"{key}","at":{at}}}\n' for key, at in zip("abc", (first, just_before, due), strict=True))
    records = feed(text, *EXPIRY, "--time-unit", unit).records
    assert [(key, value is None) for key, value in records] == [("a", False), ("b", False), ("c", False), ("a", True)]


def test_a_skipped_step_does_not_move_the_time():
    text = (
        event("add", {"id": 1, "at": 0}) + event("add", [{"id": 2, "at": 10**6}, {}]) + event("add", {"id": 3, "at": 1})
    )
    assert [key for key, _ in feed(text, *EXPIRY, "--time-unit", "s", "--on-error", "skip").records] == ["1", "3"]


def test_more_rows_than_a_turn_takes_expire_in_one_step():
    text = lines(*({"id": key, "at": key % 7} for key in range(40_000)), {"id": -1, "at": 10**6})
    query = "SELECT 1 AS k, count(*) AS n FROM feed"
    result = feed(text, *EXPIRY, "--time-unit", "s", "--query", query, "--workers", 2)
    assert [value["n"] for _, value in result.records[-2:]] == [40_000, 1]


@pytest.mark.parametrize("step", [1, -1])
def test_a_tables_memory_does_not_grow_with_its_history(step):
    """With ever-new keys, or with a few keys that go back in time."""

    def table_bytes(count):
        rows = (
            {"id": each if step > 0 else each % 10, "at": each * 100 if step > 0 else -each} for each in range(count)
        )
        flags = ["--newest-by", "at"] * (step > 0)
        feed(lines(*rows), *EXPIRY, *flags, "--time-unit", "s", "--output", "null", "--stats", "stats.json")
        with open("stats.json") as stats:
            return json.load(stats)["tables"][0]["bytes"]

    assert table_bytes(60_000) < 1.05 * table_bytes(3000)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--expire-after", "1h"], "--expire-after goes with 'time'"),
        (["--time", "at"], "--time goes with 'expire_after'"),
        (["--time-unit", "s"], "--time-unit goes with 'time'"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(flags, cause):
    assert cause in feed("", *flags, status=2).stderr


def test_a_late_file_with_a_reset_is_refused(write):
    command = ["feed", "in", "--state-dir", "state", "--newest-by", "v"]
    write("in/3.sse", event("reset", [{"id": 1, "v": 5}, {"id": 2, "v": 5}]))
    keyfold(*command)
    write("in/2.sse", event("add", {"id": 3, "v": 1}))
    assert keyfold(*command).records == [("3", {"id": 3, "v": 1})]
    write("in/1.sse", event("reset", [{"id": 1, "v": 1}]))
    assert "in/1.sse is new, but sorts before" in keyfold(*command, status=1).stderr


@pytest.mark.parametrize(
    ("rows", "flags", "warning"),
    [
        ([{"big": "a"}, {"big": "__debezium_unavailable_value"}, {"big": "b"}], [], "may leave out large values"),
        ([{"sku": sku} for sku in "acb"], ["--key", "sku", "--identity", "id"], "both rows stay"),
    ],
)
def test_logs_that_need_their_order_say_so(rows, flags, warning):
    def run(order):
        events = [{"op": "u", "after": rows[n] | {"id": 1, "v": [1, 3, 2][n]}, "source": {"table": "t"}} for n in order]
        return keyfold("feed", "-", "--format", "debezium", "--newest-by", "v", *flags, stdin=lines(*events)).stderr

    assert warning in run([0, 1, 2]) and warning not in run([0, 2, 1])
