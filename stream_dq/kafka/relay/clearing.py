"""Tombstones for forgotten records in our own compacted input topics.

A record may have been sent again since it was forgotten. A tombstone after that message would let
compaction drop it, even unread. It needs none, since it replaces the old values itself. So:

1. Before the transaction, read what has come since the erasures, and leave such keys out.
2. Send the other tombstones.
3. Before the commit, read on from there. If one of the keys has come meanwhile, start again.
   Compaction heeds no tombstone whose transaction was aborted.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from confluent_kafka import Message
from msgspec.structs import replace

from stream_dq.engine.commit.offsets import offset_key
from stream_dq.engine.commit.rows import ErasureMark
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.stages.erased import ERASED, mark_key, was_sent_before
from stream_dq.errors import UnavailableError
from stream_dq.events import Event
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.feeds.keys import write_key
from stream_dq.kafka.reading import Partition, origin_of, read_partitions
from stream_dq.kafka.settings import cleared_inputs
from stream_dq.kafka.topics import (
    ERASURE_HEADER,
    describe_topics,
    existing_topics,
    replayed_offset,
)
from stream_dq.records import parse_record_key
from stream_dq.spec.model import Spec
from stream_dq.store.base import Store


class Clearing:
    """Making one is step 1. `keep_alive` is called while it reads, which can take long."""

    def __init__(
        self,
        connection: Connection,
        spec: Spec,
        store: Store,
        entries: Sequence[tuple[int, list[Event]]],
        keep_alive: Callable[[], object] = lambda: None,
    ) -> None:
        self.tombstones: set[tuple[Partition, bytes]] = set()
        """Each key is on every partition, since producers differ in where they put it."""
        self._connection = connection
        self._marks: dict[tuple[str, bytes], ErasureMark] = {}
        self._places: dict[str, str] = {}
        self._unread: dict[Partition, int] = {}
        erased = {k for _, events in entries for kind, k, _ in events if kind == ERASED and k}
        if erased:
            self._plan(spec, Transaction(store), erased)
        for message in self._read(committed=True):
            keep_alive()
            partition, key = _where(message)
            if (partition[0], key) not in self._marks:
                continue
            if self._is_new(message):
                self.tombstones.discard((partition, key))
            else:
                self.tombstones.add((partition, key))

    def confirm(self) -> None:
        """Step 3. Another producer's open transaction may yet commit, so its messages count."""
        for message in self._read(committed=False):
            if _where(message) in self.tombstones and self._is_new(message):
                raise UnavailableError(
                    f"a forgotten record is being sent to {message.topic()} again."
                )

    def _plan(self, spec: Spec, tx: Transaction, record_keys: Iterable[bytes]) -> None:
        admin, topics = self._connection.admin(), cleared_inputs(spec)
        described = describe_topics(admin, existing_topics(admin, topics.values()))
        for topic, info in described.items():
            adopted = f"{topic}@{info.id}"
            self._places[topic] = adopted if tx.meta.get(offset_key((adopted, 0))) else topic
        for record_key in record_keys:
            ref = parse_record_key(record_key.decode())
            if (topic := topics.get(ref.source, "")) not in described:
                continue
            key = write_key(ref.id)
            mark = tx.erasures.get(mark_key(record_key)) or ErasureMark({}, {})
            self._marks[topic, key] = mark
            for number in range(described[topic].partitions):
                start = mark.offsets.get(f"{self._places[topic]}:{number}", 0)
                self._unread[topic, number] = min(start, self._unread.get((topic, number), start))
                self.tombstones.add(((topic, number), key))

    def _read(self, *, committed: bool) -> Iterator[Message]:
        if self._unread:
            starts = dict(self._unread)
            yield from read_partitions(
                self._connection, starts, committed=committed, ends=self._unread
            )

    def _is_new(self, message: Message) -> bool:
        origin = origin_of(message)
        headers, mark = dict(origin.headers), self._marks[origin.place, origin.key or b""]
        origin = replace(origin, place=self._places[origin.place], replays=replayed_offset(headers))
        return ERASURE_HEADER not in headers and not was_sent_before(mark, origin)


def _where(message: Message) -> tuple[Partition, bytes]:
    return (message.topic() or "", message.partition() or 0), message.key() or b""
