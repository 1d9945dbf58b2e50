"""The pairs that training looks at: likely ones, random ones, and any that are labelled."""

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_dq.learn.blocking import Floats, Indexes, Piece, Trial, encode, training_pairs
from stream_dq.learn.em import DIFFERENT, SAME, UNKNOWN
from stream_dq.learn.reservoir import Sample

MAX_CANDIDATES = 60_000
RANDOM_PAIRS = 20_000


class TrainingPairs(NamedTuple):
    left: Indexes
    right: Indexes
    in_sample: Floats
    """How many of the sample's pairs each stands for."""
    label: NDArray[np.int8]
    random_left: Indexes
    random_right: Indexes
    matchable: float
    """The share of all pairs that are not within one duplicate-free source."""


def choose_pairs(
    sample: Sample,
    trials: Sequence[Trial],
    duplicate_free: Set[str],
    truth: Mapping[tuple[str, str], str],
) -> TrainingPairs:
    records = sample.records
    entity = encode([truth.get((r.source, r.id)) or truth.get(("", r.id), "") for r in records])
    if entity.any():
        trials = [*trials, Trial([Piece("", frozenset(["the truth"]))], [entity])]
    candidates, keys_shared = training_pairs(trials, len(records))
    random = np.random.default_rng(0)
    chance = _chance_to_keep(keys_shared)
    kept = random.random(len(candidates)) < chance
    left, right = np.divmod(candidates[kept], len(records))

    labelled = (entity[left] > 0) & (entity[right] > 0)
    label = np.where(labelled, np.where(entity[left] == entity[right], SAME, DIFFERENT), UNKNOWN)
    source = encode([r.source if r.source in duplicate_free else "" for r in records])
    label[(source[left] == source[right]) & (source[left] > 0)] = DIFFERENT
    sizes = Counter(source[source > 0].tolist()).values()
    matchable = 1 - sum((size / len(records)) ** 2 for size in sizes)

    first, second = np.sort(random.integers(len(records), size=(2, RANDOM_PAIRS)), axis=0)
    drawn = first * len(records) + second
    nearest = np.append(candidates, -1)[np.searchsorted(candidates, drawn)]
    other = (first != second) & (nearest != drawn)
    return TrainingPairs(
        left, right, 1 / chance[kept], label.astype(np.int8), first[other], second[other], matchable
    )


def _chance_to_keep(keys_shared: Indexes) -> Floats:
    """Too many candidates are thinned, sparing those that many keys found."""
    interest = np.minimum(keys_shared, 5).astype(float) ** 2
    scale = 1.0
    while np.minimum(interest * scale, 1).sum() > MAX_CANDIDATES:
        scale *= 0.85
    return np.minimum(interest * scale, 1)
