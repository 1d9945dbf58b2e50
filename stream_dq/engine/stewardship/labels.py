"""Stewards' decisions as labelled pairs."""

from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.finding import decision_log, find_records
from stream_dq.records import Change

PAIRS_PER_DECISION = 10
"""So that one large merge does not outweigh many reviews."""


def labelled_pairs(plan: Plan, tx: Transaction) -> list[tuple[Change, Change, bool]]:
    pairs = [
        (each.records[0], other, each.kind in ("merge", "accept"))
        for each in decision_log(tx)
        if not each.undone_when
        for other in each.records[1 : PAIRS_PER_DECISION + 1]
    ]
    places = find_records(tx, {ref for left, right, _ in pairs for ref in (left, right)})
    changes = {ref: plan.columns.change_of(place.member) for ref, place in places.items()}
    return [
        (changes[left], changes[right], same)
        for left, right, same in pairs
        if left in changes and right in changes
    ]
