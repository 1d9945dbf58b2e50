"""Dates. A partial date keeps its precision, and nothing is ever filled in from today."""

import re
from calendar import isleap
from datetime import date, timedelta
from typing import ClassVar

from stream_dq.fields.base import FieldType, Shortcut, Standard
from stream_dq.fields.day_order import is_year_first, puts_day_first
from stream_dq.fields.evidence import (
    LIKELY,
    MOST,
    NEARLY_ALL,
    POSSIBLE,
    PROOF,
    SOME,
    Evidence,
    Sample,
    is_valid,
    recognizes,
)
from stream_dq.fields.parsing.placeholders import Placeholders
from stream_dq.fields.parsing.text import fold, to_ascii, undo_spreadsheet
from stream_dq.fields.parsing.world import month_numbers, weekday_names
from stream_dq.fields.roles import Role, Row
from stream_dq.remembering import remembered
from stream_dq.spec.fields import Field
from stream_dq.spec.flags import says
from stream_dq.spec.model import Spec
from stream_dq.spec.survivorship import WrittenRule

_DAYS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)

_PLACEHOLDERS = {
    *("1900-01-01", "1900-01-00", "1899-12-30", "1899-12-31", "1753-01-01", "1601-01-01"),
    *("0001-01-01", "1111-11-11", "2999-12-31", "4712-12-31"),
}
"""Forms' defaults, and what spreadsheets and databases show for zero or for "never"."""

EPOCH, NEW_YEAR, APPLES_YEAR = "1970-01-01", "*-01-01", "1604-*"
"""Stand-ins, which unlike placeholders may be true. So they are shown, but the part that stands in
is not compared. A count of zero becomes the first, as does MySQL's 0000-00-00 in Debezium.
Registers write the second if they know only the year of birth, and Apple's contacts write the
third if they know all but the year."""
ZERO_DATE = "zero_date"
NO_YEAR = "no_year"

_FIRST_YEAR = 1930
_FIRST_BIRTH_YEAR = 1928
"""Where the hundred two-digit years start, unless the spec says. Those of births must not reach
into the future, and no standard form may read a clock, so they end with this version's year."""
_LONGEST_RANGE = 15
"""In years. A wider guess at a date says next to nothing."""
_LONGEST_UNCERTAIN = 120
"""In characters: room for the form for matching of the longest range."""
OR = " OR "
"""In a form for matching, it stands between the dates of which one is meant."""

_ROUGHLY = re.compile(
    r"(?:CIRCA|CA?|ABOUT|ABT|APPROX(?:IMATELY)?|AROUND|EST(?:IMATED)?|VERS|ETWA|HACIA)(?![A-Z])"
    r"[. ]*(.+)|(.+?) ?(?:\(?\?\)?|\((?:CIRCA|APPROX|EST)[A-Z.]*\))"
)
_RANGE = re.compile(
    r"(?:(?:BETWEEN|BET\.?) (.+) AND (.+))|(?:FROM )?(.+) (?:TO|BIS|-) (.+)|(\d{4}) ?-+ ?(\d{4})"
)
_BETWEEN_DATES = re.compile(
    r" ?[;|] ?| (?:OR|ODER|OU|AND|&|/) |(?:(?<=\d{4})|(?<=\d{4}-\d\d-\d\d)), ?"
    r"|(?<=^\d{4})/(?=\d{4}$)|(?<=\d{4}-\d\d-\d\d)[ /](?=\d{4}-)|(?<=\d{4}) (?=\d\d?[/.]\d)"
)
_WITHOUT_YEAR = re.compile(r"--?(\d\d)-(\d\d)")
"""As a vCard writes a birthday, and as its form for matching is."""

