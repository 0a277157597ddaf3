"""Random queries under random transactions. Each key's records must be those that PostgreSQL's answers call for."""

import json
import os
import random
import subprocess
import tempfile
from contextlib import chdir
from pathlib import Path

import pytest
from database import Database
from harness import SEEDS, compact, histories, keyfold, with_cache
from query_oracle import DIFF, answers, expected_records, first_difference, sent_records
from random_query import RandomQuery
from random_tables import SQL_TYPES, RandomChanges, create_table, make_tables

QUERIES_PER_SEED = 25
BATCHES = [1, 10, 10, 10]  # The transactions of each run. The first loads the tables.
SEED_COUNT = int(os.environ.get("KEYFOLD_QUERY_SEEDS", max(2, len(SEEDS) // 4)))
QUERY_SEEDS = [int(os.environ["KEYFOLD_SEED"])] if "KEYFOLD_SEED" in os.environ else range(SEED_COUNT)
# Every transaction sets the clock, so that the clock's diff tells which `time` is whose.
CLOCK = "CREATE TABLE clock (id int PRIMARY KEY, step int); INSERT INTO clock VALUES (1, -1);"
CLOCK_VIEW = (
    '[table.clock]\nkey = "id"\nkey_format = "json"\n[[view]]\ntopic = "clock"\nfrom = "clock"\nenvelope = "diff"\n'
)
CHANGE_LOG = """
CREATE TABLE log (id serial, step int, event json);
CREATE FUNCTION log() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO log (step, event)
  SELECT step, json_build_object('op', translate(left(TG_OP, 1), 'IUDT', 'cudt'), 'before', OLD, 'after', NEW,
                                 'source', json_build_object('table', TG_TABLE_NAME, 'txId', step + 1)) FROM clock;
  RETURN NULL;
END $$;
"""
LOG_TRIGGERS = """
CREATE TRIGGER each_row AFTER INSERT OR UPDATE OR DELETE ON {0} FOR EACH ROW EXECUTE FUNCTION log();
CREATE TRIGGER all_rows AFTER TRUNCATE ON {0} EXECUTE FUNCTION log();
"""


class RunFailed(Exception):
    pass


class Trial:
    """One seed's tables, queries and transactions. keyfold follows the database itself, or a log that it wrote."""

    def __init__(self, seed):
        rng = random.Random(seed)
        self.typing = ["catalog", "declared", "none", "catalog", "catalog", "catalog"][seed % 6]
        self.tables = make_tables(self.typing)
        has_catalog = self.typing == "catalog"
        self.queries = {f"q{n}": RandomQuery(rng, self.tables, has_catalog).query() for n in range(QUERIES_PER_SEED)}
        self.diffs = {topic for topic in self.queries if rng.random() < 0.4}
        changes = RandomChanges(rng, self.tables)
        statements = [changes.load(), *(changes.transaction() for _ in range(sum(BATCHES) - 1))]
        self.transactions = [f"UPDATE clock SET step = {step}; {' '.join(s)}" for step, s in enumerate(statements)]
        workers = rng.sample(range(1, 9), len(BATCHES))
        spills = seed % 4 == 1
        self.cache = with_cache(0 if spills else None)
        if spills:  # A store is resumed as it is only by as many workers.
            workers = [1 + workers[index // 2] % 3 for index in range(len(BATCHES))]
        self.tunings = [["--workers", count, "--chunk-size", rng.choice([1, 300, "256K"])] for count in workers]

    def create_tables(self, database):
        script = CLOCK + "".join(map(create_table, self.tables))
        if self.typing != "catalog":
            script += CHANGE_LOG + "".join(map(LOG_TRIGGERS.format, ["clock", *(t.name for t in self.tables)]))
        database.run(script)

    def write_pipeline(self, database, queries):
        body = CLOCK_VIEW
        for topic, query in queries.items():
            body += f'[[view]]\ntopic = "{topic}"\nquery = {compact(query.sql)}\n'
            body += "" if query.has_default_key else f"key = {compact(query.key)}\n"
            body += 'envelope = "diff"\n' if topic in self.diffs else ""
        if self.typing == "catalog":
            database.pipeline(body)
            return
        for table in self.tables:
            body += f'[table.{table.name}]\nkey = {compact(table.key)}\nkey_format = "json"\n'
            if self.typing == "declared":
                types = ", ".join(f'{name} = "{SQL_TYPES[kind]}"' for name, kind in table.columns.items())
                body += f"types = {{ {types} }}\n"
        Path("p.toml").write_text('[[source]]\nfiles = "*.jsonl"\nformat = "debezium"\n' + body)

    def run(self, database, queries):
        """PostgreSQL's answers after each transaction, and keyfold's records."""
        self.create_tables(database)
        self.write_pipeline(database, queries)
        states, output, first = {topic: [] for topic in queries}, "", 0
        for count, tuning in zip(BATCHES, self.tunings, strict=True):
            for topic, found in answers(database, queries, self.transactions[first : first + count]).items():
                states[topic] += found
            if self.typing != "catalog":
                events = database.run(f"SELECT event FROM log WHERE step >= {first} ORDER BY id")
                Path(f"{first:03}.jsonl").write_text(events + "\n")
            first += count
            try:
                command = ["run", "p.toml", "--state-dir", "state", "--until-caught-up", *tuning]
                output += keyfold(*command, env=self.cache).stdout
            except (AssertionError, subprocess.TimeoutExpired) as error:
                raise RunFailed(error) from error
        return states, histories(output)

    def differences(self, queries, states, sent):
        ticks = [DIFF.fullmatch(value).groups() for value in sent["clock", '{"id":1}']]
        steps = {int(time): json.loads(row)["step"] for time, diff, row in ticks if diff == "1"}
        assert list(steps.values()) == list(range(sum(BATCHES)))
        for topic, query in queries.items():
            is_diff = topic in self.diffs
            records = sent_records(sent, topic, query, steps if is_diff else None)
            if difference := first_difference(expected_records(states[topic], is_diff), records):
                yield topic, difference

    def failures(self, topics):
        """What is wrong with each view. If keyfold refuses or fails, the views are halved until one is to blame."""
        database, queries = Database(), {topic: self.queries[topic] for topic in topics}
        try:
            with chdir(tempfile.mkdtemp(dir=".")):
                return dict(self.differences(queries, *self.run(database, queries)))
        except RunFailed as error:
            message = f"keyfold failed: {error}"
        finally:
            database.drop()
        half = len(topics) // 2
        blamed = self.failures(topics[:half]) | self.failures(topics[half:]) if half else {}
        return blamed or dict.fromkeys(topics, message)


@pytest.mark.run_in("asan", "tsan")
@pytest.mark.parametrize("seed", QUERY_SEEDS)
def test_random_queries_equal_postgresql(seed):
    trial, reports = Trial(seed), []
    for topic, failure in trial.failures(list(trial.queries)).items():
        query = trial.queries[topic]
        reports.append(f"KEYFOLD_SEED={seed}, types: {trial.typing}, key: {query.key}\n{query.sql}\n{failure}")
    if reports:
        pytest.fail("\n\n".join(reports), pytrace=False)


@pytest.mark.parametrize("seed", [1, 2, 8])  # With declared types, and with none.
def test_plain_rows_give_the_same_records_whether_or_not_they_are_kept_whole(postgres, seed):
    """Without a state folder, a table of plain rows keeps only what its queries read. Each query is alone with it."""
    trial = Trial(seed)
    trial.create_tables(postgres)
    for transaction in trial.transactions:
        postgres.run(transaction)
    sources = ""
    for name in ["clock", *(table.name for table in trial.tables)]:
        rows = f"event->'source'->>'table' = '{name}' AND event->>'op' IN ('c', 'u')"
        Path(f"{name}.json").write_text(postgres.run(f"SELECT event->'after' FROM log WHERE {rows} ORDER BY id"))
        sources += f'[[source]]\nfiles = "{name}.json"\ntable = "{name}"\n'
    sent_count = 0
    for topic, query in trial.queries.items():
        trial.write_pipeline(postgres, {topic: query})
        tables = Path("p.toml").read_text().partition(CLOCK_VIEW)[2]
        Path("p.toml").write_text(sources + CLOCK_VIEW + tables)
        flags = ["run", "p.toml", "--on-error", "skip", *trial.tunings[0]]
        whole = histories(keyfold(*flags, "--state-dir", topic).stdout)
        assert histories(keyfold(*flags).stdout) == whole, query.sql
        sent_count += any(sent_topic == topic for sent_topic, _ in whole)
    assert sent_count > QUERIES_PER_SEED / 2


def test_most_random_queries_have_rows_that_change(postgres):
    trial = Trial(0)
    trial.create_tables(postgres)
    queries = {f"q{n}": RandomQuery(random.Random(n), trial.tables, True).query() for n in range(100)}
    states = answers(postgres, queries, trial.transactions).values()
    assert sum(any(state != history[0] for state in history) for history in states) >= 70
