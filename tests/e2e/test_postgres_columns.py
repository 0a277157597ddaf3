"""The columns that a pipeline names: missing, renamed, and compared by their types."""

import json

import pytest
from harness import keyfold

RUN = ["run", "p.toml", "--state-dir", "state", "--until-caught-up"]
TABLES = """CREATE TABLE t (id int PRIMARY KEY, email text, country text, extra jsonb,
                            twice int GENERATED ALWAYS AS (id * 2) STORED);
            CREATE TABLE c (id int PRIMARY KEY, t_id int, day date);
            INSERT INTO t VALUES (1, 'secret', 'SE'); INSERT INTO c VALUES (1, 1);"""


def joined(table="", field="t_id", parent_field="id", join=""):
    return f"""[table.t]\n{table}\n[table.c]\n[[view]]\ntopic = "t"\nfrom = "t"\n[[view.join]]\nas = "c"\ntable = "c"
               many = true\nfield = "{field}"\nparent_field = "{parent_field}"\n{join}\n"""


def matches(result):
    return {key["id"]: [child["id"] for child in value["c"]] for key, value in result.records}


def test_a_setting_that_names_no_column(postgres):
    postgres.run(TABLES)
    for body, message in [
        (joined('drop = ["e_mail"]'), "drop names 'e_mail', but public.t has no such column; did you mean 'email'?"),
        (joined('keep = ["id", "Email"]'), "did you mean 'email'?"),
        (joined("where = { twice = 2 }"), "generates that column"),
        (joined('where_not = { contry = "SE" }'), "did you mean 'country'?"),
        (joined('where_null = "email.host"'), "has no fields inside its column 'email'"),
        (joined(join='order_by = "day desc"'), "did you mean 'day'? The order is always ascending"),
        (joined(field="t_idd"), "did you mean 't_id'?"),
        (joined(parent_field="ID"), "did you mean 'id'?"),
    ]:
        assert message in keyfold("check", postgres.pipeline(body), status=2).stderr
    assert message in keyfold("run", "p.toml", "--until-caught-up").stderr
    keyfold("check", postgres.pipeline(joined('drop = ["twice"]\nwhere_null = "extra.gone"')))


def test_a_field_that_another_source_may_give_is_not_a_mistake(postgres, write):
    postgres.run(TABLES)
    write("more", '{"id":2,"note":"x"}')
    postgres.pipeline('[[source]]\nfiles = "more"\ntable = "t"\n' + joined('drop = ["note", "nope"]'))
    keyfold("check", "p.toml")
    summary = keyfold("run", "p.toml", "--until-caught-up").stderr
    assert summary.count("which no row") == 1 and "drop names 'nope'" in summary


@pytest.mark.parametrize("is_live", [False, True])
@pytest.mark.parametrize(("table", "column"), [("t", "email"), ("c", "t_id")])
def test_a_named_column_that_goes_stops_the_run_until_it_is_back(postgres, start, table, column, is_live):
    postgres.run(TABLES)
    postgres.pipeline(joined('drop = ["email"]'))
    keyfold(*RUN)
    change = f"ALTER TABLE {table} RENAME {column} TO other; UPDATE t SET country = 'NO'; UPDATE c SET id = 2"
    if is_live:
        running = start(*RUN[:-1])
        running.wait_until(postgres.is_streaming)
        postgres.run(f"BEGIN; {change}; COMMIT")
        stopped = running.wait(status=1)
    else:
        postgres.run(f"BEGIN; {change}; COMMIT")
        stopped = keyfold(*RUN, status=1)
    assert f"column '{column}' of public.{table} has been renamed or dropped" in stopped.stderr
    assert stopped.records == []

    postgres.run(f"ALTER TABLE {table} RENAME other TO {column}")
    resumed = keyfold(*RUN)
    assert len(resumed.records) == 1 and matches(resumed) == {1: [2]} and "secret" not in resumed.stdout


def test_a_named_column_that_is_dropped_from_an_idle_table(postgres, start):
    postgres.run(TABLES)
    running = start("run", postgres.pipeline(joined('where = { country = "SE" }')))
    running.wait_until(postgres.is_streaming)
    postgres.run("ALTER TABLE t DROP country")
    stopped = running.wait(status=1)
    assert "but where names it" in stopped.stderr and len(stopped.records) == 1


