"""Finding the level that a pair reaches in each comparison.

The result is a *cell*: one number for the comparison, the level and the value's frequency band.
Weights are then looked up by cell for a whole batch at once.
"""

from bisect import bisect_left
from collections.abc import Mapping
from math import log2

import numpy as np
from numpy.typing import NDArray

from stream_dq.match.conditions import Condition
from stream_dq.match.judging import ForSomeValues, Judge, Judges
from stream_dq.match.language import Compiler, Subject, located
from stream_dq.match.pairs import Pairs
from stream_dq.match.source import SIDES, PairFunction, Source
from stream_dq.match.trained import Frequencies
from stream_dq.match.values import Indexes, write_present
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
        judges: list[_CellJudge] = []
        for name, comparison in comparisons.items():
            first = self.first_row[name] = self.rows
            self.rows += len(comparison.levels)
            with located(f'comparison "{name}"'):
                if comparison.graded:
                    judges.append(graded := _Graded(compiler, comparison, first))
                    self.limits[name] = graded.limits
                else:
                    frequencies = self.frequencies.get(name)
                    judges.append(_Levelled(compiler, comparison, first, frequencies))
        self._judges = Judges(judges, np.intp)

    def cells(self, pairs: Pairs) -> Indexes:
        """A row for each pair and a column for each comparison."""
        return self._judges.results(pairs)


class _CellJudge(Judge):
    def __init__(self, compiler: Compiler, comparison: Comparison) -> None:
        self._value = compiler.value(comparison.value)
        self._subject = Subject(comparison.value, self._value)
        self._unless = (
            [compiler.test(comparison.unless, self._subject)] if comparison.unless else []
        )

    def best(self, results: list[int]) -> int:
        """The highest level that any two values reach, and in it the rarest or the most similar."""
        return min(filter(None, results), key=_rank, default=MISSING)

    def _write_missing(self, source: Source) -> None:
        source.return_if(f"not ({write_present(source, [self._value])})", MISSING)
        for unless in self._unless:
            source.return_if(unless.write(source), MISSING)


def _rank(cell: int) -> int:
    """With its band's bits flipped, a better cell is a lesser number."""
    return cell ^ (BANDS - 1)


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
        self._levels, self._first_row = comparison.levels, first_row
        self._tests = [compiler.test(level.test, self._subject) for level in self._levels[:-1]]
        if not compiler.places([self._value, *self._unless]):

            def search(test: Condition) -> Condition:
                return ForSomeValues(test, compiler.places([test]))

            self._tests = [test.with_own_search(search) for test in self._tests]
        self.lists = compiler.places([self._value, *self._unless, *self._tests])
        self._band = frequencies.converted(band) if frequencies else None

    def function(self, source: Source) -> PairFunction:
        self._write_missing(source)
        for level, test in enumerate(self._tests):
            source.return_if(test.write(source), self._write_cell(source, level))
        return source.finish(self._write_cell(source, len(self._tests)))

    def _write_cell(self, source: Source, level: int) -> str:
        cell = (self._first_row + level) * BANDS
        if not (self._band and self._levels[level].rarity):
            return str(cell)
        ours, theirs = (self._value.write(source, side) for side in SIDES)
        our_band = source.once_a_row("left", self._band, source.call(self._band, ours))
        their_band = source.once_a_row("right", self._band, source.call(self._band, theirs))
        commoner = source.call(min, our_band, their_band)
        return f"{cell} + ({our_band} if {ours} == {theirs} else {commoner})"


class _Graded(_CellJudge):
    """The levels are limits on one similarity, and the band is a step of that similarity."""

    def __init__(self, compiler: Compiler, comparison: Comparison, first_row: int) -> None:
        super().__init__(compiler, comparison)
        tests = [level.test for level in comparison.levels[:-1]]
        self._similarity, self.limits = compiler.steps(tests, self._subject)
        self.lists = compiler.places([self._value, *self._unless, self._similarity])
        self._first_row, self._negated_limits = first_row, [-limit for limit in self.limits]

    def function(self, source: Source) -> PairFunction:
        self._write_missing(source)
        similarity = self._similarity.write_guarded(source, self._similarity.write_result(source))
        return source.finish(source.call(self._cell, similarity))

    def _cell(self, similarity: float) -> int:
        row = self._first_row + bisect_left(self._negated_limits, -similarity)
        return row * BANDS + round(similarity * (BANDS - 1))
