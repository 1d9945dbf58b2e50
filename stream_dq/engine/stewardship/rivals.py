"""How far a pair of records stands out from the others that could take its place.

Between duplicate-free sources a record has at most one partner in each. A pair with a middling
weight is then likely right if nothing else comes near it, and in doubt if something does. A weight
cannot say so, since it must not depend on other records, but the order of questions can.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from stream_dq.cluster.graph import StoredCluster
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Pair, Plan
from stream_dq.engine.stages.blocks import candidates_of, probes_of
from stream_dq.engine.stages.common import compared_profiles
from stream_dq.engine.stages.node_ids import source_hash_of
from stream_dq.records import BIT

USUAL_RIVAL = -2.0
"""In bits. A rival with this weight says nothing either way."""
RIVAL_SHARE = 0.6
"""What the pair gains for each bit by which its best rival falls short of that."""
NO_RIVAL = -12.0
"""A weaker one is as good as none."""
PAIRS_PROBED = 4_000


class Contest(NamedTuple):
    pair: Pair
    weight: float
    linked_rival: float | None
    """The weight of the best rival among the stored links, if there is one."""


def contest_of(
    plan: Plan, pair: Pair, weight: float, clusters: Sequence[StoredCluster]
) -> Contest | None:
    """None unless all their records are from duplicate-free sources."""
    sources = {node.members[0].source for cluster in clusters for node in cluster.nodes}
    if plan.lookup or not plan.duplicate_free.issuperset(sources):
        return None
    links = (link for cluster in clusters for link in cluster.links)
    weights = (link.weight / BIT for link in links if _is_rival((link.left, link.right), pair))
    return Contest(pair, weight, max(weights, default=None))


class Rivals:
    """A rival that is too weak for a link must be scored, so only so many are looked for."""

    def __init__(self, plan: Plan, *, can_score: bool) -> None:
        self._plan, self.can_score = plan, can_score
        self._probes_left = PAIRS_PROBED if can_score else 0

    def standings(self, tx: Transaction, contests: Sequence[Contest | None]) -> list[float]:
        """The bits that each pair gains or loses by its best rival."""
        unknown = [each.pair for each in contests if each and each.linked_rival is None]
        found = self._probe(tx, unknown[: self._probes_left])
        self._probes_left -= len(found)
        at_most = self._plan.matcher.settings.clerical_cutoff
        return [_standing(e, found.get(e.pair, at_most)) if e else 0.0 for e in contests]

    def _probe(self, tx: Transaction, pairs: Sequence[Pair]) -> dict[Pair, float]:
        plan, ends = self._plan, sorted({end for pair in pairs for end in pair})
        met = dict(zip(ends, candidates_of(tx, probes_of(plan, tx, ends)), strict=True))
        rivals = {
            pair: [each for end in pair for each in _pairs(end, met[end]) if _is_rival(each, pair)]
            for pair in pairs
        }
        weights: dict[Pair, float] = {}
        if scored := sorted({each for own in rivals.values() for each in own}):
            profiles = compared_profiles(plan, tx, {end for each in scored for end in each})
            bits = plan.score(profiles, scored).weight / BIT
            weights = dict(zip(scored, bits.tolist(), strict=True))
        return {pair: max([NO_RIVAL, *(weights[e] for e in own)]) for pair, own in rivals.items()}


def _pairs(node: bytes, others: Iterable[bytes]) -> Iterable[Pair]:
    return ((min(node, other), max(node, other)) for other in others if other != node)


def _is_rival(other: Pair, pair: Pair) -> bool:
    """It has one end of the pair, and another record of the other end's source."""
    differing = set(other) ^ set(pair)
    return len(differing) == 2 and len(set(map(source_hash_of, differing))) == 1


def _standing(contest: Contest, unlinked_rival: float) -> float:
    rival = unlinked_rival if contest.linked_rival is None else contest.linked_rival
    # A stronger rival has lost to a third record, or this pair would not be in question.
    rival = min(rival, max(contest.weight, 0))
    # One that is a match by itself counts whole, so that two equal ones are an even chance.
    return -max(RIVAL_SHARE * (rival - USUAL_RIVAL), rival)
