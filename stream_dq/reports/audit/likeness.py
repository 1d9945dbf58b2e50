"""How alike records' texts are, whatever the spec thinks: the cosine of their runs of letters."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Indexes = NDArray[np.intp]
Floats = NDArray[np.float64]

RUN = 3
"""Bytes. A run of three survives a typo in a short name."""
LONGEST_VALUE = 120
"""The start of a description says most, and the rest would drown the other columns."""
MOST_HOLDERS = 60
"""A run that more of the indexed texts hold says little, and takes most of the time to look up."""
_BITS = 20
_MIXER = np.uint32(2_654_435_761)
"""Knuth's multiplier for hashing."""


def text_of(values: Sequence[str]) -> bytes:
    """Columns are run together, so that a value is found in whichever it stands."""
    joined = " ".join([value[:LONGEST_VALUE] for value in values if value])
    return f" {joined.lower()} ".encode(errors="replace")


class TextIndex:
    """A few texts, against which any number of others can be compared, a page at a time."""

    def __init__(self, texts: Sequence[bytes]) -> None:
        self._count = len(texts)
        holder, run = _runs(texts)
        holders = np.bincount(run, minlength=1 << _BITS)
        self._rarity = np.log((len(texts) + 2) / (holders + 1))
        weight = self._weights(holder, run)
        is_rare = holders[run] <= MOST_HOLDERS
        by_run = np.argsort(run[is_rare], kind="stable")
        self._holder, self._weight = holder[is_rare][by_run], weight[is_rare][by_run]
        self._lengths = np.where(holders <= MOST_HOLDERS, holders, 0)
        self._starts = np.cumsum(self._lengths) - self._lengths

    def likeness(self, texts: Sequence[bytes]) -> Floats:
        """From 0 to 1. A row for each of these texts, and a column for each indexed one."""
        holder, run = _runs(texts)
        lengths = self._lengths[run]
        offsets = self._starts[run] - (np.cumsum(lengths) - lengths)
        entries = np.arange(lengths.sum()) + np.repeat(offsets, lengths)
        cells = np.repeat(holder * self._count, lengths) + self._holder[entries]
        products = np.repeat(self._weights(holder, run), lengths) * self._weight[entries]
        sums = np.bincount(cells, products, len(texts) * self._count)
        return np.asarray(sums, np.float64).reshape(len(texts), self._count)

    def _weights(self, holder: Indexes, run: Indexes) -> Floats:
        rarity = self._rarity[run]
        return np.asarray(rarity / np.sqrt(np.bincount(holder, rarity**2))[holder])


def _runs(texts: Sequence[bytes]) -> tuple[Indexes, Indexes]:
    """Each text's distinct runs, as the text's index and the run's hash."""
    letters = np.frombuffer(b"".join(texts) + bytes(RUN), np.uint8).astype(np.uint32)
    holder = np.repeat(np.arange(len(texts)), list(map(len, texts)))
    packed = np.zeros(len(holder), np.uint32)
    for place in range(RUN):
        packed <<= 8
        packed |= letters[place : place + len(holder)]
    is_whole = holder == np.append(holder, [-1] * RUN)[RUN - 1 : RUN - 1 + len(holder)]
    both = np.sort((holder << _BITS | (packed * _MIXER) >> (32 - _BITS))[is_whole])
    both = both[np.diff(both, prepend=-1) != 0]
    return both >> _BITS, both & ((1 << _BITS) - 1)
