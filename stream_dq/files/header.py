"""Finding the header among the first rows of a sheet or a delimited file."""

import re
from collections.abc import Sequence
from statistics import median_low

from stream_dq.errors import InputError
from stream_dq.files.formulas import unguard
from stream_dq.records import fold_column

MAX_TITLE_ROWS = 20
_NUMBER = re.compile(r"[-+(]?\d[\d\s().,/:+-]*")
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The header's index among rows that are not empty. Those above it are a title."""
    usual_width = median_low(map(width, rows))
    for index, row in enumerate(rows[:MAX_TITLE_ROWS]):
        if not _is_title(row, rows[index + 1 : MAX_TITLE_ROWS + 1], usual_width):
            return index
    return 0


def _is_title(row: Sequence[str], below: Sequence[Sequence[str]], usual_width: int) -> bool:
    """A title is narrower than a row of names under it, which spans the table."""
    if _names_id(row):
        return False
    if row[0].startswith("# ") and below:
        return True
    wider = next((other for other in below if _filled(other) > _filled(row)), None)
    if wider is None or not _could_be_header(wider) or width(wider) < usual_width:
        return False
    if len(row) == len(wider):  # A spreadsheet pads a title to the table's width.
        return _filled(row) * 2 <= _filled(wider) or _names_id(wider)
    lengths = [len(other) for other in below]
    return lengths.count(len(wider)) > lengths.count(len(row)) or _names_id(wider)


def name_columns(header: Sequence[str], count: int, where: str) -> list[str]:
    """Names for `count` columns. One that the header leaves blank is named for its position."""
    if not _could_be_header(header):
        raise InputError(
            f"{where}: this row holds values, not column names. Add a header row above it."
        )
    cells = [*header, *[""] * count][:count]
    return distinct_names(list(map(unguard, cells)), where)


def distinct_names(cells: Sequence[str], where: str) -> list[str]:
    names = [" ".join(cell.split()) or f"column_{n}" for n, cell in enumerate(cells, 1)]
    seen: dict[str, int] = {}
    for position, name in enumerate(names, 1):
        if (first := seen.setdefault(name, position)) != position:
            raise InputError(
                f'{where}: columns {first} and {position} are both named "{name}". Rename one.'
            )
    return names


def column_key(name: str) -> str:
    """As `fold_column`, but an ordinary column named "deleted" or "_id" is not a special one."""
    plain = name.strip().casefold()
    return plain if plain.startswith("_") else fold_column(name)


def width(row: Sequence[str]) -> int:
    """The number of cells up to the last one that holds anything."""
    return next((n for n in range(len(row), 0, -1) if row[n - 1].strip()), 0)


def _filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def _names_id(row: Sequence[str]) -> bool:
    return any(cell.strip() in {"id", "Id"} for cell in row) or row[0].strip() == "ID"


def _could_be_header(row: Sequence[str]) -> bool:
    cells = [cell.strip() for cell in row]
    values = [cell for cell in cells if _NUMBER.fullmatch(cell) or _EMAIL.fullmatch(cell)]
    # A short number, such as a year, can name a column, though hardly the first.
    return _names_id(row) or not any(len(value) > 4 or value == cells[0] for value in values)
