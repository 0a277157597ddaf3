"""Flink SQL and Kafka Streams. Needs a JDK and Maven.

Each but the one on RocksDB is a JVM that runs one job for each line that it reads, and prints the seconds.
"""

import os
import shutil
import subprocess
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from string import Template

from measure import ROOT, WORK, Command, run

CACHE = Path(os.environ.get("CACHE") or Path.home() / ".cache/keyfold")
QUIET = "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"
JVM_FLAGS = (
    "-XX:+UseParallelGC",
    "-Xms6g",
    "-Xmx6g",
    "-Xmn4g",
    "-XX:+AlwaysPreTouch",
    "-XX:+UseTransparentHugePages",
    QUIET,
)


def _made_once(name: str, sources: list[Path], make: Callable[[Path], object]) -> Path:
    """A folder in the cache, made again only when its sources change."""
    folder = CACHE / f"{name}-{zlib.crc32(b''.join(map(Path.read_bytes, sources)))}"
    if not folder.exists():
        partial = folder.with_suffix(f".{os.getpid()}")
        partial.mkdir(parents=True)
        try:
            make(partial)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return folder


def _class_path(name: str) -> str:
    pom = ROOT / "perf/peers" / name / "pom.xml"
    sources = sorted(pom.parent.glob("*.java"))

    def fetch(folder: Path) -> None:
        goal = ["dependency:copy-dependencies", "-DoutputDirectory=."]
        subprocess.run(["mvn", "-q", "-B", "-f", shutil.copy(pom, folder), *goal], stdout=sys.stderr, check=True)

    jars = _made_once(f"{name}-peer", [pom], fetch)
    classes = _made_once(
        f"{jars.name}/classes", sources, lambda to: run(["javac", "-cp", jars / "*", "-d", to, *sources])
    )
    return f"{classes}:{jars}/*"


@contextmanager
def _jvm(name: str, main_class: str, *arguments: str) -> Iterator[Callable[[str], float]]:
    command: Command = ["java", *JVM_FLAGS, "-cp", _class_path(name), main_class, *arguments]
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as jvm:

        def run_job(request: str) -> float:
            assert jvm.stdout
            print(request, file=jvm.stdin, flush=True)
            if line := jvm.stdout.readline():
                return float(line)
            raise SystemExit(f"{name} exited with {jvm.wait()}")

        try:
            yield run_job
        except BaseException:
            jvm.terminate()
            raise


def flink_options(options: Mapping[str, object]) -> str:
    quoted = (str(text).replace("'", "''") for pair in options.items() for text in pair)
    return ", ".join(f"'{name}' = '{value}'" for name, value in zip(quoted, quoted, strict=True))


def flink_file(path: Path) -> str:
    return flink_options({"connector": "filesystem", "path": path, "format": "json"})


def flink_topic(brokers: str, topic: str, is_exactly_once: bool = False) -> str:
    options = {"connector": "upsert-kafka", "topic": topic, "key.format": "json", "value.format": "json"}
    producer = {"bootstrap.servers": brokers, "enable.idempotence": "true", "acks": "all"}
    producer |= {"batch.size": "1000000", "linger.ms": "50"}
    if is_exactly_once:
        options |= {"sink.delivery-guarantee": "exactly-once", "sink.transactional-id-prefix": topic}
        producer["transaction.timeout.ms"] = "600000"
    return flink_options(options | {f"properties.{name}": value for name, value in producer.items()})


def flink_job(name: str, **places: str) -> str:
    """One of the scripts in peers/flink, with its $places filled."""
    lines = (ROOT / f"perf/peers/flink/{name}.sql").read_text().splitlines()
    return Template("\n".join(line for line in lines if not line.startswith("--"))).substitute(places)


BLACKHOLE = flink_options({"connector": "blackhole"})


@contextmanager
def flink() -> Iterator[Callable[[str, Mapping[str, object]], float]]:
    """Each call runs some statements, with some settings."""
    with _jvm("flink", "FlinkPeer") as run_job:

        def run_script(statements: str, settings: Mapping[str, object]) -> float:
            head = "\n".join(f"{name} = {value}" for name, value in settings.items())
            (WORK / "flink.sql").write_text(f"{head}\n\n{statements}")
            return run_job(str(WORK / "flink.sql"))

        yield run_script


@contextmanager
def kafka_streams(brokers: str) -> Iterator[Callable[[str, bool], float]]:
    """Each call runs the widgets join from its topics into another, exactly once or not."""
    with _jvm("kafka-streams", "KafkaStreamsPeer", brokers) as run_job:
        yield lambda topic, is_exactly_once: run_job(f"{topic} {'exactly' if is_exactly_once else 'at-least'}-once")


def streams_on_rocksdb() -> Command:
    """With RocksDB's own half, this heap makes a gigabyte."""
    return ["java", "-XX:+UseParallelGC", "-Xmx320m", QUIET, "-cp", _class_path("kafka-streams"), "RocksDbPeer"]
