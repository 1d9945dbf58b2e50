"""One run of training: compare the chosen pairs, count frequencies, and fit."""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from stream_dq.learn.model.blocking import Floats, Matches
from stream_dq.learn.model.em import Evidence, Fit
from stream_dq.learn.model.frequencies import count_values, count_words, rounded
from stream_dq.learn.model.pairs import TrainingPairs
from stream_dq.learn.model.readings import Readings
from stream_dq.match.comparisons import BANDS, band, rarity_bits
from stream_dq.match.trained import Chances, Frequencies, Trained

FIRST_ROUNDS = 8


class Fitting:
    def __init__(self, readings: Readings, pairs: TrainingPairs) -> None:
        self._readings, self._pairs = readings, pairs
        self._words = {}
        for value, words in readings.compiler.counts.words.items():
            if counted := count_words(readings.values[value]):
                words.learn(counted)
                self._words[value] = counted
        self._cells = readings.comparer.cells(readings.pairs(pairs.left, pairs.right))

    def run(self, pinned_m: NDArray[np.bool_], pinned_u: NDArray[np.bool_]) -> Fit:
        match, total = self._readings.match, self._readings.sample.total
        fit = Fit(match.comparisons, match.lookalikes or {}, 1 / total)
        fit.pinned_m, fit.pinned_u = pinned_m, pinned_u
        # Frequencies count entities, which only a first fit can tell from records.
        self.chances = fit.run(self._evidence(self._count(None)), FIRST_ROUNDS)
        self._frequencies = self._count(self.related())
        self.chances = fit.run(self._evidence(self._frequencies))
        return fit

    def matches(self, most: int) -> Matches:
        return self._likely(self.chances[1], most)

    def related(self) -> Matches:
        """Pairs that are matches or lookalikes."""
        return self._likely(1 - self.chances[0], len(self._cells) + 1)

    def numbers(self, fit: Fit) -> Trained:
        comparer, total = self._readings.comparer, self._readings.sample.total
        levels = {
            name: {
                level.test: Chances(rounded(fit.m[row]), rounded(fit.u[row]))
                for row, level in enumerate(comparison.levels, comparer.first_row[name])
            }
            for name, comparison in comparer.comparisons.items()
        }
        lookalikes = {}
        for at, (name, each) in enumerate((self._readings.match.lookalikes or {}).items()):
            shares = dict(zip(levels, map(rounded, fit.shares[at, 1:]), strict=True))
            share = {shared: shares[shared] for shared in each.share}
            lookalikes[name] = replace(each, share=share, rate=rounded(fit.rates[at]))
        matches = rounded(fit.match_rate * (total - 1))
        return Trained(1, total, matches, levels, lookalikes, self._frequencies, self._words)

    def _likely(self, chance: Floats, most: int) -> Matches:
        pairs = self._pairs
        rows = np.flatnonzero((chance > 0.3) & (pairs.in_sample > 0))
        step = len(rows) // most + 1
        rows = rows[::step]
        weight, in_sample = (
            step * chance[rows] * n[rows] for n in (pairs.in_file, pairs.in_sample)
        )
        return Matches(pairs.left[rows], pairs.right[rows], weight, in_sample)

    def _count(self, related: Matches | None) -> dict[str, Frequencies]:
        values = self._readings.values
        counted = {value: count_values(values[value], related) for value in self._readings.counted}
        return {value: each for value, each in counted.items() if each}

    def _evidence(self, frequencies: Mapping[str, Frequencies]) -> Evidence:
        """With each cell moved to its band, as by a Comparer that had these frequencies."""
        comparer, pairs = self._readings.comparer, self._pairs
        cells, rarity = self._cells.copy(), np.zeros((comparer.rows, BANDS))
        moves = np.zeros(comparer.rows, bool)
        for column, (name, comparison) in enumerate(comparer.comparisons.items()):
            if not comparison.frequencies or not (counted := frequencies.get(comparison.value)):
                continue
            for row, level in enumerate(comparison.levels, comparer.first_row[name]):
                rarity[row], moves[row] = level.rarity * rarity_bits(counted), level.rarity > 0
            listed, rare = {v: band(f) for v, f in counted.values.items()}, band(counted.rare)
            bands = np.array([listed.get(v, rare) for v in self._readings.values[comparison.value]])
            commoner = np.minimum(bands[pairs.left], bands[pairs.right])
            cells[:, column] += commoner * moves[cells[:, column] // BANDS]
        total, candidates = self._readings.sample.total, len(pairs.label)
        all_pairs = total * (total - 1) / 2
        return Evidence(
            cells[:candidates],
            pairs.in_file,
            pairs.label,
            cells[candidates:],
            all_pairs,
            all_pairs * pairs.matchable,
            rarity.ravel(),
        )
