"""Telling which sources hold each entity only once, from the matches that a first fit finds.

That is worth more than any model: a record then takes only its best partner in such a source, and
the runners-up are known to be wrong. But a wrong yes keeps true duplicates apart for good, so each
test asks for strong evidence, and a lone source is never taken to be duplicate-free.

Call two records of one source *twins* if the first fit matches them. A source is duplicate-free if
it has hardly any twins, or if its twins are only lookalikes. A lookalike has its own partner in
another source, as often as any record does. A duplicate has none: it wants its twin's.
"""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from stream_dq.learn.model.blocking import Floats, Indexes, Mask

MAX_SOURCES = 50
"""Among more, each is too small a part of the sample to show anything."""
MIN_PARTNERED = 20
"""With fewer matches in other sources, the fit has not shown that it would find duplicates."""
MAX_INSIDE = 0.7
"""A source must have clearly fewer strong twins than if the rows had been dealt to the sources at
random. For then duplicates have partners of their own too, and look like lookalikes."""
MAX_CONTESTED = 0.2
"""The share of strong matches into a source that may have a strong rival there. It bounds what a
wrong yes can cost."""
BY_CHANCE = {0: 0.04, 10: 0.005, 15: 0.002}
"""For twins of at least so many bits, the share of a source's records that may have one by chance.
Namesakes seldom reach the last, and duplicates with an address or a number mostly do."""
MAX_STRONG = 0.01
"""The same for twins that are as strong as a typical partner."""
MIN_LOOKALIKES, LOOKALIKE_SHARE = 10, 0.5
"""How many twins must have partners of their own, and what share of those expected to have one."""
PARTNERED_SHARE = 0.9
"""A source has duplicates if its twins clearly fall short of this share of the usual partners."""
_NONE = -1


class Matches(NamedTuple):
    """Candidate pairs with their weights in bits, and each record's source."""

    left: Indexes
    right: Indexes
    bits: Floats
    sources: Sequence[str]


def duplicate_free_sources(matches: Matches, stated: Mapping[str, bool]) -> frozenset[str]:
    """`stated` is what the user says of some sources, which is not tested."""
    names = list(dict.fromkeys(matches.sources))
    is_free = np.array([stated.get(name, False) for name in names])
    undecided = [number for number, name in enumerate(names) if name not in stated]
    if undecided and 2 <= len(names) <= MAX_SOURCES:
        numbers = {name: number for number, name in enumerate(names)}
        partners = _Partners(matches, np.array([numbers[name] for name in matches.sources]))
        for _ in range(2):  # Those found in the first round are witnesses in the second.
            is_free[undecided] = [partners.is_duplicate_free(each, is_free) for each in undecided]
    return frozenset([*compress(names, is_free), *filter(stated.get, stated)])


class _Partners:
    """For each record: its best twin, and its best matches and its partner in each other source."""

    def __init__(self, matches: Matches, source: Indexes) -> None:
        self._source = source
        self._twin = np.full(len(source), _NONE)
        self._twin_bits = np.zeros(len(source))
        self._best, self._second, self._partner = np.zeros((3, len(source), source.max() + 1))
        """In bits. A record's partner is the best match that no stronger pair has taken."""
        matched = np.flatnonzero(matches.bits > 0)
        matched = matched[np.argsort(-matches.bits[matched], kind="stable")]
        ends = zip(matches.left[matched].tolist(), matches.right[matched].tolist(), strict=True)
        for (one, other), bits in zip(ends, matches.bits[matched].tolist(), strict=True):
            if source[one] == source[other]:
                self._meet_inside(one, other, bits)
            else:
                self._meet_outside(one, other, bits)
        self._strong = [self._strong_twins(each) for each in range(source.max() + 1)]
        self._is_witness = np.array([each is not None for each in self._strong])
        """Partners in a source that is full of duplicates show nothing."""

    def is_duplicate_free(self, source: int, is_free: Mask) -> bool:
        own, strong = np.flatnonzero(self._source == source), self._strong[source]
        if strong is None:
            return False
        twins = own[self._twin[own] != _NONE]
        if self._are_few(twins, strong, len(own)):
            return True
        return self._are_lookalikes(twins, strong, (self._partner[own] > 0).mean(axis=0), is_free)

    def _strong_twins(self, source: int) -> Indexes | None:
        """Its records whose twins are as strong as a typical partner. None if they are plainly
        too many, or if there are too few partners to tell."""
        own = np.flatnonzero(self._source == source)
        outside = self._best[own].max(axis=1)
        if np.count_nonzero(outside) < MIN_PARTNERED:
            return None
        typical = np.median(outside[outside > 0])
        strong = own[self._twin_bits[own] >= typical]
        # Had the rows been dealt to the sources at random, so many would have a strong twin.
        if_dealt = (outside >= typical).sum() * len(own) / (len(self._source) - len(own))
        if _at_most(len(strong)) > MAX_INSIDE * if_dealt:
            return None
        first, second = (each[:, source] >= typical for each in (self._best, self._second))
        return None if second.sum() > MAX_CONTESTED * first.sum() else strong

    def _are_few(self, twins: Indexes, strong: Indexes, records: int) -> bool:
        unexplained = self._twin_bits[twins[~self._better_apart(twins).any(axis=1)]]
        for bits, share in BY_CHANCE.items():
            if (unexplained >= bits).sum() > share * records:
                return False
        return len(strong) + _at_most(0) <= MAX_STRONG * records

    def _are_lookalikes(
        self, twins: Indexes, strong: Indexes, usual: Floats, is_free: Mask
    ) -> bool:
        """`usual` is the share of the source's records that have a partner in each other one."""
        has_partner = self._partner > 0
        # Two partners in a duplicate-free source are two entities. Elsewhere they may be
        # duplicates too, so they must also match better than the twins do.
        apart = np.where(is_free, self._both_partnered(twins), self._better_apart(twins))
        expected = (has_partner[twins] * usual).sum()
        if apart.sum() < max(MIN_LOOKALIKES, LOOKALIKE_SHARE * expected):
            return False
        # Many lookalikes could hide some duplicates, above all among the strong twins.
        for some in twins, strong:
            expected = (has_partner[some] * usual).sum()
            if _at_most(self._both_partnered(some).sum()) < PARTNERED_SHARE * expected:
                return False
        return True

    def _both_partnered(self, twins: Indexes) -> Mask:
        return np.asarray((self._partner[twins] > 0) & (self._partner[self._twin[twins]] > 0))

    def _better_apart(self, twins: Indexes) -> Mask:
        """For each source, whether a record and its twin each match a partner there better."""
        weaker = np.minimum(self._partner[twins], self._partner[self._twin[twins]])
        return np.asarray((weaker > self._twin_bits[twins, None]) & self._is_witness)

    def _meet_inside(self, one: int, other: int, bits: float) -> None:
        for record, twin in (one, other), (other, one):
            if self._twin[record] == _NONE:
                self._twin[record], self._twin_bits[record] = twin, bits

    def _meet_outside(self, one: int, other: int, bits: float) -> None:
        """Pairs come from the strongest down."""
        places = (one, self._source[other]), (other, self._source[one])
        are_single = not any(self._partner[place] for place in places)
        for place in places:
            if not self._best[place]:
                self._best[place] = bits
            elif not self._second[place]:
                self._second[place] = bits
            if are_single:
                self._partner[place] = bits


def _at_most(seen: int) -> float:
    """A high but likely mean for this count. Twins come in twos, which doubles its variance."""
    return float(seen + 2 * np.sqrt(2 * seen) + 3)
