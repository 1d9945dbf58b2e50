"""Fields that must never be compared: record ids, bookkeeping, and copies of other fields."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations

from stream_dq.fields.identifiers import UUID
from stream_dq.learn.columns.column import Column, containment, filled_together
from stream_dq.learn.columns.fields import Found
from stream_dq.learn.columns.likeness import is_common_identifier
from stream_dq.learn.columns.sources import SpecColumn
from stream_dq.records import Change

_CODES = ("identifier", "number", "amount", "age", "year", "text", "product_code")
_MOST_PAIRED = 60
_BY_ACCIDENT = 0.001
"""The share of records that may have another's id, through a slip or by chance."""
_ROW_NUMBERS = "it numbers the rows"
_RECORD_ID = "it is its source's own id for each record"


def left_out(fields: Mapping[str, Found]) -> dict[str, str]:
    """Each with the reason. If that would leave nothing to compare, none is left out."""
    single = {name: found.columns[0] for name, found in fields.items() if len(found.columns) == 1}
    reasons = {name: reason for name, column in single.items() if (reason := _unfit(column))}
    for name, found in fields.items():
        if not any(member.filled for member in found.members):
            reasons[name] = "it is blank"
    reasons |= _repeats({name: found for name, found in fields.items() if name not in reasons})
    return reasons if len(reasons) < len(fields) else {}


def _unfit(column: SpecColumn) -> str:
    members = [member for member in column.members if member.filled]
    if not members:
        return ""
    if any(map(_holds_the_ids, members)) and not _are_numbered(members[0].rows):
        return "it is the id of each record"
    if column.has("handling") and column.kind in ("date", "category", *_CODES):
        return "it tells how the record was handled, not whose it is"
    if column.kind == "date" and column.lead.share(r".*\d:(?!00:00)\d\d:\d\d.*") > 0.5:
        return "it is a time stamp"
    if all(map(_is_own_id, members)) and not is_common_identifier(members):
        return _ROW_NUMBERS if all(each.is_counter for each in members) else _RECORD_ID
    return ""


def _holds_the_ids(column: Column) -> bool:
    pairs = zip(column.values, column.rows, strict=True)
    return column.kind in _CODES and all(value == row.id for value, row in pairs if value)


def _is_own_id(column: Column) -> bool:
    """Whether it is a code that all records of a source have, and that hardly any two share."""
    header = column.header
    is_code = column.kind == "identifier" or column.share(UUID) > 0.9
    if column.kind not in _CODES or column.separator or column.is_nested or header.has("document"):
        return False
    if column.kind == "product_code" and not header.has("id"):
        return False
    count = sum(row.source in column.sources for row in column.rows)
    if count < 2 or column.filled < count or _used_again(column) > _BY_ACCIDENT * count:
        return False
    return is_code or header.has("id", "row") or _counts_each_source(column)


def _used_again(column: Column) -> int:
    """How many of its values an earlier record of the same source has too."""
    pairs = zip(column.rows, column.values, strict=True)
    held = [(row.source, value) for row, value in pairs if value]
    return len(held) - len(set(held))


def _counts_each_source(column: Column) -> bool:
    """Each source may start again from 1."""
    source, _ = Counter(row.source for row in column.rows).most_common(1)[0]
    pairs = zip(column.values, column.rows, strict=True)
    own = Column(column.name, [value for value, row in pairs if row.source == source])
    return column.is_counter or own.is_counter


def _are_numbered(rows: Sequence[Change]) -> bool:
    """Whether the records' ids are their places in a file, as where it has no id column."""
    gaps = {
        row.origin.offset - int(row.id)
        if row.origin and row.origin.partition is None and row.id.isdecimal() and len(row.id) < 12
        else -1
        for row in rows
    }
    return min(gaps) >= 0 and len(gaps) <= 1 + len(rows) // 10


def id_hints(fields: Mapping[str, Found], reasons: Mapping[str, str]) -> Iterator[str]:
    """A sentence for each table whose rows are numbered although it has a column of ids."""
    ids = [
        member
        for name, found in fields.items()
        if reasons.get(name) in (_ROW_NUMBERS, _RECORD_ID)
        for member in found.columns[0].members
        if member.filled == len(member.rows) and _are_numbered(member.rows)
        if not _used_again(member)
    ]
    best: dict[frozenset[str], Column] = {}
    for column in sorted(ids, key=lambda column: not column.header.has("id")):
        best.setdefault(column.sources, column)
    for sources, column in best.items():
        name = column.name if column.name.isidentifier() else f'"{column.name}"'
        if not _holds_the_ids(column):
            yield (
                f"The records of {', '.join(sorted(sources)[:3])} are named by their row numbers, "
                f'but "{column.name}" looks like their id. To use it, add --id {name}.'
            )


def _repeats(fields: Mapping[str, Found]) -> dict[str, str]:
    """A name that another name contains, or a label put together from other columns."""
    columns = [
        (name, found, member)
        for name, found in fields.items()
        for column in found.columns
        for member in column.members
        if column.kind in ("name", "firm", "text", "surname", "street", "whole_address")
    ][:_MOST_PAIRED]
    reasons: dict[str, str] = {}
    for (name, found, column), (other_name, _, other) in permutations(columns, 2):
        is_open = name != other_name and not {name, other_name} & reasons.keys()
        if not is_open or len(found.columns) > 1 or column.rows is not other.rows:
            continue
        if len(filled_together(column, other, column.filled)) < max(5, 0.9 * column.filled):
            continue
        if (
            column.kind == other.kind != "text"
            and containment(other, column) >= (0.7 if column.kind == "name" else 0.9)
        ) or (column.kind == "text" and _is_copy(column, other)):
            reasons[name] = f"it repeats {other_name}"
    return reasons


def _is_copy(text: Column, other: Column) -> bool:
    """A description that holds its product's title still says more, and a title more briefly."""
    if containment(text, other) < 0.9:
        return False
    return other.kind in ("name", "surname") or containment(other, text) >= 0.9
