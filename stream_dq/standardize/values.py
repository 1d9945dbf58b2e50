"""Standardizing single values, and showing how their type and their rule set see them."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from stream_dq.errors import SpecError, did_you_mean
from stream_dq.fields.base import FieldType, Standard
from stream_dq.fields.parsing.rules import BUILT_IN
from stream_dq.fields.parsing.rules import rule_set as load_rule_set
from stream_dq.fields.registry import field_type
from stream_dq.spec.fields import Field
from stream_dq.spec.model import Spec

_readers: dict[tuple[Field, int], tuple[Spec | None, FieldType]] = {}


def reader_for(
    type: str, spec: Spec | None = None, *, country: str = "US", day_first: bool | None = None
) -> FieldType:
    """A reader of one column of this type, with the spec's tables if there is a spec."""
    field = Field(type=type, country=country, day_first=day_first)
    # A spec cannot be hashed. Holding it in the entry keeps its id from being used again.
    key = field, id(spec)
    if (entry := _readers.get(key)) is None:
        fields = {type: field}
        try:
            reader = field_type(replace(spec, fields=fields) if spec else Spec(fields), type)
        except SpecError as error:
            raise SpecError(str(error).removeprefix(f'field "{type}": ')) from None
        if len(_readers) >= 32:
            _readers.clear()
        entry = _readers[key] = spec, reader
    return entry[1]


def all_parts(reader: FieldType, standard: Standard) -> dict[str, str]:
    """Every part that the type offers; empty where the value has none."""
    if not standard.value:
        return dict.fromkeys(reader.part_names(), "")
    parts = {part: standard.parts.get(part, "") for part in reader.parts}
    return parts | {part: derive(standard) for part, derive in reader.derived.items()}


def describe(reader: FieldType, values: Sequence[str]) -> dict[str, str | bool | None]:
    """All that standardizing tells of a value. What it lacks is None."""
    standard = reader.read(values)
    outcome: dict[str, str | bool | None] = {
        "input": " ".join(values),
        "value": standard.value or None,
        "display": " ".join(filter(None, standard.shown)) or None,
        "valid": not standard.reason,
        "reason": standard.reason or None,
    }
    if standard.pattern:
        outcome |= {"pattern": standard.pattern, "handled": standard.handled}
    parts = all_parts(reader, standard)
    return outcome | {part: words or None for part, words in parts.items() if part not in outcome}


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
    reader = reader_for(rule_set, spec)
    tokens = load_rule_set(_RULES_OF_TYPE.get(rule_set, rule_set), spec).tokenize(reader.tidy(text))
    words = tuple(Word(token.word, token.kind, token.standard) for token in tokens)
    standard = reader.read([text])
    pattern = standard.pattern or "".join(word.kind for word in words)
    return WordAnalysis(words, pattern, standard.handled)
