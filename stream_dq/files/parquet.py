"""Parquet, through the optional pyarrow."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, BinaryIO

from stream_dq.errors import InputError
from stream_dq.files.objects import object_table
from stream_dq.files.table import Table
from stream_dq.files.values import flat_fields

_BEYOND_PYTHON = (ValueError, OverflowError, KeyError)  # The last is for an unknown time zone.


def parquet_table(name: str, stream: BinaryIO) -> Table:
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError(
            f'{name} is Parquet, which needs: pip install "stream-dq[parquet]"'
        ) from None
    try:
        # As nanoseconds, Spark's timestamps before 1677 or after 2262 would wrap around.
        file = pyarrow.parquet.ParquetFile(stream, coerce_int96_timestamp_unit="us")
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{name} cannot be read as Parquet: {error}") from None
    return object_table(name, _records(name, file), flat_fields)


def _records(name: str, file: Any) -> Iterator[tuple[int, dict[str, Any]]]:
    import pyarrow

    number = 0
    try:
        for batch in file.iter_batches(batch_size=4096):
            table = _flat(pyarrow.Table.from_batches([batch]))
            names = table.column_names
            for column in Counter(names) - Counter(set(names)):
                raise InputError(f'{name}: two columns are named "{column}". Rename one.')
            for values in zip(*map(_values, table.columns), strict=True):
                number += 1
                yield number, dict(zip(names, values, strict=True))
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{name} cannot be read as Parquet after row {number}: {error}") from None


def _flat(table: Any) -> Any:
    while (flatter := table.flatten()).column_names != table.column_names:
        table = flatter
    return table


def _values(column: Any) -> list[Any]:
    try:
        return list(column.to_pylist())
    except _BEYOND_PYTHON:
        return [_value(scalar) for scalar in column]


def _value(scalar: Any) -> Any:
    """Also of what Python's own types cannot hold."""
    import pyarrow

    try:
        return scalar.as_py()
    except _BEYOND_PYTHON:
        if pyarrow.types.is_temporal(scalar.type):
            return _time_text(scalar)
        if isinstance(scalar, pyarrow.StructScalar):
            return {key: _value(each) for key, each in scalar.items()}
        if isinstance(scalar, pyarrow.ListScalar):
            return [_value(each) for each in scalar.values]
        if isinstance(scalar, pyarrow.DictionaryScalar | pyarrow.ExtensionScalar):
            return _value(scalar.value)
        return scalar.as_buffer().to_pybytes()  # Text that is not UTF-8 rejects its row.


def _time_text(scalar: Any) -> str:
    """ISO 8601, with nanoseconds or a year of any size."""
    import numpy as np
    from pyarrow import scalar as make_scalar
    from pyarrow import types

    kind, count = scalar.type, scalar.value
    if types.is_duration(kind):
        return f"{count} {kind.unit}"
    unit: Any = "D" if types.is_date32(kind) else getattr(kind, "unit", "ms")
    zone = getattr(kind, "tz", None)
    if unit == "ns" and count % 1000:
        micros, nanos = divmod(count, 1000)
        whole = _value(make_scalar(micros * 1000, kind))
        if not isinstance(whole, str):
            text = whole.isoformat(timespec="microseconds")
            end = text.index(".") + 7
            return f"{text[:end]}{nanos:03}{text[end:]}"
    return str(np.datetime64(count, unit)) + ("+00:00" if zone else "")
