"""A state as the server holds it: the resolver, spare connections and background work."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event, Lock, Thread
from typing import TypeVar

from stream_dq.api.resolver import SWITCH_PATIENCE, Resolver
from stream_dq.engine import views
from stream_dq.engine.commit.fence import check_fence, has_expired
from stream_dq.engine.commit.meta import REBUILDING
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import Writer
from stream_dq.engine.engine import HeldOffsets
from stream_dq.engine.queries.answers import cluster_view, record_view
from stream_dq.engine.queries.finding import (
    find_cluster,
    find_records,
    latest_decisions,
    read_consistently,
)
from stream_dq.engine.queries.fit import FitCheck
from stream_dq.engine.queries.status import Status
from stream_dq.engine.stages.limits import check_record
from stream_dq.engine.stewardship.copies import INDEX_FILE, default_index_file
from stream_dq.engine.stewardship.queue import ReviewQueue, held_for, hold
from stream_dq.engine.views import Review
from stream_dq.errors import RebuiltError, StateError, StreamDQError, UnavailableError
from stream_dq.events import DecisionEvent
from stream_dq.records import Ref
from stream_dq.store.base import Store, Table
from stream_dq.store.opening import open_store
from stream_dq.web.activity import SAMPLE_SECONDS, Activity, Lag
from stream_dq.web.lanes import Lanes
from stream_dq.web.retraining import Retraining
from stream_dq.web.search.golden import GoldenPage, GoldenQuery, GoldenSearch
from stream_dq.web.search.indexer import Indexer
from stream_dq.web.search.saving import IndexFile

Found = TypeVar("Found")

QUEUE_SECONDS = 5
"""The queue is kept up this often, so that a page has little to catch up with."""

log = logging.getLogger(__name__)


MAX_SEATS = 1_000


class Desk:
    """Hands out the review queue's items, so that each steward has one that no other has.

    A *seat* is one steward's browser. It lets go of its item when it takes the next.
    """

    def __init__(self) -> None:
        self._held: dict[str, Review] = {}

    def take(self, store: Store, seat: str, items: Iterable[Review]) -> Review | None:
        """The first of these that no other seat holds."""
        if earlier := self._held.pop(seat, None):
            hold(store, earlier, seat, 0)
        found = next((each for each in items if hold(store, each, seat)), None)
        if len(self._held) >= MAX_SEATS:
            self._held.clear()  # Their holds run out by themselves.
        if found:
            self._held[seat] = found
        return found


class Site:
    def __init__(
        self,
        state: str,
        name: str | None,
        held_offsets: HeldOffsets | None,
        index_file: Path | None = None,
    ) -> None:
        self.resolver = Resolver(state=state, name=name)
        """For reading. A resolver does one thing at a time, so writes have their own."""
        self._following, self._index_wanted = Lock(), Event()
        self._state = state
        self._stopping = False
        self._fence: tuple[object, float] = None, 0
        self._idle = SimpleQueue[Store]()
        self._cleanup = ExitStack()
        self._stores = self._cleanup.enter_context(ExitStack())
        """They close last, since the threads open some of them and use them until they end."""
        self._cleanup.enter_context(self.resolver)
        engine = self.resolver._engine
        self.spec = engine.spec
        self.writer = self._cleanup.enter_context(Resolver(state=state, name=self.spec.name))
        self._desk = Desk()
        self.retraining = Retraining(state, self.spec.name)
        self.writer._engine.held_offsets = held_offsets
        self._index_file, self._held_offsets = index_file, held_offsets
        self._index_store = self._connect()
        self._use(engine.writer)
        self._cleanup.callback(lambda: self.indexer.close())
        self.activity = Activity(self.spec.name, self._connect())
        self._repeat(self._index, 0.5, self._index_wanted)
        self._repeat(self.activity.step, SAMPLE_SECONDS, Event())
        self._repeat(self._keep_queue_up, QUEUE_SECONDS, Event())
        if held_offsets:
            self._repeat(lambda: bool(self.lag and self.lag.step()), SAMPLE_SECONDS, Event())
        self.lanes = self._cleanup.enter_context(closing(Lanes()))

    def follow(self) -> None:
        """Take up the state's spec, if it was rebuilt with another."""
        with suppress(RebuiltError):
            self.read(lambda _: None)
            if self._opened is self.resolver._engine.writer:
                return
        with self._following:
            self.writer._current_writer()
            if (writer := self.resolver._current_writer()) is not self._opened:
                self._use(writer)

    def across_rebuilds(self, look: Callable[[], Found]) -> Found:
        """Repeat a look at the state if the spec changed under it, whatever it gave or raised."""
        while True:
            opened = self._opened
            try:
                found = look()
            except Exception as error:
                if not isinstance(error, UnavailableError):
                    self.follow()
                if opened is self._opened:
                    raise
            else:
                if opened is self._opened is self.resolver._engine.writer:
                    return found
                self.follow()

    def check_health(self) -> None:
        """Raise the error that requests would meet."""
        self.follow()
        self.read(check_fence)
        if self.read(has_expired):
            return  # The next write ends that hold.
        # Nothing is committed behind a fence, so the same position means the same fence.
        fence = self.read(lambda tx: tx.meta.get(REBUILDING) and tx.store.position())
        if fence != self._fence[0]:
            self._fence = fence, time.monotonic()
        if fence and time.monotonic() - self._fence[1] >= SWITCH_PATIENCE:
            raise StateError("a rebuild or a recovery keeps writers out. Was it killed?")

    def probe(self) -> None:
        """Return once the store has answered, even with an error."""
        with suppress(StreamDQError):
            self.read(lambda _: None)

    def read(self, read: Callable[[Transaction], Found]) -> Found:
        """Run a query on a connection of its own, so that a slow one holds up no other."""
        with self._store() as store:
            return read_consistently(store, read)

    def record(self, ref: Ref) -> views.Record | None:
        check_record(ref.source, ref.id, {})
        stored = self.read(lambda tx: find_records(tx, [Ref(ref.source, ref.id.strip())]))
        found = next(iter(stored.values()), None)
        return record_view(self.plan, found.cluster.id, found.member) if found else None

    def cluster(self, cluster_id: str) -> views.Cluster | None:
        found = self.read(lambda tx: find_cluster(tx, cluster_id))
        return cluster_view(self.plan, found) if found else None

    def status(self) -> Status:
        def read(tx: Transaction) -> Status:
            return self._fit.checked(tx.store, self.activity.status(tx.store))

        return self.read(read)

    def count(self, table: Table) -> int:
        return self.read(lambda tx: self.activity.count(tx.store, table))

    def page(self, table: Table, cursor: str, limit: int) -> tuple[list[tuple[bytes, bytes]], str]:
        return self.read(lambda tx: tx.store.page(table, cursor, limit))

    def reviews(self, source: str = "", kind: str = "") -> list[views.Review]:
        with self._store() as store:
            return self._queue.items(store, source, kind)

    def hold_reviews(self, who: str, items: list[views.Review], limit: int) -> list[views.Review]:
        with self._store() as store:
            return list(islice(held_for(store, items, who), limit))

    def take_review(self, seat: str, items: Iterable[views.Review]) -> views.Review | None:
        """Someone without a seat only looks, and so holds nothing."""
        with self._store() as store:
            return self._desk.take(store, seat, items) if seat else next(iter(items), None)

    def decisions(self, before: int | None, limit: int) -> list[DecisionEvent]:
        return self.read(lambda tx: latest_decisions(tx, before, limit))

    def find_golden(self, query: GoldenQuery, *, gather: bool = False) -> GoldenPage:
        with self._store() as store:
            search = GoldenSearch(self.plan, store, self.indexer, query, gather=gather)
            return search.run(self.activity.count(store, "clusters"), self.lanes.in_turn)

    def close(self) -> None:
        self._stopping = True
        self._cleanup.close()

    def _keep_queue_up(self) -> bool:
        self.across_rebuilds(self.reviews)
        return False

    def _use(self, writer: Writer) -> None:
        self.plan, self.spec = writer.plan, writer.plan.spec
        self._fit, self._queue = FitCheck(self.plan), ReviewQueue(self.plan)
        path = self._index_file or default_index_file(self._index_store, self.spec.name)
        file = IndexFile(path, writer.identity, self._note_index_file) if path else None
        self.indexer = Indexer(self.plan, self._index_store, file)
        self.indexer.wanted = self._index_wanted
        self.lag = Lag(self.spec, self._held_offsets) if self._held_offsets else None
        self._opened = writer

    def _note_index_file(self) -> None:
        """So that `forget` finds it. It knows the default place without being told."""
        if self._index_file:
            path = str(self._index_file.resolve())
            with self.writer._lock:
                self.writer._engine.note(INDEX_FILE + path, path.encode())

    def _index(self) -> bool:
        self.follow()
        return self.across_rebuilds(lambda: self.indexer.step())

    def _connect(self) -> Store:
        return self._stores.enter_context(closing(open_store(self._state, self.spec.name)))

    @contextmanager
    def _store(self) -> Iterator[Store]:
        try:
            store = self._idle.get_nowait()
        except Empty:
            store = self._connect()
        try:
            with self._opened.checking_identity(store):
                yield store
        finally:
            self._idle.put(store)

    def _repeat(self, step: Callable[[], bool], seconds: float, wake: Event) -> None:
        """Run `step` in a thread: again at once if it returns True, and else after a rest."""

        def run() -> None:
            while not self._stopping:
                try:
                    more = step()
                except StreamDQError as error:
                    log.warning("Trying again shortly: %s", error)
                    more = False
                    wake.wait(SAMPLE_SECONDS)
                if not more and not self._stopping:
                    wake.wait(seconds)
                    wake.clear()

        thread = Thread(target=run, daemon=True)
        thread.start()
        self._cleanup.callback(thread.join, 2)
        self._cleanup.callback(wake.set)
