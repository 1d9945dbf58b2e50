"""The tables of docs/reference/performance.md: stream-dq beside its last release and Splink.

    python -m benchmarks.speed [--steps STEP ...] [--folder DIR] [--records N]
                               [--jobs JOB ...] [--scale X]

It starts its own servers, and takes the release from this repository's history. The figures are
kept under DIR, and a later run with the same DIR measures only those that are missing.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import wide
from benchmarks.measuring import RELEASE, Figures, both_versions, rounded
from stream_dq.demo.customers import write_workload
from stream_dq.reports.evaluate import evaluate_files

USUAL_STEPS = ("dedupe", "splink", "sqlite", "hot", "streaming", "wide")
STEPS = (*USUAL_STEPS, "scaling")
NEED_A_SPEC = {"sqlite", "streaming", "scaling"}
"""They use the one that `dedupe` learns."""


class Run(NamedTuple):
    """The figures of each step, for the version in a column and for what it is held against."""

    own: dict
    release: dict
    splink: dict

    @property
    def load(self):
        return self.own["streaming"]["load"]

    def of_release(self, figure):
        return figure(self) / figure(self._replace(own=self.release))


class Row(NamedTuple):
    measure: str
    needs: str
    """The steps that give it."""
    figure: Callable[[Run], float]
    most: float | None = None
    least: float | None = None


def sqlite_cpu(run):
    return run.own["sqlite"]["cpu_us"]


def same_spec_cpu(run):
    return run.own["sqlite"]["with_the_releases_spec"]


def worker_cpu(run):
    return run.load["cpu_us"]["workers"]


def redis_bytes(run):
    return run.load["redis_bytes"] / run.load["records"]


def against_batch(run):
    return run.own["dedupe"]["seconds"] / run.splink["batch_seconds"]


def against_new_records(run):
    return run.load["per_second"] / run.splink["new_records_per_second"]


def last_tenth(run):
    first, _, last = run.load["per_second_by_load"]
    return 100 * last / first


def hot(case, size, unit="ms"):
    return lambda run: run.own["hot"][case][str(size)][unit]


def hot_growth(case, size, against):
    return lambda run: hot(case, size)(run) / hot(case, against)(run)


def streamed(what, figure):
    return lambda run: run.own["streaming"][what][figure]


def with_ratio(measure, needs, figure, most):
    """A figure, and under it the target, which is a share of the release's figure."""
    ratio = Row(f"against {RELEASE}", needs, lambda run: run.of_release(figure), most=most)
    return Row(measure, needs, figure), ratio


ROWS = [
    Row("`dedupe` without a spec, s", "dedupe", lambda run: run.own["dedupe"]["seconds"]),
    Row("against Splink's batch time", "dedupe splink", against_batch, most=2.5),
    Row("its memory, GB", "dedupe", lambda run: run.own["dedupe"]["peak_mb"] / 1000, most=3),
    Row("its pairwise F1", "dedupe", lambda run: run.own["dedupe"]["f1"], least=0.97),
    *with_ratio("CPU a record, in batches of 1,000 into SQLite, µs", "sqlite", sqlite_cpu, 0.65),
    Row(
        "the same, both on its spec", "sqlite", lambda run: run.of_release(same_spec_cpu), most=0.65
    ),
    *with_ratio("A worker's CPU a record, µs", "streaming", worker_cpu, 0.6),
    Row("Kafka to Kafka, records a second", "streaming", lambda run: run.load["per_second"]),
    Row("against Splink's new records", "streaming splink", against_new_records, least=3.3),
    Row("its last tenth against its first, %", "streaming", last_tenth, least=70),
    *with_ratio("Producer to subscriber, p50, ms", "streaming", streamed("kafka", "p50_ms"), 1),
    *with_ratio("Producer to subscriber, p99, ms", "streaming", streamed("kafka", "p99_ms"), 1),
    *with_ratio("One upsert on Redis, p50, ms", "streaming", streamed("upsert", "p50_ms"), 1.3),
    Row("One search, p99, ms", "streaming", streamed("search", "p99_ms"), most=5),
    Row(
        "One more record among 20,000 equal ones, against among ten",
        "hot",
        hot_growth("equal", 20_000, 10),
        most=10,
    ),
    Row("The same among 2,000 differing ones", "hot", hot_growth("differing", 2_000, 10), most=15),
    *with_ratio("One more among 20,000 differing ones, ms", "hot", hot("differing", 20_000), 0.2),
    *with_ratio("What it writes, kB", "hot", hot("differing", 20_000, "kb"), 0.2),
    Row("Redis's memory a record, bytes", "streaming", redis_bytes, most=700),
    Row(
        "A worker's peak memory, MB",
        "streaming",
        lambda run: max(run.load["worker_peak_mb_by_load"]),
        most=500,
    ),
]


