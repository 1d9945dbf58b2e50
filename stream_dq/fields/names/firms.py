"""Firms' names, distilled: no legal form, no noise words, abbreviations spelled out."""

from itertools import groupby

from stream_dq.fields.base import Standard, Words, settle
from stream_dq.fields.parsing.phonetics import sound_codes
from stream_dq.fields.parsing.rules import RuleSet, gather, rule_set
from stream_dq.fields.parsing.tokens import ASIDE_PARTS, Token, pattern_of, pull_asides, words_of
from stream_dq.fields.roles import WORD_PIECES, Role, Row
from stream_dq.spec.model import Spec

_AND = {"Y", "EN", "E", "I"}
"""The last two are letters of a name too, unless only they are in lower case."""
_LEADING_IN_CYRILLIC = {"АО", "ПАО", "ИП", "ТОВ"}
"""In Latin letters these are ordinary words."""

FIRM = Role(
    name="firm",
    value="{firm}",
    levels=(
        Row("exact", 0.55, 2e-5, rarity=1),
        Row("exact(without_umlauts(compact(in_digits({value}))))", 0.01, 5e-7),
        Row("words >= 0.99", 0.03, 1.5e-6),
        Row("similarity >= 0.88 or words >= 0.9", 0.16, 2e-5),
        Row("acronym or abbreviation", 0.04, 2e-5),
        Row("contained >= 0.9", 0.1, 2e-4),
        Row("words >= 0.65 or similarity >= 0.75", 0.06, 5e-4),
        Row("contained >= 0.5", 0.03, 0.005),
        Row("contained >= 0.25", 0.01, 0.02),
    ),
    tight_keys=("{value}",),
    typical_keys=("first({value}, 4) + {area}",),
    loose_keys=("initials({value})", "each_word({value})"),
    key_pieces=WORD_PIECES,
    shared_by={"branches": 0.9, "colleagues": 1.0},
    presets=("firms",),
    rank=20,
)

# Fund II and Fund III share all else, so nothing else may outweigh their numbers.
SERIAL = Role(
    name="serial",
    value="serials({firm})",
    levels=(Row("same_serials", 0.999, 0.1, weight=0.0),),
    disagreement=-40.0,
    must_agree="same_serials",
    presets=("firms",),
    rank=102,
)


class Firm(Words, name="firm"):
    identifies = "name"
    matching = (FIRM, SERIAL)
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
