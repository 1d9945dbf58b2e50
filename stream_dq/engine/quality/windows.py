"""How often something is so of a source's last few hundred records, and of all before them.

One row of the state holds these counts for every source. No batch reads it, so writing it makes no
commit conflict. It holds no value and no id.
"""

from typing import NamedTuple

from msgspec import Struct, msgpack

RECENT = 300
"""How many records are recent: enough that a rise of ten points is no chance."""
BLOCK = 100
"""Records leave the recent ones this many at a time."""


class Share(NamedTuple):
    hits: float
    total: float

    @property
    def rate(self) -> float:
        return self.hits / self.total if self.total else 0.0


class Window(Struct, array_like=True, gc=False):
    blocks: list[tuple[int, int]] = []
    """The recent hits and totals, oldest first."""
    earlier_hits: int = 0
    earlier_total: int = 0
    last_alarm: int = 0
    """In seconds from 1970. A burst may be over before anyone looks."""

    @property
    def recent(self) -> Share:
        hits = total = 0
        for own_hits, own_total in self.blocks:
            hits, total = hits + own_hits, total + own_total
        return Share(hits, total)

    @property
    def earlier(self) -> Share:
        return Share(self.earlier_hits, self.earlier_total)

    @property
    def overall(self) -> Share:
        recent = self.recent
        return Share(self.earlier_hits + recent.hits, self.earlier_total + recent.total)

    def add(self, hits: int, total: int) -> None:
        if self.blocks and self.blocks[-1][1] + total <= BLOCK:
            last_hits, last_total = self.blocks.pop()
            hits, total = hits + last_hits, total + last_total
        self.blocks.append((hits, total))
        while self.recent.total - self.blocks[0][1] >= RECENT:
            self._retire_oldest()

    def settle(self) -> None:
        """Take all that was counted for earlier records."""
        self.last_alarm = 0
        while self.blocks:
            self._retire_oldest()

    def _retire_oldest(self) -> None:
        hits, total = self.blocks.pop(0)
        self.earlier_hits += hits
        self.earlier_total += total


Subject = tuple[str, str]
"""A field, or "" for the whole record, and a measure."""
Windows = dict[str, dict[Subject, Window]]
"""By source."""

_decode = msgpack.Decoder(Windows).decode


def decode_windows(row: bytes | None) -> Windows:
    return _decode(row) if row else {}
