"""Checking a file's columns against a spec's."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from stream_dq.errors import InputError, did_you_mean
from stream_dq.fields.day_order import infer_day_first, is_ambiguous, puts_day_first
from stream_dq.fields.several import items_in
from stream_dq.files.changes import FieldCheck
from stream_dq.records import Change, Reject
from stream_dq.reporting import Warn
from stream_dq.spec.columns import ColumnReader, fields_for
from stream_dq.spec.sources import Source
from stream_dq.spec.unknown import UnknownNames, unlisted_source
from stream_dq.standardize.deleted import DeletedMarks
from stream_dq.standardize.record import Standardizer


def field_check(columns: ColumnReader, warn: Warn) -> FieldCheck:
    """For `read_changes`, which alone can tell a JSON object's own fields from its padding."""
    unknown, marks = UnknownNames(columns, warn), DeletedMarks(columns.spec)

    def check(source: str, names: tuple[str, ...]) -> None:
        unknown.check(source, names)
        if not marks.is_among(source, names):  # A deleted row needs only its id and its mark.
            columns.require_any(source, names)

    return check


def check_columns(
    columns: ColumnReader,
    name: str,
    head: Iterable[Change | Reject],
    warn: Warn,
    unfilled: Mapping[str, Collection[str]] | None = None,
) -> None:
    """Before anything is stored: a file of other columns would load as blank records.

    A source is not expected to have its `unfilled` columns.
    """
    upserts = [item for item in head if isinstance(item, Change) and not item.deleted]
    present = dict.fromkeys(each for change in upserts for each in change.fields)
    sources = sorted({change.source for change in upserts})
    wanted = dict.fromkeys(each for source in sources for each in columns.names_in(source))
    missing = [each for each in wanted if not fields_for(each, present)]
    if wanted and len(missing) == len(wanted):
        if any(DeletedMarks(columns.spec).is_among(source, present) for source in sources):
            return
        unlisted = [text for source in sources if (text := unlisted_source(columns, source))]
        raise InputError(
            f"{name} has none of the spec's columns ({', '.join(wanted)}). "
            f"It has: {', '.join(present)}." + "".join(f" Also, {each}" for each in unlisted[:1])
        )
    if len(columns.spec.sources) > 1:
        other_shapes = {each for s in sources for each in _other_shapes(columns, s, missing)}
        missing = [each for each in missing if each not in other_shapes]
    if unfilled:
        missing = [c for c in missing if any(c not in unfilled.get(s, ()) for s in sources)]
    if missing:
        warn(f"{name} lacks these columns, which count as blank: {', '.join(missing)}.")
    for source in columns.spec.sources.keys() & sources:
        for column in columns.spec.sources[source].relations:
            if not fields_for(column, present):
                hint = did_you_mean(column, present)
                warn(f'{name} has no column "{column}", so it gives no such relation. {hint}')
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
    sources, fields = columns.spec.sources, columns.spec.fields
    is_stated = any(sources.get(each.source, Source()).day_first is not None for each in head)
    owner = "source" if is_stated or len(sources) > 1 else "field"
    for field, day_first, values in _date_columns(columns, head):
        example = next(filter(is_ambiguous, values), None)
        if example is None:
            continue
        found = infer_day_first(values)
        reading = f"{example} is read with the {'day' if day_first else 'month'} first"
        if found is not None and found != day_first:
            warn(
                f'{name}: {reading}, but other dates in "{field}" have it second. '
                f"Set day_first = {str(found).lower()} for that {owner} in the spec."
                + (" It then holds for all of that source's dates." if owner == "source" else "")
            )
        elif unsure and found is None and not is_stated and fields[field].day_first is None:
            warn(
                f'{name}: {reading}, but "{field}" does not show its order. '
                "A spec can set day_first."
            )


def _date_columns(
    columns: ColumnReader, head: Sequence[Change]
) -> Iterator[tuple[str, bool, list[str]]]:
    """Each date field's values, apart for the records that are read in each order."""
    spec = columns.spec
    dates = {name: field for name, field in spec.fields.items() if field.type == "date"}
    if not dates:
        return
    standardizer = Standardizer(spec, [])
    found: dict[tuple[str, bool], list[str]] = {}
    for change in head:
        with suppress(Exception):  # Such a record is rejected when its turn comes.
            row = columns.read(change.source, change.fields)[0]
            for name, field in dates.items():
                names = field.column_names(name)
                cells = [row[spec.columns.index(each)] for each in names]
                items = (item for cell in cells for item in items_in(cell, field.separator))
                day_first = spec.sources.get(change.source, Source()).day_first
                day_first = field.day_first if day_first is None else day_first
                if day_first is None:
                    own = standardizer.types_for(row, change.source)[name].field
                    day_first = puts_day_first(own.country)
                texts = found.setdefault((name, day_first), [])
                texts += items if field.several else cells[:1]
    for (name, day_first), texts in found.items():
        yield name, day_first, texts
