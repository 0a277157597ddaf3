"""How a query is given, what it knows of its tables, and what keyfold says about it."""

import json
from pathlib import Path

import pytest
from harness import compact, keyfold, lines

RUN = ["run", "p.toml", "--state-dir", "state", "--until-caught-up"]
FILES = '[[source]]\nfiles = "in"\n'
SCRIPT = '[[source]]\nsql = "in.sql"\n'
SALES = lines(
    {"id": 1, "city": "Oslo", "year": 2024, "total": 1.5},
    {"id": 2, "city": "Oslo", "year": 2024, "total": 2},
)


def view(query, more="", topic="out"):
    return f"[[view]]\ntopic = \"{topic}\"\nquery = '''{query}'''\n{more}\n"


def by_key(result):
    return {key: values for (_, key), values in result.histories.items()}


def column_types(pipeline="p.toml"):
    described = [line.strip() for line in keyfold("check", pipeline).stdout.splitlines()]
    return dict(line.removeprefix("column ").split(": ") for line in described if line.startswith("column "))


@pytest.mark.parametrize(
    ("settings", "line", "message"),
    [
        ('query = "SELECT id FROM t"\nfrom = "t"', 7, "'query' or 'from', not both"),
        ('query = "SELECT id FROM t"\nquery_file = "q.sql"', 7, "'query' or 'query_file', not both"),
        ('query = "SELECT id FROM t"\n[[view.join]]', 7, "write the join in the query"),
        ('from = "t"\nkey = "id"', 7, "'key' is for a view with a query"),
        ('from = "t"\nkey_format = "text"', 7, "'key_format' is for a view with a query"),
        ('query = "SELECT id FROM t"\nkey_separator = "|"', 7, "goes with the key format 'text'"),
        ('query = "SELECT id FROM t"\nkey = ["id", "id"]', 7, "names 'id' twice"),
        ('query = "SELECT id FROM t"\nkey = []', 7, "at least one column"),
        ('query = "SELECT 1"', 6, "reads no table"),
        ('query_file = "gone.sql"', 6, "gone.sql"),
        ('query = "SELECT id FROM t"\n[table.t.types]\nid = "number"', 7, "column 'id'"),
        ("", 4, "needs 'from'"),
    ],
)
def test_a_mistake_is_named_at_its_line(write, settings, line, message):
    table = "# t has a section below" if "[table.t" in settings else "[table.t]"
    write("p.toml", f'{FILES}{table}\n[[view]]\ntopic = "out"\n{settings}\n')
    error = keyfold("check", "p.toml", status=2).stderr
    assert f"p.toml:{line}: " in error and message in error


@pytest.mark.parametrize(
    ("setting", "place"),
    [
        ('query = "SELECT id, now() FROM t"', "p.toml:5"),
        ("query = 'SELECT id, now() FROM t'", "p.toml:5"),
        ('query = """SELECT id,\nnow() FROM t"""', "p.toml:6"),
        ('query = """\nSELECT id,\nnow() FROM t"""', "p.toml:7"),
        ('query = """\r\n\r\nSELECT id,\r\nnow() FROM t"""', "p.toml:8"),
        ('query = """\\\n\n  SELECT id,\nnow() FROM t"""', "p.toml:8"),
        ("query = '''\nSELECT id,\nnow() FROM t\n'''", "p.toml:7"),
        ('query_file = "q.sql"', "q.sql:3"),
    ],
)
def test_a_refusal_has_its_true_line_in_every_kind_of_string(write, setting, place):
    write("q.sql", "\ufeff-- A comment.\nSELECT id,\nnow() FROM t")
    write("p.toml", f'{FILES}[[view]]\ntopic = "out"\n{setting}\n')
    assert f"{place}:" in keyfold("check", "p.toml", status=2).stderr


