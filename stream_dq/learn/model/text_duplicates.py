"""Weights for titled records among which any two may be duplicates.

No pair is known to be wrong here, so the cutoff has to come from elsewhere. Model numbers, or
several fields that stay the same for one entity, anchor expectation-maximization. Without them the
cutoff goes where clusters merge least often: between the duplicates and the strangers.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from stream_dq.learn.model.blocking import Floats, Indexes
from stream_dq.learn.model.frequencies import rounded
from stream_dq.learn.model.logistic import chance, logistic
from stream_dq.learn.model.text_design import (
    INTERCEPT,
    SIMILARITY,
    USUAL_CUTOFF,
    Design,
    Mask,
)
from stream_dq.spec.matching import Comparison, Lookalike

ROUNDS = 15
PRIOR_PAIRS = 20
MAX_BITS = 8
MIN_ANCHORS = 30
ALIKE, UNLIKE = 0.85, 0.55
"""Titles at least this alike are mostly matches, and those under the other mostly near misses."""
UNRELATED = 0.4
"""Under this, only a model number makes two titles one thing's."""
UNANCHORED_SLOPE = 12.0
"""A cutoff that nothing confirms deserves less certainty on either side of it."""
_CUTOFFS = np.linspace(0.3, 0.9, 25)


class Duplicates(NamedTuple):
    weights: Floats
    lookalikes: dict[str, Lookalike]
    chances: Floats


def fit_duplicates(
    design: Design, rows: Floats, left: Indexes, right: Indexes, lookalikes: Mapping[str, Lookalike]
) -> Duplicates:
    weights, stable = design.start.copy(), []
    alike, unlike = rows[:, SIMILARITY] >= ALIKE, rows[:, SIMILARITY] < UNLIKE
    for name in design.names(lambda each: each.supporting):
        columns = design.columns(name)
        m, u = (rows[pairs, columns].sum(axis=0) for pairs in (alike, unlike))
        bits = _bits(m, u)
        if _accumulates(design.comparer.comparisons[name]):
            weights[columns] = bits.clip(0, 2)
        elif m.sum() >= MIN_ANCHORS:
            weights[columns] = bits.clip(-3, 3)
            stable += [name] * bool(m[-1] < 0.65 * m.sum() and bits[0] - bits[-1] > 1.5)
    fixed = design.mask(design.names(lambda each: not each.supporting))
    told = rows[:, fixed] @ design.start[fixed]
    if len(stable) >= 2 or min((told >= 5).sum(), (told <= -5).sum()) >= MIN_ANCHORS:
        mixture = _Mixture(design, rows, weights, stable, len(np.union1d(left, right)))
        return mixture.fit(lookalikes if len(stable) >= 3 else {})
    weights[[SIMILARITY, INTERCEPT]] = UNANCHORED_SLOPE, 0
    weights[INTERCEPT] = -UNANCHORED_SLOPE * _valley(rows @ weights / UNANCHORED_SLOPE, left, right)
    return Duplicates(weights, {}, chance(rows @ weights))


def _accumulates(comparison: Comparison) -> bool:
    """One entity's records may have different co-authors or sites, so these only ever add."""
    return comparison.levels[0].test.startswith(("shared", "km"))


def _bits(m: Floats, u: Floats) -> Floats:
    """A comparison's weights, from how often matches and near misses reach each level."""
    usual = (m + u + 1) / (m + u + 1).sum()
    m, u = m + PRIOR_PAIRS * usual, u + PRIOR_PAIRS * usual
    return np.asarray(np.log2(m / m.sum() / (u / u.sum())).clip(-MAX_BITS, MAX_BITS))


