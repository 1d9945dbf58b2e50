"""Scoring a column by the words in its values: people, firms, streets and places.

Scores mean what they do in `shapes.py`.
"""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import mean
from typing import NamedTuple

from stream_dq.fields.addresses.areas import known_country, states
from stream_dq.fields.parsing.terms import terms_of
from stream_dq.fields.parsing.text import fold
from stream_dq.learn.columns import vocabulary
from stream_dq.learn.columns.column import Column, share
from stream_dq.learn.columns.shapes import POSTCODE
from stream_dq.learn.columns.vocabulary import CJK, key, words
from stream_dq.match.variants import sizes

_CJK_WORDS = re.compile(rf"[{CJK}]+( [{CJK}]+)?")
_CJK_FIRM = re.compile(
    r"公司|集团|银行|医院|大学|会社|銀行|病院|[(（]株[)）]|회사|\(주\)|은행|병원"
)
_CJK_STREET = re.compile(r"[路街道巷].*[\d号號座楼]|丁目|番地|[区町市].*\d|[로길동] ?\d")
_CJK_CITY = re.compile(rf"[{CJK}]{{1,8}}[市县縣区區町시군]")
_LAST_LINE = re.compile(rf", (\d{{5}}|{POSTCODE}) \D{{3,}}$")
_WORDED = ("given", "middle", "surname", "name", "firm", "city", "street")
_INSIDE_INITIALS = re.compile(r"(?<=\b[A-Z])[./](?=[A-Z]\b)")
_AREA_LINE = re.compile(
    rf"\D{{3,30}} [A-Z]{{2,3}},? (\d{{4,5}}|{POSTCODE})|(\d{{4,5}}|{POSTCODE}) \D{{3,30}}"
)
_LONGEST_NAME = 12
_MOST_LOCALES = 12


class WordUses(NamedTuple):
    """How much of a word's use is as a given name, a surname and a city."""

    given: float = 0
    surname: float = 0
    city: float = 0


_UNKNOWN = WordUses(given=0.1, surname=0.7)


def word_scores(column: Column) -> dict[str, float]:
    if column.share(r".*[^\W\d_].*") < 0.5:
        return {}
    found = _mean_scores(column, american=False)
    # Every American town is loaded only for a column that nothing else explains.
    if not column.header.hints and max(found.values()) < 0.7 and column.share(r"\D{3,25}") >= 0.8:
        found = _mean_scores(column, american=True)
    # Many cultures use given names as surnames, and towns are named after people. So the lists
    # never overrule a header that tells these apart, and a few values count for less.
    doubt = (1.5 if column.header.says(*_WORDED) else 1) + 0.4 / len(set(column.sample))
    return _weighed(found, doubt, column) | _listed(column)


def _mean_scores(column: Column, *, american: bool) -> dict[str, float]:
    # A value that fills half of the column is still only one piece of evidence.
    weights = {value: count**0.5 for value, count in Counter(column.sample).items()}
    total = sum(weights.values())
    found = dict.fromkeys(_WORDED, 0.0)
    for value, weight in weights.items():
        for kind, score in _value_scores(value, american).items():
            found[kind] += score * weight / total
    return found


def _weighed(found: dict[str, float], doubt: float, column: Column) -> dict[str, float]:
    people, firms = found["name"], found["firm"]
    # The type "name" holds firms too, so it suits a column of both.
    found["name"] = people + min(firms, 2 * people) if people >= 0.2 else people
    found["firm"] = min(1.0, 1.6 * firms) if people < 0.2 else firms
    are_whole = people >= 0.35 and people > 2 * max(found["given"], found["surname"])
    found = {kind: score / doubt for kind, score in found.items()}
    found["middle"] = 0.6 if _are_initials(column) else found["given"] - 0.01
    found["street2"] = found["unit"] = found["state"] = found["country"] = 0
    if found["street"] < 0.7 and _are_measures(column):
        found["street"] = 0
    if found["firm"] and share(column.sample, lambda value: bool(sizes(terms_of(value)))) >= 0.5:
        found["firm"] = 0  # A brand is a firm, but with a size it names a product.
    if are_whole:
        found["name"] += 0.3 * column.header.says("given", "surname")
        del found["given"], found["middle"], found["surname"]
    if found["street"] < 0.15 and column.share(r".*\d.*") < 0.5 and not column.header.number:
        del found["street"]
    if column.share(r".*\d.*") > 0.5 or column.share(r".{60,}") > 0.5:
        for kind in ("given", "middle", "surname", "name", "city", "state", "country"):
            found.pop(kind, None)
    return found


