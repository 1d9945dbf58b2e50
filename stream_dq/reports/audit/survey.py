"""Two passes over a state, which list the pairs that an audit may ask about. Memory is bounded.

The first pass samples the pairs that are *joined* in a cluster, and chooses some records as
*anchors*. The second finds the clusters most like each anchor, whether or not a key would. Those
pairs are *apart*, and nearly all missed matches are among them.
"""

import heapq
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stream_dq.cluster.graph import Node, StoredCluster
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import Engine
from stream_dq.engine.queries.finding import read_consistently
from stream_dq.engine.stages.blocks import candidates_of, probes_of
from stream_dq.engine.stages.common import compared_profiles
from stream_dq.records import BIT
from stream_dq.reports.audit.likeness import Floats, Indexes, TextIndex, text_of

JOINED = 2_000
"""Pairs. Twenty for each question, so that the doubtful ones can be asked more often."""
ANCHORS = 3_000
"""Where one record in a hundred has a missed match, some thirty of these do."""
NEAREST = 12
"""Clusters kept for each anchor. An entity is seldom in more pieces that matter."""
KEYED = 4
"""So many of them may be chosen for the keys that they share with the anchor, however unalike."""
NODES_COMPARED = 30
"""Of one cluster. Further spellings of it find hardly any more."""
_CLUSTERS_AT_ONCE = 250
_PAIRS_AT_ONCE = 5_000
_KEYED_BONUS = 2.0
"""More than any likeness."""


class Member(NamedTuple):
    """A node, and what is needed of its cluster."""

    cluster_id: str
    size: int
    node: bytes


class Pairs(NamedTuple):
    """Pairs of nodes, each of which stands for `weight` of the state's pairs of records."""

    ends: list[tuple[Member, Member]]
    weight: Floats
    bits: Floats
    """Above the match cutoff. It is NaN if a node has gone since it was read."""


class Survey(NamedTuple):
    joined_pairs: int
    """All of them, counted exactly."""
    joined: Pairs
    apart: Pairs
    likeness: Floats
    """Of each pair that is apart."""
    lead: Floats
    """Its likeness as a share of the anchor's greatest, which may be within its own cluster."""
    is_barred: Floats
    """1 if both its clusters have a record of one duplicate-free source."""


class _Anchor(NamedTuple):
    priority: float
    member: Member
    records: int
    text: bytes
    linked: list[bytes]
    """The far ends of its cluster's strongest links to others."""
    sources: frozenset[str]


def survey(engine: Engine, chance: np.random.Generator, advance: Callable[[int], object]) -> Survey:
    """`advance` hears of each cluster twice. Writers are not held back, so it is no snapshot."""
    joined, anchors = _JoinedSample(chance), _AnchorSample(chance)
    for page in _pages(engine, advance):
        joined.add(page)
        anchors.add(page)
    chosen, records = anchors.chosen()
    nearest = _Nearest(chosen, _sharing_keys(engine, chosen), engine.plan.duplicate_free)
    for page in _pages(engine, advance) if chosen else ():
        nearest.add(page)

    rows, places = np.nonzero(nearest.score > 0)
    ends = [
        (chosen[row].member, nearest.members[row, place])
        for row, place in zip(rows, places, strict=True)
    ]
    # Two clusters are counted from the smaller one's side, since a large one has too many near it.
    shares = [other.size / 2 if other.size == own.size else other.size for own, other in ends]
    likeness = nearest.score[rows, places] % _KEYED_BONUS
    each = np.full(len(joined.ends), joined.total / max(len(joined.ends), 1))
    return Survey(
        joined.total,
        Pairs(joined.ends, each, _bits(engine, joined.ends)),
        Pairs(ends, records[rows] * shares, _bits(engine, ends)),
        likeness,
        likeness / np.maximum(nearest.greatest[rows], 1e-9),
        nearest.is_barred[rows, places].astype(float),
    )


def _pages(engine: Engine, advance: Callable[[int], object]) -> Iterator[list[StoredCluster]]:
    for page in Transaction(engine.store).clusters.scan():
        for at in range(0, len(page), _CLUSTERS_AT_ONCE):
            yield page[at : at + _CLUSTERS_AT_ONCE]
        advance(len(page))


