"""Firms' names, distilled: no legal form, no noise words, abbreviations spelled out."""

from itertools import groupby

from stream_dq.spec.model import Spec
from stream_dq.standardize.asides import ASIDE_PARTS, pull_asides
from stream_dq.standardize.base import FieldType, Standard, settle
from stream_dq.standardize.phonetics import sound_codes
from stream_dq.standardize.rules import RuleSet, gather, rule_set
from stream_dq.standardize.tokens import pattern_of, words_of


class Firm(FieldType):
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
    words = [token for token in tokens if token.kind not in ",&#/"]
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


def _join_initials(name: str) -> str:
    """I.B.M. is IBM."""
    runs = groupby(name.split(), key=lambda word: len(word) == 1 and word.isalpha())
    return " ".join(("" if initials else " ").join(words) for initials, words in runs)
