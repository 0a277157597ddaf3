"""Random feeds, saved in random ways, against the plain model."""

import gzip
import json
import random
import re
import subprocess

import pytest
from harness import SEEDS, compact, keyfold
from model import Model, Node, Table

pytestmark = pytest.mark.run_in("asan", "tsan")

KEYS = [*range(6), "0", "a", "é", 'q"\\', "", "😀", True, 10**25]
TEXTS = ["", "a b", "}\n{", "event: reset", "\\", "[", "ü"]


def random_row(rng):
    row = {"id": rng.choice(KEYS), "v": rng.randrange(3)}
    if rng.random() < 0.4:
        row["n"] = rng.choice([rng.choice(TEXTS), [], {}, [{"id": 1}, {"id": None}], {"a": [1.5, None]}])
    return row


def spell(rng, value):
    style = rng.randrange(4)
    return json.dumps(value, ensure_ascii=False, indent=[None, 0, 2][style]) if style < 3 else compact(value)


def tuning(rng, seed):
    return ["--workers", 1 + seed % 8, "--chunk-size", rng.choice([1, 2, 7, 64, 300, 4096, "1M"])]


def save(rng, write, name, text):
    text = text.replace("\n", rng.choice(["\n", "\n", "\r\n", "\r"]))
    encoding = rng.choice(["utf-8"] * 4 + ["utf-8-sig", "utf-16", "utf-16-be"])
    data = ("\ufeff" * (encoding == "utf-16-be") + text).encode(encoding)
    split = rng.randint(0, len(data))
    pack = rng.choice([None, None, gzip.compress, lambda part: subprocess.check_output(["zstd", "-q"], input=part)])
    return write(name, pack(data[:split]) + pack(data[split:]) if pack else data)


class Feed:
    def __init__(self, rng):
        self.rng = rng
        self.table = Table(is_text=rng.random() < 0.6)
        self.flags = ["--on-error", "skip", "--key-format", "text" if self.table.is_text else "json"]
        if rng.random() < 0.3:
            self.table.where = {"v": [0, 1]}
            self.flags += ["--where", "v=0,1"]
        if rng.random() < 0.3:
            self.table.drop = ["id", "n"]
            self.flags += ["--drop", "id,n"]
        self.is_coalesced, is_diff = rng.random() < 0.2, rng.random() < 0.2
        self.flags += [
            "--coalesce",
            "all" if self.is_coalesced else "off",
            "--envelope",
            "diff" if is_diff else "upsert",
        ]
        self.model = Model({"t": self.table}, {"feed": Node("t", is_diff=is_diff)})
        self.bad_places = []

    def apply(self, action, rows):
        if action == "reset":
            self.table.clear()
        for row in rows:
            (self.table.erase if action == "remove" else self.table.put)(row)
        if not self.is_coalesced:
            self.model.end_step()

    def mark_bad(self, name, text_before):
        self.bad_places.append(f"{name}:{text_before.count(chr(10)) + 1}")

    def sse(self, name):
        rng, text, is_bare = self.rng, "", self.rng.random() < 0.3
        for _ in range(rng.randrange(60)):
            action = rng.choice(["add", "update", "update", "remove", "reset"])
            is_array = action == "reset" or rng.random() < 0.2
            rows = [random_row(rng) for _ in range(rng.randrange(12) if is_array else 1)]
            text += rng.choice(["", "", ": keep-alive\n", "id: 7\n"]) + f"event: {action}\n"
            if (fate := rng.random()) < 0.05:
                self.mark_bad(name, text)
                text += "data: " + compact([*rows, {"no": "key"}]) + "\n\n"
            elif fate < 0.1:
                self.mark_bad(name, text)
                text += 'data: {"id":"a","cutevent: remove\ndata: []\n\n'
                self.apply("remove", [])
            else:
                data = spell(rng, rows if is_array else rows[0]).split("\n")
                text += "".join(("" if is_bare else "data: ") + line + "\n" for line in data)
                text += "" if is_bare else "\n"
                self.apply(action, rows)
        return text

    def json(self, name):
        rng, text = self.rng, ""
        for _ in range(rng.randrange(60)):
            is_array = rng.random() < 0.15
            rows = [random_row(rng) for _ in range(rng.randrange(8) if is_array else 1)]
            if rng.random() < 0.1:
                text += "\n"
                self.mark_bad(name, text)
                whole = compact(random_row(rng))
                text += whole[: rng.randrange(1, len(whole))] + "\n"
                rows = [random_row(rng)]
                text += compact(rows[0]) + "\n" + compact(rows[0]) + "\n"
                rows *= 2
            else:
                text += spell(rng, rows if is_array else rows[0]) + rng.choice(["\n", "\n", "\n\n", "", " ", "\n\0\0"])
            for row in rows:
                self.apply("add", [row])
        return text


@pytest.mark.parametrize("seed", SEEDS)
def test_each_keys_records_equal_the_models(seed, write):
    rng = random.Random(seed)
    feed = Feed(rng)
    names = [f"in{number}" for number in range(rng.randint(1, 3))]
    for name in names:
        save(rng, write, name, rng.choice([feed.sse, feed.json])(name))
    if feed.is_coalesced:
        feed.model.end_step()
    result = keyfold("feed", *names, *feed.flags, *tuning(rng, seed), "--partitions", rng.choice([1, 3, 16]))
    assert result.histories == feed.model.histories
    assert re.findall(r"^(in\d:\d+): .*\(skipped\)$", result.stderr, re.MULTILINE) == feed.bad_places


@pytest.mark.parametrize("seed", SEEDS)
def test_damaged_input_gives_one_result_however_it_is_cut(seed, write):
    rng = random.Random(seed)
    feed = Feed(rng)
    data = bytearray(rng.choice([feed.sse, feed.json])("in").encode())
    for _ in range(rng.randrange(1, 30)):
        at = rng.randint(0, len(data))
        data[at : at + rng.choice([0, 1, 20])] = rng.choice([b"", b"\n", b"\r", b'"', b"{", b"]", b",", b"\0", b"\xff"])
    write("in", bytes(data))

    def outcome(*flags):
        result = keyfold("feed", "in", "--on-error", "skip", "--quiet", *flags)
        return result.histories, re.findall(r"^in:\d+: .*\(skipped\)$", result.stderr, re.MULTILINE)

    assert outcome(*tuning(rng, seed)) == outcome("--workers", 1)
