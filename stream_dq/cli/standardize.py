"""The `standardize` command."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from stream_dq.cli.options import Ids, OptionalSpecPath, reads_files
from stream_dq.files.options import UNSTATED, FileOptions
from stream_dq.files.table import Input
from stream_dq.files.urls import input_from

if TYPE_CHECKING:
    from stream_dq.spec.model import Spec

commands = typer.Typer()


# Unknown options pass through, since a value such as -12.5 looks like one.
@commands.command(context_settings={"ignore_unknown_options": True})
@reads_files
def standardize(
    inputs: Annotated[
        list[str],
        Argument(
            metavar="FILE | VALUE...", help='A file ("-" is standard input), URL#TABLE, or values.'
        ),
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
    from stream_dq.files.writing import refuse_overwriting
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
        path = input_from(inputs[0])
        refuse_overwriting([spec, path], [out] if out else [])
        _standardize_file(path, loaded, out, ids or [], options, parts=parts)


def _standardize_file(
    path: Input,
    spec: "Spec | None",
    out: Path | None,
    ids: list[str],
    options: FileOptions,
    *,
    parts: bool,
) -> None:
    from contextlib import nullcontext

    from stream_dq.cli.display import file_warnings, tell
    from stream_dq.files.writing import CsvWriter, open_csv
    from stream_dq.runs.standardizing import standardized

    with standardized(path, spec, file_warnings(), ids, options, parts=parts) as (
        used,
        writer,
        rows,
    ):
        if not spec:
            types = ", ".join(f"{name} = {field.type}" for name, field in used.fields.items())
            tell(f"inferred types: {types}")
        header = writer.header
        with open_csv(out, header) if out else nullcontext(CsvWriter(sys.stdout, header)) as csv:
            csv.write_rows(rows)
    tell(f"{writer.records:,} records, {writer.rejected:,} rejected")
    for (field, problem), count in sorted(writer.problems.items()):
        tell(f"  {field}: {count:,} {problem}")