_ISO = re.compile(r"(\d{4})-(\d\d)-(\d\d)(?:Z|[-+]\d\d:\d\d)?")
_TIME = re.compile(
    r"(?:(?<=\d)T|,? (?:AT )?)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[AP]\.?M\.?)?"
    r"(?: ?(?:Z|UTC|GMT|[A-Z][SD]T)\b|Z)?(?: ?[+-]\d\d:?(?:\d\d)?\b)?|(?<=\d{8})T\d{4,6}Z?"
)
_STRAY = re.compile(r"[|#?*@$%&!]")
_MISTYPED_YEAR_FIRST = re.compile(r"([\dA-Z|]{4})[-/.]?([\dA-Z|]{2})[-/.]?([\dA-Z|]{2})")
_MISTYPED_YEAR_LAST = re.compile(r"([\dA-Z|]{2})[-/.]([\dA-Z|]{2})[-/.]([\dA-Z|]{4})")
_SERIAL = re.compile(r"([1-6]\d{4})(?:[.,]\d+)?")
_SERIAL_PLACEHOLDERS = ("0", "1", "2", "2958465")
_SERIAL_ZERO = date(1899, 12, 30)
"""A spreadsheet counts days from here, and the time of day is the fraction."""

_AFTER_YEAR = re.compile(r"[-/.]\d\d?[-/.]\d\d?")
_BEFORE_YEAR = re.compile(r"(?:\d\d?|[A-Za-z]{3,9})[-/. ](?:\d\d?|[A-Za-z]{3,9}),?[-/. ]")
_USUAL_YEARS = frozenset(map(str, range(1901, 2100)))

_Pieces = tuple[str, str, str]
"""Year, month and day; the last two may be empty."""


def is_birth_date(name: str, field: Field) -> bool:
    return says("birth", name, *field.column_names(name))


def usual_stand_ins(is_birth: bool) -> tuple[str, ...]:
    return (EPOCH, NEW_YEAR, APPLES_YEAR) if is_birth else (EPOCH,)


