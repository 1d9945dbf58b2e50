"""Numbers, as plain decimals."""

import re
from collections.abc import Iterable
from decimal import Decimal
from functools import cache, partial
from statistics import mean
from typing import ClassVar, Literal

from stream_dq.fields.addresses.areas import country_code
from stream_dq.fields.addresses.matching import ON_BOTH_STREETS, SHARED_PLACE
from stream_dq.fields.base import FieldType, Standard
from stream_dq.fields.evidence import (
    ALL_BUT_SLIPS,
    FAINT,
    FAIR,
    GOOD,
    LIKELY,
    MOST,
    NEARLY_ALL,
    POSSIBLE,
    SOME,
    Evidence,
    Sample,
    is_valid,
    recognizes,
    share,
)
from stream_dq.fields.parsing.tables import built_in
from stream_dq.fields.roles import AT_ONE_ADDRESS, EVERY_PRESET, UNKNOWN_MEANING, AnyOf, Role, Row
from stream_dq.spec.fields import DecimalMark
from stream_dq.spec.model import Spec

_TO_ASCII = str.maketrans("０１２３４５６７８９．，＋－−￥％", "0123456789.,+--¥%")
_DRESSING = re.compile(r"[\s$€£¥%'’]|USD|EUR|GBP|PLN|ZŁ", re.I)
_POINT = re.compile(r"[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?|\.\d+)", re.ASCII)
_COMMA = re.compile(r"[+-]?(?:\d+,\d+|\d{1,3}(?:\.\d{3})+(?:,\d+)?)", re.ASCII)
_SCIENTIFIC = re.compile(r"[+-]?\d+(?:\.\d+)?[eE][+-]?\d\d?", re.ASCII)
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
_ABROAD = re.compile(r"[+-]?[\d.]+$|[(+-]?(?:[$£¥]|USD|GBP)[\s(+-]*\d+,", re.ASCII)
"""In any country, a bare 1.234 is how JSON writes a fraction, and $1,234 and £1,234 are English."""
_CLEAR_MAJORITY = 3
"""One mark needs so many times the other's evidence, so that a few typos decide nothing."""


@cache
def _comma_countries() -> frozenset[str]:
    return frozenset(built_in("decimal_comma.txt")[1].split())


def infer_decimal_mark(values: Iterable[str]) -> DecimalMark | None:
    """The mark of a column, if its values show it. A point is given only if it settles a doubt."""
    numbers = [_DRESSING.sub("", value.translate(_TO_ASCII)).strip("()") for value in values]
    ambiguous = list(filter(_AMBIGUOUS.fullmatch, numbers))
    points = commas = 0
    for number in numbers:
        if not _AMBIGUOUS.fullmatch(number) and ("." in number or "," in number):
            points += bool(_POINT.fullmatch(number))
            commas += bool(_COMMA.fullmatch(number)) and not _POINT.fullmatch(number)
    if not points and not commas and any(map(str.isdigit, numbers)):
        # Whoever writes 980 without decimals would not write 12.5 as 12.500.
        commas = sum(number[-4] == "." and number[-1] == "0" for number in ambiguous)
        points = sum(number[-4] == "," and number[-1] == "0" for number in ambiguous)
    if commas > _CLEAR_MAJORITY * points:
        return ","
    return "." if ambiguous and points > _CLEAR_MAJORITY * commas else None


class Number(FieldType, name="number"):
    matching: ClassVar[tuple[Role, ...]] = (
        Role(
            name="number",
            levels=(
                Row("exact", 0.85, 0.02, rarity=1),
                Row("difference <= 1", 0.05, 0.03),
                Row("percent <= 5", 0.03, 0.05),
            ),
            shared_by=UNKNOWN_MEANING,
            rank=54,
        ),
    )
    follows_source = True  # A system writes all its numbers in one way, wherever customers live.
    source_settings: ClassVar[tuple[str, ...]] = ("decimal_mark",)
    may_be_flag = True
    ordered_as: ClassVar[Literal["number", "time", "text"]] = "number"

    def __init__(self, spec: Spec, name: str) -> None:
        super().__init__(spec, name)
        country = country_code(self.field.country)
        self._writes_comma = self.follows_source and country in _comma_countries()
        if self.field.decimal_mark:
            self._writes_comma = self.field.decimal_mark == ","

    def parse(self, text: str) -> Standard:
        written = text.translate(_TO_ASCII)
        plain = _DRESSING.sub("", written)
        if plain.startswith("(") and plain.endswith(")"):
            plain = "-" + plain[1:-1]
        by_comma = self._writes_comma and _AMBIGUOUS.fullmatch(plain)
        if by_comma and not self.field.decimal_mark and _ABROAD.match(written):
            by_comma = False
        if not by_comma and (_POINT.fullmatch(plain) or _SCIENTIFIC.fullmatch(plain)):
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


class Amount(Number, name="amount"):
    """Money or a measure, which may change from one record to the next."""

    may_be_flag = False
    ordered_as = "text"  # So that a rule's constant may have a currency.
    matching = (
        Role(
            name="amount",
            levels=(Row("exact", 0.35, 0.05), Row("percent <= 20", 0.3, 0.2)),
            shared_by=dict.fromkeys(AT_ONE_ADDRESS, 0.3),
            rank=82,
        ),
    )


