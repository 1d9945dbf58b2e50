"""Parquet, through the optional pyarrow."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from stream_dq.errors import InputError, RecordError
from stream_dq.files.table import Row, Table, reject
from stream_dq.files.values import flat_fields
from stream_dq.records import Reject


def parquet_table(name: str, stream: BinaryIO) -> Table:
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError(
            f'{name} is Parquet, which needs: pip install "stream-dq[parquet]"'
        ) from None
    try:
        file = pyarrow.parquet.ParquetFile(stream)
    except pyarrow.ArrowException as error:
        raise InputError(f"{name} cannot be read as Parquet: {error}") from None
    return Table(name, _flat(file.schema_arrow.empty_table()).column_names, _rows(name, file))


def _rows(name: str, file: Any) -> Iterator[Row | Reject]:
    import pyarrow

    number = 0
    try:
        for batch in file.iter_batches(batch_size=4096):
            for record in _flat(pyarrow.Table.from_batches([batch])).to_pylist():
                number += 1
                try:
                    yield Row(number, flat_fields(record))
                except RecordError as error:
                    yield reject(name, number, repr(record), str(error))
    except pyarrow.ArrowException as error:
        raise InputError(f"{name} cannot be read as Parquet after row {number}: {error}") from None


def _flat(table: Any) -> Any:
    while (flatter := table.flatten()).column_names != table.column_names:
        table = flatter
    return table
