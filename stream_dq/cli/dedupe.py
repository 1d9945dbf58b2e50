"""The `dedupe` and `demo` commands."""

import shlex
from dataclasses import asdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from stream_dq.cli.options import (
    AsJson,
    DespiteRejects,
    DuplicateFree,
    Files,
    FreeSources,
    Households,
    Ids,
    MaxDeleted,
    Name,
    OptionalSpecPath,
    OptionalStateUrl,
    Out,
    OutFolder,
    OutFormat,
    ReferenceMode,
    ReferenceSource,
    Replace,
    SourcesWithDuplicates,
    reads_files,
    replacing,
    stated_duplicate_free,
)
from stream_dq.files.options import NO_QUOTE, UNSTATED, FileOptions

if TYPE_CHECKING:
    from stream_dq.runs.dedupe import Summary
    from stream_dq.runs.outputs import Output

SPEC_FOLDER = Path("stream-dq-spec")
"""Where a learned spec is kept if the result goes to a database."""

commands = typer.Typer()


@commands.command()
def demo(
    out: OutFolder = Path("stream-dq-demo"),
    records: Annotated[
        int, typer.Option(min=100, metavar="N", help="How many records to invent.")
    ] = 5_000,
) -> None:
    """Invent messy customers, resolve them, and show the result."""
    from stream_dq.cli.display import console, print_table, reporter
    from stream_dq.demo.run import run_demo
    from stream_dq.runs.outputs import CsvFolder

    result = run_demo(out, records, reporter())
    _print_summary(result.summary, CsvFolder(out))
    score = result.evaluation.pairwise
    console.print(
        f"\nAgainst the truth, which the matcher never saw: precision {score.precision:.3f}, "
        f"recall {score.recall:.3f}, F1 {score.f1:.3f}.\n\n"
        "One customer's records. The golden record has the usual name and the latest address:",
        soft_wrap=True,
    )
    shown = ["first_name", "last_name", "street", "dob", "updated_at"]
    rows = [(each.id, each.fields) for each in result.example.records]
    rows.append(("golden", result.example.values))
    print_table(([id, *(row.get(name, "") for name in shown)] for id, row in rows), ["", *shown])
    command = f"stream-dq serve --state {shlex.quote(str(result.state))}"
    console.print(f"\nTo look through the result in a browser:\n  {command}", soft_wrap=True)


@commands.command()
@reads_files
def dedupe(
    files: Files,
    out: Out,
    format: OutFormat = None,
    spec: OptionalSpecPath = None,
    state: OptionalStateUrl = None,
    name: Name = None,
    ids: Ids = None,
    batch_size: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="Commit this many records at a time, in the files' order."
        ),
    ] = None,
    duplicate_free: DuplicateFree = None,
    free_sources: FreeSources = None,
    has_duplicates: SourcesWithDuplicates = None,
    reference: ReferenceSource = None,
    reference_mode: ReferenceMode = None,
    households: Households = False,
    replace: Replace = False,
    max_deleted: MaxDeleted = None,
    despite_rejects: DespiteRejects = False,
    as_json: AsJson = False,
    options: FileOptions = UNSTATED,
) -> None:
    """Resolve files into clusters and golden records. Without a spec, learn one first."""
    from stream_dq.cli.display import print_json, reporter
    from stream_dq.runs.dedupe import dedupe
    from stream_dq.runs.destinations import output_at
    from stream_dq.spec.matching import wanted_reference

    output = output_at(out, format)
    with TemporaryDirectory(prefix="stream-dq-") as scratch:
        summary = dedupe(
            files,
            output.folder or (Path(scratch) if spec else SPEC_FOLDER),
            spec,
            state,
            name=name,
            ids=ids or (),
            options=options,
            batch_size=batch_size,
            replacing=replacing(replace, max_deleted, despite_rejects),
            duplicate_free=stated_duplicate_free(duplicate_free, free_sources, has_duplicates),
            reference=wanted_reference(reference, reference_mode),
            households=households,
            reporter=reporter(),
            output=output,
        )
    if as_json:
        print_json(summary)
        return
    _print_summary(summary, output)
    # A URL may hold a password, which does not belong on the screen.
    if state:
        again = ["--state", "URL" if "://" in state else state, *_given("--name", name)]
    else:
        again = [*map(str, files), *_given("--id", *(ids or ()))]
        for option, value in asdict(options).items():
            again += _given(f"--{option}", {NO_QUOTE: "none", "\t": "tab"}.get(value, value))
    if output.folder and format != "parquet":  # `teach` brings CSV files up to date.
        _print_next_step([*again, "--out", out, *_given("--spec", spec)])
    elif state:
        _print_next_step([*again, *_given("--spec", spec)])


def _given(option: str, *values: object) -> list[str]:
    return [word for value in values if value is not None for word in (option, str(value))]


def _print_next_step(arguments: list[str]) -> None:
    from stream_dq.cli.display import say

    say("")
    say("To improve the result, answer a few questions about the pairs in doubt:")
    say(f"  stream-dq teach {shlex.join(arguments)}")


def _print_summary(summary: "Summary", output: "Output") -> None:
    from stream_dq.cli.display import console, print_table, warn
    from stream_dq.cli.learn import print_learned

    if summary.learned:
        print_learned(summary.learned)
    status, counts = summary.status, summary.counts
    outcomes = ", ".join(f"{counts[name]:,} {name}" for name in status.counters if name in counts)
    total = sum(counts.values())
    console.print(f"Read {total:,} records in {summary.seconds:.1f} s ({outcomes or 'none'}).\n")
    place = partial(output.place, status.name)
    rows: list[list[object]] = [
        ["records", status.records, place("clusters")],
        ["clusters", status.clusters, place("golden")],
        ["pairs to review", status.reviews, place("clerical")],
        ["rejected", counts.get("rejected", 0), place("rejects")],
        ["overflowed keys", status.overflowed_keys, ""],
    ]
    rows += [[name, "", place(name)] for name in summary.further_tables]
    if status.unresolved_references:
        rows.append(["unresolved references", status.unresolved_references, ""])
    print_table(rows)
    if not output.folder:
        console.print(f"\nThese tables are in {output}.", soft_wrap=True)
    if summary.inferred_spec:
        console.print(f"\nThe spec that it learned is {summary.inferred_spec}.", soft_wrap=True)
    for warning in summary.warnings(place("rejects")):
        warn(warning)
