"""Questions for stewards, each with the value of its answer.

A question has two *sides*: two clusters, or the two parts of one. Its value is the chance that the
state has them wrong, times the pairs of records that the answer would then put right.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product
from math import log2
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from stream_dq.cluster.cuts import cuts_of, side_of
from stream_dq.cluster.graph import Node, StoredCluster, StoredLink
from stream_dq.cluster.greedy import LOW_COHESION
from stream_dq.cluster.roles import kept_apart
from stream_dq.engine.commit.clusters import find_nodes
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Pair, Plan
from stream_dq.engine.queries.finding import require_records
from stream_dq.engine.stages.blocks import candidates_of, probes_of
from stream_dq.engine.stages.common import compared_profiles
from stream_dq.engine.stages.node_ids import shared_id_of, source_hash, source_hash_of
from stream_dq.engine.stewardship.reviews import UNDECIDED
from stream_dq.engine.stewardship.rivals import Contest, Rivals, contest_of
from stream_dq.engine.views import Review, ReviewKind
from stream_dq.errors import InputError
from stream_dq.events import ClericalEvent
from stream_dq.match.matcher import Scores
from stream_dq.records import BIT, Tag, record_key

WEAK_LINK = "the two parts of this cluster are only weakly linked"
NEAR_MISS = "the weight is a little under the clerical cutoff"

CAUTION = 3.0
"""Weights are surer than they should be, so doubt is reckoned from this fraction of them."""
LEAST_DOUBT = 0.02
"""Of a question that only checks the model."""
NODES_SCORED = 4
"""Of each side. They are those with the lowest ids, which are hashes."""
AGREEMENT = 0.25
"""Pairs across two sides are far from independent: n of them weigh as n to this power."""
CUTS_SCORED = 3
BROKEN_CONSTRAINT = 0.25
"""The share of its chance that a pair keeps if a constraint or a rival refused it."""
BROKEN_SOURCE = 0.01
"""The same, if joining it would put together two records of a duplicate-free source."""


class Question(NamedTuple):
    event: ClericalEvent
    """The strongest pair of records across the two sides."""
    kind: ReviewKind
    cluster_ids: tuple[str, str]
    left: list[Node]
    right: list[Node]
    contest: Contest | None
    trust: float = 1.0
    """What is known against the pair beyond its weights, as a factor of its chance."""


def open_questions(
    plan: Plan, tx: Transaction, events: Sequence[ClericalEvent]
) -> list[Question | None]:
    """For each stored review its question, or None if it has closed since it was read."""
    keys = [[record_key(ref.source, ref.id) for ref in (e.left, e.right)] for e in events]
    node_ids = {
        key: entry.node
        for key, entry in tx.records.read([key for two in keys for key in two]).items()
        if entry.node
    }
    homes = find_nodes(tx, set(node_ids.values()))
    questions: list[Question | None] = []
    for event, two in zip(events, keys, strict=True):
        found = [homes[node_ids[key]] for key in two if key in node_ids]
        is_open = len({cluster.id for cluster, _ in found}) == 2
        questions.append(_between(plan, event, *found) if is_open else None)
    return questions


def weak_links(plan: Plan, clusters: Iterable[StoredCluster]) -> Iterator[Question]:
    """The likeliest ways in which each cluster is two entities."""
    for cluster in clusters:
        cuts = cuts_of(cluster, lambda link: _chance(link.weight / BIT))
        unequal = (cut for cut in cuts if shared_id_of(cut[0].left) != shared_id_of(cut[0].right))
        for link, part in islice(unequal, CUTS_SCORED):
            yield _within(plan, cluster, link, part)


def near_misses(plan: Plan, tx: Transaction, clusters: Sequence[StoredCluster]) -> list[Question]:
    """These clusters, each with any other that it was compared with and has no link to."""
    pairs = _pairs_to_outside(plan, tx, clusters)
    if not pairs:
        return []
    scores = plan.score(compared_profiles(plan, tx, {end for two in pairs for end in two}), pairs)
    is_near = (scores.verdict == 0) & (scores.weight >= BIT * CAUTION * log2(LEAST_DOUBT))
    rows = sorted(np.flatnonzero(is_near).tolist(), key=lambda row: -scores.weight[row])
    found = find_nodes(tx, {end for row in rows for end in pairs[row]})
    questions, seen = [], set[frozenset[str]]()
    for row in rows:
        ends = sorted((found[end] for end in pairs[row]), key=lambda each: each[1].members[0].ref)
        (left, near), (right, far) = ends
        if len(ids := frozenset((left.id, right.id))) < 2 or ids in seen:
            continue
        seen.add(ids)
        if _could_join(plan, left, right):
            event = _scored_event(plan, near, far, scores, row)
            questions.append(_between(plan, event, *ends))
    return questions


def valued(
    plan: Plan, tx: Transaction, questions: Sequence[Question], rivals: Rivals
) -> list[Review]:
    learned = plan.matcher.corrections.questions
    return [
        _review(question, _chance(bits + learned.get(question.kind, 0)))
        for question, bits in zip(questions, _bits(plan, tx, questions, rivals), strict=True)
    ]


def sides_of(tx: Transaction, review: Review) -> list[StoredCluster]:
    """The two clusters as they are now, or one cluster twice with a part of its nodes each time."""
    left, right = require_records(tx, [review.left, review.right])
    if left.cluster.id != right.cluster.id:
        return [left.cluster, right.cluster]
    if left.node.id == right.node.id:
        raise InputError("these two records have become equal.")
    part, whole = side_of(left.cluster, left.node.id, right.node.id), left.cluster
    parts = ([node for node in whole.nodes if (node.id in part) == own] for own in (True, False))
    return [replace(whole, nodes=nodes) for nodes in parts]


def doubt_of(review: Review) -> float:
    return review.value / (review.left_size * review.right_size)


def _pairs_to_outside(plan: Plan, tx: Transaction, clusters: Sequence[StoredCluster]) -> list[Pair]:
    """The candidates that lead out of these clusters, in order.

    A cluster cannot take a second record of a duplicate-free source, so no such pair is scored.
    """
    exclusive = set(map(source_hash, plan.duplicate_free))
    homes = {node.id: cluster.id for cluster in clusters for node in cluster.nodes}
    taken = {
        cluster.id: exclusive.intersection(source_hash_of(node.id) for node in cluster.nodes)
        for cluster in clusters
    }
    met = candidates_of(tx, probes_of(plan, tx, list(homes)))
    pairs = set()
    for (node, home), others in zip(homes.items(), met, strict=True):
        for other in others:
            if homes.get(other) != home and source_hash_of(other) not in taken[home]:
                pairs.add((min(node, other), max(node, other)))
    return sorted(pairs)


def _between(plan: Plan, event: ClericalEvent, *ends: tuple[StoredCluster, Node]) -> Question:
    (left, near), (right, far) = ends
    kinds: dict[str, ReviewKind] = dict.fromkeys(UNDECIDED, "clerical")
    kinds[NEAR_MISS] = "near_miss"
    kind = kinds.get(event.reason, "refused")
    trust = BROKEN_CONSTRAINT if kind == "refused" and event.reason != LOW_COHESION else 1.0
    contest = contest_of(plan, (near.id, far.id), event.weight, [left, right])
    if not plan.lookup and _share_a_duplicate_free_source(plan, left, right):
        trust, contest = BROKEN_SOURCE, None
    return Question(event, kind, (left.id, right.id), left.nodes, right.nodes, contest, trust)


def _within(plan: Plan, cluster: StoredCluster, link: StoredLink, part: set[bytes]) -> Question:
    ends = (node for node in cluster.nodes if node.id in (link.left, link.right))
    near, far = sorted(ends, key=lambda node: node.members[0].ref)
    ours, theirs = (
        [node for node in cluster.nodes if (node.id in part) == (near.id in part) ^ is_far]
        for is_far in (False, True)
    )
    event = _event(plan, near, far, WEAK_LINK, link.pass_index, link.weight, link.weights)
    contest = contest_of(plan, (near.id, far.id), event.weight, [cluster])
    return Question(event, "weak_link", (cluster.id, cluster.id), ours, theirs, contest)


def _bits(
    plan: Plan, tx: Transaction, questions: Sequence[Question], rivals: Rivals
) -> list[float]:
    """One strong pair says little about two large sides, so a few more are scored across them."""
    across = [_pairs_across(each) if rivals.can_score else [] for each in questions]
    weights: Iterator[int] = iter(())
    if pairs := [pair for own in across for pair in own]:
        profiles = compared_profiles(plan, tx, {end for pair in pairs for end in pair})
        weights = iter(plan.score(profiles, pairs, ignore_keys=True).weight.tolist())
    standings = rivals.standings(tx, [each.contest for each in questions])
    bits = []
    for question, own, standing in zip(questions, across, standings, strict=True):
        chance = _chance(question.event.weight)
        if own:
            mean = sum(_chance(weight / BIT) for weight in islice(weights, len(own))) / len(own)
            chance = (chance + mean) / 2
            odds = (chance / max(1 - chance, 1e-9)) ** (len(own) ** AGREEMENT)
            chance = odds / (1 + odds)
        chance = min(chance * question.trust, 1 - 1e-9)
        bits.append(CAUTION * log2(chance / (1 - chance)) + standing)
    return bits


def _review(question: Question, chance: float) -> Review:
    event, sides = question.event, (question.left, question.right)
    left, right = (sum(node.size for node in side) for side in sides)
    doubt = 1 - chance if question.kind == "weak_link" else chance
    return Review(
        event.left,
        event.right,
        event.status,
        event.reason,
        event.pass_name,
        event.weight,
        event.weights,
        kind=question.kind,
        left_cluster=question.cluster_ids[0],
        right_cluster=question.cluster_ids[1],
        left_size=left,
        right_size=right,
        sources=sorted({node.members[0].source for side in sides for node in side}),
        value=round(doubt * left * right, 6),
    )


def _chance(bits: float) -> float:
    return float(1 / (1 + 2 ** (-bits / CAUTION)))


def _pairs_across(question: Question) -> list[Pair]:
    left, right = (sorted(n.id for n in s)[:NODES_SCORED] for s in (question.left, question.right))
    pairs = [(min(two), max(two)) for two in product(left, right)]
    return pairs if len(pairs) > 1 else []


def _could_join(plan: Plan, left: StoredCluster, right: StoredCluster) -> bool:
    """Not if they have a link, since that is in the queue or was settled."""
    theirs = {node.id for node in right.nodes}
    marks = [{mark for node in each.nodes for mark in node.marks} for each in (left, right)]
    return not (
        _share_a_duplicate_free_source(plan, left, right)
        or any(link.left in theirs or link.right in theirs for link in left.links)
        or kept_apart(_tags(left), _tags(right)) is not None
        or plan.matcher.conflict(*marks)
    )


def _share_a_duplicate_free_source(plan: Plan, left: StoredCluster, right: StoredCluster) -> bool:
    sources = ({node.members[0].source for node in each.nodes} for each in (left, right))
    return bool(plan.duplicate_free.intersection(*sources))


def _tags(cluster: StoredCluster) -> set[Tag]:
    return {tag for node in cluster.nodes for tag in node.members[0].tags}


def _scored_event(plan: Plan, left: Node, right: Node, scores: Scores, row: int) -> ClericalEvent:
    (shares,) = plan.pack_weights(scores.weights[[row]])
    weight, pass_index = scores.weight[row].item(), scores.pass_index[row].item()
    return _event(plan, left, right, NEAR_MISS, pass_index, weight, shares)


def _event(
    plan: Plan, left: Node, right: Node, reason: str, pass_index: int, weight: int, shares: bytes
) -> ClericalEvent:
    name, weights = plan.pass_names[pass_index], plan.named_weights(shares)
    first, second = left.members[0].ref, right.members[0].ref
    return ClericalEvent(first, second, "open", reason, name, weight / BIT, weights)
