import json
import subprocess

import pytest
from harness import event, free_address, get, keyfold


@pytest.mark.run_in("asan", "tsan")
def test_the_figures_are_right_and_promtool_accepts_them(start, write, broker, topic):
    address = free_address()
    text = event("reset", [{"id": 1}, {"id": 2}]) + event("remove", {"id": 1}) + event("add", {})
    write("in", text)
    write(
        "p.toml",
        f'[[source]]\nname = "a \\"b\\"\\n"\nfiles = "in"\n[table.t]\n[[view]]\ntopic = "{topic}"\nfrom = "t"\n',
    )
    running = start(
        "run", "p.toml", "--follow", "--on-error", "skip", "--brokers", broker.address, "--metrics", address
    )
    running.wait_until(lambda: "keyfold_delivery_latency_seconds_count 3" in get(address, "/metrics"))

    page = get(address, "/metrics")
    subprocess.run(["promtool", "check", "metrics"], input=page, text=True, check=True)
    figures = {
        name: float(value) for name, value in (line.rsplit(" ", 1) for line in page.splitlines() if line[0] != "#")
    }
    source = '{source="a \\"b\\"\\n"}'
    expected = {
        f"keyfold_source_records_total{source}": 3,
        f"keyfold_source_bytes_total{source}": len(text),
        f"keyfold_source_bad_records_total{source}": 1,
        f"keyfold_source_lag_bytes{source}": 0,
        'keyfold_table_keys{table="t"}': 1,
        f'keyfold_topic_records_total{{topic="{topic}",kind="upsert"}}': 2,
        f'keyfold_topic_records_total{{topic="{topic}",kind="tombstone"}}': 1,
    }
    assert {name: figures[name] for name in expected} == expected
    assert figures['keyfold_stage_seconds_total{stage="decode"}'] > 0
    assert "keyfold_caught_up 1" in get(address, "/health")

    listening = [line.split() for line in subprocess.check_output(["ss", "-Hltnp"], text=True).splitlines()]
    assert [fields[3] for fields in listening if f"pid={running.process.pid}," in fields[-1]] == [address]
    assert "cannot listen" in keyfold("feed", "-", "--metrics", address, status=1).stderr
    running.stop()


@pytest.mark.parametrize("address", ["9464", ":9464", "127.0.0.1:x"])
def test_the_address_must_be_whole(address):
    assert "--metrics" in keyfold("feed", "-", "--metrics", address, status=2).stderr


@pytest.mark.run_in("asan")
def test_json_logs():
    result = keyfold("feed", "-", "--log-format", "json", stdin=b'{"id":1}\n{"id":"\xff"}\n', status=3)
    entries = [json.loads(line) for line in result.stderr.splitlines()]
    assert [(entry["level"], entry.get("place")) for entry in entries] == [("error", "stdin:2"), ("info", None)]
    assert "invalid UTF-8" in entries[0]["message"] and entries[0]["time"].endswith("Z")
