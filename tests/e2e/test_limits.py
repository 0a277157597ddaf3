"""Limits that must not be met in silence."""

import json
import resource
from pathlib import Path

import pytest
from harness import keyfold, lines


def test_the_embedded_cluster_prints_more_than_it_keeps(write):
    rows = [{"id": str(number), "v": "x" * 1000} for number in range(12_000)]
    flags = ["--brokers", "embedded", "--topic", "t", "--output", "jsonl", "--workers", 1]
    assert [value for _, value in keyfold("feed", write("in", lines(*rows)), *flags).records] == rows


def limited_to(mebibytes, stack_mebibytes=1):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (mebibytes << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_STACK, (stack_mebibytes << 20,) * 2)

    return limit


def test_out_of_memory_is_named_and_reported(write):
    """Every value is held back, and each view holds its own copy."""
    write("in", lines(*({"id": number, "v": "x" * 100_000} for number in range(200))))
    sources = "".join(f'[[source]]\nfiles = "in"\ntable = "t{n}"\n' for n in range(30))
    views = "".join(f'[table.t{n}]\n[[view]]\ntopic = "t{n}"\nfrom = "t{n}"\n' for n in range(30))
    flags = ["--coalesce", "all", "--output", "null", "--workers", 2, "--stats", "stats.json"]
    result = keyfold("run", write("p.toml", sources + views), *flags, preexec_fn=limited_to(300), status=1)
    assert "error: out of memory" in result.stderr
    assert json.loads(Path("stats.json").read_text())["outcome"] == "failed"


@pytest.mark.parametrize(
    ("flags", "stack"),
    [([], 800), (["--workers", 8], 400), (["--brokers", "embedded", "--topic", "t"], 400)],
    ids=["first", "worker", "kafka"],
)
def test_no_room_for_a_thread_is_out_of_memory_too(flags, stack):
    result = keyfold("feed", "-", *flags, "--stats", "stats.json", preexec_fn=limited_to(700, stack), status=1)
    assert "error: out of memory" in result.stderr and "Kafka properties" not in result.stderr
    assert json.loads(Path("stats.json").read_text())["outcome"] == "failed"
