"""Finds the nodes that match two others which cannot be one entity.

"J. Harlan" matches both James (1990) and John (1994), but only because it is silent on all that
tells them apart. James and John are then *rivals* for it. greedy.py lets such a node join only a
rival that it fits far better, and never lets it bring the two together.

Two nodes that a third matches are rivals for it if either of these holds:

- They break a constraint for which the third has no value.
- They do not match, and they disagree by `DISAGREEMENT` in comparisons where the third is
  *neutral*: it is blank there, or agrees with both alike, as an initial does.

So a full record that bridges two noisy duplicates makes no rivals of them: where they disagree, it
takes a side. Nor do two sparse records become rivals by having little in common.

Invariant: a node's rivals are a function of its own match links, and of the compared profiles of
their ends and the keep-aparts between those. A profile cannot change without its links being made
anew, and a keep-apart changes the records at both ends. So rivals change only where a node or one
of its links did. They are stored in the node, and clustering reads no third cluster for them.
Links among the rivals themselves only spare work: whether two are rivals never depends on one.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Set
from heapq import nsmallest
from itertools import combinations, product
from math import fsum

import numpy as np

from stream_dq.cluster.graph import Graph, Rivalry, StoredLink
from stream_dq.cluster.roles import kept_apart
from stream_dq.match.constraints import constraint_of
from stream_dq.match.matcher import MATCH, Scores
from stream_dq.match.passes import LOOKALIKE, PRIOR
from stream_dq.records import BIT

DISAGREEMENT = 8 * BIT
"""More than a slip or a move costs. At 6 bits, noisy duplicates begin to be taken for rivals."""
ALIKE = BIT // 4
"""Shares of one level differ a little with the values' frequencies. With more room than this, a
typo on one side and a nickname on the other often pass for the same level."""
FAR_BETTER = 8
"""The odds by which a node must fit one side better. Within a household, a personal e-mail address
gives about ten to one, and one more shared value, such as the phone, at most six."""
CLEAR_LEAD = round(4.5 * BIT)
"""In one comparison. It is just over the 4 bits between two near misses of a firm's name. More
would leave out product titles that lack a model number but clearly follow one of the two."""
MOST_MATCHES = 32
"""Rivals are sought only among a node's strongest matches, to bound the work in a large entity."""

Pair = tuple[bytes, bytes]


