"""A random sample of a state's clusters, at a cost that does not grow with the state."""

import random
from collections.abc import Iterator, Sequence
from math import asin, sqrt

from stream_dq.cluster.graph import StoredCluster
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import CLUSTER_IDS
from stream_dq.store.base import Store

_READ_AT_ONCE = 1_000
_STANDARD_ERRORS = 4.5
"""Hundreds of shares are tested again and again, so chance must almost never reach this."""


def sample_clusters(store: Store, count: int, wanted: int) -> list[StoredCluster]:
    """All of a few. Of many, those drawn at random, the same each time. Copies are left out."""
    return [cluster for page in sampled_pages(store, count, wanted) for cluster in page]


def sampled_pages(store: Store, count: int, wanted: int) -> Iterator[list[StoredCluster]]:
    """The same in small reads, which neither fill the memory nor keep a server from others."""
    if count <= wanted:
        yield from Transaction(store).clusters.scan()
        return
    numbers = range(1, store.counters().get(CLUSTER_IDS, 0) + 1)
    # Ids have gaps, so more are drawn than are wanted.
    draws = min(wanted * len(numbers) // count, 10 * wanted, len(numbers))
    ids = [f"c{each}" for each in random.Random(0).sample(numbers, draws)]
    for at in range(0, len(ids), _READ_AT_ONCE):
        yield list(Transaction(store).clusters.read(ids[at : at + _READ_AT_ONCE]).values())


def is_beyond_chance(old: float, new: float, counts: Sequence[float]) -> bool:
    """On the arcsine scale a share's noise depends on the count alone, even near 0 and 1."""
    if not all(counts):
        return False
    distance = 2 * abs(asin(sqrt(new)) - asin(sqrt(old)))
    return distance > _STANDARD_ERRORS * sqrt(sum(1 / count for count in counts))
