"""Which of a golden record's values are invalid. One survives where its cluster has no better."""

from collections.abc import Sequence

from stream_dq.records import BETWEEN_ITEMS, StoredRecord, listed, readable
from stream_dq.survive.survivor import Golden


def invalid_columns(
    stored: Sequence[str], members: Sequence[StoredRecord], golden: Golden
) -> list[str]:
    """`stored` are the spec's columns, which a record's values follow."""
    values, origins = golden
    flawed = {(member.source, member.id): member for member in members if member.invalid}
    found = []
    for column, origin in origins.items():
        member = flawed.get((origin.source, origin.id))
        if member and _gave_invalid(stored, member, column, values[column]):
            found.append(column)
    return found


def _gave_invalid(stored: Sequence[str], member: StoredRecord, column: str, value: str) -> bool:
    invalid = set[str]()
    for place, text in enumerate(member.shown):
        if member.invalid >> place & 1:
            invalid |= {readable(text), listed(text)}
        elif stored[place] == column and readable(text) == value:
            return False
    # A copy or a list has the value under another column, or among others.
    return not {value, *value.split(BETWEEN_ITEMS)}.isdisjoint(invalid)
