import os
import random
import ssl
import subprocess
from pathlib import Path

import pytest
from event_server import Answer
from harness import ROOT, event, generate, keyfold
from model import Model, Node, Table

A, B, C = ({"id": name} for name in "abc")
NO_MORE = Answer(status=204)


@pytest.mark.run_in("asan", "tsan")
def test_a_cut_event_is_dropped_and_the_next_reset_sends_only_differences(serve):
    first = "retry: 10\nid: 1\n" + event("reset", [A, B]) + "id: 2\n" + event("add", C)[:-1]
    server = serve(Answer(first), Answer(event("reset", [A])), NO_MORE)
    result = keyfold("feed", server.url, "--header", "x-api-key: sesame", "--workers", 1)
    assert result.records == [("a", A), ("b", B), ("b", None)]
    assert server.header("Last-Event-ID") == [None, "1", "1"]
    assert set(server.header("Accept")) == {"text/event-stream"} and set(server.header("x-api-key")) == {"sesame"}


def test_it_waits_as_long_as_it_is_told_and_backs_off(serve):
    busy = Answer(status=503)
    server = serve(Answer("retry: 100\n\n"), busy, busy, Answer(status=429, headers={"Retry-After": "2"}), NO_MORE)
    assert "HTTP 503; reconnecting" in keyfold("feed", server.url).stderr
    times = [at for at, _ in server.requests]
    assert all(later - at >= least for at, later, least in zip(times, times[1:], [0.1, 0.2, 0.4, 2], strict=False))


@pytest.mark.run_in("tsan")
def test_a_stalled_stream_is_reconnected(serve):
    server = serve(Answer(event("add", A), stays_open=True), Answer(event("add", B)), NO_MORE)
    result = keyfold("feed", server.url, "--stall-timeout", "500ms", "--workers", 1)
    assert result.records == [("a", A), ("b", B)] and "nothing came for 500 ms" in result.stderr


@pytest.mark.run_in("asan")
@pytest.mark.parametrize("status", [401, 403, 404, 406])
def test_a_refusal_stops_with_the_bodys_message_and_without_secrets(serve, status):
    server = serve(Answer("the keys sesame1 and sesame2 are unknown", status))
    url = server.url.replace("//", "//user:sesame3@") + "?api_key=sesame1"
    result = keyfold("feed", url, "--header", "Authorization: Bearer sesame2", status=1)
    assert f"{server.url}: HTTP {status}: the keys *** and *** are unknown" in result.stderr
    assert "sesame" not in result.stderr and len(server.requests) == 1


@pytest.mark.run_in("asan")
def test_headers_follow_a_redirect_only_within_their_origin(serve):
    other = serve(Answer(event("add", A), stays_open=True))
    first = serve(
        Answer(status=307, headers={"Location": "/moved"}), Answer(status=302, headers={"Location": other.url})
    )
    url = first.url.replace("//", "//user:sesame@")
    assert keyfold("feed", url, "--header", "x-api-key: sesame", "--until-caught-up").records == [("a", A)]
    assert first.header("x-api-key") == ["sesame", "sesame"]
    assert other.header("x-api-key") == other.header("Authorization") == [None]


def test_a_header_cannot_hold_another():
    assert "control character" in keyfold("feed", "http://127.0.0.1/", "--header", "a: b\r\nc: d", status=2).stderr


