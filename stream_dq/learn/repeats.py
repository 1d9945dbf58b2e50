"""Rows that were exported twice, which learning must see only once.

They agree on everything, so they would make any column look telling, even an order's number, and
their source look as if it held duplicates. Equal rows may also be two things that look alike, such
as two colours of a product. So a *repeat* must have two values that no other row has. But where
those with even one are too many for lookalikes, all equal rows are repeats.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain, compress

import numpy as np

from stream_dq.learn.model.blocking import Mask
from stream_dq.learn.model.training import MIN_RECORDS
from stream_dq.learn.reservoir import Sample
from stream_dq.records import Change, Profile

MOST_LOOKALIKES = 0.02
"""The share of a source's rows that may equal another and yet be something else."""

_Row = tuple[tuple[str, str], ...]


def split_repeats(sample: Sample) -> tuple[Sample, list[Change]]:
    """The sample without its repeats, and those."""
    is_repeat = find_repeats(sample.records)
    return sample.subset(~is_repeat), list(compress(sample.records, is_repeat))


def find_repeats(records: Sequence[Change]) -> Mask:
    """Whether each record repeats an earlier one of its source."""
    is_repeat = np.zeros(len(records), bool)
    if len(records) < MIN_RECORDS:  # Nothing is fitted, and each row helps to show a column's type.
        return is_repeat
    sources: dict[str, dict[_Row, list[int]]] = defaultdict(dict)
    for at, record in enumerate(records):
        sources[record.source].setdefault(tuple(record.fields.items()), []).append(at)
    for rows in sources.values():
        holders = Counter(chain.from_iterable(rows))
        copies = [(later, _own_values(row, holders)) for row, (_, *later) in rows.items() if later]
        are_many = sum(len(later) for later, own in copies if own) > MOST_LOOKALIKES * len(rows)
        for later, own in copies:
            is_repeat[later] = are_many or own > 1
    return is_repeat


def _own_values(row: _Row, holders: Counter[tuple[str, str]]) -> int:
    return len({value for column, value in row if value and holders[column, value] == 1})


def are_mostly_repeats(repeats: int, others: Sequence[Profile]) -> bool:
    """Whether a source's repeats outnumber the other records that matching cannot tell apart."""
    return repeats > len(others) - len(set(others))
