"""What PostgreSQL's statements do to the documents."""

import json
import random
import time
from itertools import pairwise

import pytest
from harness import ROOT, SEEDS, compact, histories, keyfold
from random_pipeline import TABLES, RandomPipeline, as_statements

ONE_TABLE = '[table.t]\n[[view]]\ntopic = "t"\nfrom = "t"\n'
BIG = "0123456789" * 1000


def advance(*flags, **options):
    """Each key's records since the last call."""
    result = keyfold("run", "p.toml", "--state-dir", "state", "--until-caught-up", "--workers", 3, *flags, **options)
    return {key: [value and json.loads(value) for value in values] for (_, key), values in result.histories.items()}


def key(number):
    return compact({"id": number})


@pytest.mark.run_in("asan", "tsan")
def test_the_widgets_case_through_psql_into_kafka(postgres, broker, topic, start):
    case = ROOT / "tests/cases/join/widgets"
    statements = (case / "in.sql").read_text().splitlines()
    postgres.run("\n".join(statements[:2]))
    body = (case / "pipeline.toml").read_text().partition('sql = "in.sql"')[2]
    postgres.pipeline(body.replace('topic = "widgets"', f'topic = "{topic}"'))
    running = start("run", "p.toml", "--brokers", broker.address, "--partitions", 3, "--state-dir", "state")
    running.wait_until(postgres.is_streaming)
    postgres.run("\n".join(statements[2:]))
    running.wait_until(lambda: len(broker.read(topic)) >= 16)
    assert "read 14 records" in running.stop().stderr
    expected = histories((case / "expected.jsonl").read_text())
    assert broker.histories(topic) == {(topic, key): values for (_, key), values in expected.items()}


@pytest.mark.run_in("asan", "tsan")
@pytest.mark.parametrize("seed", SEEDS[::8])
def test_random_views_and_transactions_equal_the_model(postgres, seed):
    rng = random.Random(seed)
    pipeline = RandomPipeline(rng)
    for view in pipeline.views.values():
        view.is_diff = False
    columns = "x jsonb, y json, v int, big text"
    postgres.run(f"""CREATE TABLE a (id int PRIMARY KEY, {columns});
                     CREATE TABLE b (id int PRIMARY KEY DEFERRABLE, {columns});
                     ALTER TABLE b REPLICA IDENTITY FULL;
                     CREATE TABLE c (id int PRIMARY KEY, {columns}) PARTITION BY HASH (id);
                     CREATE TABLE c0 PARTITION OF c FOR VALUES WITH (MODULUS 2, REMAINDER 0);
                     CREATE TABLE c1 PARTITION OF c FOR VALUES WITH (MODULUS 2, REMAINDER 1);""")
    assert TABLES == ["a", "b", "c"]
    postgres.pipeline(pipeline.toml("").removeprefix("[[source]]"))
    output = ""
    for count, is_snapshot in [(10, True), (60, False), (60, False)]:
        script = ""
        for number in range(count):
            script += f"BEGIN; {' '.join(as_statements(pipeline.transaction()))} COMMIT;\n"
            if not is_snapshot or number == count - 1:
                pipeline.model.end_step()
        postgres.run(script)
        tuning = ["--workers", rng.randint(1, 8), "--chunk-size", rng.choice([1, 300, "256K"])]
        output += keyfold("run", "p.toml", "--state-dir", "state", "--until-caught-up", *tuning).stdout
    assert histories(output) == pipeline.model.histories


@pytest.mark.run_in("asan")
@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_large_values_that_did_not_change_stay_also_across_a_key_change(postgres, identity):
    postgres.run(f"""CREATE TABLE t (id int PRIMARY KEY, v text, big text);
                     ALTER TABLE t ALTER big SET STORAGE EXTERNAL, REPLICA IDENTITY {identity};
                     INSERT INTO t VALUES (1, 'a', '{BIG}')""")
    postgres.pipeline(ONE_TABLE)
    assert advance() == {key(1): [{"id": 1, "v": "a", "big": BIG}]}
    postgres.run("""UPDATE t SET v = '/'; UPDATE t SET v = '__debezium_unavailable_value';
                    BEGIN; UPDATE t SET id = 2; UPDATE t SET id = 3, v = 'c'; COMMIT;""")
    assert advance() == {
        key(1): [{"id": 1, "v": "/", "big": BIG}, {"id": 1, "v": "__debezium_unavailable_value", "big": BIG}, None],
        key(3): [{"id": 3, "v": "c", "big": BIG}],
    }


