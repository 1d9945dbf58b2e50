"""One step of `benchmarks.speed`, for the version of stream-dq that PYTHONPATH names.

    python -P benchmarks/steps.py STEP WORKLOAD_DIR OUT_DIR

This file measures the release too, so it uses only what that has. The last line printed is JSON.
"""

import gc
import itertools
import json
import os
import statistics
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks import kafka_throughput, latency, web
from stream_dq import Resolver
from stream_dq.files.changes import read_changes
from tests.scenarios import crowds

BATCH_SIZE = 1_000
MOST_IN_SQLITE = 50_000
MOST_SENT_SINGLY = 45_000
HOT_SIZES = {"equal": (10, 20_000), "differing": (10, 2_000, 20_000)}
HOT_TRIES = 15


def into_sqlite(workload, out):
    """With its own spec, and with the release's, since the keys decide much of the cost."""
    changes = itertools.islice(read_changes([workload / "records.csv"]), MOST_IN_SQLITE)
    records = [(each.source, each.id, each.fields) for each in changes]
    own, releases = out / "spec.toml", workload / "release/spec.toml"
    cpu_us = {spec: _cpu_us(spec, records, out) for spec in dict.fromkeys([own, releases])}
    return {"cpu_us": cpu_us[own], "with_the_releases_spec": cpu_us[releases]}


def _cpu_us(spec, records, out):
    with TemporaryDirectory(dir=out) as folder, Resolver(spec, f"{folder}/state.db") as resolver:
        start = time.process_time()
        for at in range(0, len(records), BATCH_SIZE):
            resolver.upsert_many(records[at : at + BATCH_SIZE])
        seconds = time.process_time() - start
        assert resolver.status().records == len(records)
    return seconds / len(records) * 1e6


def hot_clusters(_, out):
    """The cost of one more record of a customer, by how many the cluster already has."""
    # Only two in five of them have every column.
    customer, *others = (each for each in crowds.strangers(55_000) if all(each.values()))
    del customer["updated_at"]
    moving = ("street", "city", "state", "zip", "phone")
    cases = {
        "equal": itertools.repeat(customer),
        "differing": (customer | {column: each[column] for column in moving} for each in others),
    }
    spec = out / "hot.toml"
    spec.write_text(crowds.PEOPLE_SPEC)
    return {case: _one_more(spec, cases[case], sizes) for case, sizes in HOT_SIZES.items()}


def _one_more(spec, fields, sizes):
    records = (("hot", f"r{number}", each) for number, each in enumerate(fields))
    costs = {}
    with Resolver(spec) as resolver:
        for size in sizes:
            resolver.upsert_many(itertools.islice(records, size - resolver.status().records))
            tries = []
            for record in itertools.islice(records, HOT_TRIES):
                tries.append(_cost_of_storing(resolver, record))
                status = resolver.status()
                assert (status.records, status.clusters) == (size + 1, 1), status
                resolver.delete(*record[:2])
            seconds, written = map(statistics.median, zip(*tries, strict=True))
            costs[size] = {"ms": seconds * 1000, "kb": written / 1000}
    return costs


def _cost_of_storing(resolver, record):
    """Seconds, and the bytes of the keys and rows that are committed."""
    store, commits = resolver._engine.store, []

    def noting(position, commit, really_commit=store.commit):
        commits.append(commit)
        return really_commit(position, commit)

    with patch.object(store, "commit", noting):
        start = time.process_time()
        resolver.upsert_many([record])  # `upsert` would read them all back.
        seconds = time.process_time() - start
    rows = [row for each in commits for table in each.writes.values() for row in table.items()]
    assert rows
    return seconds, sum(len(key) + len(value or b"") for key, value in rows)


class _Loads:
    """Files of the workload's rows, each with its number of records."""

    def __init__(self, workload, out):
        self._header, *self.rows = (workload / "records.csv").read_text().splitlines(keepends=True)
        self._folders = (out / f"load-{number}" for number in itertools.count())

    def of(self, rows, header=None):
        file = next(self._folders) / "records.csv"
        file.parent.mkdir(exist_ok=True)
        file.write_text("".join([header or self._header, *rows]))
        return {file: len(rows)}

    def deleting(self, rows):
        return self.of([f"{row.partition(',')[0]},true\n" for row in rows], "id,__deleted\n")


def streaming(workload, out):
    """After the load, some records are deleted, and come back one by one."""
    loads = _Loads(workload, out)
    rows, tenth = loads.rows, len(loads.rows) // 10
    with kafka_throughput.deployment(out / "spec.toml", long_lived=True) as (pipeline, servers):
        measure = partial(kafka_throughput.measure, pipeline, servers)
        parts = loads.of(rows[:tenth]) | loads.of(rows[tenth:-tenth]) | loads.of(rows[-tenth:])
        figures = {"load": measure(parts, 2)}
        gone = rows[-min(len(rows) // 2, MOST_SENT_SINGLY) :]
        figures["deletes"] = measure(loads.deleting(gone), 2)
        changes = list(read_changes(list(loads.of(gone))))
        some = len(changes) // 40
        os.sync()  # Or Redis, which syncs each commit, would wait for what the load left unwritten.
        figures |= latency.through_the_api(pipeline.state, changes[:some])
        with kafka_throughput.running_workers(pipeline, 2) as pair:
            cpu = partial(kafka_throughput.cpu_used, pair, servers)
            figures["kafka"] = latency.through_kafka(pipeline, changes[some:], cpu)
    return figures


def scaling(workload, out):
    """One, two and four workers each add a fortieth to the state. Then its pages are opened."""
    loads = _Loads(workload, out)
    rows, share = loads.rows, len(loads.rows) // 40
    with kafka_throughput.deployment(out / "spec.toml", long_lived=True) as (pipeline, servers):
        measure = partial(kafka_throughput.measure, pipeline, servers)
        measure(loads.of(rows[: -3 * share]), 2)
        figures = {
            f"{workers} workers": measure(loads.of(rows[-3 * share + at :: 3]), workers)
            for at, workers in enumerate((1, 2, 4))
        }
        web.measure(pipeline.state, None, out / "index")
    return figures


STEPS = {
    "sqlite": into_sqlite,
    "hot": hot_clusters,
    "streaming": streaming,
    "scaling": scaling,
}

if __name__ == "__main__":
    gc.set_threshold(200_000, 20, 100)  # As the command does.
    step, *folders = sys.argv[1:]
    print(json.dumps(STEPS[step](*map(Path, folders))))
