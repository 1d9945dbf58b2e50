"""The evidence that a column holds people's names or their parts, firms' names, or genders."""

import re
from collections.abc import Callable, Mapping, Sequence

from stream_dq.fields import vocabulary
from stream_dq.fields.base import Standard
from stream_dq.fields.evidence import (
    CLEAR,
    FAINT,
    FAIR,
    GOOD,
    HALF,
    LIKELY,
    MOST,
    NEARLY_ALL,
    POSSIBLE,
    SOME,
    Evidence,
    Sample,
    reader,
    recognizes,
    share,
)
from stream_dq.fields.parsing.terms import terms_of, units, variant_words
from stream_dq.fields.parsing.text import fold
from stream_dq.fields.vocabulary import CJK, WordUses, has_cjk, uses_of, words

_MOST_GENDERS = 12
"""Even with every spelling and slip, a column of genders has few values."""
_MOST_AFFIXES = 40
"""And so has one of titles, suffixes or particles."""
_GENDER_COUNTRIES = ("US", "BE", "DE")
"""Between them, these have every code: H for homme, V for vrouw and D for divers."""

_NOT_IN_ANY_LIST = WordUses(given=0.1, surname=0.7)
"""Surnames are far more varied than given names, so an unknown word is mostly one."""
_INITIAL = WordUses(given=0.6)
_LONGEST_PERSON, _LONGEST_FIRM = 5, 12
"""In words."""
_FIRMS_THAT_SHOW = 0.6
"""The share of firms whose names have a legal form or a word such as Bank."""
_COST_OF_A_DOUBT = 0.4
"""Among three or four words one is easily a name by chance, so each further odd word costs."""

_ORGANISATION = re.compile(r"^[^Z]*[BE]$|[BE][ZL]")
"""In the name parser's classes: "Vole Bakery" or "Bank of Leeds", but not "Head of Marketing"."""
_CJK_WORDS = re.compile(rf"[{CJK}]+( [{CJK}]+)?")
_CJK_LEGAL_FORM = re.compile(r"[(（][株주][)）]")


@recognizes("gender")
def _gender_evidence(sample: Sample) -> Evidence:
    if len(sample.counts) > _MOST_GENDERS:
        return {}
    for country in _GENDER_COUNTRIES:
        if share(sample.read("gender", country), lambda each: _is_code(each[1])) >= NEARLY_ALL:
            return {"gender": CLEAR}
    is_numbered = sample.counts.keys() <= {"0", "1", "2"} and "gender" in sample.named
    return {"gender": FAIR if is_numbered else POSSIBLE}


def _is_code(gender: Standard) -> bool:
    """A title tells a gender too, but is shown as it was written."""
    return not gender.reason and gender.shown == (gender.value,)


@recognizes("name", "given_name", "surname", "firm", by_words=True)
def _evidence(sample: Sample) -> Evidence:
    with_towns = vocabulary.needs_american_towns(sample)
    shares = sample.mean(lambda value: _of_value(value, with_towns))
    people, firms = shares["name"], shares["firm"]
    given, surname = shares["given"], shares["surname"]
    if people >= SOME:
        people += min(firms, 2 * people)  # The type "name" holds firms too.
    else:
        firms = min(1, firms / _FIRMS_THAT_SHOW)
    if firms and sample.share(_has_size) >= HALF:
        firms = POSSIBLE  # A brand is a firm, but with a size it names a product.

    trust = vocabulary.trust_in_lists(sample)
    if sample.has_digits or sample.like(r".{60,}") > HALF:
        return {"firm": trust * firms}
    found = {"name": trust * people, "firm": trust * firms}
    if shares["name"] > max(FAINT, 2 * given, 2 * surname):
        # These are whole names, even under a header such as "first_and_surname".
        found["name"] += FAINT if {"given", "surname"} & set(sample.named) else 0
    else:
        # A middle name is known only by its header, its place, or being an initial.
        middle = GOOD if _are_initials(sample) else trust * given
        found = {"given": trust * given, "middle": middle, "surname": trust * surname} | found
    return found | _affixes(sample)


def _has_size(value: str) -> bool:
    """Whether it holds a quantity such as 500 ml, or a size such as XL."""
    for term in terms_of(value).split():
        is_quantity = term[0].isdigit() and term.lstrip("0123456789.") in units()
        if is_quantity or "size" in variant_words().get(term, ()):
            return True
    return False


def _are_initials(sample: Sample) -> bool:
    """A few letters alone may as well be grades."""
    is_varied = len(sample.counts) >= 5 or "middle" in sample.named
    return is_varied and sample.like(rf"[^\W\d{CJK}]\.?") >= NEARLY_ALL


def _affixes(sample: Sample) -> Evidence:
    """Titles, suffixes and particles: what the parser takes for one in its place in a name."""
    if len(sample.counts) > _MOST_AFFIXES or sample.like(r"\S+( \S+){0,2}") < MOST:
        return {}
    tests: dict[str, Callable[[str], bool]] = {
        "title": lambda value: _is_only_ann_vole(_read(f"{value} ANN VOLE")),
        "suffix": lambda value: _is_only_ann_vole(_read(f"ANN VOLE {value}")),
        "particle": lambda value: _is_particle(_read(f"ANN {value} VOLE")),
    }
    found = {}
    for kind, test in tests.items():
        fitting = sample.share(test)
        if fitting > HALF:
            found[kind] = CLEAR * fitting
    return found


