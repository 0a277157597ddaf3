import gzip
import os
import shutil
import time
from pathlib import Path

import pytest
from harness import event, generate, keyfold, lines, wait_until


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def row(name, version=0):
    return lines({"id": name, "v": version})


def keys(result):
    return [key for key, _ in result.records]


@pytest.fixture
def follow(start):
    def start_following(*args, heartbeat="20ms"):
        return start("feed", *args, "--follow", "--workers", 1, "--heartbeat", heartbeat)

    return start_following


@pytest.mark.run_in("tsan")
def test_it_catches_up_and_inotify_wakes_it_for_each_event(follow):
    generate("in", "predictions", "--events", 5000, "--sse")
    running = follow("in", heartbeat="1h")
    for count in range(5000, 5003):
        running.wait_for_records(count)
        append("in", event("add", {"id": count}))
    running.wait_for_records(5003)
    assert running.stop().histories == keyfold("feed", "in").histories


@pytest.mark.run_in("asan", "tsan")
@pytest.mark.parametrize(
    "spell", [lines, lambda value: event("add", value), lambda value: event("add", value).replace("\n", "\r\n")]
)
def test_it_waits_for_a_half_written_record(follow, write, spell):
    running = follow(write("in", spell({"id": "a"})))
    running.wait_for_records(1)
    for character in spell({"id": "b", "v": [1]}) + spell({"no": "key"}):
        append("in", character)
        time.sleep(0.002)
    result = running.wait(status=3)
    assert keys(result) == ["a", "b"]
    assert f"in:{3 if spell is lines else 8}: the key field" in result.stderr


@pytest.mark.run_in("asan", "tsan")
@pytest.mark.parametrize("pattern", ["app.log", "app.log*"])
def test_rename_rotation_finishes_the_old_file(follow, write, pattern):
    write("app.log", row("a"))
    running = follow(pattern)
    running.wait_for_records(1)
    os.rename("app.log", "app.log.1")
    write("app.log", "")
    time.sleep(0.1)
    append("app.log.1", row("a", 1))
    append("app.log", row("a", 2))
    running.wait_for_records(3)
    write("app.log.2.gz", gzip.compress(Path("app.log.1").read_bytes()))
    os.remove("app.log.1")
    time.sleep(0.2)
    append("app.log", row("a", 3))
    running.wait_for_records(4)
    assert [value["v"] for _, value in running.stop().records] == [0, 1, 2, 3]


@pytest.mark.run_in("asan", "tsan")
@pytest.mark.parametrize("regrown", [1, 50], ids=["shorter", "longer"])
def test_copytruncate_starts_again_and_leaves_the_copy_alone(follow, write, regrown):
    write("app.log", row("a") + row("a", 1))
    running = follow("app.log*")
    running.wait_for_records(2)
    shutil.copy("app.log", "app.log.1")
    write("app.log", "".join(row(f"n{number}") for number in range(regrown)))
    running.wait_for_records(2 + regrown)
    time.sleep(0.2)
    result = running.stop()
    assert keys(result) == ["a", "a", *(f"n{number}" for number in range(regrown))]
    assert "app.log was truncated" in result.stderr


@pytest.mark.run_in("asan", "tsan")
def test_truncation_while_catching_up_on_the_mapping(follow, write):
    generate("in", "predictions", "--events", 60_000)
    running = follow("in", "--chunk-size", 1000)
    running.wait_until(lambda: running.out.stat().st_size > 0)
    write("in", row("after"))
    running.wait_until(lambda: b'"after"' in running.out.read_bytes()[-200:])
    assert " 0 bad" in running.stop().stderr


@pytest.mark.run_in("tsan")
def test_new_matches_late_growth_and_a_reused_inode(follow, write):
    running = follow("logs/*.log")
    running.wait_for_log("waiting for logs/*.log")
    write("logs/1.log", event("add", {"id": "a"}) + 'event: add\ndata: {"id":"unterminated"}')
    running.wait_for_records(1)
    write("logs/2.log", row("b"))
    running.wait_for_records(3)
    append("logs/1.log", "\n\n" + event("add", {"id": "late"}))
    running.wait_for_records(4)
    os.rename("logs/1.log", "spare")  # Certain to reuse the inode, as deleting and creating only may.
    write("spare", "".join(row("c", version) for version in [0] * 20))
    os.rename("spare", "logs/3.log")
    running.wait_for_records(5)
    assert keys(running.stop()) == ["a", "unterminated", "b", "late", "c"]


