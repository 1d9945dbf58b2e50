"""What libraries know of the world's countries. Each is loaded when it is first needed."""

import re
from functools import cache, lru_cache
from typing import Any, NamedTuple

from stream_dq.fields.parsing.text import fold

LANGUAGES = {
    "de": ("DE", "AT", "CH"),
    "nl": ("NL", "BE"),
    "fr": ("FR", "BE", "CH", "LU"),
    "es": ("ES",),
    "it": ("IT", "CH"),
    "pt": ("PT", "BR"),
    "pl": ("PL",),
}
"""The languages that are read besides English, each with its countries, the likeliest first."""
CONTINENTAL = frozenset(country for own in LANGUAGES.values() for country in own)
"""The countries whose addresses are read in those languages."""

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


@lru_cache(512)
def provinces(country: str) -> dict[str, tuple[str, str]]:
    """For a province's folded code or name, its code and a pattern for its postcodes' start."""
    rules = _address_rules(country)
    codes, names, starts = (
        rules.get(f"sub_{key}", "").split("~") for key in ("keys", "names", "zips")
    )
    return {
        fold(spelling): (fold(code), start)
        for code, name, start in zip(codes, names, starts, strict=False)
        for spelling in (code, name)
        if spelling
    }


def _address_rules(country: str) -> dict[str, Any]:
    from i18naddress import load_validation_data

    if not re.fullmatch("[A-Z]{2}", country):
        return {}
    try:
        return dict(load_validation_data(country.lower())[country])
    except (ValueError, KeyError):
        return {}