class _Bounded(Number):
    follows_source = False  # The range leaves only one way to read "1,984".
    source_settings = ()
    may_be_flag = False
    ordered_as = "text"
    least: ClassVar[int]
    most: ClassVar[int]

    def parse(self, text: str) -> Standard:
        standard = super().parse(text)
        if standard.reason or not self.least <= float(standard.value) <= self.most:
            return Standard("", (text,), reason=standard.reason or "out_of_range")
        return standard


class Age(_Bounded, name="age"):
    matching = (
        Role(
            name="age",
            # Two records of one person may be years apart.
            levels=(Row("difference <= 1", 0.7, 0.06), Row("difference <= 5", 0.22, 0.14)),
            rank=81,
        ),
    )
    least, most = 0, 130


class Year(_Bounded, name="year"):
    matching = (
        Role(
            name="year",
            levels=(Row("exact", 0.85, 0.05), Row("difference <= 1", 0.09, 0.08)),
            shared_by=dict.fromkeys(AT_ONE_ADDRESS, 0.3),
            rank=80,
        ),
    )
    least, most = 1000, 2200

    def parse(self, text: str) -> Standard:
        return super().parse(text.strip("()[].,; ") or text)


class _Degrees(_Bounded):
    identifies = "trait"
    is_compared = False  # One coordinate without the other says too little.

    def parse(self, text: str) -> Standard:
        # Degrees have no thousands, so a comma is the decimal mark.
        standard = super().parse(text.replace(",", ".").removesuffix("°"))
        # Geocoders write 0 where they found nothing.
        return self.missing() if standard.value == "0" else standard


class Latitude(_Degrees, name="latitude"):
    matching = (
        Role(
            name="location",
            paired_with="longitude",
            levels=(
                Row("km({longitude}) <= 0.05", 0.6, 2e-5),
                Row("km({longitude}) <= 0.5", 0.2, 5e-4),
                Row("km({longitude}) <= 5", 0.1, 0.01),
                Row("km({longitude}) <= 50", 0.05, 0.08),
            ),
            # Coordinates are mostly worked out from the address, and then only repeat it.
            unless=AnyOf([ON_BOTH_STREETS, "blank({longitude})"]),
            typical_keys=("first({value}, 5) + first({longitude}, 5)",),
            shared_by=SHARED_PLACE,
            presets=EVERY_PRESET,
            rank=35,
        ),
    )
    least, most = -90, 90


class Longitude(_Degrees, name="longitude"):
    matching = ()  # The latitude's role reads it.
    least, most = -180, 180


_PLAIN_NUMBER = (FAINT + FAIR) / 2
"""Any number is rather that than a category, but every more exact kind comes before it."""
_OLDEST = 115
_MEAN_AGES = (25, 65)
_FEWEST_AGES = 20
"""Without a header, ages are known by their mean, and by taking so many different values."""


@recognizes("number", "amount", "age", "year", "latitude", "longitude")
def _evidence(sample: Sample) -> Evidence:
    if not sample.has_digits or sample.like(r".{1,24}") < MOST:
        return {}
    found = {}
    years = sample.like(r"\W*(1[5-9]|20)\d\d(\.0)?\W*")
    if years >= MOST:
        found["year"] = LIKELY * years
    readings = sample.read("number")
    # A leading apostrophe is how a spreadsheet says that digits are no number.
    numbers = [float(n.value) for text, n in readings if is_valid(n) and text[0] != "'"]
    if not numbers or len(numbers) < NEARLY_ALL * len(readings):
        return found
    found["number"] = _PLAIN_NUMBER
    found["amount"] = GOOD if _are_amounts(sample) else POSSIBLE
    for kind, most in (("latitude", Latitude.most), ("longitude", Longitude.most)):
        if sample.share(partial(_is_degrees, most)) >= ALL_BUT_SLIPS:
            found[kind] = POSSIBLE
    return _small_numbers(numbers, sample) | found


def _are_amounts(sample: Sample) -> bool:
    """Money has a currency or cents, or else varies in length as no code does."""
    if sample.like(r".*([$€£¥]|[A-Z]|[.,]\d\d?$).*") >= SOME > sample.like(r"\d+\.0"):
        return True
    lengths = {len(value) for value in sample.counts if value.isdigit()}
    is_varied = len(lengths) > 2 and sample.like(r"\d{4,5}") < ALL_BUT_SLIPS
    return is_varied and max(lengths) in (5, 6) and not sample.is_counter


def _is_degrees(most: int, value: str) -> bool:
    try:
        return abs(float(value.replace(",", ".").removesuffix("°"))) <= most
    except ValueError:
        return False


def _small_numbers(numbers: list[float], sample: Sample) -> Evidence:
    """Ages, and the parts of a date."""
    whole = [number for number in numbers if number.is_integer() and 0 <= number < 1000]
    if len(whole) < NEARLY_ALL * len(numbers):
        return {}
    found = {}
    if share(whole, lambda number: number <= _OLDEST) >= ALL_BUT_SLIPS:
        is_spread = len(set(whole)) >= _FEWEST_AGES and not sample.is_counter
        is_adult = _MEAN_AGES[0] <= mean(whole) <= _MEAN_AGES[1]
        found["age"] = FAIR if is_spread and is_adult and max(whole) <= _OLDEST else POSSIBLE
    for kind, most in (("day", 31), ("month", 12), ("year", 99)):
        if sum(number <= most for number in whole) >= NEARLY_ALL * len(whole):
            found[kind] = POSSIBLE
    return found
