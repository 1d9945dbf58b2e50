"""How sure the matches are: each duplicate and each pair in the review queue, counted once."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from math import log2
from typing import NamedTuple

from stream_dq.cluster.graph import StoredCluster
from stream_dq.engine.commit.rows import LOOKUPS, REVIEWS
from stream_dq.engine.queries.sampling import sample_clusters
from stream_dq.records import BIT
from stream_dq.store.base import Store
from stream_dq.web.activity import StateCounts

SAMPLED = 3_000
_ODDS = (1 / 9, 1, 9, 99, 999)
EDGES = [log2(odds) for odds in _ODDS]
"""The weight at which each band ends and the next begins."""
_LABELS = ("under 10%", "10–50%", "50–90%", "90–99%", "99–99.9%", "over 99.9%", "by a steward")
_BY_STEWARD = len(_LABELS) - 1


class Band(NamedTuple):
    label: str
    duplicates: int
    reviews: int


class Histogram(NamedTuple):
    bands: list[Band]
    is_estimate: bool


def histogram(store: Store, tally: StateCounts) -> Histogram:
    clusters = sample_clusters(store, tally.rows["clusters"], SAMPLED)
    joined = Counter[int]()
    for cluster in () if tally.matched else clusters:
        for band, records in _joins(cluster):
            joined[band] += records
    # A look-up joins no clusters. Its matches stand in for the duplicates.
    for _, row in store.page("lookups", "", SAMPLED)[0]:
        hits = LOOKUPS.decode(row).hits
        joined.update(_band(hit.weight / BIT) for hit in hits if hit.role == "match")
    # The queue is stored by hash, so its first page is a fair sample.
    rows, more = store.page("reviews", "", SAMPLED)
    waiting = Counter(_band(REVIEWS.decode(row).weight) for _, row in rows)
    columns = (
        _scaled(joined, tally.matched or tally.duplicates),
        _scaled(waiting, tally.rows["reviews"]),
    )
    bands = list(map(Band, _LABELS, *columns))
    return Histogram(bands, bool(more) or tally.rows["clusters"] > SAMPLED)


def _joins(cluster: StoredCluster) -> Iterator[tuple[int, int]]:
    """The strongest links that hold a cluster together: one for each record but the first."""
    groups = {node.id: [node.id] for node in cluster.nodes}
    apart = len(groups) - 1
    for node in cluster.nodes:
        yield _band(node.weight / BIT), node.size - 1
    for link in sorted(cluster.links, key=lambda link: -link.weight):
        one, other = groups.get(link.left), groups.get(link.right)
        if link.is_match and one and other and one is not other:
            small, large = sorted((one, other), key=len)
            large += small
            groups.update(dict.fromkeys(small, large))
            apart -= 1
            yield _band(link.weight / BIT), 1
    yield _BY_STEWARD, apart


def _band(bits: float) -> int:
    return bisect_right(EDGES, bits)


def _scaled(counts: Counter[int], total: int) -> list[int]:
    """In the same proportions, and rounded so that they add up to `total`."""
    seen, shares = 0, list[int]()
    for band in range(len(_LABELS)):
        seen += counts[band]
        shares.append(round(total * seen / (counts.total() or 1)) - sum(shares))
    return shares
