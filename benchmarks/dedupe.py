"""The whole `dedupe` command on the reference workload, with no spec: time, memory and accuracy.

    python -m benchmarks.dedupe [RECORDS]

It runs again with the spec that it learned, with no state and on SQLite.
"""

import argparse
import json
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from stream_dq.demo.customers import write_workload
from stream_dq.reports.evaluate import evaluate_files
from tests.services.pipeline import STREAM_DQ


def measure(workload, out, *options):
    """Memory is the most that all of its processes held at once."""
    command = [*STREAM_DQ, "dedupe", workload / "records.csv", "--out", out, "--json", *options]
    began, start, peak = time.time(), time.monotonic(), 0
    process = psutil.Popen(command, stdout=subprocess.PIPE)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children()]))
        with suppress(psutil.TimeoutExpired):
            process.wait(1)
    seconds, summary = time.monotonic() - start, json.load(process.stdout)
    count = summary["status"]["records"]
    learned = summary["inferred_spec"]
    return {
        "seconds": seconds,
        "learning_seconds": Path(learned).stat().st_mtime - began if learned else 0,
        "per_second": count / seconds,
        "peak_gb": peak / 1e9,
        "f1": evaluate_files(out, workload / "truth.csv").pairwise.f1,
        "stage_us": {name: each / count * 1e6 for name, each in summary["stages"].items()},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("records", type=int, nargs="?", default=100_000)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_workload(parser.parse_args().records, folder, seed=1)
        spec, state = ("--spec", folder / "out/spec.toml"), ("--state", folder / "state.db")
        figures = {
            "learning a spec": measure(folder, folder / "out"),
            "with that spec": measure(folder, folder / "again", *spec),
            "with that spec, on SQLite": measure(folder, folder / "stored", *spec, *state),
        }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
