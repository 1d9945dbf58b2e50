"""Compared pairs as rows of numbers, so that all their weights can be fitted together."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from math import log2

import numpy as np

from stream_dq.fields.titles import STARTING_BITS
from stream_dq.learn.model.blocking import Floats, Indexes, Mask
from stream_dq.learn.model.logistic import logistic, smoothed_shares
from stream_dq.match.comparisons import BANDS, MISSING, Comparer
from stream_dq.spec.matching import Comparison

SIMILARITY, INTERCEPT = -2, -1
"""The last two columns. The others follow the comparer's rows: 1 where a pair is at that level."""
SLOPE = 18.0
"""The bits between titles with nothing in common and equal ones, before fitting."""
USUAL_CUTOFF = 0.65
"""The similarity at which two titles alone are as likely to match as not, before fitting."""
LEVEL_SPREAD, SLOPE_SPREAD, INTERCEPT_SPREAD = 1.5, 3.0, 6.0
"""How many bits each weight is expected to lie from its start."""
EQUAL, NEAR, UNRELATED = 0.7, 0.2, 0.1
"""Before fitting: how often a match reaches a column's first level, one of those between, and
one that is no closer than by chance."""
FEW_VALUES = 1 / 3
"""Where so many strangers agree, as on a sex, matches and spouses together look like strangers."""
ENOUGH_PAIRS = 50
LEAST_GAIN = 0.02
"""In bits a pair: what a column must tell of matches to be fitted at all."""


class Design:
    def __init__(self, comparer: Comparer, random_cells: Indexes, records: int) -> None:
        self.comparer = comparer
        self.title = next(iter(comparer.limits), "")
        self.start = np.zeros(comparer.rows + 2)
        self.spread = np.append(
            np.full(comparer.rows, LEVEL_SPREAD), [SLOPE_SPREAD, INTERCEPT_SPREAD]
        )
        for name, comparison in comparer.comparisons.items():
            tests = tuple(level.test for level in comparison.levels)
            self.start[self.columns(name)] = STARTING_BITS.get(tests, 0)
        self.strangers = self.rows(random_cells).sum(axis=0)
        """How many of some pairs drawn at random reach each level."""
        if self.title:
            self.start[[SIMILARITY, INTERCEPT]] = SLOPE, -SLOPE * USUAL_CUTOFF
        else:
            self._start_without_a_title(random_cells, records)
        self.ordered = self._sensible_order()

    def columns(self, name: str) -> slice:
        first = self.comparer.first_row[name]
        return slice(first, first + len(self.comparer.comparisons[name].levels))

    def names(self, wanted: Callable[[Comparison], bool]) -> list[str]:
        comparisons = self.comparer.comparisons.items()
        return [name for name, each in comparisons if name != self.title and wanted(each)]

    def mask(self, names: Iterable[str]) -> Mask:
        found = np.zeros(len(self.start), bool)
        for name in names:
            found[self.columns(name)] = True
        return found

    def rows(self, cells: Indexes) -> Floats:
        rows = np.zeros((len(cells), len(self.start)))
        np.put_along_axis(rows, cells // BANDS, 1, axis=1)
        rows[:, MISSING], rows[:, INTERCEPT] = 0, 1
        if self.title:
            title = list(self.comparer.comparisons).index(self.title)
            rows[:, self.columns(self.title)] = 0
            rows[:, SIMILARITY] = cells[:, title] % BANDS / (BANDS - 1)
        return rows

    def fit(self, rows: Floats, yes: Floats, no: Floats, offset: float, guess: Floats) -> Floats:
        spread = self.spread.copy()
        spread[MISSING] = 1e-3  # A missing value weighs nothing, and the levels are ordered by it.
        return logistic(rows, yes, no, self.start, spread, offset, self.ordered, guess)

    def unrelated_columns(self, rows: Floats) -> list[str]:
        """Those on which pairs that match by the other columns agree only as strangers do.

        They must weigh nothing from the start. A fit ranks lookalikes by whatever weighs a little,
        and would then find that its best pairs agree on that.
        """
        bits, unrelated = rows @ self.start, []
        for name in self.names(lambda each: each.supporting):
            own = self.columns(name)
            alike = rows[bits > rows[:, own] @ self.start[own], own].sum(axis=0)
            strangers = self.strangers[own]
            is_varied = strangers[0] < FEW_VALUES * strangers.sum()
            if is_varied and _are_distributed_alike(alike, strangers):
                unrelated.append(name)
        return unrelated

    def _sensible_order(self) -> list[tuple[int, int]]:
        """Closer agreement never weighs less, and disagreement never weighs for a match."""
        ordered = [(SIMILARITY, MISSING)]
        for name in self.names(lambda _: True):
            levels = range(len(self.start))[self.columns(name)]
            ranked = sorted(levels, key=lambda level: -self.start[level])
            ordered += [*pairwise(ranked), (ranked[0], MISSING), (MISSING, ranked[-1])]
        return ordered

    def _start_without_a_title(self, random_cells: Indexes, records: int) -> None:
        """Fellegi-Sunter weights, in which columns that go together count once."""
        rows = self.rows(random_cells)
        names = self.names(lambda _: True)
        for name in names:
            self.start[self.columns(name)] = _expected_bits(self.strangers[self.columns(name)])
        bits = np.column_stack(
            [rows[:, self.columns(n)] @ self.start[self.columns(n)] for n in names]
        )
        bits -= bits.sum(axis=0) / max(len(bits), 1)  # One record makes no pair.
        bits /= np.linalg.norm(bits, axis=0) + 1e-9
        alike = (np.clip(bits.T @ bits, 0, 1) ** 2).sum(axis=0).clip(1)
        for name, count in zip(names, alike, strict=True):
            self.start[self.columns(name)] /= count
        self.start[INTERCEPT] = -log2(records)


def _are_distributed_alike(counts: Floats, others: Floats) -> bool:
    """Whether there are enough of both to tell, and they differ by little more than chance."""
    if min(counts.sum(), others.sum()) < ENOUGH_PAIRS:
        return False
    shares, other_shares = smoothed_shares(counts), smoothed_shares(others)
    gain = shares @ np.log2(shares / other_shares)
    by_chance = len(counts) * (1 / counts.sum() + 1 / others.sum())
    return bool(gain < LEAST_GAIN + by_chance)


def _expected_bits(strangers: Floats) -> Floats:
    """A column's weights, if matches agree on it as they usually do and strangers so often."""
    u = smoothed_shares(strangers)
    between = len(u) - 2
    related = [EQUAL, *[NEAR / max(between, 1)] * between, 0]
    m = (1 - UNRELATED) * np.array(related) / sum(related) + UNRELATED * u
    return np.asarray(np.minimum.accumulate(np.log2(m / u)))
