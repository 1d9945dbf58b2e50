"""What stewards' decisions say about pairs of records, for a model to learn from."""

from typing import NamedTuple

from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.finding import decision_log, find_records
from stream_dq.records import Change

PAIRS_PER_DECISION = 10
"""So that one large merge does not outweigh many reviews."""


class Answer(NamedTuple):
    """The records are as they were received, for a spec that may read them in another way."""

    left: Change
    right: Change
    same: bool


def labelled_pairs(plan: Plan, tx: Transaction) -> list[Answer]:
    """From the decisions that stand, oldest first, about records that are live."""
    said = []
    for decision in decision_log(tx):
        if not decision.undone_when:
            first, *others = decision.records[: PAIRS_PER_DECISION + 1]
            said += [(first, other, decision.kind in ("merge", "accept")) for other in others]
    places = find_records(tx, {ref for left, right, _ in said for ref in (left, right)})
    live = {ref: plan.columns.change_of(place.member) for ref, place in places.items()}
    return [Answer(live[a], live[b], same) for a, b, same in said if a in live and b in live]
