"""How long keyfold waits before it connects to PostgreSQL again."""

import re
import time

LASTING_SECONDS = 2  # A session that outlasts this starts the delays afresh.


def test_the_delay_doubles_while_sessions_fail_soon_after_connecting(postgres, start):
    postgres.run("CREATE TABLE t (id int PRIMARY KEY)")
    running = start("run", postgres.pipeline('[table.t]\n[[view]]\ntopic = "t"\nfrom = "t"\n'), "--state-dir", "state")
    running.wait_until(postgres.is_streaming)

    def delays():
        return [int(ms) / 1000 for ms in re.findall(r"reconnecting in (\d+) ms", running.err.read_text())]

    def stream_row(number):
        """This shows that a session has connected: one that cannot connect backs off in any case."""
        postgres.run(f"INSERT INTO t VALUES ({number})")
        running.wait_for_records(number)

    def cut():
        """The delay announced, and the earliest moment that the next session may begin."""
        count, before = len(delays()), time.monotonic()
        postgres.cut_connection()
        delay = running.wait_until(lambda: delays()[count:])[0]
        return delay, before + delay

    stream_row(1)
    least, (_, earliest) = 0.1, cut()
    for number in range(2, 5):
        stream_row(number)
        assert time.monotonic() >= earliest
        began, (delay, earliest) = earliest, cut()
        # On a slow machine the session may really have lasted.
        least = 2 * least if time.monotonic() - began < LASTING_SECONDS else 0.1
        assert delay >= least, delays()

    stream_row(5)
    time.sleep(LASTING_SECONDS + 0.1)
    assert cut()[0] < 0.2, delays()
    stream_row(6)
    assert sorted(row["id"] for _, row in running.stop().records) == [1, 2, 3, 4, 5, 6]
