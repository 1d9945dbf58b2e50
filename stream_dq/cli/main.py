"""The `stream-dq` command. Commands import what they need when they run, so `--help` is quick."""

import sys
from io import TextIOWrapper
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from stream_dq.cli import (
    audit,
    decisions,
    dedupe,
    evaluate,
    forget,
    investigate,
    learn,
    maintenance,
    rejects,
    serve,
    standardize,
    state,
    teach,
    topics,
    tune,
    worker,
)
from stream_dq.cli.options import FAILED, UNAVAILABLE
from stream_dq.errors import StreamDQError, UnavailableError
from stream_dq.files.urls import without_passwords
from stream_dq.garbage import collect_seldom


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except typer.TyperException as error:  # It may quote an argument that it did not expect.
            error.message = without_passwords(error.message)
            raise


app = typer.Typer(
    cls=_Commands,
    help="Match records into clusters and golden records, on Kafka or on files.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

# Each module of commands has its own `commands = typer.Typer()`, added here.
app.add_typer(dedupe.commands)
app.add_typer(teach.commands)
app.add_typer(state.commands)
app.add_typer(maintenance.commands)
app.add_typer(decisions.commands)
app.add_typer(forget.commands)
app.add_typer(learn.commands)
app.add_typer(tune.commands)
app.add_typer(evaluate.commands)
app.add_typer(audit.commands)
app.add_typer(investigate.commands)
app.add_typer(standardize.commands)
app.add_typer(worker.commands)
app.add_typer(topics.commands)
app.add_typer(rejects.commands)
app.add_typer(serve.commands)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"stream-dq {version('stream-dq')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def run() -> None:
    collect_seldom()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app()
    except StreamDQError as error:
        from stream_dq.cli.display import printable

        # A message may quote an id or a steward's note.
        for line in without_passwords(f"error: {error}").split("\n"):
            print(printable(line), file=sys.stderr)
        sys.exit(UNAVAILABLE if isinstance(error, UnavailableError) else FAILED)
