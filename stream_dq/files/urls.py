"""Telling a database's URL from a path, without the libraries that only a database needs."""

import re
from importlib.util import find_spec
from typing import TYPE_CHECKING

from stream_dq.errors import InputError

if TYPE_CHECKING:
    from stream_dq.files.database import Database

# A Windows drive has only one letter before its colon.
_SCHEME = re.compile(r"[a-z][a-z0-9+._:-]+://", re.IGNORECASE)


def is_url(text: str) -> bool:
    return bool(_SCHEME.match(text))


def open_database(url: str) -> "Database":
    """Call this before importing any module that imports SQLAlchemy."""
    if not find_spec("sqlalchemy"):
        raise InputError('a database needs: pip install "stream-dq[sql]"')
    from stream_dq.files.database import Database

    return Database(url)
