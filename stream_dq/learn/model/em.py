"""Expectation-maximization over three kinds of pair: matches, lookalikes and unrelated ones.

The fit is over *all* pairs of records. Candidates are weighed one by one; the rest are taken to be
unrelated, and random pairs stand in for them. So the keys that found the candidates bias nothing.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_dq.learn.model.blocking import Floats, Indexes
from stream_dq.match.comparisons import BANDS
from stream_dq.spec.matching import Comparison, Lookalike

MAX_ROUNDS = 40
PRIOR_PAIRS = 20
"""The starting m and shares count for as much as this many observed pairs."""
LEAST_COVERAGE = 0.15
"""The starting m also stands in for what a comparison lacks of this share of the matches."""
TELLING_SHARE = 0.1
SELDOM_SHARED = 0.05
"""A lookalike's low shares tell it from a match. Those under the first may only rise, and those
under the second are not fitted."""


class Evidence(NamedTuple):
    """What the sample showed. Cells are numbered as by a Comparer."""

    cells: Indexes
    """A row for each candidate."""
    stands_for: Floats
    """For each candidate, how many of the whole file's pairs."""
    apart: NDArray[np.bool_]
    """The candidates that are known to be no match."""
    random_cells: Indexes
    """Pairs that are not candidates."""
    all_pairs: float
    matchable_pairs: float
    rarity: Floats
    """The bits that each cell gains by its value's frequency."""


