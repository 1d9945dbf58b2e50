"""Choosing a store by its URL."""

from pathlib import Path

from stream_dq.errors import StateError, did_you_mean
from stream_dq.store.base import Store
from stream_dq.store.memory import MemoryStore
from stream_dq.store.sqlite import SqliteStore


def open_store(url: str | None, name: str) -> Store:
    """The state called `name` at a SQLite path or a Redis URL, or in memory without either."""
    if url is None:
        return MemoryStore()
    if _is_redis(url):
        from stream_dq.store.redis import RedisStore

        return RedisStore(url, name)
    return SqliteStore(Path(url), name)


def state_names(url: str) -> list[str]:
    """The names of the states at `url`. Nothing is created."""
    if _is_redis(url):
        from stream_dq.store.redis import RedisStore

        names = RedisStore.names(url)
    else:
        names = SqliteStore.names(Path(url))
    # A rebuild works under a name that no spec can have.
    return [name for name in names if "~" not in name]


def existing_name(url: str, name: str | None) -> str:
    """`name` if a state at `url` has it; without one, the name of the only state there."""
    names = state_names(url)
    where = "that Redis" if _is_redis(url) else url
    if not names:
        raise StateError(f"there is no state in {where}. `dedupe --state` or `worker` makes one.")
    if name is None and len(names) > 1:
        raise StateError(f"{where} holds the states {', '.join(names)}. Choose one with --name.")
    if name is not None and name not in names:
        raise StateError(f'{where} holds no state called "{name}". {did_you_mean(name, names)}')
    return name or names[0]


def _is_redis(url: str) -> bool:
    scheme, separator, _ = url.partition("://")
    if not url or (separator and scheme not in {"redis", "rediss", "unix"}):
        raise StateError("a state is the path of a SQLite file, or a redis:// or rediss:// URL.")
    return bool(separator)
