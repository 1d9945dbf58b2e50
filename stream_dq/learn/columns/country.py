"""The country of each source, from what its values show and, weakly, its headers' language."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

from stream_dq.fields import vocabulary
from stream_dq.fields.addresses.clues import countries_shown
from stream_dq.fields.addresses.evidence import postcode_in, street_countries
from stream_dq.fields.evidence import share
from stream_dq.fields.parsing.text import squeeze
from stream_dq.fields.parsing.world import postcode_form
from stream_dq.learn.columns.column import Column

if TYPE_CHECKING:
    from phonenumbers import PhoneNumber

_VALUES, _VALUES_CHECKED = 40, 12
"""So many of a column's values vote, and so many are tried against each country's forms."""
_HEADER_WEIGHT = 0.3
"""The vote of each language in the headers: just enough to decide if nothing else does."""
_ENOUGH = 0.25
"""By so much another country must lead the United States, which is the default."""
_SCRIPTS = {
    "[\u3040-\u30ff]|丁目": "JP",
    "[\uac00-\ud7af]": "KR",
    "[路街].*[号座]": "CN",
    "[ЫЭЁ]|УЛ\\b": "RU",
}


_Samples = Sequence[tuple[str, list[str]]]
"""Each column's kind, with some of its values."""


class Guess(NamedTuple):
    country: str = ""
    """Blank if nothing shows one."""
    others: tuple[str, ...] = ()
    """Further countries that a good share of the records show, or those that tie."""
    is_abroad: bool = False
    """Whether it is not the United States, although no other country stands out."""


def infer_country(columns: Iterable[Column], source: str) -> Guess:
    """Each column votes with the share of its values that show a country, or would fit there."""
    own = [column for column in columns if source in column.sources and _is_about_home(column)]
    samples = []
    for column in own:
        if column.kind in _CLUES or column.kind in _CHECKS:
            samples.append((column.kind, column.clean(column.values_of(source), _VALUES)))
    if not any(kind in _CHECKS or kind in _PLACES for kind, _ in samples):
        return Guess()
    shown, mixed = _votes_of_values(samples)
    for country in _speaking(each for column in own for each in column.header.languages):
        shown[country] += _HEADER_WEIGHT
    votes = {
        country: round(shown[country] + _fit(samples, country), 2)
        for country in [*_home_countries(), *sorted(shown)]
    }
    best = max(votes, key=votes.__getitem__)
    if votes[best] < _ENOUGH + (0 if best == "US" else votes["US"]):
        return Guess()
    tied = [country for country in votes if votes[country] == votes[best]]
    if best != "US" and not shown[best] and tied[1:]:
        return Guess(is_abroad=votes["US"] < votes[best] / 2)
    has_column = any(kind == "country" for kind, _ in samples)
    # Germany stands for the other countries of its language, but not for France.
    if best != "US" and (rivals := [c for c in tied if c in mixed and not _speak_alike(best, c)]):
        return Guess(others=() if has_column else (best, rivals[0]))
    return Guess(best, () if has_column else tuple(sorted(mixed - {best})))


def _is_about_home(column: Column) -> bool:
    """Not an employer's address or a place of birth. A birth date's header shows a language."""
    is_elsewhere = column.header.has("elsewhere", "birth") and column.kind != "date"
    return not column.owner and not is_elsewhere


def _votes_of_values(samples: _Samples) -> tuple[dict[str, float], set[str]]:
    """The votes for each country, and the countries that a column plainly mixes."""
    votes: dict[str, float] = defaultdict(float)
    mixed: set[str] = set()
    for kind, values in samples:
        for weight, countries_of in _CLUES.get(kind, ()):
            seen = [set(countries_of(value)) for value in values]
            for country, count in Counter(each for found in seen for each in found).items():
                votes[country] += weight * count / len(values)
            if weight >= 2:  # Cities and domains are too often abroad to show a mix.
                mixed |= _often(seen)
    return votes, mixed


