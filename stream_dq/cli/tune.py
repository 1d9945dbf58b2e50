"""The `tune` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from stream_dq.cli.options import (
    AsJson,
    Files,
    Ids,
    OptionalTruthPath,
    SpecPath,
    reads_files,
)
from stream_dq.files.options import UNSTATED, FileOptions

if TYPE_CHECKING:
    from stream_dq.reports.tune.report import TuningReport

commands = typer.Typer()


@commands.command()
@reads_files
def tune(
    files: Files,
    spec: SpecPath,
    out: Annotated[
        Path,
        Option(metavar="PATH", help="The page to write, or a folder. JSON goes beside it."),
    ] = Path("tune.html"),
    truth: OptionalTruthPath = None,
    only_pass: Annotated[
        str | None,
        Option("--pass", metavar="NAME", help="Run this pass alone, even if it is switched off."),
    ] = None,
    sample: Annotated[
        int, Option(min=10, metavar="N", help="Sample N records if there are over 1.5 N.")
    ] = 20_000,
    ids: Ids = None,
    as_json: AsJson = False,
    options: FileOptions = UNSTATED,
) -> None:
    """Show what a spec's passes, cutoffs and weights do to records."""
    from stream_dq.cli.display import print_json, progress, tell, warn
    from stream_dq.reports.tune.export import json_path, page_path, write_report
    from stream_dq.reports.tune.tuning import tune
    from stream_dq.spec.loading import load_spec

    loaded = load_spec(spec)
    beside = [spec.parent / name for name in loaded.files]
    page = page_path(out, [*files, spec, *beside, *filter(None, [truth])])
    with progress("Tuning") as advance:
        report = tune(
            files,
            loaded,
            sample,
            truth_file=truth,
            only_pass=only_pass,
            ids=ids or (),
            options=options,
            advance=advance,
        )
    write_report(report, page)
    for warning in report.warnings:
        warn(warning)
    if report.sampled_from:
        warn(f"this is a sample: {report.records:,} of {report.sampled_from:,} records.")
    if as_json:
        print_json(report)
    else:
        _print_summary(report)
    tell(f"Wrote {page} and {json_path(page)}")


def _print_summary(report: "TuningReport") -> None:
    from msgspec.structs import astuple

    from stream_dq.cli.display import console, print_table

    rows = [*((each.name, each.figures) for each in report.passes), ("total", report.total)]
    print_table(
        [[name, *astuple(figures)] for name, figures in rows],
        ["pass", *report.total.__struct_fields__],
    )
    console.print(f"\n{report.records:,} records in {report.clusters:,} clusters")
    if report.accuracy:
        score = report.accuracy.clusters.pairwise
        console.print(
            f"precision {score.precision:.4f}, recall {score.recall:.4f}, F1 {score.f1:.4f}"
        )
    if table := report.cutoffs:
        trials = []
        for trial in table.trials:
            scores = [f"{each:.4f}" for each in astuple(trial.score)] if trial.score else []
            trials.append([f"{trial.cutoff:g}", trial.clusters, trial.clerical, *scores])
        measured = [] if table.estimated else ["precision", "recall", "F1"]
        console.print()
        moved = "clerical cutoff" if report.mode == "screen" else "match cutoff"
        print_table(trials, [moved, "clusters", "to review", *measured])
        console.print(table.advice, soft_wrap=True, markup=False)
