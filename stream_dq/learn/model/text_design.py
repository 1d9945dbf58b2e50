"""Compared pairs as rows of numbers, so that their weights can be fitted together."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from stream_dq.learn.model.blocking import Floats, Indexes
from stream_dq.learn.model.comparisons import STARTING_BITS
from stream_dq.match.comparisons import BANDS, Comparer
from stream_dq.spec.matching import Comparison

SIMILARITY, INTERCEPT = -2, -1
"""The last two columns. The others follow the comparer's rows: 1 where a pair is at that level."""
SLOPE = 18.0
"""The bits between titles with nothing in common and equal ones, before fitting."""
USUAL_CUTOFF = 0.65
"""The similarity at which two titles alone are as likely to match as not, before fitting."""

Mask = NDArray[np.bool_]


class Design:
    def __init__(self, comparer: Comparer) -> None:
        self.comparer = comparer
        self.title = next(iter(comparer.limits))
        self.start = np.zeros(comparer.rows + 2)
        for name, comparison in comparer.comparisons.items():
            tests = tuple(level.test for level in comparison.levels)
            self.start[self.columns(name)] = STARTING_BITS.get(tests, 0)
        self.start[[SIMILARITY, INTERCEPT]] = SLOPE, -SLOPE * USUAL_CUTOFF
        self.spread = np.append(np.full(comparer.rows, 1.5), [3, 6])
        """How far each weight is expected to lie from its start."""

    def columns(self, name: str) -> slice:
        first = self.comparer.first_row[name]
        return slice(first, first + len(self.comparer.comparisons[name].levels))

    def names(self, wanted: Callable[[Comparison], bool]) -> list[str]:
        comparisons = self.comparer.comparisons.items()
        return [name for name, each in comparisons if name != self.title and wanted(each)]

    def mask(self, names: list[str]) -> Mask:
        found = np.zeros(len(self.start), bool)
        for name in names:
            found[self.columns(name)] = True
        return found

    def rows(self, cells: Indexes) -> Floats:
        rows = np.zeros((len(cells), len(self.start)))
        np.put_along_axis(rows, cells // BANDS, 1, axis=1)
        rows[:, 0] = rows[:, self.columns(self.title)] = 0
        title = list(self.comparer.comparisons).index(self.title)
        rows[:, SIMILARITY], rows[:, INTERCEPT] = cells[:, title] % BANDS / (BANDS - 1), 1
        return rows