class Date(FieldType, name="date"):
    identifies = "trait"
    matching = (
        Role(
            name="date",
            levels=(
                Row("exact", 0.88, 5e-5, rarity=1),
                Row("day_month_swapped", 0.02, 2e-5),
                # Only bare years have a difference. One digit is a quarter of all that they say.
                Row("edits <= 1 and difference > 1", 0.0005, 0.005),
                Row("edits <= 1", 0.05, 0.001, rarity=0.5),
                Row("partial", 0.01, 0.001),
                Row("partial_slip", 0.001, 0.001),
                Row("days <= 31", 0.01, 0.003),
                Row("edits <= 2", 0.015, 0.02),
                Row("days <= 400", 0.007, 0.03),
            ),
            loose_keys=("{value}",),
            key_pieces=("{value}", "first({value}, 4)"),
            shared_by={"household": 0.03},  # Twins.
            rank=50,
        ),
    )
    parts = ("year", "month", "day")
    role_names: ClassVar = {
        "year": "yyyy yr birthyear yearofbirth dobyear yob",
        "month": "mm mon birthmonth monthofbirth dobmonth",
        "day": "dd birthday dayofbirth dobday",
    }
    placeholders = Placeholders("contact")
    depends_on_country = True
    source_settings = ("day_first",)
    survives_whole = True
    ordered_as = "time"

    @classmethod
    def default_rules(cls, name: str, field: Field) -> tuple[WrittenRule, ...]:
        if field.several:
            return ()
        if is_birth_date(name, field):
            return ("most_precise",)
        column, *more = field.column_names(name)
        return ("minimum",) if says("created", name, column) and not more else ()

    @classmethod
    def is_lasting(cls, name: str, field: Field) -> bool:
        return is_birth_date(name, field)

    def __init__(self, spec: Spec, name: str) -> None:
        super().__init__(spec, name)
        self._day_first = self.field.day_first
        if self._day_first is None:
            self._day_first = puts_day_first(self.field.country)
        is_birth = is_birth_date(name, self.field)
        self._first_year = self.field.first_year or (_FIRST_BIRTH_YEAR if is_birth else _FIRST_YEAR)
        stand_ins = self.field.stand_ins
        self._stand_ins = frozenset(usual_stand_ins(is_birth) if stand_ins is None else stand_ins)

    def shortcut(self) -> Shortcut:
        stand_ins, last_year = self._stand_ins, str(self.field.last_year or 9999)
        years = {
            year for year in _USUAL_YEARS if year <= last_year and f"{year}-*" not in stand_ins
        }

        @remembered(8192)
        def month_and_day(rest: str) -> tuple[str, str] | None:
            """A day that exists in a common year exists in all, so one reading serves them all."""
            if _AFTER_YEAR.fullmatch(rest):
                found = self.parse("2001" + rest)
            elif _BEFORE_YEAR.fullmatch(rest):
                found = self.parse(rest + "2001")
            else:
                return None
            is_whole = not found.reason and len(found.value) == len("2001-01-01")
            return (found.parts["month"], found.parts["day"]) if is_whole else None

        def read(text: str) -> tuple[str, ...] | None:
            if (year := text[:4]) in years and text[4:5] in "-/.":
                found = month_and_day(text[4:])
            elif (year := text[-4:]) in years and text[0] not in "-/.":
                found = month_and_day(text[:-4])
            else:
                return None
            if found is None:
                return None
            month, day = found
            value = f"{year}-{month}-{day}"
            return None if value in stand_ins else (value, year, month, day, value)

        return Shortcut(self.parts, read)

    def parse(self, text: str) -> Standard:
        plain = to_ascii(text).upper()
        if iso := _ISO.fullmatch(plain):
            return self._check((iso[1], iso[2], iso[3]), text)
        plain = undo_spreadsheet(plain)
        if plain in _SERIAL_PLACEHOLDERS:
            return self.missing()
        if serial := _SERIAL.fullmatch(plain):
            return self.parse(str(_SERIAL_ZERO + timedelta(int(serial[1]))))
        if ":" in plain or "T" in plain:
            plain = _TIME.sub(" ", plain)
        pieces = PIECES.findall(plain)
        digits = "".join(pieces)
        if len(digits) >= (4 if digits[:1] in "09" else 7) and not digits.strip(digits[0]):
            return self.missing()
        if _STRAY.search(plain):
            return self._unreadable(text, plain)
        found = self._arrange(pieces) or self._arrange(pieces_in_english(plain))
        found = found or self._arrange(pieces_abroad(plain))
        return self._check(found, text) if found else self._unreadable(text, plain)

    def parse_columns(self, texts: list[str]) -> Standard:
        if not all(self.roles):
            return super().parse_columns([undo_spreadsheet(text) for text in texts])
        given = {r: fold(undo_spreadsheet(t)) for r, t in zip(self.roles, texts, strict=True)}
        year, month, day = (given.get(part, "") for part in self.parts)
        month = month_named(month) or month
        if not year and (month + day).isdigit():
            # A birthday takes the form that the whole date would end in. Less says too little.
            birthday = f"-{month:0>2}-{day:0>2}" if month and day else ""
            return Standard(birthday, tuple(texts), reason=NO_YEAR)
        found = self._pad(year, month, day if month else "")
        text = " ".join(filter(None, texts))
        standard = self._check(found, text) if found else self._unreadable(text, "")
        if not standard.value and standard.reason != ZERO_DATE:
            return self.missing()
        parts = {} if standard.reason else standard.parts
        standard.shown = tuple(parts.get(r, t) for r, t in zip(self.roles, texts, strict=True))
        return standard

    def _arrange(self, pieces: list[str]) -> _Pieces | None:
        """Tell which piece is which."""
        for place, piece in enumerate(pieces):
            if month := month_named(piece):
                return self._around_month(month, pieces[:place] + pieces[place + 1 :])
        match pieces:
            case [day, month, year] if month in ROMAN_MONTHS and len(year) == 4:
                return self._pad(year, ROMAN_MONTHS[month], day)
            case [year, month, day] if len(year) == 4:
                return self._pad(year, month, day)
            case [first, second, year]:
                return self._order(first, second, year)
            case [year, month] if len(year) == 4:
                return self._pad(year, month, "")
            case [month, year] if len(year) == 4:
                return self._pad(year, month, "")
            case [digits] if digits.isdigit():
                return self._cut(digits)
        return None

    def _around_month(self, month: str, numbers: list[str]) -> _Pieces | None:
        match numbers:
            case [year, day] if len(year) == 4:
                return self._pad(year, month, day)
            case [day, year]:
                return self._pad(year, month, day)
            case [both] if len(both) >= 4 and both.isdigit():
                return self._pad(both[-4:], month, both[:-4])
            case [year] if len(year) == 2 and year > "31":
                return self._pad(year, month, "")
        return None

    def _cut(self, digits: str) -> _Pieces | None:
        """Digits without separators. Seven of them have lost a leading zero."""
        if len(digits) in (12, 14) and is_year_first(digits[:8]):
            digits = digits[:8]
        if len(digits) in (7, 8):
            year_last = digits[-4:-2] in ("17", "18", "19", "20", "99", "00")
            if len(digits) == 8 and (is_year_first(digits) or not year_last):
                return digits[:4], digits[4:6], digits[6:]
            if len(digits) == 8 and digits[:2] in ("19", "20") and digits[2:4] > "12":
                return digits[:4], digits[4:6], digits[6:]
            return self._order(digits[:-6], digits[-6:-4], digits[-4:]) if year_last else None
        if len(digits) == 6:
            if is_year_first(digits + "01"):
                return digits[:4], digits[4:], ""
            return self._order(digits[:2], digits[2:4], digits[4:])
        return (digits, "", "") if len(digits) == 4 else None

    def _order(self, first: str, second: str, year: str) -> _Pieces | None:
        first, second = first.zfill(2), second.zfill(2)
        day_first = self._day_first
        if self.field.day_first is None and min(first, second) <= "12" < max(first, second) <= "31":
            day_first = first > second
        return self._pad(year, second, first) if day_first else self._pad(year, first, second)

    def _pad(self, year: str, month: str, day: str) -> _Pieces | None:
        if len(year) not in (2, 4) or len(month) > 2 or len(day) > 2:
            return None
        if not (year + month + day).isdigit():
            return None
        if len(year) == 2:
            start = self._first_year
            year = str(start + (int(year) - start) % 100)
        return year, month and month.zfill(2), day and day.zfill(2)

    def _check(self, pieces: _Pieces, text: str) -> Standard:
        year, month, day = pieces
        value = f"{year}-{month}-{day}".rstrip("-")
        if value in _PLACEHOLDERS or year in ("0000", "9999"):
            return self.missing()
        if len(value) == 10 and not value.strip(value[0] + "-"):
            return self.missing()
        parts = {"year": year, "month": month, "day": day}
        if reason := _fault(int(year), month, day):
            return Standard(value, (text,), parts, reason)
        if value in self._stand_ins:
            return Standard("", (value,), reason=ZERO_DATE)
        if day and f"{year}-*" in self._stand_ins:
            return Standard(f"-{month}-{day}", (value,), parts | {"year": ""}, NO_YEAR)
        if self.field.last_year and int(year) > self.field.last_year:
            reason = "in_future"
        if f"*-{month}-{day}" in self._stand_ins:
            return Standard(year, (value,), parts, reason)
        return Standard(value, (value,), parts, reason)

    def _uncertain(self, text: str, plain: str) -> Standard | None:
        """Such as "circa 1958", "1960 to 1962" or two dates. It is shown as it was typed."""
        is_range = False
        if found := _RANGE.fullmatch(plain):
            pieces, is_range = list(filter(None, found.groups())), True
        elif _BETWEEN_DATES.search(plain):
            pieces = list(filter(None, _BETWEEN_DATES.split(plain)))
        elif found := _ROUGHLY.fullmatch(plain):
            pieces = [found[1] or found[2]]
        else:
            return None
        # Bare digits are a date only when they stand alone, or are a year.
        if not pieces or any(piece.isdigit() and len(piece) != 4 for piece in pieces):
            return None
        dates = list(map(self.parse, pieces))
        if any(each.reason for each in dates):
            return None
        values = sorted({value for each in dates for value in each.value.split(OR)})
        if is_range:
            years = range(int(values[0][:4]), int(values[-1][:4]) + 1)
            if len(years) > _LONGEST_RANGE:
                return None
            values = list(map(str, years))
        parts = dict(zip(self.parts, values[0].split("-"), strict=False))
        return Standard(OR.join(values), (text,), dict.fromkeys(self.parts, "") | parts)

    def _unreadable(self, text: str, plain: str) -> Standard:
        if len(plain) <= _LONGEST_UNCERTAIN and (uncertain := self._uncertain(text, plain)):
            return uncertain
        if birthday := _WITHOUT_YEAR.fullmatch(plain):
            return Standard(f"-{birthday[1]}-{birthday[2]}", (text,), reason=NO_YEAR)
        if pieces := self._mistyped(plain):
            parts = dict(zip(self.parts, pieces, strict=True))
            return Standard("-".join(pieces), (text,), parts, "bad_format")
        value = fold(text)
        if value and value != text:
            value = self.parse(value).value
        return Standard(value, (text,), reason="bad_format") if value else self.missing()

    def _mistyped(self, plain: str) -> _Pieces | None:
        """A date with one or two letters where digits belong, as scanning leaves them."""
        if sum(map(str.isdigit, plain)) not in (6, 7):
            return None
        if found := _MISTYPED_YEAR_FIRST.fullmatch(plain):
            return found[1], found[2], found[3]
        if found := _MISTYPED_YEAR_LAST.fullmatch(plain):
            first, second, year = found.groups()
            return (year, second, first) if self._day_first else (year, first, second)
        return None


