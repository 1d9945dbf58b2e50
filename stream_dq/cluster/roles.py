"""What stewards' decisions ask of clustering, read from the tags on records."""

from collections.abc import Set

from stream_dq.records import Tag

TOGETHER = "together"
"""All live records of the decision are in one cluster."""
APART = "apart"
"""The record shares no cluster with any other record of the decision."""
REST = "rest"
"""The record was left behind by one that was taken out. Two of these may share a cluster."""
CHOSEN = "chosen"
"""The record supplies a column of its cluster's golden record."""


def kept_apart(left: Set[Tag], right: Set[Tag]) -> int | None:
    """The oldest decision that keeps records with these tags in different clusters."""
    found = [
        tag.decision
        for ours, theirs in ((left, right), (right, left))
        for tag in ours
        if tag.role == APART and (tag in theirs or Tag(tag.decision, REST) in theirs)
    ]
    return min(found, default=None)
