"""Several slices must send what one machine would, and each must keep only its share."""

import json
import random
import re
from pathlib import Path

import pytest
from broker import java_partition
from cluster import Cluster, figures, kill
from confluent_kafka import Consumer, TopicPartition
from event_server import Answer
from harness import SEEDS, compact, event, keyfold, lines, wait_until, with_cache
from random_pipeline import SQL_SCHEMA, RandomPipeline, debezium, sql, wal2json
from test_query_property import BATCHES, Trial, answers

SHOP = """
[table.customers]
key = "id"
types = { id = "int" }
[table.orders]
key = "id"
types = { id = "int", customer = "int", product = "int", total = "numeric" }
[table.products]
key = "id"
types = { id = "int" }
"""
NESTED = """from = "customers"
[[view.join]]
as = "orders"
table = "orders"
field = "customer"
parent_field = "id"
many = true
[[view.join.join]]
as = "bought"
table = "products"
field = "id"
parent_field = "product"
"""
# With what each table is divided by. One that is left out is kept whole.
VIEWS = [
    (NESTED, {"customers": "its key", "orders": "customer"}),
    ("SELECT customer, sum(total) FROM orders GROUP BY customer", {"orders": "customer"}),
    ("SELECT customer % 5 AS c, product, count(*) FROM orders GROUP BY 1, 2", {"orders": "customer % 5, product"}),
    ("SELECT total, count(*) FROM orders GROUP BY total", {}),
    ("SELECT count(*) FROM orders", {}),
    ("SELECT id FROM (SELECT id FROM orders ORDER BY total, id LIMIT 5) least", {}),
    ("SELECT DISTINCT ON (customer) customer, id FROM orders ORDER BY customer, id", {"orders": "customer"}),
    ("SELECT o.id, p.name FROM orders o JOIN products p ON p.id = o.product", {"orders": "id"}),
    (
        "SELECT c.id, (SELECT max(total) FROM orders o WHERE o.customer = c.id) AS most FROM customers c",
        {"customers": "id", "orders": "customer"},
    ),
    (
        "SELECT c.id, count(o.id) FROM customers c LEFT JOIN orders o ON o.customer = c.id GROUP BY c.id",
        {"customers": "id", "orders": "customer"},
    ),
    (
        "SELECT c.id, max(o.total) FROM orders o JOIN customers c ON o.customer = c.id GROUP BY c.id",
        {"customers": "id", "orders": "customer"},
    ),
    (
        "SELECT c.id, count(*) FROM orders o LEFT JOIN customers c ON o.customer = c.id GROUP BY c.id",
        {},
    ),
]


def shop_events(rng, count):
    text = ""
    for _ in range(count):
        table = rng.choice(["customers", "orders", "orders", "orders", "products"])
        row = {"t": table, "id": rng.randrange(120 if table == "orders" else 30), "name": rng.choice("abc")}
        if table == "orders":
            row |= {"customer": rng.choice([None, *range(30)]), "product": rng.randrange(30)}
            row |= {"total": rng.choice([1, 1.0, 2, 2.5])}
        spelt = {name: str(row[name]) for name in ("id", "customer") if row.get(name) and rng.random() < 0.2}
        text += event("remove" if rng.random() < 0.15 else "update", row | spelt)
    return text


def view_of(topic, body):
    return f'[[view]]\ntopic = "{topic}"\n' + (body if body.startswith("from") else f"query = {compact(body)}\n")


def divisions(*flags):
    output = keyfold("check", "p.toml", "--slices", 3, *flags).stdout
    return dict(re.findall(r"^table (\w+) .*\n  divided by (.*)", output, re.MULTILINE)), output


def stored_keys(folder, table):
    reports = [keyfold("state", each).stdout for each in sorted(Path(folder).glob("slice-*"))]
    return [int(re.search(rf"table {table}: (\d+) keys", report)[1]) for report in reports]


