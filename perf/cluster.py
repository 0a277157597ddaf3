"""What --cluster costs, how soon a standby takes over, and what slices save."""

import itertools
import json
import os
import re
import signal
import socket
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import topics
from confluent_kafka import Consumer, TopicPartition
from feed import EVENTS
from jvm_peers import kafka_streams
from measure import (
    BUILD,
    KEYFOLD,
    Command,
    Topics,
    delete_topic,
    empty_topic,
    fresh_folder,
    keyfold,
    median_seconds,
    new_topic,
    predictions,
    require_equal,
    run,
    server,
    timed,
    timed_keyfold,
)
from report import Result, rates, verdict

KEYS = 10_000_000
SLICES = 4


@dataclass
class Instance:
    process: subprocess.Popen[bytes]
    port: int

    def get(self, route: str) -> str:
        if self.process.poll() is not None:
            raise SystemExit(f"keyfold exited with {self.process.returncode}")
        with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{self.port}{route}") as response:
            return str(response.read().decode())
        return ""

    def total(self, metric: str) -> float:
        return sum(map(float, re.findall(rf"^keyfold_{metric}{{.*}} (\S+)", self.get("/metrics"), re.MULTILINE)))

    def processor_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def wait_until(condition: Callable[[], object]) -> None:
    while not condition():
        time.sleep(0.1)


@contextmanager
def instance(command: Command, folder: str) -> Iterator[Instance]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    own: Command = ["--cluster", "--state-dir", fresh_folder(folder), "--metrics", f"127.0.0.1:{port}", "--quiet"]
    with subprocess.Popen(list(map(str, [KEYFOLD, *command, *own]))) as process:
        try:
            started = Instance(process, port)
            wait_until(lambda: started.get("/ready"))
            yield started
        finally:
            process.terminate()


def backfill(runs: int) -> Iterator[Result]:
    with server("kafka") as address:

        def send(topic: str, *flags: str) -> float:
            place: Command = ["--brokers", address, "--topic", topic, "--state-dir", fresh_folder("state")]
            seconds = timed_keyfold(2 * EVENTS, "feed", path, "--coalesce", "all", *place, *flags)()
            if flags:
                delete_topic(address, f"_keyfold-{topic}-state")
            return seconds

        path, output = predictions(2 * EVENTS, "--keys", 500_000), Topics(address)
        contenders = {
            "with": output.filled_by("with", lambda topic: send(topic, "--cluster")),
            "without": output.filled_by("without", send),
        }
        seconds = median_seconds(contenders, runs)
        output.require_equal("with", "without")
    work = "Feed to Kafka, `--coalesce all`, `--cluster`"
    yield rates(work, "`--state-dir` alone", 2 * EVENTS / seconds["with"], 2 * EVENTS / seconds["without"], 0.7)


def against_kafka_streams(runs: int) -> Iterator[Result]:
    with topics.loaded_broker() as address, kafka_streams(address) as run_streams:

        def ours(topic: str) -> float:
            flags: Command = ["--cluster", "--state-dir", fresh_folder("state"), "--commit-interval", "100ms"]
            place: Command = ["--until-caught-up", "--workers", 2, "--brokers", address]
            return timed_keyfold(EVENTS, "run", topics.pipeline(address, topic), *place, *flags)()

        output = Topics(address)
        fills = {
            "ours": output.filled_by("ours", ours),
            "theirs": output.filled_by("theirs", lambda topic: run_streams(topic, True)),
        }
        seconds = median_seconds(fills, runs)
        output.require_equal("theirs", "ours")
    work = "Join, topic to topic, `--cluster`, a commit every 100 ms"
    yield rates(work, "Kafka Streams", EVENTS / seconds["ours"], EVENTS / seconds["theirs"], 3)


def seconds_to_resume(address: str, topic: str, owner: Instance, ending: signal.Signals, live: Path) -> float:
    """From the signal until a change that comes after the owner's end is committed."""
    consumer = Consumer({"bootstrap.servers": address, "group.id": "none", "fetch.wait.max.ms": 10})
    end = consumer.get_watermark_offsets(TopicPartition(topic, 0))[1]
    consumer.assign([TopicPartition(topic, 0, end)])
    start = time.perf_counter()
    owner.process.send_signal(ending)
    owner.process.wait()
    with live.open("a") as file:
        file.write(json.dumps({"id": 0, "t": "widgets", "status": new_topic()}) + "\n")
    if consumer.poll(120) is None:
        raise SystemExit("the standby did not take over")
    seconds = time.perf_counter() - start
    consumer.close()
    return seconds


