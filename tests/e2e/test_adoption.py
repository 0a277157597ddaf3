"""Topics that already have records: adoption, --prune, --rebuild and verify."""

import json
import shutil
import time
from pathlib import Path

import pytest
from harness import compact, event, keyfold, lines


def row(name, version=1):
    return {"id": name, "v": version}


class Topic:
    def __init__(self, broker, name, write, views):
        self.broker, self.name, self.write, self.seen = broker, name, write, 0
        # A second use of the table makes it store rows, which is another code path.
        join = '[[view.join]]\nas = "j"\ntable = "t"\nfield = "no"\nparent_field = "no"\n' * (views == "rows")
        source = f'[kafka]\nbrokers = "{broker.address}"\n[[source]]\nfiles = "in"\n'
        write(
            "p.toml",
            f'{source}[table.t]\nkey_format = "text"\nwhere_not = {{ v = 0 }}\n'
            f'[[view]]\ntopic = "{name}"\nfrom = "t"\n{join}',
        )

    def run(self, text, *flags, command="run", **options):
        self.write("in", text)
        return keyfold(command, "p.toml", "--workers", 3, *flags, **options)

    def new_records(self):
        records = [(key, value and json.loads(value)["v"]) for _, key, value in self.broker.read(self.name)]
        fresh, self.seen = records[self.seen :], len(records)
        return sorted(fresh, key=str)


@pytest.fixture(params=["hashes", "rows"])
def filled(request, broker, topic, write):
    """It holds a, b, c and d, and once held z."""
    target = Topic(broker, topic, write, request.param)
    target.run(event("reset", [row(name) for name in "abcdz"]) + event("remove", row("z")))
    assert len(target.new_records()) == 6
    return target


@pytest.mark.run_in("asan", "tsan")
def test_only_the_net_difference_is_sent_and_unmentioned_keys_stay(filled):
    history = [event("add", row("a", 9)), event("add", row("a")), event("add", row("b", 2)), event("remove", row("c"))]
    text = "".join(history) + event("add", row("z"))
    filled.run(text, "--state-dir", "state")
    assert filled.new_records() == [("b", 2), ("c", None), ("z", 1)]
    filled.run(text + event("add", row("d", 0)), "--state-dir", "state")
    assert filled.new_records() == [("d", None)]


def test_prune_and_its_refusals(filled):
    assert "input was empty" in filled.run("", "--prune", status=1).stderr
    skipped = filled.run(lines(row("a", 2), {}), "--prune", "--on-error", "skip", status=1)
    assert "a bad record was skipped" in skipped.stderr and filled.new_records() == [("a", 2)]
    filled.run(lines(row("a", 2), row("b")), "--prune")
    assert filled.new_records() == [("c", None), ("d", None)]


@pytest.mark.run_in("asan", "tsan")
def test_an_unfinished_adoption_never_rewinds_and_goes_on_after_a_restart(filled):
    text = event("add", row("a", 9)) + event("remove", row("b")) + event("add", {}) + event("add", row("a"))
    for state in ([], ["--state-dir", "state"]):
        filled.run(text, *state, status=3)
        assert filled.new_records() == []
    filled.run(text, "--state-dir", "state", "--on-error", "skip")
    assert filled.new_records() == [("b", None)]


@pytest.mark.run_in("asan")
def test_rebuild_sends_nothing_to_a_right_topic_and_only_differences_to_a_wrong_one(filled):
    text, flags = lines(*(row(name) for name in "abcd")), ["--state-dir", "state"]
    filled.run(text, *flags)
    shutil.rmtree("state")
    filled.run(text, *flags, "--rebuild")
    assert filled.new_records() == []
    filled.run(lines(row("a"), row("b", 2), row("c"), row("e")), *flags, "--rebuild")
    assert filled.new_records() == [("b", 2), ("d", None), ("e", 1)]


@pytest.mark.run_in("asan", "tsan")
def test_verify_finds_and_repairs_a_missing_a_stale_and_an_extra_key(filled):
    def verify(*flags, status):
        output = filled.run(
            lines(row("a"), row("b", 2), row("c"), row("e")), *flags, command="verify", status=status
        ).stdout
        return sorted((entry["key"], entry["difference"]) for entry in map(json.loads, output.splitlines()))

    assert verify(status=4) == [("b", "stale"), ("d", "extra"), ("e", "missing")]
    assert filled.new_records() == []
    verify("--repair", status=4)
    assert filled.new_records() == [("b", 2), ("e", 1)]
    assert verify("--repair", "--prune", status=0) == [("d", "extra")]
    assert filled.new_records() == [("d", None)]
    assert verify(status=0) == []


