"""One pass over the records counts values; every report is then made from those counts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice

from stream_dq.errors import InputError
from stream_dq.fields.base import FieldType
from stream_dq.fields.parsing.placeholders import country_placeholders
from stream_dq.files.changes import default_source
from stream_dq.files.ids import IdColumns, IdLog, find_column, source_column
from stream_dq.files.options import UNSTATED, FileOptions
from stream_dq.files.reading import open_table
from stream_dq.files.table import Input, Row, Table
from stream_dq.records import DELETED_FIELD, Change, Reject, fold_column, is_true
from stream_dq.reporting import Advance, ignore
from stream_dq.reports.investigate.characters import analyse_characters, parse_masks
from stream_dq.reports.investigate.columns import Readings, field_for, likely_reader, profile_column
from stream_dq.reports.investigate.report import InvestigationReport
from stream_dq.reports.investigate.request import Request, parse_selection, pick_column
from stream_dq.reports.investigate.words import analyse_words, check_rule_set, has_rules
from stream_dq.spec.columns import ColumnReader
from stream_dq.spec.fields import Field
from stream_dq.spec.model import Spec
from stream_dq.standardize.record import Standardizer

MAX_PROBLEMS = 1000
_BATCH = 2000


_PLACED_TYPES = ("address", "city", "state", "postcode", "phone", "country")
"""Those that tell a record's country, or depend on it."""

Record = Mapping[str, str]


class CountryCounts:
    """Without a spec, the first records show which columns tell the country."""

    def __init__(self, columns: Sequence[str], first: Sequence[Record], request: Request) -> None:
        self.readings: defaultdict[str, Readings] = defaultdict(Counter)
        """By column, the values that are not read as those of a record without a country."""
        self._source = request.source
        self._fields: dict[str, str] = {}
        """The field that each column is by itself."""
        if spec := request.spec:
            found = {fold_column(column): column for column in columns}
            names = ColumnReader(spec).names_in(request.source)
            self._columns = [found.get(fold_column(name), name) for name in names]
            for column in columns:
                if field := field_for(spec, column):
                    self._fields[column] = field
        else:
            fields: dict[str, Field] = {}
            for column in columns:
                values = Counter(record.get(column, "") for record in first)
                if (type := likely_reader(column, values, request).field.type) in _PLACED_TYPES:
                    self._fields[column] = f"field_{len(fields)}"
                    fields[self._fields[column]] = Field(type=type)
            spec, self._columns = Spec(fields=fields), list(self._fields)
        self._standardizer = Standardizer(spec, ()) if self._fields else None
        self._usual = self._readers({})

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            readers = self._readers(record)
            for column, field in self._fields.items():
                value = record.get(column, "")
                if readers[field] is not self._usual[field] and value.strip():
                    self.readings[column][readers[field], value] += 1

    def _readers(self, record: Record) -> Mapping[str, FieldType]:
        if self._standardizer is None:
            return {}
        values = [record.get(column, "") for column in self._columns]
        return self._standardizer.types_for(values, self._source)


class _Problems:
    def __init__(self) -> None:
        self.count = 0
        self.first: list[str] = []

    def add(self, text: str) -> None:
        self.count += 1
        if self.count <= MAX_PROBLEMS:
            self.first.append(text)


def investigate_file(
    path: Input,
    request: Request,
    advance: Advance = ignore,
    ids: Sequence[str] = (),
    options: FileOptions = UNSTATED,
) -> InvestigationReport:
    problems, request = _Problems(), replace(request, source=default_source(path))
    with open_table(path, on_warning=problems.add, options=options) as table:
        rows, named = iter(table), IdColumns(ids).only_column(table)
        records = _records(table, islice(rows, request.limit), named, problems)
        report = _investigate(table.name, table.columns, records, request, problems, advance)
        report.is_partial = next(rows, None) is not None
    return report


