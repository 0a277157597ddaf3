"""Standbys, takeovers and refusals of a cluster, on a real Kafka."""

import json
import random
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
import yaml
from cluster import Cluster, figures, is_ready, kill, owned
from harness import ROOT, keyfold, lines, wait_until, with_cache


@pytest.fixture
def make(start, broker, topic, write):
    """A cluster that follows in/*, with a feed to the topic."""

    def make_cluster(*flags, slices=1):
        write("p.toml", f'[[source]]\nfiles = "in/*"\n[table.t]\n[[view]]\ntopic = "{topic}"\nfrom = "t"\n')
        return Cluster(start, broker, topic, "--partitions", 4, *flags, slices=slices)

    return make_cluster


def versions(number, count=40, padding=""):
    return lines(*({"id": key, "v": f"{number}{padding}"} for key in range(count)))


def history(broker, topic):
    """The versions that every key has had, which must be the same."""
    [found] = {tuple(json.loads(value)["v"][0] for value in values) for values in broker.histories(topic).values()}
    return "".join(found)


def send(broker, topic, number, count=40, padding=""):
    Path(f".{number}").write_text(versions(number, count, padding))
    Path(f".{number}").rename(f"in/{number}")
    wait_until(lambda: sum(f'"v":"{number}' in value for *_, value in broker.read(topic)) == count, 90, 0.2)


@pytest.mark.run_in("asan", "tsan")
def test_a_standby_takes_over_after_a_stop_a_kill_and_a_pause(make, broker, topic, write):
    cluster = make("--follow")
    write("in/1", versions(1))
    first = cluster.add("a")
    cluster.settle(first)
    second = cluster.add("b")
    cluster.settle(first, second)
    send(broker, topic, 2)
    assert (owned(first), owned(second), figures(second, "slice_warm")) == ({0}, set(), {0: 1})
    assert re.fullmatch(
        rf"cluster {topic}: 1 slice, 2 instances\n"
        rf"slice 0: owner \S+ \(process {first.process.pid}, .*\), checkpoint \d+, lag 0 records and 0 bytes.*\n"
        rf"standby: \S+ \(process {second.process.pid}, .*\)\n",
        cluster.status(),
    )

    first.stop()
    send(broker, topic, 3)
    first = cluster.add("a")
    cluster.settle(first, second)
    kill(second)
    send(broker, topic, 4)
    third = cluster.add("c")
    cluster.settle(first, third)
    with first.paused():
        send(broker, topic, 5)
    cluster.settle(first, third)
    send(broker, topic, 6)
    assert history(broker, topic) == "123456"
    assert "another writer" not in first.err.read_text()


@pytest.mark.run_in("tsan")
def test_a_standby_has_loaded_a_large_state_through_its_compactions(make, broker, topic, write):
    cluster, padding = make("--follow"), "x" * 3000
    write("in/1", versions(1, 2000, padding))
    first = cluster.add("a")
    cluster.settle(first)
    second = cluster.add("b", "--workers", 3)
    cluster.settle(first, second)
    [first_log] = Path("b").glob("*.log")
    for number in (2, 3, 4):
        send(broker, topic, number, 2000, padding)
    second.wait_until(lambda: not first_log.exists())
    write("in/5", versions(4, 2000, padding) + lines({"id": -1, "v": "last"}))
    first.wait_until(lambda: broker.has_key(topic, b"-1"))
    first.stop()
    write("in/6", versions(4, 2000, padding) + lines({"id": -2, "v": "last"}))
    second.wait_until(lambda: broker.has_key(topic, b"-2"))
    assert sorted(map(len, broker.histories(topic).values())) == [1, 1] + [4] * 2000