class _Mixture:
    """Matches, lookalikes and near misses. Only the title and the stable fields are fitted."""

    def __init__(
        self, design: Design, rows: Floats, weights: Floats, stable: list[str], records: int
    ) -> None:
        self._design, self._rows, self._weights, self._stable = design, rows, weights, stable
        # A record's many pairs are not as many observations.
        self._worth = min(records / len(rows), 1)
        self._title: Mask = np.zeros(len(weights), bool)
        self._title[[SIMILARITY, INTERCEPT]] = True

    def fit(self, lookalikes: Mapping[str, Lookalike]) -> Duplicates:
        design, rows, weights, title = self._design, self._rows, self._weights, self._title
        lookalikes = dict(lookalikes)
        # Two sizes of a product are told apart anyway, so they do not count against titles.
        # Where there are namesakes, those take such pairs.
        fixed = design.mask(design.names(lambda each: not each.supporting))
        against = 0 if lookalikes else np.minimum(rows[:, fixed] @ weights[fixed], 0)
        for _ in range(ROUNDS):
            unrelated, match, *alike = self._expect(lookalikes)
            m, u = match @ rows, unrelated @ rows
            for columns in map(design.columns, self._stable):
                weights[columns] = _bits(m[columns], u[columns])
            yes, no = match * self._worth, unrelated * self._worth
            weights[title] = logistic(
                rows[:, title], yes, no, design.start[title], design.spread[title], against
            )
            for (name, each), own in zip(lookalikes.items(), alike, strict=True):
                lookalikes[name] = each if each.pinned else self._refit(each, own, match.sum())
        self._need_the_title(lookalikes, rows[:, fixed] @ weights[fixed] >= 5)
        return Duplicates(weights, lookalikes, self._expect(lookalikes)[1])

    def _need_the_title(self, lookalikes: Mapping[str, Lookalike], same_code: Mask) -> None:
        """The songs of one album agree on its artist and its year, which then count twice and
        outweigh the title. Such pairs are taken as wrong, and the title is weighed again."""
        design, weights, title = self._design, self._weights, self._title
        own = self._rows[:, title]
        unlike = (self._rows[:, SIMILARITY] < UNRELATED) & ~same_code
        match = self._expect(lookalikes)[1]
        if match[unlike].sum() < 0.02 * match.sum():
            return
        for _ in range(ROUNDS):
            match = self._expect(lookalikes)[1].clip(1e-12, 1 - 1e-12)
            others = np.log2(match / (1 - match)) - own @ weights[title]
            yes = match * ~unlike
            weights[title] = logistic(
                own, yes, 1 - yes, design.start[title], design.spread[title], others
            )

    def _expect(self, lookalikes: Mapping[str, Lookalike]) -> Floats:
        kinds = [0 * self._weights, self._weights, *map(self._weights_of, lookalikes.values())]
        odds = np.exp2((np.array(kinds) @ self._rows.T).clip(-60, 60))
        return np.asarray(odds / odds.sum(axis=0))

    def _weights_of(self, lookalike: Lookalike) -> Floats:
        share = np.zeros(len(self._weights))
        for name, each in lookalike.share.items():
            share[self._design.columns(name)] = each
        weights = np.log2(share * np.exp2(self._weights) + 1 - share)
        weights[self._title] = self._weights[self._title]
        weights[INTERCEPT] += np.log2(lookalike.rate)
        return np.asarray(weights)

    def _refit(self, lookalike: Lookalike, chances: Floats, matches: float) -> Lookalike:
        counts, shares = chances @ self._rows, dict(lookalike.share)
        for name in set(self._stable).intersection(shares):
            columns, share = self._design.columns(name), shares[name]
            odds = share * np.exp2(self._weights[columns])
            shared = (counts[columns] * odds / (odds + 1 - share)).sum()
            shares[name] = rounded(
                (shared + 0.3 * PRIOR_PAIRS) / (counts[columns].sum() + PRIOR_PAIRS)
            )
        rate = np.clip(chances.sum() / (matches + 1), lookalike.min_rate, 1000)
        return replace(lookalike, share=shares, rate=rounded(rate))


def _valley(similarity: Floats, left: Indexes, right: Indexes) -> float:
    """The cutoff near which the fewest merges happen. With few merges it is the usual one."""
    heights = similarity[_merges(similarity, left, right)]
    near = np.exp(-(((heights - _CUTOFFS[:, None]) / 0.06) ** 2) / 2).sum(axis=1)
    # Below a peak of merges, few are left only because the strangers have merged already.
    low = _CUTOFFS <= USUAL_CUTOFF
    near[low] = np.maximum.accumulate(near[low][::-1])[::-1]
    unusual = ((_CUTOFFS - USUAL_CUTOFF) / 0.35) ** 2 / 2
    return float(_CUTOFFS[np.argmin(np.log(near + 10) + unusual)])


def _merges(similarity: Floats, left: Indexes, right: Indexes) -> list[int]:
    """The pairs that join two clusters, when all are taken from the most similar down."""
    parent: dict[int, int] = {}

    def root(record: int) -> int:
        while (above := parent.get(record, record)) != record:
            parent[record] = record = parent.get(above, above)
        return record

    merges = []
    order = np.argsort(-similarity, kind="stable")
    for pair, a, b in zip(order.tolist(), left[order].tolist(), right[order].tolist(), strict=True):
        if (a := root(a)) != (b := root(b)):
            parent[a] = b
            merges.append(pair)
    return merges
