"""An investigation on the terminal: a summary, and in full whatever was asked for by name."""

from collections.abc import Sequence

from stream_dq.cli.display import console, print_table, printable
from stream_dq.reports.investigate.report import (
    ColumnReport,
    Frequency,
    InvestigationReport,
    Pattern,
    TokenCount,
    WordReport,
)
from stream_dq.reports.investigate.request import Request

BRIEF = 3
PROBLEMS = 20
_LISTS = {
    "commonest": "commonest values",
    "placeholders": "suspected placeholders",
    "invalid": "invalid values",
}


def print_report(report: InvestigationReport, request: Request) -> None:
    console.print(printable(f"{report.name}: {report.extent}"), style="bold")
    if request.columns or not (request.masks or request.words):
        _print_columns(report.columns, in_full=bool(request.columns))
    for each in report.characters:
        title = f"{each.columns}, mask {each.mask}: {each.distinct:,} patterns"
        _print_patterns(title, each.patterns, each.left_out)
    if request.words:
        for analysis in report.words:
            _print_words(analysis)
    elif report.words:
        _section(
            "Word analysis (see more with --words COLUMN)",
            ["column", "rules", "handled", "commonest unhandled"],
            [
                [a.columns, a.rule_set, _share(a.handled_percent), _example(a.unhandled)]
                for a in report.words
            ],
        )
    if report.problems:
        more = report.problem_count - PROBLEMS
        lines = report.problems[:PROBLEMS] + ([f"and {more:,} more"] if more > 0 else [])
        _section("To check in the file", [], [[line] for line in lines])


def _print_columns(columns: Sequence[ColumnReport], in_full: bool) -> None:
    header = ["column", "likely type", "filled", "distinct", "invalid", "as a key", "largest block"]
    rows = [
        [
            c.name,
            c.type,
            _share(c.filled_percent),
            c.distinct,
            _share(c.invalid_percent),
            c.blocking.verdict,
            c.blocking.largest_block,
        ]
        for c in columns
    ]
    console.print()
    print_table(rows, header)
    if not in_full:
        for name, title in _LISTS.items():
            lines = [[c.name, _brief(c, name)] for c in columns if getattr(c, name)]
            _section(title.capitalize(), [], lines)
        return
    for c in columns:
        for name, title in _LISTS.items():
            reason = [] if name == "commonest" else ["reason"]
            rows = [
                [_cut(v.value), v.count, _share(v.percent), *(getattr(v, each) for each in reason)]
                for v in getattr(c, name)
            ]
            header = ["value", "count", "percent", *reason]
            _section(f"{c.name}: {title}", header, rows, c.left_out.get(name))
        _print_patterns(f"{c.name}: character patterns", c.patterns, c.left_out.get("patterns"))


def _print_words(analysis: WordReport) -> None:
    title, more = f"{analysis.columns}, {analysis.rule_set} rules", analysis.left_out.get
    handled = f"{_share(analysis.handled_percent)} handled"
    _print_tokens(f"{title}: tokens", analysis.tokens, more("tokens"))
    _print_tokens(f"{title}: unclassified tokens", analysis.unclassified, more("unclassified"))
    _print_patterns(f"{title}: patterns, {handled}", analysis.patterns, more("patterns"))
    _print_patterns(f"{title}: unhandled patterns", analysis.unhandled, more("unhandled"))


def _print_tokens(title: str, tokens: Sequence[TokenCount], more: int | None) -> None:
    rows = [[_cut(t.token), t.token_class, *_counts_and_examples(t)] for t in tokens]
    _section(title, ["token", "class", "count", "percent", "examples"], rows, more)


def _print_patterns(title: str, patterns: Sequence[Pattern], more: int | None) -> None:
    rows = [[_cut(p.pattern) or "(empty)", *_counts_and_examples(p)] for p in patterns]
    _section(title, ["pattern", "count", "percent", "examples"], rows, more)


def _counts_and_examples(item: Pattern | TokenCount) -> list[object]:
    return [item.count, _share(item.percent), "; ".join(map(_cut, item.examples))]


def _section(
    title: str, header: Sequence[str], rows: Sequence[Sequence[object]], more: int | None = None
) -> None:
    if rows:
        console.print(f"\n{printable(title)}", style="bold")
        print_table(rows, header)
    if more:
        console.print(f"and {more:,} more; --top 0 lists them all")


def _brief(column: ColumnReport, name: str) -> str:
    values: Sequence[Frequency] = getattr(column, name)
    shown = ", ".join(f"{_cut(each.value)} ({each.count:,})" for each in values[:BRIEF])
    more = len(values[BRIEF:]) + column.left_out.get(name, 0)
    return f"{shown} and {more:,} more" if more else shown


def _example(patterns: Sequence[Pattern]) -> str:
    return _cut((patterns[0].examples or [patterns[0].pattern])[0]) if patterns else ""


def _share(percent: float) -> str:
    return f"{percent:g}%"


def _cut(text: str) -> str:
    return text if len(text) <= 60 else text[:59] + "…"
