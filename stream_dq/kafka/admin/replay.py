"""Applies the input topics to a state, outside any group, from its offsets to their ends."""

from collections import Counter
from itertools import islice
from threading import Event

from stream_dq.engine.commit.rows import REJECTS
from stream_dq.engine.engine import Engine
from stream_dq.events import RejectEvent
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.feeds.registry import Registry
from stream_dq.kafka.reading import (
    Partition,
    offset_ranges,
    origin_of,
    partitions_of,
    read_partitions,
)
from stream_dq.kafka.topics import describe_topics, input_topics
from stream_dq.kafka.worker.batch import Batch
from stream_dq.kafka.worker.inputs import adopt_topic, find_place
from stream_dq.kafka.worker.processor import MAX_COMMIT_BYTES, Processor
from stream_dq.records import Change, Origin, Ref
from stream_dq.reporting import Reporter

BATCH_SIZE = 10_000


class Replay:
    def __init__(self, connection: Connection, engine: Engine, registry: Registry) -> None:
        self.counts = Counter[str]()
        self.rejects: list[RejectEvent] = []
        self.accounted: set[Ref] = set()
        """The records that the input deletes or replaces."""
        self._connection, self._engine = connection, engine
        admin = connection.admin()
        topics = describe_topics(admin, input_topics(engine.spec).values())
        self._places = {
            topic: find_place(engine, topic, info) or adopt_topic(admin, engine, topic, info)
            for topic, info in topics.items()
        }
        self._processor = Processor(connection, engine, self._places, registry, Event())
        self._held = offset_ranges(admin, partitions_of(admin, *topics))
        self._stored = {(t, n): engine.offset(self._places[t], n) for t, n in self._held}
        self._reached = {each: offset or 0 for each, offset in self._stored.items()}

    def gaps(self) -> list[Partition]:
        """The partitions that no longer hold the place where the state left off."""
        return [
            each
            for each, offset in self._stored.items()
            if offset is not None and not self._held[each].start <= offset <= self._held[each].stop
        ]

    def run(self, reporter: Reporter) -> None:
        starts = {each: max(at, self._held[each].start) for each, at in self._reached.items()}
        messages = map(origin_of, read_partitions(self._connection, starts))
        total = sum(len(range(start, self._held[each].stop)) for each, start in starts.items())
        with reporter.progress("Reading the input", total) as advance:
            while batch := list(islice(messages, BATCH_SIZE)):
                for piece in self._batch(batch).pieces(MAX_COMMIT_BYTES):
                    self._apply(piece)
                advance(len(batch))
        # A partition may have nothing left to read, and workers must not resume before its start.
        self._engine.apply([], self._advance({each: starts[each] for each in self.gaps()}))

    def _batch(self, found: list[Origin]) -> Batch:
        messages: dict[Partition, list[Origin]] = {}
        for one in found:
            messages.setdefault((one.place, one.partition or 0), []).append(one)
        spans = {each: (self._reached[each], at[-1].offset + 1) for each, at in messages.items()}
        return Batch(messages, spans)

    def _apply(self, batch: Batch) -> None:
        items = self._processor.after_truncates(self._processor.decode(batch))
        ends = {each: end for each, (_, end) in batch.spans.items()}
        applied = self._engine.apply(items, self._advance(ends))
        rejects = [REJECTS.decode(v) for topic, _, v in applied.events if topic == "rejects" and v]
        refused = {(each.origin, each.partition, each.offset) for each in rejects}
        self.accounted.update(
            Ref(item.source, id)
            for item in items
            if isinstance(item, Change)
            and (at := item.origin)
            and (at.place, at.partition, at.offset) not in refused
            for id in (item.id, (item.vacated or item).id)
        )
        self.rejects += rejects
        self.counts += applied.counts

    def _advance(self, ends: dict[Partition, int]) -> dict[Partition, tuple[int, int]]:
        spans = {(self._places[t], n): (self._reached[t, n], end) for (t, n), end in ends.items()}
        self._reached |= ends
        return spans
