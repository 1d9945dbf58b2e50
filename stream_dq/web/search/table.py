"""The golden records as a table: the names that a filter or a sort can use, and its order."""

from decimal import Decimal
from typing import NamedTuple

from stream_dq.engine.plan import Plan
from stream_dq.errors import InputError, did_you_mean
from stream_dq.events import GoldenEvent
from stream_dq.records import fold_column
from stream_dq.spec.expression_filter import Holds, column_contents, is_readable, order_of

SORTED_LENGTH = 200
"""A cursor holds a sort key, so only this much of a text counts."""
_COUNT = "cluster_size"


class SortKey(NamedTuple):
    filled: int
    """Puts unreadable values, and then blanks, last in either direction."""
    kind: int
    number: Decimal
    text: str
    cluster: int


class GoldenTable:
    """A column of the spec wins over a built-in name, even where it is blank."""

    def __init__(self, plan: Plan) -> None:
        self._columns = columns = plan.survivor.columns
        self.count_name = "cluster_records" if _COUNT in columns else _COUNT
        """The name for a cluster's number of records."""
        known = column_contents(plan.spec)
        self.contents: dict[str, Holds] = {"cluster_id": "text", "cluster_kind": "text"}
        self.contents[self.count_name] = "numbers"
        self.contents |= {column: known.get(column, "anything") for column in columns}

    def require(self, name: str) -> None:
        if name not in self.contents:
            raise InputError(f'"{name}" is not a column. {did_you_mean(name, self.contents)}')

    def row(self, golden: GoldenEvent) -> dict[str, str]:
        row = {self.count_name: str(golden.size)}
        if "cluster_id" not in self._columns:
            row["cluster_id"] = golden.cluster_id
        if "cluster_kind" not in self._columns:
            row["cluster_kind"] = golden.cluster_kind
        return row | golden.values

    def sort_key(self, golden: GoldenEvent, sort: str) -> SortKey:
        name, number = sort.removeprefix("-"), int(golden.cluster_id[1:])
        value = self.row(golden).get(name, "")
        is_id = name == "cluster_id" and name not in self._columns
        kind, amount, text = order = order_of("" if is_id else value, self.contents[name])
        last = 2 if not value else 0 if is_readable(order) else 1
        return SortKey(last if name == sort else -last, kind, amount, text[:SORTED_LENGTH], number)

    def warnings(self, used: set[str]) -> list[str]:
        """For each name that could mean either a column or the number of records."""
        return [
            f'"{name}" is the column of that name here. For the number of records, write '
            f"{self.count_name}."
            if name in self._columns
            else f'"{name}" is the number of records here. For the column, write "{column}".'
            for column in self._columns
            for name in sorted(used)
            if fold_column(name) == fold_column(column) == _COUNT
        ]
