"""Room on disk for what a job must sort or join. SQLite removes it even if the job is killed."""

import sqlite3
from threading import Lock

from stream_dq.store.sqlite import SqliteStore

SCRATCH = "a scratch file (set SQLITE_TMPDIR to a folder with room)"
_SETTINGS = [
    "temp_store = file",
    "synchronous = off",
    "secure_delete = off",
    # Nothing need outlast a crash, and a journal on disk would double what each commit writes.
    "journal_mode = memory",
]


def scratch_database(cache_kilobytes: int = 65_536) -> sqlite3.Connection:
    connection = sqlite3.connect("", isolation_level=None)
    for setting in [*_SETTINGS, f"cache_size = -{cache_kilobytes}"]:
        connection.execute(f"pragma {setting}")
    return connection


class ScratchStore(SqliteStore):
    """A state that lasts until it is closed."""

    def __init__(self) -> None:
        self.address, self._name = SCRATCH, "scratch"
        self._connection, self._querying = scratch_database(131_072), Lock()
        self._create()
