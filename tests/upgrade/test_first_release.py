"""State that keyfold 0.1.0 wrote resumes with no record lost or repeated. tools/upgrade-test runs this."""

import os
import random
import signal
import subprocess

import pytest
from conftest import *  # noqa: F403
from harness import generate, keyfold, with_cache
from random_pipeline import RandomPipeline, as_statements, debezium
from topics import topic_pipeline

pytestmark = pytest.mark.parametrize("cache", [None, 0])


def hand_over(broker, command, add_input, cache):
    """The release runs twice, the conversion is killed, and this keyfold runs twice."""
    command = [*map(str, command), "--brokers", broker.address, "--state-dir", "state", "--until-caught-up"]
    for number in range(4):
        add_input(number)
        if number == 2:
            assert "format version: 1" in keyfold("state", "state").stdout
            keyfold(*command, env=with_cache(cache, KEYFOLD_CRASH_AT="state-synced:1"), status=-signal.SIGKILL)
        if number < 2:
            subprocess.run([os.environ["KEYFOLD_RELEASE"], *command], check=True, timeout=60)
        else:
            keyfold(*command, env=with_cache(cache))


def test_a_feed(broker, topic, write, cache):
    def add_input(number):
        generate(write(f"in/{number}", ""), "predictions", "--sse", "--events", 3000, "--keys", 200, "--seed", number)

    command = ["feed", "in", "--topic", topic, "--drop", "id"]
    hand_over(broker, command, add_input, cache)
    assert broker.histories(topic) == keyfold(*command).histories


@pytest.mark.parametrize("seed", range(3))
def test_a_join(broker, topic, write, cache, seed):
    rng = random.Random(seed)
    pipeline = RandomPipeline(rng, topic)

    def add_input(number):
        write(f"in/{number}", "".join(debezium(rng, 100 * number + n + 1, pipeline.transaction()) for n in range(50)))

    command = ["run", write("p.toml", pipeline.toml('files = "in"\nformat = "debezium"'))]
    hand_over(broker, command, add_input, cache)
    assert broker.histories(*pipeline.views) == keyfold(*command).histories


def test_topics(broker, topic, cache):
    def add_input(number):
        records = [(n % 7, f'{{"id":{n % 7},"v":{number * 100 + n // 2}}}' if n % 5 else None) for n in range(50)]
        broker.produce([{"topic": f"{topic}-in", "key": f'{{"id":{key}}}', "value": value} for key, value in records])

    broker.create(f"{topic}-in", 3)
    command = ["run", topic_pipeline(broker, [f"{topic}-in"], topic=topic)]
    hand_over(broker, command, add_input, cache)
    assert broker.histories(topic) == keyfold(*command, "--output", "jsonl", "--until-caught-up").histories


def test_postgres(broker, topic, write, postgres, cache):
    pipeline = RandomPipeline(random.Random(5), topic)
    for view in pipeline.views.values():
        view.is_diff = False
    for name in pipeline.tables:
        postgres.run(f"CREATE TABLE {name} (id int PRIMARY KEY, x jsonb, y jsonb, v int, big text)")

    def add_input(number):
        for _ in range(30 if number else 0):
            postgres.run(f"BEGIN; {' '.join(as_statements(pipeline.transaction()))} COMMIT")
            pipeline.model.end_step()

    write("p.toml", pipeline.toml(f'postgres = "{postgres.address}"'))
    hand_over(broker, ["run", "p.toml"], add_input, cache)
    assert broker.histories(*pipeline.views) == pipeline.model.histories
