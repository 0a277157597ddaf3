"""--migrate: what is read again, what is refused, and the conversion of format 1."""

import shutil
import signal
from pathlib import Path

import pytest
from harness import ROOT, keyfold, lines, with_cache
from topics import topic_pipeline

pytestmark = pytest.mark.run_in("asan")

STATE = ["--state-dir", "state"]
ROWS = [{"id": 1, "name": "a", "kind": "x"}, {"id": 2, "name": "b", "kind": "y"}]


def pipeline(table="", view="", more="", source='table = "t"'):
    text = f'[[source]]\nfiles = "in"\n{source}\n[table.t]\n{table}\n[[view]]\ntopic = "v"\nfrom = "t"\n{view}\n{more}'
    Path("p.toml").write_text(text)
    return "p.toml"


def run(path, *flags, **options):
    return keyfold("run", path, *STATE, *flags, **options)


def values(result):
    return sorted((value for _, value in result.records), key=str)


def snapshot_of_state():
    return {path: path.read_bytes() for path in Path("state").iterdir()}


def test_without_the_flag_the_differences_are_listed_and_check_says_what_it_would_do(write, start):
    write("in/1", lines(*ROWS))
    running = start("run", pipeline('drop = "kind"'), *STATE, "--follow")
    running.wait_until(lambda: Path("state/committed").exists())
    assert "nothing to migrate" in keyfold("check", "p.toml", *STATE).stdout
    changed = pipeline(more='[[view]]\ntopic = "w"\nquery = "SELECT count(*) FROM t"')
    assert keyfold("check", changed, *STATE).stdout.partition("state state: ")[2].splitlines() == [
        "of another pipeline",
        "  table t has changed: drop",
        "  view w is new",
        "with --migrate:",
        "  view w is computed, and what differs from its topic is sent",
        "  table t is read from its source, because it now needs the field 'kind', which was not stored",
    ]
    running.stop()
    before = snapshot_of_state()
    refused = run(changed, status=1)
    assert "table t has changed: drop; view w is new" in refused.stderr and "--migrate" in refused.stderr
    assert refused.stdout == "" and snapshot_of_state() == before


@pytest.mark.parametrize(
    ("before", "after", "sent"),
    [
        ('keep = ["id"]', 'keep = ["id", "name"]', [{"id": 1, "name": "a"}, {"id": 2, "name": "b"}]),
        ('where = { kind = "x" }', "", [ROWS[1]]),
        ("", 'key = "name"', [None, None, *ROWS]),
    ],
    ids=["column", "filter", "key"],
)
def test_what_was_not_stored_is_read_again_or_refused(write, before, after, sent):
    write("in/1", lines(ROWS[0] | {"kind": "old"}, ROWS[0]))
    write("in/2", lines(ROWS[1]))
    run(pipeline(before))
    Path("in/1").rename("aside")
    assert "no longer holds everything" in keyfold("check", pipeline(after), *STATE, status=1).stdout
    refused = run("p.toml", "--migrate", status=1)
    assert "in/1 is gone" in refused.stderr and refused.stdout == ""
    Path("aside").rename("in/1")
    assert values(run("p.toml", "--migrate")) == sent
    assert run("p.toml").stdout == ""


def test_a_field_that_a_filter_needs_is_stored_in_its_place(write):
    write("in/1", lines(*ROWS))
    run(pipeline('drop = "name"\nwhere_not = { name = "z" }'))
    Path("in/1").rename("in/gone")
    write("in/gone", "")
    result = run(pipeline('where_not = { name = ["z", "b"] }'), "--migrate")
    assert result.histories == {("v", '{"id":1}'): ['{"id":1,"name":"a","kind":"x"}'], ("v", '{"id":2}'): [None]}


def test_a_table_whose_rows_were_left_out_is_read_from_the_start(write):
    write("in/1", lines({"id": 1, "of": "t", "v": 1}, {"id": 1, "of": "u"}, {"id": 1, "of": "t", "v": 2}))
    run(pipeline(source='table_from = "of"'))
    join = '[[view.join]]\nas = "u"\ntable = "u"\nfield = "id"\nparent_field = "id"\n[table.u]'
    result = run(pipeline(view=join, source='table_from = "of"'), "--migrate")
    assert values(result) == [{"id": 1, "of": "t", "v": 2, "u": {"id": 1, "of": "u"}}]


def test_what_a_topic_cannot_change_to_is_refused(write):
    write("in/1", lines(*ROWS))
    run(pipeline())
    assert "give it another topic" in run(pipeline(view='envelope = "diff"'), "--migrate", status=1).stderr


