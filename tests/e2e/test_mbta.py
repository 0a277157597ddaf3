import pytest
from harness import event, keyfold

STOP = {"attributes": {"name": "Elm Sq"}, "id": "1", "type": "stop"}


@pytest.mark.run_in("asan", "tsan")
def test_one_file_is_followed_into_kafka_and_bad_events_are_skipped(broker, topic, write, start):
    running = start(
        "mbta", "-f", write("in.log", event("reset", [STOP])), "-t", topic, "-p", 2, "--kafka-addr", broker.address
    )
    running.wait_until(lambda: topic in broker.kcat("-L") and broker.read(topic))
    with open("in.log", "a") as file:
        file.write("event: update\ndata: {oops}\n\n" + event("remove", {"id": "1", "type": "stop"}))
    running.wait_until(lambda: len(broker.read(topic)) == 2)
    assert "in.log:5:" in running.stop().stderr
    assert broker.histories(topic) == {(topic, "1"): ['{"attributes":{"name":"Elm Sq"}}', None]}
    assert broker.partition_count(topic) == 2


@pytest.mark.run_in("asan")
def test_rows_of_the_config_file_that_share_a_topic_are_sources_of_one_table(write):
    write(
        "c.csv",
        "# topic,api,type,id,partitions,heartbeat\r\n"
        ',stops,,,,\r\n\r\nall,trips,route,1,1,50ms\r\n"all",trips,route,2,,\r\n',
    )
    write("workspace/mbta-stops.log", event("reset", [STOP]))
    write("workspace/mbta-trips-route-1.log", event("reset", [{"id": "a"}]))
    write("workspace/mbta-trips-route-2.log", event("reset", [{"id": "b"}]) + event("reset", []))
    assert keyfold("mbta", "-c", "c.csv", "-e", "--output", "jsonl").histories == {
        ("mbta-stops", "1"): ['{"attributes":{"name":"Elm Sq"}}'],
        ("all", "a"): ["{}"],
        ("all", "b"): ["{}", None],
    }


@pytest.mark.run_in("asan")
def test_mistakes_are_named(write, broker, topic):
    assert "c.csv:2: expected 6" in keyfold("mbta", "-c", write("c.csv", "#\na;b;c\n"), status=2).stderr
    assert "--topic-name" in keyfold("mbta", "-f", "in.log", status=2).stderr
    flags = ["-f", write("in.log", ""), "-t", topic, "-e", "-d", "--kafka-addr", broker.address]
    assert "does not exist" in keyfold("mbta", *flags, status=1).stderr
