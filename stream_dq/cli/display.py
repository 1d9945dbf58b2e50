"""Progress bars and summaries. Users' text is never read as markup."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from stream_dq.reporting import Advance, Reporter, Warn

SHOWN_WARNINGS = 20

console = Console(markup=False, highlight=False, emoji=False)
messages = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)


@contextmanager
def progress(title: str, total: int | None = None) -> Iterator[Advance]:
    """Show a bar on a terminal; the function that it gives advances the bar."""
    columns = [
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.completed:,.0f}"),
        TimeElapsedColumn(),
    ]
    with Progress(
        *columns, console=messages, transient=True, disable=not messages.is_terminal
    ) as bar:
        task = bar.add_task(title, total=total)
        yield lambda amount: bar.advance(task, amount)


def say(text: str) -> None:
    """A line of the result, on standard output."""
    console.print(printable(text), soft_wrap=True)


def tell(text: str) -> None:
    """A line about the work, on standard error."""
    messages.print(printable(text))


def warn(text: str) -> None:
    tell(f"warning: {text}")


def file_warnings() -> Warn:
    """Like `warn`, but a file may earn thousands: all but the first few are saved, not shown."""
    count = 0
    path = ""

    def warn_or_save(text: str) -> None:
        nonlocal count, path
        count += 1
        if count <= SHOWN_WARNINGS:
            warn(text)
            return
        if not path:
            descriptor, path = tempfile.mkstemp(".txt", "stream-dq-warnings-")
            os.close(descriptor)
            warn(f"there are more than {SHOWN_WARNINGS} warnings; the rest are in {path}")
        with Path(path).open("a", encoding="utf-8") as saved:
            print(printable(text), file=saved)

    return warn_or_save


def reporter() -> Reporter:
    return Reporter(file_warnings(), progress)


def print_table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> None:
    table = Table(*map(printable, header), show_header=bool(header), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(f"{cell:,}" if type(cell) is int else printable(str(cell)) for cell in row))
    console.print(table)


def print_json(value: object) -> None:
    print(msgspec.json.encode(value).decode(), flush=True)


def printable(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
