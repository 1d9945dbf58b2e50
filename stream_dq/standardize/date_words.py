"""The words in dates: the names of months and days, and the small words between."""

import re

from stream_dq.standardize.world import month_numbers, weekday_names

_MONTH_NAMES = (
    "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER"
)
_MONTHS = {
    name[:length]: f"{number:02}"
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in range(3, len(name) + 1)
}
ROMAN_MONTHS = {
    numeral: f"{number:02}"
    for number, numeral in enumerate(
        ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"], 1
    )
}
_NOISE = re.compile(
    r"(?<=\d)(?:(?:ST|ND|RD|TH)\b|NIAN|YUE|RI\b)"  # The last three spell 年, 月 and 日.
    r"|\b(?:OF|THE|(?:MON|TUES?|WED(?:NES)?|THU(?:RS?)?|FRI|SAT(?:UR)?|SUN)(?:DAY)?)\b"
)
_NOISE_ABROAD = re.compile(
    r"(?<=\d)(?:ER|O|DEG|STE|DE|E)(?= [A-Z])|(?<=\d{4})R\b"
    r"|\b(?:DEL?|LE|AM|DEN|IL|EL|EM|OP|DNIA|ROKU?|R|UM|UHR|A|OM)\b"
)
"""As in "le 1er février", "1º de marzo de 1984" and "3 maja 1984 r."."""
PIECES = re.compile(r"\d+|[A-Z]+")
_LETTER = re.compile("[A-Z]")


def month_named(word: str) -> str:
    """The two digits of a month's name, or nothing."""
    if word in _MONTHS or len(word) < 3 or not word.isalpha():
        return _MONTHS.get(word, "")
    return f"{number:02}" if (number := month_numbers().get(word)) else ""


def pieces_abroad(plain: str) -> list[str]:
    """Without small words, and without the name of the day, which may look like a month's."""
    if not _LETTER.search(plain):
        return []
    pieces = PIECES.findall(_NOISE_ABROAD.sub(" ", plain))
    while len(pieces) > 3 and pieces[0] in weekday_names():
        del pieces[0]
    return pieces


def pieces_in_english(plain: str) -> list[str]:
    return PIECES.findall(_NOISE.sub(" ", plain))