@pytest.mark.run_in("tsan")
def test_the_all_window_ends_when_caught_up(follow, write):
    running = follow(write("in", row("a") + row("a", 1)), "--coalesce", "all")
    running.wait_for_records(1)
    append("in", row("a", 2) + row("a", 3))
    running.wait_for_records(3)
    assert [value["v"] for _, value in running.stop().records] == [1, 2, 3]


@pytest.mark.run_in("asan")
def test_until_caught_up_leaves_a_half_written_record_for_the_next_run(write):
    command = ["feed", write("in", row("a") + row("b")[:5]), "--follow", "--until-caught-up", "--state-dir", "state"]
    assert keys(keyfold(*command)) == ["a"]
    append("in", row("b")[5:])
    assert keys(keyfold(*command)) == ["b"]


@pytest.mark.run_in("asan", "tsan")
def test_a_followed_debezium_transaction_waits_for_its_end(follow, write):
    def change(number, transaction):
        return lines({"after": {"id": number}, "source": {"table": "t", "txId": transaction}, "op": "c"})

    running = follow(write("in", change(1, 1) + change(2, 2)), "--format", "debezium")
    running.wait_for_records(1)
    append("in", change(3, 2) + lines({"status": "END", "id": "2"}) + change(4, 3))
    running.wait_for_records(3)
    assert keys(running.stop()) == ["1", "2", "3"]


def versions(result):
    return [value["v"] for _, value in result.records]


def test_rotation_in_every_style_across_restarts(follow, write):
    def run(count, *actions):
        running = follow("app.log*", "--state-dir", "state")
        for action in actions:
            time.sleep(0.3)
            action()
        running.wait_for_records(count)
        time.sleep(0.3)
        return versions(running.stop())

    def copytruncate():
        write("app.log.1", Path("app.log").read_text() + '{"id":"half')
        write("app.log", row("a", 3))

    def compress_late():
        write("app.log.3.gz", gzip.compress(Path("app.log.1").read_bytes()))
        os.remove("app.log.1")

    write("app.log", row("a", 1) + row("a", 2))
    assert run(3, lambda: wait_until(Path("state/committed").exists), copytruncate) == [1, 2, 3]
    assert run(1, lambda: append("app.log", row("a", 4))) == [4]
    os.replace("app.log", "app.log.1")
    write("app.log", "")
    assert run(1, lambda: append("app.log", row("a", 5))) == [5]
    assert run(1, compress_late, lambda: append("app.log", row("a", 6))) == [6]


@pytest.mark.run_in("asan")
def test_a_file_replaced_by_a_longer_version_is_continued(follow, write):
    running = follow(write("in", row("a", 1) + row("a", 2)))
    running.wait_for_records(2)
    os.replace(write(".new", row("a", 1) + row("a", 2) + row("a", 3)), "in")
    running.wait_for_records(3)
    assert versions(running.stop()) == [1, 2, 3]


def test_changes_among_many_files_do_not_wait_for_a_periodic_scan(follow, write):
    for number in range(2000):
        write(f"logs/a/{number:04}", row(number))
    write("logs/a/empty", "")
    running = follow("logs/*/*", heartbeat="1h")
    running.wait_for_records(2000)
    # Files stay open, so only their growth can tell.
    with open("logs/a/0005", "a", buffering=1) as earlier, open("logs/a/empty", "a", buffering=1) as empty:
        for count, file in enumerate([earlier, earlier, empty], 2001):
            file.write(row("grown", count))
            running.wait_for_records(count)
    for count, path in enumerate(["logs/a/new", "logs/b/1", "logs/b/2"], 2004):
        write(path, row(path))
        running.wait_for_records(count)
    assert len(running.stop().records) == 2006
