"""Finding the level that a pair reaches in each comparison.

The result is a *cell*: one number for the comparison, the level and the value's frequency band.
Weights are then looked up by cell for a whole batch at once.
"""

from bisect import bisect_left
from collections.abc import Mapping
from math import log2

import numpy as np
from numpy.typing import NDArray

from stream_dq.match.judging import Judge, judge_all
from stream_dq.match.language import Compiler, Subject, located
from stream_dq.match.pairs import PairColumns, Pairs
from stream_dq.match.trained import Frequencies
from stream_dq.match.values import Indexes, Mask
from stream_dq.records import Profile
from stream_dq.spec.matching import Comparison

BANDS = 64
"""Band n holds the frequencies near 2 ** (-n / 2)."""
MISSING = 0
"""The cell of a comparison that has nothing to compare."""


def band(frequency: float) -> int:
    return min(round(-2 * log2(frequency)), BANDS - 1)


def rarity_bits(frequencies: Frequencies) -> NDArray[np.float64]:
    """For each band, how much more its values say than a typical one."""
    return np.arange(BANDS) / 2 + log2(frequencies.typical)


class Comparer:
    def __init__(self, compiler: Compiler, comparisons: Mapping[str, Comparison]) -> None:
        self.comparisons = comparisons
        self.frequencies = {
            name: compiler.trained.frequencies[comparison.value]
            for name, comparison in comparisons.items()
            if comparison.frequencies
            and not comparison.graded
            and comparison.value in compiler.trained.frequencies
        }
        self.first_row: dict[str, int] = {}
        """A cell is `row * BANDS + band`, and each level has a row. Row 0 is for MISSING."""
        self.rows = 1
        self.limits: dict[str, list[float]] = {}
        """Each graded comparison's limits. Its bands are steps of its similarity, from 0 to 1."""
        self._judges: list[_CellJudge] = []
        for name, comparison in comparisons.items():
            first = self.first_row[name] = self.rows
            self.rows += len(comparison.levels)
            with located(f'comparison "{name}"'):
                if comparison.graded:
                    self._judges.append(graded := _Graded(compiler, comparison, first))
                    self.limits[name] = graded.limits
                else:
                    frequencies = self.frequencies.get(name)
                    self._judges.append(_Levelled(compiler, comparison, first, frequencies))

    def cells(self, pairs: Pairs) -> Indexes:
        """A row for each pair and a column for each comparison."""
        if not (self._judges and pairs):
            return np.zeros((len(pairs), len(self._judges)), np.intp)
        return judge_all(self._judges, pairs)


class _CellJudge(Judge):
    def __init__(self, compiler: Compiler, comparison: Comparison) -> None:
        self._value = compiler.value(comparison.value)
        self._subject = Subject(comparison.value, self._value)
        self._unless = (
            [compiler.test(comparison.unless, self._subject)] if comparison.unless else []
        )

    def best(self, results: Indexes, starts: Indexes) -> Indexes:
        """The highest level that any two values reach, and in it the rarest or the most similar."""
        worst = np.iinfo(np.intp).max
        # With its band's bits flipped, a better cell is a lesser number.
        best = np.minimum.reduceat(np.where(results, results ^ (BANDS - 1), worst), starts)
        return np.where(best == worst, MISSING, best ^ (BANDS - 1))

    def _applies_where(self, batch: PairColumns) -> Mask:
        asked = batch.present(self._value, batch.mask(True))
        for unless in self._unless:
            asked = asked ^ unless.where(batch, asked)
        return asked


class _Levelled(_CellJudge):
    """The first level whose test holds. Its band is that of the commoner of the two values."""

    def __init__(
        self,
        compiler: Compiler,
        comparison: Comparison,
        first_row: int,
        frequencies: Frequencies | None,
    ) -> None:
        super().__init__(compiler, comparison)
        tests = [compiler.test(level.test, self._subject) for level in comparison.levels[:-1]]
        self.lists = compiler.places([self._value, *self._unless, *tests])
        self._levels = [
            (test, (first_row + at) * BANDS, bool(frequencies and comparison.levels[at].rarity))
            for at, test in enumerate([*tests, None])
        ]
        self._band = frequencies.converted(band) if frequencies else lambda _: 0

    def one(self, left: Profile, right: Profile) -> int:
        ours, theirs = self._value.of(left), self._value.of(right)
        if not (ours and theirs) or (self._unless and self._unless[0].holds(left, right)):
            return MISSING
        for test, cell, has_band in self._levels:  # noqa: B007 (the last level has no test)
            if test is None or test.holds(left, right):
                break
        if has_band:
            cell += min(self._band(ours), self._band(theirs))
        return cell

    def many(self, batch: PairColumns) -> Indexes:
        undecided = self._applies_where(batch)
        cells = np.zeros(len(undecided), np.intp)
        for test, cell, has_band in self._levels:
            if not np.count_nonzero(undecided):
                break
            held = test.where(batch, undecided) if test else undecided
            rows = held.nonzero()[0]
            cells[rows] = cell + self._bands(batch, rows) if has_band else cell
            undecided = undecided ^ held
        return cells

    def _bands(self, batch: PairColumns, rows: Indexes) -> Indexes:
        ours, theirs = batch.read(self._value, rows)
        bands = np.fromiter(map(self._band, ours.tolist()), np.intp, len(rows))
        if len(unequal := (ours != theirs).nonzero()[0]):
            others = list(map(self._band, theirs[unequal].tolist()))
            bands[unequal] = np.minimum(bands[unequal], others)
        return bands


class _Graded(_CellJudge):
    """The levels are limits on one similarity, and the band is a step of that similarity."""

    def __init__(self, compiler: Compiler, comparison: Comparison, first_row: int) -> None:
        super().__init__(compiler, comparison)
        tests = [level.test for level in comparison.levels[:-1]]
        self._similarity, self.limits = compiler.steps(tests, self._subject)
        self.lists = compiler.places([self._value, *self._unless, self._similarity])
        self._first_row, self._negated_limits = first_row, [-limit for limit in self.limits]

    def one(self, left: Profile, right: Profile) -> int:
        if not (self._value.of(left) and self._value.of(right)):
            return MISSING
        if self._unless and self._unless[0].holds(left, right):
            return MISSING
        return self._cell(self._similarity.number(left, right))

    def many(self, batch: PairColumns) -> Indexes:
        asked = self._applies_where(batch)
        cells = np.zeros(len(asked), np.intp)
        cells[asked] = list(map(self._cell, self._similarity.numbers(batch, asked)[asked].tolist()))
        return cells

    def _cell(self, similarity: float) -> int:
        row = self._first_row + bisect_left(self._negated_limits, -similarity)
        return row * BANDS + round(similarity * (BANDS - 1))
