"""A source topic that is recreated, trimmed, grown or compacted ends in a refusal or the right records."""

import signal
import time
from pathlib import Path

import pytest
from harness import keyfold, wait_until
from topics import SourceTopic, catch_up, final_rows

STATE = ["--state-dir", "state"]


def rows(*keys, version=1):
    return [(key, {"k": key, "v": version}) for key in keys]


def recreate(source):
    source.broker.administer("delete", source.name)
    wait_until(lambda: source.name not in source.broker.kcat("-L"))
    source.create(1)


@pytest.mark.run_in("asan")
@pytest.mark.parametrize("keys", ["xyz", "xbz", "x"])
def test_a_topic_recreated_while_stopped_is_refused(broker, topic, keys):
    source = SourceTopic(broker, topic)
    source.pipeline()
    source.send(0, *rows("a", "b"))
    catch_up(*STATE)
    recreate(source)
    source.send(0, *rows(*keys))
    for flags in [[], ["--skip-expired"]]:
        refused = catch_up(*STATE, *flags, status=1)
        assert f"source topic {topic} was recreated" in refused.stderr and not refused.records


def test_a_topic_recreated_under_a_paused_run_ends_it(broker, topic, start):
    source = SourceTopic(broker, topic)
    source.send(0, *rows("a", "b"))
    running = start("run", source.pipeline(), "--output", "jsonl", *STATE)
    running.wait_for_records(2)
    running.wait_until(lambda: Path("state/progress").exists() and "offset 2" in keyfold("state", "state").stdout)
    running.process.send_signal(signal.SIGSTOP)
    recreate(source)
    source.send(0, *rows("x", "y", "z"))
    running.process.send_signal(signal.SIGCONT)
    assert topic in running.wait(status=1).stderr
    assert "was recreated" in catch_up(*STATE, status=1).stderr


def test_a_topic_may_be_added_but_not_taken_away(broker, topic, write):
    first, second = SourceTopic(broker, topic), SourceTopic(broker, f"{topic}-2")
    first.send(0, *rows("a"))
    second.send(0, *rows("b"))
    text = Path(first.pipeline()).read_text()
    catch_up(*STATE)
    write("p.toml", text.replace(f'["{topic}"]', f'["{second.name}"]'))
    assert f"no longer reads topic {topic}," in catch_up(*STATE, status=1).stderr
    write("p.toml", text.replace(f'["{topic}"]', f'["{topic}", "{second.name}"]'))
    assert catch_up(*STATE).records == rows("b")


def test_a_partition_added_and_trimmed_is_refused_until_skipped(broker, topic):
    source = SourceTopic(broker, topic)
    source.pipeline()
    source.send(0, *rows("a"))
    catch_up(*STATE)
    broker.administer("grow", topic)
    source.send(1, *rows("lost"))
    broker.administer("expire", topic)
    source.send(1, *rows("b"))
    errors = catch_up(*STATE, status=1).stderr
    assert f"partition 1 of topic {topic} has lost offsets 0 to 0" in errors and "--skip-expired" in errors
    assert catch_up(*STATE, "--skip-expired").records == rows("b")
    source.send(0, ("a", None))
    assert catch_up(*STATE).records == [("a", None)]


def test_a_rebuild_from_a_trimmed_topic_needs_a_choice(broker, topic):
    source = SourceTopic(broker, topic)
    command = ["run", source.pipeline(), "--until-caught-up", *STATE]
    source.send(0, *rows("a"))
    keyfold(*command)
    broker.administer("expire", topic)
    source.send(0, *rows("b"))
    assert "has lost its first 1 offsets" in keyfold(*command, "--rebuild", status=1).stderr
    keyfold(*command, "--rebuild", "--no-prune")
    assert sorted(broker.final_values(f"{topic}-out")) == ["a", "b"]


def test_a_compacted_topic_left_for_longer_than_its_tombstones(broker, topic):
    eager = ["segment.ms=100", "min.cleanable.dirty.ratio=0.01", "min.compaction.lag.ms=0", "max.compaction.lag.ms=100"]
    source = SourceTopic(broker, topic, 1, "cleanup.policy=compact", "delete.retention.ms=100", *eager)
    source.pipeline()
    source.send(0, *rows("a"))
    catch_up(*STATE)
    source.send(0, *rows("b"))
    time.sleep(0.2)
    assert catch_up(*STATE).records == rows("b"), "nothing unread has been compacted"

    def is_tombstone_gone():
        source.send(0, *rows("filler"))
        time.sleep(0.2)
        return "a" not in [key for _, key, _ in broker.read(topic)]

    source.send(0, ("a", None))
    wait_until(is_tombstone_gone, 90)
    assert "delete.retention.ms" in catch_up(*STATE, status=1).stderr
    assert final_rows(catch_up(*STATE, "--skip-expired").records) == [{"k": "filler", "v": 1}]


@pytest.mark.run_in("asan", "tsan")
def test_keys_that_moved_to_another_partition_are_ordered_by_time(broker, topic):
    source = SourceTopic(broker, topic, 3)
    source.pipeline()
    keys = [f"k{number}" for number in range(1000)]
    for version, partition in enumerate([2, 0, 1]):
        source.send(partition, *rows(*keys, version=version))
    result = catch_up("--chunk-size", "4K")
    assert result.histories == {
        (f"{topic}-out", key): [f'{{"k":"{key}","v":{version}}}' for version in range(3)] for key in keys
    }
    assert f"is in partitions 2 and 0 of topic {topic}" in result.stderr
