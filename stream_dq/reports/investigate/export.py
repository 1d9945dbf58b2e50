"""Writing a report as an HTML page, as JSON and as CSV tables."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import astuple

from stream_dq.errors import InputError
from stream_dq.files.writing import open_csv, open_text
from stream_dq.reports.investigate.report import (
    Blocking,
    ColumnReport,
    InvestigationReport,
    Pattern,
    TokenCount,
)
from stream_dq.reports.pages.rendering import as_json

SUFFIXES = (".html", ".json", ".csv")
_SUMMARY = [
    name
    for name in ColumnReport.__struct_fields__
    if name not in ("commonest", "placeholders", "invalid", "patterns", "blocking", "left_out")
]
_TABLES = {
    "": [*_SUMMARY, *(f"blocking_{name}" for name in Blocking.__struct_fields__)],
    "_values": ["column", "value", "count", "percent"],
    "_placeholders": ["column", "value", "count", "percent", "reason"],
    "_invalid": ["column", "value", "count", "percent", "reason"],
    "_characters": ["columns", "mask", "pattern", "count", "percent", "examples"],
    "_tokens": ["columns", "rule_set", "list", "token", "class", "count", "percent", "examples"],
    "_patterns": ["columns", "rule_set", "list", "pattern", "count", "percent", "examples"],
    "_problems": ["problem"],
    "_left_out": ["columns", "analysis", "list", "lines"],
}


def output_paths(out: Path) -> list[Path]:
    """The one format that `out`'s suffix names, or all three inside the folder `out`."""
    named = [out] if out.suffix.lower() in SUFFIXES else [out / f"report{s}" for s in SUFFIXES]
    return [
        path.with_stem(path.stem + ending)
        for path in named
        for ending in (_TABLES if path.suffix.lower() == ".csv" else [""])
    ]


def check_output(out: Path, source: Path) -> None:
    if source.resolve() in [path.resolve() for path in output_paths(out)]:
        raise InputError(f"The report would overwrite {source}. Give another --out.")


def write_report(report: InvestigationReport, out: Path) -> None:
    tables = zip(_TABLES.values(), _table_rows(report), strict=True)
    for path in output_paths(out):
        if path.suffix.lower() == ".csv":
            header, rows = next(tables)
            with open_csv(path, header) as writer:
                writer.write_rows(rows)
        else:
            with open_text(path) as stream:
                stream.write(report.page() if path.suffix.lower() == ".html" else as_json(report))


def _table_rows(report: InvestigationReport) -> Iterator[Iterable[Sequence[object]]]:
    """The rows of each of `_TABLES`, in its order."""
    columns, words = report.columns, report.words
    yield ([*(getattr(c, name) for name in _SUMMARY), *astuple(c.blocking)] for c in columns)
    yield ([c.name, *astuple(each)] for c in columns for each in c.commonest)
    yield ([c.name, *astuple(each)] for c in columns for each in c.placeholders)
    yield ([c.name, *astuple(each)] for c in columns for each in c.invalid)
    masked = [(a.columns, a.mask, a.patterns) for a in report.characters]
    masked = masked or [(c.name, "T", c.patterns) for c in columns]
    yield ([name, mask, *_cells(each)] for name, mask, patterns in masked for each in patterns)
    for lists in (("tokens", "unclassified"), ("patterns", "unhandled")):
        yield [
            [
                analysis.columns,
                analysis.rule_set,
                "all" if name == lists[0] else name,
                *_cells(each),
            ]
            for analysis in words
            for name in lists
            for each in getattr(analysis, name)
        ]
    yield ([problem] for problem in report.problems)
    yield [
        *([["", report.extent, "records", ""]] if report.is_partial else []),
        *([c.name, "column", *cut] for c in columns for cut in c.left_out.items()),
        *([a.columns, a.mask, "patterns", a.left_out] for a in report.characters if a.left_out),
        *([a.columns, a.rule_set, *cut] for a in words for cut in a.left_out.items()),
    ]


def _cells(item: Pattern | TokenCount) -> list[object]:
    return [*astuple(item)[:-1], "; ".join(item.examples)]
