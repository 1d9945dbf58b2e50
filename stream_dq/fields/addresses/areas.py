"""Cities, states, postcodes and countries."""

import re
from functools import cache

from stream_dq.errors import SpecError
from stream_dq.fields.addresses.conventions import (
    CONTINENTAL,
    PARSED,
    SELF_EVIDENT,
    conventions,
    listed,
)
from stream_dq.fields.addresses.matching import CITY, COUNTRY, POSTCODE, STATE
from stream_dq.fields.base import PLACEHOLDER, FieldType, Standard, Words
from stream_dq.fields.parsing.phonetics import sound_codes
from stream_dq.fields.parsing.placeholders import NAMIBIA, Placeholders
from stream_dq.fields.parsing.tables import built_in, read_rows
from stream_dq.fields.parsing.text import fold, lost_digits, proper_case, squeeze, undo_spreadsheet
from stream_dq.fields.parsing.world import country_names
from stream_dq.fields.settings import basis_of

ZIP_STARTS_WITH_ZERO = frozenset(["CT", "MA", "ME", "NH", "NJ", "RI", "VT", "PR", "VI", "AE"])

_PREFIXED = re.compile(r"([A-Z]{1,2}) ?-? ?(\d{4}.*|\d\d-\d{3})")
_PREFIXES = {prefix: country for country, prefix in listed("prefix").items()}
_PREFIXES |= {country: country for country in CONTINENTAL}
_DISTINCTIVE = re.compile("|".join(f"(?P<{c}>{form})" for c, form in listed("distinctive").items()))

# The post's sorting office, and the districts of the three French cities that have them.
_CEDEX = re.compile(r" CEDEX(?: \d+)?$|(?:(?<=^PARIS)|(?<=^LYON)|(?<=^MARSEILLE)) \d\d?[A-Z]{0,3}$")
_WITH_DISTRICTS = ("PARIS", "LYON", "MARSEILLE")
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
    """The code for each of the names that commonly end an address."""
    rows = read_rows(built_in("countries.csv"), ["code", "names"])
    return {name: code for _, (code, names) in rows for name in names.split("|")}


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
    """The form for matching, in which "Saint Paul" equals "St. Paul"."""
    name = fold(text)
    if " " in name:
        if "CEDEX" in name or name.startswith(_WITH_DISTRICTS):
            name = _CEDEX.sub("", name)
        words = [_CITY_WORDS.get(word, word) for word in name.split()]
        if country not in CONTINENTAL:  # 's-Gravenhage is not in the south.
            words[0] = _CITY_STARTS.get(words[0], words[0])
        name = " ".join(words)
    return _CITY_NAMES.get(name, name)


def find_state(name: str, country: str) -> tuple[str, str] | None:
    """The code and the country of a folded name. WA is Australian only in Australia."""
    codes = states().get(name)
    if not codes:
        return None
    country = country if country in codes else next(iter(codes))
    return codes[country], country


def country_of_postcode(text: str) -> str:
    """The one country that has postcodes of this form or with this prefix, or nothing."""
    if not text or text.isdigit():
        return ""
    text = text.upper()
    prefixed = _PREFIXED.fullmatch(text)
    if prefixed and prefixed[1] in _PREFIXES:
        country = _PREFIXES[prefixed[1]]
        return country if fits_postcode(prefixed[2], country) else ""
    found = _DISTINCTIVE.fullmatch(text) or _DISTINCTIVE.fullmatch(squeeze(text))
    return str(found.lastgroup) if found else ""


def fits_postcode(text: str, country: str, *, pad: bool = False) -> bool:
    """Whether a postcode has the country's form. With `pad`, it may have lost leading zeros."""
    code = squeeze(undo_spreadsheet(text))
    return not conventions(country).postcode or bool(_written(code, country, pad=pad))


def _written(code: str, country: str, *, pad: bool) -> str:
    """A squeezed postcode as its country writes it, or nothing if it has another form."""
    own = conventions(country)
    prefixed = _PREFIXED.fullmatch(code)
    if prefixed and prefixed[1] in (country, own.prefix):
        code = prefixed[2]
    separator = re.search("[- ]", own.example)
    may_lack_zeros = pad and code.isdigit() and code[0] != "0"
    for _ in range(1 + own.lost_zeros * may_lack_zeros):
        if separator:
            tail = len(own.example) - separator.end()
            separated = code[:-tail] + separator[0] + code[-tail:]
            if re.fullmatch(own.postcode, separated):
                return separated
        if re.fullmatch(own.postcode, code):
            return code
        code = "0" + code
    return ""


def read_postcode(text: str, country: str, *, pad: bool = True, stated: bool = False) -> Standard:
    """With `pad`, it gets back its leading zeros. With `stated`, the country is sure."""
    plain = undo_spreadsheet(text)
    if lost_digits(plain):
        return Standard("", (text,), reason="lost_digits")
    code = squeeze(plain)
    if not code.strip("0") or (len(code) >= 5 and not code.strip("9")):
        return Standard("", ("",), reason=PLACEHOLDER)
    shown_by_form = country_of_postcode(plain)
    if shown_by_form in SELF_EVIDENT or (shown_by_form and country in PARSED and not stated):
        country = shown_by_form
    if country not in PARSED:
        return Standard(code, (plain.upper(),))
    written = _written(code, country, pad=pad)
    if not written:
        parts = {"country": country} if country in CONTINENTAL else {}
        return Standard(code, (plain.upper(),), parts, "bad_format")
    if country == "US":
        return Standard(written[:5], (written,), {"plus4": written[6:], "country": country})
    return Standard(written, (written,), {"country": country})


class City(Words, name="city"):
    identifies = "trait"
    matching = (CITY,)
    parts = ("name",)
    derived = sound_codes("name")

    def parse(self, text: str) -> Standard:
        name = city_name(text, self.field.country)
        return Standard(name, (proper_case(text),), {"name": name}) if name else self.missing()


class State(FieldType, name="state"):
    supports_by = "equality"
    identifies = "trait"
    matching = (STATE,)
    depends_on_country = True

    def parse(self, text: str) -> Standard:
        name = fold(text)
        if found := find_state(name, country_code(self.field.country)):
            return Standard(found[0], (found[0],))
        return Standard(name, (text,)) if name else self.missing()


class Country(FieldType, name="country"):
    supports_by = "equality"
    matching = (COUNTRY,)
    placeholders = Placeholders(real_words=(NAMIBIA,))

    def parse(self, text: str) -> Standard:
        if code := known_country(text):
            return Standard(code, (code,))
        name = fold(text)
        return Standard(name, (text,), reason="bad_format") if name else self.missing()


class Postcode(FieldType, name="postcode"):
    supports_by = "equality"
    identifies = "contact"
    matching = (POSTCODE,)
    depends_on_country = weighs_country_basis = True
    parts = ("plus4", "country")

    def parse(self, text: str) -> Standard:
        stated = basis_of(self.field) == "column"
        return read_postcode(text, country_code(self.field.country), stated=stated)
