"""What is refused at a start, and that the way out does no harm."""

import json
import os
import shutil
from pathlib import Path

import pytest
from harness import ROOT, event, keyfold, lines

STATE = ["--state-dir", "state"]


def test_a_rebuild_asks_before_it_prunes_what_deleted_files_held(broker, topic, write):
    command = ["feed", "in", "--brokers", broker.address, "--topic", topic, *STATE]
    write("in/1", lines({"id": "a"}))
    write("in/2", lines({"id": "b"}))
    keyfold(*command)
    os.rename("in/1", "in/1-renamed")
    keyfold(*command, "--rebuild")
    os.remove("in/1-renamed")
    before = Path("state/state-1.log").read_bytes()
    errors = keyfold(*command, "--rebuild", status=1).stderr
    assert "in/1-renamed is gone" in errors and "--prune" in errors and "--no-prune" in errors
    assert Path("state/state-1.log").read_bytes() == before

    keyfold(*command, "--rebuild", "--no-prune")
    write("in/3", lines({"id": "c"}))
    keyfold(*command)
    assert "an earlier rebuild kept keys" in keyfold(*command, "--rebuild", status=1).stderr
    assert sorted(broker.final_values(topic)) == ["a", "b", "c"]
    keyfold(*command, "--rebuild", "--prune")
    keyfold(*command, "--rebuild")
    assert sorted(broker.final_values(topic)) == ["b", "c"]
    assert "goes with --rebuild" in keyfold(*command, "--no-prune", status=2).stderr


def test_a_key_added_to_a_table_fed_by_a_topic_is_refused(broker, topic, write):
    keyfold("feed", "-", "--brokers", broker.address, "--topic", topic, stdin=lines({"id": "a"}))
    source = f'[kafka]\nbrokers = "{broker.address}"\n[[source]]\ntopics = ["{topic}"]\n'
    view = '[[view]]\ntopic = "out"\nfrom = "t"\n'
    flags = ["--output", "jsonl", "--until-caught-up", *STATE]
    keyfold("run", write("p.toml", f"{source}[table.t]\n{view}"), *flags)
    write("p.toml", f'{source}[table.t]\nkey = "id"\n{view}')
    assert "have changed" in keyfold("run", "p.toml", *flags, status=1).stderr


def test_only_settings_that_give_the_state_its_meaning_are_refused(write):
    command = ["feed", write("in", lines({"id": "a"})), *STATE]
    keyfold(*command)
    for flags in (["--format", "json"], ["--format", "sse"], ["--key", "id"], ["--envelope", "upsert"]):
        assert keyfold(*command, *flags).stdout == ""
    for flags in (["--format", "upsert"], ["--key", "v"], ["--where-null", "v"], ["--snapshots"], ["--keep", "id"]):
        assert "have changed" in keyfold(*command, *flags, status=1).stderr


@pytest.mark.run_in("asan")
def test_state_of_format_1_becomes_format_2_in_a_new_file(write):
    shutil.copytree(ROOT / "tests/fixtures/state-format-1", ".", dirs_exist_ok=True)
    assert keyfold("run", "pipeline.toml", *STATE).stdout == ""
    write("changed.toml", Path("pipeline.toml").read_text() + '[[view]]\ntopic = "more"\nfrom = "widgets"\n')
    assert "have changed" in keyfold("run", "changed.toml", *STATE, status=1).stderr
    write("captures/2.sse", event("add", {"id": "new"}))
    keyfold("run", "pipeline.toml", *STATE, env=os.environ | {"KEYFOLD_CRASH_AT": "state-synced:1"}, status=-9)
    assert [key for key, _ in keyfold("run", "pipeline.toml", *STATE).records] == ["new"]
    assert "format version: 2\n" in keyfold("state", "state").stdout and not Path("state/state-1.log").exists()
    assert keyfold("run", "pipeline.toml", *STATE).stdout == ""


@pytest.mark.run_in("tsan")
def test_a_joined_document_that_was_too_large_is_committed_once_it_fits(broker, topic, write):
    write("in", lines({"id": 1, "of": "p"}, *({"id": n, "of": "c", "p": 1, "v": "x" * 900} for n in range(3))))
    join = '[[view.join]]\nas = "c"\ntable = "c"\nfield = "p"\nparent_field = "id"\nmany = true\n'
    source = '[[source]]\nfiles = "in"\ntable_from = "of"\n[table.p]\n[table.c]\n'
    write("p.toml", f'{source}[[view]]\ntopic = "{topic}"\nfrom = "p"\n{join}')
    command, limit = ["run", "p.toml", "--brokers", broker.address, *STATE], ["-X", "message.max.bytes=2500"]

    errors = keyfold(*command, *limit, "--commit-interval", "1h", status=3).stderr
    assert "--on-error skip" in errors and "taken back" in errors and "is committed" not in errors
    assert broker.read(topic) == []
    keyfold(*command, *limit, "--on-error", "skip")
    assert len(json.loads(broker.read(topic)[-1][2])["c"]) == 2
    assert "may not see" not in keyfold(*command).stderr
    assert len(json.loads(broker.read(topic)[-1][2])["c"]) == 3
    count = len(broker.read(topic))
    keyfold(*command)
    assert len(broker.read(topic)) == count
