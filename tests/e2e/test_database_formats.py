import json
from pathlib import Path

import pytest
from harness import compact, keyfold, lines

pytestmark = pytest.mark.run_in("asan")

UNAVAILABLE = "__debezium_unavailable_value"


def change(row, transaction, op="c", before=None, table="t", schema="public"):
    source = {"schema": schema, "table": table, "txId": transaction}
    return lines({"before": before, "after": row, "source": source, "op": op})


def feed(text, *flags, format_name="debezium", **options):
    return keyfold("feed", "-", "--format", format_name, "--workers", 1, *flags, stdin=text, **options)


def keys(result):
    return [key for key, _ in result.records]


@pytest.mark.run_in("asan", "tsan")
@pytest.mark.parametrize("chunk_size", [1, "1M"])
@pytest.mark.parametrize("bad", [change({"no": "key"}, 2), '{"before":nu\n', change({"id": 9}, 2)[:-4] + "\n"])
def test_a_bad_record_takes_its_whole_transaction_with_it(bad, chunk_size):
    spoiled = [change({"id": 2}, 2), bad, change({"id": 3}, 2)]
    text = change({"id": 1}, 1) + "".join(spoiled) + change({"id": 4}, 3)
    assert keys(feed(text, "--chunk-size", chunk_size, status=3)) == ["1"]
    assert keys(feed(text, "--chunk-size", chunk_size, "--on-error", "skip", "--dead-letter", "dead")) == ["1", "4"]
    entries = map(json.loads, Path("dead").read_text().splitlines())
    letters = sorted((entry["line"], entry["record"] + "\n") for entry in entries)
    assert letters == list(enumerate(spoiled, 2))


def test_an_unreadable_line_between_transactions_spoils_neither():
    text = change({"id": 1}, 1) + "oops\n" + change({"id": 2}, 2)
    assert keys(feed(text, status=3)) == ["1"]
    assert keys(feed(text, "--on-error", "skip")) == ["1", "2"]


@pytest.mark.run_in("asan", "tsan")
def test_a_transaction_of_many_chunks_is_one_step():
    text = "".join(change({"id": number % 3, "v": number}, 7) for number in range(3000))
    result = feed(text, "--chunk-size", 1, "--workers", 2)
    assert result.histories == {("feed", str(n % 3)): [compact({"id": n % 3, "v": n})] for n in range(2997, 3000)}


@pytest.mark.run_in("asan", "tsan")
def test_unchanged_values_follow_a_chain_of_key_changes_across_workers():
    text = "".join(change({"id": number, "big": f"of {number}"}, 1) for number in range(500))
    for number in reversed(range(500)):
        text += change({"id": number + 1, "big": UNAVAILABLE}, 2, "u", before={"id": number})
    found = feed(text, "--workers", 4).histories
    assert found["feed", "0"] == ['{"id":0,"big":"of 0"}', None]
    for number in range(1, 500):
        assert found["feed", str(number)] == [compact({"id": number, "big": f"of {n}"}) for n in (number, number - 1)]


def test_tables_of_two_schemas_are_never_mixed_by_accident(write):
    write("in", change({"id": 1}, 1, table="orders") + change({"id": 2}, 2, table="orders", schema="audit"))
    pipeline = '[[source]]\nfiles = "in"\nformat = "debezium"\n[table."{0}"]\n[[view]]\ntopic = "t"\nfrom = "{0}"\n'
    mixed = keyfold("run", write("p.toml", pipeline.format("orders")), "--on-error", "skip", status=3)
    assert "in:2: " in mixed.stderr and "public.orders and audit.orders" in mixed.stderr
    assert keys(keyfold("run", write("p.toml", pipeline.format("audit.orders")))) == [{"id": 2}]
    assert "--table" in keyfold("feed", "in", "--format", "debezium", status=3).stderr
    assert keys(keyfold("feed", "in", "--format", "debezium", "--table", "audit.orders")) == ["2"]


def test_a_wal2json_transaction_without_its_commit_is_not_applied():
    def insert(number):
        return {"action": "I", "table": "t", "columns": [{"name": "id", "value": number}]}

    begin, commit = {"action": "B"}, {"action": "C"}
    text = lines(begin, insert(1), commit, begin, insert(2), begin, insert(3), commit, begin, insert(4))
    stopped = feed(text, format_name="wal2json", status=3)
    assert keys(stopped) == ["1"] and "stdin:4: the transaction that begins here has no commit" in stopped.stderr
    assert keys(feed(text, "--on-error", "skip", format_name="wal2json")) == ["1", "3"]


@pytest.mark.parametrize("options", ["'format-version', '1'", "'pretty-print', '1'", "'format-version', '2'"])
def test_the_real_wal2json_plugin(postgres, write, options):
    big = "0123456789" * 1000
    postgres.run(f"""
        CREATE TABLE t (id int PRIMARY KEY, price numeric, "Name" text, big text);
        ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
        SELECT pg_create_logical_replication_slot(current_database(), 'wal2json');
        INSERT INTO t VALUES (1, 1.50, 'é "q"', '{big}'), (2, NULL, '', 'small');
        UPDATE t SET price = 2 WHERE id = 1;
        BEGIN; UPDATE t SET id = 3 WHERE id = 1; UPDATE t SET price = 3 WHERE id = 3; COMMIT;
        SELECT pg_logical_emit_message(true, 'prefix', 'ignored');
        DELETE FROM t WHERE id = 2;
    """)
    changes = postgres.run(
        f"SELECT data FROM pg_logical_slot_get_changes(current_database()::name, NULL, NULL, {options})"
    )
    assert changes.count(big) == 1, "the updates must omit the large value"

    def row(number, price):
        return f'{{"id":{number},"price":{price},"Name":"é \\"q\\"","big":"{big}"}}'

    assert keyfold("feed", write("in", changes), "--format", "wal2json", "--workers", 3).histories == {
        ("feed", "1"): [row(1, "1.50"), row(1, 2), None],
        ("feed", "2"): ['{"id":2,"price":null,"Name":"","big":"small"}', None],
        ("feed", "3"): [row(3, 3)],
    }


