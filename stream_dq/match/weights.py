"""Fellegi-Sunter weights, with lookalikes as a third kind of pair.

Against unrelated pairs, a level is evidence of m/u for a match. A lookalike holds the same value
with the chance `share` and is otherwise unrelated, so its evidence is share * m/u + 1 - share.
A pair's weight is the odds of a match against unrelated pairs and lookalikes together.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import log2

import numpy as np
from numpy.typing import NDArray

from stream_dq.match.comparisons import BANDS, Comparer, rarity_bits
from stream_dq.match.trained import Corrections
from stream_dq.records import BIT
from stream_dq.spec.matching import Level, Lookalike

MAX_BITS = 100
NO_CORRECTIONS = Corrections()
# log2(1 + 2 ** -gap) as a table, so that scoring is whole-number arithmetic on every machine.
_CARRY = np.rint(BIT * np.log2(1 + np.exp2(-np.arange(10 * BIT) / BIT))).astype(np.int32)


def level_bits(level: Level) -> float:
    if level.weight is not None:
        return level.weight
    return log2((level.m or 1) / (level.u or 1))


class Weights:
    """Corrections come last, so that each changes just its own share of a pair's weight."""

    def __init__(
        self,
        comparer: Comparer,
        lookalikes: Mapping[str, Lookalike],
        prior: float,
        corrections: Corrections = NO_CORRECTIONS,
    ) -> None:
        self.prior = round((prior + corrections.prior) * BIT)
        bits = _cell_bits(comparer)
        self._match = _whole(_corrected(comparer, bits, corrections))
        self._lookalike_scale = round(corrections.lookalike_scale * BIT)
        tables = [_whole(_lookalike_bits(comparer, bits, each)) for each in lookalikes.values()]
        self._lookalikes = np.array(tables, np.int32).reshape(len(tables), bits.size)
        rates = [round(BIT * log2(each.rate)) for each in lookalikes.values()]
        self._lookalike_priors = round(prior * BIT) + np.array(rates, np.int32)[:, None]

    def shares(self, cells: NDArray[np.intp]) -> NDArray[np.int32]:
        return self._match[cells]

    def lookalike_share(self, cells: NDArray[np.intp]) -> NDArray[np.int32]:
        """What a pair loses because it may be two lookalikes: never above zero."""
        rivals = np.zeros(len(cells), np.int32)
        evidence = self._lookalikes.take(cells, axis=1).sum(axis=2, dtype=np.int32)
        for odds in evidence + self._lookalike_priors:
            rivals = np.maximum(rivals, odds) + _CARRY.take(np.abs(rivals - odds), mode="clip")
        if self._lookalike_scale != BIT:
            rivals = (rivals.astype(np.int64) * self._lookalike_scale // BIT).astype(np.int32)
        return -rivals


def _cell_bits(comparer: Comparer) -> NDArray[np.float64]:
    bits = np.zeros((comparer.rows, BANDS))
    for name, comparison in comparer.comparisons.items():
        for row, level in enumerate(comparison.levels, comparer.first_row[name]):
            bits[row] = level_bits(level)
            if name in comparer.frequencies and level.weight is None:
                bits[row] += level.rarity * rarity_bits(comparer.frequencies[name])
    return _graded(comparer, bits)


def _corrected(
    comparer: Comparer, bits: NDArray[np.float64], corrections: Corrections
) -> NDArray[np.float64]:
    scales, added = np.ones((comparer.rows, 1)), np.zeros((comparer.rows, BANDS))
    for name, comparison in comparer.comparisons.items():
        for row, level in enumerate(comparison.levels, comparer.first_row[name]):
            scales[row] = corrections.scales.get(name, 1)
            added[row] = corrections.levels.get(name, {}).get(level.test, 0)
    return scales * bits + _graded(comparer, added)


def _graded(comparer: Comparer, bits: NDArray[np.float64]) -> NDArray[np.float64]:
    """In a graded comparison, the weight runs smoothly from level to level."""
    for name, comparison in comparer.comparisons.items():
        if comparison.graded:
            rows = slice(first := comparer.first_row[name], first + len(comparison.levels))
            steps = np.linspace(0, 1, BANDS)
            bits[rows] = np.interp(
                steps, midpoints(comparer.limits[name])[::-1], bits[rows, 0][::-1]
            )
    return bits.clip(-MAX_BITS, MAX_BITS)


def midpoints(limits: Sequence[float]) -> list[float]:
    """The similarity at which each graded level has just its own weight. The first's is 1."""
    return [1, *((upper + lower) / 2 for upper, lower in pairwise([*limits, 0]))]


def _lookalike_bits(
    comparer: Comparer, bits: NDArray[np.float64], lookalike: Lookalike
) -> NDArray[np.float64]:
    share = np.zeros((comparer.rows, 1))
    for name, first in comparer.first_row.items():
        share[first : first + len(comparer.comparisons[name].levels)] = lookalike.share.get(name, 0)
    return np.log2(share * np.exp2(bits) + (1 - share))


def _whole(bits: NDArray[np.float64]) -> NDArray[np.int32]:
    return np.rint(bits * BIT).astype(np.int32).ravel()
