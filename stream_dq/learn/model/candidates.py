"""The pairs that a spec's own keys bring together in a sample, compared."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import chain

import numpy as np

from stream_dq.learn.model.blocking import Floats, Indexes, Mask, encode
from stream_dq.learn.model.readings import Standardized
from stream_dq.match.comparisons import BANDS, Comparer
from stream_dq.match.constraints import Constraints
from stream_dq.match.keys import Keys
from stream_dq.match.language import Compiler
from stream_dq.match.pairs import ordered_pairs
from stream_dq.match.trained import Trained
from stream_dq.records import Change, Profile
from stream_dq.spec.matching import Matching
from stream_dq.spec.model import Spec

MAX_PAIRS = 100_000
"""About so many pairs are compared in full, which takes a few seconds."""
NEAREST = (2, 12)
"""The least and the most candidates that a record keeps in each source. Two show a runner-up."""
FAR_PAIRS, RANDOM_PAIRS = 8000, 3000
NEIGHBOURS = 2
"""As in the engine, a record in an overflowed block meets so many on each side."""


class Candidates:
    """Each record's nearest candidates in each source, and a sample of the others.

    `left` and `right` index the records.
    """

    def __init__(self, spec: Spec, match: Matching, records: Sequence[Change]) -> None:
        compiler = Compiler(spec, match, Trained())
        self.comparer = Comparer(compiler, match.comparisons)
        self.constraints = Constraints(compiler, match.constraints or {})
        keys = [Keys(compiler, [key]) for each in match.passes for key in each.keys]
        self.standardized = Standardized(spec, compiler, records)
        self.profiles = self.standardized.profiles
        self.source = encode([each.source for each in records])

        self._texts = [key.texts(self.profiles) for key in keys]
        left, right, shared_keys = sharing_a_key(self.profiles, self._texts, match.max_block)
        places = len(records) * len(np.unique(self.source))
        keep = int(np.clip(MAX_PAIRS / places, *NEAREST))
        # Each step ranks by something dearer and better, on fewer pairs.
        near = np.flatnonzero(is_near(left, right, self.source, shared_keys, 4 * keep))
        if titles := {name: each for name, each in match.comparisons.items() if each.graded}:
            cells = self._compare(Comparer(compiler, titles), left[near], right[near])
            likeness = (cells[:, 0] % BANDS).astype(float)
            near = near[is_near(left[near], right[near], self.source, likeness, keep)]
        far = np.setdiff1d(np.arange(len(left)), near, assume_unique=True)
        step = len(far) // FAR_PAIRS + 1
        kept = np.append(near, far[::step])
        self.left, self.right = left[kept], right[kept]
        self.stands_for = np.where(np.arange(len(kept)) < len(near), 1.0, step)
        """How many of the keys' pairs each stands for, since only some far ones are kept."""
        self.cells = self._compare(self.comparer, self.left, self.right)
        one, other = np.random.default_rng(0).integers(len(records), size=(2, RANDOM_PAIRS))
        self.random_cells = self._compare(self.comparer, one[one != other], other[one != other])
        """Pairs drawn at random, which show what strangers agree on."""

    def found_by_each_key(self, pairs: Indexes) -> Iterator[Mask]:
        """For each key, which of these pairs share it."""
        ends = list(zip(self.left[pairs].tolist(), self.right[pairs].tolist(), strict=True))
        for texts in self._texts:
            yield np.array([not set(texts[a]).isdisjoint(texts[b]) for a, b in ends])

    def _compare(self, comparer: Comparer, left: Indexes, right: Indexes) -> Indexes:
        return comparer.cells(ordered_pairs(self.profiles, left, right))


def sharing_a_key(
    profiles: Sequence[Profile], keys: Sequence[Sequence[Sequence[Hashable]]], max_block: int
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


def is_near(left: Indexes, right: Indexes, source: Indexes, score: Floats, keep: int) -> Mask:
    """Whether a pair is among the best that either record has in the other's source."""
    record, other = np.append(left, right), np.append(right, left)
    place = record * (source.max() + 1) + source[other]
    order = np.lexsort([-np.tile(score, 2), place])
    is_best = np.zeros(len(order), bool)
    is_best[order] = np.arange(len(order)) - np.searchsorted(place[order], place[order]) < keep
    return is_best[: len(left)] | is_best[len(left) :]
