"""Slots, publications and rights: what is checked, refused and removed."""

import shutil
import uuid

import pytest
from database import Database
from harness import free_address, get, keyfold, wait_until

ONE_TABLE = '[table.t]\n[[view]]\ntopic = "t"\nfrom = "t"\n'
TABLE = "CREATE TABLE t (id int PRIMARY KEY, code text); INSERT INTO t VALUES (1, 'a');"
RUN = ["run", "p.toml", "--state-dir", "state", "--until-caught-up"]


def assert_refused_until_fixed(postgres, problem, fix=None):
    """The fix is the one in the message, unless it takes a choice."""
    publications = postgres.run("SELECT pubname FROM pg_publication")
    for command in (["check", "p.toml"], RUN):
        message = keyfold(*command, status=1).stderr
        assert problem in message
    assert postgres.slots() == []
    assert postgres.run("SELECT pubname FROM pg_publication") == publications
    postgres.run(fix or message.strip().rpartition("un: ")[2])


@pytest.mark.parametrize(
    ("setup", "settings", "problem", "fix"),
    [
        ("", "", "has no table 't'; create it", TABLE),
        ('CREATE TABLE "T" (id int)', "", 'did you mean [table."public.T"]?', TABLE),
        ("CREATE VIEW t AS SELECT 1", "", "public.t is a view", "DROP VIEW t;" + TABLE),
        (TABLE + "CREATE SCHEMA s; CREATE TABLE s.t ()", "", "is in the schemas public and s", "DROP TABLE s.t"),
        ("CREATE TABLE t AS SELECT 1 AS id", "", "has no primary key. Add one", "ALTER TABLE t ADD PRIMARY KEY (id)"),
        (TABLE, 'key = "kode"', "has no column 'kode'", "ALTER TABLE t RENAME id TO kode"),
        (TABLE, 'key = "code"', "key column 'code' outside its replica identity", None),
        (TABLE + "ALTER TABLE t REPLICA IDENTITY NOTHING", "", "outside its replica identity", None),
        (TABLE.replace("KEY", "KEY DEFERRABLE"), "", "outside its replica identity", None),
        (TABLE + "ALTER TABLE t SET UNLOGGED", "", "is unlogged", None),
    ],
)
def test_tables_that_cannot_be_followed(postgres, setup, settings, problem, fix):
    postgres.run(setup)
    postgres.pipeline(ONE_TABLE.replace("\n", f"\n{settings}\n", 1))
    assert_refused_until_fixed(postgres, problem, fix)
    assert len(keyfold(*RUN).records) == 1


@pytest.mark.parametrize(
    ("publication", "problem", "fix"),
    [
        ("", "lacks tables", None),
        ("FOR TABLE t WITH (publish = 'insert')", "leaves out some changes", None),
        ("FOR TABLE t WHERE (id > 1)", "has a row filter", "ALTER PUBLICATION theirs SET TABLE t"),
        ("FOR TABLE t (id)", "column list of publication theirs lacks", "ALTER PUBLICATION theirs SET TABLE t"),
    ],
)
def test_a_named_publication_is_checked_and_never_changed(postgres, publication, problem, fix):
    if fix and postgres.major_version() < 15:
        pytest.skip("this server's publications are always of whole tables")
    postgres.run(f"{TABLE} CREATE PUBLICATION theirs {publication}")
    postgres.pipeline(ONE_TABLE, 'publication = "theirs"')
    assert_refused_until_fixed(postgres, problem, fix)
    assert len(keyfold(*RUN).records) == 1


def test_a_generated_column_neither_blocks_writes_nor_appears_in_the_stream_alone(postgres):
    postgres.run(f"""{TABLE} ALTER TABLE t ADD twice int GENERATED ALWAYS AS (id * 2) STORED, REPLICA IDENTITY FULL;
                     CREATE PUBLICATION theirs FOR TABLE t""")
    postgres.pipeline(ONE_TABLE, 'publication = "theirs"')
    if postgres.major_version() >= 18:
        assert_refused_until_fixed(postgres, "would refuse its updates", "ALTER TABLE t REPLICA IDENTITY DEFAULT")
        postgres.run("ALTER PUBLICATION theirs SET (publish_generated_columns = stored)")
        assert_refused_until_fixed(postgres, "has generated columns, which a snapshot lacks")
    assert keyfold(*RUN).records == [({"id": 1}, {"id": 1, "code": "a"})]
    postgres.run("UPDATE t SET code = 'b'")
    assert keyfold(*RUN).records == [({"id": 1}, {"id": 1, "code": "b"})]


