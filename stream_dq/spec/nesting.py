"""Flattening a nested record, so that it has the same fields in a file as in a message."""

from collections.abc import Callable
from typing import Any

from stream_dq.errors import RecordError

MAX_DEPTH = 16
# Flattening repeats a parent's name in each child, so both of these bound its memory.
MAX_VALUES = 10_000
MAX_PATH_LENGTH = 1000

TOO_DEEP = f"the record is nested more than {MAX_DEPTH} deep"


def by_path(record: dict[Any, Any], as_text: Callable[[Any], str]) -> dict[str, str]:
    """Each value as text, under its path: "address.city", "phones.0". Raises RecordError."""
    for name, value in record.items():
        if type(value) is not str or type(name) is not str:
            fields: dict[str, str] = {}
            _add(fields, record, "", 1, as_text)
            return fields
    return record


def _add(
    fields: dict[str, str], parent: Any, prefix: str, depth: int, as_text: Callable[[Any], str]
) -> None:
    if depth > MAX_DEPTH:
        raise RecordError(TOO_DEEP)
    for name, value in parent.items() if isinstance(parent, dict) else enumerate(parent):
        path = prefix + (name if type(name) is str else as_text(name))
        if len(path) > MAX_PATH_LENGTH:
            raise RecordError(f"a field's path is longer than {MAX_PATH_LENGTH:,} characters")
        if isinstance(value, dict | list | tuple):
            _add(fields, value, path + ".", depth + 1, as_text)
        elif path in fields:
            raise RecordError("a nested field and a field with a dot in its name have one path")
        elif len(fields) == MAX_VALUES:
            raise RecordError(f"the record holds more than {MAX_VALUES:,} values")
        else:
            fields[path] = value if type(value) is str else as_text(value)