def takeovers(runs: int) -> Iterator[Result]:
    """A feed of 10M keys, and a join of two tables of half as many."""
    join = '[[view.join]]\nas = "price"\ntable = "prices"\nfield = "id"\nparent_field = "id"\n'
    for work, tables, joins in [("a feed", ["widgets"], ""), ("a join", ["widgets", "prices"], join)]:
        folder = fresh_folder("cluster")
        with (folder / "1.jsonl").open("w") as file:
            for table in tables:
                file.writelines(f'{{"id":{n},"t":"{table}","status":"new"}}\n' for n in range(KEYS // len(tables)))
        with server("kafka") as address, ExitStack() as stack:
            topic = empty_topic(address, 1)
            text = '[[source]]\nfiles = "*.jsonl"\ntable_from = "t"\n' + "".join(f"[table.{each}]\n" for each in tables)
            (folder / "p.toml").write_text(f'{text}[[view]]\ntopic = "{topic}"\nfrom = "widgets"\n{joins}')
            command: Command = ["run", folder / "p.toml", "--brokers", address, "--coalesce", "all"]
            keyfold(*command, "--cluster", "--state-dir", fresh_folder("cache-0"))
            (folder / "1.jsonl").unlink()
            (folder / "2.jsonl").touch()
            if not joins:
                yield from loading(address, topic, command, runs)
            caches = itertools.cycle(["cache-0", "cache-1"])
            owner = stack.enter_context(instance([*command, "--follow"], next(caches)))
            for ending, name, target in [(signal.SIGTERM, "SIGTERM", 2), (signal.SIGKILL, "`kill -9`", 15)]:
                times = []
                for _ in range(runs):
                    standby = stack.enter_context(instance([*command, "--follow"], next(caches)))
                    os.sync()
                    times.append(seconds_to_resume(address, topic, owner, ending, folder / "2.jsonl"))
                    owner = standby
                seconds = statistics.median(times)
                title = f"A standby's first output after {name}, {work} of 10M keys"
                yield Result(title, "", f"{seconds:.1f} s", "", "", verdict(f"{target} s", seconds <= target))


def loading(address: str, topic: str, command: Command, runs: int) -> Iterator[Result]:
    def ours() -> None:
        report = keyfold(*command, "--cluster", "--state-dir", fresh_folder("cache-0"))
        require_equal("the keys held", report["tables"][0]["keys"], KEYS)

    bare = timed(lambda: run([BUILD / "bare-consumer", address, 1, f"_keyfold-{topic}-state"]))
    seconds = median_seconds({"ours": timed(ours), "bare": bare}, runs)
    work = "Loading 10M keys into an empty folder"
    yield rates(work, "a bare consumer", KEYS / seconds["ours"], KEYS / seconds["bare"], 0.5)


def largest_share(slices: int) -> tuple[float, float]:
    """The most megabytes of state, and seconds of processor time, that any instance has after a feed of new keys."""
    folder, source = fresh_folder("cluster"), new_topic()
    text = f'[[source]]\ntopics = ["{source}"]\n[table.t]\n[[view]]\ntopic = "{source}-out"\nfrom = "t"\n'
    (folder / "p.toml").write_text(text)
    with server("kafka") as address, ExitStack() as stack:
        place: Command = ["--brokers", address, "--partitions", 8]
        keyfold("feed", predictions(1000), *place, "--topic", source)
        command: Command = ["run", folder / "p.toml", *place, "--slices", slices, "--commit-interval", "2s"]
        team = [stack.enter_context(instance(command, f"cache-{number}")) for number in range(slices)]
        wait_until(lambda: all(each.total("slice_owned") == 1 and each.get("/ready") for each in team))
        before = [each.processor_seconds() for each in team]
        keyfold("feed", predictions(EVENTS, "--keys", EVENTS, "--in-turn"), *place, "--topic", source, "--no-adopt")
        wait_until(lambda: sum(each.total("table_keys") for each in team) >= EVENTS)
        time.sleep(4)
        return (
            max(each.total("table_bytes") for each in team) / 1e6,
            max(each.processor_seconds() - start for each, start in zip(team, before, strict=True)),
        )


def shares(_runs: int) -> Iterator[Result]:
    one, several = largest_share(1), largest_share(SLICES)
    for what, unit, ours, theirs in zip(["State", "Processor time"], ["MB", "s"], several, one, strict=True):
        figures = f"{ours:.4g} {unit}", f"{theirs:.4g} {unit}", f"{ours / theirs:.2f}x"
        work = f"{what} of the busiest of four instances"
        yield Result(work, "one instance", *figures, verdict("0.35x", ours <= 0.35 * theirs))
    # Each of N slices does the repeated part of the work, and 1/N of the rest.
    repeated = max((several[1] / one[1] - 1 / SLICES) / (1 - 1 / SLICES), 0)
    estimate = f"{1 / (repeated + (1 - repeated) / 16):.0f}x"
    yield Result("Estimate for 16 machines, feed", "one", f"{repeated:.0%} of the work is repeated", "", estimate)