@pytest.mark.run_in("asan")
@pytest.mark.parametrize("chunk_size", [1, "256K"])
@pytest.mark.parametrize(
    ("setup", "shift"),
    [
        (
            "ADD PRIMARY KEY (id)",
            "DO $$ BEGIN FOR n IN REVERSE 30..1 LOOP UPDATE t SET id = n + 1 WHERE id = n; END LOOP; END $$",
        ),
        ("ADD PRIMARY KEY (id)", "BEGIN; UPDATE t SET id = -id; UPDATE t SET id = 1 - id; COMMIT"),
        ("ADD PRIMARY KEY (id) DEFERRABLE, REPLICA IDENTITY FULL", "UPDATE t SET id = id + 1"),
    ],
    ids=["from-the-top", "through-negatives", "deferrable"],
)
def test_a_transaction_that_shifts_every_key_by_one(postgres, setup, shift, chunk_size):
    postgres.run(f"""CREATE TABLE t (id int, big text); ALTER TABLE t ALTER big SET STORAGE EXTERNAL, {setup};
                     INSERT INTO t SELECT n, n / 2 || '{BIG}' FROM generate_series(1, 30) n""")
    postgres.pipeline(ONE_TABLE)
    advance()
    postgres.run(shift)
    # Every other row is replaced by an equal one.
    moved = {key(n): [{"id": n, "big": f"{(n - 1) // 2}{BIG}"}] for n in [*range(2, 31, 2), 31]}
    assert advance("--chunk-size", chunk_size) == moved | {key(1): [None]}


