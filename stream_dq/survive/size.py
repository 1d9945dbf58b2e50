"""The limit on a golden record, whose values can come from any number of records."""

from stream_dq.events import ValueOrigin

MAX_GOLDEN_LENGTH = 500_000
"""With its origins, and however it is escaped, this much text fits in a Kafka message."""


def cut_to_fit(values: dict[str, str], origins: dict[str, ValueOrigin]) -> None:
    """If the values are too long together, cut those that take more than an equal share."""
    if sum(map(len, values.values())) <= MAX_GOLDEN_LENGTH:
        return
    share = MAX_GOLDEN_LENGTH // len(values)
    for column, value in values.items():
        if len(value) > share:
            origin = origins[column]
            rule = f"{origin.rule} (first {share} of {len(value)} characters)"
            values[column] = value[:share]
            origins[column] = ValueOrigin(origin.source, origin.id, rule)
