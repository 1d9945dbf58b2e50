"""Screening against a watch list: every pair that reaches the clerical cutoff is a hit.

A hit waits for review however sure it is, and becomes a match when a steward accepts it. One that a
steward cleared stays away only until its evidence grows. The decision holds the evidence that the
steward saw, so whether a hit is open still follows from the live records and the decisions alone.
"""

from collections.abc import Mapping

from stream_dq.cluster.graph import Node, StoredCluster
from stream_dq.cluster.roles import TOGETHER, kept_apart
from stream_dq.engine.commit.rows import ReferenceHit
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.common import compared_profiles
from stream_dq.match.passes import PRIOR
from stream_dq.records import BIT, Tag

GROWTH = 2 * BIT
"""What opens a cleared hit again. Counting the names' words afresh seldom moves a hit so far."""


def screened(
    plan: Plan,
    data: Node,
    hits: list[ReferenceHit],
    nodes: Mapping[bytes, tuple[StoredCluster, Node]],
) -> list[ReferenceHit]:
    """A data record's accepted hits and then its open ones, each with the strongest first."""
    tags = set(data.members[0].tags)
    accepted, waiting = list[ReferenceHit](), list[ReferenceHit]()
    for hit in sorted(hits, key=lambda hit: (-hit.weight, hit.reference)):
        theirs = set(nodes[hit.node][1].members[0].tags)
        if any(tag.role == TOGETHER for tag in tags & theirs):
            hit.role = "duplicate" if accepted else "match"
            accepted.append(hit)
            continue
        evidence = _evidence(plan, hit.weight, hit.weights)
        outgrown = {tag for tag in tags & theirs if is_outgrown(tag, evidence)}
        if kept_apart(tags - outgrown, theirs - outgrown) is None:
            hit.role, hit.was_cleared = "clerical", bool(outgrown)
            waiting.append(hit)
    return accepted + waiting


def is_outgrown(tag: Tag, evidence: int) -> bool:
    return tag.evidence is not None and evidence >= tag.evidence + GROWTH


def evidence_between(plan: Plan, tx: Transaction, one: bytes, other: bytes) -> int:
    scores = plan.score(compared_profiles(plan, tx, (one, other)), [(one, other)])
    return _evidence(plan, scores.weight[0].item(), plan.pack_weights(scores.weights)[0])


def _evidence(plan: Plan, weight: int, shares: bytes) -> int:
    """Without the prior, since a change of that says nothing new about this pair."""
    return weight - round(plan.named_weights(shares).get(PRIOR, 0) * BIT)
