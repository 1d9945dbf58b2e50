"""Reading and writing a database's tables: rows a second and peak memory, at two sizes.

    python -m benchmarks.tables [RECORDS]

Each job runs in a process of its own, at RECORDS and at ten times as many. Reading turns a table's
rows into changes. Writing exports a stored state, and its rows are those of all the tables.
The sink first fills empty tables from the topics. Then every event is sent again, and it updates
each row. Its time includes connecting to Kafka.
"""

import argparse
import csv
import json
import multiprocessing
import re
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import islice, takewhile
from pathlib import Path

import sqlalchemy as sa

from stream_dq.cli.worker import SINK_BATCH_SIZE
from stream_dq.demo.customers import write_workload
from stream_dq.engine.engine import Engine
from stream_dq.files.changes import read_changes
from stream_dq.files.urls import input_from, open_database
from stream_dq.kafka.admin.creation import create_topics
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.reading import offset_ranges, partitions_of, read_partitions
from stream_dq.kafka.relay.relay import Relay
from stream_dq.kafka.sending import Sender
from stream_dq.kafka.sink.sink import Sink
from stream_dq.kafka.topics import output_topics
from stream_dq.reporting import QUIET
from stream_dq.runs.dedupe import dedupe
from stream_dq.runs.destinations import export_to, output_at
from stream_dq.store.opening import open_store
from tests.services import KafkaServer, PostgresServer
from tests.services.pipeline import wait_for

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
        with KafkaServer(long_lived=True) as kafka:
            figures[size] |= _measure_sink(Connection(kafka.brokers), state, urls)
    return figures


def _measure_sink(connection, state, urls):
    spec, figures = _publish(connection, state), {}
    topics = [output_topics(spec)[kind] for kind in ("golden", "membership")]
    for name, url in urls.items():
        figures[f"sink fills {name}"] = _in_own_process(_sink, connection.brokers, spec.name, url)
    with Sender(connection) as sender:
        for topic in topics:
            for message in _as_it_is_now(connection, topic):
                place = {"partition": message.partition(), "headers": message.headers()}
                sender.send(topic, message.key(), message.value(), **place)
    for name, url in urls.items():
        figures[f"sink updates {name}"] = _in_own_process(_sink, connection.brokers, spec.name, url)
    return figures


def _as_it_is_now(connection, topic):
    """Its messages, without those that are added meanwhile."""
    admin = connection.admin()
    for partition, held in offset_ranges(admin, partitions_of(admin, topic)).items():
        messages = read_partitions(connection, {partition: held.start})
        yield from takewhile(lambda each, held=held: each.offset() in held, messages)


def _publish(connection, state):
    stop = threading.Event()
    with Engine.open(None, state) as engine, ThreadPoolExecutor(1) as thread:
        spec = engine.spec
        create_topics(connection, spec)
        engine.start_publishing()

        def relay():
            with closing(open_store(state, spec.name)) as store:
                Relay(connection, spec, store, engine.state_id).run(stop)

        relaying = thread.submit(relay)
        wait_for(lambda: relaying.done() or not engine.store.outbox_length(), "the relay", 3600)
        stop.set()
        relaying.result()
    return spec


def _sink(brokers, name, url):
    sink = Sink(Connection(brokers), open_database(url), name, SINK_BATCH_SIZE, refill=False)
    with ThreadPoolExecutor(1) as thread:
        started, running = time.monotonic(), thread.submit(sink.run)
        wait_for(lambda: running.done() or (sink.rows and not any(sink.lag.values())), "it", 3600)
        figures = _figures(sink.rows.total(), started)
        sink.stop.set()
        running.result()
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