class FittedModel:
    """The numbers of the model. Row 0 of `m` and `u` stands for a missing value."""

    def __init__(
        self,
        comparisons: Mapping[str, Comparison],
        lookalikes: Mapping[str, Lookalike],
        match_rate: float,
    ) -> None:
        levels = [level for each in comparisons.values() for level in each.levels]
        sizes = [1, *(len(each.levels) for each in comparisons.values())]
        self.owner = np.repeat(np.arange(len(sizes)), sizes)
        self.m = np.array([1, *(level.m for level in levels)], float)
        self.u = np.array([1, *(level.u for level in levels)], float)
        self.pinned_m = np.zeros(len(self.m), bool)
        self.pinned_u = np.zeros(len(self.m), bool)
        self._pinned_bits = np.array([0, *(level.weight for level in levels)], float)
        shares = [[0, *(each.share.get(n, 0) for n in comparisons)] for each in lookalikes.values()]
        self.shares = np.array(shares, float).reshape(len(lookalikes), len(sizes))
        self.rates = np.array([each.rate for each in lookalikes.values()], float)
        self._pinned_lookalikes = np.array([each.pinned for each in lookalikes.values()], bool)
        self._min_rates = np.array([each.min_rate for each in lookalikes.values()], float)
        self.match_rate = match_rate
        self._start = self.m.copy(), self.u.copy(), self.shares.copy()

    def run(self, evidence: Evidence, rounds: int = MAX_ROUNDS) -> Floats:
        """Fit, and give each candidate's chances: unrelated, a match, then each lookalike."""
        patterns, pattern_of = _distinct(evidence)
        chances = self._expect(patterns)
        for _ in range(rounds):
            self._maximize(patterns, chances)
            before, chances = chances, self._expect(patterns)
            moved = np.abs(chances - before)[1] @ patterns.stands_for
            if moved <= 3e-4 * (chances[1] @ patterns.stands_for):
                break
        return chances[:, pattern_of]

    def hold(self, rows: slice, m: Floats, u: Floats) -> None:
        """Set one comparison's numbers, where the spec does not, and fit its m no further."""
        self.m[rows] = np.where(self.pinned_m[rows], self.m[rows], m)
        self.u[rows] = np.where(self.pinned_u[rows], self.u[rows], u)
        self.pinned_m[rows] = True

    def put_in_order(self, given: NDArray[np.bool_]) -> None:
        """Where closer agreement started out weighing more, it must not end up weighing less.

        That happens to levels which few pairs reached. Two such levels pool their matches,
        unless the spec has `given` their m.
        """
        start = self._start[0] / self._start[1]
        free = np.flatnonzero(np.isnan(self._pinned_bits) & ~given)
        ordered = [
            [closer, further]
            for closer, further in combinations(free.tolist(), 2)
            if self.owner[closer] == self.owner[further] and start[closer] >= start[further]
        ]
        for _ in range(MAX_ROUNDS):
            for two in ordered:
                m, u = self.m[two], self.u[two]
                if m[0] / u[0] < m[1] / u[1]:
                    self.m[two] = u * m.sum() / u.sum()

    def has_strayed(self) -> bool:
        """Whether most matches differ on half or more of the comparisons that could identify."""
        lasts = np.append(np.flatnonzero(np.diff(self.owner))[1:], len(self.m) - 1)
        telling = self._telling(0.01)
        return bool(telling.any() and (self.m[lasts][telling] > 0.5).mean() >= 0.5)

    def telling_comparisons(self) -> int:
        return int(self._telling(0.05).sum())

    def _telling(self, most_u: float) -> NDArray[np.bool_]:
        """For each comparison, whether it was fitted, and strangers seldom agree on it."""
        firsts = np.flatnonzero(np.diff(self.owner)) + 1
        fitted = np.abs(self.m[firsts] - self._start[0][firsts]) > 1e-6
        return np.asarray((self.u[firsts] < most_u) & fitted)

    def _ratios(self, evidence: Evidence) -> Floats:
        """For each cell, how much likelier it is among matches than among unrelated pairs."""
        bits = np.repeat(np.log2(self.m / self.u), BANDS) + evidence.rarity
        pinned = np.repeat(self._pinned_bits, BANDS)
        return np.exp2(np.where(np.isnan(pinned), bits, pinned))

    def _expect(self, evidence: Evidence) -> Floats:
        ratios = self._ratios(evidence)
        odds = self.match_rate / (1 - self.match_rate)
        logs = np.zeros((2 + len(self.rates), len(evidence.cells)))
        logs[1] = np.log(ratios)[evidence.cells].sum(axis=1) + np.log(odds)
        for kind, (share, rate) in enumerate(zip(self._cell_shares(), self.rates, strict=True), 2):
            table = np.log(share * ratios + (1 - share))
            logs[kind] = table[evidence.cells].sum(axis=1) + np.log(odds * rate)
        logs[1, evidence.apart] = -np.inf
        chances = np.exp(logs - logs.max(axis=0))
        return np.asarray(chances / chances.sum(axis=0))

    def _cell_shares(self) -> Floats:
        return np.repeat(self.shares[:, self.owner], BANDS, axis=1)

    def _maximize(self, evidence: Evidence, chances: Floats) -> None:
        pairs = chances * evidence.stands_for
        counts = np.array([self._count(evidence.cells, each) for each in pairs])
        totals = pairs.sum(axis=1)
        # One observed pair may stand for many, and the priors must give way to what was observed.
        strength = PRIOR_PAIRS * (evidence.stands_for.min() if len(evidence.cells) else 1)
        self._fit_shares(counts[2:], self._ratios(evidence), strength)
        seen = _by_level(counts[1])
        # What only one source holds is compared within it, where the few matches may all be wrong.
        unseen = (LEAST_COVERAGE * totals[1] - self._of_comparison(seen)).clip(0)
        m = seen + (strength + unseen) * self._start[0]
        for row in self._unchecked_differences(counts):
            rest, most = self._of_comparison(m)[row] - m[row], self._start[0][row]
            m[row] = min(m[row], rest * most / (1 - most))
        self.m = np.where(self.pinned_m, self.m, m / self._of_comparison(m))
        self.u = np.where(self.pinned_u, self.u, self._fit_u(evidence, counts[0]))
        self.match_rate = min((totals[1] + 0.5) / evidence.matchable_pairs, 0.5)
        rates = totals[2:] / evidence.all_pairs / self.match_rate
        self.rates = np.where(
            self._pinned_lookalikes, self.rates, rates.clip(self._min_rates, 1000)
        )

    def _unchecked_differences(self, counts: Floats) -> Iterator[int]:
        """The last levels of the comparisons that alone tell a lookalike from a match.

        If relatives differ in nothing but the given name, then "matches often differ in it" fits
        just as well as "these are relatives". So that m may fall, but not rise above its start.
        """
        firsts = np.flatnonzero(np.diff(self.owner)) + 1
        is_sharp = self._start[1][firsts] < 0.05  # A gender checks too little.
        for shares, count in zip(self._start[2], counts[2:], strict=True):
            held = np.bincount(self.owner, _by_level(count))[1:]
            is_own = shares[1:] < SELDOM_SHARED
            telling = np.flatnonzero(is_own & is_sharp & (held > 0.3 * held.max()))
            if len(telling) == 1:
                yield int(np.flatnonzero(self.owner == telling[0] + 1)[-1])

    def _fit_shares(self, counts: Floats, ratios: Floats, strength: float) -> None:
        for kind, (count, share) in enumerate(zip(counts, self._cell_shares(), strict=True)):
            shared = _by_level(count * share * ratios / (share * ratios + (1 - share)))
            start = self._start[2][kind]
            fitted = (np.bincount(self.owner, shared) + strength * start) / (
                np.bincount(self.owner, _by_level(count)) + strength
            )
            if not self._pinned_lookalikes[kind]:
                # In some files every family has one e-mail address, and in others hardly any.
                fitted = fitted.clip(np.where(start < TELLING_SHARE, start, 0), 1)
                self.shares[kind] = np.where(start < SELDOM_SHARED, start, fitted)

    def _fit_u(self, evidence: Evidence, among_candidates: Floats) -> Floats:
        seen = np.bincount(evidence.random_cells.ravel(), minlength=len(among_candidates))
        others = max(evidence.all_pairs - evidence.stands_for.sum(), 0)
        each = max(others / max(len(evidence.random_cells), 1), 1)
        counts = _by_level(among_candidates + seen * each)
        totals = self._of_comparison(counts) + 1
        # A level that no random pair reached is rarer than the sample can show: trust the prior.
        unseen = np.minimum(self._start[1], 0.5 * each / totals)
        return np.asarray(np.minimum(counts / totals + unseen, 1))

    def _count(self, cells: Indexes, weight: Floats) -> Floats:
        rows = np.flatnonzero(weight > 1e-5)
        weights = np.repeat(weight[rows], cells.shape[1])
        return np.asarray(np.bincount(cells[rows].ravel(), weights, len(self.m) * BANDS), float)

    def _of_comparison(self, by_level: Floats) -> Floats:
        """For each level, the sum over its comparison's levels."""
        return np.asarray(np.bincount(self.owner, by_level)[self.owner], float)


def _by_level(by_cell: Floats) -> Floats:
    return np.asarray(by_cell.reshape(-1, BANDS).sum(axis=1))


def _distinct(evidence: Evidence) -> tuple[Evidence, Indexes]:
    """Candidates that look the same are weighed once."""
    mixers = np.random.default_rng(0).integers(1, 2**62, evidence.cells.shape[1])
    digests = evidence.cells @ mixers + evidence.apart
    _, first, pattern_of = np.unique(digests, return_index=True, return_inverse=True)
    stands_for = np.asarray(np.bincount(pattern_of, evidence.stands_for), float)
    cells, apart = evidence.cells[first], evidence.apart[first]
    return evidence._replace(cells=cells, apart=apart, stands_for=stands_for), pattern_of
