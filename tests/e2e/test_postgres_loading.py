"""Tables that are read beside the stream, and reading only the columns that a table stores."""

import json
import threading
from pathlib import Path

import pytest
from harness import IS_SANITIZED, free_address, get, keyfold, lines, with_cache

STATE = ["--state-dir", "state"]
CATCH_UP = ["run", "p.toml", *STATE, "--until-caught-up"]
BIG_ROWS = 30_000 if IS_SANITIZED else 60_000


def feed(table, topic=None):
    return f'[table.{table}]\n[[view]]\ntopic = "{topic or table}"\nfrom = "{table}"\n'


def rows_of(postgres, table):
    return sorted(map(json.loads, postgres.run(f"SELECT to_json(t) FROM {table} t").splitlines()), key=str)


@pytest.mark.run_in("asan", "tsan")
@pytest.mark.parametrize(("cause", "is_killed"), [("new", False), ("altered", False), ("altered", True)])
def test_other_topics_flow_while_a_table_is_read(postgres, broker, topic, start, cause, is_killed):
    postgres.run(f"""CREATE TABLE small (id int PRIMARY KEY, n int); INSERT INTO small VALUES (1, 0);
                     CREATE TABLE big (id int PRIMARY KEY, n int);
                     INSERT INTO big SELECT id, 0 FROM generate_series(1, {BIG_ROWS}) id""")
    small, both = feed("small", f"{topic}-small"), feed("small", f"{topic}-small") + feed("big", topic)
    kafka = ["--brokers", broker.address, "--partitions", 1]
    postgres.pipeline(small if cause == "new" else both)
    keyfold(*CATCH_UP, *kafka)
    postgres.pipeline(both)
    if cause == "altered":
        postgres.run("ALTER TABLE big ADD COLUMN more int DEFAULT 1")
    before = len(broker.read(topic)) if cause == "altered" else 0

    is_done = threading.Event()

    def write():
        while not is_done.is_set():
            step = "UPDATE small SET n = n + 1; UPDATE big SET n = n + 1 WHERE id = (SELECT n * 37 % 999 FROM small);"
            postgres.run(f"BEGIN; {step} DELETE FROM big WHERE id = (SELECT 999 + n FROM small); COMMIT;" * 12)

    # Small chunks make the copy slow.
    command = ["run", "p.toml", *STATE, *kafka, "--migrate", "--chunk-size", 40, "--commit-interval", "20ms"]
    running = start(*command)
    running.wait_for_log("reading")
    (writer := threading.Thread(target=write)).start()
    try:

        def has_flowed():
            return (
                "withheld" in (shown := keyfold("state", "state").stdout)
                and int(shown.split("steps: ")[1].split()[0]) > 10
            )

        running.wait_until(has_flowed)
        if is_killed:
            running.process.kill()
            running.process.wait()
            assert len(broker.read(topic)) == before
            running = start(*command[:-4])
        running.wait_until(lambda: "withheld" not in keyfold("state", "state").stdout, 120)
    finally:
        is_done.set()
        writer.join()
    running.stop()
    keyfold(*CATCH_UP, *kafka)

    assert sorted(map(json.loads, broker.final_values(topic).values()), key=str) == rows_of(postgres, "big")
    for values in broker.histories(topic).values():
        assert len(set(values)) == len(values)
    flowed = broker.messages(f"{topic}-small")
    assert [json.loads(message.value())["n"] for message in flowed] == list(range(len(flowed)))
    assert flowed[1].timestamp() < broker.messages(topic)[before].timestamp()


@pytest.mark.run_in("asan")
@pytest.mark.parametrize("cache", [None, 0])
def test_a_column_that_was_left_out_is_read_again_with_its_table_alone(postgres, cache):
    postgres.run("""CREATE TABLE a (id int PRIMARY KEY, v int, w int); CREATE TABLE b (id int PRIMARY KEY);
                    INSERT INTO a VALUES (1, 2, 3), (2, 2, 2); INSERT INTO b SELECT generate_series(1, 50)""")
    postgres.pipeline(feed("a").replace("[[view]]", 'drop = "w"\n[[view]]') + feed("b"))
    keyfold(*CATCH_UP, env=with_cache(cache))
    postgres.run("DELETE FROM a WHERE id = 2; UPDATE a SET v = 4")
    postgres.pipeline(feed("b") + feed("a"))
    result = keyfold(*CATCH_UP, "--migrate", "--stats", "stats.json", env=with_cache(cache))
    assert result.histories == {("a", '{"id":1}'): ['{"id":1,"v":4,"w":3}'], ("a", '{"id":2}'): [None]}
    assert json.loads(Path("stats.json").read_text())["read"] == 3


def test_column_grants_and_a_column_list_are_enough(postgres):
    role = f"{postgres.name}_reader"
    columns = " (id, v)" if postgres.major_version() >= 15 else ""
    postgres.run(f"""CREATE TABLE t (id int PRIMARY KEY, secret text, v int); INSERT INTO t VALUES (1, 'hunter2', 1);
                     CREATE ROLE {role} LOGIN REPLICATION PASSWORD 'sesame'; GRANT SELECT (id, v) ON t TO {role};
                     CREATE PUBLICATION ours FOR TABLE t{columns}""")

    def pipeline(table):
        text = Path(
            postgres.pipeline(feed("t").replace("[[view]]", f"{table}\n[[view]]"), 'publication = "ours"')
        ).read_text()
        Path("p.toml").write_text(text.replace(postgres.address, f"{postgres.address} user={role} password=sesame"))
        return "p.toml"

    assert f'GRANT SELECT ("secret") ON public.t TO {role}' in keyfold("check", pipeline(""), status=1).stderr
    pipeline('drop = "secret"')
    assert keyfold(*CATCH_UP).records == [({"id": 1}, {"id": 1, "v": 1})]
    postgres.run("UPDATE t SET v = 2, secret = 'hunter3'")
    assert keyfold(*CATCH_UP).records == [({"id": 1}, {"id": 1, "v": 2})]
    assert not any(b"hunter" in path.read_bytes() for path in Path("state").iterdir())
    postgres.run(f"GRANT SELECT ON t TO {role}")
    if columns:
        assert "lacks 'secret'" in keyfold("check", pipeline(""), status=1).stderr


def test_lag_is_the_age_of_what_is_not_yet_read(broker, topic, write, start):
    def lag():
        found = [line for line in get(address, "/metrics").splitlines() if line.startswith("keyfold_source_lag_sec")]
        return float(found[0].split()[-1]) if found else None

    broker.create(topic)
    value = lines({"id": 1, "v": "x" * 1000})
    broker.produce([{"topic": topic, "key": str(n), "value": value, "timestamp": 10**12} for n in range(3000)])
    write("p.toml", f'[[source]]\ntopics = ["{topic}"]\n' + feed("t", f"{topic}-out"))
    slowly = ["-X", "queue.buffering.max.messages=20", "-X", "linger.ms=10", "--chunk-size", "4K"]
    running = start("run", "p.toml", "--brokers", broker.address, "--metrics", address := free_address(), *slowly)
    running.wait_until(lambda: (lag() or 0) > 20 * 365 * 86_400)
    running.wait_until(lambda: lag() == 0, 60)
