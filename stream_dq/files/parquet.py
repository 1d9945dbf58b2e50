"""Parquet, through the optional pyarrow."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from stream_dq.errors import InputError
from stream_dq.files.objects import object_table
from stream_dq.files.table import Table
from stream_dq.files.values import flat_fields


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
    return object_table(name, _records(name, file), flat_fields)


def _records(name: str, file: Any) -> Iterator[tuple[int, dict[str, Any]]]:
    import pyarrow

    number = 0
    try:
        for batch in file.iter_batches(batch_size=4096):
            for record in _flat(pyarrow.Table.from_batches([batch])).to_pylist():
                number += 1
                yield number, record
    except pyarrow.ArrowException as error:
        raise InputError(f"{name} cannot be read as Parquet after row {number}: {error}") from None


def _flat(table: Any) -> Any:
    while (flatter := table.flatten()).column_names != table.column_names:
        table = flatter
    return table
