"""A field as it applies to one record, whose country and name order may not be the spec's."""

from typing import Literal

from msgspec.structs import asdict, replace

from stream_dq.spec.fields import Field, NameOrder

Basis = Literal["column", "values", "source", "spec"]
"""Where a record's country comes from, from the surest to the least sure."""
Settings = tuple[str, Basis, NameOrder | None]
"""A record's country, its basis, and its name order. What is empty is left to the fields."""

SPECS_OWN: Settings = ("", "spec", None)


class _Placed(Field, frozen=True):
    spec_country: str = ""
    basis: Basis = "spec"


def applied(field: Field, settings: Settings) -> Field:
    """The result equals `field` wherever the settings make no difference, to share its reader."""
    country, basis, name_order = settings
    if name_order:
        field = replace(field, name_order=name_order)
    if not country or (country == field.country and field.type != "address"):
        return field
    placed = _Placed(**asdict(field), spec_country=field.country, basis=basis)
    return replace(placed, country=country)


def basis_of(field: Field) -> Basis:
    return field.basis if isinstance(field, _Placed) else "spec"


def spec_country(field: Field) -> str:
    """The country that the spec gives this field, whatever the record's is."""
    return field.spec_country if isinstance(field, _Placed) else field.country
