"""What a column's header hints at.

The words for kinds of value are the field types' own. Those that say whose value it is, or which
of several, are in `data/headers.csv`.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

from stream_dq.fields.evidence import HINTED, NAMED
from stream_dq.fields.parsing.tables import built_in, read_rows
from stream_dq.fields.registry import TYPES
from stream_dq.fields.vocabulary import key

_LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl", "pl", "any")
_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[^\W\d])(?=\d)|(?<=\d)(?=[^\W\d])|[\W_]+")
_CRYPTIC = re.compile(r"((C|COL|COLUMN|F|FIELD|V|VAR|X|ATTR|UNNAMED) )?\d+|[A-Z]?")
_OF = frozenset(["OF", "DE", "DU", "DEL", "DI", "DO", "DA"])
_SHORTEST_GLUED = 4


class Concept(NamedTuple):
    name: str
    kinds: tuple[str, ...]
    trait: str
    """What else it says, such as "birth", "former", or "other" for somebody else's value."""


class Header(NamedTuple):
    hints: dict[str, float]
    """The kinds of value that it suggests."""
    concepts: tuple[Concept, ...]
    words: frozenset[str]
    """All but its numbers. A header such as "c7" has none."""
    number: int
    """The 2 of "phone2", or 0."""
    languages: frozenset[str]
    """Those that its words belong to, unless they are English too."""

    def has(self, *traits: str) -> bool:
        return any(concept.trait in traits for concept in self.concepts)

    def named(self, *traits: str) -> frozenset[str]:
        """Its concepts that have one of these traits."""
        return frozenset(concept.name for concept in self.concepts if concept.trait in traits)

    def mentions(self, *concepts: str) -> bool:
        return any(concept.name in concepts for concept in self.concepts)

    @property
    def is_title(self) -> bool:
        return self.mentions("title", "work title", "name", "firm")

    def says(self, *kinds: str) -> bool:
        """Whether it names one of these kinds outright, or, with none given, any kind."""
        return any(self.hints.get(kind) == NAMED for kind in kinds or self.hints)


@lru_cache(maxsize=4096)
def read_header(column: str) -> Header:
    pieces = [word for piece in _BOUNDARY.split(column[:200]) for word in key(piece).split()]
    if _CRYPTIC.fullmatch(" ".join(pieces)):
        return Header({}, (), frozenset(), 0, frozenset())
    words = [piece for piece in pieces if not piece.isdigit()]
    numbers = [int(piece) for piece in pieces if piece.isascii() and piece.isdigit()]
    terms = list(_terms(words))
    concepts = [concept for term in terms for concept in _known().get(term) or _by_ending(term)]
    # The last word governs "employer city", but the first governs "city of employer".
    ranked = concepts if _OF.intersection(terms) else concepts[::-1]
    languages = (_languages().get(term, set()) for term in terms)
    return Header(
        _hints(ranked),
        tuple(concepts),
        frozenset(words),
        numbers[-1] if numbers else 0,
        frozenset(each for found in languages if "en" not in found for each in found),
    )


def is_known(word: str) -> bool:
    return word in _known()


def _hints(ranked: Sequence[Concept]) -> dict[str, float]:
    telling = [concept for concept in ranked if concept.kinds and concept.trait != "vague"]
    # In "ville employeur" and "company phone" the owner only says whose value it is.
    telling.sort(key=lambda concept: concept.trait in ("other", "company", "id"))
    lesser = HINTED / 2 if telling else HINTED
    hints = {kind: lesser for concept in ranked for kind in concept.kinds}
    if telling and "text" in telling[0].kinds and any(c.trait == "id" for c in ranked):
        hints["identifier"] = NAMED  # A "product id" is no product's name.
    return hints | dict.fromkeys(telling[0].kinds if telling else (), NAMED)


def _terms(words: Sequence[str]) -> Iterator[str]:
    """The longest known phrases, and the pieces of glued words."""
    at = 0
    while at < len(words):
        ends = range(min(len(words), at + 4), at, -1)
        end = next((end for end in ends if "".join(words[at:end]) in _known()), None)
        yield from ["".join(words[at:end])] if end else _unglued(words[at])
        at = end or at + 1


def _unglued(word: str) -> list[str]:
    """CUSTNAME is CUST and NAME; PHONENO is PHONE and NO."""
    known = _known()
    if len(word) > _SHORTEST_GLUED and word.removesuffix("S") in known:
        return [word.removesuffix("S")]
    cuts = [(word[:at], word[at:]) for at in range(1, len(word))]
    for start, end in cuts:
        if start in known and end in known and max(len(start), len(end)) >= _SHORTEST_GLUED:
            return [start, end]
    return [word]


def _by_ending(word: str) -> list[Concept]:
    """PERNAME is probably a name. But CAPACITY is no city, so an ending is only a vague hint."""
    endings = (word[at:] for at in range(2, len(word) - _SHORTEST_GLUED + 1))
    concepts = next(filter(None, map(_known().get, endings)), ())
    return [concept._replace(trait="vague") for concept in concepts if concept.kinds]


@cache
def _entries() -> list[tuple[str, str, Concept]]:
    """Each word with its language and a concept. A type's own words replace those of the tables."""
    own = [entry for type in TYPES for entry in _words_of_type(type)]
    taken = {word for word, _, _ in own}
    return own + [entry for entry in _words_of_tables() if entry[0] not in taken]


def _words_of_type(type: str) -> Iterator[tuple[str, str, Concept]]:
    # A subclass is not known by its parent's words.
    for phrase in vars(TYPES[type]).get("header_words", ()):
        yield key(phrase).replace(" ", ""), "en", Concept(type, (type,), "")


def _words_of_tables() -> Iterator[tuple[str, str, Concept]]:
    text = (files("stream_dq.learn.columns") / "data" / "headers.csv").read_text(encoding="utf-8")
    for table in (built_in("header_words.csv"), ("headers.csv", text)):
        rows = read_rows(table, ["concept", "trait", *_LANGUAGES], ["kinds"])
        for _, (name, trait, *lists, kinds) in rows:
            concept = Concept(name, tuple(kinds.split()), trait)
            for language, words in zip(_LANGUAGES, lists, strict=True):
                for word in words.split():
                    yield key(word), language, concept


@cache
def _known() -> dict[str, dict[Concept, None]]:
    found: dict[str, dict[Concept, None]] = {}
    for word, _, concept in _entries():
        found.setdefault(word, {})[concept] = None
    return found


@cache
def _languages() -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for word, language, _ in _entries():
        found.setdefault(word, set()).add(language)
    return found
