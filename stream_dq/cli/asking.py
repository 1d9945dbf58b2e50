"""Asking in the terminal whether two records are one entity."""

import sys

import typer
from rich.table import Table
from rich.text import Text

from stream_dq.cli.display import console, printable, say
from stream_dq.reports.marking import Marked, mark
from stream_dq.runs.answering import Question, Reply

REPLIES: dict[str, Reply] = {"y": "yes", "n": "no", "s": "skip", "u": "undo", "q": "quit"}
PROMPT = "The same? [y]es, [n]o, [s]kip, [u]ndo, [q]uit: "
LONGEST_VALUE = 240
"""More of a description would push the other columns off the screen."""
DIFFERS = "≠"
"""Marks a row, so that a difference shows without colours too."""


def ask(question: Question) -> Reply:
    """The end of the input counts as quitting."""
    console.print()
    say(question.heading)
    console.print(_side_by_side(question))
    while True:
        console.print(PROMPT, end="", soft_wrap=True)
        typed = _read_reply().lower()
        for key, reply in REPLIES.items():
            if typed in (key, reply):
                say(reply)
                return reply
        say("that is none of these.")


def _read_reply() -> str:
    """One key on a terminal, and one line from a pipe."""
    if not sys.stdin.isatty():
        return (sys.stdin.readline() or "quit").strip()
    try:
        return typer.getchar()
    except EOFError:
        return "quit"


def _side_by_side(question: Question) -> Table:
    left, right = question.left, question.right
    table = Table(box=None, pad_edge=False)
    table.add_column(style="dim", overflow="fold", max_width=24)
    table.add_column(printable(f"{left.source}:{left.id}"), overflow="fold")
    table.add_column(min_width=1)
    table.add_column(printable(f"{right.source}:{right.id}"), overflow="fold")
    ours, theirs = left.fields, right.fields
    if ours.keys() != theirs.keys():
        # Sources name their columns differently, and only the spec's columns line up.
        ours, theirs = left.standardized, right.standardized
    for column in ours:
        one, other = _shown(ours[column]), _shown(theirs[column])
        if one and other and ours[column].casefold() != theirs[column].casefold():
            marked, other_marked = map(_coloured, mark(one, other))
            table.add_row(printable(column), marked, DIFFERS, other_marked)
        elif one or other:
            table.add_row(printable(column), one, "", other)
    return table


def _shown(value: str) -> str:
    if len(value) > LONGEST_VALUE:
        value = value[:LONGEST_VALUE] + "…"
    return printable(value).strip()


def _coloured(value: Marked) -> Text:
    return Text.assemble(*((run, "bold red" if differs else "") for run, differs in value))
