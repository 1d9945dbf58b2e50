"""The `teach` command."""

import sys
from getpass import getuser
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_dq.cli.options import (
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
    from stream_dq.learn.model.answers import Fit
    from stream_dq.runs.teaching import Taught

commands = typer.Typer()


@commands.command()
@reads_files
def teach(
    files: Annotated[
        list[Input] | None, records_argument("The files that dedupe read, if it had no --state.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder of results to bring up to date.")
    ] = None,
    state: OptionalStateUrl = None,
    spec: OptionalSpecPath = None,
    truth: OptionalTruthPath = None,
    questions: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Stop after N answers. Default with --truth: 100."),
    ] = None,
    who: Annotated[
        str, typer.Option(metavar="NAME", help="Who answers. Default: your login name.")
    ] = "",
    name: Name = None,
    ids: Ids = None,
    options: FileOptions = UNSTATED,
) -> None:
    """Answer questions about pairs of records, and let the model learn from the answers."""
    from stream_dq.cli.asking import ask
    from stream_dq.cli.display import reporter, say, tell, warn
    from stream_dq.files.writing import refuse_overwriting
    from stream_dq.reports.evaluate import read_truth
    from stream_dq.runs import taught_folder, teaching
    from stream_dq.runs.answering import answerer_from
    from stream_dq.runs.export import RESULT_FILES
    from stream_dq.runs.previous_spec import SPEC

    if bool(files) == bool(state) or (files and not out):
        raise typer.BadParameter("give either --state, or the files and the --out of dedupe.")
    if state and (ids or options != UNSTATED):
        raise typer.BadParameter("--id and the options that say how a file was saved need files.")
    if out:
        refuse_overwriting([truth, *(files or [])], [out / each for each in RESULT_FILES])
    answerer = answerer_from(read_truth(truth, warn)) if truth else ask
    if truth and questions is None:
        questions = teaching.QUESTIONS_FROM_A_TRUTH
    # Workers and subscribers may depend on a state, so a person is asked before it is rebuilt.
    asks_first = bool(state) and not truth and sys.stdin.isatty()
    if not state:
        assert files and out
        state = taught_folder.state_for(files, out, spec, ids or (), options, reporter())
    try:
        taught = teaching.teach(
            state,
            answerer,
            who=who or (truth.name if truth else getuser()),
            name=name,
            questions=questions,
            on_fit=_print_fit,
            may_apply=lambda: not asks_first or typer.confirm("Apply the new model?", True),
            reporter=reporter(),
        )
    except (KeyboardInterrupt, typer.Abort):
        tell("")
        tell("Stopped. Your answers are kept: run the same command to go on, or to apply them.")
        raise KeyboardInterrupt from None
    if truth and questions and not taught.answers:
        warn(f"{truth} answered no question. Check that its ids are those of the records.")
    _print_outcome(taught)
    if out:
        taught_folder.write_result(state, name, out, reporter())
        say(f"The results in {out} are up to date.")
    spec = spec or (out and out / SPEC)
    numbers = spec and taught_folder.write_numbers(state, name, spec)
    if taught.is_applied and numbers:
        say(f"The new numbers are in {numbers}, so --spec {spec} uses them on other files.")
    elif taught.is_applied:
        warn(
            "the state now has newer numbers than the file beside its spec. To save them, run "
            "teach again with --questions 0 and the --spec that the state was made with."
        )


def _print_fit(fit: "Fit") -> None:
    from stream_dq.cli.display import say

    answers, before, after = fit.agreement
    say("")
    if not fit.is_better:
        say(f"After {answers:,} answers, no new model is clearly better than the present one.")
        return
    say(f"After {answers:,} answers, a new model gets {after:,} right, and the old {before:,}.")
    for change in fit.changes():
        say(f"  {change}")


def _print_outcome(taught: "Taught") -> None:
    from stream_dq.cli.display import say
    from stream_dq.learn.retraining import MIN_ANSWERS

    say("")
    say(f"Answers kept as decisions: {taught.answers:,}.")
    if taught.is_applied:
        say(f"The new model is in use. Merges: {taught.merges:,}. Splits: {taught.splits:,}.")
    elif taught.is_better:
        say("The new model was not applied. Run the same command to be asked again.")
    else:
        say(f"The model stays as it is until {MIN_ANSWERS} or more answers prefer a new one.")
