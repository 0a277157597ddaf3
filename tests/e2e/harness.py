"""Runs the keyfold binary under test, and reads what it printed."""

import json
import os
import signal
import socket
import subprocess
import time
import urllib.request
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KEYFOLD_BUILD", ROOT / "build")).resolve()
KEYFOLD = BUILD / "keyfold"
PRESET = "release" if BUILD.name == "build" else BUILD.name
IS_SANITIZED = PRESET in ("asan", "tsan")
# More seeds for a longer search: KEYFOLD_SEEDS=2000 tools/test release
SEEDS = range(int(os.environ.get("KEYFOLD_SEEDS", 8 if IS_SANITIZED else 48)))


def with_cache(size_bytes, **settings):
    """An environment in which state spills past this size. None is the usual one."""
    return os.environ | settings | ({} if size_bytes is None else {"KEYFOLD_CACHE_BYTES": str(size_bytes)})


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def lines(*values):
    return "".join(compact(value) + "\n" for value in values)


def event(name, data):
    return f"event: {name}\ndata: {compact(data)}\n\n"


def histories(output):
    """Each (topic, key)'s values in order, as the exact text printed. None is a tombstone."""
    found = defaultdict(list)
    decoder = json.JSONDecoder()
    for line in output.split("\n")[:-1]:
        head, _, rest = line.partition(',"key":')
        key, end = decoder.raw_decode(rest)
        value = rest[end + len(',"value":') : -1]
        json.loads(value)
        topic = json.loads(head + "}")["topic"]
        found[topic, key if isinstance(key, str) else rest[:end]].append(None if value == "null" else value)
    return dict(found)


class Result:
    def __init__(self, status, stdout, stderr):
        self.status = status
        self.stdout = stdout.decode()
        self.stderr = stderr.decode(errors="replace")
        assert "Sanitizer" not in self.stderr and "runtime error:" not in self.stderr, self.stderr

    @property
    def histories(self):
        return histories(self.stdout)

    @property
    def records(self):
        """(key, value) pairs, parsed, in the order printed."""
        parsed = [json.loads(line) for line in self.stdout.split("\n")[:-1]]
        return [(record["key"], record["value"]) for record in parsed]


def keyfold(*args, status=0, stdin=b"", timeout=60, **options):
    data = stdin.encode() if isinstance(stdin, str) else stdin
    command = [KEYFOLD, *map(str, args)]
    done = subprocess.run(command, input=data, capture_output=True, timeout=timeout, check=False, **options)
    result = Result(done.returncode, done.stdout, done.stderr)
    assert result.status in (status if isinstance(status, tuple) else [status]), result.stderr
    return result


def generate(path, *args):
    with open(path, "wb") as output:
        subprocess.run([BUILD / "keyfold-generate", *map(str, args)], stdout=output, check=True)
    return Path(path)


def run_tool(name, *args):
    """The last line that one of the project's scripts prints."""
    return subprocess.check_output([ROOT / "tools" / name, *args], text=True).strip().rpartition("\n")[2]


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def get(address, route):
    with suppress(OSError), urllib.request.urlopen(f"http://{address}{route}", timeout=10) as response:
        return response.read().decode()
    return ""


def wait_until(condition, timeout=30, pause=0.01):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(pause)
    return value


class Running:
    """A keyfold process in the background, with its output in files."""

    def __init__(self, folder, args, **options):
        folder.mkdir()
        self.out, self.err = folder / "stdout", folder / "stderr"
        with self.out.open("wb") as out, self.err.open("wb") as err:
            command = [KEYFOLD, *map(str, args)]
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=out, stderr=err, **options)

    def write(self, text):
        self.process.stdin.write(text.encode() if isinstance(text, str) else text)
        self.process.stdin.flush()

    def wait_until(self, condition, timeout=30):
        def check():
            has_ended = self.process.poll() is not None
            value = condition()
            assert value or not has_ended, self.err.read_text()
            return value

        return wait_until(check, timeout)

    def wait_for_records(self, count):
        self.wait_until(lambda: self.out.read_bytes().count(b"\n") >= count)

    def wait_for_log(self, text):
        self.wait_until(lambda: text in self.err.read_text())

    @contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def thread_names(self):
        names = set()
        for path in Path(f"/proc/{self.process.pid}/task").glob("*/comm"):
            with suppress(OSError):
                names.add(path.read_text().strip())
        return names

    def status_figure(self, name):
        """A figure of /proc/PID/status in bytes, such as RssAnon."""
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split(name + ":")[1].split()[0]) << 10

    def wait(self, status=0, timeout=120):
        self.process.wait(timeout)
        result = Result(self.process.returncode, self.out.read_bytes(), self.err.read_bytes())
        assert result.status == status, result.stderr
        return result

    def stop(self):
        self.process.terminate()
        return self.wait()