def _are_measures(column: Column) -> bool:
    """ "12 pounds" begins as a street does, but its words are always the same few."""
    units = {re.sub(r"[\d\W]+", " ", value).strip() for value in column.sample}
    return len(units) <= min(8, len(set(column.sample)) / 4)


def _are_initials(column: Column) -> bool:
    is_varied = len(set(column.sample)) >= 5 or column.header.says("middle")
    return column.share(rf"[^\W\d{CJK}]\.?") >= 0.9 and is_varied


def _listed(column: Column) -> dict[str, float]:
    """Kinds whose values can all be listed."""
    values = [fold(value) for value in column.sample]
    found = {}
    for kind in ("title", "suffix", "particle"):
        listed = words(kind)
        fitting = mean(bool(value) and set(value.split()) <= listed.keys() for value in values)
        if fitting >= 0.6:
            found[kind] = 0.85 * fitting
    if (fitting := share(values, states().__contains__)) >= 0.7:
        found["state"] = 0.95 * fitting
    # A and D are countries on cars, but in a column they are mostly flats, grades or initials.
    if (fitting := share(values, lambda value: len(value) > 1 and known_country(value))) >= 0.7:
        found["country"] = 0.94 * fitting
    if (fitting := share(values, lambda value: value.partition(" ")[0] in words("unit"))) >= 0.4:
        found["unit"] = 0.4 + fitting
    if share(column.sample, _is_last_line) >= 0.8:
        found["last_line"] = 2
    if (fitting := share(values, lambda value: value[:3] in words("month"))) >= 0.9:
        found["month"] = 0
    return found


def _is_last_line(value: str) -> bool:
    """ "Reno, NV 89501" or "10115 Berlin": a city and its postcode, with no street."""
    return bool(_AREA_LINE.fullmatch(value)) and not street_languages(fold(value).split())


def _value_scores(value: str, american: bool) -> dict[str, float]:
    if not value.isascii() and re.search(f"[{CJK}]", value):
        return _cjk_scores(value)
    name = fold(_INSIDE_INITIALS.sub("", value))
    pieces = name.split()
    if not pieces or len(pieces) > 18:
        return {}
    found = {
        "street": max(_street(pieces), 0.7 * bool(_LAST_LINE.search(value))),
        "firm": _firm(pieces),
    }
    if found["firm"] == 1 or not name.replace(" ", "").isalpha():
        return found
    if len(pieces) == 1:
        return found | _chances(name, american)._asdict()
    ends_in_state = value[-4:-2] == ", " and value[-2:] in states()
    if ends_in_state or vocabulary.city_weight(name, american=american):
        return {"city": 1.0}
    return found if any(found.values()) else _several_words(fold(value).split(), "," in value)


def _chances(word: str, american: bool = False) -> WordUses:
    given = min(vocabulary.given_names()[word], _MOST_LOCALES)
    surname = min(vocabulary.surnames()[word], _MOST_LOCALES)
    city = vocabulary.city_weight(word, american=american)
    if not given + surname + city:
        endings = words("surname ending")
        has_ending = len(word) > 5 and any(word[-size:] in endings for size in range(2, 7))
        return WordUses(surname=0.7 * (has_ending or word.startswith("MC")))
    is_letter = len(word) == 1 and word.isascii()
    ordinary = vocabulary.ordinary_words().get(word, _MOST_LOCALES * is_letter)
    total = given + surname + city + ordinary
    return WordUses(given / total, surname / total, city / total)


