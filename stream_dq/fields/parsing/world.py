"""What libraries know of the world's countries. Each is loaded when it is first needed."""

import re
import tomllib
from functools import cache, lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple

from stream_dq.fields.parsing.tables import built_in
from stream_dq.fields.parsing.text import fold

ADDRESS_TABLES = tomllib.loads(built_in("address_countries.toml")[1])
LANGUAGES: tuple[str, ...] = tuple(code for code in ADDRESS_TABLES["languages"] if code != "en")
"""The languages that are read besides English."""

_NO_COUNTRIES = {"EU", "EZ", "UN", "QO", "XA", "XB", "ZZ"}


class PostcodeForm(NamedTuple):
    pattern: re.Pattern[str]
    example: str


@cache
def country_names() -> dict[str, str]:
    """The two-letter code for each folded name in these languages, and for each ISO code."""
    from babel import Locale
    from babel.core import get_global

    names = {
        fold(name): code
        for language in (*LANGUAGES, "en")
        for code, name in Locale(language).territories.items()
        if code.isalpha() and code not in _NO_COUNTRIES
    }
    codes = {code: code for code in names.values()}
    aliases = get_global("territory_aliases").items()
    longer = {name: to[0] for name, to in aliases if name.isalpha() and len(to) == 1}
    return (
        {name: code for name, code in longer.items() if len(name) == 3 and code in codes}
        | names
        | codes
        | {"HOLLAND": "NL"}
    )


@lru_cache(512)
def languages_of(country: str) -> tuple[str, ...]:
    from babel.languages import get_official_languages

    return get_official_languages(country, de_facto=True)


@cache
def month_numbers() -> dict[str, int]:
    """Folded month names, also abbreviated and in the genitive. Any ambiguous start is left out."""
    from babel import Locale

    found: dict[str, set[int]] = {}
    for language in (*LANGUAGES, "de_AT"):
        for widths in Locale.parse(language).months.values():
            for number, name in [*widths["wide"].items(), *widths["abbreviated"].items()]:
                for spelling in (fold(name), fold(name.replace("ä", "ae"))):
                    for length in range(3, len(spelling) + 1):
                        found.setdefault(spelling[:length], set()).add(number)
    return {name: min(numbers) for name, numbers in found.items() if len(numbers) == 1} | {"MRZ": 3}


@cache
def weekday_names() -> frozenset[str]:
    """The folded words of the days' names, also abbreviated."""
    from babel import Locale

    widths = [Locale(language).days["format"] for language in LANGUAGES]
    names = (
        name
        for days in widths
        for width in ("wide", "abbreviated")
        for name in days[width].values()
    )
    return frozenset(word for name in names for word in fold(name).split())


@lru_cache(512)
def postcode_form(country: str) -> PostcodeForm | None:
    rules = _address_rules(country)
    if "zip" not in rules:
        return None
    return PostcodeForm(re.compile(rules["zip"], re.ASCII), rules.get("zipex", "").split(",")[0])


class Province(NamedTuple):
    code: str
    postcodes: re.Pattern[str]
    """How its postcodes start."""


@lru_cache(512)
def provinces(country: str) -> dict[str, Province]:
    """A country's states or provinces, by their folded codes and names."""
    rules = _address_rules(country)
    columns = [rules.get(key, "").split("~") for key in ("sub_keys", "sub_names", "sub_zips")]
    found = {}
    for code, name, start in zip_longest(*columns, fillvalue=""):
        for spelling in filter(None, (code, name)):
            found[fold(spelling)] = Province(fold(code), re.compile(start))
    return found


def address_layout(country: str) -> str:
    """The order that its post asks for, in which %C is the city and %Z the postcode."""
    return str(_address_rules(country).get("fmt", ""))


@lru_cache(512)
def _address_rules(country: str) -> dict[str, Any]:
    from i18naddress import load_validation_data

    if not re.fullmatch("[A-Z]{2}", country):
        return {}
    try:
        return dict(load_validation_data(country.lower())[country])
    except (ValueError, KeyError):
        return {}