def test_a_renamed_source_must_still_hold_its_input(write):
    write("in/1", lines(ROWS[0]))
    write("in/2", lines(ROWS[1]))
    run(pipeline())
    renamed = pipeline(source='table = "t"\nname = "mine"')
    Path("in/1").rename("away")
    assert "in/1 is gone" in run(renamed, "--migrate", status=1).stderr
    Path("away").rename("in/1")
    assert run(renamed, "--migrate").records == []


def test_a_migration_that_has_not_caught_up_still_needs_its_input(write):
    write("in/1", lines(ROWS[0]))
    write("in/3", lines(ROWS[1]))
    run(pipeline('drop = "kind"'))
    write("in/2", "{oops}\n")
    assert run(pipeline(), "--migrate", status=3).records == []
    Path("in/2").unlink()
    Path("in/3").rename("away")
    assert "in/3 is gone" in run("p.toml", status=1).stderr
    assert "in/3 is gone" in keyfold("check", "p.toml", *STATE, status=1).stderr
    assert "in/3 is gone" in run(pipeline('drop = "name"'), "--migrate", status=1).stderr
    Path("away").rename("in/3")
    assert values(run(pipeline())) == ROWS
    Path("in/3").unlink()
    assert run("p.toml").records == []


def test_a_pipe_cannot_be_read_again():
    keyfold("feed", "-", "--drop", "kind", *STATE, stdin=lines(*ROWS))
    assert "keeps no history" in keyfold("feed", "-", *STATE, "--migrate", status=1).stderr
    assert values(keyfold("feed", "-", "--keep", "id", *STATE, "--migrate")) == [{"id": 1}, {"id": 2}]


def test_a_new_topic_is_read_by_itself_after_the_others_have_expired(broker, topic):
    def send(table, row):
        event = {"before": None, "after": row, "source": {"table": table, "txId": 1}, "op": "c"}
        broker.produce([{"topic": f"{topic}.{table}", "key": f'{{"id":{row["id"]}}}', "value": lines(event)}])

    def catch_up(tables, view, **options):
        names, rest = [f"{topic}.{name}" for name in tables], "".join(f"[table.{name}]\n" for name in tables)
        path = topic_pipeline(broker, names, 'format = "debezium"', rest, view, topic)
        return run(path, "--until-caught-up", "--migrate", **options)

    for name in "tuw":
        broker.create(f"{topic}.{name}")
        send(name, {"id": 1})
    send("t", {"id": 2})
    catch_up("t", 'from = "t"')
    broker.trim(f"{topic}.t", 2)
    broker.trim(f"{topic}.w", 1)
    join = 'from = "t"\n[[view.join]]\nas = "u"\ntable = "u"\nfield = "id"\nparent_field = "id"\nrequired = true'
    catch_up("ut", join)
    assert broker.histories(topic) == {
        (topic, '{"id":1}'): ['{"id":1}', '{"id":1,"u":{"id":1}}'],
        (topic, '{"id":2}'): ['{"id":2}', None],
    }
    assert f"{topic}.w" in catch_up("utw", join, status=1).stderr


def test_a_new_view_adopts_its_topic(broker, topic, write):
    write("in/1", lines(*ROWS))
    flags = ["--brokers", broker.address, "--name", topic]
    keyfold("feed", "-", "--topic", topic, "--key-format", "json", *flags, stdin=lines(ROWS[0], {"id": 9}))
    write("p.toml", text := Path(pipeline()).read_text().replace('"v"', f'"{topic}-first"'))
    run("p.toml", *flags)
    run(write("p.toml", f'{text}[[view]]\ntopic = "{topic}"\nfrom = "t"'), *flags, "--migrate")
    assert [key for _, key, _ in broker.read(topic)] == ['{"id":1}', '{"id":9}', '{"id":2}']
    run("p.toml", *flags, "--prune")
    assert [(key, value) for _, key, value in broker.read(topic)][3:] == [('{"id":9}', None)]


@pytest.mark.parametrize("cache", [None, 0])
@pytest.mark.parametrize("point", ["begin", "entries-written", "state-synced", "committed"])
def test_format_1_is_converted_at_its_first_start_whenever_that_is_killed(point, cache):
    def resume(folder):
        return keyfold("run", "pipeline.toml", "--state-dir", folder).histories

    shutil.copytree(ROOT / "tests/fixtures/state-format-1", ".", dirs_exist_ok=True)
    shutil.copytree("state", "undisturbed")
    killed = run("pipeline.toml", env=with_cache(cache, KEYFOLD_CRASH_AT=f"{point}:1"), status=-signal.SIGKILL)
    assert killed.stdout == run("pipeline.toml", env=with_cache(cache)).stdout == ""
    assert "format version: 2" in keyfold("state", "state").stdout
    shutil.copy("later.sse", "captures/2.sse")
    shutil.copy("later.jsonl", "changes/2.jsonl")
    assert resume("state") == resume("undisturbed") != {}
