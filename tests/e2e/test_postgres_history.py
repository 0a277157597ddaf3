"""Changes that the slot never sends: those of a restored server, and those made outside the publication."""

import signal

import pytest
from harness import keyfold

ONE_TABLE = '[table.t]\n[[view]]\ntopic = "t"\nfrom = "t"\n'
TABLE = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1);"
RUN = ["run", "p.toml", "--state-dir", "state", "--until-caught-up"]
FILLER = "SELECT pg_logical_emit_message(true, 'filler', repeat('x', 500000));"
RESTORED = "is not the one that was read: it was restored"


def advance(*flags):
    """Whether each key that was sent now exists."""
    return {key["id"]: value is not None for key, value in keyfold(*RUN, *flags).records}


def test_a_restored_server_is_refused_though_its_log_has_passed_the_state(own_postgres, start):
    postgres = own_postgres
    postgres.run(TABLE)
    postgres.pipeline(ONE_TABLE)
    advance()
    postgres.control("back-up")
    postgres.run("INSERT INTO t VALUES (2)")
    assert advance() == {2: True}

    # A crash also takes the slot back, but leaves the log as it was.
    postgres.control("restart")
    postgres.run("INSERT INTO t VALUES (3)")
    result = keyfold(*RUN)
    assert result.records == [({"id": 3}, {"id": 3})] and "again" not in result.stderr

    running = start(*RUN[:-1])
    running.wait_until(postgres.is_streaming)
    running.process.send_signal(signal.SIGSTOP)
    postgres.control("restore")
    postgres.run(FILLER)
    confirmed = postgres.slots("confirmed_flush_lsn")
    running.process.send_signal(signal.SIGCONT)
    assert RESTORED in running.wait(status=1).stderr

    postgres.control("restore")
    postgres.run("INSERT INTO t VALUES (4); INSERT INTO t VALUES (5);" + FILLER)
    for _ in range(2):
        refused = keyfold(*RUN, status=1)
        assert RESTORED in refused.stderr and refused.records == []
    assert postgres.slots("confirmed_flush_lsn") == confirmed
    assert advance("--rebuild") == {1: True, 4: True, 5: True}

    # That snapshot is all that the state knows of this history.
    postgres.control("restore")
    postgres.run("INSERT INTO t VALUES (6);" + FILLER * 2)
    assert advance() == {4: False, 5: False, 6: True}


def test_a_change_in_what_was_idle_log_before_the_restore_is_not_missed(own_postgres):
    postgres = own_postgres
    postgres.run(TABLE)
    postgres.pipeline(ONE_TABLE)
    advance()
    postgres.run("INSERT INTO t VALUES (2)")
    advance()
    postgres.control("back-up")
    postgres.run(FILLER)
    assert advance() == {}
    postgres.control("restore")
    postgres.run("INSERT INTO t VALUES (3);" + FILLER * 2)
    assert RESTORED in keyfold(*RUN, status=1).stderr


@pytest.mark.parametrize(
    ("scope", "leave", "come_back"),
    [
        ("ALL TABLES", "ALTER TABLE t SET UNLOGGED", "ALTER TABLE t SET LOGGED"),
        ("TABLES IN SCHEMA public", "ALTER TABLE t SET UNLOGGED", "ALTER TABLE t SET LOGGED"),
        (
            "TABLES IN SCHEMA public",
            "ALTER PUBLICATION p DROP TABLES IN SCHEMA public",
            "ALTER PUBLICATION p ADD TABLES IN SCHEMA public",
        ),
        ("TABLES IN SCHEMA public", "ALTER TABLE t SET SCHEMA away", "ALTER TABLE t SET SCHEMA public"),
    ],
    ids=["unlogged", "unlogged-in-schema", "schema-dropped", "moved-away"],
)
def test_a_gap_in_a_wide_publication_is_made_up_for(postgres, scope, leave, come_back):
    if "SCHEMA" in scope and postgres.major_version() < 15:
        pytest.skip("this server cannot publish a schema")
    postgres.run(f"{TABLE} CREATE SCHEMA away; CREATE PUBLICATION p FOR {scope}")
    postgres.pipeline(ONE_TABLE, 'publication = "p"')
    advance()
    postgres.run(f"SET search_path = public, away; {leave}; UPDATE t SET id = 2; {come_back}")
    assert advance() == {1: False, 2: True}
    postgres.run("INSERT INTO t VALUES (3); VACUUM (FREEZE, ANALYZE) t; GRANT SELECT ON t TO public")
    assert "read 1 record " in keyfold(*RUN).stderr


def test_a_table_that_is_published_by_name_is_not_read_again_when_rewritten(postgres):
    postgres.run(TABLE)
    postgres.pipeline(ONE_TABLE)
    advance()
    postgres.run("VACUUM FULL t")
    assert "read 0 records" in keyfold(*RUN).stderr