def _fault(year: int, month: str, day: str) -> str:
    if month and not "01" <= month <= "12":
        return "bad_month"
    if day and not 1 <= int(day) <= _DAYS[int(month) - 1]:
        return "bad_day"
    if day == "29" and month == "02" and not isleap(year):
        return "bad_day"
    return "" if 1000 <= year <= 2999 else "bad_year"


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


@recognizes("date")
def _evidence(sample: Sample) -> Evidence:
    if not sample.has_digits:
        return {"month": POSSIBLE} if sample.share(_is_month) >= NEARLY_ALL else {}
    if sample.like(r".{4,45}") < MOST:
        return {}
    readings = sample.read("date")
    days = [undo_spreadsheet(text) for text, day in readings if _is_a_day(text, day)]
    # The parser also reads bare digits, such as a spreadsheet's 29221, but most codes are such.
    written = sum(not re.fullmatch(r"\d+([.,]\d+)?", text) for text in days)
    compact = sum(_is_compact(text, day) for text, day in readings)
    if readings and written >= SOME * len(readings):
        return {"date": PROOF * (written + compact) / len(readings)}
    if readings and compact >= NEARLY_ALL * len(readings):
        return {"date": LIKELY}
    return {"date": POSSIBLE}


def _is_a_day(text: str, day: Standard) -> bool:
    """It may be mistyped, but it is no time of day."""
    return bool(day.parts.get("day")) and ":" not in text[:3]


def _is_month(value: str) -> bool:
    return len(value) < 12 and bool(month_named(fold(value)))


def _is_compact(text: str, day: Standard) -> bool:
    """Whether eight digits make a date in a century that records have."""
    return len(text) == 8 and text.isdigit() and is_valid(day) and "1600" <= day.value < "2100"
