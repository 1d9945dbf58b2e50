"""Checking a file's columns against a spec's."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from stream_dq.errors import InputError, RecordError
from stream_dq.records import Change, Reject
from stream_dq.reporting import Warn
from stream_dq.spec.columns import ColumnReader, fields_for
from stream_dq.standardize.dates import infer_day_first, is_ambiguous
from stream_dq.standardize.several import items_in


def check_columns(
    columns: ColumnReader, name: str, head: Iterable[Change | Reject], warn: Warn
) -> None:
    """Before anything is stored: a file of other columns would load as blank records."""
    upserts = [item for item in head if isinstance(item, Change) and not item.deleted]
    present = dict.fromkeys(each for change in upserts for each in change.fields)
    sources = sorted({change.source for change in upserts})
    wanted = dict.fromkeys(each for source in sources for each in columns.names_in(source))
    missing = [each for each in wanted if not fields_for(each, present)]
    if wanted and len(missing) == len(wanted):
        raise InputError(
            f"{name} has none of the spec's columns ({', '.join(wanted)}). "
            f"It has: {', '.join(present)}."
        )
    if len(columns.spec.sources) > 1:
        other_shapes = {each for s in sources for each in _other_shapes(columns, s, missing)}
        missing = [each for each in missing if each not in other_shapes]
    if missing:
        warn(f"{name} lacks these columns, which count as blank: {', '.join(missing)}.")
    check_day_order(columns, name, upserts, warn)


def _other_shapes(columns: ColumnReader, source: str, missing: Collection[str]) -> Iterator[str]:
    """Columns that are there for other sources, as a whole name is for one that has its parts."""
    own = dict(zip(columns.spec.columns, columns.names_in(source), strict=True))
    for name, field in columns.spec.fields.items():
        positions = [{r: own[c] for r, c in roles.items()} for roles in field.positions(name)]
        for roles in positions if field.several or "whole" in positions[0] else ():
            present = {role for role, column in roles.items() if column not in missing}
            if present:
                yield from (c for each in positions if each is not roles for c in each.values())
                yield from (c for role, c in roles.items() if "whole" in (role, *present))


def check_day_order(
    columns: ColumnReader, name: str, head: Sequence[Change], warn: Warn, *, unsure: bool = False
) -> None:
    """Tell of dates that the spec would misread; with `unsure`, of those that it merely might."""
    for field, day_first, values in _date_columns(columns, head):
        example = next(filter(is_ambiguous, values), None)
        if example is None:
            continue
        found = infer_day_first(values)
        reading = f"{example} is read with the {'day' if day_first else 'month'} first"
        if found is not None and found != bool(day_first):
            warn(
                f'{name}: {reading}, but other dates in "{field}" have it second. '
                f"Set day_first = {str(found).lower()} for that field in the spec."
            )
        elif unsure and found is None and day_first is None:
            warn(
                f'{name}: {reading}, but "{field}" does not show its order. '
                "A spec can set day_first."
            )


def _date_columns(
    columns: ColumnReader, head: Sequence[Change]
) -> Iterator[tuple[str, bool | None, list[str]]]:
    rows = []
    for change in head:
        with suppress(RecordError):  # Such a record is rejected when its turn comes.
            rows.append(columns.read(change.source, change.fields)[0])
    for name, field in columns.spec.fields.items():
        if field.type == "date" and field.several:
            places = [columns.spec.columns.index(each) for each in field.column_names(name)]
            cells = [row[place] for row in rows for place in places]
            yield name, field.day_first, [t for c in cells for t in items_in(c, field.separator)]
        elif field.type == "date":
            place = columns.spec.columns.index(field.column_names(name)[0])
            yield name, field.day_first, [row[place] for row in rows]