@pytest.mark.run_in("asan", "tsan")
@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize("filler", [0, None])
def test_a_delete_whose_key_is_a_filler_deletes_its_own_row(workers, filler):
    text = change({"id": 1, "n": 0}, 1) + change({"id": 2, "n": 5}, 1)
    text += change(None, 2, "d", before={"id": 2, "n": filler}) + change({"id": 3, "n": 6}, 3)
    found = feed(text, "--key", "n", "--workers", workers).histories
    assert found == {
        ("feed", "0"): ['{"id":1,"n":0}'],
        ("feed", "5"): ['{"id":2,"n":5}', None],
        ("feed", "6"): ['{"id":3,"n":6}'],
    }
    text += change(None, 4, "d", before={"id": 1, "n": filler})
    assert feed(text, "--key", "n", "--workers", workers).histories["feed", "0"] == ['{"id":1,"n":0}', None]


def test_fillers_that_fit_several_rows_end_the_run():
    text = change({"a": 1, "b": 0, "n": 1}, 1) + change({"a": 1, "b": 2, "n": 2}, 1)
    text += change(None, 2, "d", before={"a": 1, "b": 0, "n": 0})
    assert "stdin:3: the old row lacks the key" in feed(text, "--key", "n", status=1).stderr
    assert feed(text, "--key", "n", "--identity", "a,b").records[-1] == ("1", None)


def test_a_key_that_changes_with_no_old_row_needs_the_identity():
    text = change({"id": 1, "sku": "A", "big": "kept"}, 1) + change({"id": 1, "sku": "B", "big": UNAVAILABLE}, 2, "u")
    assert "set 'identity'" in feed(text, "--key", "sku").stderr
    result = feed(text, "--key", "sku", "--identity", "id", "--workers", 3)
    assert result.histories == {
        ("feed", "A"): ['{"id":1,"sku":"A","big":"kept"}', None],
        ("feed", "B"): ['{"id":1,"sku":"B","big":"kept"}'],
    }
    assert "warning" not in result.stderr


def test_rows_that_share_a_key_outlast_a_restart(write):
    text = change({"id": 1, "sku": "A"}, 1) + change({"id": 2, "sku": "A"}, 2)
    command = ["feed", "in", "--format", "debezium", "--key", "sku", "--identity", "id", "--state-dir", "state"]
    write("in", text)
    assert keyfold(*command).records == [("A", {"id": 1, "sku": "A"}), ("A", {"id": 2, "sku": "A"})]
    write("in", text + change(None, 3, "d", before={"id": 2, "sku": ""}))
    assert keyfold(*command).records == [("A", {"id": 1, "sku": "A"})]


def test_a_replayed_insert_is_not_a_second_row():
    insert = change({"id": 1, "v": 5}, 1)
    text = insert + change({"id": 2}, 2) + insert + change(None, 1, "d", before={"id": 1, "v": 0})
    assert feed(text).histories["feed", "1"] == ['{"id":1,"v":5}', None]


def test_a_placeholder_in_hex_is_filled_and_one_that_cannot_be_is_reported():
    update = change({"id": 1, "v": 2, "bin": UNAVAILABLE.encode().hex()}, 2, "u")
    assert feed(change({"id": 1, "v": 1, "bin": "ff"}, 1) + update).records[-1] == ("1", {"id": 1, "v": 2, "bin": "ff"})
    assert "stdin:1: in table 'feed', a large value that did not change was never seen" in feed(update).stderr


def test_one_of_two_databases_is_picked_by_its_full_name():
    text = "".join(
        lines({"after": {"id": 1, "v": db}, "source": {"db": db, "schema": "s", "table": "t"}, "op": "c"})
        for db in ("eu", "us")
    )
    assert "eu.s.t and us.s.t" in feed(text, "--table", "s.t", status=3).stderr
    assert feed(text, "--table", "us.s.t").records == [("1", {"id": 1, "v": "us"})]


@pytest.mark.parametrize(("old", "sent"), [("whole", "whole"), ("", UNAVAILABLE)])
def test_a_key_change_of_an_unseen_row_takes_a_value_from_its_delete_but_no_filler(old, sent):
    text = change(None, 1, "d", before={"id": 1, "big": old}) + change({"id": 2, "big": UNAVAILABLE}, 1)
    assert feed(text).records == [("2", {"id": 2, "big": sent})]


def test_a_key_change_that_is_sent_again_keeps_the_large_value():
    move = change(None, 2, "d", before={"id": 1, "big": ""}) + change({"id": 2, "big": UNAVAILABLE}, 2)
    text = change({"id": 1, "big": "kept"}, 1) + move + change({"id": 3}, 3) + move
    assert feed(text).histories["feed", "2"] == ['{"id":2,"big":"kept"}']
