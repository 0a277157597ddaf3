"""Whatever is killed and when, a read_committed consumer sees the records of an uninterrupted run."""

import json
import os
import random
import shutil
import signal
import time
from itertools import cycle

import pytest
from harness import IS_SANITIZED, generate, keyfold, lines, with_cache
from random_pipeline import RandomPipeline, debezium

POINTS = ["begin", "entries-written", "output-flushed", "state-synced", "committed"]
# For each of the four workloads. tools/crash-test raises it.
KILLS = int(os.environ.get("KEYFOLD_KILLS", 3 if IS_SANITIZED else 10))
KILLS_PER_ROUND = 10
# The input must outlast a round of kills, on a fast machine too.
SCALE = 1 if IS_SANITIZED else 5


def feed_workload(rng, topic, _write):
    shape = ["--sse", "--keys", 500, "--removes", 0.1, "--churn", 0.05, "--reset-every", 4000]
    generate("in", "predictions", *shape, "--events", 30_000 * SCALE, "--seed", rng.randrange(10**6))
    return ["feed", "in", "--topic", topic, "--keep", "attributes", "--chunk-size", "2K"], [topic]


def join_workload(rng, topic, write):
    pipeline = RandomPipeline(rng, topic, key_count=150)
    while not any(view.joins for view in pipeline.views.values()):
        pipeline = RandomPipeline(rng, topic, key_count=150)
    write("in", "".join(debezium(rng, number, pipeline.transaction()) for number in range(4000 * SCALE)))
    write("p.toml", pipeline.toml('files = "in"\nformat = "debezium"'))
    return ["run", "p.toml", "--chunk-size", 100], list(pipeline.views)


@pytest.mark.run_in("tsan")
@pytest.mark.parametrize("first_kill", range(0, KILLS, KILLS_PER_ROUND))
@pytest.mark.parametrize("coalesce", ["off", "all"])
@pytest.mark.parametrize("workload", [feed_workload, join_workload])
def test_sigkill_at_random_moments_and_at_each_point_of_the_commit(
    broker, topic, write, start, workload, coalesce, first_kill
):
    rng = random.Random(f"{workload.__name__} {coalesce} {first_kill}")
    command, topics = workload(rng, topic, write)
    command += ["--coalesce", coalesce]
    durable = [
        *command,
        "--brokers",
        broker.address,
        "--partitions",
        3,
        "--state-dir",
        "state",
        "--commit-interval",
        "1ms",
    ]
    points = cycle(rng.sample(POINTS, len(POINTS)))
    for kill in range(min(KILLS - first_kill, KILLS_PER_ROUND)):
        attempt = [*durable, "--workers", rng.randint(1, 4)]
        cache = with_cache(rng.choice([None, 0, 500_000]))
        if kill % 2 == 0:
            crash_at = {"KEYFOLD_CRASH_AT": f"{next(points)}:{rng.randint(1, 3)}"}
            keyfold(*attempt, env=cache | crash_at, status=-signal.SIGKILL)
            continue
        running = start(*attempt, env=cache)
        running.wait_until(lambda running=running: "reader" in running.thread_names())
        time.sleep(rng.uniform(0, 0.15))
        running.process.kill()
        running.wait(status=-signal.SIGKILL)
    keyfold(*durable, "--commit-interval", "1s")
    assert broker.histories(*topics) == keyfold(*command).histories


@pytest.mark.run_in("asan")
def test_timed_windows_never_repeat_or_reorder_a_value(broker, topic, write):
    command, _ = feed_workload(random.Random(1), topic, write)
    durable = [*command, "--brokers", broker.address, "--state-dir", "state", "--coalesce", "7ms"]
    for point in POINTS:
        keyfold(
            *durable,
            "--commit-interval",
            "3ms",
            env=os.environ | {"KEYFOLD_CRASH_AT": f"{point}:3"},
            status=-signal.SIGKILL,
        )
    keyfold(*durable)
    found = broker.histories(topic)
    for place, values in keyfold(*command).histories.items():
        sent, remaining = found.get(place, []), iter(values)
        assert all(value in remaining for value in sent)
        assert all(value != previous for previous, value in zip([None, *sent], sent, strict=False))
        assert [None, *sent][-1] == values[-1]


@pytest.mark.run_in("tsan")
def test_the_broker_killed_in_mid_transaction(broker, topic, write, start):
    text = generate("all", "predictions", "--events", 9000, "--keys", 300).read_text()
    flags = ["--topic", topic, "--brokers", broker.address, "--partitions", 3, "--state-dir", "state"]
    running = start("feed", write("in", text[:2_000_000]), "--follow", *flags, "--commit-interval", "1h")
    running.wait_until(lambda: topic in broker.kcat("-L") and broker.end_offsets(topic) > 3000)
    with broker.paused():
        with open("in", "a") as file:
            file.write(text[2_000_000:])
        time.sleep(0.5)
        os.kill(int((broker.folder / "pid").read_text()), signal.SIGKILL)
    broker.restart()
    running.wait_until(lambda: broker.end_offsets(topic) >= 9000, 120)
    running.stop()
    keyfold("feed", "in", *flags)
    assert broker.histories(topic) == keyfold("feed", "all", "--topic", topic).histories


@pytest.mark.run_in("asan", "tsan")
@pytest.mark.parametrize("interval", ["10ms", "1h"], ids=["between-transactions", "in-a-transaction"])
def test_a_paused_instance_that_wakes_after_its_replacement_is_fenced(broker, topic, write, start, interval):
    rows = [{"id": "a", "v": number} for number in range(4)]
    command = ["feed", "in", "--topic", topic, "--brokers", broker.address]
    write("in", lines(rows[0]))
    keyfold(*command, "--state-dir", "old")
    write("in", lines(*rows[:2]))
    old = start(*command, "--follow", "--state-dir", "old", "--commit-interval", interval)
    old.wait_until(lambda: broker.end_offsets(topic) >= 3 if interval == "1h" else len(broker.read(topic)) == 2)
    old.process.send_signal(signal.SIGSTOP)

    shutil.copytree("old", "new")
    with open("in", "a") as file:
        file.write(lines(rows[2]))
    new = start(*command, "--follow", "--state-dir", "new")
    new.wait_until(lambda: len(broker.read(topic)) == 3)
    old.process.send_signal(signal.SIGCONT)
    assert "fenced: another instance" in old.wait(status=1).stderr

    with open("in", "a") as file:
        file.write(lines(rows[3]))
    new.wait_until(lambda: len(broker.read(topic)) >= 4)
    new.stop()
    assert [json.loads(value) for *_, value in broker.read(topic)] == rows


def test_a_document_that_is_too_large_commits_nothing_past_it(broker, topic, write):
    rows = [{"id": "a"}, {"id": "huge", "v": "x" * 5000}]
    command = [
        "feed",
        write("in", lines(*rows)),
        "--topic",
        topic,
        "--brokers",
        broker.address,
        "--state-dir",
        "state",
        "--coalesce",
        "all",
    ]
    assert "key huge is too large" in keyfold(*command, "-X", "message.max.bytes=2000", status=3).stderr
    keyfold(*command)
    assert sorted(key for _, key, _ in broker.read(topic)) == ["a", "huge"]
