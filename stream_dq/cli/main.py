"""The `stream-dq` command. Commands import what they need when they run, so `--help` is quick."""

import sys

import typer

from stream_dq.cli import evaluate, investigate, kafka, learn
from stream_dq.errors import StreamDQError

app = typer.Typer(
    help="Match records into clusters and golden records, on Kafka or on files.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

# Each module of commands has its own `commands = typer.Typer()`, added here.
app.add_typer(learn.commands)
app.add_typer(evaluate.commands)
app.add_typer(investigate.commands)
app.add_typer(kafka.commands)


def run() -> None:
    try:
        app()
    except StreamDQError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
