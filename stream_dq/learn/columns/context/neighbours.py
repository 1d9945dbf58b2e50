"""Which columns are still open to another kind, and what stands beside them."""

from collections.abc import Iterator
from itertools import pairwise

from stream_dq.learn.columns.column import PEOPLE, Column, Table

WORDY = ("text", "category", "city", "firm", "middle", *PEOPLE)
NUMERIC = ("number", "age", "amount", "identifier", "year", "category", "text")
_SURE = 0.8


def is_open(column: Column, *kinds: str) -> bool:
    """Whether it is of one of these kinds without its header or its values being sure of that."""
    is_sure = column.header.says() or column.scores[column.kind] >= _SURE
    return column.kind in kinds and not is_sure and not column.separator


def beside(table: Table, *kinds: str) -> Iterator[tuple[Column, Column]]:
    """Each column of these kinds with the column after it, and then with the one before it."""
    for one, other in [*pairwise(table), *pairwise(table[::-1])]:
        if one.kind in kinds and one.sources & other.sources:
            yield one, other


def is_near(column: Column, others: Table, steps: int) -> bool:
    return any(abs(other.position - column.position) <= steps for other in others)


def is_short_words(column: Column) -> bool:
    return column.share(r"\D{2,40}") >= 0.85 and column.share(r"\S+( \S+){0,3}") >= 0.9