def test_a_query_file_is_beside_its_pipeline(write):
    write("folder/in", SALES)
    write("folder/q.sql", "SELECT count(*) FROM sales;\n")
    write("folder/p.toml", f'{FILES}[[view]]\ntopic = "out"\nquery_file = "q.sql"\n')
    assert by_key(keyfold("run", "folder/p.toml"))["{}"][-2:] == ['{"count":1}', '{"count":2}']


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ("", '{"city":"Oslo","year":2024}'),
        ('key = ["year", "city"]', '{"year":2024,"city":"Oslo"}'),
        ('key_format = "text"', "Oslo:2024"),
        ('key_format = "text"\nkey_separator = " / "', "Oslo / 2024"),
    ],
)
def test_the_key_settings(write, settings, key):
    write("in", SALES)
    write("p.toml", FILES + view("SELECT city, year, count(*) FROM sales GROUP BY city, year", settings))
    counts = [compact({"city": "Oslo", "year": 2024, "count": count}) for count in (1, 2)]
    assert by_key(keyfold("run", "p.toml")) == {key: counts}


@pytest.mark.parametrize(
    ("query", "flags", "keys"),
    [
        ("SELECT id, city FROM feed", [], ["1", "2"]),
        ("SELECT id, city FROM feed", ["--key-format", "json"], ['{"id":1}', '{"id":2}']),
        ("SELECT city, total FROM feed", ["--key", "city"], ["Oslo"]),
        ("SELECT city, count(*) FROM feed GROUP BY city", [], ["Oslo"]),
        ("SELECT city, year FROM feed GROUP BY city, year", [], ['{"city":"Oslo","year":2024}']),
        ("SELECT count(*) FROM feed", [], ["{}"]),
        ("SELECT count(*) FROM feed", ["--key-format", "text"], ["{}"]),
        ("SELECT id, city FROM feed", ["--view-key", "city,id"], ['{"city":"Oslo","id":1}', '{"city":"Oslo","id":2}']),
        (
            "SELECT id, year FROM feed",
            ["--key=year,id", "--key-format=text", "--key-separator=-"],
            ["2024-1", "2024-2"],
        ),
    ],
)
def test_the_keys_of_feed(query, flags, keys):
    assert sorted(by_key(keyfold("feed", "-", "--query", query, *flags, stdin=SALES))) == keys


def test_feed_takes_types_and_has_one_table():
    types = ["--types", "total=numeric(10,2),year=text", "--types", "id=bigint"]
    result = keyfold("feed", "-", "--query", "SELECT id, total, year FROM feed WHERE id = 2", *types, stdin=SALES)
    assert by_key(result) == {"2": ['{"id":2,"total":2.00,"year":"2024"}']}
    assert "--query:1: there is no table 't'" in keyfold("feed", "-", "--query", "SELECT * FROM t", status=2).stderr
    assert "--view-key is for a view with a query" in keyfold("feed", "-", "--view-key", "id", status=2).stderr

    changes = lines(*({"op": "c", "source": {"table": name}, "after": {"id": name}} for name in "ab"))
    picked = keyfold("feed", "-", "--format=debezium", "--table=b", "--query=SELECT id FROM feed", stdin=changes)
    assert by_key(picked) == {"b": ['{"id":"b"}']}


@pytest.mark.parametrize(
    ("declared", "mention"), [("sales", "sales"), ("Sales", "sales"), ("shop.sales", "sales"), ("sales", "shop.SALES")]
)
def test_a_name_finds_its_declared_table(write, declared, mention):
    write("in", SALES)
    write("p.toml", f'{FILES}[table."{declared}"]\nwhere = {{ id = 2 }}\n' + view(f"SELECT id FROM {mention}"))
    assert by_key(keyfold("run", "p.toml")) == {'{"id":2}': ['{"id":2}']}


