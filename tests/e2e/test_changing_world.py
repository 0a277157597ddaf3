"""Two topics feed a join. Between kills the world changes, and every run ends in a refusal or the right topic."""

import json
import os
import random
import shutil
import signal

import pytest
from harness import keyfold, wait_until
from test_exactly_once import KILLS, KILLS_PER_ROUND, POINTS
from topics import SourceTopic

PIPELINE = """
[kafka]
brokers = "{brokers}"
[[source]]
topics = ["{topic}-boxes"]
table = "boxes"
[[source]]
topics = ["{topic}-items"]
table = "items"
[table.boxes]
key_format = "text"
[table.items]
key_format = "text"
[[view]]
topic = "{topic}"
from = "boxes"
partitions = 2
[[view.join]]
as = "items"
table = "items"
field = "box"
parent_field = "n"
many = true
"""
COMMAND = ["run", "p.toml", "--until-caught-up", "--state-dir", "state", "--chunk-size", 100]


class Table(SourceTopic):
    """`rows` is what all its records add up to, and `kept` the same for those that the topic still has."""

    def __init__(self, broker, name):
        super().__init__(broker, name, 2)
        self.partitions, self.rows, self.kept = 2, {}, {}

    def write(self, rng):
        by_partition = {}
        for _ in range(30):
            number = rng.randrange(10)
            row = {"n": number, "box": rng.randrange(10), "v": rng.randrange(10**6)} if rng.random() < 0.8 else None
            self.rows[number] = self.kept[number] = row
            by_partition.setdefault(number % self.partitions, []).append((str(number), row))
        for partition, records in by_partition.items():
            self.send(partition, *records)


def delete(broker, topic):
    broker.administer("delete", topic)
    wait_until(lambda: f'"{topic}"' not in broker.kcat("-L"))


@pytest.mark.parametrize("seed", range(0, KILLS, KILLS_PER_ROUND))
def test_changing_world(broker, topic, write, seed):
    rng = random.Random(seed)
    write("p.toml", PIPELINE.format(brokers=broker.address, topic=topic))
    boxes, items = tables = [Table(broker, f"{topic}-{name}") for name in ("boxes", "items")]

    def check():
        children = [row for _, row in sorted(items.rows.items()) if row]
        expected = {
            str(number): row | {"items": [child for child in children if child["box"] == number]}
            for number, row in boxes.rows.items()
            if row
        }
        assert {key: json.loads(value) for key, value in broker.final_values(topic).items()} == expected

    def change_the_world(change, table):
        if change == "recreate":
            delete(broker, table.name)
            table.create(table.partitions)
            table.rows, table.kept = {}, {}
        elif change in ("trim", "trim what was read"):
            broker.administer("expire", table.name)
            table.kept = {}
        elif change == "grow":
            broker.administer("grow", table.name)
            table.partitions += 1
        elif change == "recreate the output":
            delete(broker, topic)
            SourceTopic(broker, topic, 2, "cleanup.policy=compact")
            keyfold("feed", "-", "--brokers", broker.address, "--topic", topic, stdin='{"id":"other"}')
        elif change == "restore":
            shutil.rmtree("state")
            shutil.copytree("backup", "state")

    for table in tables:
        table.write(rng)
    keyfold(*COMMAND)
    check()
    changes = ["recreate", "trim", "trim what was read", "grow", "recreate the output", "restore"]
    for change in rng.sample(changes, len(changes)):
        shutil.rmtree("backup", ignore_errors=True)
        shutil.copytree("state", "backup")
        table = rng.choice(tables)
        table.write(rng)
        crash_at = os.environ | {"KEYFOLD_CRASH_AT": f"{rng.choice(POINTS)}:1"}
        keyfold(*COMMAND, "--workers", rng.randint(1, 4), env=crash_at, status=-signal.SIGKILL)
        if change == "trim what was read":
            keyfold(*COMMAND)
        change_the_world(change, table)
        for _ in range(3):
            table.write(rng)

        result = keyfold(*COMMAND, "--workers", rng.randint(1, 4), status=(0, 1))
        if result.status == 1:
            assert "--rebuild" in result.stderr and change not in ("grow", "trim what was read"), result.stderr
            for each in tables:
                each.rows = dict(each.kept)
            keyfold(*COMMAND, "--rebuild", "--prune")
        check()
