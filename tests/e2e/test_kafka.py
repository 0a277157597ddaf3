"""Against real Apache Kafka, read back with kcat."""

import json
import socket
import time
from pathlib import Path

import pytest
from broker import java_partition
from harness import IS_SANITIZED, ROOT, event, generate, histories, keyfold, lines


def to(broker, topic):
    return ["--brokers", broker.address, "--topic", topic]


@pytest.mark.run_in("asan", "tsan")
@pytest.mark.parametrize(("workers", "partitions"), [(2, 7), (5, 2)])
def test_a_backfill_reads_back_right(broker, topic, workers, partitions):
    shape = ["--sse", "--events", 20_000, "--keys", 700, "--removes", 0.1, "--repeats", 0.1, "--reset-every", 6000]
    flags = ["feed", generate("in.sse", "predictions", *shape), "--drop", "id,type"]
    keyfold(*flags, *to(broker, topic), "--workers", workers, "--partitions", partitions, "-X", "compression.type=lz4")

    expected = keyfold(*flags, "--topic", topic, "--workers", 1).histories
    assert any(None in values for values in expected.values())
    assert broker.histories(topic) == expected
    assert all(partition == java_partition(key, partitions) for partition, key, _ in broker.read(topic))
    assert broker.partition_count(topic) == partitions
    assert broker.created_with(topic) == {"cleanup.policy": "compact"}


def test_the_widgets_example_reads_back_right(broker, write, topic):
    example = ROOT / "examples/widgets"
    write("changes.sql", (example / "changes.sql").read_text())
    write("p.toml", (example / "pipeline.toml").read_text().replace('topic = "widgets"', f'topic = "{topic}"'))
    keyfold("run", "p.toml", "--brokers", broker.address, "--partitions", 3)
    expected = (ROOT / "tests/cases/join/widgets/expected.jsonl").read_text()
    assert broker.histories(topic) == histories(expected.replace('"topic":"widgets"', f'"topic":"{topic}"'))


def test_topic_settings(broker, topic):
    assert "does not exist" in keyfold("feed", "-", *to(broker, topic), "--no-create-topics", status=1).stderr
    assert "eplication factor" in keyfold("feed", "-", *to(broker, topic), "--replication", 3, status=1).stderr
    keyfold(
        "feed",
        "-",
        *to(broker, topic),
        "--partitions",
        15,
        "--envelope",
        "diff",
        "--topic-property",
        "segment.ms=99999",
    )
    assert broker.created_with(topic) == {"cleanup.policy": "delete", "segment.ms": "99999"}

    result = keyfold("feed", "-", *to(broker, topic), "--partitions", 2, stdin=lines({"id": "TT0124"}))
    assert "already has 15 partitions" in result.stderr
    assert broker.read(topic) == [(10, "TT0124", '{"id":"TT0124"}')]


@pytest.mark.run_in("asan")
def test_an_empty_key_is_not_a_null_key(broker, topic):
    keyfold("feed", "-", *to(broker, topic), stdin=event("add", {"id": ""}) + event("remove", {"id": ""}))
    assert broker.kcat("-C", "-t", topic, "-e", "-f", "%K %S,") == "0 9,0 -1,"


def test_a_paused_broker_stalls_the_reader_and_loses_nothing(broker, topic, start):
    events = 150_000 if IS_SANITIZED else 400_000
    flags = ["feed", "-", generate("in", "predictions", "--events", events, "--keys", 2000), "--topic", topic]
    running = start(*flags, "--brokers", broker.address, "--partitions", 4, "--workers", 2, "--stats", "stats.json")
    running.write(lines({"id": "first"}))
    running.wait_until(lambda: topic in broker.kcat("-L") and broker.read(topic))

    def is_memory_flat():
        # Not all resident memory, since the kernel takes pages of files back when it likes.
        before = running.status_figure("RssAnon")
        time.sleep(2)
        return running.status_figure("RssAnon") <= before + (1 << 20)

    with broker.paused():
        running.process.stdin.close()
        running.wait_until(is_memory_flat, 120)
        assert running.process.poll() is None
        peak = running.status_figure("VmHWM")
        assert IS_SANITIZED or peak < Path("in").stat().st_size / 2, "it must stop reading, not buffer the input"
    running.wait()
    assert broker.histories(topic) == keyfold(*flags, stdin=lines({"id": "first"})).histories


