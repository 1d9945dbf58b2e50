"""What a user may state about a file, in place of what its content suggests."""

from dataclasses import dataclass
from typing import Literal

NO_QUOTE = ""

Format = Literal["csv", "parquet"]
"""Of the files that hold a result."""


@dataclass(frozen=True)
class FileOptions:
    """None leaves the choice to the reader. A format ignores what does not concern it."""

    separator: str | None = None
    quote: str | None = None
    """The character around quoted cells, or NO_QUOTE."""
    encoding: str | None = None
    sheet: str | None = None


UNSTATED = FileOptions()
