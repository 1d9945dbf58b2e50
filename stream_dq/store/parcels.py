"""A large commit's rows and events, sent to a cluster's log before the commit's turn.

They wait in a hash as *parcels*, and the log and the outbox then hold only their labels. A sorted
set says when each can go. A committed parcel's score is its commit's position. Until then the score
is minus the time when it expires, so all that can go lies between minus now and some position.
"""

import secrets
import time
from collections.abc import Sequence
from typing import Any

from stream_dq.errors import LossError
from stream_dq.store.redis_connection import Command, script
from stream_dq.store.redis_log import Entry, Steps
from stream_dq.store.redis_servers import Servers

UNCLAIMED_SECONDS = 60
"""A commit that comes later than this is refused, and its batch is decided again."""

_LABEL = b"~~~~"  # A compressed value starts with its size, and LZ4 takes none as large as this.


class Parcels:
    def __init__(self, servers: Servers, log_prefix: str) -> None:
        self._servers, self._prefix = servers, log_prefix
        self.keys = self._values, self._ends = f"{log_prefix}parcels", f"{log_prefix}parcel_ends"

    def send(self, *values: bytes) -> list[bytes]:
        """Give their labels."""
        labels = [_LABEL + secrets.token_hex(12).encode() for _ in values]
        pairs = [part for pair in zip(labels, values, strict=True) for part in pair]
        ends = _scored(-(time.time() + UNCLAIMED_SECONDS), labels)
        self._call(("ZADD", self._ends, *ends), ("HSET", self._values, *pairs))
        return labels

    def claim(self, steps: Steps, labels: Sequence[bytes], position: int) -> None:
        """Make a commit keep them. It is refused if they are gone."""
        steps.add("ZADD", self._ends, _scored(position, labels))
        steps.keys.append(self._values)
        steps.needed += [(len(steps.keys), label.decode()) for label in labels]

    def unwrap(self, stream: str, found: list[Entry]) -> list[Entry]:
        """With values in place of labels. It ends before an entry that was trimmed meanwhile."""
        labels = [values[0] for _, values in found if values[0].startswith(_LABEL)]
        parcels = iter(self._call(("HMGET", self._values, *labels)) if labels else ())
        for index, (position, values) in enumerate(found):
            if values[0].startswith(_LABEL):
                if (parcel := next(parcels)) is not None:
                    values[0] = parcel
                elif self._call(("XRANGE", self._prefix + stream, position, position)):
                    raise LossError(f"{self._servers.address} has lost a part of {self._values}.")
                else:
                    return found[:index]
        return found

    def release(self, position: int) -> None:
        """Drop those that have expired, or that neither the log nor the outbox needs any more."""
        keys = [*self.keys, f"{self._prefix}sizes"]
        self._call(script("release", keys, [-time.time(), position]))

    def _call(self, *commands: Command) -> Any:
        return self._servers.run([(self._prefix, commands)])[0][-1]


def _scored(score: float, labels: Sequence[bytes]) -> list[Any]:
    return [part for label in labels for part in (score, label)]