def test_a_source_may_name_a_table_that_only_a_query_declares(write):
    write("in", SALES)
    write("cities", lines({"id": "Oslo", "country": "NO"}))
    sources = f'[[source]]\nfiles = "cities"\ntable = "Cities"\n{FILES}table = "sales"\n'
    write("p.toml", sources + view("SELECT s.id, c.country FROM sales s JOIN Cities c ON c.id = s.city"))
    assert by_key(keyfold("run", "p.toml")) == {f'{{"id":{n}}}': [f'{{"id":{n},"country":"NO"}}'] for n in (1, 2)}


def test_a_name_that_fits_two_tables_is_refused(write):
    source = f'{FILES}table_from = "of"\n'
    write("p.toml", f'{source}[table."a.t"]\n[table."b.t"]\n' + view("SELECT id FROM t"))
    assert "p.toml:8: 't' could be the table 'a.t' or 'b.t'" in keyfold("check", "p.toml", status=2).stderr
    write("p.toml", f"{source}[table.t]\n" + view("SELECT x.id FROM a.t x JOIN b.t y ON x.id = y.id"))
    assert "both a.t and b.t would be the table 't'" in keyfold("check", "p.toml", status=2).stderr


@pytest.mark.run_in("asan")
def test_a_script_declares_its_tables(write):
    write(
        "in.sql",
        """CREATE TABLE Foo (gone TEXT); DROP TABLE Foo;
           CREATE TABLE Foo (Id INTEGER PRIMARY KEY, Price NUMERIC(10,2), Odd NVARCHAR(9), Bare, Doc JSONB, Ok BOOLEAN);
           ALTER TABLE Foo ADD Day DATE;
           BEGIN; ALTER TABLE Foo ADD Undone TEXT; ROLLBACK;
           INSERT INTO Foo VALUES (1, 2.5, 'x', 7, '{"a": [1]}', true, '2024-03-01');""",
    )
    write("p.toml", SCRIPT + view("SELECT * FROM foo"))
    assert list(column_types().values()) == ["integer", "numeric(10,2)", "any", "any", "jsonb", "boolean", "date"]
    write("p.toml", SCRIPT + view("SELECT id AS id, price * 2 AS twice, doc -> 'a' AS a, NOT ok AS no FROM public.foo"))
    assert by_key(keyfold("run", "p.toml")) == {'{"id":1}': ['{"id":1,"twice":5.00,"a":[1],"no":false}']}
    write("p.toml", SCRIPT + view("SELECT id\nFROM fooo"))
    assert "p.toml:6: no source has a table 'fooo'; did you mean 'Foo'?" in keyfold("run", "p.toml", status=2).stderr


def test_settings_change_what_a_catalog_says(write):
    write("in.sql", "CREATE TABLE t (id INT PRIMARY KEY, day TEXT, secret TEXT, n INT);")
    write("more.sql", "CREATE TABLE t (id INT PRIMARY KEY, day TEXT, secret TEXT, n TEXT);")
    table = '[table.t]\ndrop = ["secret"]\ntypes = { day = "date" }\n'
    write("p.toml", SCRIPT + table + view("SELECT * FROM t"))
    assert column_types() == {"id": "integer", "day": "date", "n": "integer"}
    write("p.toml", f'{SCRIPT}[[source]]\nsql = "more.sql"\n{table}' + view("SELECT * FROM t"))
    assert column_types() == {"id": "integer", "day": "date", "n": "any"}
    write("p.toml", SCRIPT + table + view("SELECT id, secret FROM t"))
    assert "secret" in keyfold("check", "p.toml", status=2).stderr
    write("p.toml", SCRIPT + table.replace("day", "dai") + view("SELECT id FROM t"))
    assert "types names 'dai'" in keyfold("check", "p.toml", status=2).stderr


def test_a_dropped_field_of_a_file_does_not_reach_a_query():
    flags = ["--drop", "total", "--where", "id=1", "--query"]
    whole = keyfold("feed", "-", *flags, "SELECT * FROM feed", stdin=SALES)
    assert by_key(whole) == {"1": ['{"id":1,"city":"Oslo","year":2024}']}
    named = keyfold("feed", "-", *flags, "SELECT id, total FROM feed", status=2)
    assert "leaves out the column 'total'" in named.stderr


