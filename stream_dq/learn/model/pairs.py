"""The pairs that training looks at: likely ones, random ones, and any that are labelled."""

from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from stream_dq.learn.model.blocking import Floats, Indexes, Piece, Trial, encode, training_pairs
from stream_dq.learn.model.em import DIFFERENT, SAME, UNKNOWN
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
    label: NDArray[np.int8]
    matchable: float
    """The share of all pairs that are not within one duplicate-free source."""


def choose_pairs(
    sample: Sample,
    trials: Sequence[Trial],
    duplicate_free: Set[str],
    truth: Mapping[tuple[str, str], str],
) -> TrainingPairs:
    records, count = sample.records, len(sample.records)
    entity = encode([truth.get((r.source, r.id)) or truth.get(("", r.id), "") for r in records])
    source = encode([r.source if r.source in duplicate_free else "" for r in records])
    if entity.any():
        trials = [*trials, Trial([Piece("", frozenset(["the truth"]))], [entity])]
    candidates, keys_shared = training_pairs(trials, count)
    random = np.random.default_rng(0)
    chance = _chance_to_keep(keys_shared)
    kept = random.random(len(candidates)) < chance
    left, right = np.divmod(candidates[kept], count)
    in_file = 1 / chance[kept] / sample.chance_of_pairs(left, right)

    labelled = (entity[left] > 0) & (entity[right] > 0)
    label = np.where(labelled, np.where(entity[left] == entity[right], SAME, DIFFERENT), UNKNOWN)
    label[(source[left] == source[right]) & (source[left] > 0)] = DIFFERENT
    random_left, random_right = _other_pairs(random, count, candidates)
    return TrainingPairs(
        np.concatenate([left, random_left]),
        np.concatenate([right, random_right]),
        1 / chance[kept],
        in_file,
        label.astype(np.int8),
        1 - float(((np.bincount(source)[1:] / count) ** 2).sum()),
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