@pytest.mark.parametrize("number", range(len(VIEWS)))
def test_slices_send_what_one_machine_does_and_keep_what_check_says(number, start, broker, topic, write):
    rng, (body, expected) = random.Random(number), VIEWS[number]
    # With types, 7 and "7" are one key to a query and two to its table.
    spell = (lambda text: text) if body == NESTED else (lambda text: re.sub(r'"id":"(\d+)"', r'"id":\1', text))
    tables = re.sub(r"types = .*\n", "", SHOP) if body == NESTED else SHOP
    write("p.toml", f'[[source]]\nfiles = "in/*"\ntable_from = "t"\n{tables}{view_of(topic, body)}')
    cluster = Cluster(start, broker, topic, "--partitions", 7, slices=3)
    for batch, folder in enumerate("ab"):
        write(f"in/{batch}", spell(shop_events(rng, 600)))
        cluster.run(folder, "--workers", 1 + batch)
    assert broker.histories(topic) == keyfold("run", "p.toml").histories
    assert divisions()[0] == expected
    keyfold("run", "p.toml", "--state-dir", "whole")
    report = keyfold("state", "whole").stdout
    for table in ("customers", "orders", "products"):
        whole, shares = int(re.search(rf"table {table}: (\d+) keys", report)[1]), stored_keys("b", table)
        assert max(shares) < whole <= sum(shares) if table in expected else shares == [whole] * 3


@pytest.mark.run_in("asan")
@pytest.mark.parametrize("seed", SEEDS[::8])
def test_random_joins_of_change_logs_equal_the_models(seed, start, broker, topic, write):
    rng, spell = random.Random(seed), [debezium, wal2json, sql][seed % 3]
    pipeline = RandomPipeline(rng, topic)
    text = SQL_SCHEMA if spell is sql else ""
    pipeline.model.time = text.count(";")
    for number in range(80):
        text += spell(rng, number, pipeline.transaction())
        pipeline.model.end_step()
    write("in", text)
    write("p.toml", pipeline.toml('sql = "in"' if spell is sql else f'files = "in"\nformat = "{spell.__name__}"'))
    cluster = Cluster(start, broker, topic, "--partitions", rng.choice([3, 8]), slices=rng.randint(2, 3))
    cluster.run("a", "--workers", rng.randint(1, 3), env=with_cache(rng.choice([None, 0])))
    assert broker.histories(*pipeline.views) == pipeline.model.histories


@pytest.mark.parametrize("seed", SEEDS[::16])
def test_random_queries_equal_postgresql(seed, start, broker, topic, postgres):
    trial = Trial(seed)
    trial.create_tables(postgres)
    trial.write_pipeline(postgres, trial.queries)
    Path("p.toml").write_text(Path("p.toml").read_text().replace('topic = "', f'topic = "{topic}'))
    cluster = Cluster(start, broker, topic, "--partitions", 3, "--until-caught-up", slices=3)
    states, first = {name: [] for name in trial.queries}, 0
    for count, folder in zip([BATCHES[0], sum(BATCHES[1:])], "ab", strict=True):
        for name, found in answers(postgres, trial.queries, trial.transactions[first : first + count]).items():
            states[name] += found
        if trial.typing != "catalog":
            events = postgres.run(f"SELECT event FROM log WHERE step >= {first} ORDER BY id")
            Path(f"{first:03}.jsonl").write_text(events + "\n")
        first += count
        cluster.run(folder)
    found = broker.histories(*(topic + name for name in ["clock", *trial.queries]))
    sent = {(name.removeprefix(topic), key): values for (name, key), values in found.items()}
    assert {trial.queries[name].sql: each for name, each in trial.differences(trial.queries, states, sent)} == {}


VERSIONS = 'newest_by = "at"\n'
EXPIRY = 'time = "at"\ntime_unit = "s"\nexpire_after = "40s"\n'
GROUPS = "SELECT g, count(*) AS n FROM t GROUP BY g"


