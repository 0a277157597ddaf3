"""Three brokers, three instances and four slices, all mistreated. Each key's records must be those of a quiet run."""

import os
import random
import re
import shutil
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from broker import Broker
from cluster import Cluster, kill
from confluent_kafka import Producer
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)
from harness import ROOT, compact, keyfold, lines, wait_until, with_cache

FAULT_COUNT = int(os.environ.get("KEYFOLD_FAULTS", 15))
SEED = int(os.environ.get("KEYFOLD_SEED", 1))
SOURCES = ["db", "topic", "file"]
VIEWS = """
[table.{0}_owners]
key = "id"
[table.{0}_items]
key = "id"
{2}
[[view]]
topic = "{1}-{0}-nested"
from = "{0}_owners"
[[view.join]]
as = "items"
table = "{0}_items"
field = "owner"
parent_field = "id"
many = true
[[view]]
topic = "{1}-{0}-totals"
query = "SELECT owner, count(*), sum(n) FROM {0}_items GROUP BY owner"
"""


@pytest.fixture(scope="module")
def brokers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kafka")
    settings = os.environ | {"KEYFOLD_KAFKA_DIR": str(folder)}
    try:
        subprocess.run([ROOT / "tools/kafka", "start", "3"], env=settings, check=True)
        yield Broker(folder)
    finally:
        subprocess.run([ROOT / "tools/kafka", "stop"], env=settings, check=True)


class Load:
    """Changes to all three sources, until it is stopped. Each has one order."""

    def __init__(self, brokers, postgres, topic):
        self.postgres, self.topic, self.rng = postgres, topic, random.Random(SEED)
        self.producer = Producer({"bootstrap.servers": brokers.address, "enable.idempotence": True})
        self.is_stopped = threading.Event()

    def row(self, source):
        rng = self.rng
        if rng.random() < 0.2:
            return {"t": f"{source}_owners", "id": rng.randrange(200), "n": rng.randrange(99)}
        return {"t": f"{source}_items", "id": rng.randrange(600), "owner": rng.randrange(200), "n": rng.randrange(99)}

    def statement(self):
        table, *values = self.row("db").values()
        insert = f"INSERT INTO {table} VALUES ({', '.join(map(str, values))});" if self.rng.random() < 0.85 else ""
        return f"DELETE FROM {table} WHERE id = {values[0]}; {insert}"

    def run(self):
        with open("in.jsonl", "a") as file:
            while not self.is_stopped.wait(0.25):
                self.postgres.run("".join(f"BEGIN; {self.statement()} {self.statement()} COMMIT;" for _ in range(3)))
                for _ in range(6):
                    self.producer.produce(self.topic, compact(self.row("topic")))
                self.producer.poll(0)
                file.write(lines(*(self.row("file") for _ in range(6))))
                file.flush()
        assert self.producer.flush(120) == 0


