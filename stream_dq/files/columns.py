"""Checking a file's columns against a spec's."""

from collections.abc import Iterable

from stream_dq.errors import InputError
from stream_dq.files.table import Warn
from stream_dq.records import Change, Reject, fold_column
from stream_dq.spec.columns import ColumnReader


def check_columns(
    columns: ColumnReader, name: str, head: Iterable[Change | Reject], warn: Warn
) -> None:
    """Before anything is stored: a file of other columns would load as blank records."""
    upserts = [item for item in head if isinstance(item, Change) and not item.deleted]
    present = dict.fromkeys(each for change in upserts for each in change.fields)
    folded = set(map(fold_column, present))
    sources = sorted({change.source for change in upserts})
    wanted = dict.fromkeys(each for source in sources for each in columns.names_in(source))
    missing = [each for each in wanted if fold_column(each) not in folded]
    if wanted and len(missing) == len(wanted):
        raise InputError(
            f"{name} has none of the spec's columns ({', '.join(wanted)}). "
            f"It has: {', '.join(present)}."
        )
    if missing:
        warn(f"{name} lacks these columns, which count as blank: {', '.join(missing)}.")
