"""A bounded, repeatable sample of a stream of changes that keeps duplicates together.

A random twentieth of the records holds only a four-hundredth of their pairs. So each record also
draws a ticket for each of a few telling values, from the value itself, and is kept if any ticket
wins. Records that share such a value are kept or dropped together, and since the chance of keeping
any pair is known, training can undo the bias.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_dq.errors import InputError
from stream_dq.learn.anchors import Anchors
from stream_dq.records import Change

SAMPLE_SIZE = 25_000
_TICKETS = 2**64
_RUN = 500
"""So many of a source's records draw their tickets at once. The first run shows its columns."""

_Kept = dict[int, tuple[int, Change, NDArray[np.uint64]]]
"""By the hash of its id: a record's best ticket, the record, and all its tickets."""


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
                return _by_lottery(list(kept.values()), stream, size)
    if not kept:
        raise InputError("there are no records to learn from.")
    sources = frozenset(source for source, _ in kept)
    return Sample(list(kept.values()), len(kept), sources, np.zeros((len(kept), 0), np.uint64))


def _by_lottery(first: Sequence[Change], rest: Iterable[Change], size: int) -> Sample:
    anchors, winning = Anchors(first), _TICKETS
    kept: _Kept = {}
    ids, deletes, sources = [], [], set()
    for run in _runs(chain(first, rest)):
        tickets = anchors.tickets(run)
        sources.add(run[0].source)
        # Nine bytes a change are enough to count the live records at the end.
        ids.append(tickets[:, 0].copy())
        deletes.append(np.array([change.deleted for change in run]))
        for at, (id, best) in enumerate(
            zip(ids[-1].tolist(), tickets.min(1).tolist(), strict=True)
        ):
            if best < winning and not run[at].deleted:
                kept[id] = best, run[at], tickets[at].copy()
            elif id in kept:
                del kept[id]
        if len(kept) > 1.5 * size:
            winning = _winning(kept, size)
    if len(kept) > size:
        winning = _winning(kept, size)
    _, latest = np.unique(np.concatenate(ids)[::-1], return_index=True)
    total = int(np.count_nonzero(~np.concatenate(deletes)[::-1][latest]))
    records = [change for _, change, _ in kept.values()]
    tickets = np.array([own for _, _, own in kept.values()], np.uint64)
    return Sample(records, total, frozenset(sources), tickets, winning / _TICKETS)


def _runs(changes: Iterable[Change]) -> Iterator[list[Change]]:
    """Each of one source. Only the order within a source matters."""
    waiting: dict[str, list[Change]] = defaultdict(list)
    for change in changes:
        waiting[change.source].append(change)
        if len(waiting[change.source]) == _RUN:
            yield waiting.pop(change.source)
    yield from waiting.values()


def _winning(kept: _Kept, size: int) -> int:
    """Drops all but the best so many, and gives the number that a ticket must now be under."""
    bests = np.array([best for best, _, _ in kept.values()], np.uint64)
    winning = np.partition(bests, size)[size]
    for id in compress(list(kept), (bests >= winning).tolist()):
        del kept[id]
    return int(winning)
