"""Finding the spec's columns among a record's fields."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import compress
from operator import itemgetter
from typing import NamedTuple

from stream_dq.errors import RecordError, did_you_mean
from stream_dq.records import ITEM, Change, StoredRecord, fold_column
from stream_dq.spec.fields import list_depth
from stream_dq.spec.model import Spec

_Index = tuple[int, ...]
"""An item's place in its list, and in any lists around that."""


class _Layout(NamedTuple):
    """Where the records that have one set of fields keep the spec's columns."""

    pick: Callable[[Mapping[str, str]], tuple[str, ...]]
    """Gives each column's value, with a blank for one that they lack or that is a list."""
    lists: dict[int, list[str | None]]
    """For each column that is a list, the field of each item. All lists are lined up by index."""
    others: list[str]
    is_blank: bool
    """They have none of the columns."""


class ColumnReader:
    """Matches names whatever their letter case or spacing, through each source's own mapping."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self._columns = spec.columns
        self._layout = lru_cache(maxsize=1024)(self._find_layout)
        self._own_names = lru_cache(maxsize=1024)(self._find_names)

    def read(
        self, source: str, fields: Mapping[str, str]
    ) -> tuple[tuple[str, ...], dict[str, str] | None]:
        """The values of the spec's columns, in its order, and any other fields.

        A list's value is its items, joined. They are among the other fields too, as they came.
        """
        pick, lists, others, _ = self._layout(source, tuple(fields))
        values = pick(fields)
        for place, items in lists.items():
            texts = ["" if name is None else fields[name].replace(ITEM, " ") for name in items]
            values = (*values[:place], ITEM.join(texts).rstrip(ITEM), *values[place + 1 :])
        return values, {name: fields[name] for name in others} if others else None

    def require_any(self, source: str, fields: Iterable[str]) -> None:
        """Stored, a record with none of the columns would be blank, and replace good values."""
        present = tuple(fields)
        if self._layout(source, present).is_blank:
            wanted = self.names_in(source)
            hints = (did_you_mean(name[:100].lower(), wanted) for name in present[:20])
            hint = next((each for each in hints if each.endswith("?")), did_you_mean("", wanted))
            raise RecordError(f"the record has none of the spec's columns. {hint}")

    def lacking(self, source: str, present: Iterable[str]) -> list[str]:
        """The source's columns that none of these fields fills."""
        folded = set(map(fold_column, present))
        return [
            name
            for name in self.names_in(source)
            if not (fields_for(name, folded) if list_depth(name) else fold_column(name) in folded)
        ]

    def raw_fields(
        self, source: str, values: tuple[str, ...], others: Mapping[str, str] | None
    ) -> dict[str, str]:
        """The inverse of `read`."""
        names, is_single = self._own_names(source)
        fields = dict(compress(zip(names, values), is_single))  # noqa: B905 (a keyword is slow)
        return {**fields, **others} if others else fields

    def change_of(self, member: StoredRecord) -> Change:
        """The upsert that would store this record."""
        fields = self.raw_fields(member.source, member.values, member.others)
        return Change(member.source, member.id, fields)

    def names_in(self, source: str) -> list[str]:
        """What `source` calls each of the spec's columns."""
        renamed = self.spec.sources[source].columns if source in self.spec.sources else {}
        return [renamed.get(column, column) for column in self._columns]

    def _find_names(self, source: str) -> tuple[list[str], list[bool]]:
        """The source's names for the columns, and whether each holds one value and no list."""
        names = self.names_in(source)
        return names, [not list_depth(name) for name in names]

    def _find_layout(self, source: str, present: tuple[str, ...]) -> _Layout:
        spellings: dict[str, list[str]] = {}
        for name in present:
            spellings.setdefault(fold_column(name), []).append(name)
        names: list[str | None] = []
        lists: dict[int, dict[_Index, str]] = {}
        for place, wanted in enumerate(self.names_in(source)):
            if list_depth(wanted):
                lists[place], found = _items(wanted, present), []
            else:
                found = [wanted] if wanted in present else spellings.get(fold_column(wanted), [])
            if len(found) > 1:
                raise RecordError(f'both "{found[0]}" and "{found[1]}" could be "{wanted}"')
            names.append(found[0] if found else None)
        indexes = sorted({index for items in lists.values() for index in items})
        lined_up = {place: list(map(items.get, indexes)) for place, items in lists.items()}
        others = [name for name in present if name not in names]
        return _Layout(
            _picker(names), lined_up, others, not indexes and len(others) == len(present)
        )


def _picker(names: list[str | None]) -> Callable[[Mapping[str, str]], tuple[str, ...]]:
    if len(names) > 1 and None not in names:
        return itemgetter(*names)
    return lambda fields: tuple([fields[name] if name is not None else "" for name in names])


def fields_for(column: str, present: Iterable[str]) -> list[str]:
    """Those of a record's fields that a column reads."""
    if list_depth(column):
        return [name for name in present if _path(column).fullmatch(fold_column(name))]
    return [name for name in present if fold_column(name) == fold_column(column)]


def _items(column: str, present: Iterable[str]) -> dict[_Index, str]:
    items: dict[_Index, str] = {}
    for name in present:
        if found := _path(column).fullmatch(fold_column(name)):
            index = tuple(map(int, found.groups("-1")))
            if items.setdefault(index, name) != name:
                raise RecordError(f'"{items[index]}" and "{name}" are the same item of "{column}"')
    return items


@lru_cache(maxsize=1024)
def _path(column: str) -> re.Pattern[str]:
    """Matches folded names. The index may be absent, as feeds send a list of one as its item."""
    first, *steps = column.split(".")
    rest = [r"(?:_(\d+))?" if step == "*" else "_" + re.escape(fold_column(step)) for step in steps]
    return re.compile(re.escape(fold_column(first)) + "".join(rest))