def test_each_missing_right_is_named_with_its_fix(postgres):
    role = f"r{uuid.uuid4().hex[:12]}"
    postgres.run(f"{TABLE} CREATE ROLE {role} LOGIN; ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    admin, postgres.address = postgres.address, f"{postgres.address} user={role} password=hunter22"
    postgres.pipeline(ONE_TABLE)
    postgres.address = admin
    assert f"Run: ALTER ROLE {role} REPLICATION" in keyfold("check", "p.toml", status=1).stderr
    assert_refused_until_fixed(postgres, "may not read table public.t")
    assert_refused_until_fixed(postgres, "row-level security")
    assert_refused_until_fixed(postgres, "Have their owner run: CREATE PUBLICATION")
    assert_refused_until_fixed(postgres, "may not replicate")
    assert "hunter22" not in keyfold("check", "p.toml").stdout
    assert len(keyfold(*RUN).records) == 1
    assert "hunter22" not in keyfold("state", "state").stdout


def test_too_few_slots_are_pointed_out(own_postgres):
    own_postgres.run(f"{TABLE} ALTER SYSTEM SET max_replication_slots = 1")
    own_postgres.control("restart")
    assert "Raise max_replication_slots" in keyfold("check", own_postgres.pipeline(ONE_TABLE)).stderr


def test_a_wrong_wal_level(own_postgres):
    own_postgres.run(f"{TABLE} ALTER SYSTEM SET wal_level = replica")
    own_postgres.control("restart")
    own_postgres.pipeline(ONE_TABLE)
    assert_refused_until_fixed(
        own_postgres, "wal_level is 'replica'. Run: ALTER SYSTEM SET wal_level = logical", "SELECT"
    )


@pytest.mark.run_in("asan")
@pytest.mark.parametrize(
    ("source", "status", "message"),
    [
        ('postgres = "postgresql://me:hunter22@[oops"', 2, "p.toml:2: this is not a libpq connection string"),
        ('postgres = "dbname=x"\nslot = "Big"', 2, "p.toml:3: 'Big' is not a valid slot name"),
        ('postgres = "postgresql://me:a/hunter22@{}/shop"', 2, "write a password's / as %2F"),
        ('files = "x"\nslot = "s"', 2, "'slot' goes with 'postgres'"),
        ('postgres = "postgresql://me:hunter22@{}/shop"', 1, "PostgreSQL at dbname=shop host=127.0.0.1 port="),
    ],
)
def test_mistaken_settings(write, source, status, message):
    result = keyfold("run", write("p.toml", f"[[source]]\n{source.format(free_address())}\n{ONE_TABLE}"), status=status)
    assert message in result.stderr
    assert "hunter22" not in result.stderr


def test_a_slot_and_its_state_go_together(postgres, broker, topic):
    postgres.run(TABLE)
    postgres.pipeline(ONE_TABLE.replace('topic = "t"', f'topic = "{topic}"'))
    command = [*RUN, "--brokers", broker.address]
    keyfold(*command)
    assert f"slot {postgres.slot}, LSN " in keyfold("state", "state").stdout

    shutil.rmtree("state")
    postgres.run("UPDATE t SET id = 2")
    assert "exists without its state" in keyfold(*command, status=1).stderr
    assert len(keyfold("verify", "p.toml", "--brokers", broker.address, status=4).stdout.splitlines()) == 2
    keyfold(*command, "--rebuild")

    postgres.wait_until_idle()
    postgres.run(f"UPDATE t SET id = 3; SELECT pg_replication_slot_advance('{postgres.slot}', pg_current_wal_lsn())")
    assert "something else has read it" in keyfold(*command, status=1).stderr
    postgres.run(f"SELECT pg_drop_replication_slot('{postgres.slot}')")
    assert "state is without its replication slot" in keyfold(*command, status=1).stderr
    keyfold(*command, "--rebuild")
    postgres.run("DELETE FROM t")
    keyfold(*command)
    assert broker.histories(topic) == {(topic, f'{{"id":{n}}}'): [f'{{"id":{n},"code":"a"}}', None] for n in (1, 2, 3)}


@pytest.mark.run_in("asan")
def test_state_of_another_database_or_key_is_refused(postgres):
    postgres.run(TABLE)
    postgres.pipeline(ONE_TABLE)
    keyfold(*RUN)
    postgres.run("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (code)")
    assert "have changed since the state" in keyfold(*RUN, status=1).stderr
    other = Database()
    other.run(TABLE)
    other.pipeline(ONE_TABLE)
    assert f"not of slot {other.slot} in database {other.name}" in keyfold(*RUN, status=1).stderr
    other.drop()


@pytest.mark.parametrize("names", ["default", "named", "theirs"])
def test_cleanup_removes_what_keyfold_created_and_nothing_else(postgres, start, names):
    postgres.run(TABLE)
    if names == "theirs":
        postgres.run(
            "CREATE PUBLICATION p FOR ALL TABLES;"
            f"SELECT pg_create_logical_replication_slot('{postgres.name}', 'pgoutput')"
        )
    postgres.pipeline(ONE_TABLE, "" if names == "default" else f'slot = "{postgres.name}"\npublication = "p"')
    running = start("run", "p.toml", "--state-dir", "state", *["--rebuild"] * (names == "theirs"))
    running.wait_until(postgres.is_streaming)
    postgres.run("DELETE FROM t")
    running.wait_for_records(2)
    assert "stop the pipeline first" in keyfold("cleanup", "p.toml", status=1).stderr
    running.stop()
    postgres.wait_until_idle()
    for _ in range(2):
        keyfold("cleanup", "p.toml")
        left = postgres.slots(), postgres.run("SELECT pubname FROM pg_publication")
        assert left == (([postgres.name], "p") if names == "theirs" else ([], ""))


def test_only_what_is_committed_is_acknowledged_and_an_idle_slot_moves(postgres, start):
    def is_acknowledged(lsn):
        return postgres.slots(f"confirmed_flush_lsn >= '{lsn}'") == ["t"]

    def figure(name):
        line = f'keyfold_source_{name}{{source="source1"}} '
        return float(get(address, "/metrics").partition(line)[2].partition("\n")[0] or -1)

    postgres.run(TABLE + "CREATE TABLE other (n int)")
    address = free_address()
    command = ["run", postgres.pipeline(ONE_TABLE), "--state-dir", "state", "--metrics", address]
    running = start(*command, "--commit-interval", "1h")
    running.wait_until(postgres.is_streaming)
    lsn = postgres.run("INSERT INTO other SELECT generate_series(1, 9999); SELECT pg_current_wal_lsn(); DELETE FROM t")
    running.wait_for_records(2)
    running.wait_until(lambda: figure("slot_lag_bytes") > 100_000)
    assert figure("slot_kept_bytes") > 100_000
    assert figure("connected") == 1
    assert not is_acknowledged(lsn)
    running.stop()
    assert is_acknowledged(lsn)

    running = start(*command)
    running.wait_until(postgres.is_streaming)
    lsn = postgres.run("INSERT INTO other VALUES (1); SELECT pg_current_wal_lsn()")
    running.wait_until(lambda: is_acknowledged(lsn))
    assert running.stop().records == []


@pytest.mark.run_in("asan", "tsan")
def test_without_state_the_slot_is_temporary_and_a_lost_one_is_made_up_for(postgres, start):
    postgres.run(TABLE + "INSERT INTO t VALUES (2, 'b')")
    running = start("run", postgres.pipeline(ONE_TABLE))
    running.wait_until(postgres.is_streaming)
    assert postgres.slots("temporary") == ["t"]
    postgres.cut_connection()
    postgres.run("DELETE FROM t WHERE id = 1")
    running.wait_for_records(3)
    assert running.stop().histories == {
        ("t", '{"id":1}'): ['{"id":1,"code":"a"}', None],
        ("t", '{"id":2}'): ['{"id":2,"code":"b"}'],
    }
    wait_until(lambda: postgres.slots() == [])


def test_a_dropped_table_ends_the_run(postgres, start):
    postgres.run(TABLE)
    running = start("run", postgres.pipeline(ONE_TABLE))
    running.wait_until(postgres.is_streaming)
    postgres.run("DROP TABLE t")
    assert "has no table 't'" in running.wait(status=1).stderr