def investigate_changes(
    name: str, changes: Sequence[Change], request: Request, advance: Advance = ignore
) -> InvestigationReport:
    records, sources = [change.fields for change in changes], {change.source for change in changes}
    request = replace(request, source=sources.pop() if len(sources) == 1 else "")
    columns = list(dict.fromkeys(column for fields in records for column in fields))
    if not records:
        raise InputError(f"{name} has no records to investigate.")
    return _investigate(name, columns, iter(records), request, _Problems(), advance)


def _records(
    table: Table, rows: Iterable[Row | Reject], named: str | None, problems: _Problems
) -> Iterator[dict[str, str]]:
    """Each row that holds a record, whatever its id. What is wrong with a row is a problem."""
    id, deleted = (find_column(table, name) or "" for name in ("id", DELETED_FIELD))
    source = source_column(table) or ""
    id, log = named or id, IdLog()
    for row in rows:
        if isinstance(row, Reject):
            problems.add(f"{table.name}, line {row.origin.offset}: {row.reason}")
            continue
        is_delete = is_true(row.fields.get(deleted, "")) if deleted else False
        if id and (text := row.fields[id].strip()):
            log.add(row.fields[source].strip() if source else "", text, row.line, is_delete)
        if not is_delete:
            yield row.fields
    log.report(table.name, problems.add)


def _investigate(
    name: str,
    columns: Sequence[str],
    records: Iterator[dict[str, str]],
    request: Request,
    problems: _Problems,
    advance: Advance,
) -> InvestigationReport:
    # Every mistake in the request shows before the first record is read.
    masks = [parse_selection(text, columns) for text in request.masks]
    masked = [(names, parse_masks(setting, names)) for names, setting in masks]
    words = [parse_selection(text, columns) for text in request.words]
    for _, rule_set in words:
        check_rule_set(rule_set or "text", request)
    chosen = [pick_column(column, columns) for column in request.columns]
    groups = [names for names, _ in masks + words]

    if not (first := list(islice(records, _BATCH))):
        raise InputError(" ".join([f"{name} has no records to investigate.", *problems.first[:1]]))
    seen = ({record.get(column, "") for record in first} for column in columns)
    request = replace(request, country_placeholders=country_placeholders(seen))
    countries = CountryCounts(columns, first, request)
    records = chain(first, records)
    total, singles, joined = _count(records, chosen or columns, groups, countries, advance)
    profiles = [
        profile_column(column, counts, countries.readings[column], total, request)
        for column, counts in singles.items()
    ]
    if not groups:
        words = [((each.name,), each.type) for each in profiles if has_rules(each.type, request)]
        joined = {(c,): Counter({(v,): n for v, n in singles[c].items()}) for (c,), _ in words}
    return InvestigationReport(
        name=name,
        records=total,
        max_block=request.max_block,
        columns=profiles,
        characters=[analyse_characters(c, each, joined[c], request) for c, each in masked],
        words=[analyse_words(c, each, joined[c], request) for c, each in words],
        problem_count=problems.count,
        problems=problems.first,
    )


def _count(
    records: Iterator[dict[str, str]],
    columns: Sequence[str],
    groups: Sequence[tuple[str, ...]],
    countries: CountryCounts,
    advance: Advance,
) -> tuple[int, dict[str, Counter[str]], dict[tuple[str, ...], Counter[tuple[str, ...]]]]:
    total = 0
    singles: dict[str, Counter[str]] = {}
    joined: dict[tuple[str, ...], Counter[tuple[str, ...]]] = {names: Counter() for names in groups}
    while batch := list(islice(records, _BATCH)):
        total += len(batch)
        for column in dict.fromkeys(columns):  # In JSON, `columns` can grow as records are read.
            singles.setdefault(column, Counter()).update([each.get(column, "") for each in batch])
        for names, counts in joined.items():
            counts.update(tuple([each.get(column, "") for column in names]) for each in batch)
        countries.add(batch)
        advance(len(batch))
    return total, singles, joined
