"""The `standardize` command."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from stream_dq.cli.options import Ids, OptionalSpecPath, reads_files
from stream_dq.files.options import UNSTATED, FileOptions

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from stream_dq.files.table import Row
    from stream_dq.records import Change, Reject
    from stream_dq.reporting import Warn
    from stream_dq.spec.model import Spec
    from stream_dq.standardize.rows import RowWriter

SAMPLE_ROWS = 10_000
"""Without a spec, the types are inferred from this many rows at the top."""

commands = typer.Typer()


# Unknown options pass through, since a value such as -12.5 looks like one.
@commands.command(context_settings={"ignore_unknown_options": True})
@reads_files
def standardize(
    inputs: Annotated[
        list[str],
        Argument(metavar="FILE | VALUE...", help='A file ("-" is standard input), or values.'),
    ],
    type: Annotated[
        str,
        Option(
            "--type",
            metavar="TYPE",
            help="Standardize the values as name, firm, address, date, phone, email, tax_id "
            "or another type, and print a JSON object for each.",
        ),
    ] = "",
    spec: OptionalSpecPath = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the CSV here, not to standard output.")
    ] = None,
    parts: Annotated[bool, Option("--parts", help="Add a column for every part.")] = False,
    country: Annotated[
        str, Option(metavar="CODE", help="With --type: the country to assume.")
    ] = "US",
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="With --type: the order in dates.")
    ] = None,
    ids: Ids = None,
    options: FileOptions = UNSTATED,
) -> None:
    """Standardize a file or single values. A file's raw columns stand beside the new ones."""
    from stream_dq.cli.display import print_json, warn
    from stream_dq.spec.loading import load_spec
    from stream_dq.standardize.rows import dropped_variants
    from stream_dq.standardize.values import describe, reader_for

    if unknown := [text for text in inputs if text.startswith("--") and text[2:3].isalpha()]:
        raise typer.BadParameter(f"no such option: {unknown[0]}")
    if type and (out or parts or ids or options != UNSTATED):
        raise typer.BadParameter(
            "--out, --parts, --id and the like are for a file; --type prints JSON with every part."
        )
    if not type and (len(inputs) > 1 or country != "US" or day_first is not None):
        raise typer.BadParameter(
            "give one FILE, or values with --type. For a file, a spec sets country and day_first."
        )
    loaded = load_spec(spec) if spec else None
    for sentence in dropped_variants(loaded) if loaded else ():
        warn(sentence)
    if type:
        reader = reader_for(type, loaded, country=country, day_first=day_first)
        for value in inputs:
            print_json(describe(reader, [value.encode(errors="replace").decode()]))
    else:
        _standardize_file(Path(inputs[0]), loaded, out, ids or [], options, parts=parts)


def _standardize_file(
    path: Path,
    spec: "Spec | None",
    out: Path | None,
    ids: list[str],
    options: FileOptions,
    *,
    parts: bool,
) -> None:
    from contextlib import nullcontext
    from itertools import chain, islice

    from stream_dq.cli.display import file_warnings, tell
    from stream_dq.files.columns import check_day_order
    from stream_dq.files.ids import IdColumns
    from stream_dq.files.reading import Row, open_table
    from stream_dq.files.writing import CsvWriter, open_csv
    from stream_dq.records import Change
    from stream_dq.spec.columns import ColumnReader
    from stream_dq.standardize.rows import RowWriter

    warn = file_warnings()
    with open_table(path, on_warning=warn, options=options) as table:
        items = iter(table)
        head = list(islice(items, SAMPLE_ROWS))
        sample = [Change(path.stem, str(r.line), r.fields) for r in head if isinstance(r, Row)]
        id_column = IdColumns(ids).only_column(table)
        spec = spec or _infer(sample, id_column)
        writer = RowWriter(spec, table.columns, path.stem, parts=parts)
        for column in writer.absent_columns():
            tell(f'warning: {table.name} has no column "{column}"')
        check_day_order(ColumnReader(spec), table.name, sample, warn, unsure=True)
        known = len(table.columns)
        header = writer.header
        with open_csv(out, header) if out else nullcontext(CsvWriter(sys.stdout, header)) as csv:
            csv.write_rows(_rows(chain(head, items), writer, warn))
        if late := table.columns[known:]:
            tell(f"warning: these keys come too late to get a column: {', '.join(late)}")
    tell(f"{writer.records:,} records, {writer.rejected:,} rejected")
    for (field, problem), count in sorted(writer.problems.items()):
        tell(f"  {field}: {count:,} {problem}")


def _infer(sample: "list[Change]", id_column: str | None) -> "Spec":
    from stream_dq.cli.display import tell
    from stream_dq.learn.infer import infer_fields
    from stream_dq.records import DELETED_FIELD, Change

    def is_data(column: str) -> bool:
        return column != id_column and column.casefold() not in ("id", "source", DELETED_FIELD)

    spec = infer_fields(
        Change(row.source, row.id, {k: v for k, v in row.fields.items() if is_data(k)})
        for row in sample
    )
    types = ", ".join(f"{name} = {field.type}" for name, field in spec.fields.items())
    tell(f"inferred types: {types}")
    return spec


def _rows(
    items: "Iterable[Row | Reject]", writer: "RowWriter", warn: "Warn"
) -> "Iterator[list[str]]":
    from stream_dq.records import Reject

    for item in items:
        if isinstance(item, Reject):
            reason = f"line {item.origin.offset}: {item.reason}"
            warn(f"{item.origin.place}, {reason}")
            yield writer.unreadable((item.origin.value or b"").decode(errors="replace"), reason)
        else:
            yield from writer.rows(item.fields)
