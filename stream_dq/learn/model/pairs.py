"""The pairs that training looks at: likely ones and random ones."""

from collections.abc import Sequence, Set
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from stream_dq.learn.model.blocking import Floats, Indexes, Mask, Trial, encode, training_pairs
from stream_dq.learn.reservoir import Sample

MAX_CANDIDATES = 60_000
RANDOM_PAIRS = 20_000


class TrainingPairs(NamedTuple):
    left: Indexes
    right: Indexes
    """The candidates, then the random pairs. The arrays below cover only the candidates."""
    in_sample: Floats
    """How many of the sample's pairs each stands for."""
    in_file: Floats
    apart: Mask
    """Those that are known to be no match."""
    matchable: float = 1.0
    """The share of all pairs that are not within one duplicate-free source."""

    def parted_within(self, duplicate_free: Set[str], sources: Sequence[str]) -> "TrainingPairs":
        """With the pairs inside these sources known to be different."""
        source = encode([each if each in duplicate_free else "" for each in sources])
        left, right = (source[ends[: len(self.apart)]] for ends in (self.left, self.right))
        apart = self.apart | (left == right) & (left > 0)
        inside = ((np.bincount(source)[1:] / len(source)) ** 2).sum()
        return self._replace(apart=apart, matchable=1 - float(inside))


def choose_pairs(sample: Sample, trials: Sequence[Trial]) -> TrainingPairs:
    count = len(sample.records)
    candidates, keys_shared = training_pairs(trials, count)
    random = np.random.default_rng(0)
    chance = _chance_to_keep(keys_shared)
    kept = random.random(len(candidates)) < chance
    left, right = np.divmod(candidates[kept], count)
    in_file = 1 / chance[kept] / sample.chance_of_pairs(left, right)
    random_left, random_right = _other_pairs(random, count, candidates)
    return TrainingPairs(
        np.concatenate([left, random_left]),
        np.concatenate([right, random_right]),
        1 / chance[kept],
        in_file,
        np.zeros(len(left), bool),
    )


def _other_pairs(random: Generator, count: int, candidates: Indexes) -> tuple[Indexes, Indexes]:
    left, right = np.sort(random.integers(count, size=(2, RANDOM_PAIRS)), axis=0)
    drawn = left * count + right
    nearest = np.append(candidates, -1)[np.searchsorted(candidates, drawn)]
    other = (left != right) & (nearest != drawn)
    return left[other], right[other]


def _chance_to_keep(keys_shared: Indexes) -> Floats:
    """Too many candidates are thinned, sparing those that many keys found."""
    interest = np.exp2(np.minimum(keys_shared, 9))
    scale = 1.0
    while np.minimum(interest * scale, 1).sum() > MAX_CANDIDATES:
        scale *= 0.85
    return np.asarray(np.minimum(interest * scale, 1))