@pytest.mark.run_in("asan", "tsan")
def test_a_standby_has_computed_its_joins_and_sends_nothing_until_it_takes_over(make, broker, topic, write):
    cluster = make("--follow")
    query = "SELECT a.id, b.v FROM t a JOIN t b ON b.id = a.id"
    write("p.toml", f'[[source]]\nfiles = "in/*"\n[table.t]\n[[view]]\ntopic = "{topic}"\nquery = "{query}"\n')
    write("in/1", versions(1, 200))
    first = cluster.add("a")
    cluster.settle(first)
    second = cluster.add("b", "--workers", 3, env=with_cache(None, KEYFOLD_PRELOAD_ALL="1"))
    cluster.settle(first, second)
    send(broker, topic, 2)
    send(broker, topic, 3)
    first.stop()
    send(broker, topic, 4)
    found = ["".join(json.loads(value)["v"] for value in values) for values in broker.histories(topic).values()]
    assert sorted(found) == ["1"] * 160 + ["1234"] * 40
    # Computing them at the takeover would have found all 200 unchanged.
    second.stop()
    assert int(re.search(r"(\d+) unchanged", second.err.read_text())[1]) <= 40


@pytest.mark.run_in("asan")
@pytest.mark.parametrize(("slices", "cache_bytes"), [(1, None), (1, 0), (3, 0)])
def test_an_empty_disk_goes_on_without_the_input(make, broker, topic, write, slices, cache_bytes):
    """The state topic's records are smaller than the rows."""
    cluster, padding = make(slices=slices), "x" * 20_000
    broker.create(f"_keyfold-{topic}-state", slices, **{"cleanup.policy": "compact", "max.message.bytes": 10_000})
    for number, (folder, workers) in enumerate([("a", 2), ("b", 2), ("a", 2), ("c", 3)], 1):
        shutil.rmtree("in", ignore_errors=True)
        write(f"in/{number}", versions(max(1, number - 1), 40, padding) + versions(number, 40, padding))
        cluster.run(folder, "--workers", workers, env=with_cache(cache_bytes))
    assert history(broker, topic) == "1234"
    assert any(Path("c").rglob("*.sst")) == (cache_bytes == 0)


def test_a_compacted_state_topic_holds_only_what_is_needed(make, broker, topic, write):
    cluster, state = make(), f"_keyfold-{topic}-state"
    for number in range(1, 6):
        write(f"in/{number}", versions(number, 200, "x" * 1000))
        cluster.run("a")
    latest = {message.key(): message.value() for message in broker.messages(state)}
    [log] = Path("a").glob("*.log")
    assert None in latest.values()
    assert 0 < sum(len(value or "") for value in latest.values()) - log.stat().st_size < 500


def test_a_damaged_cache_is_fetched_again(make, broker, topic, write):
    cluster = make()
    write("in/1", versions(1, 400))
    cluster.run("a")
    [log] = Path("a").glob("*.log")
    with log.open("r+b") as file:
        file.seek(100)
        file.write(b"damage")
    write("in/2", versions(2, 400))
    assert "is damaged; fetching it again" in cluster.run("a").stderr
    assert history(broker, topic) == "12"


def test_a_single_machine_becomes_a_cluster_and_sends_nothing_again(make, broker, topic, write):
    cluster = make()
    single = ["run", *cluster.place, "--state-dir", "a"]
    write("in/1", versions(1))
    keyfold(*single)
    Path("in/1").unlink()
    write("in/2", versions(1) + versions(2))
    assert "Start that machine with --cluster first" in cluster.run("b", status=1).stderr
    assert "is one slice and not 2" in make(slices=2).run("c", status=1).stderr
    cluster.run("a")
    write("in/3", versions(2) + versions(3))
    cluster.run("b")
    assert history(broker, topic) == "123"
    assert f"pipeline {topic} is a cluster" in keyfold(*single, status=1).stderr
    assert '"v":"3"' in keyfold("explain", *cluster.place, "--state-dir", "b", topic, '{"id":1}').stdout


def test_another_pipeline_is_refused_without_disturbing_the_rest(make, broker, topic, write):
    cluster = make("--follow", slices=2)
    write("in/1", versions(1))
    running = cluster.add("a")
    cluster.settle(running)
    assert f"cluster {topic} has 2 slices, not 3" in make(slices=3).run("b", status=1).stderr
    assert "is running" in keyfold("cleanup", *cluster.place, "--cluster", status=1).stderr
    write("p.toml", Path("p.toml").read_text().replace("[table.t]", '[table.t]\ndrop = ["x"]'))
    assert "table t has changed: drop" in cluster.run("b", status=1).stderr
    assert "--migrate needs every instance" in cluster.run("b", "--migrate", status=1).stderr
    send(broker, topic, 2)
    assert figures(running, "slice_takeovers_total") == {0: 1, 1: 1}
    assert running.stop().stderr.count("assigned") == 1


