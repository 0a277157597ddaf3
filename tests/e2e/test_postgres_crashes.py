"""Concurrent transactions, with keyfold killed and PostgreSQL restarted along the way."""

import json
import os
import random
import signal
import subprocess
import time

import pytest
from harness import keyfold

SCHEMA = """
CREATE TABLE owners (id int PRIMARY KEY, name text);
CREATE TABLE accounts (id int PRIMARY KEY, owner int, balance int);
INSERT INTO owners SELECT n, 'o' FROM generate_series(0, 499) n;
INSERT INTO accounts SELECT n, n / 2, 100 FROM generate_series(0, 999) n;
"""
# Each keeps an owner's accounts at a sum of 200, or leaves it with none.
SCRIPTS = [
    """UPDATE accounts SET balance = balance - :n WHERE id = 2 * :a;
       SELECT pg_sleep(0.002);
       UPDATE accounts SET balance = balance + :n WHERE id = 2 * :a + 1;""",
    "INSERT INTO owners VALUES (:a, :n) ON CONFLICT (id) DO UPDATE SET name = :n;",
    "DELETE FROM owners WHERE id = :a AND :n < 20;",
    "DELETE FROM accounts WHERE owner = :a AND :n < 20;",
    "INSERT INTO accounts VALUES (2 * :a, :a, 100), (2 * :a + 1, :a, 100) ON CONFLICT DO NOTHING;",
    "SAVEPOINT s; UPDATE accounts SET balance = -1 WHERE owner = :a; ROLLBACK TO s;",
]
VIEW = """
SELECT to_jsonb(o) || jsonb_build_object('accounts',
       (SELECT coalesce(jsonb_agg(a ORDER BY id), '[]') FROM accounts a WHERE owner = o.id)) FROM owners o
"""


def pipeline_of(topic):
    return f"""[table.owners]\n[table.accounts]\n[[view]]\ntopic = "{topic}"\nfrom = "owners"
        [[view.join]]\nas = "accounts"\ntable = "accounts"\nfield = "owner"\nparent_field = "id"\nmany = true"""


@pytest.fixture
def pgbench(write):
    started = []

    def start_load(address):
        command = ["pgbench", "-n", "-c", "4", "-R", "400", "-T", "300", f"--random-seed={len(started)}"]
        for number, script in enumerate(SCRIPTS):
            head = "\\set a random(0, 499)\n\\set n random(1, 99)\nBEGIN;\nSELECT pg_advisory_xact_lock(:a);\n"
            command += ["-f", write(f"script{number}", f"{head}{script}\nCOMMIT;\n") + ("@5" if number == 0 else "")]
        started.append(subprocess.Popen([*command, address], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        return started[-1]

    yield start_load
    for load in started:
        load.kill()
        load.wait()


def test_the_topic_ends_equal_to_the_view_and_no_transfer_is_seen_half_done(
    own_postgres, broker, topic, start, pgbench
):
    rng, postgres = random.Random(1), own_postgres
    postgres.run(SCHEMA)
    command = ["run", postgres.pipeline(pipeline_of(topic)), "--brokers", broker.address, "--state-dir", "state"]
    command += ["--partitions", 3, "--chunk-size", 500]
    load = pgbench(postgres.address)
    time.sleep(0.3)
    # The first checkpoint names the slot, and the second holds the snapshot.
    for point in [
        "state-synced:1",
        "committed:1",
        "state-synced:1",
        "output-flushed:1",
        "committed:2",
        "state-synced:3",
    ]:
        keyfold(
            *command,
            "--workers",
            rng.randint(1, 4),
            env=os.environ | {"KEYFOLD_CRASH_AT": point},
            status=-signal.SIGKILL,
        )
    for restart in [None, "restart", None, "bounce"]:
        running = start(*command, "--workers", rng.randint(1, 4))
        running.wait_until(postgres.is_streaming)
        time.sleep(rng.uniform(0, 0.5))
        assert load.poll() is None
        if restart:
            postgres.control(restart)
            load = pgbench(postgres.address)
            running.wait_for_log("reconnecting")
            running.wait_until(postgres.is_streaming)
            time.sleep(rng.uniform(0.2, 0.5))
        running.process.kill()
        running.wait(status=-signal.SIGKILL)
        postgres.wait_until_idle()
    load.kill()
    load.wait()
    postgres.run("BEGIN; LOCK owners, accounts; COMMIT")
    keyfold(*command, "--until-caught-up")

    expected = {f'{{"id":{row["id"]}}}': row for row in map(json.loads, postgres.run(VIEW).splitlines())}
    assert {key: json.loads(value) for key, value in broker.final_values(topic).items()} == expected
    found = broker.histories(topic).values()
    assert sum(map(len, found)) > 800
    for values in found:
        assert all(value != previous for previous, value in zip([None, *values], values, strict=False))
        for accounts in (json.loads(value)["accounts"] for value in values if value):
            assert sum(account["balance"] for account in accounts) == (200 if accounts else 0)


@pytest.mark.run_in("asan", "tsan")
def test_every_transaction_is_seen_once_through_kills_and_cut_connections(postgres, broker, topic, start):
    postgres.run("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT generate_series(1, 3000), 0")
    postgres.pipeline(f'[table.t]\nwhere = {{ id = [1, 3000] }}\n[[view]]\ntopic = "{topic}"\nfrom = "t"\n')
    command = ["run", "p.toml", "--brokers", broker.address, "--state-dir", "state", "--chunk-size", 1]
    keyfold(*command, "--until-caught-up")
    postgres.run("UPDATE t SET n = n + 1;" * 40)
    for _ in range(2):
        postgres.wait_until_idle()
        running = start(*command, "--commit-interval", "20ms")
        for _ in range(2):
            running.wait_until(postgres.is_streaming)
            postgres.cut_connection()
        running.process.kill()
        running.wait(status=-signal.SIGKILL)
    keyfold(*command, "--until-caught-up", "--chunk-size", "64K")
    assert broker.histories(topic) == {
        (topic, f'{{"id":{key}}}'): [f'{{"id":{key},"n":{n}}}' for n in range(41)] for key in (1, 3000)
    }


@pytest.mark.run_in("tsan")
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.parametrize("obstacle", ["INSERT INTO owners VALUES (-1, 'x')", "LOCK accounts"])
def test_a_run_ended_while_it_waits_for_its_snapshot_recovers(postgres, start, ending, obstacle):
    postgres.run(SCHEMA + f"CREATE PUBLICATION {postgres.slot} FOR TABLE owners, accounts")
    command = ["run", postgres.pipeline(pipeline_of("t")), "--state-dir", "state", "--until-caught-up"]
    with subprocess.Popen(["psql", postgres.address, "-XqAt"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdin.write(f"BEGIN; {obstacle}; SELECT 'held';\n".encode())
        other.stdin.flush()
        assert other.stdout.readline() == b"held\n"
        running = start(*command)
        waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
        running.wait_until(lambda: postgres.run(waiting))
        running.process.send_signal(ending)
        assert running.wait(status=0 if ending == signal.SIGTERM else -ending).records == []
    assert [len(values) for values in keyfold(*command).histories.values()] == [1] * 500
