"""Checking a resolver's arguments, and turning a record's values into text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import lru_cache
from numbers import Integral, Number
from typing import Any, cast

from stream_dq.engine.stages.limits import check_record
from stream_dq.errors import InputError, RecordError
from stream_dq.files.values import as_text, plain
from stream_dq.records import Ref
from stream_dq.spec.columns import fields_for
from stream_dq.spec.nesting import by_path

Fields = Mapping[
    str, str | int | float | Decimal | date | Sequence[object] | Mapping[str, object] | None
]
RecordName = Ref | tuple[str, str]


def require_text(**arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, str):
            raise InputError(f"{name} must be text, not {value!r:.60}.")


def require_integer(**arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, Integral):
            raise InputError(f"{name} must be an integer, not {value!r:.60}.")


def id_text(id: object) -> str:
    """An id that gaps in its column have made a float is read as in a frame: 7.0 is "7"."""
    value = plain(id)
    return as_text(value) if isinstance(value, float) else str(id)


def as_ref(name: RecordName) -> Ref:
    is_pair = isinstance(name, Sized) and not isinstance(name, str) and len(name) == 2
    if not isinstance(name, Ref) and not is_pair:
        raise InputError(f"name a record as (source, id), not as {name!r}.")
    ref = name if isinstance(name, Ref) else Ref(name[0], id_text(name[1]))
    require_text(source=ref.source)
    check_record(ref.source, ref.id, {})
    # Blanks around an id are no part of it, as in a file or a message.
    return Ref(ref.source, ref.id.strip())


def triples(records: Any) -> Iterator[tuple[str, str, Fields]]:
    """The (source, id, fields) of each record."""
    try:
        each_record = iter(records)
    except TypeError:
        raise _not_a_triple(records) from None
    for record in each_record:
        # A dict of three fields, or a text of three letters, would unpack too.
        if type(record) is not tuple and isinstance(record, str | Mapping):
            raise _not_a_triple(record)
        try:
            source, id, fields = record
        except (TypeError, ValueError):
            raise _not_a_triple(record) from None
        yield source, id, fields


def _not_a_triple(given: object) -> InputError:
    return InputError(
        'give records as (source, id, fields), as in [("crm", "1", {"name": "Ada"})], or as a '
        f"data frame, not as {given!r:.60}."
    )


def text_fields(fields: Fields, columns: Iterable[str]) -> dict[str, str]:
    """Nested values are flattened as a file's are. `columns` are those of the source."""
    fields = _as_dict(fields)
    if {*map(type, fields), *map(type, fields.values())} == {str}:
        return cast("dict[str, str]", fields)
    for name in fields:
        if not isinstance(name, str):
            raise RecordError(f"the field name {name!r} is not text")
    values = {name: plain(value) for name, value in fields.items()}
    for name, value in values.items():
        if not isinstance(value, str | Number | date | list | dict | None):
            raise RecordError(
                f"the field {name!r} is a {type(value).__name__}; "
                "give text, a number, a date, a list or a dict"
            )
    # A column that is there but empty is blank. Any other field without a value is left out.
    given = {
        name: value
        for name, value in values.items()
        if value is not None or _is_column(name, tuple(columns))
    }
    return by_path(given, _text)


def _as_dict(fields: Fields) -> Fields:
    """A pandas row is not quite a mapping. A whole frame is no record, even if it has one row."""
    if not hasattr(type(fields), "columns"):
        with suppress(TypeError, ValueError):
            return dict(fields)
    raise RecordError(
        f"a record's fields must be a dict, not a {type(fields).__name__}. For a row of a frame, "
        "give frame.iloc[0] in pandas, or frame.row(0, named=True) in polars."
    )


@lru_cache(maxsize=4096)
def _is_column(name: str, columns: tuple[str, ...]) -> bool:
    return any(fields_for(column, [name]) for column in columns)


def _text(value: object) -> str:
    if not isinstance(value, str | Number | date | None):
        raise RecordError(f"a nested value is a {type(value).__name__}")
    return as_text(value)
