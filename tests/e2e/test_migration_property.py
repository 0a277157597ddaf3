"""The pipeline changes at random between runs, and what was read is deleted. Only the net difference may be sent."""

import json
import random
import shutil
import signal
from pathlib import Path

import pytest
from harness import SEEDS, compact, keyfold, lines, with_cache

TABLES = "abcd"
COLUMNS = ["x", "y", "v", "big"]
QUERIES = [
    "SELECT id, {column} FROM {one} WHERE id % 3 <> {number}",
    "SELECT x, count(*) AS n, max(y) AS most FROM {one} WHERE x > {number} GROUP BY x",
    "SELECT l.id, l.{column}, r.y AS other FROM {one} l LEFT JOIN {two} r ON r.id = l.x",
    "SELECT l.id, r.id AS other FROM {one} l JOIN {two} r ON r.x = l.y WHERE l.id > {number}",
]


class Evolution:
    """It makes only the changes that the stored rows can serve. A table that is added has had no input."""

    def __init__(self, rng, prefix):
        self.rng, self.prefix = rng, prefix
        self.is_log = rng.random() < 0.5
        self.tables = {name: {"drop": [], "where_not": []} for name in TABLES[:2]}
        self.unused = list(TABLES[2:])
        self.views, self.former, self.view_count, self.transaction = {}, [], 0, 0
        for _ in range(2):
            self.add_view()

    def add_view(self):
        self.view_count += 1
        topic = self.former.pop() if self.former else f"{self.prefix}{self.view_count}"
        self.views[topic] = self.random_view()

    def random_view(self):
        rng, names = self.rng, list(self.tables)
        one, two = rng.choice(names), rng.choice(names)
        if rng.random() < 0.5:
            number = rng.randrange(len(QUERIES))
            sql = QUERIES[number].format(one=one, two=two, column=rng.choice("xy"), number=rng.randrange(3))
            return {one, two}, f'query = "{sql}"\n' + 'key = ["id", "other"]\n' * (number == 3)
        join = f'[[view.join]]\nas = "j"\ntable = "{two}"\nfield = "{rng.choice(["id", "x"])}"\n'
        join += f'parent_field = "{rng.choice("xy")}"\nmany = {compact(rng.random() < 0.5)}\n'
        return {one, two}, f'from = "{one}"\n' + join * (rng.random() < 0.6)

    def change(self):
        rng = self.rng
        topic, name = rng.choice(list(self.views)), rng.choice(list(self.tables))
        table, kind = self.tables[name], rng.randrange(8)
        if kind == 0:
            self.add_view()
        elif kind == 1 and len(self.views) > 1:
            del self.views[topic]
            self.former.append(topic)
        elif kind == 2:
            table["drop"] = sorted({*table["drop"], rng.choice(["v", "big"])})
        elif kind == 3:  # A change log's table keeps the rows that it filters out.
            kept = [] if self.is_log else table["where_not"]
            table["where_not"] = sorted({*kept, rng.randrange(8)})
        elif kind == 4 and self.unused:
            self.tables[self.unused.pop()] = {"drop": [], "where_not": []}
        elif kind == 5 and not any(name in used for used, _ in self.views.values()):
            del self.tables[name]
        else:
            self.views[topic] = self.random_view()
        for parts in (self.tables, self.views):
            moved = rng.choice(list(parts))
            parts[moved] = parts.pop(moved)

    def toml(self, folder):
        text = f'name = "{self.prefix}"\n[[source]]\nfiles = "{folder}"\n'
        text += 'format = "debezium"\n' if self.is_log else 'table_from = "t"\n'
        for name, table in self.tables.items():
            text += f"[table.{name}]\ndrop = {compact(table['drop'])}\n"
            text += f"where_not = {{ y = {compact(table['where_not'])} }}\n" * bool(table["where_not"])
        return text + "".join(f'[[view]]\ntopic = "{topic}"\n{body}' for topic, (_, body) in self.views.items())

    def events(self):
        rng, text = self.rng, ""
        for _ in range(40):
            self.transaction += 1
            name, is_delete = rng.choice(list(self.tables)), rng.random() < 0.15
            row = {"id": rng.randrange(1, 9), "t": name} | {column: rng.randrange(8) for column in COLUMNS}
            if self.is_log:
                event = {"before": row, "after": None, "op": "d"} if is_delete else {"after": row, "op": "u"}
                text += lines(event | {"source": {"table": name, "txId": self.transaction}})
            else:
                text += f"event: {'remove' if is_delete else 'update'}\ndata: {compact(row)}\n\n"
        return text


def finals(histories):
    return {place: values[-1] for place, values in histories.items() if values[-1] is not None}


@pytest.mark.run_in("asan")
@pytest.mark.parametrize("seed", SEEDS[::3])
def test_each_topic_ends_as_a_fresh_run_would_leave_it(seed, broker, topic, write):
    rng = random.Random(seed)
    pipeline = Evolution(rng, topic)
    durable = ["run", "p.toml", "--brokers", broker.address, "--partitions", 2, "--state-dir", "state", "--migrate"]
    sent = {}
    for number in range(5):
        for _ in range(rng.randint(1, 3) if number else 0):
            pipeline.change()
        shutil.rmtree("in", ignore_errors=True)
        has_input = number % 2 == 0
        text = pipeline.events() if has_input else ""
        write(f"in/{number}", text)
        write(f"all/{number}", text)
        write("p.toml", pipeline.toml("in"))
        attempt = [*durable, "--workers", rng.randint(1, 3)]
        cache = with_cache(rng.choice([None, 0]))
        if rng.random() < 0.3:
            point = rng.choice(["entries-written", "state-synced", "committed"])
            keyfold(*attempt, env=cache | {"KEYFOLD_CRASH_AT": f"{point}:1"}, status=(0, -signal.SIGKILL))
        keyfold(*attempt, env=cache)

        found = broker.histories(*pipeline.views)
        expected = finals(keyfold("run", write("fresh.toml", pipeline.toml("all"))).histories)
        assert finals(found) == expected, Path("p.toml").read_text()
        for place, values in found.items():
            assert all(value != previous for previous, value in zip([None, *values], values, strict=False)), place
            assert has_input or len(values) - len(sent.get(place, [])) <= 1, place
        sent |= found
    assert any(json.loads(values[0]) for values in sent.values())