class RivalSearch:
    """The graph must hold each node that is asked about, and every node that it matches."""

    def __init__(
        self,
        graph: Graph,
        weight_names: Sequence[str],
        score: Callable[[list[Pair]], Scores],
        conflict: Callable[[Set[str], Set[str]], str | None],
    ) -> None:
        self._graph, self._score, self._conflict = graph, score, conflict
        self._is_comparison = [name not in (LOOKALIKE, PRIOR) for name in weight_names]
        self._circles: dict[bytes, set[bytes]] = {}

    def rivalries(self, node_ids: Iterable[bytes]) -> dict[bytes, tuple[Rivalry, ...]]:
        """For those of the nodes that have any."""
        conflicting: dict[bytes, set[Pair]] = {}
        unmatched: list[tuple[bytes, Pair]] = []
        settled: set[bytes] = set()
        for node_id in node_ids:
            if len(self._graph.links[node_id]) < 2 or node_id in settled:
                continue
            if entity := self._plain_entity(node_id):
                settled |= entity
                continue
            fitting = self._fitting(node_id)
            conflicting[node_id] = set(self._conflicting(node_id, fitting))
            # A pair with a match link cannot disagree, and so needs no scoring.
            for one in fitting:
                for other in fitting - self._circle(one):
                    if one < other:
                        unmatched.append((node_id, (one, other)))
        rivals = {node_id: set(pairs) for node_id, pairs in conflicting.items()}
        for node_id, pair in self._disagreeing(unmatched):
            rivals[node_id].add(pair)
        found = {}
        for node_id, pairs in rivals.items():
            if pairs and (possible := self._possible(node_id, pairs)):
                found[node_id] = self._ranked(node_id, possible, conflicting[node_id])
        return found

    def _circle(self, node_id: bytes) -> set[bytes]:
        """The node and those that it matches."""
        if (circle := self._circles.get(node_id)) is None:
            links = self._graph.links[node_id]
            circle = self._circles[node_id] = {n for n, link in links.items() if link.is_match}
            circle.add(node_id)
        return circle

    def _plain_entity(self, node_id: bytes) -> set[bytes] | None:
        """The node's circle, if one look shows that none of its nodes has rivals, as is usual.

        They all match each other and nothing else, and no constraint that one of them lacks a value
        for has two values among them.
        """
        circle = self._circle(node_id)
        marks_of_nodes = set()
        for each in circle:
            if self._circle(each) != circle:
                return None
            marks_of_nodes.add(self._graph.nodes[each].marks)
        if len(marks_of_nodes) == 1:
            return circle
        marks = set().union(*marks_of_nodes)
        for own in marks_of_nodes:
            if len(_unstated(marks, own)) > 1:
                return None
        return circle

    def _fitting(self, node_id: bytes) -> set[bytes]:
        matches, links = self._circle(node_id) - {node_id}, self._graph.links[node_id]
        if len(matches) <= MOST_MATCHES:
            return matches
        return set(nsmallest(MOST_MATCHES, matches, key=lambda n: (-links[n].weight, n)))

    def _conflicting(self, node_id: bytes, fitting: set[bytes]) -> Iterator[Pair]:
        """The pairs that break a constraint for which the node has no value."""
        nodes = self._graph.nodes
        marks = {mark for each in fitting for mark in nodes[each].marks}
        unstated = _unstated(marks, nodes[node_id].marks)
        if len(unstated) < 2:
            return
        holders: dict[frozenset[str], list[bytes]] = defaultdict(list)
        for each in fitting:
            holders[unstated.intersection(nodes[each].marks)].append(each)
        for ours, theirs in combinations(holders, 2):
            if self._conflict(ours, theirs):
                for one, other in product(holders[ours], holders[theirs]):
                    yield min(one, other), max(one, other)

    def _disagreeing(self, unmatched: list[tuple[bytes, Pair]]) -> list[tuple[bytes, Pair]]:
        """The pairs that disagree strongly where the node beside them is neutral."""
        if not unmatched:
            return []
        row_of: dict[Pair, int] = {}
        rows, to_one, to_other = [], [], []
        for node_id, pair in unmatched:
            rows.append(row_of.setdefault(pair, len(row_of)))
            to_one.append(self._graph.links[node_id][pair[0]].weights)
            to_other.append(self._graph.links[node_id][pair[1]].weights)
        scores = self._score(list(row_of))
        one, other = _shares(to_one), _shares(to_other)
        is_neutral = (np.minimum(one, other) >= 0) & (abs(one - other) <= ALIKE)
        against = np.minimum(scores.weights[rows], 0) * (is_neutral & self._is_comparison)
        disagree = (scores.verdict[rows] != MATCH) & (against.sum(axis=1) <= -DISAGREEMENT)
        return [unmatched[at] for at in np.flatnonzero(disagree)]

    def _possible(self, node_id: bytes, pairs: set[Pair]) -> set[Pair]:
        """What the node could never join, by a constraint or a steward's word, is no rival."""
        node = self._graph.nodes[node_id]
        marks, tags = frozenset(node.marks), set(node.members[0].tags)
        barred = set()
        for other_id in set().union(*pairs):
            other = self._graph.nodes[other_id]
            is_kept_apart = kept_apart(tags, set(other.members[0].tags)) is not None
            if is_kept_apart or self._conflict(marks, frozenset(other.marks)):
                barred.add(other_id)
        return {pair for pair in pairs if barred.isdisjoint(pair)}

    def _ranked(
        self, node_id: bytes, pairs: set[Pair], conflicting: Collection[Pair]
    ) -> tuple[Rivalry, ...]:
        """Say of each pair which the node fits far better, if either.

        A rival's *side* is all that oppose the other and not itself, so that an entity of several
        records is weighed as a whole.
        """
        links = self._graph.links[node_id]
        opponents: dict[bytes, set[bytes]] = defaultdict(set)
        for one, other in pairs:
            opponents[one].add(other)
            opponents[other].add(one)
        rivalries = []
        for one, other in sorted(pairs):
            ours = [links[each] for each in opponents[other] - opponents[one]]
            theirs = [links[each] for each in opponents[one] - opponents[other]]
            is_conflict = (one, other) in conflicting
            if self._is_far_better(theirs, ours, is_conflict):
                rivalries.append(Rivalry(other, one, is_decided=True))
            else:
                is_decided = self._is_far_better(ours, theirs, is_conflict)
                rivalries.append(Rivalry(one, other, is_decided))
        return tuple(rivalries)

    def _is_far_better(
        self, ours: list[StoredLink], theirs: list[StoredLink], is_conflict: bool
    ) -> bool:
        """The odds of a side's links add up, so one stray record does not rival twenty."""
        best = max(link.weight for link in ours + theirs)
        if _odds(ours, best) < FAR_BETTER * _odds(theirs, best):
            return False
        if not is_conflict:
            return True
        # "Vole Fund" is nearer in letters to "Vole Fund II" than to "Vole Fund III", which means
        # nothing. To stand in for a constraint's value, one comparison must show a clear lead.
        our_best = _shares([link.weights for link in ours]).max(axis=0)
        their_best = _shares([link.weights for link in theirs]).max(axis=0)
        return bool(((our_best - their_best) * self._is_comparison).max() >= CLEAR_LEAD)


def _odds(links: list[StoredLink], unit: int) -> float:
    """Their sum, as a multiple of the odds of the weight `unit`. It is the same in any order."""
    return fsum(2 ** ((link.weight - unit) / BIT) for link in links)


def _unstated(marks: Set[str], own: tuple[str, ...]) -> frozenset[str]:
    """Those of `marks` that belong to a constraint for which `own` has no value."""
    stated = set(map(constraint_of, own))
    return frozenset([mark for mark in marks if constraint_of(mark) not in stated])


def _shares(packed: list[bytes]) -> np.ndarray:
    """A row for each link's weights."""
    return np.frombuffer(b"".join(packed), "<i2").reshape(len(packed), -1).astype(np.int32)
