"""Finding the level that a pair reaches in each comparison.

The result is a *cell*: one number for the comparison, the level and the value's frequency band.
Weights are then looked up by cell for a whole batch at once.
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from math import log2
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_dq.match.language import Compiler, located
from stream_dq.match.trained import Frequencies
from stream_dq.records import Profile
from stream_dq.spec.matching import Comparison

BANDS = 64
"""Band n holds the frequencies near 2 ** (-n / 2)."""
MISSING = 0
"""The cell of a comparison that has nothing to compare."""

Pairs = Sequence[tuple[Profile, Profile]]


def ordered_pairs(
    profiles: Sequence[Profile], left: NDArray[np.integer[Any]], right: NDArray[np.integer[Any]]
) -> Pairs:
    """With the lesser profile first, which makes every measure symmetric."""
    at = profiles.__getitem__
    sides = zip(map(at, left.tolist()), map(at, right.tolist()), strict=True)
    return [(a, b) if a <= b else (b, a) for a, b in sides]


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
        body = []
        for name, comparison in comparisons.items():
            self.first_row[name] = self.rows
            self.rows += len(comparison.levels)
            with located(f'comparison "{name}"'):
                cases = self._cases(compiler, name, comparison)
            if compiler.lists_read:
                lines = [f"{condition}: return {cell}" for condition, cell in cases]
                body.append(
                    f"cells.append({compiler.bind(compiler.define('a, b', lines, _best))}(a, b))"
                )
            else:
                body += [f"{condition}: cells.append({cell})" for condition, cell in cases]
        loop = ["for a, b in pairs:", *(f" {line}" for line in [compiler.forget, *body])]
        self._compare = compiler.define("pairs", ["cells = []", *loop, "return cells"])

    def cells(self, pairs: Pairs) -> NDArray[np.intp]:
        """A row for each pair and a column for each comparison."""
        cells = self._compare(pairs)
        return np.fromiter(cells, np.intp, len(cells)).reshape(len(pairs), len(self.comparisons))

    def _cases(
        self, compiler: Compiler, name: str, comparison: Comparison
    ) -> list[tuple[str, str]]:
        """The branches of an `if` statement, each with the cell that it gives."""
        value = comparison.value
        skip = f"not ((x := {compiler.value(value, 'a')}) and (y := {compiler.value(value, 'b')}))"
        if comparison.unless:
            skip += f" or {compiler.test(comparison.unless, value)}"
        cases = [(f"if {skip}", str(MISSING))]
        if comparison.graded:
            tests = [level.test for level in comparison.levels[:-1]]
            similarity, self.limits[name] = compiler.steps(tests, value)
            cell_of = partial(_graded_cell, self.first_row[name], [-n for n in self.limits[name]])
            return [*cases, ("else", f"{compiler.bind(cell_of)}({similarity})")]
        own_band, commoner_band = self._band_code(compiler, name)
        for row, level in enumerate(comparison.levels, self.first_row[name]):
            cell = str(row * BANDS)
            if level.rarity:
                cell += own_band if level.test == "exact" else commoner_band
            last = level is comparison.levels[-1]
            cases.append(("else" if last else f"elif {compiler.test(level.test, value)}", cell))
        return cases

    def _band_code(self, compiler: Compiler, name: str) -> tuple[str, str]:
        if name not in self.frequencies:
            return "", ""
        frequencies = self.frequencies[name]
        bands = {value: band(frequency) for value, frequency in frequencies.values.items()}
        get, rare = compiler.bind(bands.get), band(frequencies.rare)
        return (
            f" + {get}(x, {rare})",
            f" + (p if (p := {get}(x, {rare})) < (q := {get}(y, {rare})) else q)",
        )


def _graded_cell(first_row: int, negated_limits: list[float], similarity: float) -> int:
    row = first_row + bisect_left(negated_limits, -similarity)
    return row * BANDS + round(similarity * (BANDS - 1))


def _best(cells: Iterable[int]) -> int:
    """The highest level that any two values reach, and in it the rarest or the most similar."""
    return min(filter(None, cells), key=lambda cell: (cell // BANDS, -cell), default=MISSING)
