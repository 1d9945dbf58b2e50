"""From answers to precision and recall, with intervals.

The joined pairs are counted exactly, so two numbers are unknown: how many of them are wrong, and
how many true pairs are apart. Each is the mean of its draws' stakes, counting 0 for a draw that was
no mistake. Its spread comes from a Bayesian bootstrap, with half a mistake and half a right answer
added as in Jeffreys' interval, so that finding no mistake does not claim that there is none.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from stream_dq.records import Ref
from stream_dq.reports.audit.likeness import Floats
from stream_dq.reports.audit.questions import Draw

MIN_ANSWERS = 5
"""Of each kind of question. Fewer say nothing."""
TAILS = (0.025, 0.975)
RESAMPLES = 4_000
MOST_STAKE = 5
"""The added half mistake has the median stake, but at most so many times the true pairs. With no
such limit, a file with few duplicates and many lookalikes would always get a `low` near 0."""
UNSEEN = 0.3
"""Up to so many further missed pairs are allowed for each, for records that look nothing alike."""


class Estimate(Struct, frozen=True):
    """A share, and the interval that should hold the true one."""

    value: float | None
    """None if too few questions were answered. The interval is then from 0 to 1."""
    low: float
    high: float


UNKNOWN = Estimate(None, 0.0, 1.0)


def estimate(
    joined_pairs: int, draws: Sequence[Draw], is_same: Mapping[int, bool]
) -> tuple[Estimate, Estimate]:
    """Precision and recall. `is_same` has the answers, by the index of their draw."""
    joined, apart = _Count(draws, is_same, True), _Count(draws, is_same, False)
    if joined_pairs and joined.answers < MIN_ANSWERS:
        return UNKNOWN, UNKNOWN
    chance = np.random.default_rng(0)
    right = max(joined_pairs - joined.mean, 0)
    rights = np.maximum(joined_pairs - joined.resampled(chance, np.inf), 0)
    precision = Estimate(1.0, 1.0, 1.0)  # As `evaluate` scores no pairs at all.
    if joined_pairs:
        precision = _interval(right / joined_pairs, rights / joined_pairs)
    if apart.stakes and apart.answers < MIN_ANSWERS:
        return precision, UNKNOWN
    missed = apart.resampled(chance, MOST_STAKE * max(joined_pairs + apart.mean, 1))
    missed *= 1 + UNSEEN * chance.random(RESAMPLES)
    true = right + apart.mean
    recalls = rights / np.maximum(rights + missed, 1e-9)
    return precision, _interval(right / true if true else 1.0, recalls)


class _Count:
    """The mistakes among the pairs that are joined, or among those that are apart."""

    def __init__(self, draws: Sequence[Draw], is_same: Mapping[int, bool], is_joined: bool) -> None:
        self.stakes = [each.stake for each in draws if each.is_joined == is_joined]
        self.answers = 0
        self._mistakes = defaultdict[tuple[Ref, Ref], float](float)
        """A pair that was drawn twice has twice the stake, but is still one piece of evidence."""
        for at, answer in is_same.items():
            if draws[at].is_joined == is_joined:
                self.answers += 1
                if answer != is_joined:
                    self._mistakes[draws[at].pair] += draws[at].stake
        self.mean = sum(self._mistakes.values()) / max(self.answers, 1)

    def resampled(self, chance: np.random.Generator, most_stake: float) -> Floats:
        if not self.stakes:
            return np.zeros(RESAMPLES)
        added = min(float(np.median(self.stakes)), most_stake)
        mistakes = list(self._mistakes.values())
        # The draws that were no mistake all count 0, so they share one weight.
        counts = [*[1.0] * len(mistakes), 0.5, self.answers - len(mistakes) + 0.5]
        return np.asarray(chance.dirichlet(counts, RESAMPLES) @ [*mistakes, added, 0])


def _interval(value: float, resampled: Floats) -> Estimate:
    low, high = np.quantile(resampled, TAILS).tolist()
    return Estimate(round(value, 4), round(min(low, value), 4), round(max(high, value), 4))
