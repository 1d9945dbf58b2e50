"""The words that columns are known by: given names, surnames, cities, and the lists in `data/`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from importlib.resources import files
from pkgutil import iter_modules

from stream_dq.fields.parsing.tables import read_rows
from stream_dq.fields.parsing.text import fold

CJK = "\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""Chinese, Japanese and Korean characters, as the inside of a regular expression's class."""

_HAS_CJK = re.compile(f"[{CJK}]").search
_WELL_KNOWN = 4
"""The weight of a word that our own tables list. A name weighs the number of its locales."""


def key(text: str) -> str:
    """The form in which words are looked up. Romanizing would confuse Chinese words."""
    return text.strip() if not text.isascii() and _HAS_CJK(text) else fold(text)


def table(name: str, columns: Sequence[str]) -> list[list[str]]:
    text = (files("stream_dq.learn.columns") / "data" / name).read_text(encoding="utf-8")
    return [cells for _, cells in read_rows((name, text), columns)]


@cache
def words(name: str) -> dict[str, frozenset[str]]:
    """One list of `data/words.csv`: each word, with the languages that use it."""
    found: dict[str, frozenset[str]] = {}
    for own, language, listed in table("words.csv", ["list", "language", "words"]):
        for word in listed.split() if own == name else ():
            found[word] = found.get(word, frozenset()) | {language}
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
        found[key(name)] += locales
    return found


@cache
def ordinary_words() -> dict[str, int]:
    """Words such as Green and Open, which are names too, each with its weight against that."""
    from faker.providers.lorem.en_US import Provider

    return dict.fromkeys(map(key, Provider.word_list), 3) | dict.fromkeys(words("ordinary"), 12)


@cache
def large_cities() -> dict[str, str]:
    """Each with its country."""
    rows = table("countries.csv", ["country", "cities"])
    return {key(city): country for country, cities in rows for city in cities.split("|")}


@cache
def towns() -> dict[str, set[str]]:
    """The places outside the United States that Faker lists, each with its countries."""
    found: dict[str, set[str]] = {}
    for locale, names in _faker_lists("address", r"cities|(real_)?city_names"):
        for name in names:
            found.setdefault(key(name), set()).add(locale[-2:])
    return found


@cache
def american_towns() -> Counter[str]:
    """Each with its number of ZIP codes. These take half a second to load."""
    import zipcodes

    # By first digit, since the whole list at once would take 90 MB for a moment.
    rows = (row for digit in "0123456789" for row in zipcodes.similar_to(digit))  # type: ignore[no-untyped-call]
    return Counter(row["city"].upper() for row in rows)


def city_weight(name: str, *, american: bool) -> float:
    if name in large_cities():
        return 4 * _WELL_KNOWN
    return max(1.5 * (name in towns()), min(american_towns()[name], 12) / 3 if american else 0)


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
