"""Showing how a rule set sees a value, for people who want to add rules to it."""

from typing import NamedTuple

from stream_dq.errors import SpecError, did_you_mean
from stream_dq.spec.model import Spec
from stream_dq.standardize.rules import BUILT_IN
from stream_dq.standardize.rules import rule_set as load_rule_set
from stream_dq.standardize.text import tidy
from stream_dq.standardize.values import reader_for

SHAPE_CLASSES = {
    "W": "word",
    "I": "one letter",
    "N": "number",
    "O": "ordinal",
    "R": "range",
    "F": "fraction",
    "M": "letters and digits",
}
"""The classes of tokens that no table names."""

_RULES_OF_TYPE = {"given_name": "name", "surname": "name"}


class Word(NamedTuple):
    text: str
    kind: str
    """Its class: one character."""
    standard: str

    @property
    def classified(self) -> bool:
        """False for a word that a table could name, but none does."""
        return self.kind not in "WM"


class WordAnalysis(NamedTuple):
    tokens: tuple[Word, ...]
    pattern: str
    """The classes that patterns were tried on. An address's leave out city, state and postcode."""
    handled: bool


def rule_set_names(spec: Spec | None = None) -> list[str]:
    return list(
        dict.fromkeys([*BUILT_IN, *_RULES_OF_TYPE, *(spec.standardize.rules if spec else ())])
    )


def analyze_words(rule_set: str, text: str, spec: Spec | None = None) -> WordAnalysis:
    """The tokens of `text` under a built-in rule set or one of the spec's, and their pattern."""
    if rule_set not in (known := rule_set_names(spec)):
        raise SpecError(f'"{rule_set}" is not a rule set. {did_you_mean(rule_set, known)}')
    tokens = load_rule_set(_RULES_OF_TYPE.get(rule_set, rule_set), spec).tokenize(tidy(text))
    words = tuple(Word(token.word, token.kind, token.standard) for token in tokens)
    standard = reader_for(rule_set, spec).read([text])
    pattern = standard.pattern or "".join(word.kind for word in words)
    return WordAnalysis(words, pattern, standard.handled)