@pytest.mark.run_in("asan", "tsan")
@pytest.mark.parametrize("limit", [["--topic-property", "max.message.bytes=5000"], ["-X", "message.max.bytes=5000"]])
def test_a_record_over_the_limit_stops_the_run_at_its_line(broker, topic, write, limit):
    rows = [{"id": str(number), "v": "x" * 4800} for number in range(50)]
    write("in", lines(*rows, {"id": "huge", "v": "x" * 5000}, {"id": "later"}))
    result = keyfold("feed", "in", *to(broker, topic), *limit, status=3)
    assert "in:51: the record for key huge is too large" in result.stderr
    assert sorted(key for _, key, _ in broker.read(topic)) == sorted(row["id"] for row in rows)


@pytest.mark.run_in("asan")
@pytest.mark.parametrize("envelope", ["upsert", "diff"])
def test_a_skipped_large_document_is_kept_and_tried_again(broker, topic, envelope):
    rows = [{"id": "a", "v": 1}, {"id": "a", "v": "x" * 1_100_000}, {"id": "a", "v": 1}, {"id": "a", "v": 2}]
    flags = ["--on-error", "skip", "--dead-letter", "dead", "--envelope", envelope]
    keyfold("feed", "-", *to(broker, topic), *flags, stdin=lines(*rows))
    sent = [json.loads(value) for *_, value in broker.read(topic)]
    assert [value.get("row", value)["v"] for value in sent] == ([1, 2] if envelope == "upsert" else [1, 1, 2])
    letter = json.loads(Path("dead").read_text())
    assert (letter["topic"], letter["key"], json.loads(letter["record"])) == (topic, "a", rows[1])


@pytest.mark.run_in("asan")
def test_raising_the_topics_limit_is_enough(broker, topic):
    row = {"id": "a", "v": "x" * 3_000_000}
    keyfold("feed", "-", *to(broker, topic), "--topic-property", "max.message.bytes=4000000", stdin=lines(row))
    assert [json.loads(value) for *_, value in broker.read(topic)] == [row]


def test_an_absent_broker_is_named():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        result = keyfold("feed", "-", "--brokers", address, "--topic", "t", status=1)
    assert f"cannot reach Kafka at {address}" in result.stderr and "Connection refused" in result.stderr


@pytest.mark.run_in("asan")
@pytest.mark.parametrize(("password", "status"), [("throw-away-secret", 0), ("not-the-password", 1)])
def test_sasl_and_the_password_appears_nowhere(broker, topic, write, password, status):
    write(
        "client.conf",
        "# as kcat reads it\nsecurity.protocol = sasl_plaintext\nsasl.mechanism=PLAIN\nsasl.username=keyfold\n",
    )
    flags = ["-F", "client.conf", "-X", f"sasl.password={password}", "-X", "debug=all", "--stats", "stats.json"]
    result = keyfold(
        "feed", "-", "--brokers", broker.sasl_address, "--topic", topic, *flags, stdin='{"id":1}', status=status
    )
    assert password not in result.stderr + result.stdout + Path("stats.json").read_text()
    if status == 0:
        assert broker.read(topic) == [(0, "1", '{"id":1}')]
    else:
        assert "refused us" in result.stderr and "Invalid username or password" in result.stderr


@pytest.mark.run_in("asan", "tsan")
def test_several_producers_keep_each_key_in_order(broker, topic):
    command = ["feed", generate("in", "predictions", "--events", 20_000, "--keys", 200), "--topic", topic]
    flags = ["--brokers", broker.address, "--partitions", 2, "--workers", 5, "--producers", 3]
    keyfold(*command, *flags)
    assert broker.histories(topic) == keyfold(*command).histories
    assert "--producers must be 1" in keyfold(*command, *flags, "--state-dir", "state", status=2).stderr