@pytest.mark.run_in("asan")
def test_tls_is_verified(serve):
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key"]
    subprocess.run(["openssl", "req", "-x509", *key, *subject, "-out", "cert"], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert", "key")
    command = ["feed", serve(Answer(event("add", A), stays_open=True), tls=context).url, "--until-caught-up"]
    assert "certificate" in keyfold(*command, status=1).stderr
    assert keyfold(*command, env=os.environ | {"SSL_CERT_FILE": "cert"}).records == [("a", A)]


@pytest.mark.run_in("asan", "tsan")
def test_files_then_a_url_are_one_stream_and_resume_at_the_url(serve, write):
    write("captures/1.sse", event("reset", [A, B]))
    server = serve(Answer("id: 7\n" + event("reset", [A])), NO_MORE, Answer(event("add", C)), NO_MORE)
    command = ["feed", "captures", server.url, "--state-dir", "state", "--archive", "captures", "--workers", 1]
    assert keyfold(*command).records == [("a", A), ("b", B), ("b", None)]
    assert keyfold(*command).records == [("c", C)]
    assert server.header("Last-Event-ID")[2] == "7"


@pytest.mark.run_in("asan", "tsan")
def test_the_archive_rotates_and_replays_the_same(serve):
    text = generate("in", "predictions", "--sse", "--events", 3000, "--keys", 100, "--removes", 0.2).read_text()
    server = serve(Answer(text[:700_001]), Answer(event("reset", []) + text), NO_MORE)
    live = keyfold("feed", server.url, "--archive", "saved", "--archive-size", "200K")
    assert len(list(Path("saved").glob("feed-*.sse.zst"))) > 3
    assert keyfold("feed", "saved").histories == live.histories


@pytest.mark.parametrize("state", [[], ["--state-dir", "state"]], ids=["plain", "transactional"])
def test_the_live_transit_example_survives_dropped_connections_and_a_broker_restart(
    serve, start, write, broker, topic, state
):
    shape = ["--sse", "--related", "--events", 1500, "--keys", 60, "--removes", 0.1, "--reset-every", 250]
    parts = [
        "event: reset" + part for part in generate("in", "predictions", *shape).read_text().split("event: reset")[1:]
    ]
    rng = random.Random(1)
    parts = [part[: rng.randrange(len(part) // 2, len(part))] for part in parts]

    def with_restart(part):
        yield part[: len(part) // 2]
        broker.restart()
        yield part[len(part) // 2 :]

    final = event("add", {"id": "last", "type": "prediction"})
    answers = [Answer(with_restart(part) if number == 2 else part) for number, part in enumerate(parts)]
    server = serve(*answers, Answer(final, stays_open=True))
    pipeline = (ROOT / "examples/transit/live.toml").read_text().replace('topic = "predictions"', f'topic = "{topic}"')
    environment = os.environ | {"STREAM_URL": server.url, "API_KEY": "sesame"}
    flags = ["--brokers", broker.address, "--partitions", 3, "--stall-timeout", "5m", *state]
    running = start("run", write("live.toml", pipeline), *flags, env=environment)
    running.wait_until(lambda: len(server.requests) > len(parts) and (topic, "last") in broker.histories(topic), 120)
    running.stop()

    tables = {
        name: Table(is_text=True, drop=["id", "type", "relationships"]) for name in ("prediction", "stop", "trip")
    }
    joins = [Node(name, [], name, ["id"], [f"relationships.{name}.data.id"]) for name in ("stop", "trip")]
    model = Model(tables, {topic: Node("prediction", joins)})
    for whole in [block for part in [*parts, final] for block in part.split("\n\n")[:-1]]:
        model.apply_event(whole)
    assert broker.histories(topic) == model.histories


@pytest.mark.run_in("asan")
def test_a_json_document_is_not_taken_for_a_stream(serve):
    result = keyfold("feed", serve(Answer('{"id":"a"}\n{"id":"b"}\n')).url, "--until-caught-up", status=1)
    assert "is not an event stream" in result.stderr and result.records == []


@pytest.mark.run_in("asan")
def test_an_empty_event_does_not_count_as_caught_up(serve):
    server = serve(Answer("retry: 1\ndata:\n\n"), Answer(event("reset", [A]), stays_open=True))
    assert keyfold("feed", server.url, "--until-caught-up").records == [("a", A)]


def test_a_proxy_that_wants_a_login_is_not_asked_again(serve):
    proxy = serve(Answer(status=503), Answer(status=407))
    settings = os.environ | {"https_proxy": proxy.url.removesuffix("/stream"), "no_proxy": "", "NO_PROXY": ""}
    result = keyfold("feed", proxy.url.replace("http:", "https:"), status=1, env=settings, timeout=20)
    assert "the proxy refuses" in result.stderr and "407" in result.stderr
    assert len(proxy.requests) == 2


@pytest.mark.parametrize("line", [": last event: remove", "id: event: remove", "note: event: reset"])
def test_free_text_that_ends_like_an_event_is_not_a_cut(serve, line):
    server = serve(Answer(f'data: {{"id":"a"}}\n\n{line}\ndata: {{"id":"b"}}\n\n'), NO_MORE)
    assert keyfold("feed", server.url, "--workers", 1).records == [("a", A), ("b", B)]
