"""An output topic that is deleted, recreated or shared with another pipeline."""

from pathlib import Path

import pytest
from harness import keyfold, lines

STATE = ["--state-dir", "state"]


def rows(count, version=1):
    return lines(*({"id": f"k{number}", "v": version} for number in range(count)))


@pytest.fixture
def to(broker):
    return lambda topic: ["--brokers", broker.address, "--topic", topic, "--partitions", 1]


def holds(broker, topic, count):
    return lambda: topic in broker.kcat("-L") and len(broker.read(topic)) == count


def test_recreated_while_stopped_and_written_past_its_end(broker, topic, to, write, start):
    """One state knows the topic by what it sent, and the other by what it adopted."""
    write("in", rows(5))
    commands = [["feed", "in", *to(topic), "--state-dir", name, "--name", topic + name] for name in ("sent", "adopted")]
    for command in commands:
        keyfold(*command)
    broker.administer("delete", topic)
    assert f"topic {topic} was deleted" in keyfold(*commands[0], status=1).stderr
    assert f'"{topic}"' not in broker.kcat("-L")
    # These are never committed, so no other record stands where ours did.
    aborted = start("feed", "-", *to(topic), "--state-dir", "aborted", "--commit-interval", "1h")
    aborted.write(rows(20, version=2))
    aborted.wait_until(lambda: topic in broker.kcat("-L") and broker.end_offsets(topic) == 20)
    Path("aborted").rename("gone")
    aborted.wait(status=1)
    for command in commands:
        assert f"topic {topic} was recreated" in keyfold(*command, status=1).stderr
    broker.administer("delete", topic)
    keyfold("feed", "-", *to(topic), stdin=rows(20, version=2))
    assert f"topic {topic} was recreated" in keyfold(*commands[0], status=1).stderr
    keyfold(*commands[0], "--rebuild")
    assert len(broker.final_values(topic)) == 5


def test_deleted_or_recreated_while_running(broker, topic, to, write, start):
    """The runs are paused, so that each meets the change in one way only."""
    runs = {}
    for name in ("deleted", "emptied", "refilled"):
        command = ["feed", write(name, rows(5)), "--follow", *to(topic + name), "--state-dir", f"{name}.state"]
        runs[name] = start(*command)
    for name, running in runs.items():
        running.wait_until(holds(broker, topic + name, 5))
        running.wait_until(lambda name=name: broker.end_offsets(f"_keyfold-{topic}{name}") >= 6)
    with runs["emptied"].paused(), runs["refilled"].paused():
        broker.administer("delete", ",".join(topic + name for name in runs))
        keyfold("feed", "-", *to(topic + "emptied"))
        keyfold("feed", "-", *to(topic + "refilled"), stdin=rows(20, version=2))
        for name in runs:
            write(name, rows(5) + lines(*({"id": "k0", "v": version} for version in range(2, 30))))
    assert f"topic {topic}deleted was deleted" in runs["deleted"].wait(status=1).stderr
    for name in ("emptied", "refilled"):
        assert f"topic {topic}{name} was recreated" in runs[name].wait(status=1).stderr
        again = keyfold("feed", name, *to(topic + name), "--state-dir", f"{name}.state", status=1)
        assert "was recreated" in again.stderr and "--rebuild" in again.stderr
    assert broker.read(topic + "emptied") == []


@pytest.mark.run_in("tsan")
def test_two_pipelines_on_one_topic_draw_a_warning(broker, topic, to, write, start):
    command = ["feed", write("in", rows(2)), *to(topic), *STATE]
    keyfold(*command)
    running = start(*command, "--follow")
    running.wait_until(lambda: broker.end_offsets(f"_keyfold-{topic}") >= 8)
    assert "another writer" not in running.err.read_text()
    keyfold("feed", "-", *to(topic), "--state-dir", "other", "--name", f"{topic}-other", stdin=rows(1, version=2))
    running.wait_for_log(f"topic {topic} has records from another writer")
    running.stop()
    assert "another writer" in keyfold(*command).stderr
