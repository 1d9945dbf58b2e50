"""One run of training: compare the chosen pairs, count frequencies, and fit."""

from collections.abc import Mapping
from itertools import combinations, repeat

import numpy as np
from msgspec.structs import replace

from stream_dq.learn.model.blocking import Floats, Indexes, LikelyMatches, Mask, encode
from stream_dq.learn.model.duplicate_free import Matches, duplicate_free_sources
from stream_dq.learn.model.em import Evidence, FittedModel
from stream_dq.learn.model.frequencies import count_values, rounded
from stream_dq.learn.model.logistic import smoothed_shares
from stream_dq.learn.model.pairs import TrainingPairs
from stream_dq.learn.model.readings import Readings
from stream_dq.learn.model.selection import MIN_AGREEMENT
from stream_dq.match.comparisons import BANDS, MISSING, band, rarity_bits
from stream_dq.match.trained import Chances, Trained

FIRST_ROUNDS = 8
MAX_UNRIVALLED = 7.0
MIN_EVIDENCE = 15
"""In bits, summed over the matches: less than this could be chance."""
MIN_GAIN = 0.1
"""In bits for the average match: less than this is not worth a comparison."""


class Fitting:
    def __init__(self, readings: Readings, pairs: TrainingPairs) -> None:
        self._readings, self._pairs = readings, pairs
        self._cells = readings.comparer.cells(readings.pairs(pairs.left, pairs.right))
        self._candidates = len(pairs.apart)
        self.ignored: set[str] = set()
        """The comparisons that weigh nothing in the fit."""

    def run(self, pinned_m: Mask, pinned_u: Mask, *, recount: bool = True) -> FittedModel:
        """Fit from the starting numbers."""
        match, total = self._readings.match, self._readings.sample.total
        self.ignored = {name for name, each in match.comparisons.items() if each.supporting}
        fit = FittedModel(match.comparisons, match.lookalikes or {}, 1 / total)
        fit.pinned_m, fit.pinned_u = pinned_m.copy(), pinned_u
        if recount:
            # Frequencies count entities, which only a first fit can tell from records.
            self._count(None)
            self.chances = fit.run(self._evidence(), FIRST_ROUNDS)
            self._count(self.related())
        self.resume(fit)
        return fit

    def resume(self, fit: FittedModel) -> None:
        self.chances = fit.run(self._evidence())

    def admit(self, fit: FittedModel) -> dict[str, str]:
        """Let the supporting comparisons weigh, and give the reason for each that may not.

        Their m is measured here and then held, so they cannot redefine what a match is.
        """
        comparer, idle = self._readings.comparer, {}
        matches = self.chances[1] * self._pairs.in_file / self._pairs.in_file.min()
        # However many pairs a sample stands for, it has seen only its own.
        matches *= self.chances[1].sum() / matches.sum()
        for column, (name, comparison) in enumerate(comparer.comparisons.items()):
            if name not in self.ignored:
                continue
            first, count = comparer.first_row[name], len(comparison.levels)
            levels = np.maximum(self._cells[:, column] // BANDS - first, -1)
            own, others = np.split(levels, [self._candidates])
            m, seen = _level_shares(own, matches, count)
            u, _ = _level_shares(others, np.ones(len(others)), count)
            if reason := _why_idle(m, seen, seen / matches.sum(), u):
                idle[name] = reason
            else:
                rows = slice(first, first + count)
                fit.hold(rows, m, u)
                self.ignored.remove(name)
        return idle

    def sure_pairs(self) -> tuple[Indexes, Indexes]:
        """Some matches that agree exactly on the first comparison, which is the name if any is."""
        comparer = self._readings.comparer
        first = self._cells[: self._candidates, 0] // BANDS == min(comparer.first_row.values())
        rows = np.flatnonzero(first & (self.chances[1] > 0.9))
        rows = rows[:: len(rows) // 3000 + 1]
        return self._pairs.left[rows], self._pairs.right[rows]

    def unrivalled_bits(self) -> float:
        """Between duplicate-free sources, clustering takes a wrong pair only if neither of its
        records has a true partner. The more of them have one, the likelier a pair left over is."""
        pairs, sample = self._pairs, self._readings.sample
        source = encode([each.source for each in sample.records])
        sizes = np.bincount(source) * sample.total / len(source)
        left, right = (source[ends[: self._candidates]] for ends in (pairs.left, pairs.right))
        matches = self.chances[1] * pairs.in_file
        least = MAX_UNRIVALLED
        for one, other in combinations(range(1, len(sizes)), 2):
            between = matches[np.isin(left, (one, other)) & np.isin(right, (one, other))].sum()
            alone = (1 - between / sizes[[one, other]]).clip(0.01)
            least = min(least, -float(np.log2(alone).sum()) - 1)  # A bit is kept in hand.
        return round(max(least, 0.0), 1)

    def find_duplicate_free(self, stated: Mapping[str, bool]) -> frozenset[str]:
        """The pairs inside those sources are from now on taken as different."""
        pairs, sources = self._pairs, [each.source for each in self._readings.sample.records]
        others = np.delete(self.chances, 1, axis=0).sum(axis=0)
        bits = np.log2(self.chances[1].clip(1e-30) / others.clip(1e-30))
        ends = pairs.left[: self._candidates], pairs.right[: self._candidates]
        free = duplicate_free_sources(Matches(*ends, bits, sources), stated)
        self._pairs = pairs.parted_within(free, sources)
        return free

    def matches(self, most: int) -> LikelyMatches:
        return self._likely(self.chances[1], most)

    def related(self) -> LikelyMatches:
        """Pairs that are matches or lookalikes."""
        return self._likely(1 - self.chances[0], len(self._cells) + 1)

    def numbers(self, fit: FittedModel) -> Trained:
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
        words, grams = self._readings.standardized.words, self._readings.standardized.grams
        return Trained(1, total, matches, levels, lookalikes, self._frequencies, words, grams)

    def _likely(self, chance: Floats, most: int) -> LikelyMatches:
        pairs = self._pairs
        rows = np.flatnonzero(chance > 0.3)
        step = len(rows) // most + 1
        rows = rows[::step]
        weight, in_sample = (
            step * chance[rows] * n[rows] for n in (pairs.in_file, pairs.in_sample)
        )
        return LikelyMatches(pairs.left[rows], pairs.right[rows], weight, in_sample)

    def _count(self, related: LikelyMatches | None) -> None:
        """Count the values, and move each cell to its band, as a Comparer then would."""
        readings, comparer, pairs = self._readings, self._readings.comparer, self._pairs
        counts = {}
        for value, fewest in readings.counted.items():
            if counted := count_values(readings.values[value], fewest, related):
                counts[value] = counted
        self._frequencies = {value: each.frequencies for value, each in counts.items()}
        self._banded, self._rarity = self._cells.copy(), np.zeros((comparer.rows, BANDS))
        moves = np.zeros(comparer.rows, bool)
        for column, (name, comparison) in enumerate(comparer.comparisons.items()):
            if comparison.frequencies and (counted := counts.get(comparison.value)):
                for row, level in enumerate(comparison.levels, comparer.first_row[name]):
                    self._rarity[row] = level.rarity * rarity_bits(counted.frequencies)
                    moves[row] = level.rarity > 0
                band_of = {value: band(each) for value, each in counted.listed.items()}
                values, rare = readings.values[comparison.value], band(counted.frequencies.rare)
                bands = np.fromiter(map(band_of.get, values, repeat(rare)), np.intp)
                commoner = np.minimum(bands[pairs.left], bands[pairs.right])
                self._banded[:, column] += commoner * moves[self._cells[:, column] // BANDS]

    def _evidence(self) -> Evidence:
        is_ignored = [name in self.ignored for name in self._readings.comparer.comparisons]
        pairs, cells = self._pairs, np.where(is_ignored, MISSING, self._banded)
        total, candidates = self._readings.sample.total, len(pairs.apart)
        all_pairs = total * (total - 1) / 2
        return Evidence(
            cells[:candidates],
            pairs.in_file,
            pairs.apart,
            cells[candidates:],
            all_pairs,
            all_pairs * pairs.matchable,
            self._rarity.ravel(),
        )


def _level_shares(levels: Indexes, weight: Floats, count: int) -> tuple[Floats, float]:
    """How often each level is reached, and by how many pairs in all. -1 is a missing value."""
    counts = np.bincount(levels + 1, weight, count + 1)[1:]
    return smoothed_shares(counts), float(counts.sum())


def _why_idle(matches: Floats, seen: float, coverage: float, others: Floats) -> str:
    """The reason to leave a comparison out, given its levels among matches and among others."""
    gain = float(matches @ np.log2(matches / others))
    if seen < 10:
        return "too few matches hold it to tell what it adds"
    if gain * seen < MIN_EVIDENCE or gain * coverage < MIN_GAIN or matches[0] <= others[0]:
        return "matching records agree on it no more than others do"
    if 1 - matches[-1] < MIN_AGREEMENT:
        return "most matching records differ on it"
    return ""
