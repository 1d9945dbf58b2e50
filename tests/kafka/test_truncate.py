"""Debezium's truncate deletes its source's records, in whatever order the partitions are read."""

import time
from itertools import count, permutations
from threading import Event

import pytest
from msgspec.structs import replace

from stream_dq.engine.engine import Engine
from stream_dq.engine.queries.records import stored_changes
from stream_dq.events import RejectEvent, encode
from stream_dq.kafka.admin.rejects import replay_rejects
from stream_dq.kafka.feeds.registry import Registry
from stream_dq.kafka.reading import origin_of, read_partitions, read_topic
from stream_dq.kafka.worker import truncating
from stream_dq.kafka.worker.batch import Batch
from stream_dq.kafka.worker.processor import Processor
from stream_dq.records import Change
from stream_dq.runs.replacing import stored_records
from tests.kafka.people import person


class Table:
    """A connector's topic, and workers that read one partition at a time when they are told to."""

    def __init__(self, pipeline):
        self.pipeline, self.topic = pipeline, pipeline.topic("table")
        self._log = count()
        # All share one millisecond, which is long enough ago that no row is still on its way.
        self._when = int(time.time() - 10) * 1000

    def send(self, partition, op, id=None, table="people", **more):
        source = {"table": table, "lsn": next(self._log)}
        event = {"op": op, "source": source, "ts_ms": self._when}
        messages = [(id and str(id), event | ({"after": person(id) | more} if op == "c" else {}))]
        messages += [(str(id), None)] if op == "d" else []
        self.pipeline.send(messages, "table", partition=partition, timestamp=self._when)

    def read(self, engine, partition, start=0):
        connection, place = self.pipeline.connection, (self.topic, partition)
        messages = [*map(origin_of, read_partitions(connection, {place: start}))]
        processor = Processor(connection, engine, {self.topic: self.topic}, Registry(), Event())
        processor.process(Batch({place: messages}, {place: (start, messages[-1].offset + 1)}))


@pytest.fixture
def table(make_pipeline, name):
    sources = f'[sources.crm]\ntopic = "{name}.table"\n[sources.other]'
    pipeline = make_pipeline(sources, create=False)
    pipeline.create_topics(partitions=3)
    return Table(pipeline)


def held(engine):
    return {f"{ref.source}:{ref.id}" for ref in stored_records(engine.plan, engine.store)}


def test_every_order_of_the_partitions_gives_the_same_records(table):
    for id in range(1, 8):
        table.send(id % 3, "c", id)
    table.send(1, "d", 7)
    table.send(1, "c", 10)
    table.send(0, "t")
    for id in (1, 8, 9):
        table.send(id % 3, "c", id)
    for order in permutations(range(3)):
        with Engine.open(table.pipeline.spec, None) as engine:
            engine.apply([Change(source, "20", person(20)) for source in ("crm", "other")])
            for partition in order:
                table.read(engine, partition)
            assert held(engine) == {"crm:1", "crm:8", "crm:9", "other:20"}, order
            assert engine.status().counters["rejected"] == 0
            # A worker that was paused must not do it again.
            engine.apply([Change("crm", "21", person(21))])
            table.read(engine, 0)
            assert "crm:21" in held(engine)


def test_a_row_that_is_inserted_again_may_have_a_lower_version(table):
    table.send(1, "c", 1, v=9, email="old@example.org")
    table.send(0, "t")
    table.send(1, "c", 1, v=1, email="new@example.org")
    spec = replace(table.pipeline.spec, version_field="v")
    for order in permutations(range(2)):
        with Engine.open(spec, None) as engine:
            engine.apply([Change("crm", "1", person(1) | {"v": "9"})])
            for partition in order:
                table.read(engine, partition)
            (record,) = stored_changes(engine.plan, engine.store)
            assert record.fields["email"] == "new@example.org", order


def test_a_kill_in_the_middle_and_a_row_that_is_applied_meanwhile(table, monkeypatch):
    class KilledError(Exception):
        pass

    for id in range(1, 7):
        table.send(1, "c", id)
    table.send(0, "t")
    monkeypatch.setattr(truncating, "_PAGE_SIZE", 2)
    spec, state = table.pipeline.spec, table.pipeline.state
    with Engine.open(spec, state) as engine, Engine.open(spec, state) as other:
        table.read(engine, 1)
        pauses = count()

        def pause(_, seconds):
            number = next(pauses)
            if number == 2:
                raise KilledError
            if number == 4:  # The second try has read the topic, and is about to delete.
                again = min(held(other)).removeprefix("crm:")
                table.send(1, "c", int(again))
                table.read(other, 1, start=6)
                expected.add(f"crm:{again}")

        expected = set()
        monkeypatch.setattr(Processor, "_pause", pause)
        with pytest.raises(KilledError):
            table.read(engine, 0)
        assert (len(held(engine)), engine.offset(table.topic, 0)) == (4, None)
        table.read(engine, 0)
        assert held(engine) == expected != set()
        assert (engine.status().counters["deleted"], engine.offset(table.topic, 0)) == (5, 1)


def test_it_is_rejected_where_tables_share_the_topic(table):
    table.send(1, "c", 1, table="people_east")
    table.send(0, "t", table="people_west")
    with Engine.open(table.pipeline.spec, None) as engine:
        table.read(engine, 1)
        table.read(engine, 0)
        assert (held(engine), engine.status().counters["rejected"]) == ({"crm:1"}, 1)


def test_a_replay_of_rejects_brings_no_row_back(table):
    for id in (1, 3):
        table.send(id % 3, "c", id)
    table.send(0, "t")
    table.send(1, "c", 4)
    pipeline = table.pipeline
    rejected = []
    for message in map(origin_of, read_topic(pipeline.connection, table.topic)):
        if message.key:
            place = message.place, message.partition, message.offset
            rejected.append((None, encode(RejectEvent("late", *place, message.key, message.value))))
    pipeline.send(rejected, "rejects")
    counts = replay_rejects(pipeline.connection, pipeline.spec, Registry())
    assert counts == {"superseded": 2, "replayed": 1}
    with Engine.open(pipeline.spec, None) as engine:
        table.read(engine, 0)
        table.read(engine, 1)
        assert held(engine) == {"crm:4"}
