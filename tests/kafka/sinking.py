"""What the tests of the sink and of flat rows share."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from stream_dq import Resolver
from stream_dq.engine.engine import Engine
from stream_dq.files.urls import open_database
from stream_dq.kafka.relay.publisher import partitions_at_first
from stream_dq.kafka.relay.relay import Relay
from stream_dq.kafka.topics import describe_topics, output_topics
from stream_dq.migration.rebuild import rebuild
from stream_dq.runs.database_output import DatabaseOutput
from stream_dq.runs.export import export_state
from stream_dq.spec.loading import parse_spec
from stream_dq.store.opening import open_store
from tests.kafka.people import FIELDS, person
from tests.services.pipeline import wait_for
from tests.tables.sql import read, table_names


@contextmanager
def relaying(pipeline):
    """A worker's relay, without the rest of a worker. Gives a resolver to write with."""
    name, stop = pipeline.spec.name, threading.Event()
    with (
        Engine.open(pipeline.spec, pipeline.state) as engine,
        closing(open_store(pipeline.state, name)) as store,
        Resolver(state=pipeline.state, name=name) as resolver,
        ThreadPoolExecutor(1) as thread,
    ):
        outputs = describe_topics(pipeline.connection.admin(), output_topics(engine.spec).values())
        engine.start_publishing(*outputs[pipeline.topic("changelog")])
        partitions = partitions_at_first(engine, outputs)
        relay = Relay(pipeline.connection, engine.spec, store, engine.state_id, partitions)
        running = thread.submit(relay.run, stop)
        try:
            wait_for(lambda: running.done() or relay.active, "the relay")
            yield resolver
            wait_for(lambda: running.done() or not engine.store.outbox_length(), "the relay")
        finally:
            stop.set()
            running.result()


def add_pairs(resolver, numbers):
    for number in numbers:
        for copy in "ab":
            resolver.upsert("records", f"{copy}{number}", person(number))


def change_spec(pipeline, extra="", *, top="", fields=FIELDS):
    pipeline.spec = parse_spec(f'name = "{pipeline.spec.name}"\n{top}\n{fields}\n{extra}')
    pipeline.create_topics()
    rebuild(pipeline.state, pipeline.spec)


def export_to(pipeline, url):
    name = pipeline.spec.name
    with Engine.open(None, pipeline.state, name) as engine:
        export_state(engine, DatabaseOutput(open_database(url)))


def kept_tables(url, name):
    kept = {f"{name}_{kind}" for kind in ("golden", "membership", "households", "relations")}
    return {table.removeprefix(f"{name}_"): read(url, table) for table in kept & table_names(url)}


def wait_until_equal(found, expected):
    """On a timeout, show how they differ."""
    try:
        wait_for(lambda: found() == expected, "the tables")
    except TimeoutError:
        assert found() == expected


def log_changes(postgres, database, table):
    """From now on, the table `changes` gets a row for each row that is written or deleted."""
    postgres.sql(
        f"""
        CREATE TABLE changes (number serial, operation text, row jsonb);
        CREATE FUNCTION log() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO changes (operation, row) VALUES (TG_OP, to_jsonb(coalesce(NEW, OLD)));
            RETURN NULL;
        END $$;
        CREATE TRIGGER log AFTER INSERT OR UPDATE OR DELETE ON {table}
            FOR EACH ROW EXECUTE FUNCTION log();
        """,
        database,
    )
