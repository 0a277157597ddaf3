"""Whole-run comparisons. Start it through perf/compare."""

import argparse
from collections.abc import Callable, Iterator

import cluster
import dataflow
import debezium
import documents
import feed
import files
import join
import large
import live
import postgres
import queries
import release
import report
import scaling
import spill
import spilled_updates
import state
import topics
import versions

COMPARISONS: dict[str, Callable[[int], Iterator[report.Result]]] = {
    "feed": feed.to_null,
    "kafka": feed.to_kafka,
    "coalesce": feed.coalesced,
    "csv": files.csv_files,
    "avro": files.avro_files,
    "compressed": feed.compressed,
    "keys": feed.key_spread,
    "memory": feed.memory,
    "versions": versions.cost,
    "expiry": versions.memory,
    "join": join.to_null,
    "release": release.against_the_first,
    "flink": join.against_flink,
    "dataflow": dataflow.against_both,
    "source": topics.against_a_bare_consumer,
    "topics": topics.against_peers,
    "nested": documents.nested,
    "nexmark": documents.nexmark,
    "query": queries.suite,
    "postgres": postgres.against_its_tools,
    "debezium": debezium.against_a_bare_consumer,
    "backfill": state.backfill,
    "restore": state.restore,
    "folder": state.folder_size,
    "spill": spill.joined_rows,
    "updates": spilled_updates.against_kafka_streams,
    "steps": spill.postgres_steps,
    "pauses": spill.pauses,
    "cluster": cluster.backfill,
    "cluster-join": cluster.against_kafka_streams,
    "takeover": cluster.takeovers,
    "slices": cluster.shares,
    "latency": live.latency,
    "idle": live.idle,
    "churn": live.churn,
    "large": large.proportion,
    "workers": scaling.many_workers,
    "scaling": scaling.estimate,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="perf/compare", epilog="To compare with a commit instead, see perf/compare --against COMMIT --help."
    )
    parser.add_argument("names", nargs="*", metavar="COMPARISON", help=", ".join(COMPARISONS))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--publish", action="store_true", help="put the latest results into docs/performance.md")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(COMPARISONS):
        parser.error(f"unknown comparison: {', '.join(unknown)}")
    print(report.HEADER, end="")
    for name in arguments.names or COMPARISONS:
        results = list(COMPARISONS[name](arguments.runs))
        print("".join(result.row() for result in results), end="", flush=True)
        report.save(name, results)
    report.write(report.load(list(COMPARISONS)), arguments.publish)


if __name__ == "__main__":
    main()