@pytest.mark.run_in("asan")
def test_truncate_is_one_step_with_its_transaction(postgres):
    postgres.run("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
    postgres.pipeline(ONE_TABLE)
    advance()
    postgres.run("BEGIN; INSERT INTO t VALUES (4, 4); TRUNCATE t; INSERT INTO t VALUES (1, 1), (2, 9); COMMIT")
    assert advance() == {key(2): [{"id": 2, "v": 9}], key(3): [None]}


@pytest.mark.run_in("asan")
def test_partitions(postgres):
    postgres.run("""CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
                    CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
                    CREATE TABLE high (v int, id int NOT NULL);
                    ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20);
                    INSERT INTO t VALUES (1, 0), (2, 0), (11, 0)""")
    postgres.pipeline(ONE_TABLE)
    assert advance() == {key(n): [{"id": n, "v": 0}] for n in (1, 2, 11)}
    postgres.run("UPDATE t SET id = 12 WHERE id = 2; UPDATE high SET v = 1 WHERE id = 11")
    assert advance() == {key(2): [None], key(12): [{"id": 12, "v": 0}], key(11): [{"id": 11, "v": 1}]}
    postgres.run("TRUNCATE low")
    assert advance() == {key(1): [None]}
    postgres.run("""ALTER TABLE t DETACH PARTITION high; CREATE TABLE late (LIKE t); INSERT INTO late VALUES (21, 0);
                    ALTER TABLE t ATTACH PARTITION late FOR VALUES FROM (20) TO (30)""")
    assert advance() == {key(11): [None], key(12): [None], key(21): [{"id": 21, "v": 0}]}
    postgres.run("""ALTER TABLE t DETACH PARTITION late; UPDATE late SET v = 5;
                    ALTER TABLE t ATTACH PARTITION late FOR VALUES FROM (20) TO (30)""")
    assert advance() == {key(21): [{"id": 21, "v": 5}]}
    postgres.pipeline("[table.low]\n" + ONE_TABLE)
    assert "low is a partition of public.t" in keyfold("check", "p.toml", status=1).stderr


@pytest.mark.run_in("asan", "tsan")
def test_altered_columns_reach_changed_rows_at_once_and_then_all_rows(postgres, start):
    postgres.run(f"""CREATE TABLE t (id int PRIMARY KEY, old int, big text);
                     ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
                     INSERT INTO t VALUES (1, 0, '{BIG}'), (2, 0, '')""")
    postgres.pipeline(ONE_TABLE)
    advance()
    postgres.run("""ALTER TABLE t ADD new int DEFAULT 7; UPDATE t SET old = 1 WHERE id = 1;
                    ALTER TABLE t DROP old; UPDATE t SET new = 8 WHERE id = 1""")
    assert advance() == {
        key(1): [{"id": 1, "old": 1, "big": BIG, "new": 7}, {"id": 1, "big": BIG, "new": 8}],
        key(2): [{"id": 2, "big": "", "new": 7}],
    }

    running = start("run", "p.toml", "--state-dir", "state")
    running.wait_until(postgres.is_streaming)
    postgres.run("ALTER TABLE t ALTER new TYPE int USING new * 10")
    running.wait_for_records(2)
    postgres.run("DELETE FROM t WHERE id = 2")
    running.wait_for_records(3)
    assert running.stop().histories == {
        ("t", key(1)): [compact({"id": 1, "big": BIG, "new": 80})],
        ("t", key(2)): ['{"id":2,"big":"","new":70}', None],
    }


@pytest.mark.run_in("tsan")
def test_a_table_read_again_under_load_never_goes_back(postgres, start):
    postgres.run("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0), (2, 0)")
    running = start("run", postgres.pipeline(ONE_TABLE))
    running.wait_until(postgres.is_streaming)
    postgres.run("ALTER TABLE t ADD more int")
    count, deadline = 0, time.monotonic() + 30
    while b'{"id":2,"n":0,"more":null}' not in running.out.read_bytes() and time.monotonic() < deadline:
        postgres.run("UPDATE t SET n = n + 1 WHERE id = 1;" * 300)
        count += 300
    running.wait_until(lambda: b'{"id":1,"n":%d,"more":null}' % count in running.out.read_bytes())
    counts = [json.loads(value)["n"] for value in running.stop().histories["t", key(1)]]
    assert counts[-1] == count
    assert all(after >= before for before, after in pairwise(counts))
    assert sum(after != before + 1 for before, after in pairwise(counts)) <= 1, "only the read itself is one step"


@pytest.mark.parametrize(
    "accident",
    [
        "BEGIN; DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (2); COMMIT",
        "DROP PUBLICATION {0}; UPDATE t SET id = 2",
        "ALTER PUBLICATION {0} DROP TABLE t; UPDATE t SET id = 2; ALTER PUBLICATION {0} ADD TABLE t",
    ],
    ids=["table-replaced", "publication-dropped", "unpublished-for-a-while"],
)
def test_changes_that_were_not_published_are_made_up_for(postgres, accident):
    postgres.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    postgres.pipeline(ONE_TABLE)
    advance()
    postgres.run(accident.format(postgres.slot))
    assert advance() == {key(1): [None], key(2): [{"id": 2}]}
    postgres.run("INSERT INTO t VALUES (3)")
    assert advance() == {key(3): [{"id": 3}]}


@pytest.mark.run_in("asan")
def test_names_stay_names(postgres):
    table = '''"Odd Schema"."Order ""x""; DROP.'\\é"'''
    postgres.run(f"""CREATE SCHEMA "Odd Schema"; CREATE TABLE public.t (id int PRIMARY KEY);
                     CREATE TABLE {table} ("b.B" text, "A ""1" int, twice int GENERATED ALWAYS AS ("A ""1" * 2) STORED,
                                           PRIMARY KEY ("A ""1", "b.B"));
                     CREATE TABLE heir () INHERITS ({table}); INSERT INTO heir VALUES ('not ours', 0);
                     INSERT INTO {table} VALUES ('x', 1)""")
    name = compact("""Odd Schema.Order "x"; DROP.'\\é""")
    publication = compact("""My "pub", it's \\""")
    postgres.pipeline(f'[table.{name}]\n[[view]]\ntopic = "t"\nfrom = {name}\n', f"publication = {publication}")
    assert advance() == {'{"A \\"1":1,"b.B":"x"}': [{"b.B": "x", 'A "1': 1}]}
    postgres.run(f"""UPDATE {table} SET "b.B" = 'y'""")
    assert advance() == {'{"A \\"1":1,"b.B":"x"}': [None], '{"A \\"1":1,"b.B":"y"}': [{"b.B": "y", 'A "1': 1}]}
    assert "leaving out the generated column 'twice'" in keyfold("check", "p.toml").stderr


@pytest.mark.run_in("asan")
def test_a_declared_key_with_filters_and_bad_rows(postgres):
    postgres.run("""CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, gone bool);
                    ALTER TABLE t REPLICA IDENTITY FULL;
                    INSERT INTO t VALUES (1, 'a', false), (2, NULL, false), (3, 'c', true)""")
    postgres.pipeline(
        ONE_TABLE.replace("\n", '\nkey = "code"\nkey_format = "text"\nwhere = { gone = false }\nkeep = "id"\n', 1)
    )
    stopped = keyfold("run", "p.toml", "--state-dir", "state", status=3)
    assert "in table public.t, the key field 'code' is null" in stopped.stderr
    assert stopped.records == []

    skipping = ["--on-error", "skip", "--dead-letter", "dead"]
    assert advance(*skipping) == {"a": [{"id": 1}]}
    postgres.run(
        "INSERT INTO t VALUES (4, 'd', false), (5, NULL, false); UPDATE t SET gone = NOT gone WHERE id IN (1, 3)"
    )
    assert advance(status=3) == {}
    assert advance(*skipping) == {"a": [None], "c": [{"id": 3}]}
    with open("dead") as dead:
        assert sorted(json.loads(json.loads(line)["record"])["new"]["id"] for line in dead) == ["2", "4", "5"]


@pytest.mark.run_in("asan", "tsan")
def test_a_database_joined_to_a_file(postgres, write):
    postgres.run("CREATE TABLE t (id int PRIMARY KEY, code text); INSERT INTO t VALUES (1, 'a')")
    write("codes", '{"id":"a","name":"A"}')
    join = '[[view.join]]\nas = "c"\ntable = "codes"\nfield = "id"\nparent_field = "code"\n'
    postgres.pipeline('[[source]]\nfiles = "codes"\ntable = "codes"\n[table.codes]\n' + ONE_TABLE + join)
    assert advance() == {key(1): [{"id": 1, "code": "a", "c": {"id": "a", "name": "A"}}]}
