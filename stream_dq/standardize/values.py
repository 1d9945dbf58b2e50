"""Standardizing single values, and describing the result in full."""

from collections.abc import Sequence

from msgspec.structs import replace

from stream_dq.errors import SpecError
from stream_dq.spec.fields import Field
from stream_dq.spec.model import Spec
from stream_dq.standardize.base import FieldType, Standard
from stream_dq.standardize.types import field_type

_readers: dict[tuple[Field, int], tuple[Spec | None, FieldType]] = {}


def reader_for(
    type: str, spec: Spec | None = None, *, country: str = "US", day_first: bool | None = None
) -> FieldType:
    """A reader of one column of this type, with the spec's tables if there is a spec."""
    field = Field(type=type, country=country, day_first=day_first)
    # A spec cannot be hashed. Holding it in the entry keeps its id from being used again.
    key = field, id(spec)
    if (entry := _readers.get(key)) is None:
        fields = {type: field}
        try:
            reader = field_type(replace(spec, fields=fields) if spec else Spec(fields), type)
        except SpecError as error:
            raise SpecError(str(error).removeprefix(f'field "{type}": ')) from None
        if len(_readers) >= 32:
            _readers.clear()
        entry = _readers[key] = spec, reader
    return entry[1]


def all_parts(reader: FieldType, standard: Standard) -> dict[str, str]:
    """Every part that the type offers; empty where the value has none."""
    if not standard.value:
        return dict.fromkeys(reader.part_names(), "")
    parts = {part: standard.parts.get(part, "") for part in reader.parts}
    return parts | {part: derive(standard) for part, derive in reader.derived.items()}


def describe(reader: FieldType, values: Sequence[str]) -> dict[str, str | bool | None]:
    """All that standardizing tells of a value. What it lacks is None."""
    standard = reader.read(values)
    outcome: dict[str, str | bool | None] = {
        "input": " ".join(values),
        "value": standard.value or None,
        "display": " ".join(filter(None, standard.shown)) or None,
        "valid": not standard.reason,
        "reason": standard.reason or None,
    }
    if standard.pattern:
        outcome |= {"pattern": standard.pattern, "handled": standard.handled}
    parts = all_parts(reader, standard)
    return outcome | {part: words or None for part, words in parts.items() if part not in outcome}
