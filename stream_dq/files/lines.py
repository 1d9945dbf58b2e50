"""Reading lines of text in bounded memory."""

from collections.abc import Iterator
from typing import TextIO

MAX_LINE = 1_000_000
TOO_LONG = f"the line is over {MAX_LINE:,} characters long"
_KEPT = 1000


class LongLine(str):
    """The start of a line that is too long to hold."""


def bounded_lines(text: TextIO) -> Iterator[str]:
    while line := text.readline(MAX_LINE + 2):
        if len(line) <= MAX_LINE or len(line.rstrip("\r\n")) <= MAX_LINE:
            yield line
            continue
        yield LongLine(line[:_KEPT])
        while line and not line.endswith(("\n", "\r")):
            line = text.readline(MAX_LINE)
