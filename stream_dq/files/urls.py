"""Telling a database's URL from a path, without the libraries that only a database needs."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from stream_dq.errors import InputError
from stream_dq.files.table import DatabaseTable, Input

if TYPE_CHECKING:
    from stream_dq.files.database import Database

ESCAPES = "In a password or a name, write @ as %40, / as %2F, ? as %3F and # as %23."

# A Windows drive has only one letter before its colon.
_SCHEME = re.compile(r"[a-z][a-z0-9+._:-]+://", re.IGNORECASE)
# A Path has joined a URL's two slashes.
_PASSWORD = re.compile(r"(:/+[^\s:/]*:)\S*(?=@)|(password=)[^\s&#]+", re.IGNORECASE)


def is_url(text: str) -> bool:
    return bool(_SCHEME.match(text))


def without_passwords(text: str) -> str:
    """For a message that may quote a URL which was given in the wrong place."""
    return _PASSWORD.sub(r"\1\2***", text)


def open_database(url: str) -> "Database":
    """Call this before importing any module that imports SQLAlchemy."""
    if not find_spec("sqlalchemy"):
        raise InputError('a database needs: pip install "stream-dq[sql]"')
    from stream_dq.files.database import Database

    return Database(url)


def input_from(text: str) -> Input:
    """A path, or a table as `URL#[SOURCE=][SCHEMA.]TABLE`."""
    return table_at(text) if is_url(text) else Path(text)


def table_at(text: str) -> DatabaseTable:
    url, _, fragment = text.partition("#")
    if "@" in fragment or "#" in fragment:  # Then the first "#" may be a password's.
        raise InputError(f"the database's URL is ambiguous. {ESCAPES}")
    database = open_database(url)
    source, _, table = fragment.rpartition("=")
    schema = None
    if "." in table and not database.file:
        schema, table = table.split(".", 1)
    if not table:
        raise InputError(f"name a table after the URL, as in {database.address}#customers.")
    table = unquote(table)
    return DatabaseTable(
        name=unquote(source).strip() or table,
        table=table,
        schema=schema and unquote(schema),
        database=database.address,
        file=database.file,
        url=url,
    )
