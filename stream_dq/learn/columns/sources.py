"""The columns of records from several sources, each of which may have names of its own."""

from collections.abc import Mapping, Sequence

from stream_dq.learn.columns.groups import address_role
from stream_dq.learn.columns.types import guess_type, header_says
from stream_dq.match.roles import is_middle_name
from stream_dq.records import Change, fold_column
from stream_dq.spec.sources import Source

BOOKKEEPING = (
    r"(last)?(updat|creat|modif|load|insert|import|ingest|extract|chang)(e|ed|ied|ion)?\w{0,4}|"
    r"timestamp|ts|etl|batch|last_seen|as_of"
)


def align_sources(records: Sequence[Change]) -> dict[str, Source]:
    """Where sources name one thing differently, the later ones are mapped to the first name."""
    by_source: dict[str, list[Change]] = {}
    for record in records:
        by_source.setdefault(record.source, []).append(record)
    headers = {name: _header(rows) for name, rows in by_source.items()}
    if len({frozenset(header) for header in headers.values()}) == 1:
        return dict.fromkeys(sorted(by_source), Source())
    known: dict[str, tuple[str, str]] = {}
    sources = {}
    for name in sorted(by_source):
        renamed: dict[str, str] = {}
        for folded, column in headers[name].items():
            if folded not in known:
                kind = _kind(column, [row.fields.get(column, "") for row in by_source[name]])
                spare = (c for f, (c, k) in known.items() if k == kind and f not in headers[name])
                if kind and (same := next((c for c in spare if c not in renamed), None)):
                    renamed[same] = column
                else:
                    known[folded] = column, kind
        sources[name] = Source(columns=renamed)
    return sources


def _kind(column: str, values: Sequence[str]) -> str:
    """Columns of one kind are taken to hold one thing. A blank kind is like no other."""
    type = guess_type(column, values)
    if type in ("text", "number", "identifier") or header_says(column, BOOKKEEPING):
        return ""
    return f"{type} {is_middle_name(column)} {address_role(column)}"


def _header(records: Sequence[Change]) -> dict[str, str]:
    header: dict[str, str] = {}
    for names in dict.fromkeys(tuple(record.fields) for record in records):
        for name in names:
            header.setdefault(fold_column(name), name)
    return header


def read_columns(
    rows: Sequence[Change], records: Sequence[Change], sources: Mapping[str, Source]
) -> dict[str, list[str]]:
    spellings: dict[str, str] = {}
    target: dict[tuple[str, str], str] = {}
    for source, names in dict.fromkeys((each.source, tuple(each.fields)) for each in records):
        shared = {own: column for column, own in sources[source].columns.items()}
        for name in names:
            column = shared.get(name, name)
            target[source, name] = spellings.setdefault(fold_column(column), column)
    columns = {column: [""] * len(rows) for column in spellings.values()}
    for at, row in enumerate(rows):
        for name, value in row.fields.items():
            columns[target[row.source, name]][at] = value
    return columns
