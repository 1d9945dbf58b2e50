"""From answers to precision and recall, with intervals.

The joined pairs are counted exactly, so two numbers are unknown: how many of them are wrong, and
how many true pairs are apart. Many of the latter lie among pairs of which not one in a hundred is a
match, where a few dozen questions usually find none. Counting only what they find would give an
interval that ends too soon.

So a Bayesian model gives each stratum's rate of mistakes. It is the rate that was guessed, shifted
and stretched alike for all strata, with a deviation of the stratum's own. A stratum with many
answers follows those, and one with few follows what the other answers say of the guesses. The
upper ends count only the strata in which a mistake was found, so that no guess can lower them.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from stream_dq.learn.model.logistic import chance
from stream_dq.reports.audit.likeness import Floats
from stream_dq.reports.audit.questions import Draw, Strata

MIN_ANSWERS = 5
"""Of each kind of question. Fewer say nothing."""
TAIL = 0.025
RESAMPLES = 2_000

# How far true rates lay from the guesses on labelled sets, in log2 odds.
SHIFT, DEVIATION = 1.75, 0.7
STRETCH = (0.2, 0.35)
"""The mean and the spread of the logarithm of a factor."""
PIVOT = -3
"""The guess that stretching leaves in place. Most questions lie around it."""
UNSEEN = 0.3
"""The mean number of missed pairs that look nothing alike, for each that the survey lists."""
_LOG_ODDS = np.arange(-25, 8, 0.25)
"""The rates that a stratum can have."""


class Estimate(Struct, frozen=True):
    """A share, and the interval that should hold the true one."""

    value: float | None
    """None if too few questions were answered. The interval is then from 0 to 1."""
    low: float
    high: float


UNKNOWN = Estimate(None, 0.0, 1.0)


def estimate(
    joined: Strata, apart: Strata, draws: Sequence[Draw], is_same: Mapping[int, bool]
) -> tuple[Estimate, Estimate]:
    """Precision and recall. `is_same` has the answers, by the index of their draw."""
    # A pair that was drawn twice is still one piece of evidence.
    answers = {draws[at].pair: (draws[at], answer) for at, answer in is_same.items()}
    wrong, missed = _Mistakes(joined), _Mistakes(apart)
    for draw, answer in answers.values():
        (wrong if draw.is_joined else missed).add(draw.stratum, answer != draw.is_joined)
    drawn = Counter(draws[at].is_joined for at in is_same)  # With repeats, as pairs may be few.
    if joined.pairs.any() and drawn[True] < MIN_ANSWERS:
        return UNKNOWN, UNKNOWN
    random, pairs = np.random.default_rng(0), joined.pairs.sum()
    right, most_right = (pairs - wrong.totals(random)).clip(0)
    precision = _interval(_share(right, pairs), _share(right, pairs), _share(most_right, pairs))
    if apart.pairs.any() and drawn[False] < MIN_ANSWERS:
        return precision, UNKNOWN
    listed, fewest = missed.totals(random)
    unseen = listed * random.exponential(UNSEEN, RESAMPLES)
    at_worst, likely = _share(right, right + listed + unseen), _share(right, right + listed)
    return precision, _interval(at_worst, likely, _share(most_right, most_right + fewest))


class _Mistakes:
    """Among the pairs that are joined, or among those that are apart."""

    def __init__(self, strata: Strata) -> None:
        self._strata = strata
        self._asked, self._found = np.zeros((2, len(strata.pairs)))

    def add(self, stratum: int, is_mistake: bool) -> None:
        self._asked[stratum] += 1
        self._found[stratum] += is_mistake

    def totals(self, random: np.random.Generator) -> Floats:
        """Draws of their number: a row for all strata, and one for those where any was found."""
        # Student's and Laplace's long tails let the answers overrule a guess that is far off.
        shift = SHIFT * random.standard_t(4, RESAMPLES)
        stretch = random.lognormal(*STRETCH, RESAMPLES)
        expected = PIVOT + shift + np.outer(self._strata.guess - PIVOT, stretch)
        fit = np.zeros(RESAMPLES)
        for stratum, centres in enumerate(expected):
            fit += np.log(self._posterior(stratum, centres).sum(axis=1))
        weights = np.exp(fit - fit.max())
        expected = random.choice(expected, RESAMPLES, p=weights / weights.sum(), axis=1)

        totals = np.zeros(expected.shape)
        unasked = np.rint(self._strata.pairs - self._asked).clip(0).astype(np.int64)
        for stratum, centres in enumerate(expected):
            sums = self._posterior(stratum, centres).cumsum(axis=1)
            drawn = (sums < random.random((RESAMPLES, 1)) * sums[:, -1:]).sum(axis=1)
            totals[stratum] = self._found[stratum]
            totals[stratum] += random.binomial(unasked[stratum], chance(_LOG_ODDS[drawn]))
        return np.array([totals.sum(axis=0), totals[self._found > 0].sum(axis=0)])

    def _posterior(self, stratum: int, centres: Floats) -> Floats:
        """Of a stratum's rate, up to a factor. It has a row for each centre of the prior."""
        found, others = self._found[stratum], self._asked[stratum] - self._found[stratum]
        fit = found * np.log(chance(_LOG_ODDS)) + others * np.log(chance(-_LOG_ODDS))
        distance = np.abs(_LOG_ODDS - centres.clip(_LOG_ODDS[0], _LOG_ODDS[-1])[:, None])
        return np.asarray(np.exp(fit - fit.max() - distance / DEVIATION))


def _share(part: Floats, whole: Floats) -> Floats:
    """A share of no pairs is 1, as in `evaluate`."""
    return np.asarray(np.divide(part, whole, out=np.ones(RESAMPLES), where=whole > 0))


def _interval(at_worst: Floats, likely: Floats, at_best: Floats) -> Estimate:
    figures = np.median(likely), np.quantile(at_worst, TAIL), np.quantile(at_best, 1 - TAIL)
    return Estimate(*np.round(figures, 4).tolist())
