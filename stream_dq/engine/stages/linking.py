"""Scores the pairs whose candidacy changed."""

from collections.abc import Mapping, Set
from itertools import chain

import numpy as np

from stream_dq.cluster.graph import StoredLink
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import MATCH, Pair, Plan
from stream_dq.engine.stages.blocks import candidates_of, probes_of
from stream_dq.engine.stages.common import compared_profiles
from stream_dq.engine.stages.node_ids import are_repeats, source_hash, source_hash_of


def score_links(
    plan: Plan, tx: Transaction, support: Mapping[Pair, int], rescored: Set[bytes]
) -> list[StoredLink]:
    """The pairs that reach a cutoff, as links whose support is the change in it.

    The `rescored` nodes start from no links, so all their pairs are scored, with all their support.
    """
    if rescored:
        others = {pair: change for pair, change in support.items() if rescored.isdisjoint(pair)}
        support = others | _whole_support(plan, tx, sorted(rescored))
    pairs = list(support)
    if exclusive := {source_hash(source) for source in plan.duplicate_free}:
        pairs = [
            (left, right)
            for left, right in pairs
            if (source := source_hash_of(left)) != source_hash_of(right)
            or source not in exclusive
            or (plan.repeating and are_repeats(plan.repeating, (left, right)))
        ]
    if not pairs:
        return []
    scores = plan.score(compared_profiles(plan, tx, set(chain.from_iterable(pairs))), pairs)
    rows = np.flatnonzero(scores.verdict)
    return [
        StoredLink(*pairs[row], is_match, weight, pass_index, weights, support[pairs[row]])
        for row, is_match, weight, pass_index, weights in zip(
            rows.tolist(),
            (scores.verdict[rows] == MATCH).tolist(),
            scores.weight[rows].tolist(),
            scores.pass_index[rows].tolist(),
            plan.pack_weights(scores.weights[rows]),
            strict=True,
        )
    ]


def _whole_support(plan: Plan, tx: Transaction, nodes: list[bytes]) -> dict[Pair, int]:
    return {
        (min(node, other), max(node, other)): blocks
        for node, met in zip(nodes, candidates_of(tx, probes_of(plan, tx, nodes)), strict=True)
        for other, blocks in met.items()
        if other != node
    }
