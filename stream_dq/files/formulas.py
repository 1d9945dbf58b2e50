"""Keeping text from running as a spreadsheet formula, in a way that reading undoes."""

import re

# Apostrophes count, so that a value which already starts with one survives the round trip.
_FORMULA_START = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")
# Digits and punctuation can at worst do arithmetic: they name no cell, function or program.
_NUMBER_OR_PHONE = re.compile(
    r"'* *[+-][0-9 ().,/-]*(?:[0-9][eE][+-]?[0-9]+|[0-9] ?(?:x|ext\.?) ?[0-9]+)?", re.IGNORECASE
)

RISKY_FIRST = frozenset("'=+-@＝＋－＠" + "".join(filter(str.isspace, map(chr, range(0x3001)))))
"""`guard` leaves alone any text that starts with another character."""


def guard(text: str) -> str:
    return "'" + text if _could_run(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _could_run(text) else text


def _could_run(text: str) -> bool:
    return bool(_FORMULA_START.match(text)) and not _NUMBER_OR_PHONE.fullmatch(text)
