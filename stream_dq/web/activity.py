"""What the overview shows of a state over time: its counts, throughput and lag."""

import time
from collections import Counter, deque
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import pairwise
from threading import Lock
from typing import NamedTuple

from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import HeldOffsets
from stream_dq.engine.queries.status import OUTCOMES, Status, read_status
from stream_dq.errors import StreamDQError
from stream_dq.spec.model import Spec
from stream_dq.store.base import Store, Table

SAMPLE_SECONDS = 5
MINUTES_SHOWN = 10
BARS_A_MINUTE = 2
QUICK_SECONDS = 0.02
"""The processor time that a request may spend on counting."""
_COUNTED: tuple[Table, ...] = ("clusters", "reviews", "overflows")


class StateCounts(NamedTuple):
    """Counts that were taken together, so that one may be subtracted from another."""

    records: int
    rows: dict[Table, int]
    position: int
    when: datetime
    seconds: float
    matched: int
    """In a look-up, the data records that have a match."""
    waiting: int
    """Likewise, those that have none but have a pair to review."""

    @property
    def duplicates(self) -> int:
        # A commit can fall between the two counts.
        return max(self.records - self.rows["clusters"], 0)


class Throughput(NamedTuple):
    bars: list[float]
    """Records a minute, oldest first."""
    last_minute: int
    last_arrival: datetime | None
    watched_since: datetime


class Activity:
    """SQLite reads a whole table to count it. Where that is slow, the background does it."""

    def __init__(self, name: str, store: Store) -> None:
        self._name, self._store = name, store
        self._samples = deque([self._sample()], MINUTES_SHOWN * 60 // SAMPLE_SECONDS + 2)
        self._started = datetime.now(UTC)
        self._last_arrival: datetime | None = None
        self._tally: StateCounts | None = None
        self._first_count = Lock()
        self._rest_until = 0.0

    def tally(self, store: Store) -> StateCounts:
        with self._first_count:
            tally = self._tally = self._tally or _count(store)
        if tally.seconds <= QUICK_SECONDS and tally.position != store.position():
            tally = self._tally = _count(store)
        return tally

    def count(self, store: Store, table: Table) -> int:
        return self.tally(store).rows[table] if table in _COUNTED else store.count(table)

    def status(self, store: Store) -> Status:
        rows = self.tally(store).rows
        return read_status(
            self._name, store, lambda table: rows[table] if table in rows else store.count(table)
        )

    def step(self) -> bool:
        start, handled = self._sample()
        if handled > self._samples[-1][1]:
            self._last_arrival = datetime.now(UTC)
        self._samples.append((start, handled))
        if start >= self._rest_until and self.tally(self._store).position != self._store.position():
            self._tally = _count(self._store)
            # Counting takes at most a tenth of the time.
            self._rest_until = start + 10 * (time.monotonic() - start)
        return False

    def throughput(self) -> Throughput:
        samples, bars = self._samples.copy(), [0] * MINUTES_SHOWN * BARS_A_MINUTE
        for (start, before), (end, after) in pairwise(samples):
            age = int((samples[-1][0] - (start + end) / 2) * BARS_A_MINUTE / 60)
            if age < len(bars):
                bars[-1 - age] += max(after - before, 0)
        rates = [float(records * BARS_A_MINUTE) for records in bars]
        return Throughput(rates, sum(bars[-BARS_A_MINUTE:]), self._last_arrival, self._started)

    def _sample(self) -> tuple[float, int]:
        counters = self._store.counters()
        return time.monotonic(), sum(counters.get(outcome, 0) for outcome in OUTCOMES)


def _count(store: Store) -> StateCounts:
    start, when, position = time.thread_time(), datetime.now(UTC), store.position()
    counters = store.counters()
    rows = {table: store.count(table) for table in _COUNTED}
    records = counters.get("inserted", 0) - counters.get("deleted", 0)
    roles = Counter[str]()
    for page in Transaction(store).lookups.scan():
        roles.update(lookup.hits[0].role for lookup in page if lookup.hits)
    seconds = time.thread_time() - start
    return StateCounts(records, rows, position, when, seconds, roles["match"], roles["clerical"])


class Lag:
    def __init__(self, spec: Spec, held_offsets: HeldOffsets) -> None:
        self._spec, self._held_offsets = spec, held_offsets
        self._held: Mapping[tuple[str, int], range] = {}
        self.problem = "Kafka has not answered yet."

    def step(self) -> bool:
        try:
            self._held, self.problem = self._held_offsets(self._spec), ""
        except StreamDQError as error:
            self._held, self.problem = {}, str(error)
        return False

    def by_partition(self, status: Status) -> dict[tuple[str, int], int]:
        """The offsets not yet applied."""
        applied = {}
        # A topic that was created again is stored as `topic@id`, which replaces the plain name.
        for key in sorted(status.offsets, key=lambda key: "@" in key):
            place, _, number = key.rpartition(":")
            applied[place.partition("@")[0], int(number)] = status.offsets[key]
        return {
            partition: max(held.stop - applied.get(partition, held.start), 0)
            for partition, held in sorted(self._held.items())
        }