@pytest.mark.parametrize("settings", [VERSIONS, EXPIRY, VERSIONS + EXPIRY], ids=["versions", "expiry", "both"])
@pytest.mark.parametrize("body", ['from = "t"', GROUPS], ids=["feed", "groups"])
def test_rows_expire_and_keep_their_versions_as_on_one_machine(settings, body, start, broker, topic, write):
    rng = random.Random(1)

    def row(key, time):
        return {"id": key, "g": rng.randrange(20), "at": 1_700_000_000 + time + rng.randrange(60)}

    text = ""
    for time in range(600):
        is_reset = time % 50 == 49
        text += event("reset", [row(key, time) for key in rng.sample(range(50), 40)]) if is_reset else ""
        text += event("update", row(rng.randrange(50), time))
    write("in", text)
    table = f'[table.t]\ntypes = {{ g = "int" }}\n{settings}'
    write("p.toml", f'[[source]]\nfiles = "in"\n{table}' + view_of(topic, body))
    Cluster(start, broker, topic, "--partitions", 4, slices=4).run("a")
    found = broker.histories(topic)
    assert found == keyfold("run", "p.toml").histories and any(None in values for values in found.values())


@pytest.mark.parametrize("lanes", ["partitions", "topics", "sources"])
def test_changes_to_a_key_with_no_order_between_them_need_versions(lanes, start, broker, topic, write):
    first, second = f"{topic}-a", f"{topic}-a" if lanes == "partitions" else f"{topic}-b"
    for name in {first, second}:
        broker.create(name, 2)

    def produce(name, partition, keys, at):
        rows = [{"id": key, "g": (key + at) % 10, "at": at} for key in keys]
        broker.produce(
            [{"topic": name, "partition": partition, "key": f"{at}-{row['id']}", "value": compact(row)} for row in rows]
        )

    def run(settings, *flags, **options):
        lists = [[first], [second]] if lanes == "sources" else [sorted({first, second})]
        text = "".join(f"[[source]]\ntopics = {compact(each)}\n" for each in lists)
        write("p.toml", f'{text}[table.t]\nkey = "id"\ntypes = {{ g = "int" }}\n{settings}' + view_of(topic, GROUPS))
        cluster = Cluster(start, broker, topic, "--partitions", 2, "--until-caught-up", slices=2)
        return cluster.run("a", *flags, **options)

    def counts():
        return sorted(json.loads(value)["n"] for value in broker.final_values(topic).values())

    produce(first, 0, range(50), 1)
    produce(first, 0, range(50), 2)
    produce(second, 1, range(50, 100), 1)
    run("")
    assert counts() == [10] * 10
    produce(first, 0, range(100, 200), 4)
    produce(second, 1, range(100, 200), 3)
    assert "of table t is changed from two partitions, topics or live sources" in run("", status=1).stderr
    run(VERSIONS, "--migrate")
    assert counts() == [20] * 10


@pytest.mark.run_in("asan", "tsan")
def test_postgresql_is_read_through_one_slot_and_a_large_value_moves_with_its_row(start, broker, topic, postgres):
    postgres.run("""CREATE TABLE t (id int PRIMARY KEY, big text); CREATE TABLE lines (id int PRIMARY KEY, t int);
        ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
        INSERT INTO t SELECT n, repeat(md5(n::text), 200) FROM generate_series(1, 12) n;
        INSERT INTO lines SELECT n, n % 12 + 1 FROM generate_series(1, 120) n""")
    join = 'from = "t"\n[[view.join]]\nas = "lines"\ntable = "lines"\nfield = "t"\nparent_field = "id"\nmany = true\n'
    postgres.pipeline("[table.t]\n[table.lines]\n" + view_of(topic, join))
    found, report = divisions()
    assert found == {"lines": "t"} and "kept whole, because an update may leave out a large value of big" in report
    single = ["run", "p.toml", "--name", f"{topic}-one", "--state-dir", "one", "--until-caught-up"]
    output = keyfold(*single)
    cluster = Cluster(start, broker, topic, "--partitions", 4, slices=4)
    first, second = cluster.add("a"), cluster.add("b")
    cluster.settle(first, second)
    assert len(postgres.slots()) == 2
    postgres.run("UPDATE t SET id = id + 100 WHERE id <= 6; UPDATE lines SET t = t + 100 WHERE t <= 3")
    with first.paused():
        postgres.run("UPDATE lines SET t = 12 WHERE id % 7 = 0; DELETE FROM lines WHERE id < 9")
        cluster.settle(second)
    cluster.settle(first, second)
    kill(second)
    postgres.run("TRUNCATE lines; INSERT INTO t VALUES (-1, 'last')")
    output.stdout += keyfold(*single).stdout
    wait_until(lambda: broker.histories(topic) == output.histories, 90, 0.5)
    consumer = Consumer({"bootstrap.servers": broker.address, "group.id": "none"})
    wait_until(lambda: consumer.get_watermark_offsets(TopicPartition(f"_keyfold-{topic}-steps", 0))[0] > 0, 60, 0.5)
    consumer.close()


