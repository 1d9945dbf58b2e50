"""The limit on a golden record, whose values can come from any number of records."""

from stream_dq.events import ValueOrigin

MAX_GOLDEN_LENGTH = 1_000_000
"""Twice a record's limit. At six bytes a character, it fits the 8 MiB of a managed Kafka."""


def cut_to_fit(values: dict[str, str], origins: dict[str, ValueOrigin]) -> None:
    """If the values are too long together, cut the longest, and no more than is needed."""
    if sum(map(len, values.values())) <= MAX_GOLDEN_LENGTH:
        return
    share = _longest_kept(sorted(map(len, values.values())))
    for column, value in values.items():
        if len(value) > share:
            origin = origins[column]
            rule = f"{origin.rule} (first {share} of {len(value)} characters)"
            values[column] = value[:share]
            origins[column] = ValueOrigin(origin.source, origin.id, rule)


def _longest_kept(lengths: list[int]) -> int:
    """Short values stay whole, and the others share the room that is left. `lengths` ascend."""
    room, waiting = MAX_GOLDEN_LENGTH, len(lengths)
    for length in lengths:
        if length * waiting > room:
            break
        room -= length
        waiting -= 1
    return room // waiting
