"""The engine's side of a worker. Every method runs on the one thread that owns the engine."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from threading import Event
from typing import TypeVar

from confluent_kafka import OFFSET_BEGINNING

from stream_dq.engine.engine import Engine
from stream_dq.engine.queries.finding import find_records, read_consistently
from stream_dq.errors import RebuiltError, RecordError, StateError, UnavailableError
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.feeds.connect import TRUNCATED
from stream_dq.kafka.feeds.decoder import Decoder
from stream_dq.kafka.feeds.registry import Registry
from stream_dq.kafka.feeds.unchanged import Filler
from stream_dq.kafka.reading import Partition, origin_of, partitions_of, read_partitions
from stream_dq.kafka.topics import (
    ERASURE_HEADER,
    input_topics,
    output_topics,
    replayed_offset,
    topic_of_place,
)
from stream_dq.kafka.worker.batch import Batch, Fetched
from stream_dq.kafka.worker.tombstones import TombstoneWatch
from stream_dq.kafka.worker.truncating import Truncation
from stream_dq.records import Change, Origin, Ref, Reject
from stream_dq.spec.unknown import UnknownNames

MAX_OUTBOX = 200_000
"""With this many events unpublished, workers wait for the relay."""
MAX_COMMIT_BYTES = 16 << 20
"""Of input. Redis drops a client that sends a value over 512 MB, as one batch's events could be."""

T = TypeVar("T")

log = logging.getLogger(__name__)


class StoppingError(Exception):
    """The worker was told to stop while it was waiting."""


class TopicsChangedError(Exception):
    """The state's spec reads or writes other topics than the worker began with."""