def test_a_table_that_gains_a_large_column_is_kept_whole_by_a_migration(start, broker, topic, postgres):
    postgres.run("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT generate_series(1, 40), 0")
    postgres.pipeline("[table.t]\n" + view_of(topic, 'from = "t"'))
    cluster = Cluster(start, broker, topic, "--partitions", 2, "--until-caught-up", slices=2)
    cluster.run("a")
    assert sum(stored_keys("a", "t")) == 40
    postgres.run("""ALTER TABLE t ADD big text; ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
                    UPDATE t SET big = repeat(md5(id::text), 200); UPDATE t SET n = 1""")
    cluster.run("a")
    postgres.run("UPDATE t SET id = id + 100")
    assert "leaves out the large value of column 'big'" in cluster.run("a", status=1).stderr
    cluster.run("b", "--migrate")
    rows = map(json.loads, postgres.run("SELECT to_json(t) FROM t").splitlines())
    assert broker.final_values(topic) == {compact({"id": row["id"]}): compact(row) for row in rows}
    assert stored_keys("b", "t") == [40, 40]
    assert all(values[-1] is None or len(values) == 1 for values in broker.histories(topic).values())


def test_a_url_is_read_by_one_instance_and_goes_on_from_its_last_event(start, broker, topic, write, serve):
    def events(number):
        return "".join(f"id: {number}-{key}\n" + event("update", {"id": key, "v": number}) for key in range(20))

    server = serve(Answer(events(1), stays_open=True), Answer(events(2), stays_open=True))
    write("old", lines(*({"id": key, "v": 0} for key in range(20))))
    write("p.toml", f'[[source]]\nfiles = "old"\nurl = "{server.url}"\n[table.t]\n' + view_of(topic, 'from = "t"'))
    cluster = Cluster(start, broker, topic, "--partitions", 2, slices=2)
    first = cluster.add("a")
    cluster.settle(first)
    second = cluster.add("b")
    cluster.settle(first, second)
    first.stop()
    wait_until(lambda: len(broker.read(topic)) >= 60, 60, 0.2)
    assert [[json.loads(value)["v"] for value in each] for each in broker.histories(topic).values()] == [[0, 1, 2]] * 20
    assert server.header("Last-Event-ID") == [None, "1-19"]


def test_a_slice_reads_only_its_partitions_of_a_topic_that_is_partitioned_alike(start, broker, topic, write):
    def record(key, version, **place):
        return {"topic": f"{topic}-in", "key": f"k{key}", "value": compact({"v": version}), **place}

    broker.create(f"{topic}-in", 8)
    broker.produce([record(key, 1) for key in range(400)])
    text = f'[[source]]\ntopics = ["{topic}-in"]\n[table.t]\n' + view_of(topic, 'from = "t"')
    write("p.toml", text)
    cluster = Cluster(start, broker, topic, "--partitions", 4, slices=2)
    running = cluster.add("a")
    cluster.settle(running)
    running.wait_until(lambda: len(broker.read(topic)) == 400)
    assert sum(figures(running, "source_records_total").values()) == 400

    broker.produce([record(7, 2, partition=(java_partition("k7", 8) + 1) % 8)])
    assert "its key k7 is in another slice's partition" in running.wait(status=1).stderr
    write("p.toml", text.replace("[table.t]", "all_partitions = true\n[table.t]"))
    cluster.run("b", "--migrate", "--until-caught-up")
    assert len(broker.read(topic)) == 401 and broker.final_values(topic)["k7"] == '{"v":2}'
