"""Instances of one cluster, each with a folder and a metrics port of its own."""

import re
import signal
import urllib.error
import urllib.request

from harness import free_address, get, keyfold, wait_until


def is_ready(instance):
    try:
        with urllib.request.urlopen(f"http://{instance.metrics}/ready", timeout=10) as response:
            return response.status == 200
    except urllib.error.HTTPError as error:
        assert error.code == 503
    except OSError:
        pass
    return False


def figures(instance, name, **labels):
    """A metric's value by slice."""
    wanted = [f'{label}="{value}"' for label, value in labels.items()]
    samples = re.findall(
        rf'^keyfold_{name}{{(.*)slice="(\d+)"}} (\S+)', get(instance.metrics, "/metrics"), re.MULTILINE
    )
    return {int(number): float(value) for rest, number, value in samples if all(each in rest for each in wanted)}


def owned(instance):
    return {number for number, value in figures(instance, "slice_owned").items() if value}


def kill(instance):
    instance.process.kill()
    instance.wait(status=-signal.SIGKILL)


class Cluster:
    def __init__(self, start, broker, name, *flags, slices=1):
        self.start, self.broker, self.name, self.slices = start, broker, name, slices
        self.place = ["p.toml", "--brokers", broker.address, "--name", name]
        self.flags = ["--cluster", "--slices", slices, "-X", "session.timeout.ms=3000", *flags]

    def command(self, folder, *flags):
        return ["run", *self.place, *self.flags, "--state-dir", folder, *flags]

    def run(self, folder, *flags, **options):
        return keyfold(*self.command(folder, *flags), timeout=180, **options)

    def add(self, folder, *flags, **options):
        address = free_address()
        instance = self.start(*self.command(folder, "--metrics", address, *flags), **options)
        instance.metrics, instance.folder = address, folder
        return instance

    def settle(self, *instances):
        """Waits until they own every slice between them, evenly, and are ready."""

        def is_settled():
            assert all(each.process.poll() is None for each in instances), [each.err.read_text() for each in instances]
            shares = list(map(owned, instances))
            return (
                sorted(number for share in shares for number in share) == list(range(self.slices))
                and max(map(len, shares)) <= -(-self.slices // len(instances))
                and all(map(is_ready, instances))
            )

        wait_until(is_settled, 120, 0.1)

    def status(self):
        return keyfold("status", *self.place).stdout
