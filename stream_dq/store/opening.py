"""Choosing a store by its URL."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from stream_dq.errors import StateError, UnavailableError, did_you_mean
from stream_dq.store.base import Store
from stream_dq.store.memory import MemoryStore
from stream_dq.store.sqlite import SqliteStore

if TYPE_CHECKING:
    from stream_dq.store.redis_servers import Servers

Opened = TypeVar("Opened")

SECOND_STATE = "~rebuild"
"""Ends the name under which a rebuild or a recovery works. No spec can have such a name."""

_REDIS_SCHEMES = {"unix"} | {
    plain + kind for plain in ("redis", "rediss") for kind in ("", "+cluster", "+sentinel")
}

log = logging.getLogger(__name__)


def open_store(url: str | None, name: str) -> Store:
    """The state called `name` at a SQLite path or a Redis URL, or in memory without either."""
    if url is None:
        return MemoryStore()
    if _is_redis(url):
        from stream_dq.store.redis import RedisStore
        from stream_dq.store.sharded import ShardedStore

        servers = _connect(url)
        try:
            return (ShardedStore if servers.is_cluster else RedisStore)(servers, name)
        except BaseException:
            servers.close()
            raise
    return SqliteStore(Path(url), name)


def state_names(url: str) -> list[str]:
    """The names of the states at `url`. Nothing is created."""
    return [name for name in _all_names(url) if "~" not in name]


def has_second_state(url: str, name: str) -> bool:
    return name + SECOND_STATE in _all_names(url)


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


def once_available(start: Callable[[], Opened]) -> Opened:
    """Repeat a service's start until the state's servers let it finish."""
    reason = ""
    while True:
        try:
            return start()
        except UnavailableError as error:
            if reason != (reason := str(error)):
                log.warning("Waiting: %s", reason)
            time.sleep(0.5)


def _all_names(url: str) -> list[str]:
    if not _is_redis(url):
        return SqliteStore.names(Path(url))
    with closing(_connect(url)) as servers:
        return sorted({key.partition(":")[0] for key in servers.find_keys("*:format")})


def _connect(url: str) -> "Servers":
    from stream_dq.store.redis_cluster import Primaries
    from stream_dq.store.redis_connection import parse_location
    from stream_dq.store.redis_servers import OnePrimary, Sentinels

    location = parse_location(url)
    return {"": OnePrimary, "sentinel": Sentinels, "cluster": Primaries}[location.kind](location)


def _is_redis(url: str) -> bool:
    scheme, separator, _ = url.partition("://")
    if not url or (separator and scheme not in _REDIS_SCHEMES):
        raise StateError(
            "a state is the path of a SQLite file, or a redis:// or rediss:// URL. "
            "For several servers, write redis+cluster:// or redis+sentinel://."
        )
    return bool(separator)
