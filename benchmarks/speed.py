"""The table of docs/performance.md: stream-dq beside Splink, on the reference workload.

    python -m benchmarks.speed [RECORDS] [--folder DIR]

It starts its own servers. Each step's figures are kept in DIR/figures.json, and a later run with
the same DIR does only the steps that are missing.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import dedupe, hot_keys, kafka_throughput, latency, web
from stream_dq.files.changes import read_changes
from stream_dq.learn.sample import write_workload

WORKER_COUNTS = (1, 2, 4)


def splink(folder, count):
    command = [sys.executable, "-m", "benchmarks.splink_baseline", folder]
    return json.loads(subprocess.check_output(command).splitlines()[-1])


def newcomers(folder, count, seed):
    """A file of further customers, with duplicates among them and ids of their own."""
    write_workload(count, folder / "new", seed)
    file = folder / "new/records.csv"
    with file.open(newline="") as stream:
        header, *rows = csv.reader(stream)
    with file.open("w", newline="") as stream:
        csv.writer(stream).writerows([header, *([f"{seed}{id}", *rest] for id, *rest in rows)])
    return file


def streaming(folder, count):
    """Everything after the first load runs on the state that it leaves."""
    measure = kafka_throughput.measure
    with kafka_throughput.deployment(folder / "out/spec.toml") as (pipeline, servers):
        figures = {"load": measure(pipeline, servers, folder / "records.csv", count, 2)}
        print(json.dumps(figures), file=sys.stderr)
        changes = list(read_changes([newcomers(folder, 32_000, seed=10)]))
        figures |= latency.through_the_api(pipeline.state, changes[:2_000])
        with kafka_throughput.running_workers(pipeline, 2):
            figures["kafka"] = latency.through_kafka(pipeline, changes[2_000:])
        for workers in WORKER_COUNTS:
            file = newcomers(folder, count // 20, seed=10 + workers)
            figures[f"{workers} workers"] = measure(pipeline, servers, file, count // 20, workers)
        print(json.dumps(figures), file=sys.stderr, flush=True)
        web.measure(pipeline.state, None)
    return figures


STEPS = {
    "splink": splink,
    "dedupe": lambda folder, _: dedupe.measure(folder, folder / "out"),
    "streaming": streaming,
    "hot keys": lambda *_: hot_keys.relative_rates(),
}


def table(figures):
    """Each measure, its figure, and its target as a bound."""
    rival, batch, stream = figures["splink"], figures["dedupe"], figures["streaming"]
    load, cpu = stream["load"], stream["load"]["cpu_us"]
    slowing = load["last_tenth_per_second"] / load["first_tenth_per_second"]
    return [
        ("`dedupe` without a spec, s", batch["seconds"], "<=", 3 * rival["batch_seconds"]),
        ("its memory, GB", batch["peak_gb"], "<=", 3),
        ("its pairwise F1", batch["f1"], ">=", 0.97),
        ("Kafka to Kafka, a second", load["per_second"], ">=", 5 * rival["new_records_per_second"]),
        ("upsert, median ms", stream["upsert"]["p50_ms"], "<=", rival["one_new_record_ms"] / 100),
        ("search, p99 ms", stream["search"]["p99_ms"], "<=", 5),
        ("produce to subscriber, p50 ms", stream["kafka"]["p50_ms"], "<=", 40),
        ("produce to subscriber, p99 ms", stream["kafka"]["p99_ms"], "<=", 100),
        ("rate of the last tenth, against the first", slowing, ">=", 0.8),
        ("Redis, bytes a record", load["redis_bytes"] / load["records"], "<=", 1000),
        ("a worker's memory, MB", max(load["worker_mb_by_quarter"]), "<=", 500),
        ("Redis's CPU, against workers'", cpu["redis"] / cpu["workers"], "<=", 0.2),
        ("retried, with four workers", stream["4 workers"]["retried"], "<=", 0.1),
        *((f"{case}, of usual", rate, ">=", 0.25) for case, rate in figures["hot keys"].items()),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("records", type=int, nargs="?", default=1_000_000)
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        kept = folder / "figures.json"
        figures = json.loads(kept.read_text()) if kept.exists() else {}
        if not (folder / "truth.csv").exists():
            write_workload(arguments.records, folder, seed=1)
        for name in [name for name in STEPS if name not in figures]:
            print(f"Measuring {name}", file=sys.stderr, flush=True)
            figures[name] = STEPS[name](folder, arguments.records)
            kept.write_text(json.dumps(figures, indent=2))
    print(json.dumps(figures, indent=2))
    print("| Measure | Figure | Target | |\n|---|--:|--:|---|")
    for measure, figure, sign, bound in table(figures):
        met = figure <= bound if sign == "<=" else figure >= bound
        print(f"| {measure} | {figure:,.4g} | {sign} {bound:,.4g} | {'met' if met else 'missed'} |")


if __name__ == "__main__":
    main()