PAIRS = [
    ("int", "numeric(8,2)", "0 7 70 -100"),
    ("numeric", "numeric", "0 0.0 7 7.50 7.5 70 NaN"),
    ("numeric(8,1)", "numeric(8,3)", "7 7.5 70"),
    ("float8", "numeric(8,2)", "7 7.5 70"),
    ("varchar", "char(6)", "a a_ A _a _"),
    ("char(4)", "char(6)", "a a_ A _"),
    ("char(4)", "text", "a a_ A"),
    ("varchar", "varchar", "a a_ A"),
    ("citext", "citext", "ab Ab AB é É b"),
    ("citext", "text", "ab Ab"),
    ("int", "money_amount", "7 70"),
    ("date", "timestamptz", "2024-03-01 2024-03-01_10:00 0044-03-15_BC infinity"),
    ("timestamp", "timestamptz", "2024-03-01 2024-03-01_10:00"),
]


@pytest.mark.run_in("asan")
@pytest.mark.parametrize("locale", ["C", "C.utf8"])
def test_joins_match_as_the_database_does(postgres, locale):
    postgres.run(
        f"DROP DATABASE {postgres.name}; CREATE DATABASE {postgres.name} TEMPLATE template0 LOCALE '{locale}'",
        postgres.server,
    )
    setup, body, inserts, queries = "CREATE EXTENSION citext; CREATE DOMAIN money_amount AS numeric(8,2);", "", "", []
    for n, (parent, child, values) in enumerate(PAIRS):
        for table, column_type in ((f"p{n}", parent), (f"c{n}", child)):
            setup += f"CREATE TABLE {table} (id serial PRIMARY KEY, v {column_type});"
            rows = ", ".join(f"('{value.replace('_', ' ')}')" for value in values.split())
            inserts += f"INSERT INTO {table} (v) VALUES {rows};"
        body += f"""[table.p{n}]\n[table.c{n}]\n[[view]]\ntopic = "p{n}"\nfrom = "p{n}"\n[[view.join]]\nas = "c"
                    table = "c{n}"\nmany = true\nfield = "v"\nparent_field = "v"\n"""
        queries.append(f"""SELECT 'p{n}', to_jsonb(p) || jsonb_build_object('c', ARRAY(
                           SELECT to_jsonb(c) FROM c{n} c WHERE c.v = p.v ORDER BY id)) FROM p{n} p;""")
    postgres.run(setup)
    postgres.pipeline(body)
    documents = {}
    for _ in ("snapshot", "stream"):
        postgres.run(inserts)
        for (topic, _key), values in keyfold(*RUN).histories.items():
            document = json.loads(values[-1])
            documents[topic, document["id"]] = document
        rows = [line.split("|") for line in postgres.run("".join(queries)).splitlines()]
        assert documents == {(topic, json.loads(text)["id"]): json.loads(text) for topic, text in rows}


def test_a_join_column_that_gets_another_type(postgres, start):
    postgres.run(TABLES)
    postgres.pipeline(joined())
    running = start(*RUN[:-1])
    running.wait_until(postgres.is_streaming)
    postgres.run("ALTER TABLE c ALTER t_id TYPE numeric(8,2)")
    assert "Start keyfold again" in running.wait(status=1).stderr
    assert matches(keyfold(*RUN)) == {1: [1]}
    postgres.run("INSERT INTO c VALUES (2, 1)")
    resumed = keyfold(*RUN)
    assert matches(resumed) == {1: [1, 2]} and "read 1 record " in resumed.stderr


def test_a_column_that_is_also_joined_to_a_file_is_compared_as_text(postgres, write):
    postgres.run(TABLES + "ALTER TABLE t ADD n numeric(8,2) DEFAULT 1")
    write("f", '{"id":"1.00"}')
    to_file = '[[view.join]]\nas = "f"\ntable = "f"\nfield = "id"\nparent_field = "n"\n'
    postgres.pipeline('[[source]]\nfiles = "f"\ntable = "f"\n[table.f]\n' + joined(parent_field="n", join=to_file))
    result = keyfold("run", "p.toml", "--until-caught-up")
    assert "all joins on column 'n' of public.t compare text" in result.stderr
    assert result.records[-1][1]["f"] == {"id": "1.00"}


def test_tables_that_inherit_are_named(postgres, start):
    postgres.run(TABLES + "CREATE TABLE early () INHERITS (c)")
    running = start("run", postgres.pipeline(joined()))
    running.wait_until(postgres.is_streaming)
    postgres.run("CREATE TABLE late () INHERITS (t)")
    running.wait_for_log("inherit from it: public.late")
    assert running.stop().stderr.count("inherit from it: public.early") == 1
