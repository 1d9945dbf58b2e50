"""Standardizing one file or frame, without matching it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice

from stream_dq.files.changes import default_source
from stream_dq.files.columns import check_day_order
from stream_dq.files.ids import IdColumns
from stream_dq.files.options import UNSTATED, FileOptions
from stream_dq.files.reading import open_table
from stream_dq.files.table import Input, Row
from stream_dq.records import DELETED_FIELD, Change, Reject
from stream_dq.reporting import Warn
from stream_dq.spec.columns import ColumnReader
from stream_dq.spec.model import Spec
from stream_dq.standardize.rows import RowWriter

SAMPLE_ROWS = 10_000
"""Without a spec, the types are inferred from this many rows at the top."""


@contextmanager
def standardized(
    path: Input,
    spec: Spec | None,
    warn: Warn,
    ids: Sequence[str] = (),
    options: FileOptions = UNSTATED,
    *,
    parts: bool = False,
) -> Iterator[tuple[Spec, RowWriter, Iterator[list[str]]]]:
    """The spec in use, the writer that has the header and the counts, and the rows."""
    source = default_source(path)
    with open_table(path, on_warning=warn, options=options) as table:
        items = iter(table)
        head = list(islice(items, SAMPLE_ROWS))
        sample = [Change(source, str(r.line), r.fields) for r in head if isinstance(r, Row)]
        id_column = IdColumns(ids).only_column(table)
        spec = spec or _infer(sample, id_column)
        writer = RowWriter(spec, table.columns, source, parts=parts)
        absent = writer.absent_columns()
        if sentence := writer.source_warning():
            warn(sentence)
        for column in absent:
            warn(f'{table.name} has no column "{column}"')
        sample = [Change(writer.source_of(each.fields), each.id, each.fields) for each in sample]
        check_day_order(ColumnReader(spec), table.name, sample, warn, unsure=True)
        known = len(table.columns)
        yield spec, writer, _rows(chain(head, items), writer, warn)
        if late := table.columns[known:]:
            warn(f"these keys come too late to get a column: {', '.join(late)}")


def _infer(sample: list[Change], id_column: str | None) -> Spec:
    from stream_dq.learn.infer import infer_fields  # It is slow to load, and a spec spares it.

    def is_data(column: str) -> bool:
        return column != id_column and column.casefold() not in ("id", "source", DELETED_FIELD)

    return infer_fields(
        Change(row.source, row.id, {k: v for k, v in row.fields.items() if is_data(k)})
        for row in sample
    )


def _rows(items: Iterable[Row | Reject], writer: RowWriter, warn: Warn) -> Iterator[list[str]]:
    for item in items:
        if isinstance(item, Reject):
            reason = f"line {item.origin.offset}: {item.reason}"
            warn(f"{item.origin.place}, {reason}")
            yield writer.unreadable((item.origin.value or b"").decode(errors="replace"), reason)
        else:
            yield from writer.rows(item.fields)