def test_a_cluster_is_migrated_verified_rebuilt_and_cleaned_up(make, broker, topic, write):
    cluster = make(slices=2)
    write("in/1", lines(*({"id": key, "v": "1", "x": key % 3} for key in range(40))))
    cluster.run("a")
    old = Path("p.toml").read_text()
    Path("in/1").rename("kept")
    write("in/2", "")
    write("p.toml", old + f'[[view]]\ntopic = "{topic}-n"\nquery = "SELECT x, count(*) AS n FROM t GROUP BY x"\n')
    # The new view needs every row in every slice.
    assert "no longer holds everything" in cluster.run("b", "--migrate", status=1).stderr
    Path("kept").rename("in/1")
    cluster.run("b", "--migrate")
    cluster.run("a")
    counts = {f'{{"x":{x}}}': [f'{{"x":{x},"n":{n}}}'] for x, n in enumerate([14, 13, 13])}
    assert {key: values for (_, key), values in broker.histories(f"{topic}-n").items()} == counts
    keyfold("verify", *cluster.command("a")[1:])

    cluster = make(slices=3)
    write("in/1", lines(*({"id": key, "v": "1", "x": key % 3} for key in range(39))))
    cluster.run("a", "--rebuild", "--prune")
    cluster.run("c")
    assert sorted(map(len, broker.histories(topic).values())) == [1] * 39 + [2]
    assert len(broker.final_values(topic)) == 39
    keyfold("cleanup", *cluster.place, "--cluster")
    assert not [name for name in broker.topics() if name.startswith(f"_keyfold-{topic}")]
    assert "there is no cluster named" in keyfold("status", *cluster.place, status=1).stderr


@pytest.mark.parametrize(("before", "after", "folder"), [(None, 3, "a"), (1, 3, "a"), (3, 1, "a"), (2, 2, "empty")])
def test_a_rebuild_is_refused_if_input_is_gone(make, broker, topic, write, before, after, folder):
    write("in/1", versions(1))
    write("in/2", versions(2, 10))
    cluster = make(slices=before or 1)
    cluster.run("a") if before else keyfold("run", *cluster.place, "--partitions", 4, "--state-dir", "a")
    Path("in/1").unlink()
    assert "no longer holds everything" in make(slices=after).run(folder, "--rebuild", status=1).stderr
    assert len(broker.final_values(topic)) == 40
    make(slices=after).run(folder, "--rebuild", "--prune")
    assert len(broker.final_values(topic)) == 10


@pytest.mark.parametrize("is_recreated", [False, True])
def test_a_lost_state_topic_is_refused_by_name(make, broker, topic, write, is_recreated):
    cluster, state = make("--follow"), f"_keyfold-{topic}-state"
    write("in/1", versions(1))
    running = cluster.add("a")
    cluster.settle(running)
    send(broker, topic, 2)
    time.sleep(1.5)
    broker.delete(state)
    if is_recreated:
        broker.create(state, 1, **{"cleanup.policy": "compact"})
    for result in (running.wait(status=1), cluster.run("a", status=1), cluster.run("b", status=1)):
        assert f"the state topic {state} was deleted or recreated" in result.stderr
    write("in/3", versions(3))
    cluster.run("b", "--rebuild", "--until-caught-up")
    assert history(broker, topic) == "123"


def test_a_lost_progress_or_output_topic_is_refused_by_name(make, broker, topic, write):
    cluster = make()
    write("in/1", versions(1))
    cluster.run("a")
    broker.delete(topic)
    assert f"topic {topic} was deleted" in cluster.run("b", status=1).stderr
    broker.delete(f"_keyfold-{topic}")
    assert f"the progress topic _keyfold-{topic} was deleted" in cluster.run("b", status=1).stderr


