"""A result as typed Parquet files, through the optional pyarrow."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import pyarrow
import pyarrow.parquet

from stream_dq.files.schema import Row, Schema, Type, TypedRows, exact_float
from stream_dq.files.writing import open_text
from stream_dq.runs.outputs import Folder, Write

ROW_GROUP_BYTES = 16 << 20
"""Small groups compress badly and slow readers down. Each table holds one in memory."""

_TYPES = {
    Type.TEXT: pyarrow.string(),
    Type.RECORD_ID: pyarrow.string(),
    Type.INTEGER: pyarrow.int64(),
    Type.FLOAT: pyarrow.float64(),
    Type.BOOLEAN: pyarrow.bool_(),
    Type.DATE: pyarrow.date32(),
    # Parquet's decimal type needs the scale of all values before the first is written.
    Type.DECIMAL: pyarrow.float64(),
    Type.LIST: pyarrow.list_(pyarrow.string()),
}


class ParquetFolder(Folder):
    suffix = ".parquet"

    @contextmanager
    def writing(self, schemas: Sequence[Schema]) -> Iterator[Write]:
        # Every file is complete before the first takes its place.
        with ExitStack() as files, ExitStack() as writers:
            tables = {}
            for schema in schemas:
                stream = files.enter_context(open_text(self.path(schema.name)))
                tables[schema.name] = table = _ParquetTable(schema, stream.buffer)
                writers.enter_context(table.writer)
            yield lambda name, rows: tables[name].add(rows)
            for table in tables.values():
                table.write_group()


class _ParquetTable:
    def __init__(self, schema: Schema, stream: Any) -> None:
        self._typed = TypedRows(schema, {Type.DECIMAL: exact_float})
        fields = [(column.name, _TYPES[column.type]) for column in self._typed.columns]
        self._schema = pyarrow.schema(fields)
        self.writer = pyarrow.parquet.ParquetWriter(stream, self._schema)
        self._batches: list[Any] = []
        self._bytes = 0

    def add(self, rows: Iterable[Row]) -> None:
        columns = list(zip(*self._typed.convert(rows), strict=True))
        if columns:
            batch = pyarrow.record_batch(columns, schema=self._schema)
            self._batches.append(batch)
            self._bytes += batch.nbytes
        if self._bytes >= ROW_GROUP_BYTES:
            self.write_group()

    def write_group(self) -> None:
        if self._batches:
            self.writer.write_table(pyarrow.Table.from_batches(self._batches))
        self._batches, self._bytes = [], 0
