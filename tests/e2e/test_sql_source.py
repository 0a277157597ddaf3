import pytest
from harness import keyfold

pytestmark = pytest.mark.run_in("asan")

TABLE = "CREATE TABLE t (id INTEGER PRIMARY KEY, v);\n"


@pytest.fixture
def run(write):
    def run_script(script, *flags, table="", **options):
        write("p.toml", f'[[source]]\nsql = "in.sql"\n[table.t]\n{table}\n[[view]]\ntopic = "t"\nfrom = "t"\n')
        write("in.sql", script)
        return keyfold("run", "p.toml", "--workers", 1, *flags, **options)

    return run_script


def values(result):
    return [value for _, value in result.records]


def test_types_and_a_composite_primary_key(run):
    script = """CREATE TABLE t (b TEXT, "a.x" INT, r REAL, bin BLOB, twice AS ("a.x" * 2), PRIMARY KEY ("a.x", b));
        INSERT INTO t VALUES ('q"\n', 9007199254740993, 2, x'00ff');"""
    assert run(script).histories == {
        ("t", '{"a.x":9007199254740993,"b":"q\\"\\n"}'): [
            '{"b":"q\\"\\n","a.x":9007199254740993,"r":2.0,"bin":"\\\\x00ff","twice":18014398509481986}'
        ]
    }


def test_savepoints_conflict_clauses_and_triggers(run):
    script = """CREATE TRIGGER echo AFTER INSERT ON t WHEN new.id = 1 BEGIN INSERT INTO t VALUES (5, 'echo'); END;
        BEGIN; INSERT INTO t VALUES (1, 'a'); SAVEPOINT s; INSERT INTO t VALUES (2, 'b'); ROLLBACK TO s; COMMIT;
        REPLACE INTO t VALUES (5, 'replaced'); -- the end"""
    assert values(run(TABLE + script)) == [{"id": 1, "v": "a"}, {"id": 5, "v": "echo"}, {"id": 5, "v": "replaced"}]


def test_schema_changes_change_the_rows(run):
    script = "INSERT INTO t VALUES (1, 'a'); ALTER TABLE t ADD w DEFAULT 7; VACUUM; DROP TABLE t;"
    script += "CREATE TABLE t AS SELECT 2 AS id;"
    assert values(run(TABLE + script)) == [{"id": 1, "v": "a"}, {"id": 1, "v": "a", "w": 7}, None, {"id": 2}]


def test_rows_may_swap_a_declared_key(run):
    result = run(TABLE + "INSERT INTO t VALUES (1, 1), (2, 2); UPDATE t SET v = 3 - v;", table='key = "v"')
    assert result.histories == {
        ("t", '{"v":1}'): ['{"id":1,"v":1}', '{"id":2,"v":1}'],
        ("t", '{"v":2}'): ['{"id":2,"v":2}', '{"id":1,"v":2}'],
    }


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("INSERT INTO t\nVALUS (9, ';');", 'in.sql:6: SQL error: near "VALUS"'),
        ("INSERT INTO t VALUES (1, 0);", "in.sql:5: SQL error: UNIQUE"),
    ],
)
def test_an_error_gives_its_line_and_spoils_its_transaction(run, statement, message):
    script = (
        f"{TABLE}INSERT INTO t VALUES (1, 1);\nBEGIN; /* two\n*/ INSERT INTO t VALUES (2, 2);\n{statement}\nCOMMIT;\n"
    )
    script += "INSERT INTO t VALUES (3, 3);"
    stopped = run(script, status=3)
    assert message in stopped.stderr and values(stopped) == [{"id": 1, "v": 1}]
    assert values(run(script, "--on-error", "skip")) == [{"id": 1, "v": 1}, {"id": 3, "v": 3}]


def test_a_transaction_left_open_sends_nothing(run):
    result = run(TABLE + "BEGIN;\nINSERT INTO t VALUES (1, 1);", status=3)
    assert result.stdout == "" and "in.sql:2: the transaction that begins here has no COMMIT" in result.stderr