class Processor:
    def __init__(
        self,
        connection: Connection,
        engine: Engine,
        places: Mapping[str, str],
        registry: Registry,
        stop: Event,
    ) -> None:
        self.engine = engine
        self.outcomes: Counter[str] = Counter()
        self.decode_seconds = 0.0
        self.applied: dict[Partition, int] = {}
        """The offset that each assigned partition has reached."""
        self.waiting = ""
        """Why work is held up, while it is."""
        self.tombstones = TombstoneWatch(engine, places)
        self._places = places
        self._stop = stop
        self._connection = connection
        self._registry = registry
        self._outbox_checked_at = 0.0
        self._outputs = output_topics(engine.spec)
        self._use_spec()

    def _use_spec(self) -> None:
        spec = self.engine.spec
        self._has_other_outputs = output_topics(spec) != self._outputs
        self._decoders = {
            topic: Decoder.for_source(spec, name, self._registry)
            for name, topic in input_topics(spec).items()
        }
        self._fillers = {
            topic: Filler(decoder, self._stored_fields, partial(self._read_again, topic))
            for topic, decoder in self._decoders.items()
        }
        self._unknown = UnknownNames(self.engine.plan.columns, log.warning)

    def across_rebuilds(self, step: Callable[[], None]) -> None:
        """If the state has a new spec, take it up and repeat `step`."""
        while True:
            if self._places.keys() - self._fillers.keys() or self._has_other_outputs:
                raise TopicsChangedError
            try:
                return step()
            except RebuiltError:
                self._patiently(self.engine.take_up_spec)
                self._use_spec()
                log.info("The state was rebuilt. Going on with its spec")

    def resume(self, partitions: Iterable[Partition]) -> dict[Partition, int | None]:
        """Each partition's stored offset, if it has one."""
        offsets = self._patiently(lambda: {each: self._offset(each) for each in partitions})
        self.applied = {each: offset for each, offset in offsets.items() if offset is not None}
        watch = partial(self.tombstones.resume, offsets)
        self.across_rebuilds(lambda: self._patiently(watch))
        return offsets

    def process(self, batch: Batch) -> None:
        times = self._patiently(lambda: self.tombstones.check(batch))
        for piece in batch.pieces(MAX_COMMIT_BYTES):
            self.across_rebuilds(partial(self._apply, piece))
        self.tombstones.advance(times)

    def _apply(self, batch: Batch) -> None:
        self._patiently(self._check_outbox)
        started = time.perf_counter()
        items = self._patiently(lambda: self.decode(batch))
        for item in items:
            if isinstance(item, Change) and not item.deleted:
                self._unknown.check(item.source, item.fields)
        self.decode_seconds += time.perf_counter() - started
        items = self.after_truncates(items)
        spans = {(self._places[topic], n): span for (topic, n), span in batch.spans.items()}
        self.outcomes.update(self._patiently(lambda: self.engine.apply(items, spans)).counts)
        self.applied = self.applied | {each: end for each, (_, end) in batch.spans.items()}

    def check_state(self) -> None:
        """Notices a lost or rebuilt state while idle, or when others' commits hide the loss."""
        if any((self._offset(each) or 0) < offset for each, offset in self.applied.items()):
            raise StateError(
                f"the state at {self.engine.store.address} was emptied or rolled back. Start the "
                "worker again: it goes on if no lost commit was published, or says what to do."
            )
        self.engine.check_identity()
        self.tombstones.note_progress(self.applied)

    def note_waiting(self, reason: str) -> None:
        if reason and reason != self.waiting:
            log.warning("Waiting: %s", reason)
        elif self.waiting and not reason:
            log.info("Going on")
        self.waiting = reason

    def decode(self, batch: Batch) -> list[Change | Reject]:
        items = []
        for (topic, number), messages in batch.messages.items():
            found = _to_decode(self._places[topic], number, messages)
            items += self._fillers[topic].decode(found)
        return items

    def after_truncates(self, items: list[Change | Reject]) -> list[Change | Reject]:
        """Carry out Debezium's truncates. Stored offsets then keep out what came before them."""
        for at, item in enumerate(items):
            if isinstance(item, Reject) and item.reason == TRUNCATED:
                try:
                    self._patiently(partial(self._truncate, item.origin))
                except RecordError as error:
                    items[at] = Reject(item.origin, str(error))
        return items

    def _truncate(self, message: Origin) -> None:
        decoder = self._decoders[topic_of_place(message.place)]
        deleted = Truncation(self._connection, self.engine, decoder, message).run(self._pause)
        if deleted:
            self.outcomes["deleted"] += deleted
            log.warning('"%s" was truncated, so %d records were deleted', decoder.name, deleted)

    def _pause(self, seconds: float) -> None:
        if self._stop.wait(seconds):
            raise StoppingError
        self._patiently(self._check_outbox)

    def _read_again(self, topic: str, whole: bool) -> Iterable[Origin]:
        with self._connection.explained():
            partitions = partitions_of(self._connection.admin(), topic)
        starts = {
            each: (not whole and self._offset(each)) or OFFSET_BEGINNING for each in partitions
        }
        return map(origin_of, read_partitions(self._connection, starts))

    def _stored_fields(self, ref: Ref) -> Mapping[str, str]:
        with self.engine.writer.checking_identity(self.engine.store):
            found = read_consistently(self.engine.store, lambda tx: find_records(tx, [ref]))
        if ref not in found:
            return {}
        member = found[ref].member
        return self.engine.plan.columns.raw_fields(ref.source, member.values, member.others)

    def _offset(self, partition: Partition) -> int | None:
        return self.engine.offset(self._places[partition[0]], partition[1])

    def _check_outbox(self) -> None:
        if time.monotonic() - self._outbox_checked_at < 0.25:
            return
        if self.engine.store.outbox_length() > MAX_OUTBOX:
            raise UnavailableError(f"more than {MAX_OUTBOX:,} events are waiting for the relay.")
        self._outbox_checked_at = time.monotonic()

    def _patiently(self, step: Callable[[], T]) -> T:
        """Repeat `step` until the servers let it finish."""
        delay = 0.05
        while True:
            try:
                result = step()
            except UnavailableError as error:
                self.note_waiting(str(error))
                if self._stop.wait(delay):
                    raise StoppingError from None
                delay = min(2 * delay, 1)
            else:
                self.note_waiting("")
                return result


def _to_decode(place: str, partition: int, messages: Iterable[Fetched]) -> list[Origin]:
    """All but the relay's own tombstones for forgotten records."""
    found = []
    for each in messages:
        replays = None
        if each.headers:
            headers = dict(each.headers)
            if ERASURE_HEADER in headers and each.value is None:
                continue
            replays = replayed_offset(headers)
        origin = Origin(
            place,
            each.offset,
            partition,
            each.key,
            each.value,
            each.timestamp,
            replays,
            each.headers,
        )
        found.append(origin)
    return found
