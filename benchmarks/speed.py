"""The table of docs/reference/performance.md: stream-dq beside its first release and Splink.

    python -m benchmarks.speed [--records N] [--steps STEP ...] [--folder DIR]

It starts its own servers, and takes the release from this repository's history. Each step's figures
are kept in DIR/figures.json, and a later run with the same DIR does only those that are missing.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from stream_dq.demo.customers import write_workload

ROOT = Path(__file__).resolve().parent.parent
RELEASE = "ef52050"
USUAL_STEPS = ("dedupe", "splink", "sqlite", "hot", "streaming")
"""In order: the later ones use the spec that `dedupe` learns."""
STEPS = (*USUAL_STEPS, "scaling")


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


def hot(case, size, against):
    return lambda run: run.own["hot"][case][str(size)] / run.own["hot"][case][str(against)]


def streamed(what, figure):
    return lambda run: run.own["streaming"][what][figure]


ROWS = [
    Row("CPU a record, in batches of 1,000 into SQLite, µs", "sqlite", sqlite_cpu),
    Row("against the release's", "sqlite", lambda run: run.of_release(sqlite_cpu), most=0.65),
    Row(
        "the same, both on its spec", "sqlite", lambda run: run.of_release(same_spec_cpu), most=0.65
    ),
    Row("A worker's CPU a record, µs", "streaming", worker_cpu),
    Row("against the release's", "streaming", lambda run: run.of_release(worker_cpu), most=0.65),
    Row("`dedupe` without a spec, s", "dedupe", lambda run: run.own["dedupe"]["seconds"]),
    Row("against Splink's batch time", "dedupe splink", against_batch, most=3),
    Row("its memory, GB", "dedupe", lambda run: run.own["dedupe"]["peak_gb"], most=3),
    Row("its pairwise F1", "dedupe", lambda run: run.own["dedupe"]["f1"], least=0.97),
    Row("Kafka to Kafka, records a second", "streaming", lambda run: run.load["per_second"]),
    Row("against Splink's new records", "streaming splink", against_new_records, least=3.5),
    Row("its last tenth against its first, %", "streaming", last_tenth, least=70),
    Row("Producer to subscriber, p50, ms", "streaming", streamed("kafka", "p50_ms"), most=40),
    Row("the same, p99", "streaming", streamed("kafka", "p99_ms"), most=100),
    Row("One upsert on Redis, p50, ms", "streaming", streamed("upsert", "p50_ms")),
    Row("One search, p99, ms", "streaming", streamed("search", "p99_ms"), most=5),
    Row(
        "One more of 20,000 equal records, against of 10", "hot", hot("equal", 20_000, 10), most=10
    ),
    Row("The same among 2,000 differing ones", "hot", hot("differing", 2_000, 10), most=30),
    Row("its growth from 500 to 2,000", "hot", hot("differing", 2_000, 500), most=4),
    Row("Redis's memory a record, bytes", "streaming", redis_bytes),
    Row("against the release's", "streaming", lambda run: run.of_release(redis_bytes), most=1),
    Row(
        "A worker's peak memory, MB",
        "streaming",
        lambda run: max(run.load["worker_peak_mb_by_load"]),
        most=500,
    ),
]


def table(figures):
    yield "| Measure | Release | Now | Target | |\n|---|--:|--:|--:|---|"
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


def rounded(figure):
    return f"{float(f'{figure:.3g}'):,g}"


def check_out_release(folder):
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], stdout=subprocess.PIPE)
    if archive.returncode:
        sys.exit(f"This needs a full clone of the repository, with the release's commit {RELEASE}.")
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def measure(step, root, workload, out):
    command = ["-P", ROOT / "benchmarks/steps.py", step, workload, out]
    if step == "splink":
        command = ["-m", "benchmarks.splink_baseline", workload]
    environment = os.environ | {"PYTHONPATH": str(root)}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    out.mkdir(exist_ok=True)
    printed = subprocess.check_output([sys.executable, *command], cwd=root, env=environment)
    *remarks, figures = printed.decode().splitlines()
    sys.stdout.writelines(f"{line}\n" for line in remarks)
    return json.loads(figures)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=USUAL_STEPS)
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    if arguments.records < 3_000:
        parser.error("--records must be 3000 or more.")
    wanted = {*arguments.steps, *(["dedupe"] if set(arguments.steps) - {"splink", "hot"} else [])}
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.folder or Path(scratch)).resolve()
        kept = folder / "figures.json"
        figures = {"records": arguments.records, "release": {}, "now": {}}
        if kept.exists():
            figures = json.loads(kept.read_text())
            if figures["records"] != arguments.records:
                parser.error(f"{folder} holds a run with --records {figures['records']}.")
        else:
            folder.mkdir(parents=True, exist_ok=True)
            write_workload(arguments.records, folder, seed=1)
        roots = {"release": check_out_release(Path(scratch, "checkout")), "now": ROOT}
        for root in roots.values():
            subprocess.run(
                [sys.executable, "-m", "compileall", "-q", root / "stream_dq"], check=True
            )
        for step in filter(wanted.__contains__, STEPS):
            for version in ["now"] if step in ("splink", "scaling") else roots:
                if step not in figures[version]:
                    print(f"Measuring {step} ({version})", file=sys.stderr, flush=True)
                    figures[version][step] = measure(step, roots[version], folder, folder / version)
                    kept.write_text(json.dumps(figures, indent=2))
    print(json.dumps(figures, indent=2), *table(figures), sep="\n")


if __name__ == "__main__":
    main()
