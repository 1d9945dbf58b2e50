"""Records as tables of columns: one table for the sources that have one header."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import compress, islice
from operator import attrgetter

from xxhash import xxh3_64_intdigest

from stream_dq.fields.evidence import Sample, reader
from stream_dq.fields.names.genders import given_names
from stream_dq.fields.parsing.placeholders import is_placeholder
from stream_dq.fields.parsing.text import fold, tidy
from stream_dq.fields.several import items_in
from stream_dq.learn.columns.headers import Header, read_header
from stream_dq.records import ITEM, Change, fold_column
from stream_dq.spec.fields import list_depth

SAMPLE = 200
"""So many of a column's values are scored."""

_SHARE_OF_PEOPLE = 0.15
"""Fewer firms than this are named for a founder, given name and all, and have no legal form."""

PEOPLE = ("given", "surname", "name")
STREETS = ("street", "whole_address")
"""The kinds of column that name a person, and those that an address is built around."""

_LONGEST, _ITEMS = 300, 5
"""So many characters of a value, and items of a list, show what kind it is."""
_CELLS_FOR_A_VALUE = 5
_INDEX = re.compile(r"(?<=\.)\d+(?=\.|$)")
_MAX_TABLES = 20
"""Sources with yet other headers share one last table, in which their columns are sparse."""


@dataclass(eq=False)
class Column:
    """One column of one table, and what has been found out about it so far."""

    name: str
    """A nested list has `*` in place of its indexes."""
    values: Sequence[str]
    """One for each of `rows`. A nested list's items are joined by ITEM."""
    rows: Sequence[Change] = ()
    position: int = 0
    is_nested: bool = False
    separator: str = ""
    """What stands between the items of a list inside its cells."""
    kind: str = "text"
    """A field type, or a role in a field such as "middle" or "house"."""
    scores: dict[str, float] = field(default_factory=dict)
    owner: str = ""
    """Whom it describes if not the record's own entity: "employer", say."""
    group: str = ""
    """Which of the record's addresses, names or split dates it belongs to. The main one is ""."""

    @cached_property
    def header(self) -> Header:
        return read_header(self.name)

    @cached_property
    def counts(self) -> Counter[str]:
        """How often each value occurs, without blanks and the commonest placeholders."""
        counts = Counter(self.values)
        for value, _ in counts.most_common(10):
            if is_placeholder(value):
                del counts[value]
        counts.pop("", None)
        return counts

    @cached_property
    def filled(self) -> int:
        return self.counts.total()

    @cached_property
    def sources(self) -> frozenset[str]:
        """Those that fill it."""
        return frozenset(map(attrgetter("source"), compress(self.rows, self.values)))

    @cached_property
    def table_sources(self) -> frozenset[str]:
        """Those that have it, filled or not."""
        return frozenset({row.source for row in self.rows})

    @cached_property
    def sample(self) -> list[str]:
        """Real values in upper case, with each item of a list apart."""
        return self.clean(self.values)

    def clean(self, values: Iterable[str], most: int = SAMPLE) -> list[str]:
        """The first so many real values. Placeholders may fill most of a column."""
        found: list[str] = []
        for cell in islice(filter(None, values), _CELLS_FOR_A_VALUE * most):
            is_list = self.separator or ITEM in cell
            for item in items_in(cell, self.separator)[:_ITEMS] if is_list else [cell]:
                if value := _cleaned(item[:_LONGEST]):
                    found.append(value)
            if len(found) >= most:
                break
        return found[:most]

    def values_of(self, source: str) -> Iterator[str]:
        return (v for v, row in zip(self.values, self.rows, strict=True) if row.source == source)

    def share(self, pattern: str) -> float:
        return self.evidence.like(pattern)

    @cached_property
    def evidence(self) -> Sample:
        """What the field types are shown of it."""
        cells = Counter(self.sample) if self.is_nested or self.separator else self.counts
        named = [kind for kind in self.header.hints if self.header.says(kind)]
        return Sample(self.sample, cells, self.name, named)

    @property
    def is_counter(self) -> bool:
        return self.evidence.is_counter

    def by_values(self, kind: str) -> float:
        """Its score for a kind, without the header's hint."""
        return self.scores.get(kind, 0) - self.header.hints.get(kind, 0)

    def settle(self, kind: str) -> None:
        """Give it a kind for a reason other than its own values and header."""
        self.kind = kind
        self.scores[kind] = max(self.scores.get(kind, 0), 0.5)


