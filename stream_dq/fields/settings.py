"""A field as it applies to one record, whose country and name order may not be the spec's."""

from typing import Literal

from msgspec.structs import asdict, replace

from stream_dq.fields.base import TYPES, FieldType
from stream_dq.spec.fields import DecimalMark, Field, NameOrder

Basis = Literal["column", "address", "values", "source", "spec"]
"""Where a record's country comes from, from the surest to the least sure.

"address" is a record's only address, which then need not be searched again.
"""
Settings = tuple[str, Basis, str, NameOrder | None, bool | None, DecimalMark | None]
"""A record's country and its basis. Then its source's country, order of names, order of dates
and decimal mark. What is empty is left to the fields."""

SPECS_OWN: Settings = ("", "spec", "", None, None, None)


class _Placed(Field, frozen=True):
    basis: Basis = "spec"
    spec_country: str = ""
    source_country: str = ""


def applied(field: Field, settings: Settings) -> Field:
    """The result equals `field` wherever the settings make no difference, to share its reader."""
    country, basis, source_country, name_order, day_first, decimal_mark = settings
    kind = TYPES.get(field.type, FieldType)
    if name_order:
        field = replace(field, name_order=name_order)
    if day_first is not None and "day_first" in kind.source_settings:
        field = replace(field, day_first=day_first)
    if decimal_mark and "decimal_mark" in kind.source_settings:
        field = replace(field, decimal_mark=decimal_mark)
    if kind.follows_source:
        return replace(field, country=source_country or field.country)
    if not country or (country == field.country and not kind.weighs_country_basis):
        return field
    placed = _Placed(**asdict(field), spec_country=field.country)
    if kind.weighs_country_basis:
        placed = replace(placed, basis=basis, source_country=source_country)
    return replace(placed, country=country)


def basis_of(field: Field) -> Basis:
    return field.basis if isinstance(field, _Placed) else "spec"


def spec_country(field: Field) -> str:
    """The country that the spec gives this field, whatever the record's is."""
    return field.spec_country if isinstance(field, _Placed) else field.country


def usual_country(field: Field) -> str:
    """The country of the source's records that show none."""
    return (isinstance(field, _Placed) and field.source_country) or spec_country(field)