def test_a_key_that_records_bring_has_no_format_until_its_columns_are_named():
    feed = ["feed", "-", "--format=upsert", "--query=SELECT id FROM feed"]
    record = lines({"key": {"k": 1}, "value": {"id": 7}})
    assert by_key(keyfold(*feed, stdin=record)) == {'{"k":1}': ['{"id":7}']}
    assert "list their columns in the view's key" in keyfold(*feed, "--key-format=text", status=2).stderr
    assert by_key(keyfold(*feed, "--key-format=text", "--view-key=id", stdin=record)) == {"7": ['{"id":7}']}


@pytest.mark.parametrize("database", ["script", "postgres"])
def test_only_a_whole_unique_index_proves_a_key(postgres, write, database):
    tables = """CREATE TABLE a (id int PRIMARY KEY, code text);
                CREATE TABLE b (id int PRIMARY KEY, whole text UNIQUE, partial text, folded text);
                CREATE UNIQUE INDEX partial ON b (partial) WHERE id > 0;
                CREATE UNIQUE INDEX folded ON b (lower(folded));"""
    postgres.run(tables)
    write("in.sql", tables)
    for column, status in [("whole", 0), ("partial", 2), ("folded", 2)]:
        body = view(f"SELECT a.id, b.id AS b FROM a JOIN b ON b.{column} = a.code")
        keyfold(
            "check", write("p.toml", SCRIPT + body) if database == "script" else postgres.pipeline(body), status=status
        )


@pytest.mark.run_in("asan")
def test_postgres_gives_its_types(postgres):
    postgres.run("""
        CREATE TYPE mood AS ENUM ('sad', 'glad'); ALTER TYPE mood ADD VALUE 'calm' BEFORE 'glad';
        CREATE TYPE spot AS (name text, x numeric(4,1)); CREATE DOMAIN price AS numeric(10,2);
        CREATE TABLE t (id bigint PRIMARY KEY, "Name" varchar(5), cost price, costs numeric(5,1)[], m mood, s spot,
                        raw bytea, host inet, at timestamptz, doc json);
        INSERT INTO t VALUES (1, 'x', 2, '{1,NULL}', 'calm', '(here,1)', 'ab', '10.0.0.1', '2024-03-01 12:00',
                              '{"long":1,"b":1e2}');""")
    query = "SELECT *, m < 'glad' AS is_low FROM t"
    types = column_types(postgres.pipeline(view(query)))
    wanted = {"id": "bigint", "cost": "numeric(10,2)", "costs": "numeric(5,1)[]", "m": "mood", "host": "inet"}
    assert wanted.items() <= types.items()
    assert by_key(keyfold(*RUN)) == {'{"id":1}': [postgres.run(f"SELECT to_json(r) FROM ({query}) r")]}
    assert "name" in keyfold("check", postgres.pipeline(view("SELECT id, name FROM t")), status=2).stderr

    postgres.pipeline(view("SELECT id, doc FROM t") + '[[view]]\ntopic = "plain"\nfrom = "t"\n')
    shared = keyfold("run", "p.toml", "--until-caught-up").histories
    assert all('"doc":{"b":100,"long":1}' in shared[topic, '{"id":1}'][0] for topic in ("out", "plain"))


def test_a_missing_postgres_table_is_reported_at_its_mention(postgres):
    postgres.run('CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE "Big" (id int PRIMARY KEY)')
    for body, message in [
        (view("SELECT t.id FROM t\nJOIN u ON u.id = t.id"), f"p.toml:8: database {postgres.name} has no table 'u'"),
        (view("SELECT id FROM big"), 'did you mean public."Big"?'),
        (view("SELECT id FROM other.t") + "[table.t]", "p.toml:7: the query names other.t"),
    ]:
        assert message in keyfold("check", postgres.pipeline(body), status=2).stderr


