"""Recognizes the columns that hold the ids of other records, which become relations.

The values decide, whatever the header: an id such as "0015g00000AdPxF8LQ" is in a column by no
accident. But any column of small numbers holds the ids of a source that counts from 1. There the
header must name that source, or a part that one record plays for another, such as a manager's.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from stream_dq.engine.relating.reading import referred_id
from stream_dq.learn.columns.headers import read_header
from stream_dq.records import Change
from stream_dq.spec.model import Spec

_LEAST_FOUND = 0.3
"""Of a column's distinct values. Exports are often partial, so many may name no record."""
_DENSE = 0.01
"""Where ids fill more of the numbers from their least to their greatest, chance finds them."""
_SHORTEST_CODE = 4
"""Shorter ids, such as "NY" or "A1", are also found by chance."""

_FIRM_WORDS = frozenset(
    ["ACCOUNT", "ACCT", "BUSINESS", "COMPANY", "EMPLOYER", "FIRM", "ORG", "ORGANIZATION"]
) | {"ORGANISATION", "FIRMA", "UNTERNEHMEN", "ENTREPRISE", "SOCIETE", "EMPRESA", "AZIENDA"}
_ROLE_WORDS = frozenset(
    ["PARENT", "MANAGER", "SUPERVISOR", "REPORT", "REFERRER", "REFERRED", "SPOUSE", "GUARDIAN"]
)
"""These name another record of the same source."""
_ID_WORDS = frozenset(["ID", "KEY", "FK", "REF", "NO", "NR", "NUM", "NUMBER", "CODE", "BY", "TO"])


class _Target(NamedTuple):
    source: str
    records: Sequence[Change]
    ids: set[str]
    is_found_by_chance: bool
    words: set[str]
    """Those of its name and its id column's."""


def with_relations(spec: Spec, records: Sequence[Change], total: int) -> Spec:
    """`records` are a sample of `total`."""
    sampled = min(len(records) / total, 1)
    by_source = defaultdict(list)
    for record in records:
        by_source[record.source].append(record)
    targets = [_target(spec, source, own, sampled) for source, own in by_source.items()]
    sources = dict(spec.sources)
    for source, own in by_source.items():
        relations = {}
        for column, values in _candidate_columns(own, targets):
            if target := _best_target(source, column, values, targets, sampled):
                relations[column] = target
        sources[source] = replace(sources[source], relations=relations)
    return replace(spec, sources=sources)


def relation_hints(spec: Spec) -> Iterator[str]:
    for name, source in spec.sources.items():
        for column, target in source.relations.items():
            yield f'"{column}" of {name} holds the ids of {target}, so it becomes a relation.'


def _target(spec: Spec, source: str, records: Sequence[Change], sampled: float) -> _Target:
    ids = {record.id for record in records}
    if all(id.isdecimal() and len(id) < 20 for id in ids):
        numbers = list(map(int, ids))
        by_chance = len(ids) / sampled > _DENSE * (max(numbers) - min(numbers))
    else:
        by_chance = max(map(len, ids)) < _SHORTEST_CODE
    words = _words(source) | _words(spec.sources[source].id_field)
    return _Target(source, records, ids, by_chance, words - _ID_WORDS)


def _candidate_columns(
    records: Sequence[Change], targets: Sequence[_Target]
) -> Iterator[tuple[str, set[str]]]:
    """Each with its distinct values. The items of a list are one column."""
    names = dict.fromkeys(name for record in records for name in record.fields)
    columns = defaultdict(list)
    for name in names:
        first, *steps = name.split(".")
        columns[".".join([first, *("*" if s.isdigit() else s for s in steps)])].append(name)
    every_id = set[str]().union(*(target.ids for target in targets))
    for column, fields in columns.items():
        texts = {record.fields.get(name, "") for name in fields for record in records}
        # Cleaning every value of every column would be slow.
        if not any(text.removesuffix(".0").strip(" '") in every_id for text in texts):
            continue
        cells = [(r.id, referred_id(r.fields.get(name, ""))) for name in fields for r in records]
        filled = [(id, value) for id, value in cells if value]
        others = [value for id, value in filled if value != id]
        if 2 * len(others) > len(filled):  # Otherwise it is the record's own id.
            yield column, set(others)


def _best_target(
    source: str, column: str, values: set[str], targets: Sequence[_Target], sampled: float
) -> str:
    """Blank if there is none, or if two fit equally well."""
    fits: dict[str, tuple[bool, int]] = {}
    for target in targets:
        found = len(values & target.ids)
        if found < _LEAST_FOUND * sampled * len(values) or not found:
            continue
        is_named = _names(column, source, target)
        if target.is_found_by_chance and not is_named:
            continue
        if not (target.is_found_by_chance and _has_other_ids(target, values, found)):
            fits[target.source] = is_named, found
    return _only_best(fits)


def _names(column: str, source: str, target: _Target) -> bool:
    """As "company_id" names accounts.csv. "number_of_employees" names no employees.csv."""
    written, words = read_header(column).words, _words(column)
    subject = words - _ID_WORDS
    # One word will do by itself, unless it is a plural: "orders" is a count.
    is_bare_name = len(written) == 1 and written == words
    if "OF" in words or not (words & _ID_WORDS or is_bare_name):
        return False
    are_firms = subject & _FIRM_WORDS and target.words & _FIRM_WORDS
    names_source = bool(subject & target.words or are_firms)
    if target.source != source:
        return names_source
    return bool(subject & _ROLE_WORDS) and (names_source or subject <= _ROLE_WORDS)


def _has_other_ids(target: _Target, values: set[str], found: int) -> bool:
    """Whether the values are rather of a column of its own, while its ids are only row numbers."""
    for name in target.records[0].fields:
        own = [record.fields.get(name, "") for record in target.records]
        is_key = len(set(own)) == len(own) and own != [record.id for record in target.records]
        if is_key and len(values.intersection(own)) >= found:
            return True
    return False


def _only_best(fits: Mapping[str, tuple[bool, int]]) -> str:
    best = [source for source, fit in fits.items() if fit == max(fits.values())]
    return best[0] if len(best) == 1 else ""


def _words(name: str) -> set[str]:
    """In the singular, with the "id" of "accountid" apart."""
    words = set()
    for word in read_header(name).words:
        if word.endswith("ID") and len(word) > len("VALID"):
            words |= {word[:-2], "ID"}
        else:
            words.add(_singular(word))
    return words


def _singular(word: str) -> str:
    if word.endswith("IES"):
        return word[:-3] + "Y"
    return word if word.endswith("SS") else word.removesuffix("S")