Table = list[Column]


@lru_cache(4096)
def _cleaned(text: str) -> str:
    text = tidy(text)
    return "" if is_placeholder(text) else text.upper()


def of_kind(table: Iterable[Column], *kinds: str) -> list[Column]:
    return [column for column in table if column.kind in kinds]


def filled_together(one: Column, other: Column, most: int = SAMPLE) -> list[tuple[str, str]]:
    """The values of two columns of one table, in rows that fill both."""
    pairs = zip(one.values, other.values, strict=True)
    return list(islice(((a, b) for a, b in pairs if a and b), most))


def containment(whole: Column, part: Column) -> float:
    """The share of rows in which all the words of one column are among those of the other."""
    pairs = filled_together(whole, part)
    inside = sum(set(fold(b).split()) <= set(fold(a).split()) for a, b in pairs)
    return inside / (len(pairs) or 1)


def is_independent(effect: Column, cause: Column) -> bool:
    """Whether rows that agree on `cause` often differ on `effect`. It takes ten to tell."""
    last: dict[str, str] = {}
    agreed = []
    for value, other in filled_together(cause, effect, 5000):
        if value in last:
            agreed.append(last[value] == other.lower())
        last[value] = other.lower()
    return len(agreed) >= 10 and sum(agreed) < 0.7 * len(agreed)


def read_tables(records: Sequence[Change]) -> list[Table]:
    """Tables in the order of their sources' names, with rows in an order set by their content."""
    by_source: dict[str, list[Change]] = {}
    for record in records:
        by_source.setdefault(record.source, []).append(record)
    tables: dict[tuple[frozenset[str], str], list[Change]] = {}
    for source, rows in sorted(by_source.items()):
        names = frozenset(map(fold_column, _paths(rows)))
        # "c3" may mean something else in each file, where "surname" does not.
        is_cryptic = not any(read_header(name).words for name in names)
        origin = min(rows, key=_content_hash).origin if is_cryptic else None
        file = origin.place if origin else source
        shape = names, file if is_cryptic else ""
        is_full = shape not in tables and len(tables) >= _MAX_TABLES
        tables.setdefault((frozenset(), "") if is_full else shape, []).extend(rows)
    return [_table(sorted(rows, key=_content_hash)) for rows in tables.values()]


def _content_hash(record: Change) -> int:
    return xxh3_64_intdigest("".join(record.fields.values()).encode(errors="replace"))


def _paths(rows: Sequence[Change]) -> dict[str, list[str]]:
    """Each column, with the fields that it stands for: its spellings, or a list's items."""
    headers = sorted({tuple(row.fields) for row in rows}, key=lambda each: (-len(each), each))
    names = dict.fromkeys(name for header in headers for name in header if name)
    lists = {_INDEX.sub("*", name) for name in names if "0" in _INDEX.findall(name)}
    starts = {path.partition("*")[0] for path in lists}
    spellings: dict[str, str] = {}
    paths: dict[str, list[str]] = {}
    for name in names:
        path = _INDEX.sub("*", name)
        if path == name or path.partition("*")[0] not in starts:
            path = spellings.setdefault(fold_column(name), name)
        paths.setdefault(path, []).append(name)
    return paths


def _table(rows: Sequence[Change]) -> Table:
    table = []
    for position, (path, names) in enumerate(_paths(rows).items()):
        cells = [[row.fields.get(name, "").strip() for row in rows] for name in names]
        values = cells[0]
        if len(cells) > 1:
            values = [ITEM.join(filter(None, each)) for each in zip(*cells, strict=True)]
        table.append(Column(path, values, rows, position, is_nested=list_depth(path) > 0))
    return table


def holds_people(column: Column) -> bool:
    """A column of firms that have no legal forms looks like one of names, but lacks given names."""
    names = [reader("name").read([value]).parts for value in column.sample]
    people = sum(name.get("given") in given_names() for name in names)
    return people >= _SHARE_OF_PEOPLE * len(names)
