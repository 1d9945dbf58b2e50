"""Reads the changelog back: the state's own rows at once, and the records a batch at a time."""

from collections.abc import Iterator

from confluent_kafka import Message
from msgspec import json

from stream_dq.engine.commit.changelog import (
    COMPLETE,
    COUNTERS,
    ERASURE_PREFIX,
    LOGGED_SPEC,
    OWN_PREFIX,
    RETIRED_HOUSEHOLD,
    SPEC_PREFIX,
    LoggedSpec,
    spec_key,
)
from stream_dq.engine.commit.offsets import OFFSET_PREFIX, decode_progress
from stream_dq.engine.commit.ownership import OWNERS_PREFIX
from stream_dq.engine.commit.rows import ERASURES, ErasureMark
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import Engine
from stream_dq.events import ChangelogEvent
from stream_dq.kafka.admin.history import decode_event
from stream_dq.kafka.admin.latest import latest_events
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.reading import event_id_of, read_topic
from stream_dq.kafka.topics import output_topics
from stream_dq.kafka.worker.processor import MAX_COMMIT_BYTES
from stream_dq.migration.copying import forget_versions
from stream_dq.records import Change, parse_record_key
from stream_dq.reporting import Reporter
from stream_dq.spec.model import Spec

BATCH_SIZE = 5_000
_MANY = (OWNERS_PREFIX, OWN_PREFIX + RETIRED_HOUSEHOLD)
"""These rows grow with the records, so history.py reads them a page at a time."""


class Changelog:
    def __init__(self, connection: Connection, spec: Spec) -> None:
        self._connection, self._topic = connection, output_topics(spec)["changelog"]
        self._own: dict[bytes, bytes] = {}
        for message in read_topic(connection, self._topic):
            key = message.key() or b""
            is_held = key.startswith(OWN_PREFIX) and not key.startswith(_MANY)
            if is_held and event_id_of(message):
                event = _event(message)
                self._own[key] = (event and event.row) or b""

    @property
    def is_complete(self) -> bool:
        """It is not until a worker has given it the records that the state held before."""
        return bool(self._own.get(OWN_PREFIX + COMPLETE))

    @property
    def fingerprint(self) -> str:
        """Of the spec that was last in use, or empty if that is not known."""
        return LoggedSpec.decode(self._own.get(OWN_PREFIX + LOGGED_SPEC)).fingerprint

    @property
    def spec(self) -> Spec | None:
        """The one that was last in use, if the topic holds all of it."""
        logged = LoggedSpec.decode(self._own.get(OWN_PREFIX + LOGGED_SPEC))
        pieces = [self._own.get(spec_key(number), b"") for number in range(logged.pieces)]
        if not pieces or not all(pieces):
            return None
        return json.decode(b"".join(pieces), type=Spec)

    @property
    def counters(self) -> dict[str, int]:
        return json.decode(self._own.get(COUNTERS) or b"{}", type=dict[str, int])

    @property
    def offsets(self) -> dict[str, int]:
        """By `topic:partition`, where the input is applied and published up to."""
        prefix = OWN_PREFIX + OFFSET_PREFIX
        return {
            key.removeprefix(prefix).decode(): decode_progress(row).watermark
            for key, row in self._own.items()
            if row and key.startswith(prefix)
        }

    @property
    def erasures(self) -> dict[bytes, ErasureMark]:
        return {
            key.removeprefix(ERASURE_PREFIX): ERASURES.decode(row)
            for key, row in self._own.items()
            if row and key.startswith(ERASURE_PREFIX)
        }

    def batches(self) -> Iterator[list[Change]]:
        """Each record's last change. A tombstone is a delete without fields."""
        batch, size = [], 0
        for message in latest_events(self._connection, self._topic):
            if (key := message.key() or b"").startswith(OWN_PREFIX):
                continue
            ref, event = parse_record_key(key.decode()), _event(message)
            fields, deleted = (event.fields, event.deleted) if event else ({}, True)
            batch.append(Change(ref.source, ref.id, fields, deleted, has_stored_version=deleted))
            size += len(message)
            if len(batch) == BATCH_SIZE or size > MAX_COMMIT_BYTES:
                yield batch
                batch, size = [], 0
        yield batch

    def restore(self, engine: Engine, reporter: Reporter) -> None:
        """Bring the engine's records and offsets to where the changelog's stand."""
        is_empty, counters = not engine.store.count("records"), self.counters
        live = counters.get("inserted", 0) - counters.get("deleted", 0)
        with reporter.progress("Reading the changelog", live or None) as advance:
            for batch in self.batches():
                # What the changelog says holds, even if its version is the older.
                if not is_empty:
                    engine.apply([Change(each.source, each.id, {}, True) for each in batch])
                    forget_versions(engine, batch)
                engine.apply([each for each in batch if each.fields or not each.deleted])
                advance(sum(not each.deleted for each in batch))
        if self._own:
            engine.writer.write_alone(self._write_meta)

    def _write_meta(self, tx: Transaction) -> None:
        for rows in tx.store.scan("meta"):
            for key in (key for key, _ in rows if key.startswith(OFFSET_PREFIX)):
                tx.meta.write(key, None)
        for key, row in self._own.items():
            if key != COUNTERS and not key.startswith((ERASURE_PREFIX, SPEC_PREFIX)):
                tx.meta.write(key.removeprefix(OWN_PREFIX), row or None)


def _event(message: Message) -> ChangelogEvent | None:
    event = decode_event("changelog", message)
    return event if isinstance(event, ChangelogEvent) else None
