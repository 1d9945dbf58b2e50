"""A random sample of a state's clusters, at a cost that does not grow with the state."""

import random

from stream_dq.cluster.graph import StoredCluster
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import CLUSTER_IDS
from stream_dq.store.base import Store


def sample_clusters(store: Store, count: int, wanted: int) -> list[StoredCluster]:
    """All of a few. Of many, those drawn at random, the same each time. Copies are left out."""
    if count <= wanted:
        return [cluster for page in Transaction(store).clusters.scan() for cluster in page]
    numbers = range(1, store.counters().get(CLUSTER_IDS, 0) + 1)
    # Ids have gaps, so more are drawn than are wanted.
    draws = min(wanted * len(numbers) // count, 10 * wanted, len(numbers))
    ids = [f"c{each}" for each in random.Random(0).sample(numbers, draws)]
    return list(Transaction(store).clusters.read(ids).values())
