"""Free text, under the plain `text` rule set or one of the user's own."""

from stream_dq.fields.base import FieldType, Standard, settle
from stream_dq.fields.parsing.rules import gather, rule_set
from stream_dq.fields.parsing.terms import terms_of
from stream_dq.fields.parsing.text import MAX_LENGTH, tidy_whole
from stream_dq.fields.parsing.tokens import Token, pattern_of
from stream_dq.fields.roles import UNKNOWN_MEANING, WORD_PIECES, Role, Row
from stream_dq.spec.model import Spec

TEXT = Role(
    name="text",
    levels=(
        Row("exact", 0.6, 0.001, rarity=1),
        Row("similarity >= 0.85 or words >= 0.9", 0.15, 0.001, rarity=0.7),
        Row("contained >= 0.9", 0.08, 0.003),
        Row("words >= 0.6 or similarity >= 0.7", 0.06, 0.005),
        Row("words >= 0.3", 0.04, 0.03),
    ),
    fallback_keys=("{value}",),
    loose_keys=("each_word({value})",),
    key_pieces=WORD_PIECES,
    shared_by=UNKNOWN_MEANING,
    rank=90,
)
"""The role of every field that plays no other."""


class Text(FieldType, name="text"):
    may_be_flag = True
    supports_by = "words"

    def __init__(self, spec: Spec, name: str) -> None:
        super().__init__(spec, name)
        self._rules = rule_set(self.field.type, spec)
        self._has_tables = self.field.type in spec.standardize.rules
        self.parts = self._rules.patterns.parts
        self.derived = {} if "terms" in self.parts else {"terms": _terms}

    def tidy(self, value: str) -> str:
        """Free text keeps its HTML, which a description may hold on purpose."""
        return tidy_whole(value[:MAX_LENGTH])

    def parse(self, text: str) -> Standard:
        tokens = self._rules.tokenize(text)
        value = _value(tokens)
        if not value:
            return self.missing()
        if self._has_tables:
            value = settle(value, lambda again: _value(self._rules.tokenize(again)))
            text = self._rules.rewrite(text)
        if not self._rules.patterns:
            return Standard(value, (text,))
        pattern = pattern_of(tokens)
        roles = self._rules.patterns.roles(pattern)
        parts = gather(tokens, roles) if roles else {}
        return Standard(value, (text,), parts, pattern=pattern, handled=roles is not None)


def _terms(standard: Standard) -> str:
    return terms_of(" ".join(standard.shown)[:MAX_LENGTH])


def _value(tokens: list[Token]) -> str:
    return " ".join([token.standard for token in tokens if token.kind not in ",&#/"])