def _fit(samples: _Samples, country: str) -> float:
    """How well the postcodes and phones would do as that country's."""
    total = 0.0
    for kind, values in samples:
        if kind in _CHECKS:
            weight, fits = _CHECKS[kind]
            total += weight * share(values[:_VALUES_CHECKED], partial(fits, country))
    return total


def _often(seen: Sequence[set[str]]) -> set[str]:
    """The countries that a fifth of the values show. Of a language's countries, the first."""
    telling = [countries for countries in seen if countries]
    if not telling or set.intersection(*telling):
        return set()  # One country explains them all.
    firsts: Counter[str] = Counter()
    for countries in telling:
        firsts.update([country for country in _home_countries() if country in countries][:1])
    often = {country for country, count in firsts.items() if count >= len(seen) / 5}
    return often if len(often) > 1 else set()


@cache
def _home_countries() -> dict[str, list[str]]:
    """Each with its languages. Of two that fit equally well, the earlier is taken."""
    rows = vocabulary.table("large_cities.csv", ["country", "language"])
    return {country: languages.split() for country, languages in rows if country}


def _speaking(languages: Iterable[str]) -> list[str]:
    wanted = set(languages)
    return [country for country, own in _home_countries().items() if wanted.intersection(own[:1])]


def _speak_alike(one: str, other: str) -> bool:
    languages = _home_countries()
    return one == other or not set(languages.get(one, ())).isdisjoint(languages.get(other, ()))


def _of_city(value: str) -> Iterable[str]:
    name = vocabulary.key(value)
    large = vocabulary.large_cities().get(name)
    return [large] if large else vocabulary.towns().get(name, ())


def _of_street(value: str) -> Iterable[str]:
    """A street's words show its language, and so speak for all the countries of that language."""
    by_script = [country for script, country in _SCRIPTS.items() if re.search(script, value)]
    languages = [_home_countries().get(country, [""])[0] for country in street_countries(value)]
    return by_script or _speaking(languages)


def _of_domain(value: str) -> Iterable[str]:
    ending = value.rstrip("/").rpartition(".")[2].replace("UK", "GB")
    return [ending] if ending in _home_countries() else []


def _is_postcode(country: str, value: str) -> bool:
    form = postcode_form(country)
    return bool(form and form.pattern.fullmatch(value.removesuffix(".0")))


def _holds_postcode(country: str, value: str) -> bool:
    return _is_postcode(country, postcode_in(value))


@lru_cache(1024)
def _phone(value: str, country: str | None) -> "PhoneNumber | None":
    import phonenumbers

    try:
        return phonenumbers.parse(value, country)
    except phonenumbers.NumberParseException:
        return None


def _is_phone(country: str, value: str) -> bool:
    import phonenumbers

    # A number with its country's prefix reads the same everywhere, so it is parsed only once.
    number = _phone(value, None) if value[0] == "+" else _phone(squeeze(value), country)
    if number is None:
        return False
    # Invented and mistyped numbers are common, so a fitting length is enough for the default.
    if country == "US" and number.country_code == 1:
        return not value.startswith("0") and phonenumbers.is_possible_number(number)
    return phonenumbers.is_valid_number_for_region(number, country)


_CLUES: dict[str, Sequence[tuple[float, Callable[[str], Iterable[str]]]]] = {
    "country": [(10, partial(countries_shown, "country"))],
    "state": [(3, partial(countries_shown, "state"))],
    "city": [(1, _of_city)],
    "street": [(2, _of_street)],
    "whole_address": [(2, _of_street), (3, partial(countries_shown, "address"))],
    "phone": [(2, partial(countries_shown, "phone"))],
    "email": [(1, _of_domain)],
    "website": [(1, _of_domain)],
}
"""For each kind: the weight of a clue, and the countries that it sees in one value."""
_CHECKS = {
    "postcode": (2, _is_postcode),
    "whole_address": (2, _holds_postcode),
    "phone": (1, _is_phone),
}
"""For each kind: a weight, and whether one value could be that country's."""
_PLACES = ("country", "state", "street")
