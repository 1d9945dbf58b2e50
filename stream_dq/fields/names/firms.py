"""Firms' names, distilled: no legal form, no noise words, abbreviations spelled out."""

from itertools import groupby

from stream_dq.fields.base import Standard, Words, settle
from stream_dq.fields.parsing.phonetics import sound_codes
from stream_dq.fields.parsing.rules import RuleSet, gather, rule_set
from stream_dq.fields.parsing.tokens import ASIDE_PARTS, Token, pattern_of, pull_asides, words_of
from stream_dq.spec.model import Spec

_AND = {"Y", "EN", "E", "I"}
"""The last two are letters of a name too, unless only they are in lower case."""
_LEADING_IN_CYRILLIC = {"АО", "ПАО", "ИП", "ТОВ"}
"""In Latin letters these are ordinary words."""


class Firm(Words):
    parts: tuple[str, ...] = ("name", "legal_form", "acronym", *ASIDE_PARTS)
    derived = sound_codes("name")

    def __init__(self, spec: Spec, name: str) -> None:
        super().__init__(spec, name)
        self._rules = rule_set("firm", spec)
        self.parts = tuple(dict.fromkeys([*self.parts, *self._rules.patterns.parts]))

    def parse(self, text: str) -> Standard:
        return read_firm(text, self._rules)


def read_firm(text: str, rules: RuleSet) -> Standard:
    standard = _distil(text, rules)
    if standard.value:
        name = standard.value = settle(standard.value, lambda again: _distil(again, rules).value)
        words = name.split()
        standard.parts["name"] = name
        standard.parts["acronym"] = "".join(word[0] for word in words) if len(words) > 1 else ""
    return standard


def _distil(text: str, rules: RuleSet) -> Standard:
    tokens, asides = pull_asides(rules.tokenize(text))
    words = _read_by_spelling([token for token in tokens if token.kind not in ",&#/"])
    # A name that is all noise, such as "The The", is still a name.
    words = [token for token in words if token.kind != "Z"] or words
    if not words:
        return Standard("", ("",), reason="placeholder")
    pattern = pattern_of(words)
    roles = rules.patterns.roles(pattern)
    parts = gather(words, roles) if roles else {}
    name = _join_initials(parts.get("name") or words_of(words))
    shown = rules.rewrite(text)
    return Standard(name, (shown,), parts | asides, pattern=pattern, handled=roles is not None)


def _read_by_spelling(words: list[Token]) -> list[Token]:
    """What a class cannot tell: "y" for "&", the SpA that is no spa, and an LLC that leads."""
    if len(words) < 2:
        return words
    first, *inner, last = words
    if first.standard == "LLC" or first.raw in _LEADING_IN_CYRILLIC:
        first = Token(first.raw, first.word, "P", first.standard)
    if last.raw == "SpA":
        last = Token(last.raw, last.word, "E", "S P A")
    return [first, *(t for at, t in enumerate(inner) if not _is_and(*words[at : at + 3])), last]


def _is_and(before: Token, token: Token, after: Token) -> bool:
    if token.word not in _AND or before.kind == "I" or after.kind == "I":
        return False
    return (
        token.word in ("Y", "EN")
        or token.raw == "И"
        or (token.raw.islower() and not before.raw.islower())
    )


def _join_initials(name: str) -> str:
    """I.B.M. is IBM."""
    runs = groupby(name.split(), key=lambda word: len(word) == 1 and word.isalpha())
    return " ".join(("" if initials else " ").join(words) for initials, words in runs)
