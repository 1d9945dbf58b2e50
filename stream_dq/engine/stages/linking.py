"""Scores the pairs whose candidacy changed, and makes or drops their links."""

from collections.abc import Mapping
from itertools import chain

import numpy as np
from msgspec.structs import replace

from stream_dq.cluster.graph import Link
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import MATCH, Pair, Plan
from stream_dq.engine.stages.neighbourhood import Neighbourhood
from stream_dq.engine.stages.prepare import SOURCE_BYTES, source_hash


def score_links(plan: Plan, tx: Transaction, support: Mapping[Pair, int]) -> list[Link]:
    """The pairs that reach a cutoff, as links whose support is the change in it."""
    pairs = list(support)
    if exclusive := {source_hash(source) for source in plan.duplicate_free}:
        pairs = [
            (left, right)
            for left, right in pairs
            if left[SOURCE_BYTES] != right[SOURCE_BYTES] or left[SOURCE_BYTES] not in exclusive
        ]
    if not pairs:
        return []
    tx.read_nodes(chain.from_iterable(pairs))
    scores = plan.score(tx.profiles, pairs)
    rows = np.flatnonzero(scores.verdict)
    return [
        Link(*pairs[row], is_match, weight, pass_index, weights, support[pairs[row]])
        for row, is_match, weight, pass_index, weights in zip(
            rows.tolist(),
            (scores.verdict[rows] == MATCH).tolist(),
            scores.weight[rows].tolist(),
            scores.pass_index[rows].tolist(),
            plan.pack_weights(scores.weights[rows]),
            strict=True,
        )
    ]


def update_links(tx: Transaction, around: Neighbourhood, changes: list[Link]) -> None:
    """A link depends on its two profiles alone, so a stored one needs only its support changed."""
    ends = [end for link in changes for end in (link.left, link.right)]
    around.load(ends)
    around.touch(ends)
    links = around.graph.links
    for link in changes:
        left, right = link.left, link.right
        tx.tie((left, right))
        if stored := links[left].get(right):
            link = replace(link, support=stored.support + link.support)
        if link.support > 0:
            links[left][right] = links[right][left] = link
        else:
            del links[left][right], links[right][left]
