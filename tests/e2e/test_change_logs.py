"""Random transactions on a real PostgreSQL, read directly and through wal2json. SQL's own answers are the oracle."""

import json
import random
from collections import defaultdict

import pytest
from harness import SEEDS, keyfold

TABLES = {
    "plain": "ADD PRIMARY KEY (id)",
    "whole": "ADD PRIMARY KEY (id), REPLICA IDENTITY FULL",
    "deferred": "ADD PRIMARY KEY (id) DEFERRABLE INITIALLY DEFERRED, REPLICA IDENTITY FULL",
    "indexed": "ADD PRIMARY KEY (id), ADD CONSTRAINT by_sku UNIQUE (sku), REPLICA IDENTITY USING INDEX by_sku",
    "truncated": "ADD PRIMARY KEY (id)",
}
# Each is large enough to be stored out of line, so that an update leaves it out.
LARGE = {
    "body": ("text", "repeat('{n}é', 900)"),
    "bin": ("bytea", "repeat('{n}x', 1300)::bytea"),
    "list": ("int[]", "array_fill({n}, ARRAY[700])"),
    "doc": ("jsonb", "jsonb_build_object('k', repeat('{n}y', 1300))"),
}
# wal2json gives such values as text.
AS_WAL2JSON = "id, sku, v, body, encode(bin, 'hex') AS bin, list::text, doc::text"


def statement(rng, table):
    a, b, n = rng.randrange(8), rng.randrange(8), rng.randrange(3)
    large = {name: rng.choice([value.format(n=n)] * 3 + ["NULL"]) for name, (_, value) in LARGE.items()}
    insert = f"INSERT INTO {table} VALUES ({a}, {rng.randrange(40)}, {n}, {', '.join(large.values())})"
    column = rng.choice(list(LARGE))
    choices = [
        *[insert] * 4,
        f"DELETE FROM {table} WHERE id = {a}",
        f"UPDATE {table} SET v = {rng.choice([n, 'NULL'])} WHERE id >= {a}",
        f"UPDATE {table} SET {column} = {large[column]} WHERE id = {a}",
        f"UPDATE {table} SET id = {b} WHERE id = {a}",
        f"UPDATE {table} SET sku = {rng.randrange(40)} WHERE id = {a}",
        f"UPDATE {table} SET id = -1 - id; UPDATE {table} SET id = (-id) % 8",
    ]
    if table == "deferred":
        choices += [
            "UPDATE deferred SET id = (id + 1) % 8",
            f"UPDATE deferred SET id = {a + b} - id WHERE id IN ({a}, {b})",
            f"UPDATE deferred SET id = {a}; UPDATE deferred SET v = 7; UPDATE deferred SET id = sku % 8",
            f"{insert}; DELETE FROM deferred WHERE ctid = (SELECT {rng.choice(['min', 'max'])}(ctid) FROM deferred"
            f" WHERE id = {a})",
        ]
    if table == "truncated":
        choices.append("TRUNCATE truncated")
    return rng.choice(choices)


def transaction(rng):
    """A statement that breaks a constraint is rolled back alone."""
    blocks = [
        f"BEGIN SET CONSTRAINTS ALL DEFERRED; {statement(rng, rng.choice([*TABLES, 'deferred']))};"
        " SET CONSTRAINTS ALL IMMEDIATE; EXCEPTION WHEN unique_violation THEN NULL; END;"
        for _ in range(rng.randint(1, 6))
    ]
    return f"DO $$ BEGIN {' '.join(blocks)} END $$;"


def contents(columns):
    rows = (f"'{table}', (SELECT jsonb_agg(t) FROM (SELECT {columns} FROM {table}) t)" for table in TABLES)
    return f"SELECT jsonb_build_object({', '.join(rows)});"


def expected_histories(states, keys):
    found, before = defaultdict(list), {}
    for state in map(json.loads, states):
        now = {(table, str(row[key])): row for table, key in keys.items() for row in state[table] or []}
        for place in before | now:
            if before.get(place) != now.get(place):
                found[place].append(now.get(place))
        before = now
    return found


def views(keys):
    return "".join(
        f'[table.{table}]\nkey = "{key}"\nkey_format = "text"\n[[view]]\ntopic = "{table}"\nfrom = "{table}"\n'
        for table, key in keys.items()
    )


@pytest.mark.run_in("asan", "tsan")
@pytest.mark.parametrize("seed", SEEDS[::10])
def test_each_keys_history_is_what_sql_gives_after_each_transaction(postgres, write, seed):
    rng = random.Random(seed)

    def run(pipeline, *flags):
        tuning = ["--workers", rng.randint(1, 8), "--chunk-size", rng.choice([1, 20_000, "256K"])]
        found = keyfold("run", pipeline, *tuning, *flags).histories
        return {place: [value and json.loads(value) for value in values] for place, values in found.items()}

    for table, setup in TABLES.items():
        columns = ", ".join(f"{name} {kind}" for name, (kind, _) in LARGE.items())
        external = ", ".join(f"ALTER {name} SET STORAGE EXTERNAL" for name in LARGE)
        postgres.run(f"""CREATE TABLE {table} (id int, sku int NOT NULL, v int, {columns});
                         ALTER TABLE {table} {external}, {setup}""")
    postgres.run("SELECT pg_create_logical_replication_slot(current_database(), 'wal2json')")
    # A `postgres` source refuses a key that is outside the identity.
    direct_keys = {table: "sku" if table == "indexed" else "id" for table in TABLES}
    direct = [postgres.pipeline(views(direct_keys)), "--state-dir", "state", "--until-caught-up"]
    assert run(*direct) == {}

    states = postgres.run("".join(transaction(rng) + contents("*") + contents(AS_WAL2JSON) for _ in range(60)))
    states = states.split("\n")
    assert run(*direct) == expected_histories(states[::2], direct_keys)

    for version in (1, 2):
        keys = {table: "id" for table in TABLES if version == 2 or table != "truncated"}  # Version 1 has no truncates.
        peek = f"pg_logical_slot_peek_changes(current_database()::name, NULL, NULL, 'format-version', '{version}')"
        write("log", postgres.run(f"SELECT data FROM {peek}"))
        pipeline = write("wal2json.toml", '[[source]]\nfiles = "log"\nformat = "wal2json"\n' + views(keys))
        assert run(pipeline) == expected_histories(states[1::2], keys)
