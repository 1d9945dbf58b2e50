"""Checks that a file gives the same result through Kafka, two workers and Redis as with `dedupe`.

    python -m benchmarks.stream_equals_batch FILE [--spec SPEC]

Without a spec, `init` infers one. It starts its own servers, and exits with 1 on any difference.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from stream_dq.files.reading import open_table
from tests.services import KafkaServer, RedisServer
from tests.services.pipeline import STREAM_DQ, Pipeline

WORKERS = 2


def compare(pipeline, file, out):
    """Counts of what was compared, and of each kind of difference."""
    pipeline.create_topics(partitions=6, output_partitions=3)
    workers = pipeline.start_workers(WORKERS)
    pipeline.run("load", file)
    pipeline.settle(timeout=3600)
    shares = [round(worker.metric("stream_dq_records_total")) for worker in workers]
    streamed, orphans = streamed_result(pipeline)
    batch = batch_result(pipeline, file, out)
    ids = Counter(
        dict(m.headers())["event_id"] for t in ("golden", "membership") for m in pipeline.read(t)
    )
    sizes = {"records": sum(map(len, batch)), "clusters": len(batch), "records by worker": shares}
    return sizes, {
        "clusters on one side only": len(streamed.keys() ^ batch.keys()),
        "golden records that differ": sum(streamed[c] != batch[c] for c in streamed if c in batch),
        "golden records without members": orphans,
        "events seen twice": ids.total() - len(ids),
    }


def streamed_result(pipeline):
    """Each cluster, as a set of records, with its golden values."""
    members = defaultdict(set)
    for event in pipeline.table("membership").values():
        members[event["cluster_id"]].add((event["source"], event["id"]))
    golden = pipeline.table("golden")
    result = {frozenset(refs): golden.get(id, {}).get("values") for id, refs in members.items()}
    return result, len(golden.keys() - members.keys())


def batch_result(pipeline, file, out):
    spec = pipeline.environment["STREAM_DQ_SPEC"]
    environment = {k: v for k, v in pipeline.environment.items() if not k.startswith("STREAM_DQ_")}
    command = [*STREAM_DQ, "dedupe", file, "--spec", spec, "--out", out]
    subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
    # Without a source column, `dedupe` calls the source after the file and `load` after the spec.
    sources = list(pipeline.spec.sources) or ["records"]
    members = defaultdict(set)
    for row in read_rows(out / "clusters.csv"):
        members[row["cluster_id"]].add((row["source"] if sources[1:] else sources[0], row["id"]))
    return {
        frozenset(members[row["cluster_id"]]): {c: row[c] for c in pipeline.spec.columns if row[c]}
        for row in read_rows(out / "golden.csv")
    }


def read_rows(path):
    with open_table(path) as table:
        return [row.fields for row in table]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--spec", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, RedisServer() as redis, KafkaServer() as kafka:
        spec = arguments.spec or Path(scratch, "spec.toml")
        if not arguments.spec:
            subprocess.run([*STREAM_DQ, "init", arguments.file, "--spec", spec], check=True)
        with Pipeline(spec, kafka.brokers, redis.url) as pipeline:
            sizes, differences = compare(pipeline, arguments.file, Path(scratch, "out"))
    for name, value in (sizes | differences).items():
        print(f"{name:32} {value}")
    sys.exit(any(differences.values()))


if __name__ == "__main__":
    main()
