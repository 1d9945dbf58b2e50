"""Numbers, as plain decimals."""

import re
from decimal import Decimal

from stream_dq.standardize.base import FieldType, Standard

_DRESSING = re.compile(r"[\s$€£¥%'’]")
_POINT = re.compile(r"[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?|\.\d+)", re.ASCII)
_COMMA = re.compile(r"[+-]?(?:\d+,\d+|\d{1,3}(?:\.\d{3})+(?:,\d+)?)", re.ASCII)
_SCIENTIFIC = re.compile(r"[+-]?\d+(?:\.\d+)?[eE][+-]?\d\d?", re.ASCII)


class Number(FieldType):
    def parse(self, text: str) -> Standard:
        plain = _DRESSING.sub("", text).replace("−", "-")
        if plain.startswith("(") and plain.endswith(")"):
            plain = "-" + plain[1:-1]
        if _POINT.fullmatch(plain) or _SCIENTIFIC.fullmatch(plain):
            plain = plain.replace(",", "")
        elif _COMMA.fullmatch(plain):
            plain = plain.replace(".", "").replace(",", ".")
        else:
            return Standard(text, (text,), reason="bad_format")
        value = f"{Decimal(plain):f}"
        if "." in value:
            value = value.rstrip("0").rstrip(".")
        value = "0" if value == "-0" else value
        return Standard(value, (value,))
