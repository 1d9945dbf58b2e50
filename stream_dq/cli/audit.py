"""The `audit` command."""

import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_dq.cli.options import (
    AsJson,
    Ids,
    Input,
    Name,
    OptionalSpecPath,
    OptionalStateUrl,
    OptionalTruthPath,
    reads_files,
    records_argument,
)
from stream_dq.files.options import UNSTATED, FileOptions

if TYPE_CHECKING:
    from stream_dq.reports.audit.report import Audit
    from stream_dq.runs.answering import Question, Reply

commands = typer.Typer()

MISTAKES_SHOWN = 10


@commands.command()
@reads_files
def audit(
    files: Annotated[
        list[Input] | None, records_argument("The files that dedupe read, if it had no --state.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder that dedupe wrote.")
    ] = None,
    state: OptionalStateUrl = None,
    spec: OptionalSpecPath = None,
    truth: OptionalTruthPath = None,
    questions: Annotated[int, typer.Option(min=1, metavar="N", help="Stop after N answers.")] = 100,
    seed: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Draw the same questions each time.")
    ] = None,
    name: Name = None,
    ids: Ids = None,
    as_json: AsJson = False,
    options: FileOptions = UNSTATED,
) -> None:
    """Measure precision and recall, from your answers about pairs drawn at random."""
    from stream_dq.cli.display import print_json, reporter, warn
    from stream_dq.files.writing import refuse_overwriting
    from stream_dq.reports.evaluate import read_truth
    from stream_dq.runs import auditing, taught_folder
    from stream_dq.runs.answering import answerer_from
    from stream_dq.runs.export import RESULT_FILES

    if bool(files) == bool(state) or (files and not out):
        raise typer.BadParameter("give either --state, or the files and the --out of dedupe.")
    if state and (out or spec or ids or options != UNSTATED):
        raise typer.BadParameter("--out, --spec, --id and how a file was saved are only for files.")
    answerer = answerer_from(read_truth(truth, warn)) if truth else _ask_until_interrupted
    if not state:
        assert files and out
        refuse_overwriting([truth, *files], [out / each for each in RESULT_FILES])
        state = taught_folder.state_for(files, out, spec, ids or (), options, reporter())
    with redirect_stdout(sys.stderr) if as_json else nullcontext():
        found = auditing.audit(
            state, answerer, name=name, questions=questions, seed=seed, reporter=reporter()
        )
    if truth and not found.answers:
        warn(f"{truth} answered no question. Check that its ids are those of the records.")
    if as_json:
        print_json(found)
    else:
        _print_audit(found)


def _ask_until_interrupted(question: "Question") -> "Reply":
    """Ctrl-C quits too, since the answers so far are kept nowhere else."""
    from stream_dq.cli.asking import ask

    try:
        return ask(question)
    except (KeyboardInterrupt, typer.Abort):
        return "quit"


def _print_audit(found: "Audit") -> None:
    from stream_dq.cli.display import print_table, say

    say("")
    rows = []
    for label, share in ("precision", found.precision), ("recall", found.recall):
        value = "unknown" if share.value is None else f"{share.value:.3f}"
        rows.append([label, value, f"{share.low:.3f}", f"{share.high:.3f}"])
    print_table(rows, ["pairwise", "estimate", "low", "high"])
    say("")
    say(f"Answers: {found.answers:,}. Skipped: {found.skipped:,}. No cluster was changed.")
    if found.recall.value is None:
        say("That is too few to tell. About 20 answers give a first idea.")
    if found.mistakes:
        say(f"The answers contradict the clusters on {len(found.mistakes):,} of the pairs:")
    for each in found.mistakes[:MISTAKES_SHOWN]:
        fault = "wrongly joined" if each.is_joined else "missed"
        say(f"  {each.left.source}:{each.left.id} and {each.right.source}:{each.right.id}, {fault}")
    if found.mistakes[MISTAKES_SHOWN:]:
        say(f"  and {len(found.mistakes) - MISTAKES_SHOWN:,} more")