def nodes_at(cluster: StoredCluster, places: Indexes) -> list[Node]:
    """The node of each of these records, counting through the cluster."""
    ends = np.cumsum([node.size for node in cluster.nodes])
    return [cluster.nodes[at] for at in np.searchsorted(ends, places, side="right")]


class _JoinedSample:
    """Each of its places holds any of the pairs seen so far with equal chance."""

    def __init__(self, chance: np.random.Generator) -> None:
        self._chance = chance
        self._places: dict[int, tuple[Member, Member]] = {}
        self.total = 0

    @property
    def ends(self) -> list[tuple[Member, Member]]:
        return list(self._places.values())

    def add(self, page: Sequence[StoredCluster]) -> None:
        sizes = np.array([cluster.size for cluster in page])
        pairs = np.cumsum(sizes * (sizes - 1) // 2)
        if not pairs[-1]:
            return
        self.total += int(pairs[-1])
        drawn = self._chance.integers(self.total, size=JOINED)
        for place in np.flatnonzero(drawn < pairs[-1]).tolist():
            at = int(np.searchsorted(pairs, drawn[place], side="right"))
            cluster, size = page[at], int(sizes[at])
            one, other = nodes_at(cluster, self._chance.choice(size, 2, replace=False))
            self._places[place] = (
                Member(cluster.id, size, one.id),
                Member(cluster.id, size, other.id),
            )


class _AnchorSample:
    """Priority sampling of nodes: one's chance grows with its records, until it is certain."""

    def __init__(self, chance: np.random.Generator) -> None:
        self._chance = chance
        self._heap: list[_Anchor] = []
        self._threshold = 0.0
        """The highest priority that was left out."""

    def add(self, page: Sequence[StoredCluster]) -> None:
        for cluster in page:
            described = None
            for node in cluster.nodes:
                priority = node.size / (1 - self._chance.random())
                if priority <= self._threshold:
                    continue
                described = described or (cluster.size, _linked(cluster), _sources(cluster))
                size, linked, sources = described
                member, text = Member(cluster.id, size, node.id), text_of(node.members[0].shown)
                heapq.heappush(
                    self._heap, _Anchor(priority, member, node.size, text, linked, sources)
                )
                if len(self._heap) > ANCHORS:
                    self._threshold = heapq.heappop(self._heap).priority

    def chosen(self) -> tuple[list[_Anchor], Floats]:
        """With how many records each stands for."""
        records = np.array([each.records for each in self._heap], float)
        return self._heap, np.maximum(records, self._threshold)


def _linked(cluster: StoredCluster) -> list[bytes]:
    own = {node.id for node in cluster.nodes}
    leaving = [link for link in cluster.links if link.left not in own or link.right not in own]
    strongest = heapq.nlargest(KEYED, leaving, key=lambda link: link.weight)
    return [link.right if link.left in own else link.left for link in strongest]


def _sources(cluster: StoredCluster) -> frozenset[str]:
    return frozenset([node.members[0].source for node in cluster.nodes])


def _sharing_keys(engine: Engine, anchors: Sequence[_Anchor]) -> dict[bytes, list[int]]:
    """For each node, the anchors that are linked to it or that share most keys with it."""

    def read(tx: Transaction) -> dict[bytes, dict[bytes, int]]:
        live = list(tx.nodes.read([each.member.node for each in anchors]))
        return dict(zip(live, candidates_of(tx, probes_of(engine.plan, tx, live)), strict=True))

    met = read_consistently(engine.store, read)
    wanted: dict[bytes, list[int]] = {}
    for row, anchor in enumerate(anchors):
        shared = met.get(anchor.member.node, {})
        shared.pop(anchor.member.node, None)
        for node in [*anchor.linked, *heapq.nlargest(KEYED, shared, shared.__getitem__)][:KEYED]:
            wanted.setdefault(node, []).append(row)
    return wanted


class _Nearest:
    """For each anchor, the most alike of the clusters seen so far that are no smaller than it."""

    def __init__(
        self, anchors: Sequence[_Anchor], keyed: dict[bytes, list[int]], duplicate_free: set[str]
    ) -> None:
        self._anchors, self._keyed, self._duplicate_free = anchors, keyed, duplicate_free
        self._index = TextIndex([each.text for each in anchors] or [text_of([])])
        self._sizes = np.array([each.member.size for each in anchors])
        self._rows_in: dict[str, list[int]] = {}
        for row, anchor in enumerate(anchors):
            self._rows_in.setdefault(anchor.member.cluster_id, []).append(row)
        self._row_of = {each.member.node: row for row, each in enumerate(anchors)}
        self.score = np.zeros((len(anchors), NEAREST))
        self.members = np.empty(self.score.shape, object)
        self.is_barred = np.zeros(self.score.shape, bool)
        self.greatest = np.zeros(len(anchors))

    def add(self, page: Sequence[StoredCluster]) -> None:
        owned = [(cluster, node) for cluster in page for node in self._compared(cluster)]
        for at in range(0, len(owned), _CLUSTERS_AT_ONCE):
            self._add_nodes(owned[at : at + _CLUSTERS_AT_ONCE])

    def _compared(self, cluster: StoredCluster) -> list[Node]:
        keyed = [node for node in cluster.nodes[NODES_COMPARED:] if node.id in self._keyed]
        return cluster.nodes[:NODES_COMPARED] + keyed

    def _add_nodes(self, owned: Sequence[tuple[StoredCluster, Node]]) -> None:
        scores = self._index.likeness([text_of(node.members[0].shown) for _, node in owned])
        for at, (_, node) in enumerate(owned):
            if node.id in self._row_of:
                scores[at, self._row_of[node.id]] = 0
        self.greatest = np.maximum(self.greatest, scores.max(axis=0))
        for at, (cluster, node) in enumerate(owned):
            if node.id in self._keyed:
                scores[at, self._keyed[node.id]] += _KEYED_BONUS
            if cluster.id in self._rows_in:
                scores[at, self._rows_in[cluster.id]] = 0
        sizes = np.array([cluster.size for cluster, _ in owned])
        is_better = (scores > self.score.min(axis=1)) & (sizes[:, None] >= self._sizes)
        for row in np.flatnonzero(is_better.any(axis=0)).tolist():
            better = np.flatnonzero(is_better[:, row])
            for at in better[np.argsort(-scores[better, row])].tolist():
                cluster, node = owned[at]
                member = Member(cluster.id, int(sizes[at]), node.id)
                if not self._offer(row, member, scores[at, row], cluster):
                    break

    def _offer(self, row: int, member: Member, score: float, cluster: StoredCluster) -> bool:
        """Tell whether a lower score could still get a place."""
        place = int(self.score[row].argmin())
        if score <= self.score[row, place]:
            return False
        for at, held in enumerate(self.members[row].tolist()):
            if held and held.cluster_id == member.cluster_id:
                place = at
        if score > self.score[row, place]:
            self.score[row, place], self.members[row, place] = score, member
            barring = self._duplicate_free & self._anchors[row].sources
            self.is_barred[row, place] = bool(barring and barring & _sources(cluster))
        return True


def _bits(engine: Engine, ends: Sequence[tuple[Member, Member]]) -> Floats:
    plan, bits = engine.plan, np.full(len(ends), np.nan)
    for start in range(0, len(ends), _PAIRS_AT_ONCE):
        pairs = [(one.node, other.node) for one, other in ends[start : start + _PAIRS_AT_ONCE]]
        tx = Transaction(engine.store)
        live = tx.nodes.read({node for pair in pairs for node in pair}).keys()
        rows = [at for at, pair in enumerate(pairs) if live >= set(pair)]
        if rows:
            profiles = compared_profiles(plan, tx, list(live))
            scores = plan.score(profiles, [pairs[at] for at in rows], ignore_keys=True)
            bits[start + np.array(rows)] = scores.weight / BIT - plan.matcher.settings.match_cutoff
    return bits