def table(figures):
    yield f"| Measure | {RELEASE} | Now | Target | |\n|---|--:|--:|--:|---|"
    release, splink = figures["release"], figures["now"].get("splink", {})
    for row in ROWS:
        if any(step not in figures["now"] for step in row.needs.split()):
            continue
        then, now = (row.figure(Run(own, release, splink)) for own in (release, figures["now"]))
        target = verdict = ""
        if row.most is not None:
            target, verdict = f"at most {row.most}", "met" if now <= row.most else "**missed**"
        elif row.least is not None:
            target, verdict = f"at least {row.least}", "met" if now >= row.least else "**missed**"
        yield f"| {row.measure} | {rounded(then)} | {rounded(now)} | {target} | {verdict} |"


def whole_file(version, workload, out):
    """The whole command, with no spec. It leaves the one that it learns."""
    began = time.time()
    (out / "spec.toml").unlink(missing_ok=True)
    cost, printed = version.command("dedupe", workload / "records.csv", "--out", out, "--json")
    summary = json.loads(printed)
    count = summary["status"]["records"]
    return cost | {
        "learning_seconds": (out / "spec.toml").stat().st_mtime - began,
        "f1": evaluate_files(out, workload / "truth.csv").pairwise.f1,
        "stage_us": {name: each / count * 1e6 for name, each in summary["stages"].items()},
    }


def measure_step(step, version, workload):
    out = workload / version.name
    out.mkdir(exist_ok=True)
    if step == "dedupe":
        return whole_file(version, workload, out)
    if step == "splink":
        _, figures = version.script("splink_baseline.py", workload)
    else:
        _, figures = version.script("steps.py", step, workload, out)
    return figures


def measure(versions, folder, steps, records):
    """Give the figures in full, and then the lines of the table."""
    if steps & NEED_A_SPEC:
        steps = steps | {"dedupe"}
    folder.mkdir(parents=True, exist_ok=True)
    kept = folder / "figures.json"
    if not kept.exists():
        write_workload(records, folder, seed=1)
    figures = Figures(kept)
    for step in filter(steps.__contains__, STEPS):
        for version in versions[-1:] if step in ("splink", "scaling") else versions:
            figures.take(version, step, partial(measure_step, step, version, folder))
    return [kept.read_text(), *table(figures.by_version)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=USUAL_STEPS)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--records", type=int, default=1_000_000, help="for the first table")
    parser.add_argument("--jobs", nargs="+", choices=wide.JOBS, default=wide.JOBS, help="of `wide`")
    parser.add_argument("--scale", type=float, default=1, help="multiplies `wide`'s large input")
    arguments = parser.parse_args()
    if arguments.records < 3_000:
        parser.error("--records must be 3000 or more.")
    if arguments.scale * wide.LARGE < wide.SMALL:
        parser.error(f"--scale must be {wide.SMALL / wide.LARGE} or more.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.folder or Path(scratch)).resolve()
        versions = both_versions(Path(scratch))
        if steps := set(arguments.steps) - {"wide"}:
            lines = measure(versions, folder / str(arguments.records), steps, arguments.records)
            print(*lines, "", sep="\n", flush=True)
        if "wide" in arguments.steps:
            lines = wide.measure(versions, folder / "wide", arguments.jobs, arguments.scale)
            print(*lines, sep="\n")


if __name__ == "__main__":
    main()
