"""The `evaluate` command."""

from typing import Annotated

import typer

from stream_dq.cli.options import (
    AsJson,
    Input,
    TruthPath,
    reads_files,
    records_argument,
)
from stream_dq.files.options import UNSTATED, FileOptions

commands = typer.Typer()


@commands.command()
@reads_files
def evaluate(
    clusters: Annotated[
        Input, records_argument("A clusters.csv, or the folder that dedupe or export wrote.")
    ],
    truth: TruthPath,
    as_json: AsJson = False,
    options: FileOptions = UNSTATED,
) -> None:
    """Score clusters against a truth file."""
    from stream_dq.cli.display import console, print_json, print_table, warn
    from stream_dq.reports.evaluate import evaluate_files

    result = evaluate_files(clusters, truth, warn, options)
    if as_json:
        print_json(result)
        return
    scores = {"pairwise": result.pairwise, "B-cubed": result.b_cubed}
    print_table(
        (
            [name, f"{s.precision:.4f}", f"{s.recall:.4f}", f"{s.f1:.4f}"]
            for name, s in scores.items()
        ),
        header=["", "precision", "recall", "F1"],
    )
    console.print(
        f"\n{result.records:,} records: {result.clusters:,} clusters, "
        f"{result.entities:,} entities\n"
        f"pairs: {result.correct_pairs:,} right, "
        f"{result.found_pairs - result.correct_pairs:,} wrong, "
        f"{result.true_pairs - result.correct_pairs:,} missed"
    )
