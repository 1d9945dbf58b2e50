"""Rows that a source keeps, but marks as deleted."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

from msgspec.structs import replace

from stream_dq.errors import RecordError
from stream_dq.fields.categories import read_flag
from stream_dq.records import Change, fold_column
from stream_dq.spec.fields import listed
from stream_dq.spec.model import Spec

_NULLS = frozenset({"", "null", "none", "nan", "nat", "n/a", "\\n"})
_DATE = re.compile(r"(\d{4})[-/.]\d\d?[-/.]\d\d?(?!\d).*|\d\d?[-/.]\d\d?[-/.](\d{4})(?!\d).*")
_EPOCH_COUNT = re.compile(r"[1-9]\d{8,18}(\.\d+)?")
_YEARS = range(1971, 2200)
"""Any other year is a database's word for "never"."""

_fold = lru_cache(maxsize=4096)(fold_column)


def read_mark(text: str) -> bool | None:
    """A yes or a no, where the time of a deletion is a yes. None if it is blank.

    It is strict, since a yes deletes. Raises ValueError for any other text.
    """
    text = text.strip()
    if text.lower() in _NULLS:
        return None
    # A data frame writes whole numbers so where a column has blanks.
    if (flag := read_flag(text.removesuffix(".0"))) is not None:
        return flag
    if date := _DATE.fullmatch(text):
        return int(date[1] or date[2]) in _YEARS
    if _EPOCH_COUNT.fullmatch(text):
        return True
    raise ValueError(text)


class DeletedMarks:
    """What the spec's sources say under `deleted_when`."""

    def __init__(self, spec: Spec) -> None:
        self.sources: dict[str, dict[str, bool | Collection[str]]] = {}
        """For those that have marks, the value or the texts that mark a row, by folded column."""
        for name, source in spec.sources.items():
            for column, mark in source.deleted_when.items():
                own = self.sources.setdefault(name, {})
                if isinstance(mark, bool):
                    own[_fold(column)] = mark
                else:
                    own[_fold(column)] = {text.strip().casefold() for text in listed(mark)}

    def is_among(self, source: str, names: Iterable[str]) -> bool:
        """Whether a row with these fields can be marked."""
        return source in self.sources and any(_fold(n) in self.sources[source] for n in names)

    def is_deleted(self, source: str, fields: Mapping[str, str]) -> bool:
        """Raises RecordError if a mark is unclear."""
        marks = self.sources.get(source, {})
        for name, text in fields.items() if marks else ():
            mark = marks.get(_fold(name))
            if isinstance(mark, bool):
                if _checked_mark(name, text) == mark:
                    return True
            elif mark and text.strip().casefold() in mark:
                return True
        return False

    def applied(self, changes: Iterable[Change]) -> Iterator[Change]:
        """The changes with a delete for each marked row. The engine rejects an unclear one."""
        for change in changes:
            with suppress(RecordError):
                is_deleted = change.deleted or self.is_deleted(change.source, change.fields)
                yield replace(change, deleted=is_deleted)


def _checked_mark(name: str, text: str) -> bool | None:
    try:
        return read_mark(text)
    except ValueError:
        raise RecordError(
            f'"{name}" says whether the row is deleted, but is neither true, false nor a date'
        ) from None
