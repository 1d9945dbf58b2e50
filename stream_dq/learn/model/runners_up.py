"""Weights for linking to duplicate-free sources, learned from the runners-up.

A record has at most one partner in such a source. So its second-best candidate there is known to
be no match, and shows what a record without a partner would be offered. The best candidates are a
mixture of true partners and such wrong ones, and a fit that tells the two lists apart finds the
rest.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from stream_dq.learn.model.blocking import Floats, Indexes, Mask
from stream_dq.learn.model.design import INTERCEPT, Design
from stream_dq.learn.model.logistic import chance, logistic

ROUNDS, REFITS = 3, 5
"""How often the candidates are ranked anew, and the weights refitted for each ranking.
With more, the fit drifts from the title to whatever else its own matches share."""
UNPARTNERED = (0.05, 0.95)
"""The least and the most records that are taken to have no partner. Even if each has one today,
a new record may have none, and must not be joined to just any."""
RIVAL_SHARE = 0.05
"""A rival counts for little, as it was the fit itself that ranked it second."""
MOST_OFFERS = 8000
"""More would only take longer to fit."""
INSIDE_SPREAD, MOST_INSIDE = 3.0, -2.0
"""In bits: how far a pair inside a source is expected to lie from one across two, and the most
that it loses. Most pairs of a large entity lie inside one source, so more costs it its cohesion."""
_NONE = -1


class Links(NamedTuple):
    """Candidate pairs, with each record's source and whether each source is duplicate-free."""

    left: Indexes
    right: Indexes
    source: Indexes
    is_free: Mask


class Offers(NamedTuple):
    """For each record that was offered a partner: that pair, and the next best or else -1."""

    best: Indexes
    runner_up: Indexes
    rival: Indexes
    """Its best other pair, even with a record that went to someone else, or else -1."""
    records: int
    """All that could have been offered one."""

    def thinned(self) -> "Offers":
        step = len(self.best) // MOST_OFFERS + 1
        return Offers(
            self.best[::step], self.runner_up[::step], self.rival[::step], -(-self.records // step)
        )


def fit_links(design: Design, rows: Floats, links: Links) -> Floats:
    weights = design.start.copy()
    for _ in range(ROUNDS):
        offers = _offers(rows @ weights, links).thinned()
        if not len(offers.best):
            return weights
        best, has_second = rows[offers.best], offers.runner_up != _NONE
        second = rows[offers.runner_up]
        # If every record has a partner, no runner-up is left. A partner must still beat its rival.
        has_rival = offers.rival != _NONE
        leads = (best - rows[offers.rival])[has_rival]
        examples = np.concatenate([best, second[has_second], leads])
        for _ in range(REFITS):
            partnered = chance(best @ weights)
            second_bits = np.where(has_second, second @ weights, -np.inf)
            unpartnered = _unpartnered(best @ weights, second_bits, offers.records)
            # Only a record with a true partner shows its best wrong candidate as the runner-up.
            wrong = partnered[has_second] / partnered.sum() * unpartnered * offers.records
            beaten = RIVAL_SHARE * partnered[has_rival]
            yes = np.concatenate([partnered, 0 * wrong, beaten])
            no = np.concatenate([1 - partnered, wrong, 0 * beaten])
            # The wrong pairs are now there twice, which costs a bit.
            weights = design.fit(examples, yes, no, offset=-1, guess=weights)
    # Each further source is one more chance of a wrong partner, and one more way to the right one.
    weights[INTERCEPT] -= np.log2(len(np.unique(links.source)) - 1)
    return weights


def bits_inside_a_source(bits: Floats, links: Links) -> float:
    """What a pair inside one source loses, because the weights were fitted to pairs across two.

    A duplicate-free source is the witness: two records are one entity if their best partner there
    is the same, and two if it is not.
    """
    left, right, source, is_free = links
    partner = np.full(len(source), _NONE)
    across = np.flatnonzero((bits > 0) & (is_free[source[left]] != is_free[source[right]]))
    for pair in across[np.argsort(bits[across], kind="stable")]:
        own, other = sorted((left[pair], right[pair]), key=lambda end: is_free[source[end]])
        partner[own] = other
    known = (source[left] == source[right]) & (np.minimum(partner[left], partner[right]) != _NONE)
    same = (partner[left] == partner[right])[known].astype(float)
    rows, spread = np.ones((len(same), 1)), np.array([INSIDE_SPREAD])
    fitted = logistic(rows, same, 1 - same, np.zeros(1), spread, bits[known])
    return float(fitted.clip(MOST_INSIDE, 0)[0])


def _offers(bits: Floats, links: Links) -> Offers:
    """Best pair first, as clustering takes them."""
    left, right, source, is_free = links
    best: list[int] = []
    runner_up: list[int] = []
    rival: list[int] = []
    records = 0
    lower, higher = np.sort([source[left], source[right]], axis=0)
    between = lower * len(is_free) + higher
    ranked = np.lexsort([-bits, between])
    starts = np.searchsorted(between[ranked], np.arange(len(is_free) ** 2 + 1))
    sizes = np.bincount(source)
    for asking, offering in _askers(links):
        records += int(sizes[asking])
        both = min(asking, offering) * len(is_free) + max(asking, offering)
        pairs = ranked[starts[both] : starts[both + 1]]
        if not len(pairs):
            continue
        own = np.where(source[left[pairs]] == asking, left[pairs], right[pairs])
        others = left[pairs] + right[pairs] - own
        first: dict[int, int] = {}
        second: dict[int, int] = {}
        beaten: dict[int, int] = {}
        taken: set[int] = set()
        for pair, record, other in zip(pairs.tolist(), own.tolist(), others.tolist(), strict=True):
            if other in taken or record in first:
                beaten.setdefault(record, pair)
            if other in taken:
                continue
            if record in first:
                second.setdefault(record, pair)
                continue
            first[record] = pair
            if is_free[asking]:
                taken.add(other)
        best += first.values()
        runner_up += [second.get(record, _NONE) for record in first]
        rival += [beaten.get(record, _NONE) for record in first]
    return Offers(
        np.array(best, np.intp), np.array(runner_up, np.intp), np.array(rival, np.intp), records
    )


def _askers(links: Links) -> Iterator[tuple[int, int]]:
    """Each source that asks for partners, with a duplicate-free one that offers them.

    Of two such, the smaller asks, since more of its records will find one.
    """
    numbers, sizes = np.unique(links.source, return_counts=True)
    for small, large in combinations(numbers[np.argsort(sizes, kind="stable")].tolist(), 2):
        if links.is_free[large]:
            yield small, large
        elif links.is_free[small]:
            yield large, small


def _unpartnered(best: Floats, second: Floats, records: int) -> float:
    """The share of records with no partner. Half of them are offered less than the median
    runner-up, and hardly any record with a partner is."""
    partnered, order = chance(best), np.argsort(second, kind="stable")
    median = second[order][np.searchsorted(partnered[order].cumsum(), partnered.sum() / 2)]
    median = max(median, np.quantile(best, 0.02))
    low = (best <= median).sum() + records - len(best)
    share_below = max(partnered[second <= median].sum() / partnered.sum(), 0.5)
    return float(np.clip(low / share_below / records, *UNPARTNERED))
