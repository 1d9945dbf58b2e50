"""Addresses."""

from typing import ClassVar

from stream_dq.standardize.base import FieldType, Standard
from stream_dq.standardize.text import fold


class Address(FieldType):
    parts = (
        *("number", "number_high", "pre_direction", "street", "street_type", "post_direction"),
        *("unit", "po_box", "line", "city", "state", "postcode", "latitude", "longitude"),
    )
    role_names: ClassVar = dict.fromkeys(
        ["number", "street", "street2", "unit", "city", "state", "postcode", "country"], ""
    )

    def parse(self, text: str) -> Standard:
        return Standard(fold(text), (text,), {"line": fold(text), "street": fold(text)})
