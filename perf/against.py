"""The working tree beside a commit. Start it through perf/compare --against."""

import argparse
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import builds
import join
import large
from feed import EVENTS, NULL
from measure import ROOT, WORK, Command, fresh_folder, in_turns, keyfold, predictions, require_equal, run
from report import HEADER, Result, rates

CHECKED_EVENTS = EVENTS // 10
LEGEND = """
Each ratio is the working tree over the commit: above 1 is faster for a rate, and larger for memory.
It is the median of {runs} pairs of runs, with the middle half of them in brackets."""


def feed_of(events: int) -> Command:
    return ["feed", predictions(events)]


def join_of(events: int) -> Command:
    rows = events // 10
    # The generator's defaults are the full size, which the other comparisons may have made already.
    flags = [] if events == EVENTS else ["--rows", str(rows), "--updates", str(events - 2 * rows)]
    return ["run", join.pipeline("prices", *flags)]


def transaction_of(events: int) -> Command:
    return large.transaction(WORK / "transaction.jsonl", events)


@dataclass
class Workload:
    title: str
    prepare: Callable[[int], Command]
    flags: Command = ()
    keeps_state: bool = False

    def fresh_flags(self) -> Command:
        return [*self.flags, "--state-dir", fresh_folder("state")] if self.keeps_state else self.flags


WORKLOADS = {
    "feed-null": Workload("Feed, null output", feed_of),
    "feed-coalesce": Workload("Feed, `--coalesce all`", feed_of, ["--coalesce", "all"]),
    "feed-state": Workload("Feed with `--state-dir`", feed_of, keeps_state=True),
    "join-null": Workload("Join, null output", join_of),
    "join-coalesce": Workload("Join, `--coalesce all`", join_of, ["--coalesce", "all"]),
    "join-transaction": Workload("Join of one transaction", transaction_of),
    "join-state": Workload("Join with `--state-dir`", join_of, keeps_state=True),
}


def histories(binary: Path, command: Command) -> dict[str, list[str]]:
    """Each key's values in order, as printed. The order across keys is free."""
    found = defaultdict(list)
    for line in run([binary, *command, "--workers", 2, "--partitions", 4, "--quiet"]).splitlines():
        place, _, value = line.partition(',"value":')
        found[place].append(value)
    return dict(found)


def require_same_output(workload: Workload, ours: Path, theirs: Path) -> None:
    command = workload.prepare(CHECKED_EVENTS)
    found, expected = (histories(binary, [*command, *workload.fresh_flags()]) for binary in (ours, theirs))
    if not expected:
        raise SystemExit(f"{workload.title}: the commit printed nothing")
    for place in expected | found:
        require_equal(f"{workload.title}: the records of {place}", found.get(place), expected.get(place))


def paired_ratio(ours: Sequence[float], theirs: Sequence[float]) -> str:
    """Pair by pair, since the machine's speed drifts more between rounds than within one."""
    ratios = [our / their for our, their in zip(ours, theirs, strict=True)]
    low, middle, high = statistics.quantiles(ratios, method="inclusive")
    return f"{middle:.2f}x ({low:.2f} to {high:.2f})"


def compare(workload: Workload, ours: Path, theirs: Path, commit: str, runs: int) -> Iterator[Result]:
    require_same_output(workload, ours, theirs)
    command = workload.prepare(EVENTS)

    def rate_and_peak(binary: Path) -> tuple[float, float]:
        flags = workload.fresh_flags()
        start = time.perf_counter()
        report = keyfold(*command, *flags, *NULL, binary=binary)
        seconds = time.perf_counter() - start
        require_equal("the records read", report["read"], EVENTS)
        return EVENTS / seconds, report["peak_resident_bytes"]

    figures = in_turns({"ours": partial(rate_and_peak, ours), "theirs": partial(rate_and_peak, theirs)}, runs)
    speeds = [[rate for rate, _ in each] for each in figures.values()]
    peaks = [[peak for _, peak in each] for each in figures.values()]
    our_rate, their_rate = map(statistics.median, speeds)
    yield replace(rates(workload.title, commit, our_rate, their_rate), ratio=paired_ratio(*speeds))
    our_peak, their_peak = (f"{statistics.median(each) / 1e6:.0f} MB" for each in peaks)
    yield Result(f"{workload.title}: peak memory", commit, our_peak, their_peak, paired_ratio(*peaks))


def main() -> None:
    choices = {name: [name] for name in WORKLOADS}
    for name in WORKLOADS:
        choices.setdefault(name.partition("-")[0], []).append(name)
    parser = argparse.ArgumentParser(prog="perf/compare")
    parser.add_argument("--against", required=True, metavar="COMMIT")
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=f"{', '.join(choices)} (default: all)")
    parser.add_argument("--runs", type=int, default=15, help="of each binary (default: %(default)s)")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.names) - set(choices):
        parser.error(f"unknown workload: {', '.join(sorted(unknown))}; choose from {', '.join(choices)}")
    if arguments.runs < 2:
        parser.error("--runs must be at least 2")
    commit = builds.full_hash(arguments.against)
    ours, theirs = builds.built(ROOT), builds.built(builds.unpacked(commit))
    print(HEADER, end="")
    for name in dict.fromkeys(name for chosen in arguments.names or WORKLOADS for name in choices[chosen]):
        for result in compare(WORKLOADS[name], ours, theirs, commit[:7], arguments.runs):
            print(result.row(), end="", flush=True)
    print(LEGEND.format(runs=arguments.runs))


if __name__ == "__main__":
    main()
