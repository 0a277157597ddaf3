"""Random updates of a join that outgrows memory, beside Kafka Streams on RocksDB under the same cap."""

import json
import os
import random
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic
from jvm_peers import streams_on_rocksdb
from measure import KEYFOLD, ROOT, WORK, Command, final_values, fresh_folder, require_equal, run, server
from report import Result, rates
from spill import MEMORY, ROWS, UPDATES, capped, event
from topics import PARTITIONS, TOPICS

# Given the brokers, a folder and a file for the documents, it catches up and gives the seconds.
Contender = Callable[[str, Path, Path], float]


def ours(address: str, folder: Path, documents: Path) -> float:
    text = (ROOT / "perf/prices.toml").read_text().replace("${TOPIC}", "prices")
    source = f'topics = {TOPICS}\nbrokers = "{address}"'
    (folder / "pipeline.toml").write_text(text.replace('files = ["widgets.jsonl"]', source))
    flags: Command = ["--state-dir", folder / "state", "--until-caught-up", "--quiet", "--stats", WORK / "stats.json"]
    with capped() as start, documents.open("w") as output:
        command = [*start, KEYFOLD, "run", folder / "pipeline.toml", *flags, *MEMORY]
        subprocess.run(list(map(str, command)), stdout=output, check=True)
    return float(json.loads((WORK / "stats.json").read_text())["seconds"])


def theirs(address: str, folder: Path, documents: Path) -> float:
    with capped() as start:
        return float(run([*start, *streams_on_rocksdb(), address, folder / "state", documents]))


def time_updates(catch_up: Contender, documents: Path) -> float:
    """Each contender has a broker to itself, since the disk need then hold only one's state."""
    rng, folder, price_count = random.Random(1), fresh_folder("spill"), ROWS - ROWS // 10
    phases = [
        ("widgets", range(ROWS // 10), Path(os.devnull)),
        ("prices", range(price_count), Path(os.devnull)),
        ("prices", rng.choices(range(price_count), k=UPDATES), documents),
    ]
    with server("kafka") as address:
        admin = AdminClient({"bootstrap.servers": address})
        for created in admin.create_topics([NewTopic(topic, PARTITIONS) for topic in TOPICS]).values():
            created.result()
        producer = Producer({"bootstrap.servers": address, "enable.idempotence": True, "partitioner": "murmur2"})
        for table, numbers, output in phases:
            for count, number in enumerate(numbers, 1):
                producer.produce(f"shop.public.{table}", event(rng, table, number).rstrip(), b'{"id":%d}' % number)
                if count % 50_000 == 0:
                    producer.flush()
            producer.flush()
            os.sync()
            seconds = catch_up(address, folder, output)
    shutil.rmtree(folder)
    return seconds


def against_kafka_streams(_runs: int) -> Iterator[Result]:
    documents = WORK / "documents"
    our_seconds = time_updates(ours, documents)
    with documents.open() as lines:
        expected = {
            json.dumps(record["key"], separators=(",", ":")): record["value"] for record in map(json.loads, lines)
        }
    their_seconds = time_updates(theirs, documents)
    with documents.open() as lines:
        require_equal("the last documents of Kafka Streams", final_values(lines), expected)
    documents.unlink()
    work = f"Random updates of {ROWS / 1e6:g} GB of joined rows, from topics"
    yield rates(work, "Kafka Streams on RocksDB", UPDATES / our_seconds, UPDATES / their_seconds, 3)