ALTERED = """CREATE TYPE mood AS ENUM ('sad', 'glad');
             CREATE TABLE t (id int PRIMARY KEY, cost numeric(5,1), m mood, other text);
             INSERT INTO t VALUES (1, 1, 'sad');"""


@pytest.mark.parametrize(
    ("columns", "change", "column"),
    [
        ("id, cost", "BEGIN; ALTER TABLE t DROP cost; INSERT INTO t VALUES (2); COMMIT", "cost"),
        ("id, cost", "BEGIN; ALTER TABLE t ALTER cost TYPE numeric(6,3); UPDATE t SET cost = 2.125; COMMIT", "cost"),
        ("id, m", "UPDATE t SET other = 'x'; ALTER TYPE mood ADD VALUE 'calm'; UPDATE t SET m = 'calm'", "m"),
        ("*", "BEGIN; ALTER TABLE t ADD extra int; UPDATE t SET cost = 2; COMMIT", "extra"),
    ],
)
def test_a_change_to_what_a_query_reads_stops_the_run(postgres, start, columns, change, column):
    postgres.run(ALTERED)
    postgres.pipeline(view(f"SELECT {columns} FROM t"))
    running = start(*RUN[:-1])
    running.wait_for_records(1)
    running.wait_until(postgres.is_streaming)
    postgres.run(change)
    stopped = running.wait(status=1)
    assert f"column '{column}' of public.t" in stopped.stderr and "--migrate" in stopped.stderr
    assert len(stopped.records) == 1
    if "DROP" not in change:
        assert "--migrate" in keyfold(*RUN, status=1).stderr
        now = postgres.run(f"SELECT to_json(r) FROM (SELECT {columns} FROM t) r")
        assert by_key(keyfold(*RUN, "--migrate")) == {'{"id":1}': [now]}


def test_a_change_to_other_columns_does_not(postgres, start):
    postgres.run(ALTERED)
    postgres.pipeline(view("SELECT id, cost FROM t"))
    running = start(*RUN[:-1])
    running.wait_until(postgres.is_streaming)
    postgres.run("""ALTER TABLE t DROP other, ADD extra int; ALTER TYPE mood ADD VALUE 'calm';
                    UPDATE t SET cost = 2, m = 'calm'""")
    running.wait_for_records(2)
    assert by_key(running.stop()) == {'{"id":1}': ['{"id":1,"cost":1.0}', '{"id":1,"cost":2.0}']}
    postgres.run("UPDATE t SET cost = 3")
    assert by_key(keyfold(*RUN)) == {'{"id":1}': ['{"id":1,"cost":3.0}']}


def test_state_survives_a_new_layout_but_not_a_new_meaning(write):
    query = "SELECT city, sum(total) FROM sales GROUP BY city"
    write("in", SALES)
    write("p.toml", FILES + view(query))
    keyfold(*RUN)
    for changed in [
        view(query.replace("sum", "max")),
        view(query, 'key_format = "text"'),
        view(query) + '[table.sales]\ntypes = { total = "real" }',
    ]:
        write("p.toml", FILES + changed)
        assert "--rebuild" in keyfold(*RUN, status=1).stderr
    write("in", SALES + lines({"id": 3, "city": "Oslo", "total": 1}))
    write("p.toml", FILES + view("select city,\n  SUM(total) -- So far.\nfrom sales group by city"))
    assert by_key(keyfold(*RUN)) == {'{"city":"Oslo"}': ['{"city":"Oslo","sum":4.5}']}