def _read(name: str) -> Mapping[str, str]:
    return reader("name").read([name]).parts


def _is_only_ann_vole(parts: Mapping[str, str]) -> bool:
    has_affix = any(map(parts.get, ("title", "suffix", "degree")))
    return has_affix and _core(parts) == ["ANN", "VOLE"]


def _is_particle(parts: Mapping[str, str]) -> bool:
    return _core(parts) == ["ANN", "VOLE"] and parts["surname"] != "VOLE"


def _core(parts: Mapping[str, str]) -> list[str]:
    """The words of a person's name, without titles, suffixes and particles."""
    return fold(" ".join([parts.get(part, "") for part in ("given", "middle", "root")])).split()


def _of_value(value: str, with_towns: bool) -> Evidence:
    if has_cjk(value):
        return _of_cjk(value)
    pieces = fold(value).split()
    if not pieces or len(pieces) > _LONGEST_FIRM:
        return {}
    if len(pieces) == 1:
        uses = uses_of(pieces[0], with_towns)
        return {"given": uses.given, "surname": uses.surname}
    if vocabulary.is_place(value, with_towns):
        return {}
    if reader("firm").read([value]).parts.get("legal_form"):
        return {"firm": 1}
    name = reader("name").read([value])
    if name.parts.get("kind") == "firm" and _ORGANISATION.search(name.pattern):
        return {"firm": LIKELY}
    if name.parts.get("kind") == "firm":
        return {"firm": FAINT if name.pattern.startswith(("B", "E")) else 0}
    if not "".join(pieces).isalpha() or not words("prose").keys().isdisjoint(pieces):
        return {}
    given = name.parts.get("given", "")
    if given.isalpha() and given not in pieces and name.parts.get("surname"):
        return {"name": 1}  # The parser knew a given name of several words, such as Ji Hoon.
    return _of_person(value, _uses_in(value, name.parts))


def _of_person(value: str, name: Sequence[WordUses]) -> Evidence:
    if len(name) == 1:
        return {"surname": name[0].surname}  # "Van der Berg", or "Dr Vole".
    doubts = sum(word == _NOT_IN_ANY_LIST or word.given + word.surname < HALF for word in name)
    # Few words are only ever given names or surnames, so nearly all is as good as it gets.
    fit = min(1, max(_orders(name)) / NEARLY_ALL)
    found = {"name": fit * _COST_OF_A_DOUBT ** max(0, doubts - 1)}
    if len(name) == 2 and "," not in value:  # "Mary Ann", or "Garcia Lopez".
        first, second = map(uses_of, fold(value).split()[-2:])
        found["given"] = first.given * second.given
        found["surname"] = first.surname * second.surname
    return found


def name_orders(value: str) -> tuple[float, float]:
    """How well a name reads with its given name first, and with its surname first."""
    return _orders(_uses_in(value, _read(value)))


def _orders(name: Sequence[WordUses]) -> tuple[float, float]:
    if not 2 <= len(name) <= _LONGEST_PERSON:
        return 0, 0
    first, *rest = name
    given_first = first.given * max(word.surname for word in rest)
    surname_first = first.surname * max(word.given for word in rest)
    return given_first, surname_first


def _uses_in(value: str, parts: Mapping[str, str]) -> list[WordUses]:
    """The uses of a name's own words, in the order in which they were written."""
    core = _core(parts)
    return [_uses_in_a_name(word) for word in fold(value).split() if word in core]


def _uses_in_a_name(word: str) -> WordUses:
    if len(word) == 1:
        return _INITIAL
    given, surname, city = uses_of(word)
    if given + surname:
        return WordUses(given / (1 - city), surname / (1 - city))
    return WordUses() if word in vocabulary.ordinary_words() else _NOT_IN_ANY_LIST


def _of_cjk(value: str) -> Evidence:
    """These scripts put the surname first, often with no space after it."""
    # The parser takes any long run for a firm, so it is shown only the ends, where the form is.
    ends = filter(_CJK_WORDS.fullmatch, (value[:4], value[-4:]))
    if _CJK_LEGAL_FORM.search(value) or any(_read(end).get("kind") == "firm" for end in ends):
        return {"firm": 1}
    if vocabulary.is_place(value) or not _CJK_WORDS.fullmatch(value) or len(value) > 9:
        return {}
    given_names, surnames = vocabulary.given_names(), vocabulary.surnames()
    if value in given_names or value in surnames:
        uses = uses_of(value)
        return {"given": uses.given, "surname": uses.surname}
    for size in (3, 2, 1):
        rest = value[size:].strip()
        if value[:size] in surnames and 1 <= len(rest) <= size + 1:
            return {"name": CLEAR if len(value) > 2 or rest in given_names else GOOD}
    return {"name": FAIR} if " " in value else {}
