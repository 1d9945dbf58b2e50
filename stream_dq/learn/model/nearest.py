"""The pairs that keys bring together in a sample, and the most promising of those."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from stream_dq.learn.model.blocking import Floats, Indexes, encode
from stream_dq.records import Profile

NEIGHBOURS = 2
"""As in the engine, a record in an overflowed block meets so many on each side."""


def sharing_a_key(
    profiles: Sequence[Profile], keys: Sequence[Sequence[Sequence[str]]], max_block: int
) -> tuple[Indexes, Indexes, Floats]:
    """The pairs, each with a score to which a small block adds more than a large one.

    `keys` holds, for each key, the texts that it gives for each profile.
    """
    count = len(profiles)
    by_content = sorted(range(count), key=profiles.__getitem__)
    blocks, holders = [], []
    for number, texts in enumerate(keys):
        own = encode(list(chain.from_iterable(texts[at] for at in by_content)))
        blocks.append(own * len(keys) + number)
        holders.append(np.repeat(by_content, [len(texts[at]) for at in by_content]))
    block, holder = np.concatenate(blocks), np.concatenate(holders)
    order = np.argsort(block, kind="stable")
    block, holder = np.append(block[order], 0), holder[order]
    size = np.bincount(block)[block]

    pairs, scores = [], []
    starts = np.arange(len(holder))
    for gap in range(1, max_block):
        starts = starts[block[starts] == block[starts + gap]]
        if gap > NEIGHBOURS:
            starts = starts[size[starts] <= max_block]
        ends = np.sort([holder[starts], holder[starts + gap]], axis=0)
        pairs.append(ends[0] * count + ends[1])
        scores.append(1 / size[starts])
    distinct, pair_of = np.unique(np.concatenate(pairs), return_inverse=True)
    left, right = np.divmod(distinct, count)
    return left, right, np.bincount(pair_of, np.concatenate(scores)).astype(float)


def nearest(left: Indexes, right: Indexes, source: Indexes, score: Floats, keep: int) -> Indexes:
    """Which pairs are among the best that either record has in the other's source."""
    record, other = np.append(left, right), np.append(right, left)
    place = record * (source.max() + 1) + source[other]
    order = np.lexsort([-np.tile(score, 2), place])
    rank = np.arange(len(order)) - np.searchsorted(place[order], place[order])
    return np.unique(order[rank < keep] % max(len(left), 1))
