"""The relay: it moves events from the store's outbox to Kafka, each exactly once and in order.

Every worker runs one, and a lease lets one of them work. Correctness does not rest on the lease:

1. A new publisher fences all earlier ones, and only then is the position read from Kafka.
2. Entries after that position go out in one transaction with the new position.
3. The outbox is trimmed only after that commit. After any doubt, start again at 1.
"""

import logging
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from operator import itemgetter
from threading import Event

from confluent_kafka import KafkaError, KafkaException

from stream_dq.engine.commit.changelog import LOGGED_SPEC, OWN_PREFIX, partitions_in_use
from stream_dq.engine.commit.meta import stored_spec
from stream_dq.errors import InputError, UnavailableError
from stream_dq.events import encode
from stream_dq.kafka.connection import MAX_EVENT_BYTES, Connection
from stream_dq.kafka.relay.clearing import Clearing
from stream_dq.kafka.relay.flat_rows import FlatRows
from stream_dq.kafka.relay.position import Published, digest_of, read_published
from stream_dq.kafka.relay.publisher import Entry, Publisher
from stream_dq.kafka.tables import describe_tables
from stream_dq.spec.model import Spec
from stream_dq.store.base import Store

LEASE_SECONDS = 5.0
# Kafka forgets the position seven days after its last commit.
REFRESH_SECONDS = 3600.0

_LEASE = "relay"
_SPEC_KEY = OWN_PREFIX + LOGGED_SPEC
_MOST_STRETCH = 8
_POLL_SECONDS = 0.25
_FRAME_BYTES = 200  # Kafka counts a message's header and framing too.
_EVENTS_PER_TRANSACTION = 20_000
_DRAIN_SECONDS = 5.0
_WARN_SECONDS = 20.0
_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)

log = logging.getLogger(__name__)


class _InterruptedError(Exception):
    """A long step has lost the lease, or the worker is stopping."""


