"""A bounded, repeatable sample of a stream of changes that keeps duplicates together.

A random twentieth of the records holds only a four-hundredth of their pairs. So each record also
draws a ticket for each of a few telling values, from the value itself, and is kept if any ticket
wins. Records that share such a value are kept or dropped together, and since the chance of keeping
any pair is known, training can undo the bias.
"""

from array import array
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from stream_dq.errors import InputError
from stream_dq.learn.anchors import Anchors
from stream_dq.records import Change

SAMPLE_SIZE = 25_000
_TICKETS = 2**64
_WAITING = 300
"""So many records of a new source are gathered, to see what its columns are."""


class Sample(NamedTuple):
    records: list[Change]
    total: int
    """How many records the sample stands for."""
    sources: frozenset[str]
    tickets: NDArray[np.uint64]
    """A row for each record, with no columns if every record was kept."""
    rate: float = 1.0
    """The chance that one ticket wins."""

    def subset(self, kept: NDArray[np.bool_]) -> "Sample":
        return self._replace(
            records=list(compress(self.records, kept.tolist())),
            total=round(self.total * kept.mean()),
            tickets=self.tickets[kept],
        )

    def chance_of_pairs(
        self, left: NDArray[np.intp], right: NDArray[np.intp]
    ) -> NDArray[np.float64]:
        if self.rate == 1:
            return np.ones(len(left))
        each, losing = self.tickets.shape[1], 1 - self.rate
        shared = (self.tickets[left] == self.tickets[right]).sum(axis=1)
        return np.asarray(1 - 2 * losing**each + losing ** (2 * each - shared), np.float64)


def draw_sample(changes: Iterable[Change], size: int = SAMPLE_SIZE) -> Sample:
    """All of the live records if there are few, or else about `size` of them."""
    kept: dict[tuple[str, str], Change] = {}
    stream = iter(changes)
    for change in stream:
        if change.deleted:
            kept.pop((change.source, change.id), None)
        else:
            kept[change.source, change.id] = change
            if len(kept) > 1.5 * size:
                return _Lottery(list(kept.values()), size).finish(stream)
    if not kept:
        raise InputError("there are no records to learn from.")
    sources = frozenset(source for source, _ in kept)
    return Sample(list(kept.values()), len(kept), sources, np.zeros((len(kept), 0), np.uint64))


class _Census:
    """Counts the records of a change log by the hashes of their ids, in nine bytes a change."""

    def __init__(self) -> None:
        self._hashes = array("Q")
        self._deletes = array("B")

    def add(self, hash: int, deleted: bool) -> None:
        self._hashes.append(hash)
        self._deletes.append(deleted)

    def total(self) -> int:
        """The ids whose last change is an upsert."""
        hashes, deletes = np.asarray(self._hashes), np.asarray(self._deletes)
        order = np.argsort(hashes, kind="stable")
        hashes = hashes[order]
        last = order[np.append(hashes[1:] != hashes[:-1], True)]
        return len(last) - int(np.count_nonzero(deletes[last]))


class _Lottery:
    def __init__(self, first: Sequence[Change], size: int) -> None:
        self._size = size
        self._anchors = Anchors(first)
        self._waiting: dict[str, list[Change]] = {}
        self._kept: dict[tuple[str, str], tuple[int, Change]] = {}
        self._winning = _TICKETS
        self._census = _Census()
        self._sources: set[str] = set()
        self._enter(first)

    def finish(self, changes: Iterable[Change]) -> Sample:
        self._enter(changes)
        for source in list(self._waiting):
            self._admit(source)
        self._shrink()
        records = [change for _, change in self._kept.values()]
        tickets = np.array([self._tickets(record) for record in records], np.uint64)
        total = max(self._census.total(), len(records))
        return Sample(records, total, frozenset(self._sources), tickets, self._winning / _TICKETS)

    def _enter(self, changes: Iterable[Change]) -> None:
        for change in changes:
            if not self._anchors.knows(change):
                waiting = self._waiting.setdefault(change.source, [])
                waiting.append(change)
                if len(waiting) == _WAITING:
                    self._admit(change.source)
                continue
            self._sources.add(change.source)
            tickets = self._tickets(change)
            self._census.add(tickets[0], change.deleted)
            best = min(tickets)
            if best < self._winning and not change.deleted:
                self._kept[change.source, change.id] = best, change
                if len(self._kept) > 1.5 * self._size:
                    self._shrink()
            else:
                self._kept.pop((change.source, change.id), None)

    def _admit(self, source: str) -> None:
        waiting = self._waiting.pop(source)
        self._anchors.learn(waiting)
        self._enter(waiting)

    def _tickets(self, change: Change) -> list[int]:
        """The first is drawn from the record's source and id."""
        name = f"{change.source}:{change.id}".encode()
        tickets = [xxh3_64_intdigest(name)]
        for value in self._anchors.values(change):
            drawn = value.encode(errors="replace") if value else name
            tickets.append(xxh3_64_intdigest(drawn, len(tickets)))
        return tickets

    def _shrink(self) -> None:
        if len(self._kept) > self._size:
            self._winning = sorted(best for best, _ in self._kept.values())[self._size]
            self._kept = {key: each for key, each in self._kept.items() if each[0] < self._winning}