class Chaos:
    def __init__(self, cluster, pool):
        self.cluster, self.pool, self.rng = cluster, pool, random.Random(SEED)
        self.instances = [self.add(folder) for folder in "abc"]
        self.counts, self.restart = Counter(), None

    def add(self, folder):
        cache = with_cache(self.rng.choice([None, None, None, 20_000]), KEYFOLD_PRELOAD_ALL="1")
        return self.cluster.add(folder, "--workers", self.rng.randint(1, 2), env=cache)

    def take_one(self):
        return self.instances.pop(self.rng.randrange(len(self.instances)))

    def kill_instance(self, wipes=False):
        victim = self.take_one()
        kill(victim)
        if wipes:
            shutil.rmtree(victim.folder, ignore_errors=True)
        self.instances.append(self.add(victim.folder))

    def wipe_disk(self):
        self.kill_instance(True)

    def pause_instance(self):
        with self.rng.choice(self.instances).paused():
            time.sleep(self.rng.choice([0.5, 4]))

    def add_or_remove_instance(self):
        if len(self.instances) == 2 or (len(self.instances) < 5 and self.rng.random() < 0.4):
            self.instances.append(self.add(min(set("abcde") - {each.folder for each in self.instances})))
            return
        victim = self.take_one()
        victim.process.terminate()
        assert victim.process.wait(120) in (0, -signal.SIGTERM), victim.err.read_text()

    # Only one broker is down at a time, since Kafka promises nothing beyond that.
    def kill_broker_of(self, topic):
        self.wait_for_brokers()
        leader = self.rng.choice(list(self.cluster.broker.topics()[topic].partitions.values())).leader
        self.restart = self.pool.submit(self.cluster.broker.control, "restart", str(leader))

    def kill_leader(self):
        name = self.cluster.name
        self.kill_broker_of(self.rng.choice([f"_keyfold-{name}", f"_keyfold-{name}-state", f"{name}-db-nested"]))

    def kill_group_coordinator(self):
        self.kill_broker_of("__consumer_offsets")

    def kill_transaction_coordinator(self):
        self.kill_broker_of("__transaction_state")

    def wait_for_brokers(self):
        if self.restart:
            self.restart.result()
        topics = self.cluster.broker.topics
        wait_until(lambda: all(len(p.isrs) == 3 for t in topics().values() for p in t.partitions.values()), 180, 0.5)

    def checkpoints(self):
        output = keyfold("status", *self.cluster.place, status=(0, 1)).stdout
        return list(map(int, re.findall(r"checkpoint (\d+)", output)))

    def check(self):
        for instance in self.instances:
            assert instance.process.poll() is None, instance.err.read_text()
        return True

    def wait_for_progress(self):
        before = wait_until(self.checkpoints, 120)

        def has_moved(now):
            return len(now) == 4 and all(map(int.__lt__, before, now))

        wait_until(lambda: self.check() and has_moved(self.checkpoints()), 180, 0.3)

    def run(self):
        of_brokers = [self.kill_leader, self.kill_group_coordinator, self.kill_transaction_coordinator]
        of_instances = [self.kill_instance, self.wipe_disk, self.pause_instance, self.add_or_remove_instance]
        for number in range(FAULT_COUNT):
            is_brokers_turn = number % 5 == 2 and (number < 15 or self.restart.done())
            fault = of_brokers[number // 5 % 3] if is_brokers_turn else self.rng.choice(of_instances)
            fault()
            self.counts[fault.__name__] += 1
            time.sleep(self.rng.choice([0, 0.3, 1, 2]))
            self.check()
            if number % 8 == 4:
                self.wait_for_progress()
        self.wait_for_brokers()


def test_every_key_has_the_history_of_an_undisturbed_run(brokers, postgres, start, topic, write):
    postgres.run("""CREATE TABLE db_owners (id int PRIMARY KEY, n int);
                    CREATE TABLE db_items (id int PRIMARY KEY, owner int, n int)""")
    brokers.create(f"{topic}-in")
    write("in.jsonl", "")
    text = f'[[source]]\ntopics = ["{topic}-in"]\ntable_from = "t"\n[[source]]\nfiles = "in.jsonl"\ntable_from = "t"\n'
    for source in SOURCES:
        text += VIEWS.format(source, topic, "" if source == "db" else 'types = { owner = "int", n = "int" }')
    postgres.pipeline(text)
    single = ["run", "p.toml", "--name", f"{topic}-one", "--state-dir", "one", "--until-caught-up"]
    single += ["--brokers", brokers.address, "--output", "jsonl"]
    assert keyfold(*single).stdout == ""
    cluster = Cluster(start, brokers, topic, "--partitions", 8, "--follow", slices=4)
    load = Load(brokers, postgres, f"{topic}-in")
    with ThreadPoolExecutor() as pool:
        chaos = Chaos(cluster, pool)
        cluster.settle(*chaos.instances)
        loading = pool.submit(load.run)
        try:
            chaos.run()
        finally:
            load.is_stopped.set()
        loading.result()
    expected = keyfold(*single, timeout=600).histories
    topics = [f"{topic}-{source}-{view}" for source in SOURCES for view in ("nested", "totals")]
    total = sum(map(len, expected.values()))
    wait_until(lambda: chaos.check() and sum(len(brokers.read(each)) for each in topics) >= total, 180, 1)
    for instance in chaos.instances:
        instance.process.terminate()
    for instance in chaos.instances:
        instance.wait()
    assert brokers.histories(*topics) == expected
    assert {name for name, _ in expected} == set(topics)
    takeovers = sum(path.read_text().count("from checkpoint") for path in Path().glob(".process*/stderr"))
    print(f"\n{total} records, {takeovers} takeovers, faults: {dict(chaos.counts)}")


def test_each_missing_permission_is_named_and_the_manual_lists_enough(brokers, start, topic, write):
    write("in", lines(*({"id": key} for key in range(20))))
    write("p.toml", f'[[source]]\nfiles = "in"\n[table.t]\n[[view]]\ntopic = "{topic}"\nfrom = "t"\n')
    login = ["security.protocol=SASL_PLAINTEXT", "sasl.mechanism=PLAIN"]
    login += ["sasl.username=keyfold", "sasl.password=throw-away-secret"]
    cluster = Cluster(start, brokers, topic, *(word for each in login for word in ("-X", each)), slices=2)
    cluster.place[2] = brokers.sasl_address
    admin = AdminClient({"bootstrap.servers": brokers.address})

    def allow(kind, prefix, *operations):
        place = [kind, prefix, ResourcePatternType.PREFIXED, "User:keyfold", "*"]
        rules = [AclBinding(*place, AclOperation[name], AclPermissionType.ALLOW) for name in operations]
        for created in admin.create_acls(rules).values():
            created.result()
        time.sleep(1)

    def refusal():
        return cluster.run("a", status=1).stderr.lower()

    allow(ResourceType.TOPIC, topic, "CREATE", "READ", "WRITE", "DESCRIBE_CONFIGS")
    assert re.search(f"topic _keyfold-{topic}: .*authorization failed", refusal())
    allow(ResourceType.TOPIC, f"_keyfold-{topic}", "CREATE", "READ", "WRITE", "DESCRIBE_CONFIGS", "DELETE")
    assert re.search(f"as keyfold-{topic}: .*transactional id authorization failed", refusal())
    allow(ResourceType.TRANSACTIONAL_ID, f"keyfold-{topic}", "WRITE")
    assert re.search(f"group keyfold-{topic}: .*authorization failed", refusal())
    allow(ResourceType.GROUP, f"keyfold-{topic}", "READ")
    cluster.run("a")
    assert len(brokers.read(topic)) == 20
    keyfold("cleanup", *cluster.place, "--cluster", *(word for each in login for word in ("-X", each)))