def test_verifying_a_missing_topic_creates_nothing(broker, topic):
    result = keyfold(
        "feed", "-", "--verify", "--brokers", broker.address, "--topic", topic, stdin=lines(row("a")), status=4
    )
    assert result.stdout == compact({"topic": topic, "partition": 0, "key": "a", "difference": "missing"}) + "\n"
    assert topic not in broker.kcat("-L")


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (["--envelope", "diff"], ["--envelope", "diff"], "it is a diff topic"),
        (["--envelope", "diff"], [], "it is a diff topic"),
        ([], ["--key-format", "json"], "text key format"),
        (["--key-format", "json"], [], "json key format"),
        (None, [], "not in its murmur2 partition 10"),
    ],
)
def test_what_cannot_be_adopted(broker, topic, first, second, cause):
    command = ["feed", "-", "--brokers", broker.address, "--topic", topic, "--partitions", 15]
    keyfold(*command, *(first or []), stdin=lines(row("a")) if first is not None else "")
    if first is None:
        broker.kcat("-P", "-t", topic, "-p", 9, "-K", " ", stdin="TT0124 {}\n")
    assert cause in keyfold(*command, *second, stdin=lines(row("a")), status=1).stderr
    keyfold(*command, *second, "--no-adopt", stdin=lines(row("a")))
    assert len(broker.read(topic)) == 2


@pytest.mark.parametrize(("action", "cause"), [("delete", "was recreated"), ("grow", "was repartitioned")])
def test_a_recreated_or_repartitioned_topic_is_refused(broker, topic, write, action, cause):
    command = [
        "feed",
        write("in", lines(row("a"))),
        "--brokers",
        broker.address,
        "--topic",
        topic,
        "--state-dir",
        "state",
    ]
    keyfold(*command)
    broker.administer(action, topic)
    assert cause in keyfold(*command, status=1).stderr
    if action == "delete":
        keyfold(*command, "--rebuild")
        assert broker.read(topic) == [(0, "a", compact(row("a")))]


def test_state_older_than_the_progress_record_is_refused(broker, topic, write):
    flags = ["--brokers", broker.address, "--topic", topic, "--state-dir", "state"]
    keyfold("feed", write("in/1", lines(row("a"))), *flags)
    shutil.copytree("state", "backup")
    write("in/2", lines(row("b")))
    keyfold("feed", "in", *flags)
    assert broker.created_with(f"_keyfold-{topic}")["cleanup.policy"] == "compact"
    assert "has no progress record" in keyfold("feed", "in", *flags, "--name", f"{topic}-other", status=1).stderr
    shutil.rmtree("state")
    Path("backup").rename("state")
    assert "older than the progress record" in keyfold("feed", "in", *flags, status=1).stderr


def test_running_again_does_not_get_round_a_refusal_to_prune(filled):
    for _ in range(2):
        filled.run(lines(row("a"), {}), "--prune", "--on-error", "skip", "--state-dir", "state", status=1)
    assert filled.new_records() == []


def test_one_empty_source_of_two_refuses_pruning(filled, write):
    write("p.toml", Path("p.toml").read_text() + f'[[source]]\nfiles = "{write("empty", "")}"\n')
    assert "input was empty" in filled.run(lines(row("a")), "--prune", status=1).stderr
    assert filled.new_records() == []


def test_a_rebuild_that_adoption_refuses_keeps_the_state(broker, topic, write):
    command = ["feed", write("in", lines(row("a"))), "--brokers", broker.address, "--topic", topic]
    command += ["--state-dir", "state", "--envelope", "diff"]
    keyfold(*command)
    assert "diff topic" in keyfold(*command, "--rebuild", status=1).stderr
    assert "read 0 records" in keyfold(*command).stderr


@pytest.mark.run_in("tsan")
def test_adoption_waits_for_a_followed_files_open_transaction(broker, topic, write, start):
    def change(name, version):
        return lines({"after": row(name, version), "source": {"table": "t", "txId": version}, "op": "c"})

    command = ["feed", write("in", change("a", 1) + change("a", 2)), "--format", "debezium"]
    command += ["--brokers", broker.address, "--topic", topic]
    keyfold(*command)
    keyfold(*command, "--follow", "--until-caught-up")
    running = start(*command, "--follow")
    running.wait_until(lambda: "reader" in running.thread_names())
    time.sleep(0.3)
    with open("in", "a") as file:
        file.write(change("b", 3) + change("c", 4))
    running.wait_until(lambda: len(broker.read(topic)) >= 3)
    running.stop()
    assert broker.histories(topic) == {
        (topic, "a"): [compact(row("a", 1)), compact(row("a", 2))],
        (topic, "b"): [compact(row("b", 3))],
    }
