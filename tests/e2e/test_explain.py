"""keyfold explain: a key's committed document and its rows, or why there is none."""

from pathlib import Path

import pytest
from broker import java_partition
from harness import compact, keyfold, with_cache

pytestmark = pytest.mark.run_in("asan")

STATE = ["--state-dir", "state"]
SCRIPT = """
CREATE TABLE c (id INTEGER PRIMARY KEY, city TEXT);
CREATE TABLE o (id INTEGER PRIMARY KEY, c INT, total INT);
INSERT INTO c VALUES (1, 'Oslo'), (2, 'Oslo'), (3, 'Bergen');
INSERT INTO o VALUES (7, 1, 5), (8, 1, 0), (9, 2, 3);
"""
JOIN = 'from = "c"\n[[view.join]]\nas = "o"\ntable = "o"\nfield = "c"\nparent_field = "id"\n'


def pipeline(view, topic="v"):
    Path("in.sql").write_text(SCRIPT)
    Path("p.toml").write_text(f'[[source]]\nsql = "in.sql"\n[table.c]\n[table.o]\n[[view]]\ntopic = "{topic}"\n{view}')
    return "p.toml"


def query(sql, key="id"):
    return f'query = "{sql}"\nkey = {compact(key.split())}\n'


def rows_in(text):
    return " ".join(line.split()[0] + line.split(":")[1][:-1] for line in text.partition("rows:\n")[2].splitlines())


@pytest.mark.parametrize("cache", [None, 0])
@pytest.mark.parametrize(
    ("view", "key", "rows"),
    [
        ('from = "c"', '{"id":2}', "c2"),
        (JOIN, '{"id":1}', "c1 o8"),
        (JOIN + "many = true", '{"id":1}', "c1 o7 o8"),
        (query("SELECT city, sum(total) FROM c JOIN o ON o.c = c.id WHERE total > 0 GROUP BY city", "city"),
         '{"city":"Oslo"}', "c1 c2 o7 o9"),
        (query("SELECT DISTINCT ON (c) c, total FROM o ORDER BY c, total", "c"), '{"c":1}', "o8"),
        (query("SELECT id, 0 AS n FROM c UNION ALL SELECT id, 1 FROM o", "id n"), '{"id":9,"n":1}', "o9"),
        (query("SELECT l.id, r.id AS r FROM c l JOIN c r USING (city)", "id r"), '{"id":1,"r":2}', "c1 c2"),
    ],
    ids=["feed", "last-match", "all-matches", "group", "top", "union", "pair"],
)  # fmt: skip
def test_it_gives_the_document_that_was_sent_and_only_its_rows(view, key, rows, cache):
    sent = keyfold("run", pipeline(view), *STATE, env=with_cache(cache)).histories["v", key][-1]
    text = keyfold("explain", "p.toml", "v", key.replace(":", ": "), *STATE, env=with_cache(cache)).stdout
    assert f"document: {sent}\n" in text and "not sent" not in text
    assert rows_in(text) == rows


@pytest.mark.parametrize(
    ("view", "key", "cause"),
    [
        (JOIN + "required = true", '{"id":3}', "a required join has no match"),
        (JOIN, "3", """table 'c' has no row with this key; a key looks like {"id":"""),
        (query("SELECT id FROM o WHERE total > 0"), '{"id":8}', "the query leaves its row out"),
        (query("SELECT id, 10 / total AS n FROM o"), '{"id":8}', "division by zero"),
        (query("SELECT city, count(*) FROM c GROUP BY city", "city"), '{"city":"Rome"}', "no row of the query has"),
    ],
)
def test_it_says_why_there_is_none(view, key, cause):
    keyfold("run", pipeline(view), *STATE, "--on-error", "skip")
    assert f"no document: {cause}" in keyfold("explain", "p.toml", "v", key, *STATE).stdout


def test_it_works_beside_a_running_instance_and_knows_what_is_held(broker, topic, write, start):
    write("p.toml", f'[[source]]\nfiles = "in"\n[table.t]\n[[view]]\ntopic = "{topic}"\nfrom = "t"')
    write("in", '{"id":5,"v":1}\n')
    flags = [*STATE, "--brokers", broker.address]
    keyfold("run", "p.toml", *flags, "--partitions", 7)
    write("in", '{"id":5,"v":1}\n{"id":5,"v":2}\n')
    running = start("run", "p.toml", *flags, "--follow", "--coalesce", "1h")

    def explain():
        return keyfold("explain", "p.toml", topic, '{"id":5}', *flags).stdout

    running.wait_until(lambda: '"v":2' in explain())
    partition = java_partition('{"id":5}', 7)
    assert "the topic has an earlier document" in explain() and f"partition: {partition}\n" in explain()
    running.stop()
    assert "not sent" not in explain()


def test_another_topic_or_pipeline_is_refused():
    keyfold("run", pipeline(JOIN), *STATE)
    assert "no view has the topic 'w'" in keyfold("explain", "p.toml", "w", "1", *STATE, status=2).stderr
    assert "another pipeline" in keyfold("explain", pipeline('from = "o"'), "v", "1", *STATE, status=1).stderr
