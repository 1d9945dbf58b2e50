"""The `decisions export` and `decisions import` commands."""

from pathlib import Path
from typing import Annotated

import typer

from stream_dq.cli.options import (
    AsJson,
    Name,
    StateUrl,
)
from stream_dq.errors import DecisionError

commands = typer.Typer(
    name="decisions", help="Move stewards' decisions between states.", no_args_is_help=True
)

File = Annotated[Path, typer.Argument(help="A JSON Lines file, with a decision on each line.")]


@commands.command("export")
def export_decisions(file: File, state: StateUrl, name: Name = None) -> None:
    """Write every decision, undone ones too."""
    from stream_dq.cli.display import say
    from stream_dq.engine.engine import Engine
    from stream_dq.files.writing import refuse_overwriting
    from stream_dq.runs.decision_files import write_decisions

    refuse_overwriting([Path(state)], [file])
    with Engine.open(None, state, name) as engine:
        say(f"Wrote {write_decisions(engine, file):,} decisions to {file}.")


@commands.command("import")
def import_decisions(
    file: File, state: StateUrl, name: Name = None, as_json: AsJson = False
) -> None:
    """Make the decisions that the state lacks. They keep who made them, and when."""
    from stream_dq.cli.display import print_json, say, warn
    from stream_dq.engine.engine import Engine
    from stream_dq.engine.stewardship.decisions import import_decisions
    from stream_dq.runs.decision_files import read_decisions

    decisions = read_decisions(file)
    with Engine.open(None, state, name) as engine:
        added, refusals = import_decisions(engine, decisions)
    if as_json:
        print_json({"decisions": len(decisions), "imported": added, "refusals": refusals})
    else:
        say(f"Imported {added:,} of {len(decisions):,} decisions.")
    for refusal in refusals:
        warn(refusal)
    if refusals:
        raise DecisionError(f"{len(refusals):,} decisions were refused.")