class Relay:
    def __init__(
        self,
        connection: Connection,
        spec: Spec,
        store: Store,
        state_id: str,
        partitions: Mapping[str, int] | None = None,
    ) -> None:
        """`partitions` is as for a `Publisher`."""
        self.active = False
        self.events_published = 0
        self.cpu_seconds = 0.0
        self.waiting = ""
        """Why it cannot publish, while it cannot."""
        self._connection = connection
        self._spec = spec
        self._store = store
        self._state_id = state_id
        self._partitions = partitions or {}
        self._holder = uuid.uuid4().hex
        self._renewed_at = self._committed_at = self._warned_at = 0.0
        self._published = Published(0, state_id)
        self._flat: FlatRows | None = None
        self._stop = Event()
        self._entries_per_read = 1
        self._had_lease = False
        self._stretch = 1
        """Its lease is this many times the usual. If Kafka takes longer than a lease lasts, two
        relays would otherwise fence each other for ever."""

    def run(self, stop: Event) -> None:
        """Until `stop` is set. An error that waiting cannot mend is raised."""
        self._stop = stop
        try:
            while not stop.is_set():
                try:
                    with self._connection.explained(), suppress(_InterruptedError):
                        self._lead_if_elected(stop)
                except UnavailableError as error:
                    if not self.waiting or time.monotonic() - self._warned_at > _WARN_SECONDS:
                        log.warning("The relay is waiting: %s", error)
                        self._warned_at = time.monotonic()
                    self.waiting = str(error)
                self.active = False
                stop.wait(_POLL_SECONDS)
        finally:
            with suppress(UnavailableError):
                self._store.hold_lease(_LEASE, self._holder, 0)

    def _lead_if_elected(self, stop: Event) -> None:
        if not self._holds_lease():
            self.waiting = ""
            return
        if (publisher := self._take_over()) is None:
            return
        while not stop.is_set():
            if not self._holds_lease():
                log.info("Another worker has taken over the relay")
                return
            self._publish_some(publisher, _POLL_SECONDS)
        deadline = time.monotonic() + _DRAIN_SECONDS
        last = self._store.position()
        while self._published.position < last and time.monotonic() < deadline:
            if not self._publish_some(publisher, 0):
                break

    def _holds_lease(self) -> bool:
        now = time.monotonic()
        if self.active and now - self._renewed_at < LEASE_SECONDS / 5:
            return True
        self._renewed_at = now
        holds = self._store.hold_lease(_LEASE, self._holder, LEASE_SECONDS * self._stretch)
        if self._had_lease and not holds:
            self._stretch = min(2 * self._stretch, _MOST_STRETCH)
        self._had_lease = holds
        if holds and self.active:
            # It has trimmed the outbox, so there is nothing to compare with the digest.
            self._published._replace(digest="").check(self._store, self._state_id)
        return holds

    def _take_over(self) -> Publisher | None:
        """Each step can be slow. On a stale lease, two relays would fence each other in turn."""
        admin = self._connection.admin()
        if not self._holds_lease():
            return None
        partitions = {**self._partitions, "changelog": partitions_in_use(self._store)}
        publisher = Publisher(self._connection, self._spec, partitions)
        if not self._holds_lease():
            return None
        found = read_published(self._connection, admin, self._spec, settled=True)
        found.check(self._store, self._state_id)
        self._published = found._replace(state_id=self._state_id)
        self._flat = None
        self._commit(publisher, [])
        self.active, self.waiting = True, ""
        if self._spec.flat_rows:
            self._use_for_flat_rows(publisher, stored_spec(self._store))
        log.info("This worker runs the relay, from commit %d", found.position)
        return publisher

    def _publish_some(self, publisher: Publisher, wait: float) -> bool:
        position = self._published.position
        if entries := self._store.read_outbox(position, self._entries_per_read, wait):
            count = self._commit(publisher, entries)
            self.events_published += count
            # Entries hold from one event to thousands, so size the next read by this one.
            fitting = _EVENTS_PER_TRANSACTION * len(entries) // max(count, 1)
            self._entries_per_read = max(1, min(fitting, 2 * self._entries_per_read, 200))
        elif time.monotonic() - self._committed_at > REFRESH_SECONDS:
            self._commit(publisher, [])
        return bool(entries)

    def _commit(self, publisher: Publisher, entries: list[Entry]) -> int:
        """Give the number of events."""
        described = self._with_descriptions(publisher, entries)
        clearing = Clearing(self._connection, self._spec, self._store, entries, self._holds_lease)
        published, began = self._published, time.monotonic()
        if entries:
            position, events = entries[-1]
            published = Published(position, self._state_id, digest_of(events))
        try:
            if self._flat:
                rows, reached = self._flat.of_entries(entries), self._flat.at(published.position)
                publisher.publish(described, published, clearing, rows, [reached])
            else:
                publisher.publish(described, published, clearing)
        except KafkaException as error:
            if error.args[0].code() in _TOO_LARGE:
                raise InputError(self._too_large(entries)) from None
            raise
        self._published, self._committed_at = published, time.monotonic()
        if self._committed_at - began < LEASE_SECONDS / 5:
            self._stretch = 1
        self._store.trim_outbox(published.position)
        self.cpu_seconds = time.thread_time()
        return sum(len(events) for _, events in described)

    def _with_descriptions(self, publisher: Publisher, entries: list[Entry]) -> list[Entry]:
        """The first commit under a spec gives it to the changelog. It describes the tables too."""
        described = []
        for position, events in entries:
            if _SPEC_KEY in map(itemgetter(1), events):
                spec = stored_spec(self._store)
                self._use_for_flat_rows(publisher, spec)
                events = [*events, ("tables", b"tables", encode(describe_tables(spec)))]
            described.append((position, events))
        return described

    def _use_for_flat_rows(self, publisher: Publisher, spec: Spec) -> None:
        """If a rebuild has only now asked for them, the worker is about to make another relay."""
        self._flat = None
        if not (spec.flat_rows and self._spec.flat_rows):
            return
        flat, position = FlatRows(self._connection, spec), self._published.position
        if not flat.have_reached(position):
            log.info("Publishing every flat row")
            publisher.publish([], self._published)  # So that all before it can be read.
            for rows in flat.of_all_published(self._keep_alive):
                publisher.publish([], self._published, copies=rows)
            publisher.publish([], self._published, more_offsets=[flat.at(position)])
        self._flat = flat

    def _keep_alive(self) -> None:
        if self._stop.is_set() or not self._holds_lease():
            raise _InterruptedError

    def _too_large(self, entries: list[Entry]) -> str:
        for _, events in entries:
            for kind, key, value in events:
                if (size := len(key or b"") + len(value or b"")) > MAX_EVENT_BYTES - _FRAME_BYTES:
                    return (
                        f"an event for {self._spec.name}.{kind} has {size:,} bytes, too many for "
                        f"the relay's limit of {MAX_EVENT_BYTES >> 20} MiB a message. No topic "
                        "setting helps. The event is still in the outbox."
                    )
        return (
            "an output topic refused an event as too large. Set max.message.bytes to "
            f"{MAX_EVENT_BYTES} on the topics {self._spec.name}.*, or as high as Kafka "
            "allows; no event was lost."
        )
