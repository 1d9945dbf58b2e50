"""Finds a standardized record's problems, and does to invalid values what the spec says.

The fields' types judge first, then the rules about single fields, and last the rules about the
whole record. Each sees the record without the values that those before it have blanked.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from stream_dq.errors import RecordError, SpecError, did_you_mean
from stream_dq.fields.base import BLANK, PLACEHOLDER
from stream_dq.records import VALID, Problem, Profile, StoredRecord, readable
from stream_dq.spec.expression import ExpressionError
from stream_dq.spec.expression_filter import Filter, Holds, column_contents
from stream_dq.spec.model import Spec
from stream_dq.spec.quality import QualityRule
from stream_dq.standardize.record import Standardizer

Standardized = tuple[Profile, tuple[str, ...], int]
"""What `Standardizer.standardize` gives: the profile, the display forms and the invalid columns."""
Problems = tuple[Problem, ...]

_SOURCE = "source"
_REMEMBERED_MASKS = 4096
"""Few sets of columns are ever invalid together."""


class _Rule(NamedTuple):
    problem: Problem
    condition: Filter
    reads: list[tuple[str, int]]
    """The columns in the condition, with their places."""


class QualityCheck:
    def __init__(self, spec: Spec, standardizer: Standardizer) -> None:
        self._spec, self._standardizer = spec, standardizer
        self.places: dict[str, list[int]] = {}
        """Where each field's columns are among the spec's."""
        self._masks: dict[str, int] = {}
        for name, field in spec.fields.items():
            self.places[name] = [spec.columns.index(each) for each in field.column_names(name)]
            self._masks[name] = sum({1 << place for place in self.places[name]})
        readers = Counter(place for places in self.places.values() for place in set(places))
        self._shared_columns = sum(1 << place for place in readers if readers[place] > 1)
        rules = [_compiled(spec, name, rule) for name, rule in spec.quality.rules.items()]
        self._rules = sorted(rules, key=lambda rule: not rule.problem.field)
        self.has_rules = bool(rules)
        """Without any, only a record with an invalid column need be looked at."""
        self._only_flags = not rules and all(f.on_invalid == "flag" for f in spec.fields.values())
        self._suspects = lru_cache(_REMEMBERED_MASKS)(self._problems_of_columns)

    def profile(self, values: tuple[str, ...], source: str) -> Profile:
        """Without what the spec blanks. Raises RecordError for a record that it rejects."""
        record = self._standardizer.standardize(values, source)
        if record[2] or self.has_rules:
            record, _ = self.enforce(values, source, record)
        return record[0]

    def profile_of_stored(self, member: StoredRecord) -> Profile:
        """A record keeps its raw values, so those that were blanked must be blanked again."""
        record = self._standardizer.standardize(member.values, member.source)
        if any(problem.action == "blank" for problem in member.problems):
            record, _ = self.inspect(member.values, member.source, record)
        return record[0]

    def enforce(
        self, values: Sequence[str], source: str, record: Standardized
    ) -> tuple[Standardized, Problems]:
        """As `inspect`, but it raises RecordError for a record that the spec rejects."""
        if self._only_flags and not record[2] & self._shared_columns:
            return record, self._suspects(record[2])
        record, problems = self.inspect(values, source, record)
        for problem in problems:
            if problem.action == "reject":
                raise RecordError(_reason(problem))
        return record, problems

    def inspect(
        self, values: Sequence[str], source: str, record: Standardized
    ) -> tuple[Standardized, Problems]:
        """The record as it is kept, and its problems. `record` is what `values` standardize to."""
        problems = self._problems_of_types(values, source, record[2])
        for problem in problems:
            if problem.action == "blank":
                values = self._without_invalid(values, source, problem.field)
                record = self._standardized_again(values, source, problem)
        flagged = 0
        for rule in self._rules:
            if self._passes(rule, source, record[1]):
                continue
            problems.append(problem := rule.problem)
            if problem.action == "blank":
                blanks = [""] * len(self.places[problem.field])
                values = self._with_texts(values, problem.field, blanks)
                record = self._standardized_again(values, source, problem)
            elif problem.field:
                flagged |= self._masks[problem.field]
        profile, shown, invalid = record
        if flagged:
            invalid |= flagged & sum(1 << place for place, text in enumerate(shown) if text)
        return (profile, shown, invalid), tuple(problems)

    def _problems_of_columns(self, invalid: int) -> Problems:
        """One for each field that reads an invalid column."""
        problems = []
        for name, field in self._spec.fields.items():
            if invalid & self._masks[name]:
                problems.append(Problem(name, VALID, field.on_invalid))
        return tuple(problems)

    def _problems_of_types(self, values: Sequence[str], source: str, invalid: int) -> list[Problem]:
        """Where two fields read an invalid column, only reading it again tells which objects."""
        suspects = self._suspects(invalid)
        if not invalid & self._shared_columns:
            return list(suspects)
        return [each for each in suspects if self._is_invalid(values, source, each.field)]

    def _is_invalid(self, values: Sequence[str], source: str, field: str) -> bool:
        kind = self._standardizer.types_for(values, source)[field]
        return kind.read(self._texts(values, field)).reason not in ("", BLANK, PLACEHOLDER)

    def _passes(self, rule: _Rule, source: str, shown: Sequence[str]) -> bool:
        if rule.problem.field and not any(self._texts(shown, rule.problem.field)):
            return True
        named = {_SOURCE: source}
        for column, place in rule.reads:
            named[column] = readable(shown[place])
        return rule.condition.accepts(named)

    def _without_invalid(self, values: Sequence[str], source: str, field: str) -> list[str]:
        """The valid part of a field stays if it can stand alone, as a street can."""
        kind = self._standardizer.types_for(values, source)[field]
        rest = self._with_texts(values, field, kind.without_invalid(self._texts(values, field)))
        if self._is_invalid(rest, source, field):
            return self._with_texts(values, field, [""] * len(self.places[field]))
        return rest

    def _standardized_again(self, values: Sequence[str], source: str, why: Problem) -> Standardized:
        try:
            return self._standardizer.standardize(tuple(values), source)
        except RecordError as error:
            raise RecordError(f"{_reason(why)}, so it was blanked. But {error}") from None

    def _texts(self, values: Sequence[str], field: str) -> list[str]:
        return [values[place] for place in self.places[field]]

    def _with_texts(self, values: Sequence[str], field: str, texts: Sequence[str]) -> list[str]:
        changed = list(values)
        for place, text in zip(self.places[field], texts, strict=True):
            changed[place] = text
        return changed


def _reason(problem: Problem) -> str:
    """It names no value, since the state keeps a reject's reason and no erasure reaches that."""
    if problem.rule == VALID:
        return f'the value of "{problem.field}" is invalid'
    subject = f'the value of "{problem.field}"' if problem.field else "the record"
    return f'{subject} breaks the rule "{problem.rule}"'


def _compiled(spec: Spec, name: str, rule: QualityRule) -> _Rule:
    where = f'quality rule "{name}"'
    if name == VALID:
        raise SpecError(f"{where} has the name of the types' own check. Give it another.")
    if rule.field and rule.field not in spec.fields:
        hint = did_you_mean(rule.field, spec.fields)
        raise SpecError(f'{where} is about "{rule.field}", which is not a field. {hint}')
    if rule.on_invalid == "blank" and not rule.field:
        raise SpecError(f"{where} cannot blank a whole record. Give it a `field`.")
    contents: dict[str, Holds] = {_SOURCE: "text"}
    contents |= dict.fromkeys(spec.columns, "anything")
    contents |= column_contents(spec)
    try:
        condition = Filter(rule.check, contents)
    except ExpressionError as error:
        raise SpecError(f"{where}: {error}") from None
    usual = spec.fields[rule.field].on_invalid if rule.field else "flag"
    reads = [(each, at) for at, each in enumerate(spec.columns) if each in condition.names]
    return _Rule(Problem(rule.field, name, rule.on_invalid or usual), condition, reads)
