import json
import re
from pathlib import Path

import pytest
from harness import event, keyfold, lines


def test_help_has_examples_and_version_is_one_line():
    assert "keyfold feed 'captures/" in keyfold("--help").stdout
    assert "--dead-letter FILE" in keyfold("feed", "--help").stdout
    assert re.fullmatch(r"keyfold \d+\.\d+\.\d+\n", keyfold("--version").stdout)


@pytest.mark.run_in("asan")
@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("", "subcommand is required"),
        ("fed -", "did you mean 'feed'?"),
        ("feed", "INPUT is required"),
        ("feed - --worker 2", "did you mean '--workers'?"),
        ("feed - --workers 0", "--workers needs a whole number"),
        ("feed - --chunk-size 0", "--chunk-size needs a size"),
        ("feed - --coalesce 5", "needs a duration"),
        ("feed - --format jsonl", "did you mean 'json'?"),
        ("feed - --key a,b --key-format text", "one field only"),
        ("feed - --key a..b", "empty part"),
        ("feed - --drop a --keep b", "not both"),
        ("feed - --where status", "PATH=VALUE"),
        ("feed - --format sse --snapshots", "for the json format"),
        ("feed - --topic a/b", "not a valid topic"),
        ("feed - --brokers embedded", "--topic is required"),
        ("feed - --brokers embedded --topic t -X no.such=1", "no.such"),
        ("feed - --brokers embedded --topic t -X acks=1", "not allowed"),
        ("run nothing.toml", "nothing.toml"),
    ],
)
def test_a_mistake_exits_2_and_is_named(args, message):
    assert message in keyfold(*args.split(), status=2).stderr


@pytest.mark.run_in("asan")
@pytest.mark.parametrize(
    ("flags", "key", "value"),
    [
        ("--key /a~1b/0", "x", None),
        ("--key n.k,id", {"n.k": 'q"', "id": 7}, None),
        ("--key-format json", {"id": 7}, None),
        ("--keep n,missing", "7", {"n": {"k": 'q"'}}),
        ("--drop id,a/b --drop n,gone", "7", {}),
        ("--where id=6,7 --where-not n.k=z --where-null gone,absent", "7", None),
    ],
)
def test_keys_and_projections(flags, key, value):
    row = {"id": 7, "a/b": ["x"], "n": {"k": 'q"'}, "gone": None}
    assert keyfold("feed", "-", *flags.split(), stdin=lines(row)).records == [(key, row if value is None else value)]


def test_flags_may_come_before_the_input(write):
    assert keyfold("feed", "--drop", "id", write("in", lines({"id": 1}))).records == [("1", {})]


@pytest.mark.run_in("asan")
def test_it_reads_its_own_output():
    first = keyfold("feed", "-", "--key", "a,b", stdin=event("add", {"a": 1, "b": "é"}) + event("reset", []))
    assert len(first.records) == 2
    assert keyfold("feed", "-", "--format", "upsert", stdin=first.stdout).stdout == first.stdout


@pytest.mark.run_in("asan", "tsan")
@pytest.mark.parametrize("brokers", [[], ["--brokers", "embedded", "--topic", "t"]])
def test_the_table_output(brokers):
    result = keyfold("feed", "-", "--output", "table", *brokers, stdin=event("add", {"id": "a"}) + event("reset", []))
    assert [line.split() for line in result.stdout.splitlines()] == [
        ["Partition", "Key", "Value"],
        ["0", "a", '{"id":"a"}'],
        ["0", "a", "NULL"],
    ]


@pytest.mark.run_in("asan", "tsan")
def test_the_summary_and_the_report_count_the_same():
    text = event("add", {"id": 1}) * 2 + event("add", {"id": 2}) + event("remove", {"id": 1}) + event("add", {})
    flags = ["--output", "null", "--on-error", "skip", "--stats", "stats.json"]
    result = keyfold("feed", "-", *flags, stdin=text)
    assert result.stdout == ""
    assert re.search(r"read 5 records .*: 2 upserts, 1 tombstone, 1 unchanged, 1 bad\n$", result.stderr)
    report = json.loads(Path("stats.json").read_text())
    assert [report[name] for name in ("read", "upserts", "tombstones", "unchanged", "bad")] == [5, 2, 1, 1, 1]
    assert (report["outcome"], report["bytes"], report["tables"][0]["keys"]) == ("done", len(text), 1)
    assert keyfold("feed", "-", "--quiet", stdin=lines({"id": 1})).stderr == ""


def test_a_switch_takes_true_or_false_and_nothing_else():
    assert "--quiet" in keyfold("feed", "-", "--quiet=maybe", status=2).stderr
    assert keyfold("feed", "--quiet", "-", stdin='{"id":1}').stderr == ""
    assert keyfold("feed", "-", "--quiet", "--quiet=false", stdin='{"id":1}').stderr != ""