def test_what_cannot_be_a_cluster_is_refused(broker, write):
    write("in", "")
    for flags, message in [
        (["-", "--cluster", "--state-dir", "s", "--brokers", broker.address], "cannot read a pipe"),
        (["in", "--cluster", "--brokers", broker.address], "--cluster needs --state-dir"),
        (["in", "--cluster", "--state-dir", "s"], "needs --brokers"),
        (["in", "--slices", 2], "--slices goes with --cluster"),
    ]:
        assert message in keyfold("feed", *flags, "--topic", "t", status=2).stderr


def test_an_instance_is_not_ready_until_it_is_caught_up(start, broker, topic, write, serve):
    write("p.toml", f'[[source]]\nurl = "{serve().url}"\n[table.t]\n[[view]]\ntopic = "{topic}"\nfrom = "t"\n')
    running = Cluster(start, broker, topic).add("a")
    running.wait_until(lambda: figures(running, "caught_up") == {0: 0})
    assert not is_ready(running)


def test_bad_input_stops_every_slice_after_the_same_step(make, broker, topic, write):
    cluster = make(slices=3)
    write("in/1", versions(1) + "{oops\n" + versions(2))
    assert "in/1:41" in cluster.run("a", status=3).stderr
    assert history(broker, topic) == "1"
    cluster.run("b", "--on-error", "skip")
    assert history(broker, topic) == "12"


def test_typed_keys_go_to_the_slice_of_their_encoded_partition(start, broker, registry, topic, write):
    rng = random.Random(1)
    write("in", lines(*({"id": rng.randrange(60), "g": rng.randrange(20)} for _ in range(300))))
    text = '[[source]]\nfiles = "in"\n[table.t]\ntypes = {{ id = "int", g = "int" }}\n'
    for number, sql in enumerate(["SELECT id, g FROM t", "SELECT g, count(*) AS n FROM t GROUP BY g"]):
        text += f'[[view]]\ntopic = "{{0}}{number}"\nquery = "{sql}"\nencoding = "avro"\n'
    flags = ["--registry", registry.url, "--partitions", 6]
    write("p.toml", text.format(f"{topic}-one"))
    keyfold("run", "p.toml", "--brokers", broker.address, *flags)
    write("p.toml", text.format(topic))
    Cluster(start, broker, topic, *flags, slices=3).run("a")

    def records(name):
        """Without their schema ids."""
        pairs = [(each.key()[5:], each.value() and each.value()[5:]) for each in broker.messages(name)]
        return sorted(pairs, key=lambda pair: pair[0])

    for number in range(2):
        assert records(f"{topic}{number}") == records(f"{topic}-one{number}") != []


def test_the_kubernetes_manifest_runs_a_command_that_keyfold_accepts(broker, topic, write):
    """No engine is at hand, so this checks the command, and the ports and paths that the manifest names."""
    documents = {
        each["kind"]: each for each in yaml.safe_load_all((ROOT / "examples/cluster/keyfold.yaml").read_text())
    }
    [container] = documents["Deployment"]["spec"]["template"]["spec"]["containers"]
    mounts = {each["name"]: each["mountPath"] for each in container["volumeMounts"]}
    words = " ".join(container["args"])
    assert f"0.0.0.0:{container['ports'][0]['containerPort']}" in words
    assert container["readinessProbe"]["httpGet"]["path"] == "/ready"
    for name, text in documents["ConfigMap"]["data"].items():
        write(f"pipeline/{name}", text.replace("kafka:9092", broker.address).replace("orders", topic))
    for name, path in mounts.items():
        words = words.replace(path, name)
    broker.create(topic, 4)
    broker.produce([{"topic": topic, "key": '{"id":1}', "value": '{"id":1,"customer_id":7,"total":5}'}])
    keyfold(*re.sub(r"--metrics \S+", "--until-caught-up", words).split(), timeout=180)
    assert list(broker.final_values(f"{topic}-by-customer").values()) == ['{"customer_id":7,"count":1,"total":5}']
    recipe = (ROOT / "examples/cluster/Containerfile").read_text().replace("\\\n", "")
    for command in re.findall(r"^RUN (.*)", recipe, re.MULTILINE):
        subprocess.run(["sh", "-n", "-c", command], check=True)
