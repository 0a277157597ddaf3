import pytest
from harness import compact, generate, keyfold


@pytest.fixture
def produce(broker, topic):
    keyfold(
        "feed",
        "-",
        "--brokers",
        broker.address,
        "--topic",
        topic,
        "--partitions",
        4,
        "--topic-property",
        "cleanup.policy=delete",
    )

    def send(*records):
        text = "".join(f"{key}\t{'' if value is None else compact(value)}\n" for key, value in records)
        broker.kcat("-P", "-t", topic, "-K", "\t", "-Z", stdin=text)

    return send


@pytest.fixture
def pipeline(broker, topic, write):
    def write_pipeline(source="", table=""):
        text = (
            f'[kafka]\nbrokers = "{broker.address}"\n[[source]]\ntopics = ["{topic}"]\n{source}\n[table.t]\n{table}\n'
        )
        return write("p.toml", text + f'[[view]]\ntopic = "{topic}-out"\nfrom = "t"\n')

    return write_pipeline


def values_by_key(found):
    return {key: values for (_, key), values in found.items()}


@pytest.mark.run_in("asan", "tsan")
def test_an_upsert_topic_is_copied_across_all_partitions_and_resumes(broker, topic, pipeline):
    generate("in1", "predictions", "--sse", "--events", 3000, "--keys", 200, "--removes", 0.2)
    generate("in2", "predictions", "--sse", "--events", 3000, "--keys", 200, "--removes", 0.2, "--seed", 2)
    for files, workers in [(["in1"], 2), (["in1", "in2"], 3)]:
        flags = ["--brokers", broker.address, "--topic", topic, "--partitions", 5, "--state-dir", "upstream"]
        keyfold("feed", *files, *flags, "--drop", "id")
        keyfold("run", pipeline(), "--until-caught-up", "--state-dir", "state", "--workers", workers)
        assert values_by_key(broker.histories(f"{topic}-out")) == values_by_key(broker.histories(topic))


@pytest.mark.run_in("asan", "tsan")
def test_a_debezium_topic_live(produce, pipeline, start):
    def change(op, **row):
        return {"before": None, "after": row or None, "source": {"table": "t", "txId": 1}, "op": op}

    key = compact({"schema": {}, "payload": {"code": 7}})
    produce((key, change("c", code=7, big="kept", v=1)))
    running = start("run", pipeline('format = "debezium"'), "--output", "jsonl")
    running.wait_for_records(1)
    produce((key, change("u", code=7, big="__debezium_unavailable_value", v=2)), (key, change("d")), (key, None))
    running.wait_for_records(3)
    rows = [{"code": 7, "big": "kept", "v": 1}, {"code": 7, "big": "kept", "v": 2}, None]
    assert running.stop().records == [({"code": 7}, row) for row in rows]


@pytest.mark.run_in("asan")
def test_a_declared_key_and_a_bad_record(produce, pipeline, topic):
    command = ["run", pipeline(table='key = "n"'), "--output", "jsonl", "--until-caught-up"]
    produce(('{"n":1,"x":0}', {"n": 1}), ('{"n":1,"x":0}', None))
    assert keyfold(*command).records == [({"n": 1}, {"n": 1}), ({"n": 1}, None)]
    produce(("text", None))
    errors = keyfold(*command, status=3).stderr
    assert f"{topic}[" in errors and "does not tell which row to delete (Kafka key text)" in errors


def test_a_missing_topic_is_named(pipeline, topic):
    assert f"source topic {topic} does not exist" in keyfold("run", pipeline(), status=1).stderr


@pytest.mark.parametrize("key", ["a", "b"], ids=["same-partition", "unread-partition"])
def test_offsets_that_are_gone_are_refused(produce, pipeline, broker, topic, key):
    produce(*[("a", {"v": number}) for number in range(5)])
    command = ["run", pipeline(), "--output", "jsonl", "--until-caught-up", "--state-dir", "state"]
    assert len(keyfold(*command).records) == 5
    produce(*[(key, {"v": number}) for number in range(5, 9)])
    broker.administer("expire", topic)
    errors = keyfold(*command, status=1).stderr
    assert "expired" in errors and "--rebuild" in errors


def test_a_partition_that_is_added_is_read(broker, topic, produce, pipeline, start):
    produce(("a", {"v": 1}))
    running = start("run", pipeline(), "--output", "jsonl")
    running.wait_for_records(1)
    broker.administer("grow", topic)
    broker.kcat("-P", "-t", topic, "-p", 4, "-K", "\t", stdin='b\t{"v":2}\n')
    running.wait_for_records(2)
    assert running.stop().records == [("a", {"v": 1}), ("b", {"v": 2})]
