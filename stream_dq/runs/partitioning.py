"""Splits records into parts that cannot affect each other.

Records affect each other only through a shared key, watched value or tie, so those that no chain of
these joins can be resolved apart, and the result is that of resolving them together.
"""

from array import array
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from stream_dq.engine.relating.reading import TieReader
from stream_dq.engine.stages.prepare import Prepared
from stream_dq.records import Reject
from stream_dq.store.base import pack

PART_SIZE = 4_000

Indexes = NDArray[np.int32]


class Keyed(NamedTuple):
    """Some rows of input, with all that could tie each to another."""

    rows: list[bytes]
    """Each row's arrivals, packed."""
    keys: bytes
    """Eight bytes for each key, row after row."""
    key_counts: "array[int]"
    rejects: list[Reject]


def keyed(prepared: Prepared, ties: TieReader | None) -> Keyed:
    rows, counts = [], array("i")
    keys: list[bytes] = []
    for _, group in groupby(prepared.arrivals, attrgetter("item")):
        arrivals, before = list(group), len(keys)
        rows.append(pack(arrivals))
        for arrival in arrivals:
            keys.append(xxh3_64_digest(arrival.key))
            keys += arrival.blocking_keys
            keys += arrival.watched_keys
            if arrival.shareable and not arrival.blocking_keys:
                keys.append(arrival.content[:8])
            if ties and arrival.member:
                keys += [key[:8] for key in ties.partition_keys(arrival.profile, arrival.member)]
        counts.append(len(keys) - before)
    rejects = [reject for _, reject in prepared.rejects]
    return Keyed(rows, b"".join(keys), counts, rejects)


def partition(pieces: Sequence[Keyed], most: int) -> tuple[list[Indexes], Indexes]:
    """The rows of each part, and then the rows of all tied sets of more than `most`."""
    keys = np.frombuffer(b"".join([piece.keys for piece in pieces]), np.uint64)
    counts = np.frombuffer(b"".join([piece.key_counts for piece in pieces]), np.int32)
    order = np.argsort(keys)
    holders = np.repeat(np.arange(len(counts), dtype=np.int32), counts)[order]
    shared = np.flatnonzero(np.diff(keys[order]) == 0)
    first = _first_connected(len(counts), holders[shared], holders[shared + 1])

    is_large = np.bincount(first)[first] > most
    rows = np.flatnonzero(~is_large).astype(np.int32)
    rows = rows[np.argsort(first[rows], kind="stable")]
    cuts = np.unique(np.searchsorted(first[rows], first[rows[PART_SIZE::PART_SIZE]]))
    parts = np.split(rows, cuts)
    return [part for part in parts if len(part)], np.flatnonzero(is_large).astype(np.int32)


def _first_connected(count: int, left: Indexes, right: Indexes) -> Indexes:
    """For each row, the first row that a chain of these pairs joins it to."""
    first = np.arange(count, dtype=np.int32)
    while len(left):
        np.minimum.at(first, np.maximum(left, right), np.minimum(left, right))
        while ((further := first[first]) != first).any():
            first = further
        left, right = first[left], first[right]
        left, right = left[left != right], right[left != right]
    return first