def _name_words(pieces: Sequence[str]) -> list[WordUses]:
    """A word that no list knows is more likely a surname, since those are far more varied."""
    skipped = words("title").keys() | words("suffix").keys() | words("particle").keys()
    found = []
    for word in (word for word in pieces if word not in skipped):
        given, surname, city = _chances(word)
        if len(word) == 1:
            found.append(WordUses(given=0.6))
        elif given + surname:
            found.append(WordUses(given / (1 - city), surname / (1 - city)))
        else:
            found.append(WordUses() if word in vocabulary.ordinary_words() else _UNKNOWN)
    return found


def name_orders(value: str) -> tuple[float, float]:
    """How well a name reads with its given name first, and with its surname first."""
    return _orders(_name_words(fold(value).split()))


def _orders(name: Sequence[WordUses]) -> tuple[float, float]:
    if not 2 <= len(name) <= 5:
        return 0, 0
    return (
        name[0].given * max(word.surname for word in name[1:]),
        name[0].surname * max(word.given for word in name[1:]),
    )


def _several_words(pieces: Sequence[str], has_comma: bool) -> dict[str, float]:
    if not words("prose").keys().isdisjoint(pieces):
        return {}
    name = _name_words(pieces)
    if len(name) == 1:
        return {"surname": name[0].surname}
    # Among three or four words, one is easily a given name by chance.
    doubts = sum(word == _UNKNOWN or word.given + word.surname < 0.5 for word in name)
    found = {"name": min(1.0, 1.2 * max(_orders(name))) * 0.4 ** max(0, doubts - 1)}
    if len(name) == 2 and not has_comma:
        first, second = map(_chances, pieces[-2:])
        found |= {"given": first.given * second.given, "surname": first.surname * second.surname}
    return found


def _firm(pieces: Sequence[str]) -> float:
    if not 2 <= len(pieces) <= _LONGEST_NAME:
        return 0
    forms = words("legal form")
    if pieces[-1] in forms or any(len(piece) > 2 and piece in forms for piece in pieces):
        return 1
    return 0.8 * (not words("organisation").keys().isdisjoint(pieces))


def _street(pieces: Sequence[str]) -> float:
    numbers = [piece[0].isdigit() for piece in pieces]
    if all(numbers) or len(pieces) == 1:
        return 0.5 * bool(street_languages(pieces) and len(pieces[0]) > 6)
    if not any(numbers):
        # An English street word comes last. Before a name, Dr and St are titles.
        languages = street_languages(pieces[:1]) - {"en"} | street_languages(["THE", pieces[-1]])
        return 0.75 * bool(len(pieces) <= 5 and languages)
    if street_languages(pieces[:6]):
        return 1
    is_short = len(pieces) <= 5 and any(map(str.isalpha, pieces))
    return 0.6 if pieces[0].isdigit() else 0.3 * (is_short and pieces[-1].isdigit())


def street_languages(pieces: Sequence[str]) -> set[str]:
    """The languages that have one of these words for a street."""
    whole, endings = words("street"), words("street ending")
    found: set[str] = set()
    for at, piece in enumerate(pieces):
        if piece in whole:
            # "C/ Mayor" and "al. Lipowa" are streets, where "Vitamin C" and "Mobile AL" are none.
            leads = all(each[0].isdigit() or each in ("BIS", "TER") for each in pieces[:at])
            found |= whole[piece] if leads else whole[piece] & {"en", "de", "nl", "ru"}
        elif len(piece) > 6:
            found.update(*(endings.get(piece[-size:], ()) for size in range(3, 8)))
    return found


def _cjk_scores(value: str) -> dict[str, float]:
    """These scripts put the surname first, often with no space after it."""
    if _CJK_FIRM.search(value):
        return {"firm": 1.0}
    if _CJK_STREET.search(value):
        return {"street": 1.0}
    if _CJK_CITY.fullmatch(value) or key(value) in vocabulary.large_cities():
        return {"city": 1.0}
    if not _CJK_WORDS.fullmatch(value) or len(value) > 9:
        return {}
    given, surnames = vocabulary.given_names(), vocabulary.surnames()
    if value in given or value in surnames:
        return _chances(value)._asdict()
    for size in (3, 2, 1):
        rest = value[size:].strip()
        if value[:size] in surnames and 1 <= len(rest) <= size + 1:
            return {"name": 0.9 if len(value) > 2 or rest in given else 0.6}
    return {"name": 0.5} if " " in value else {}
