"""Which comes first in a date, as a column's values or a country's custom tell."""

import re
from collections.abc import Iterable

from stream_dq.fields.addresses.areas import country_code
from stream_dq.fields.parsing.text import undo_spreadsheet

_MONTH_FIRST = frozenset(["US", "PR", "GU", "VI", "AS", "MP", "CA", "PH", "CN", "JP", "KR", "TW"])
"""Everywhere else, 03/04/1960 is in April."""

_DAY_AND_MONTH = re.compile(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(?:\d{4}|\d\d)\b")
_COMPACT = re.compile(r"(\d\d?)(\d\d)(?:1[89]|20)\d\d")


def infer_day_first(values: Iterable[str]) -> bool | None:
    """Whether a column puts the day before the month, or None if its values cannot tell.

    A few mistyped dates do not decide it: one order needs three times the other's evidence.
    """
    day_first = month_first = 0
    for value in values:
        first, second = _first_two_numbers(value)
        day_first += 1 <= second <= 12 < first <= 31
        month_first += 1 <= first <= 12 < second <= 31
    if day_first > 3 * month_first:
        return True
    return False if month_first > 3 * day_first else None


def puts_day_first(country: str) -> bool:
    return country_code(country) not in _MONTH_FIRST


def is_ambiguous(value: str) -> bool:
    """True for 03/04/1960, which is another day in each order."""
    first, second = _first_two_numbers(value)
    return first != second and 1 <= first <= 12 and 1 <= second <= 12


def _first_two_numbers(value: str) -> tuple[int, int]:
    """Of a date that ends in its year; otherwise zeros."""
    text = undo_spreadsheet(value.strip())
    found = _DAY_AND_MONTH.match(text)
    if not found and not is_year_first(text):
        found = _COMPACT.fullmatch(text)
    return (int(found[1]), int(found[2])) if found else (0, 0)


def is_year_first(digits: str) -> bool:
    return len(digits) == 8 and "16" <= digits[:2] <= "20" and "01" <= digits[4:6] <= "12"
