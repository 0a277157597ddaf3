"""Who may fence whom, and what a run does when its state folder or its broker goes away."""

import shutil
import time
from pathlib import Path

import pytest
from harness import free_address, keyfold, lines


@pytest.fixture
def feed(broker, topic, write):
    return ["feed", write("in", lines({"id": "a"})), "--brokers", broker.address, "--topic", topic]


def wait_for_count(running, broker, topic, count):
    running.wait_until(lambda: f'"{topic}"' in broker.kcat("-L") and len(broker.read(topic)) == count)


def add_row(name):
    with open("in", "a") as file:
        file.write(lines({"id": name}))


def test_an_instance_that_is_refused_fences_nobody(broker, topic, feed, start):
    address = free_address()
    healthy = start(*feed, "--follow", "--state-dir", "state", "--metrics", address)
    wait_for_count(healthy, broker, topic, 1)
    shutil.copytree("state", "copy")
    for flags, cause in [
        (["--state-dir", "copy", "--drop", "x"], "have changed"),
        (["--state-dir", "copy", "--name", topic, "--topic", f"{topic}-new"], "have changed"),
        (["--state-dir", "copy", "--metrics", address], "cannot listen"),
        (["--state-dir", "empty", "--key-format", "json"], "cannot be adopted"),
    ]:
        assert cause in keyfold(*feed, *flags, status=1).stderr
    assert f"{topic}-new" not in broker.kcat("-L")
    add_row("b")
    wait_for_count(healthy, broker, topic, 2)
    assert "checkpoint" not in healthy.stop().stderr


def test_a_slot_without_its_state_is_refused_before_fencing(broker, topic, postgres, start):
    postgres.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    postgres.pipeline(f'[table.t]\n[[view]]\ntopic = "{topic}"\nfrom = "t"\n')
    command = ["run", "p.toml", "--brokers", broker.address]
    healthy = start(*command, "--state-dir", "state")
    wait_for_count(healthy, broker, topic, 1)
    assert "exists without its state" in keyfold(*command, "--state-dir", "empty", status=1).stderr
    postgres.run("INSERT INTO t VALUES (2)")
    wait_for_count(healthy, broker, topic, 2)
    healthy.stop()


@pytest.mark.run_in("tsan")
@pytest.mark.parametrize("in_transaction", [False, True])
def test_an_idle_instance_notices_that_it_was_fenced(broker, topic, feed, start, in_transaction):
    keyfold(*feed, "--state-dir", "state")
    shutil.copytree("state", "copy")
    old = start(*feed, "--follow", "--state-dir", "state", *["--commit-interval", "1h"] * in_transaction)
    if in_transaction:
        add_row("b")
        old.wait_until(lambda: broker.end_offsets(topic) == 3)
    else:
        old.wait_until(lambda: broker.end_offsets(f"_keyfold-{topic}") >= 8)  # The copy must outlast an idle commit.
    keyfold(*feed, "--state-dir", "copy")
    assert "fenced: another instance" in old.wait(status=1, timeout=30).stderr
    assert [key for _, key, _ in broker.read(topic)] == ["a", "b"][: 1 + in_transaction]


@pytest.mark.parametrize("doomed", ["state", "state/state-1.log"])
def test_state_deleted_under_an_idle_run_is_noticed(write, start, doomed):
    running = start("feed", write("in", lines({"id": "a"})), "--follow", "--state-dir", "state")
    running.wait_until(Path("state/committed").exists)
    Path(doomed).rename("gone")
    assert "the state in state was deleted or moved" in running.wait(status=1, timeout=30).stderr


def test_an_outage_longer_than_the_transaction_timeout_is_outlived(broker, topic, feed, start):
    running = start(*feed, "--follow", "--state-dir", "state", "-X", "transaction.timeout.ms=3000")
    wait_for_count(running, broker, topic, 1)
    with broker.paused():
        add_row("b")
        running.wait_for_log("waiting for Kafka to come back")
    running.wait_for_log("going on from the last checkpoint")
    add_row("c")
    wait_for_count(running, broker, topic, 3)
    running.stop()
    assert sorted(key for _, key, _ in broker.read(topic)) == ["a", "b", "c"]


def test_an_instance_whose_transaction_timed_out_leaves_its_successor_alone(broker, topic, feed, start):
    keyfold(*feed, "--state-dir", "state")
    shutil.copytree("state", "copy")
    add_row("b")
    flags = ["--follow", "--commit-interval", "1h"]
    old = start(*feed, *flags, "--state-dir", "state", "-X", "transaction.timeout.ms=2000")
    old.wait_until(lambda: broker.end_offsets(topic) == 3)
    with old.paused():
        new = start(*feed, *flags, "--state-dir", "copy")
        new.wait_until(lambda: broker.end_offsets(topic) == 5)
        time.sleep(2)  # Its transaction timeout.
    assert "fenced: another instance" in old.wait(status=1).stderr
    assert "checkpoint" not in new.stop().stderr
    assert [key for _, key, _ in broker.read(topic)] == ["a", "b"]
