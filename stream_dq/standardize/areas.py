"""Cities, states, postcodes and countries."""

import re
from functools import cache

from stream_dq.errors import SpecError
from stream_dq.standardize.base import FieldType, Standard
from stream_dq.standardize.phonetics import sound_codes
from stream_dq.standardize.tables import built_in, read_rows
from stream_dq.standardize.text import fold, lost_digits, proper_case, squeeze, undo_spreadsheet

_POSTCODES = {
    "US": re.compile(r"(\d{5})(\d{4})?"),
    "GB": re.compile(r"([A-Z]{1,2}\d[A-Z\d]?)(\d[A-Z]{2})"),
    "CA": re.compile(r"([A-Z]\d[A-Z])(\d[A-Z]\d)"),
    "AU": re.compile(r"(\d{4})()"),
}
KNOWN_COUNTRIES = frozenset(_POSTCODES)
"""Those whose addresses are parsed; the others' are only normalized."""
ZIP_STARTS_WITH_ZERO = frozenset(["CT", "MA", "ME", "NH", "NJ", "RI", "VT", "PR", "VI", "AE"])

_CITY_WORDS = {"SAINT": "ST", "SAINTE": "STE", "FT": "FORT", "MT": "MOUNT", "HTS": "HEIGHTS"}
_CITY_WORDS |= {"SPGS": "SPRINGS", "BCH": "BEACH", "TWP": "TOWNSHIP", "JCT": "JUNCTION"}
_CITY_STARTS = {"N": "NORTH", "S": "SOUTH", "E": "EAST", "W": "WEST"}
_CITY_NAMES = {"NYC": "NEW YORK", "NEW YORK CITY": "NEW YORK"}


@cache
def states() -> dict[str, dict[str, str]]:
    """For each spelling of a state, its code in each country that has it."""
    found: dict[str, dict[str, str]] = {}
    for _, (country, code, names) in read_rows(
        built_in("states.csv"), ["country", "code", "names"]
    ):
        for name in filter(None, [code, *names.split("|")]):
            found.setdefault(name, {})[country] = code
    return found


@cache
def countries() -> dict[str, str]:
    rows = read_rows(built_in("countries.csv"), ["code", "names"])
    return {name: code for _, (code, names) in rows for name in names.split("|")}


@cache
def british_counties() -> frozenset[str]:
    return frozenset(built_in("counties.txt")[1].splitlines())


def country_code(text: str) -> str:
    name = fold(text)
    return countries().get(name, name)


def checked_country(text: str) -> str:
    """The code for a country that a spec names."""
    code = country_code(text)
    if len(code) != 2 or not code.isalpha():
        raise SpecError(f'"{text}" is not a country. Write a two-letter code such as US or GB.')
    return code


def city_name(text: str) -> str:
    name = fold(text)
    if " " in name:
        first, *rest = (_CITY_WORDS.get(word, word) for word in name.split())
        name = " ".join([_CITY_STARTS.get(first, first), *rest])
    return _CITY_NAMES.get(name, name)


def find_state(name: str, country: str) -> tuple[str, str] | None:
    """The code and the country of a folded name. WA is Australian only in Australia."""
    codes = states().get(name)
    if not codes:
        return None
    country = country if country in codes else next(iter(codes))
    return codes[country], country


def find_postcode(code: str, country: str) -> tuple[str, str, str] | None:
    """The postcode, its ZIP+4 and its country, if squeezed text has a known shape."""
    for candidate in (country, "GB", "CA"):
        if candidate in _POSTCODES and (found := _POSTCODES[candidate].fullmatch(code)):
            if candidate in ("GB", "CA"):
                return f"{found[1]} {found[2]}", "", candidate
            return found[1], found[2] or "", candidate
    return None


def read_postcode(text: str, country: str, *, pad: bool) -> Standard:
    """With `pad`, give back the leading zeros that a spreadsheet takes from a ZIP code."""
    plain = undo_spreadsheet(text)
    if lost_digits(plain):
        return Standard("", (text,), reason="lost_digits")
    code = squeeze(plain)
    if not code.strip("0") or (len(code) >= 5 and not code.strip("9")):
        return Standard("", ("",), reason="placeholder")
    if code.isdigit() and code[0] != "0":
        if country == "US" and pad and len(code) in (3, 4, 7, 8):
            code = code.zfill(5 if len(code) < 5 else 9)
        elif country == "AU" and len(code) == 3:
            code = "0" + code
    if found := find_postcode(code, country):
        postcode, plus4, country = found
        shown = f"{postcode}-{plus4}" if plus4 else postcode
        return Standard(postcode, (shown,), {"plus4": plus4, "country": country})
    return Standard(code, (plain.upper(),), reason="bad_format" if country in _POSTCODES else "")


class City(FieldType):
    parts = ("name",)
    derived = sound_codes("name")

    def parse(self, text: str) -> Standard:
        name = city_name(text)
        return Standard(name, (proper_case(text),), {"name": name}) if name else self.missing()


class State(FieldType):
    def parse(self, text: str) -> Standard:
        name = fold(text)
        if found := find_state(name, country_code(self.field.country)):
            return Standard(found[0], (found[0],))
        return Standard(name, (text,)) if name else self.missing()


class Postcode(FieldType):
    parts = ("plus4", "country")

    def parse(self, text: str) -> Standard:
        return read_postcode(text, country_code(self.field.country), pad=True)
