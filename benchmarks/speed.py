"""The table of docs/performance.md: stream-dq beside Splink, on the reference workload.

    python -m benchmarks.speed [RECORDS] [--folder DIR]

It starts its own servers. Each step's figures are kept in DIR/figures.json, and a later run with
the same DIR does only the steps that are missing.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import dedupe, hot_keys, kafka_throughput, latency, web
from stream_dq.files.changes import read_changes
from stream_dq.learn.sample import write_workload

WORKER_COUNTS = (1, 2, 4)


def splink(folder, count):
    command = [sys.executable, "-m", "benchmarks.splink_baseline", folder]
    return json.loads(subprocess.check_output(command).splitlines()[-1])


def streaming(folder, count):
    """After the load, some records are deleted, and each later measure brings a share back."""
    header, *lines = (folder / "records.csv").read_text().splitlines(keepends=True)
    numbers, tenth = itertools.count(), count // 10

    def load(rows, header=header):
        file = folder / f"load-{next(numbers)}" / "records.csv"
        file.parent.mkdir(exist_ok=True)
        file.write_text("".join([header, *rows]))
        return {file: len(rows)}

    spec = folder / "out/spec.toml"
    with kafka_throughput.deployment(spec, long_lived=True) as (pipeline, servers):
        measure = partial(kafka_throughput.measure, pipeline, servers)
        loads = load(lines[:tenth]) | load(lines[tenth:-tenth]) | load(lines[-tenth:])
        figures = {"load": measure(loads, 2)}
        print(json.dumps(figures), file=sys.stderr)
        gone = lines[-tenth - tenth // 2 :]
        deletes = [f"{line.partition(',')[0]},true\n" for line in gone]
        figures["deletes"] = measure(load(deletes, "id,__deleted\n"), 2)
        shares, singles = [gone[at::6] for at in (0, 2, 4)], gone[1::2]
        changes = list(read_changes(list(load(singles))))
        some = len(changes) // 40
        figures |= latency.through_the_api(pipeline.state, changes[:some])
        with kafka_throughput.running_workers(pipeline, 2) as pair:
            cpu = partial(kafka_throughput.cpu_used, pair, servers)
            figures["kafka"] = latency.through_kafka(pipeline, changes[some:], cpu)
        for workers, share in zip(WORKER_COUNTS, shares, strict=True):
            figures[f"{workers} workers"] = measure(load(share), workers)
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
    slowing = load["per_second_by_load"][-1] / load["per_second_by_load"][0]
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
        ("a worker's memory, MB", max(load["worker_peak_mb_by_load"]), "<=", 500),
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
