"""The `investigate` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from stream_dq.cli.options import (
    AsJson,
    Ids,
    Input,
    OptionalBrokers,
    OptionalSpecPath,
    RegistryUrl,
    Topic,
    check_input,
    reads_files,
    records_argument,
)
from stream_dq.files.options import UNSTATED, FileOptions

TOPIC_LIMIT = 10_000

commands = typer.Typer()


@commands.command()
@reads_files
def investigate(
    file: Annotated[
        Input | None, records_argument('The records, or "-" for standard input.')
    ] = None,
    topic: Topic = None,
    brokers: OptionalBrokers = None,
    schema_registry: RegistryUrl = "",
    column: Annotated[
        list[str] | None, Option(metavar="NAME", help="Profile only this column. Repeatable.")
    ] = None,
    mask: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMNS=MASK",
            help="Character analysis, as in zip=CCCX or first+last=CX+T: C keeps a character, "
            "T gives its type, X drops it. Repeatable.",
        ),
    ] = None,
    words: Annotated[
        list[str] | None,
        Option(metavar="COLUMNS=RULES", help="Word analysis, as in street=address. Repeatable."),
    ] = None,
    spec: OptionalSpecPath = None,
    limit: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help=f"Read the first N. Default: a whole file, or {TOPIC_LIMIT:,} messages.",
        ),
    ] = None,
    top: Annotated[int, Option(min=0, metavar="N", help="Lines in each list; 0 for all.")] = 10,
    examples: Annotated[int, Option(min=0, metavar="N", help="Examples for each line.")] = 3,
    out: Annotated[
        Path | None,
        Option(
            metavar="PATH",
            help="Write a .html, .json or .csv report, or all three into a folder.",
        ),
    ] = None,
    ids: Ids = None,
    as_json: AsJson = False,
    options: FileOptions = UNSTATED,
) -> None:
    """Profile the columns, patterns and words of a file or topic."""
    from stream_dq.cli.display import print_json, progress, tell, warn
    from stream_dq.cli.investigate_display import print_report
    from stream_dq.reports.investigate.export import check_output, write_report
    from stream_dq.reports.investigate.investigation import investigate_changes, investigate_file
    from stream_dq.reports.investigate.request import Request
    from stream_dq.spec.loading import load_spec

    check_input(bool(file), topic, brokers, ids, options)
    if isinstance(file, Path) and out:
        check_output(out, file)
    request = Request(
        columns=column or (),
        masks=mask or (),
        words=words or (),
        spec=load_spec(spec) if spec else None,
        limit=limit,
        top=top or None,
        examples=examples,
    )
    with progress("Investigating") as advance:
        if file:
            report = investigate_file(file, request, advance, ids or (), options)
        else:
            from stream_dq.kafka.admin.sampling import sample_topics

            assert topic and brokers
            samples = sample_topics(brokers, [topic], limit or TOPIC_LIMIT, schema_registry, warn)
            (sample,) = samples.values()
            report = investigate_changes(topic, sample.records, request, advance)
            report.is_partial = sample.is_partial
    if out:
        write_report(report, out)
    if as_json:
        print_json(report)
    else:
        print_report(report, request)
    if out:
        tell(f"Wrote {out}")
