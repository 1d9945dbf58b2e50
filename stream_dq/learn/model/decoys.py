"""Weights for linking duplicate-free sources, learned from the runners-up.

A record has at most one partner in another such source. So its second-best candidate is known to be
no match, and shows what a record without a partner would be offered. The best candidates are a
mixture of true partners and such *decoys*, and a fit that tells the two lists apart finds the rest.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from stream_dq.learn.model.blocking import Floats, Indexes
from stream_dq.learn.model.logistic import chance, logistic
from stream_dq.learn.model.quality import Quality
from stream_dq.learn.model.text_design import Design

ROUNDS = 4
MAX_UNPARTNERED = 0.95
_NONE = -1


class Offers(NamedTuple):
    """For each record that was offered a partner: that pair, and the next best or else -1."""

    best: Indexes
    decoy: Indexes
    records: int
    """All that could have been offered one."""


def fit_links(
    design: Design, rows: Floats, left: Indexes, right: Indexes, source: Indexes
) -> tuple[Floats, Quality]:
    weights = design.start
    for _ in range(ROUNDS):
        offers = _offers(rows @ weights, left, right, source)
        best, has_decoy = rows[offers.best], offers.decoy != _NONE
        both = np.concatenate([best, rows[offers.decoy[has_decoy]]])
        for _ in range(10):
            partnered = chance(best @ weights)
            unpartnered = _unpartnered(rows @ weights, offers, partnered) * offers.records
            # Only a record with a true partner shows its best wrong candidate as the decoy.
            decoys = partnered[has_decoy] / partnered.sum() * unpartnered
            yes, no = np.append(partnered, 0 * decoys), np.append(1 - partnered, decoys)
            # The wrong pairs are now there twice, which costs a bit.
            weights = logistic(both, yes, no, design.start, design.spread, offset=-1)
    return weights, _quality(rows @ weights, _offers(rows @ weights, left, right, source))


def _offers(bits: Floats, left: Indexes, right: Indexes, source: Indexes) -> Offers:
    """Best pair first, as clustering takes them, for the smaller of each two sources."""
    sizes = np.bincount(source)
    best: list[int] = []
    decoy: list[int] = []
    records = 0
    for small, large in combinations(np.argsort(sizes[1:], kind="stable") + 1, 2):
        between = np.isin(source[left], (small, large)) & np.isin(source[right], (small, large))
        pairs = np.flatnonzero(between)
        pairs = pairs[np.argsort(-bits[pairs], kind="stable")]
        own = np.where(source[left[pairs]] == small, left[pairs], right[pairs])
        others = left[pairs] + right[pairs] - own
        first: dict[int, int] = {}
        second: dict[int, int] = {}
        taken: set[int] = set()
        for pair, record, other in zip(pairs.tolist(), own.tolist(), others.tolist(), strict=True):
            if other in taken:
                continue
            if record in first:
                second.setdefault(record, pair)
            else:
                first[record] = pair
                taken.add(other)
        best += first.values()
        decoy += [second.get(record, _NONE) for record in first]
        records += int(sizes[small])
    return Offers(np.array(best, np.intp), np.array(decoy, np.intp), records)


def _decoy_bits(bits: Floats, offers: Offers) -> Floats:
    return np.where(offers.decoy == _NONE, -np.inf, bits[offers.decoy])


def _unpartnered(bits: Floats, offers: Offers, partnered: Floats) -> float:
    """The share of records with no partner: those offered no more than a middling decoy, scaled."""
    best, decoys = bits[offers.best], _decoy_bits(bits, offers)
    order = np.argsort(decoys, kind="stable")
    middle = decoys[order][np.searchsorted(partnered[order].cumsum(), partnered.sum() / 2)]
    middle = max(middle, np.quantile(best, 0.02))
    low = (best <= middle).sum() + offers.records - len(best)
    share_of_decoys = max(partnered[decoys <= middle].sum() / partnered.sum(), 0.5)
    return float(min(low / share_of_decoys / offers.records, MAX_UNPARTNERED))


def _quality(bits: Floats, offers: Offers) -> Quality:
    best, decoys = (
        np.exp2(b.clip(-60, 60)) for b in (bits[offers.best], _decoy_bits(bits, offers))
    )
    accepted = best >= 1
    correct = (best / (1 + best + decoys))[accepted].sum()
    precision = correct / max(accepted.sum(), 1)
    recall = correct / (1 - 1 / (1 + best + decoys)).sum()
    # A partner with no words in common looks just like no partner.
    at_worst = correct / offers.records
    if recall - at_worst <= 0.1:
        return Quality(round(float(precision), 3), round(float(recall + at_worst) / 2, 3))
    alone = f"{1 - accepted.sum() / offers.records:.0%} of the smaller source's records"
    doubt = f"{alone} found no partner, and one under another title cannot be seen"
    return Quality(round(float(precision), 3), round(float(recall), 3), (doubt,))
