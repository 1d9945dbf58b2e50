"""Identifiers of any kind, and US tax ids."""

import re

from stream_dq.standardize.base import FieldType, Standard
from stream_dq.standardize.text import is_filler, lost_digits, squeeze, undo_spreadsheet

_EMPLOYER = re.compile(r"\d\d-\d{7}")
_LABEL = re.compile(r"(?:SSN?|EIN|FEIN|TIN|ITIN)(?=\d{9}$)")
_MASKED = re.compile(r"[Xx*#•]{3}[- ]?[Xx*#•]{2}[- ]?\d{4}")
_SPECIMENS = {"078051120", "219099999"}
"""Printed on sample cards, and given by thousands of people since."""


class Identifier(FieldType):
    repeats = False

    def parse(self, text: str) -> Standard:
        text = undo_spreadsheet(text)
        if lost_digits(text):
            return Standard("", (text,), reason="lost_digits")
        value = squeeze(text)
        # Spreadsheets drop leading zeros, so they cannot tell two numbers apart.
        value = value.lstrip("0") if value.isdigit() else value
        if not value or (len(value) >= 5 and not value.strip("9")):
            return self.missing()
        return Standard(value, (text,))


class ProductCode(Identifier):
    """A model number, a GTIN or an ISBN: two products that differ in it are not the same."""


class CompanyNumber(Identifier):
    """A firm's number in a register."""


class TaxId(FieldType):
    """Social Security, taxpayer and employer numbers. Other countries' pass unchecked."""

    parts = ("last4",)
    repeats = False

    def parse(self, text: str) -> Standard:
        text = undo_spreadsheet(text)
        if lost_digits(text) or _MASKED.fullmatch(text):
            return Standard("", (text,), reason="lost_digits")
        value = _LABEL.sub("", squeeze(text))
        if is_filler(value) or value in _SPECIMENS:
            return self.missing()
        parts = {"last4": value[-4:]}
        if self.field.country.upper() != "US" or _EMPLOYER.fullmatch(text):
            return Standard(value, (text,), parts)
        reason = _fault(value)
        shown = text if reason else f"{value[:3]}-{value[3:5]}-{value[5:]}"
        if len(value) == 8 and value.isdigit():  # Most likely a spreadsheet took its zero.
            value = "0" + value
            if is_filler(value) or value in _SPECIMENS:
                return self.missing()
        return Standard(value, (shown,), parts, reason)


def _fault(number: str) -> str:
    if not number.isdigit():
        return "bad_format"
    if len(number) != 9:
        return "bad_length"
    area, group, serial = int(number[:3]), int(number[3:5]), int(number[5:])
    if not (area and group and serial):
        return "zero_area" if not area else "zero_group" if not group else "zero_serial"
    is_taxpayer_number = 50 <= group <= 65 or (group >= 70 and group not in (89, 93))
    return "bad_area" if area == 666 or (area >= 900 and not is_taxpayer_number) else ""