def test_check_and_the_reports_show_the_operators(write):
    write(
        "in.sql",
        """CREATE TABLE shops (id INT PRIMARY KEY, city TEXT); CREATE TABLE sales (id INT PRIMARY KEY, shop INT);
           INSERT INTO shops VALUES (1, 'Oslo'); INSERT INTO sales VALUES (1, 1), (2, 1);""",
    )
    write("p.toml", SCRIPT + view("SELECT city, count(*) FROM sales JOIN shops ON shops.id = shop GROUP BY city"))
    heading, *plan = keyfold("check", "p.toml").stdout.partition("view out ")[2].splitlines()
    assert heading == "<- query: upsert envelope"
    assert plan[:3] == ["  key city as json", "  column city: text", "  column count: bigint"]
    tree = [line.strip() for line in plan[3:]]
    assert all(sum(line.startswith(f"scan {table}") for line in tree) == 1 for table in ("sales", "shops"))

    profile = keyfold("run", "p.toml", "--profile", "--stats", "stats").stderr
    operators = json.loads(Path("stats").read_text())["operators"]
    assert sorted(each["name"] for each in operators) == sorted(line for line in tree if not line.startswith("scan "))
    assert all(each["rows"] > 0 and each["bytes"] > 0 and f"out: {each['name']}" in profile for each in operators)
    assert sum(each["seconds"] for each in operators) > 0


def aggregate(call, *values):
    """The result after each row of one group has come, and then after each has gone, the last one first."""
    rows = "".join(f'{{"key":{key},"value":{{"g":1,"v":{value}}}}}\n' for key, value in enumerate(values))
    gone = lines(*({"key": key, "value": None} for key in reversed(range(len(values)))))
    flags = ["--format=upsert", "--on-error=skip", f"--query=SELECT g, {call} AS a FROM feed GROUP BY g"]
    sent = by_key(keyfold("feed", "-", *flags, stdin=rows + gone))["1"]
    return [value and value.removeprefix('{"g":1,"a":')[:-1] for value in sent]


@pytest.mark.run_in("asan")
@pytest.mark.parametrize(
    ("call", "values", "results"),
    [
        ("sum(v)", ["null", 1, '"x"', "0.50"], ["null", "1", "null"]),
        ("max(v)", [1, '"x"', 2], ["1"]),
        ("min(v)", ['"b"', '"a"', '"a"'], ['"b"', '"a"', '"b"']),
        ("bool_or(v)", ["false", "true", 1], ["false", "true", "false"]),
        ("count(DISTINCT v)", [1, "1.0", '"1"', "null"], ["1", "2", "1"]),
        ("json_agg(DISTINCT v)", ["null", 2, 1, 2], ["[null]", "[2,null]", "[1,2,null]", "[2,null]", "[null]"]),
        ("string_agg(v, '-')", ['"a"', "null", '"a"'], ['"a"', '"a-a"', '"a"']),
        ("array_agg(ARRAY[v::int])", [1, 2], ["[[1]]", "[[1],[2]]", "[[1]]"]),
        ("jsonb_agg(json_build_object('a', g, 'a', v))", [7], ['[{"a":7}]']),
        ("jsonb_object_agg(g, v)", [1, 2], ['{"1":1}', '{"1":2}', '{"1":1}']),
        ("json_object_agg(v, g)", [7, 7, "null"], ['{"7":1}', '{"7":1,"7":1}', '{"7":1}']),
    ],
)
def test_aggregates_of_untyped_values_as_rows_come_and_go(call, values, results):
    assert aggregate(call, *values) == [*results, None]


@pytest.mark.parametrize("call", ["min(v)", "max(v)", "sum(DISTINCT v)", "array_agg(DISTINCT v)"])
def test_the_spelling_of_equal_values_depends_only_on_the_rows_present(call):
    def result(*spellings):
        rows = "".join(f'{{"id":{key},"v":{value}}}\n' for key, value in spellings)
        return by_key(keyfold("feed", "-", "--query", f"SELECT {call} FROM feed", stdin=rows))["{}"][-1]

    assert result((1, "1.0"), (2, "1.00")) == result((2, "1.00"), (1, "1.0"))
    for kept, replaced in [("1.0", "1.00"), ("1.00", "1.0")]:
        assert result((1, replaced), (2, kept), (1, "null")) == result((1, "null"), (2, kept))
