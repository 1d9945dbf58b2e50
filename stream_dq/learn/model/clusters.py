"""The clusters that a sample's pairs would form, by the engine's own rules.

It is an estimate: only the given pairs count towards cohesion, and no record is found ambiguous.
"""

from collections.abc import Sequence
from itertools import product
from statistics import fmean

import numpy as np

from stream_dq.cluster.graph import CERTAIN, Graph, Node, StoredLink, probability
from stream_dq.cluster.greedy import Grouping, Rules
from stream_dq.learn.model.blocking import Floats, Indexes
from stream_dq.match.matcher import Matcher
from stream_dq.records import BIT, Profile, StoredRecord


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

    def clusters(self, left: Indexes, right: Indexes, bits: Floats) -> Indexes:
        """For each record, a number that its cluster shares. `bits` are above the cutoff."""
        graph, ids, cutoff = self._graph, list(self._graph.nodes), self._settings.match_cutoff
        graph.links = {node: {} for node in ids}
        for pair in np.flatnonzero(bits + cutoff >= self._settings.clerical_cutoff):
            one, other = ids[left[pair]], ids[right[pair]]
            weight = round((bits[pair] + max(cutoff, 0)) * BIT)  # With the engine's leniency.
            link = StoredLink(one, other, bool(bits[pair] >= 0), weight, 0, b"", 1)
            graph.links[one][other] = graph.links[other][one] = link
        grouping = Grouping(graph, self._rules)
        grouping.regroup(graph.nodes)
        return np.array([int.from_bytes(grouping.group_of[node].sample[0]) for node in ids])

    def _mean_chance(self, ours: tuple[bytes, ...], theirs: tuple[bytes, ...]) -> float:
        links = (self._graph.links[one].get(other) for one, other in product(ours, theirs))
        return fmean(probability(link.weight) if link else 0 for link in links) / CERTAIN
