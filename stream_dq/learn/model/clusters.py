"""The clusters that a sample's pairs would form by the engine's own rules, and what hangs on each.

It is an estimate: only the given pairs are known, and no record is found ambiguous. `resolved`
gives the real clusters, and takes many times as long.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_dq.cluster.graph import Graph, Node, StoredLink, members_of
from stream_dq.cluster.greedy import Grouping, Rules
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import Engine
from stream_dq.engine.reference.lookups import counterpart_clusters
from stream_dq.learn.model.blocking import Floats, Indexes, Mask, encode
from stream_dq.learn.model.logistic import chance
from stream_dq.match.matcher import Matcher
from stream_dq.records import BIT, Change, Profile, Ref, StoredRecord
from stream_dq.spec.model import Spec

NO_RIVAL = -1


class Standing(NamedTuple):
    """What each pair means for the clusters."""

    stake: Floats
    """The pairs of records that it joins, or would join. It is 0 if a stronger pair decides."""
    rivals: Indexes
    """For each end, the pair that it would have to give up because of a duplicate-free source.
    For a pair that is joined, it is the strongest that would take its place."""


class Clusterer:
    def __init__(
        self,
        matcher: Matcher,
        sources: Sequence[str],
        profiles: Sequence[Profile],
        duplicate_free: set[str],
        cohesion: float,
    ) -> None:
        self._settings, self._graph = matcher.settings, Graph()
        for at, (source, profile) in enumerate(zip(sources, profiles, strict=True)):
            members = [StoredRecord(source, "", (), ())]
            node = Node(at.to_bytes(4), members, 0, 0, b"", matcher.marks(profile))
            self._graph.nodes[node.id] = node
        self._rules = Rules(cohesion, 0, False, duplicate_free, matcher.conflict, self._mean_chance)
        self._is_from = np.equal.outer(np.array(sources), np.array([*duplicate_free], str))

    def clusters(self, left: Indexes, right: Indexes, bits: Floats, is_found: Mask) -> Indexes:
        """For each record, a number that its cluster shares. `bits` are above the cutoff."""
        graph, ids, cutoff = self._graph, list(self._graph.nodes), self._settings.match_cutoff
        graph.links = {node: {} for node in ids}
        for pair in np.flatnonzero(is_found & (bits + cutoff >= self._settings.clerical_cutoff)):
            one, other = ids[left[pair]], ids[right[pair]]
            weight = round((bits[pair] + max(cutoff, 0)) * BIT)  # With the engine's leniency.
            link = StoredLink(one, other, bool(bits[pair] >= 0), weight, 0, b"", 1)
            graph.links[one][other] = graph.links[other][one] = link
        self._grouping = grouping = Grouping(graph, self._rules)
        grouping.regroup(graph.nodes)
        return np.array([int.from_bytes(grouping.group_of[node].sample[0]) for node in ids])

    def standing(self, left: Indexes, right: Indexes, bits: Floats, cluster: Indexes) -> Standing:
        """A cluster hangs on its strongest spanning tree, and two clusters on their best pair."""
        strongest_first = np.argsort(-bits, kind="stable")
        is_joined = (cluster[left] == cluster[right])[strongest_first]
        joined, apart = strongest_first[is_joined], strongest_first[~is_joined]
        stake = np.zeros(len(bits))
        stake[joined] = _joined_in_turn(left[joined], right[joined], len(cluster))
        best, _, pairs = between(cluster, left[apart], right[apart])
        stake[apart[best]] = pairs

        rivals = self._rivals(left, right, joined, apart, cluster)
        has_rival = (rivals != NO_RIVAL).any(axis=0)
        stake[has_rival] = stake[has_rival].clip(max=1)  # Only that record would move.

        # A pair that has just one other in its way is that pair's rival in turn.
        challengers = apart[(rivals[:, apart] != NO_RIVAL).sum(axis=0) == 1]
        for side, own in enumerate([left, right]):
            mine = challengers[rivals[side, challengers] != NO_RIVAL]
            records, first = np.unique(own[mine], return_index=True)
            held = rivals[side, mine[first]]
            rivals[(left[held] != records).astype(int), held] = mine[first]
        return Standing(stake, rivals)

    def _rivals(
        self, left: Indexes, right: Indexes, joined: Indexes, apart: Indexes, cluster: Indexes
    ) -> Indexes:
        """Of the pairs that are apart. `joined` has the strongest first."""
        strongest = np.full(len(cluster), NO_RIVAL)
        ends = np.column_stack([left[joined], right[joined]]).ravel()
        records, first = np.unique(ends, return_index=True)
        strongest[records] = joined[first // 2]
        holds = np.zeros_like(self._is_from)
        np.logical_or.at(holds, cluster, self._is_from)
        rivals = np.full((2, len(left)), NO_RIVAL)
        for side, (own, other) in enumerate([(left, right), (right, left)]):
            clashes = holds[cluster[own]] & ~self._is_from[own] & holds[cluster[other]]
            must_leave = apart[clashes[apart].any(axis=1)]
            rivals[side, must_leave] = strongest[own[must_leave]]
        return rivals

    def _mean_chance(self, ours: tuple[bytes, ...], theirs: tuple[bytes, ...]) -> float:
        """The engine scores pairs with no link. Here each counts as the weakest that has one."""
        group_of, weights = self._grouping.group_of, []
        one, other = sorted([group_of[ours[0]], group_of[theirs[0]]], key=lambda e: len(e.nodes))
        for node in one.nodes:
            links = self._graph.links[node.id].items()
            weights += [link.weight for end, link in links if group_of[end] is other]
        known, pairs = chance(np.array(weights) / BIT), len(one.nodes) * len(other.nodes)
        return float(known.sum() + known.min() * (pairs - len(known))) / pairs


def resolved(spec: Spec, records: Sequence[Change]) -> Indexes:
    """For each record, a number that it shares with those that the engine puts it with."""
    homes: dict[Ref, str] = {}
    with Engine.open(spec, None) as engine:
        engine.apply(records)
        for page in engine.cluster_pages():
            if engine.plan.lookup:
                homes |= counterpart_clusters(engine.plan, Transaction(engine.store), page)
            else:
                homes |= {member.ref: each.id for each in page for member in members_of(each.nodes)}
    refs = [Ref(each.source, each.id) for each in records]
    return encode([homes.get(ref, ref) for ref in refs])


def between(group: Indexes, left: Indexes, right: Indexes) -> tuple[Indexes, Indexes, Floats]:
    """Sort pairs into bundles, one for each two groups of records that they connect.

    Gives each bundle's first pair, each pair's bundle, and the pairs of records in each bundle.
    """
    one, other = np.sort([group[left], group[right]], axis=0)
    _, first, bundle = np.unique(one * len(group) + other, return_index=True, return_inverse=True)
    sizes = np.bincount(group).astype(float)
    return first, bundle, sizes[one[first]] * sizes[other[first]]


def _joined_in_turn(left: Indexes, right: Indexes, records: int) -> list[int]:
    """How many pairs of records each link brings together, after those before it."""
    members, joined = [[record] for record in range(records)], []
    for one, other in zip(left.tolist(), right.tolist(), strict=True):
        small, large = sorted((members[one], members[other]), key=len)
        joined.append(0 if small is large else len(small) * len(large))
        if small is not large:
            large += small
            for record in small:
                members[record] = large
    return joined
