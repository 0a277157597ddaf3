"""The real Kafka that tools/test started, seen through kcat and Kafka's own files."""

import os
import re
import signal
import subprocess
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path

from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from harness import ROOT, wait_until


def java_partition(key, count):
    data = key.encode() if isinstance(key, str) else key
    multiplier, mask = 0x5BD1E995, 0xFFFFFFFF
    state = 0x9747B28C ^ len(data)
    whole = len(data) // 4 * 4
    for start in range(0, whole, 4):
        word = int.from_bytes(data[start : start + 4], "little") * multiplier & mask
        state = (state * multiplier ^ (word ^ word >> 24) * multiplier) & mask
    if whole < len(data):
        state = (state ^ int.from_bytes(data[whole:], "little")) * multiplier & mask
    state = (state ^ state >> 13) * multiplier & mask
    return ((state ^ state >> 15) & 0x7FFFFFFF) % count


class Broker:
    def __init__(self, folder=None):
        self.folder = Path(folder or os.environ.get("KEYFOLD_KAFKA_DIR", ROOT / "build/kafka"))
        assert (self.folder / "address").exists(), "Kafka is not running: use tools/test, or tools/kafka start"
        self.address = (self.folder / "address").read_text().strip()
        self.sasl_address = (self.folder / "sasl-address").read_text().strip()

    def kcat(self, *args, stdin=None):
        command = ["kcat", "-b", self.address, "-q", *map(str, args)]
        return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, timeout=120, check=True).stdout

    def read(self, topic):
        """(partition, key, value) of each committed record. A value is None only if it is truly null."""
        output = self.kcat("-C", "-t", topic, "-e", "-X", "fetch.wait.max.ms=10", "-f", "%p\t%S\t%k\t%s\n")
        fields = (line.split("\t") for line in output.split("\n")[:-1])
        return [(int(partition), key, None if size == "-1" else value) for partition, size, key, value in fields]

    def create(self, topic, partitions=1, **settings):
        admin = AdminClient({"bootstrap.servers": self.address})
        admin.create_topics([NewTopic(topic, partitions, config=settings)])[topic].result()
        wait_until(lambda: admin.list_topics(topic).topics[topic].partitions)

    def delete(self, topic):
        admin = AdminClient({"bootstrap.servers": self.address})
        admin.delete_topics([topic])[topic].result()
        wait_until(lambda: topic not in self.topics())

    def topics(self):
        return AdminClient({"bootstrap.servers": self.address}).list_topics(timeout=30).topics

    def trim(self, topic, first_offset):
        admin = AdminClient({"bootstrap.servers": self.address})
        for done in admin.delete_records([TopicPartition(topic, 0, first_offset)]).values():
            done.result()

    def produce(self, records):
        """Each is the arguments of the client's produce(), by name."""
        producer, errors = Producer({"bootstrap.servers": self.address, "partitioner": "murmur2", "linger.ms": 0}), []
        for topic in {record["topic"] for record in records}:
            producer.list_topics(topic)
        for record in records:
            producer.produce(**record, on_delivery=lambda error, _: errors.append(error))
        assert producer.flush(60) == 0 and not any(errors)

    def messages(self, topic):
        """The committed records with their bytes, headers and times, one partition after another."""
        settings = {
            "group.id": "none",
            "enable.partition.eof": True,
            "enable.auto.commit": False,
            "fetch.wait.max.ms": 10,
        }
        consumer, found = Consumer({"bootstrap.servers": self.address, **settings}), []
        left = set(consumer.list_topics(topic).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, number, -2) for number in left])
        while left:
            message = consumer.poll(60)
            if message.error():
                assert message.error().code() == KafkaError._PARTITION_EOF
                left.discard(message.partition())
            else:
                found.append(message)
        consumer.close()
        return sorted(found, key=lambda message: message.partition())

    def has_key(self, topic, part):
        return topic in self.topics() and any(part in message.key() for message in self.messages(topic))

    def histories(self, *topics):
        found = defaultdict(list)
        for topic in topics:
            for _, key, value in self.read(topic):
                found[topic, key].append(value)
        return dict(found)

    def partition_count(self, topic):
        return int(re.search(r"with (\d+) partitions", self.kcat("-L", "-t", topic))[1])

    def end_offsets(self, topic):
        """Their sum: every record written, committed or not, and transaction markers."""
        partitions = [f"-t{topic}:{number}:-1" for number in range(self.partition_count(topic))]
        output = ""
        with suppress(subprocess.CalledProcessError):  # For a moment after a restart, partitions have no leader.
            output = self.kcat("-Q", "-X", "isolation.level=read_uncommitted", *partitions)
        return sum(map(int, re.findall(r"offset (\d+)", output)))

    def created_with(self, topic):
        """The settings that the broker logged when it made the topic's first partition."""
        pattern = rf"Created log for partition {topic}-0 in \S+ with properties {{(.*)}}"
        settings = wait_until(lambda: re.search(pattern, (self.folder / "broker.log").read_text()))[1]
        return dict(pair.split("=") for pair in settings.split(", "))

    @contextmanager
    def paused(self):
        pid = int((self.folder / "pid").read_text())
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)

    def control(self, *words):
        settings = os.environ | {"KEYFOLD_KAFKA_DIR": str(self.folder)}
        subprocess.run([ROOT / "tools/kafka", *words], env=settings, check=True, stdout=subprocess.DEVNULL)

    def restart(self):
        self.control("restart")

    def administer(self, action, topic):
        arguments = Path(f"/proc/{int((self.folder / 'pid').read_text())}/cmdline").read_text().split("\0")
        program = ["java", "-XX:TieredStopAtLevel=1", "-cp", arguments[arguments.index("-cp") + 1]]
        subprocess.run([*program, Path(__file__).with_name("TopicAdmin.java"), self.address, action, topic], check=True)

    def final_values(self, topic):
        return {key: values[-1] for (_, key), values in self.histories(topic).items() if values[-1] is not None}
