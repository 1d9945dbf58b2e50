"""What the values of two sources' columns have in common."""

import re
from collections.abc import Sequence
from functools import cached_property
from statistics import mean, median

from stream_dq.fields.parsing.text import fold, squeeze
from stream_dq.learn.columns.column import Column
from stream_dq.records import Change

YEAR = re.compile(r"(?:1[6-9]|20)\d\d")
_ROWS_COMPARED = 60


class Contents:
    """A column's values, in the forms that are compared. Each form is made when first needed."""

    def __init__(self, column: Column) -> None:
        self.column = column

    @cached_property
    def values(self) -> set[str]:
        return {squeeze(value[:100]) for value in self.column.counts} - {""}

    @cached_property
    def words(self) -> set[str]:
        values = self.column.clean(self.column.values, 600)
        return {word for value in values for word in fold(value).split() if len(word) > 2}

    @cached_property
    def length(self) -> float:
        return mean(map(len, self.column.sample)) if self.column.sample else 1

    @cached_property
    def year(self) -> float | None:
        years = [int(found[0]) for v in self.column.sample if (found := YEAR.search(v))]
        return median(years) if years else None


def overlap(one: set[str], other: set[str]) -> float:
    """The share of the smaller set that the larger one has too."""
    return len(one & other) / (min(len(one), len(other)) or 1)


def is_common_identifier(columns: Sequence[Column]) -> bool:
    """Whether records that share a value also share their other words, unlike two row numbers."""
    holders: dict[str, Change] = {}
    pairs = []
    for column in columns:
        for row, value in zip(column.rows, column.values, strict=True):
            if value and (first := holders.setdefault(squeeze(value), row)) is not row:
                pairs.append((_words(first, value), _words(row, value)))
                if len(pairs) == _ROWS_COMPARED:
                    return _are_alike(pairs)
    return _are_alike(pairs)


def _are_alike(pairs: Sequence[tuple[set[str], set[str]]]) -> bool:
    if not pairs:
        return False
    alike = mean(overlap(one, other) for one, other in pairs)
    strangers = [overlap(pairs[at - 1][0], pairs[at][1]) for at in range(1, len(pairs))]
    return alike >= 0.2 + mean(strangers or [0.1])


def _words(row: Change, without: str) -> set[str]:
    return set(fold(" ".join(row.fields.values())).split()) - set(fold(without).split())
