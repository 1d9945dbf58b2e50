"""Invented customers, resolved with no spec and scored against their truth."""

from pathlib import Path
from typing import NamedTuple

from stream_dq.api.resolver import Resolver
from stream_dq.demo.customers import write_workload
from stream_dq.engine.views import Cluster
from stream_dq.errors import InputError
from stream_dq.files.writing import make_folder
from stream_dq.reporting import Reporter
from stream_dq.reports.evaluate import Evaluation, evaluate_files, read_truth
from stream_dq.runs.dedupe import Summary, dedupe
from stream_dq.runs.previous_spec import NUMBERS, SPEC

_MARK = ".stream-dq-demo"


class Demo(NamedTuple):
    summary: Summary
    evaluation: Evaluation
    example: Cluster
    state: Path


def run_demo(folder: Path, count: int, reporter: Reporter) -> Demo:
    _clear(folder)
    state = folder / "state.db"
    with reporter.progress("Inventing customers", None):
        write_workload(count, folder, 1)
    summary = dedupe([folder / "records.csv"], folder, state=str(state), reporter=reporter)
    truth = read_truth(folder / "truth.csv", reporter.warn)
    with Resolver(state=state) as resolver:
        customers = (
            cluster
            for cluster in resolver.clusters()
            if len({truth["", record.id] for record in cluster.records}) == 1
        )
        example = max(customers, key=_variety)
    return Demo(summary, evaluate_files(folder, folder / "truth.csv"), example, state)


def _clear(folder: Path) -> None:
    """Only an earlier demo's files are ever replaced."""
    try:
        if folder.exists() and any(folder.iterdir()) and not (folder / _MARK).exists():
            raise InputError(f"{folder} holds other files. Give the demo a new folder with --out.")
        make_folder(folder)
        (folder / _MARK).touch(0o600)
        for path in [*folder.glob("state.db*"), folder / SPEC, folder / NUMBERS]:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror}") from None


def _variety(cluster: Cluster) -> tuple[bool, int]:
    """A cluster that fits on a screen and differs as much as may be."""
    spellings = {value.lower() for record in cluster.records for value in record.fields.values()}
    return cluster.size <= 5, len(spellings)
