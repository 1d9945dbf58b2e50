"""What the overview shows: throughput, lag and the weights of stored links."""

import time
from collections import Counter, deque
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from stream_dq.engine.queries.sampling import sample_clusters
from stream_dq.engine.queries.status import Status, read_status
from stream_dq.errors import StreamDQError
from stream_dq.records import BIT
from stream_dq.spec.model import Spec
from stream_dq.store.base import Store, Table

SAMPLE_SECONDS = 5
SAMPLES_KEPT = 120
CLUSTERS_SAMPLED = 3_000
LARGE_TABLE = 20_000

HeldOffsets = Callable[[Spec], Mapping[tuple[str, int], range]]
"""Asks Kafka which offsets each of a spec's input partitions holds."""


class Activity:
    """The state's counts over time.

    SQLite reads a whole table to count it. So a request counts only a small table, and for a large
    one takes the last count that was made in the background.
    """

    def __init__(self, name: str, store: Store) -> None:
        self._name, self._store = name, store
        self._samples: deque[tuple[float, int]] = deque(maxlen=SAMPLES_KEPT + 1)
        self._counts: dict[Table, int] = {}
        self._counted_at, self._rest_until = store.position(), 0.0
        self.status(store)

    def count(self, store: Store, table: Table) -> int:
        if self._counts.get(table, 0) <= LARGE_TABLE:
            self._counts[table] = store.count(table)
        return self._counts[table]

    def status(self, store: Store) -> Status:
        return read_status(self._name, store, partial(self.count, store))

    def step(self) -> bool:
        handled = sum(self.status(self._store).counters.values())
        start, position = time.monotonic(), self._store.position()
        self._samples.append((start, handled))
        if position != self._counted_at and start >= self._rest_until:
            self._counts = {table: self._store.count(table) for table in list(self._counts)}
            # Counting takes at most a tenth of the time.
            self._counted_at, self._rest_until = position, start + 10 * (time.monotonic() - start)
        return False

    def rates(self) -> list[float]:
        """Records a second between each two samples, oldest first."""
        return [
            max(after - before, 0) / (end - start)
            for (start, before), (end, after) in pairwise(self._samples.copy())
        ]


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


class ActivityBin(NamedTuple):
    low: int
    matches: int
    clericals: int


class Histogram(NamedTuple):
    bins: list[ActivityBin]
    width: int
    """Of a bin, in bits."""
    clusters: int
    """How many were read."""


def weight_histogram(store: Store, cluster_count: int) -> Histogram:
    clusters = sample_clusters(store, cluster_count, CLUSTERS_SAMPLED)
    weights = []
    for cluster in clusters:
        inside = {node.id for node in cluster.nodes}
        # A link between two clusters is stored in both, so its left end counts it.
        weights += [(k.weight // BIT, k.is_match) for k in cluster.links if k.left in inside]
    if not weights:
        return Histogram([], 1, len(clusters))
    low, high = min(weights)[0], max(weights)[0]
    width = (high - low) // 50 + 1
    counts = Counter((bits // width, is_match) for bits, is_match in weights)
    places = range(low // width, high // width + 1)
    bins = [ActivityBin(at * width, counts[at, True], counts[at, False]) for at in places]
    return Histogram(bins, width, len(clusters))
