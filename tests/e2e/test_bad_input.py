import base64
import json
from pathlib import Path

import pytest
from harness import compact, event, keyfold, lines

pytestmark = pytest.mark.run_in("asan")

GOOD, LATER = lines({"id": "a"}), lines({"id": "z"})


def dead_letters():
    return [json.loads(line) for line in Path("dead").read_text().splitlines()]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (b'{"id":"b","v":01}', "expected a value at `01}`"),
        (b'{"id":"b","v":"\\x"}', "expected an escape"),
        (b'{"id":"b","v":"\t"}', "control character"),
        (b'{"id":"b","v":"caf\xe9"}', "invalid UTF-8"),
        (b'{"id":"b",}', "expected a field name"),
        (b'{"id":"b"}},"v":1}', "expected the record to end"),
        (b'{"id":"b","v":[1', "cut short"),
        (b'{"name":"b","v":1}', "'id' is missing; it has the fields name, v"),
        (b'{"id":null}', "'id' is null"),
        (b'{"id":[1]}', "'id' is an array"),
        (b'{"id":"\\ud800"}', "surrogate"),
        (b"7", "must be an object"),
        (b"<html><body>502 Bad Gateway</body></html>", "looks like HTML"),
        (b'{"before":null,"after":{"id":1},"op":"c"}', "use `--format debezium`"),
        (b'{"data":[{"id":1}]}', "use `--records data`"),
        (b'{"id":"' + b"k" * 32769 + b'"}', "over the limit of 32 KiB"),
        (b'{"id":1,"v":' + b"[" * 512 + b"]" * 512 + b"}", "limit of 512 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_stops_or_is_skipped_and_kept(write, record, cause):
    write("in", GOOD.encode() + record + b"\n" + LATER.encode())
    stopped = keyfold("feed", "in", status=3)
    assert stopped.records == [("a", {"id": "a"})]
    assert stopped.stderr.startswith("in:2: ") and cause in stopped.stderr

    skipped = keyfold("feed", "in", "--on-error", "skip", "--dead-letter", "dead", "--workers", 1)
    assert [key for key, _ in skipped.records] == ["a", "z"]
    assert "2 upserts, 0 tombstones, 0 unchanged, 1 bad" in skipped.stderr
    [letter] = dead_letters()
    assert (letter["input"], letter["line"]) == ("in", 2) and cause in letter["cause"]
    assert (letter["record"].encode() if "record" in letter else base64.b64decode(letter["record_base64"])) == record


def test_input_at_the_limits_is_accepted(write):
    deep, long_key = '{"id":1,"v":' + "[" * 511 + "]" * 511 + "}", "k" * 32768
    result = keyfold("feed", write("in", deep + "\n" + lines({"id": long_key})))
    assert result.histories == {("feed", "1"): [deep], ("feed", long_key): [compact({"id": long_key})]}


@pytest.mark.parametrize("size", [2000, 300_000])
@pytest.mark.parametrize("chunk_size", [1, "1M"])
@pytest.mark.parametrize("shape", ["lines", "array", "sse"])
def test_a_record_over_the_size_limit_is_kept_whole(write, shape, size, chunk_size):
    rows = [{"id": "a"}, {"id": "big", "v": "x" * size}, {"id": "z"}, {"bad": 1}]
    spelled = {
        "lines": lines(*rows),
        "array": "[" + ",\n".join(map(compact, rows)) + "]",
        "sse": "".join(f"data: {compact(row)}\n\n" for row in rows),
    }
    flags = ["--max-record-size", "1K", "--chunk-size", chunk_size, "--workers", 1]
    assert "larger than the limit of 1024" in keyfold("feed", write("in", spelled[shape]), *flags, status=3).stderr
    result = keyfold("feed", "in", *flags, "--on-error", "skip", "--dead-letter", "dead")
    assert [key for key, _ in result.records] == ["a", "z"]
    assert " 2 bad" in result.stderr
    *parts, last = dead_letters()
    assert "".join(part["record"] for part in parts).removeprefix("data: ") == compact(rows[1])
    assert last["line"] == (7 if shape == "sse" else 4)


@pytest.mark.run_in("asan", "tsan")
def test_stop_delivers_exactly_the_steps_before_the_bad_one(write):
    rows = [{"id": number % 50, "v": number} for number in range(5000)]
    before = keyfold("feed", write("before", lines(*rows[:3000]))).histories
    write("in", lines(*rows[:3000]) + "{oops}\n" + lines(*rows[3000:]) + "{again}\n")
    result = keyfold("feed", "in", "--workers", 4, "--chunk-size", 300, status=3)
    assert result.histories == before
    assert "in:3001:" in result.stderr and "again" not in result.stderr


def test_a_broken_document_never_gives_up_its_nested_objects_as_rows(write):
    pretty = json.dumps({"id": "outer", "parts": [{"id": "inner1"}, {"id": "inner2"}]}, indent=2)
    write("in", pretty[: pretty.rindex("]")].rstrip() + "\n" + json.dumps({"id": "next"}, indent=2))
    assert keyfold("feed", "in", "--on-error", "skip").records == [("next", {"id": "next"})]


def test_a_snapshot_without_its_rows_tombstones_nothing(write):
    write("in", lines({"data": [{"id": "a"}]}, {"errors": [{"status": "429"}]}, {"data": None}))
    result = keyfold("feed", "in", "--snapshots", "--records", "data", "--on-error", "skip")
    assert result.records == [("a", {"id": "a"})]
    assert "in:2: the document has no 'data'" in result.stderr and "in:3:" in result.stderr


def test_unknown_events_are_warned_about_once_and_counted(write):
    result = keyfold("feed", write("in", event("ping", {"id": 1}) * 3), "--chunk-size", 1)
    assert result.stdout == ""
    assert result.stderr.count("in:") == 1 and "'ping': 3 in all" in result.stderr


def test_a_dead_letter_file_that_cannot_be_written_fails_the_run(write):
    result = keyfold("feed", write("in", "{oops}\n"), "--on-error", "skip", "--dead-letter", "/dev/full", status=1)
    assert "No space left" in result.stderr
