"""Cities, states, postcodes and countries."""

import re
from functools import cache

from stream_dq.errors import SpecError
from stream_dq.fields.addresses.matching import CITY, COUNTRY, POSTCODE, STATE
from stream_dq.fields.base import FieldType, Standard, Words
from stream_dq.fields.parsing.phonetics import sound_codes
from stream_dq.fields.parsing.tables import built_in, read_rows
from stream_dq.fields.parsing.text import fold, lost_digits, proper_case, squeeze, undo_spreadsheet
from stream_dq.fields.parsing.world import CONTINENTAL, country_names, postcode_form
from stream_dq.fields.settings import basis_of

_POSTCODES = {
    "US": re.compile(r"(\d{5})(\d{4})?"),
    "GB": re.compile(r"([A-Z]{1,2}\d[A-Z\d]?)(\d[A-Z]{2})"),
    "CA": re.compile(r"([A-Z]\d[A-Z])(\d[A-Z]\d)"),
    "AU": re.compile(r"(\d{4})()"),
}
KNOWN_COUNTRIES = frozenset(_POSTCODES)
"""Those whose addresses are read by the rules for English."""
ZIP_STARTS_WITH_ZERO = frozenset(["CT", "MA", "ME", "NH", "NJ", "RI", "VT", "PR", "VI", "AE"])

_LEADING_ZERO = frozenset(["DE", "FR", "ES", "IT", "PL", "BR"])
_PREFIXED = re.compile(r"([A-Z]{1,2}) ?-? ?(\d{4}.*|\d\d-\d{3})")
_PREFIXES = {"D": "DE", "A": "AT", "F": "FR", "B": "BE", "E": "ES", "I": "IT", "P": "PT", "L": "LU"}
_PREFIXES |= {country: country for country in CONTINENTAL}
_TELLING_FORMS = {
    "NL": re.compile(r"[1-9]\d{3} ?[A-Z]{2}"),
    "PL": re.compile(r"\d\d-\d{3}"),
    "PT": re.compile(r"\d{4}-\d{3}"),
    "BR": re.compile(r"\d\d\.?\d{3}-\d{3}"),
}
"""As they must be typed to be no other country's."""

_CEDEX = re.compile(r" CEDEX(?: \d+)?$|(?:(?<=^PARIS)|(?<=^LYON)|(?<=^MARSEILLE)) \d\d?[A-Z]{0,3}$")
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
    """The two-letter code, or the folded text if it names no country."""
    return known_country(text) or fold(text)


def known_country(text: str) -> str:
    """The code for a country's name or ISO code, or nothing."""
    name = fold(text)
    return name and (countries().get(name) or _PREFIXES.get(name) or country_names().get(name, ""))


def country_name(code: str) -> str:
    """The first name that the table gives a country, if it lists it."""
    return next((name for name, own in countries().items() if own == code), "")


def checked_country(text: str) -> str:
    """The code for a country that a spec names."""
    code = country_code(text)
    if len(code) != 2 or not code.isalpha():
        raise SpecError(f'"{text}" is not a country. Write a two-letter code such as US or GB.')
    return code


def city_name(text: str, country: str = "") -> str:
    name = fold(text)
    if " " in name:
        first, *rest = (_CITY_WORDS.get(word, word) for word in _CEDEX.sub("", name).split())
        name = " ".join(
            [first if country in CONTINENTAL else _CITY_STARTS.get(first, first), *rest]
        )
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


def country_of_postcode(text: str) -> str:
    """The one country that has postcodes of this form or with this prefix, or nothing."""
    if not text or text.isdigit():
        return ""
    text = text.upper()
    if found := find_postcode(squeeze(text), ""):
        return found[2]
    if (prefixed := _PREFIXED.fullmatch(text)) and (country := _PREFIXES.get(prefixed[1])):
        return country if fits_postcode(prefixed[2], country) else ""
    return next((country for country, form in _TELLING_FORMS.items() if form.fullmatch(text)), "")


def fits_postcode(text: str, country: str, *, pad: bool = False) -> bool:
    """Whether a postcode has the country's form. With `pad`, it may have lost leading zeros."""
    if country in _POSTCODES:
        code = squeeze(undo_spreadsheet(text))
        code = code.zfill(5) if pad and country == "US" else code
        return _POSTCODES[country].fullmatch(code) is not None
    form = postcode_form(country)
    return not form or form.pattern.fullmatch(_written(text, country, pad=pad)) is not None


def _written(text: str, country: str, *, pad: bool) -> str:
    """A postcode as its country writes it, without a prefix."""
    code = squeeze(undo_spreadsheet(text))
    form = postcode_form(country)
    if not form:
        return code
    prefixed = _PREFIXED.fullmatch(code)
    if prefixed and _PREFIXES.get(prefixed[1], prefixed[1]) == country:
        code = prefixed[2]
    example = squeeze(form.example)
    if pad and code.isdigit() and len(code) + 1 == len(example) and country in _LEADING_ZERO:
        code = code if code[0] == "0" else "0" + code
    if len(code) != len(example) or code.isdigit() != example.isdigit():
        return code
    letters = iter(code)
    return "".join([next(letters) if each.isalnum() else each for each in form.example])


def read_postcode(text: str, country: str, *, pad: bool, stated: bool = False) -> Standard:
    """With `pad`, a ZIP code gets back its leading zeros. With `stated`, the country is sure."""
    plain = undo_spreadsheet(text)
    if lost_digits(plain):
        return Standard("", (text,), reason="lost_digits")
    code = squeeze(plain)
    if not code.strip("0") or (len(code) >= 5 and not code.strip("9")):
        return Standard("", ("",), reason="placeholder")
    if country in KNOWN_COUNTRIES or country in CONTINENTAL:
        country = (
            country
            if stated
            else country_of_postcode(plain) or country_of_postcode(code) or country
        )
    if country in CONTINENTAL and not find_postcode(code, ""):
        code = _written(plain, country, pad=True)
        if country == "IT" and len(code) < 4 and code.isdigit():
            code = code.zfill(5)  # Rome's start with two zeros.
        reason = "" if fits_postcode(code, country) else "bad_format"
        return Standard(code, (plain.upper() if reason else code,), {"country": country}, reason)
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


class City(Words, name="city"):
    identifies = "trait"
    matching = (CITY,)
    parts = ("name",)
    derived = sound_codes("name")

    def parse(self, text: str) -> Standard:
        name = city_name(text, self.field.country)
        return Standard(name, (proper_case(text),), {"name": name}) if name else self.missing()


class State(FieldType, name="state"):
    identifies = "trait"
    matching = (STATE,)

    def parse(self, text: str) -> Standard:
        name = fold(text)
        if found := find_state(name, country_code(self.field.country)):
            return Standard(found[0], (found[0],))
        return Standard(name, (text,)) if name else self.missing()


class Country(FieldType, name="country"):
    matching = (COUNTRY,)

    def parse(self, text: str) -> Standard:
        if code := known_country(text):
            return Standard(code, (code,))
        name = fold(text)
        return Standard(name, (text,), reason="bad_format") if name else self.missing()


class Postcode(FieldType, name="postcode"):
    identifies = "contact"
    matching = (POSTCODE,)
    parts = ("plus4", "country")

    def parse(self, text: str) -> Standard:
        stated = basis_of(self.field) == "column"
        return read_postcode(text, country_code(self.field.country), pad=True, stated=stated)
