"""The words that columns are known by, and that no parser needs: names, cities, ordinary words."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from importlib import import_module
from pkgutil import iter_modules
from typing import NamedTuple

from stream_dq.fields.addresses.areas import city_name
from stream_dq.fields.addresses.clues import countries_shown
from stream_dq.fields.addresses.places import us_reference
from stream_dq.fields.evidence import MOST, NEARLY_ALL, Sample
from stream_dq.fields.parsing.tables import built_in, read_rows
from stream_dq.fields.parsing.text import fold

CJK = "\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""Chinese, Japanese and Korean characters, as the inside of a regular expression's class."""

_ANY_CJK = re.compile(f"[{CJK}]")
_CJK_CITY = re.compile(rf"[{CJK}]{{1,8}}[市县縣区區町시군]")

# How much a word is used in one way is measured in locales that list it so.
_MOST_LOCALES = 12
"""Faker copies some lists from locale to locale, so more says no more."""
_WELL_KNOWN = 4
"""A word that our own tables list."""
_LARGE_CITY, _TOWN, _ORDINARY = 16, 1.5, 3
_ZIP_CODES_IN_A_LOCALE = 3
_BY_ITS_ENDING = 0.7
"""The share of unlisted words with an ending such as -ski that are surnames."""
_WORDED = ("given", "middle", "surname", "name", "firm", "city", "street", "text")


class WordUses(NamedTuple):
    """How much of a word's use is as a given name, a surname and a city."""

    given: float = 0
    surname: float = 0
    city: float = 0


@lru_cache(4096)
def uses_of(word: str, with_towns: bool = False) -> WordUses:
    """With `with_towns`, every town in the United States counts."""
    given = min(given_names()[word], _MOST_LOCALES)
    surname = min(surnames()[word], _MOST_LOCALES)
    city = _city_weight(word, with_towns)
    if not given + surname + city:
        has_ending = len(word) > 5 and word.endswith(tuple(words("surname ending")))
        return WordUses(surname=_BY_ITS_ENDING if has_ending or word.startswith("MC") else 0)
    is_letter = len(word) == 1 and word.isascii()
    ordinary = _MOST_LOCALES if is_letter else ordinary_words().get(word, 0)
    total = given + surname + city + ordinary
    return WordUses(given / total, surname / total, city / total)


def is_place(value: str, with_towns: bool = False) -> bool:
    """Whether a value is a listed city, or ends as only a place does: "Reno, NV"."""
    if has_cjk(value):
        return bool(_CJK_CITY.fullmatch(value)) or key(value) in large_cities()
    ends_in_state = value[-4:-2] == ", " and countries_shown("state", value[-2:])
    return bool(ends_in_state or _city_weight(fold(value), with_towns))


def use_as_city(value: str, with_towns: bool) -> float:
    """One word may be a person's name too. Several that are a city's are hardly anything else."""
    if has_cjk(value) or " " in fold(value):
        return is_place(value, with_towns)
    return uses_of(fold(value), with_towns).city


def needs_american_towns(sample: Sample) -> bool:
    """Many are people's names too, so they count only for short words that nothing explains."""
    if sample.named or sample.like(r"\D{3,25}") < NEARLY_ALL:
        return False
    return sample.share(lambda value: is_place(value) or _starts_with_a_name(value)) < MOST


def _starts_with_a_name(value: str) -> bool:
    return any(uses_of(key(value).partition(" ")[0]))


def trust_in_lists(sample: Sample) -> float:
    """What evidence from lists of words is multiplied by.

    Many cultures use given names as surnames, and towns are named after people. So the lists never
    overrule a header that tells these apart. A column of very few values also counts for less.
    """
    is_named = any(kind in sample.named for kind in _WORDED)
    return 1 / (1 + 0.5 * is_named + 0.4 / len(sample.counts))


def has_cjk(text: str) -> bool:
    return not text.isascii() and bool(_ANY_CJK.search(text))


def key(text: str) -> str:
    """The form in which words are looked up. Romanizing would confuse Chinese words."""
    return text.strip() if has_cjk(text) else fold(text)


def table(name: str, columns: Sequence[str]) -> list[list[str]]:
    return [cells for _, cells in read_rows(built_in(name), columns)]


@cache
def words(name: str) -> dict[str, frozenset[str]]:
    """One list of `telling_words.csv`: each word, with the countries that use it."""
    found: dict[str, frozenset[str]] = {}
    for own, country, listed in table("telling_words.csv", ["list", "country", "words"]):
        for word in listed.split() if own == name else ():
            found[word] = found.get(word, frozenset()) | {country}
    return found


@cache
def given_names() -> Counter[str]:
    return _names("first_")


@cache
def surnames() -> Counter[str]:
    return _names("last_") + Counter(dict.fromkeys(words("surname"), _WELL_KNOWN))


def _names(prefix: str) -> Counter[str]:
    spellings: Counter[str] = Counter()
    for _, names in _faker_lists("person", rf"\w*{prefix}(romanized_)?names\w*"):
        spellings.update(names)
    found: Counter[str] = Counter()
    for name, locales in spellings.items():
        is_plain = name.isascii() and name.isalpha()  # Most are, and there are 100,000.
        found[name.upper() if is_plain else key(name)] += locales
    return found


@cache
def ordinary_words() -> dict[str, int]:
    """Words such as Green and Open, which are names too, each with its weight against that."""
    from faker.providers.lorem.en_US import Provider

    common = dict.fromkeys(map(key, Provider.word_list), _ORDINARY)
    return common | dict.fromkeys(words("ordinary"), _MOST_LOCALES)


@cache
def large_cities() -> dict[str, str]:
    """Each with its country."""
    rows = table("large_cities.csv", ["country", "cities"])
    return {key(city): country for country, cities in rows for city in cities.split("|")}


@cache
def towns() -> dict[str, set[str]]:
    """The places outside the United States that Faker lists, each with its countries."""
    found: dict[str, set[str]] = {}
    for locale, names in _faker_lists("address", r"cities|(real_)?city_names"):
        for name in names:
            found.setdefault(key(name), set()).add(locale[-2:])
    return found


def _city_weight(name: str, with_towns: bool) -> float:
    if name in large_cities():
        return _LARGE_CITY
    weight = _TOWN if name in towns() else 0
    if with_towns:
        town = city_name(name)
        zip_codes = sum(place.cities[0] == town for place in us_reference().named(town))
        return max(weight, min(zip_codes / _ZIP_CODES_IN_A_LOCALE, _WELL_KNOWN))
    return weight


def _faker_lists(provider: str, attributes: str) -> Iterator[tuple[str, set[str]]]:
    """Each locale's own lists of those names, read without building a Faker."""
    package = import_module(f"faker.providers.{provider}")
    wanted = re.compile(attributes).fullmatch
    for locale in iter_modules(package.__path__):
        own = vars(import_module(f"{package.__name__}.{locale.name}").Provider)
        lists = (
            v for name, v in own.items() if wanted(name) and isinstance(v, tuple | list | dict)
        )
        yield locale.name, {item for each in lists for item in each if isinstance(item, str)}
