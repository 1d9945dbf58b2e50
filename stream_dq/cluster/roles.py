"""What stewards' decisions ask of clustering, read from the tags on records."""

from collections.abc import Set

from stream_dq.records import Tag

TOGETHER = "together"
"""All live records of the decision are in one cluster."""
APART = "apart"
"""The record shares no cluster with any other record of the decision."""
REST = "rest"
"""The record was left behind by one that was taken out. Two of these may share a cluster."""
LEFT, RIGHT = "left", "right"
"""The two sides of a cluster that was split. No cluster holds a record of each."""
CHOSEN = "chosen"
"""The record supplies a column of its cluster's golden record."""

_OPPOSED = {APART: (APART, REST), LEFT: (RIGHT,)}


def kept_apart(left: Set[Tag], right: Set[Tag]) -> int | None:
    """The oldest decision that keeps records with these tags in different clusters."""
    return min(decisions_between(left, right), default=None)


def decisions_between(left: Set[Tag], right: Set[Tag]) -> set[int]:
    found = set()
    for ours, theirs in ((left, right), (right, left)):
        for tag in ours:
            for role in _OPPOSED.get(tag.role, ()):
                if (tag if role == tag.role else Tag(tag.decision, role)) in theirs:
                    found.add(tag.decision)
    return found
