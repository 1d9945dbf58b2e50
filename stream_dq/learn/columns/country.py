"""The country of each source, from what its values show and, weakly, its headers' language."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib import import_module
from typing import NamedTuple

from stream_dq.learn.columns import vocabulary
from stream_dq.learn.columns.column import Column
from stream_dq.learn.columns.wording import street_languages
from stream_dq.standardize.areas import countries, states
from stream_dq.standardize.text import fold, squeeze

_VALUES = 40
_HEADER_WEIGHT = 0.3
_ENOUGH = 0.25
"""By so much another country must lead the United States, which is the default."""
_SCRIPTS = {"[\u3040-\u30ff]|丁目": "JP", "[\uac00-\ud7af]": "KR", "[路街].*号": "CN"}
_POSTCODE = re.compile(r"\b([A-Z]\w{1,3} ?\d[A-Z]\w|\d{4} ?[A-Z]{2}|\d{2,5}-\d{3,4}|\d{4,6})\b")


class Guess(NamedTuple):
    country: str
    """Blank if nothing shows one."""
    others: tuple[str, ...] = ()
    """Further countries that a good share of the records show."""


def infer_country(columns: Iterable[Column], source: str) -> Guess:
    """Each column votes with the share of its values that a country could have written."""
    votes: dict[str, float] = defaultdict(float)
    samples: list[tuple[str, list[str]]] = []
    languages: set[str] = set()
    for column in columns:
        is_own = not column.owner and not column.header.has("elsewhere", "birth")
        if source in column.sources and is_own:
            own = (
                v for v, row in zip(column.values, column.rows, strict=True) if row.source == source
            )
            samples.append((column.kind, column.clean(own, _VALUES)))
            languages = languages | column.header.languages
    shown: set[str] = set()
    for kind, values in samples:
        for weight, countries_of in _WITNESSES.get(kind, ()):
            seen = [set(countries_of(value)) for value in values]
            for country, count in Counter(c for found in seen for c in found).items():
                votes[country] += weight * count / len(values)
            if weight >= 2:
                shown |= _often(seen)
    for country in _speaking(languages):
        votes[country] += _HEADER_WEIGHT
    candidates = dict.fromkeys([*_home_countries(), *sorted(votes)])
    for kind, values in samples:
        if kind in _CHECKS:
            weight, fits = _CHECKS[kind]
            for country in candidates:
                fitting = [fits(value, country) for value in values[:12]]
                votes[country] += weight * sum(fitting) / (len(fitting) or 1)
    best = max(candidates, key=lambda country: round(votes[country], 2))
    is_clear = votes[best] >= _ENOUGH + (0 if best == "US" else votes["US"])
    if not is_clear or not any(kind in _CHECKS or kind in _PLACES for kind, _ in samples):
        return Guess("")
    has_column = any(kind == "country" for kind, _ in samples)
    return Guess(best, () if has_column else tuple(sorted(shown - {best})))


def _often(seen: Sequence[set[str]]) -> set[str]:
    """The countries that a fifth of the values show. Of a language's countries, the first."""
    firsts = Counter(next((c for c in _home_countries() if c in own), "") for own in seen)
    everywhere = set.intersection(*(own for own in seen if own)) if any(seen) else set()
    often = {country for country, count in firsts.items() if country and count >= len(seen) / 5}
    return often if len(often) > 1 and not everywhere else set()


@cache
def _home_countries() -> dict[str, list[str]]:
    """Each with its languages. Of two that fit equally well, the earlier is taken."""
    rows = vocabulary.table("countries.csv", ["country", "language"])
    return {country: languages.split() for country, languages in rows if country}


def _speaking(languages: Iterable[str]) -> list[str]:
    wanted = set(languages)
    return [country for country, own in _home_countries().items() if wanted.intersection(own[:1])]


def _named(value: str) -> Iterable[str]:
    return filter(None, [countries().get(fold(value))])


def _of_state(value: str) -> Iterable[str]:
    return states().get(fold(value), ())


def _of_city(value: str) -> Iterable[str]:
    name = vocabulary.key(value)
    large = vocabulary.large_cities().get(name)
    return [large] if large else vocabulary.towns().get(name, ())


def _of_street(value: str) -> Iterable[str]:
    by_script = [country for script, country in _SCRIPTS.items() if re.search(script, value)]
    pieces = fold(value).split()
    found = _speaking(street_languages(pieces))
    if "AVENUE" in pieces[1:2] and len(pieces) > 2 and pieces[0].isdigit():
        return [country for country in found if "en" not in _home_countries()[country][:1]]
    return by_script or found


def _of_last_line(value: str) -> Iterable[str]:
    """By the state before its postcode, or the country or the city that it ends in."""
    pieces = fold(value).split()
    for piece, following in zip(pieces[-3:], [*pieces[-3:][1:], ""], strict=True):
        if any(map(str.isdigit, following)) and (found := _of_state(piece)):
            return found
    end = re.split(r"[\d,]", value)[-1]
    return [*_named(end)] or _of_city(end) if len(end.strip()) > 2 else ()


def _of_prefix(value: str) -> Iterable[str]:
    from phonenumbers import COUNTRY_CODE_TO_REGION_CODE

    digits = re.sub(r"\D", "", value).removeprefix("00") if value.startswith(("+", "00")) else ""
    codes = (COUNTRY_CODE_TO_REGION_CODE.get(int(digits[:n] or 0), ()) for n in (1, 2, 3))
    regions = next(filter(None, codes), ())
    return [r for r in regions if r in _home_countries()] or [r for r in regions[:1] if r != "001"]


def _of_domain(value: str) -> Iterable[str]:
    ending = value.rstrip("/").rpartition(".")[2].replace("UK", "GB")
    return [ending] if ending in _home_countries() else []


def _is_postcode(value: str, country: str) -> bool:
    return bool(_postcode_form(country).fullmatch(value.removesuffix(".0")))


def _holds_postcode(value: str, country: str) -> bool:
    found = _POSTCODE.findall(value, 4)
    return bool(found) and _is_postcode(found[-1], country)


@cache
def _postcode_form(country: str) -> re.Pattern[str]:
    try:
        rules = import_module("i18naddress").load_validation_data(country.lower())
        return re.compile(rules[country].get("zip", "$^"))
    except (ValueError, KeyError):
        return re.compile("$^")


def _is_phone(value: str, country: str) -> bool:
    import phonenumbers

    try:
        number = phonenumbers.parse(squeeze(value) if value[0] != "+" else value, country)
    except phonenumbers.NumberParseException:
        return False
    # Invented and mistyped numbers are common, so a fitting length is enough for the default.
    if country == "US" and number.country_code == 1:
        return not value.startswith("0") and phonenumbers.is_possible_number(number)
    return phonenumbers.is_valid_number_for_region(number, country)


_WITNESSES: dict[str, Sequence[tuple[float, Callable[[str], Iterable[str]]]]] = {
    "country": [(10, _named)],
    "state": [(3, _of_state)],
    "city": [(1, _of_city)],
    "street": [(2, _of_street)],
    "whole_address": [(2, _of_street), (3, _of_last_line)],
    "phone": [(2, _of_prefix)],
    "email": [(1, _of_domain)],
    "website": [(1, _of_domain)],
}
"""For each kind: the weight of a witness, and the countries that it sees in one value."""
_CHECKS = {
    "postcode": (2, _is_postcode),
    "whole_address": (2, _holds_postcode),
    "phone": (1, _is_phone),
}
"""For each kind: a weight, and whether one value could be that country's."""
_PLACES = ("country", "state", "street")
