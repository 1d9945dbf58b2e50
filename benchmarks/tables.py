"""Reading and writing a database's tables: rows a second and peak memory, at two sizes.

    python -m benchmarks.tables [RECORDS]

Each job runs in a process of its own, at RECORDS and at ten times as many. Reading turns a table's
rows into changes. Writing exports a stored state, and its rows are those of all the tables.
"""

import argparse
import csv
import json
import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import sqlalchemy as sa

from stream_dq.demo.customers import write_workload
from stream_dq.engine.engine import Engine
from stream_dq.files.changes import read_changes
from stream_dq.files.urls import input_from, open_database
from stream_dq.reporting import QUIET
from stream_dq.runs.dedupe import dedupe
from stream_dq.runs.destinations import export_to, output_at
from tests.services.postgres import PostgresServer

PAGE_ROWS = 5_000


def measure_tables(records, folder, postgres):
    """For each size and job, its rows, rows a second and peak megabytes."""
    figures, spec = {}, None
    for size in (records, 10 * records):
        own = folder / str(size)
        own.mkdir()
        write_workload(size, own, seed=1)
        file, state = own / "records.csv", str(own / "state.db")
        dedupe([file], own / "out", spec, state)
        spec = spec or own / "out/spec.toml"
        urls = {
            "PostgreSQL": postgres.create_database(f"tables{size}"),
            "SQLite": f"sqlite:///{own}/tables.db",
        }
        jobs = {"read CSV": (_read, str(file))}
        for name, url in urls.items():
            _copy_in(file, url)
            jobs[f"read {name}"] = (_read, f"{url}#records")
        jobs["write CSV"] = (_write, state, str(own / "csv"), "csv")
        jobs["write Parquet"] = (_write, state, str(own / "parquet"), "parquet")
        for name, url in urls.items():
            jobs[f"write {name}"] = (_write, state, url, None)
        figures[size] = {name: _in_own_process(*job) for name, job in jobs.items()}
    return figures


def _copy_in(file, url):
    with file.open(encoding="utf-8", newline="") as stream, open_database(url) as database:
        rows = csv.DictReader(stream)
        columns = [sa.Column(name, sa.Text, primary_key=name == "id") for name in rows.fieldnames]
        table = sa.Table("records", sa.MetaData(), *columns)
        with database.transaction() as connection:
            table.create(connection)
            while page := list(islice(rows, PAGE_ROWS)):
                connection.execute(table.insert(), page)


def _in_own_process(job, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(job, *arguments).result()


def _figures(rows, started):
    seconds = time.monotonic() - started
    # Unlike getrusage, this does not count what the parent process held.
    peak_kb = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return {"rows": rows, "per_second": round(rows / seconds), "peak_mb": round(peak_kb / 1000)}


def _read(text):
    source, started = input_from(text), time.monotonic()
    return _figures(sum(1 for _ in read_changes([source])), started)


def _write(state, out, format):
    output, written = output_at(out, format), 0
    writing = output.writing

    @contextmanager
    def counting(schemas):
        with writing(schemas) as write:

            def count(table, rows):
                nonlocal written
                page = list(rows)
                written += len(page)
                write(table, page)

            yield count

    output.writing = counting
    with Engine.open(None, state) as engine:
        started = time.monotonic()
        export_to(engine, output, QUIET)
        return _figures(written, started)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("records", type=int, nargs="?", default=50_000)
    records = parser.parse_args().records
    with tempfile.TemporaryDirectory() as scratch, PostgresServer() as postgres:
        print(json.dumps(measure_tables(records, Path(scratch), postgres), indent=2))


if __name__ == "__main__":
    main()
