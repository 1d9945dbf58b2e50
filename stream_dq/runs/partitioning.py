"""Splits records into groups that cannot affect each other.

Records affect each other only through a shared id, key, watched value or tie. So those that no
chain of these joins can be resolved apart, and the result is that of resolving them together.

Loose keys, such as a surname, chain nearly everything. But a block that is too small to overflow,
or to make a value common, matters only through the pairs in it that become links. So in a long
chain those pairs are scored ahead, and only the links hold it together.
"""

from array import array
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import chain, groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from msgspec import Raw, Struct, msgpack
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.node_ids import source_hash_of
from stream_dq.engine.stages.prepare import Prepared, PreparedRecord
from stream_dq.records import CHUNK_SIZE, Profile, Reject
from stream_dq.store.base import pack

GROUP_SIZE = 2 * CHUNK_SIZE
"""Smaller groups pay a batch's fixed cost too often. Larger ones leave the processor's cache."""
LONG_CHAIN = 5_000
"""A shorter chain costs less to resolve whole than to score its links twice."""
PAIRS_PER_TASK = 10_000

Indexes = NDArray[np.intp]
Mask = NDArray[np.bool_]


class KeyLists(NamedTuple):
    keys: bytearray
    """Eight bytes for each key, row after row."""
    counts: "array[int]"

    def add_rows(self, rows: list[list[bytes]]) -> None:
        self.keys.extend(b"".join(chain.from_iterable(rows)))
        self.counts.extend(map(len, rows))


class Keyed(NamedTuple):
    """Some rows of input, with all that could tie each to another."""

    rows: list[bytes]
    """Each row's arrivals, packed."""
    ties: KeyLists
    """Rows that share one of these belong together."""
    blocks: KeyLists
    """Rows that share one of these are compared."""
    exclusive_sources: "array[int]"
    """For each row, a number for its source if pairs within that need no scoring, or else 0."""
    rejects: list[Reject]


class Candidates(NamedTuple):
    """Pairs of rows to be scored ahead. `left` and `right` are places in `rows`."""

    rows: list[bytes]
    left: Indexes
    right: Indexes
    crowded: frozenset[bytes]
    """The keys that enough rows hold for their value to be common."""


class _Holdings(NamedTuple):
    """Which row holds which key, sorted by key."""

    keys: NDArray[np.uint64]
    rows: Indexes

    def where(self, kept: Mask) -> "_Holdings":
        return _Holdings(self.keys[kept], self.rows[kept])

    def neighbours(self, distance: int = 1) -> Indexes:
        """The places whose key is also that of the place so much further on."""
        return np.flatnonzero(self.keys[distance:] == self.keys[:-distance])

    def joined(self) -> Indexes:
        """Two rows of ends: enough pairs to join all the holders of each key."""
        places = self.neighbours()
        return np.stack([self.rows[places], self.rows[places + 1]])

    def block_sizes(self) -> Indexes:
        _, sizes = np.unique(self.keys, return_counts=True)
        return np.repeat(sizes, sizes)


class _Profiled(Struct, array_like=True, gc=False):
    """The start of a `PreparedRecord`."""

    key: Raw
    id: Raw
    item: Raw
    version: Raw = Raw()
    member: Raw = Raw()
    profile: Profile = ()


_unpack_profiles = msgpack.Decoder(list[_Profiled]).decode
ScoreAhead = Callable[[Iterable[Candidates]], Iterator[Mask]]
"""Gives `may_link` for each, in order."""


def keyed(plan: Plan, batches: Iterable[Prepared], keeps_twins: bool) -> Keyed:
    """With `keeps_twins`, matches within a duplicate-free source stay together, to be counted."""
    ties, blocks = KeyLists(bytearray(), array("i")), KeyLists(bytearray(), array("i"))
    found = Keyed([], ties, blocks, array("i"), [])
    exclusive = () if keeps_twins else plan.duplicate_free
    for prepared in batches:
        found.rejects.extend([reject for _, reject in prepared.rejects])
        rows = [list(group) for _, group in groupby(prepared.arrivals, attrgetter("item"))]
        found.rows.extend(map(pack, rows))
        ties.add_rows([_tying_keys(plan, row) for row in rows])
        blocks.add_rows(list(map(_block_keys, rows)))
        found.exclusive_sources.extend([_source_number(row[0], exclusive) for row in rows])
    return found


def _tying_keys(plan: Plan, arrivals: list[PreparedRecord]) -> list[bytes]:
    keys = []
    for arrival in arrivals:
        keys.append(xxh3_64_digest(arrival.key))
        may_repeat = arrival.member is not None and arrival.member.source in plan.repeating
        if may_repeat or (arrival.shareable and not arrival.blocking_keys):
            keys.append(arrival.content[:8])
        if plan.ties and arrival.member:
            keys += [key[:8] for key in plan.ties.partition_keys(arrival.profile, arrival.member)]
    return keys


def _block_keys(arrivals: list[PreparedRecord]) -> list[bytes]:
    keys: list[bytes] = []
    for arrival in arrivals:
        keys += arrival.blocking_keys
        keys += arrival.watched_keys
    return keys


def _source_number(arrival: PreparedRecord, exclusive: Container[str]) -> int:
    if arrival.member and arrival.member.source in exclusive:
        return 1 + int.from_bytes(source_hash_of(arrival.content))
    return 0


def partition(
    plan: Plan, pieces: Sequence[Keyed], most: int, score_ahead: ScoreAhead
) -> tuple[list[Indexes], Indexes]:
    """The rows of each group, and then the rows of all tied sets of more than `most`."""
    count = sum(len(piece.rows) for piece in pieces)
    tied = _holdings([piece.ties for piece in pieces]).joined()
    blocks = _holdings([piece.blocks for piece in pieces])
    first = _first_connected(count, np.hstack([tied, blocks.joined()]))
    is_chained = np.bincount(first)[first] > LONG_CHAIN
    # A look-up has no links, and a joint name has several people in one row.
    if is_chained.any() and not plan.lookup and plan.standardizer.max_split == 1:
        needed = _needed_pairs(plan, pieces, tied, blocks, is_chained, score_ahead)
        first = _first_connected(count, np.hstack([tied, *needed]))

    is_large = np.bincount(first)[first] > most
    rows = np.flatnonzero(~is_large)
    rows = rows[np.argsort(first[rows], kind="stable")]
    cuts = np.unique(np.searchsorted(first[rows], first[rows[GROUP_SIZE::GROUP_SIZE]]))
    groups = np.split(rows, cuts)
    return [group for group in groups if len(group)], np.flatnonzero(is_large)


def may_link(plan: Plan, candidates: Candidates) -> Mask:
    """Which pairs are links, or might be once the common values are known."""
    rows, left, right, crowded = candidates
    profiles = [_unpack_profiles(row)[0].profile for row in rows]
    try:
        is_link = plan.matcher.score(profiles, left, right).verdict > 0
    except Exception:  # The engine will find the record that fails.
        return np.ones(len(left), bool)
    if crowded:
        held = map(plan.watched.values, profiles)
        is_doubtful = np.array([not crowded.isdisjoint(keys) for keys in held])
        is_link |= is_doubtful[left] | is_doubtful[right]
    return is_link


def _needed_pairs(
    plan: Plan,
    pieces: Sequence[Keyed],
    tied: Indexes,
    blocks: _Holdings,
    is_chained: Mask,
    score_ahead: ScoreAhead,
) -> Iterator[Indexes]:
    """The ends of pairs that must stay together, in place of all that the blocks join."""
    sizes, limit = blocks.block_sizes(), plan.spec.match.max_block
    crowded: frozenset[bytes] = frozenset()
    if plan.watched.fields:
        limit = min(limit, plan.watched.limit)
        crowded = frozenset(each.tobytes() for each in np.unique(blocks.keys[sizes > limit]))
    is_scored = (sizes <= limit) & is_chained[blocks.rows]
    unscored = blocks.where(~is_scored).joined()
    yield unscored

    sources = np.frombuffer(b"".join([piece.exclusive_sources for piece in pieces]), np.int32)
    first = _first_connected(len(sources), np.hstack([tied, unscored]))
    pairs = _distinct_pairs(blocks.where(is_scored & (sizes > 1)), sources, first)
    tasks = np.split(pairs, range(PAIRS_PER_TASK, pairs.shape[1], PAIRS_PER_TASK), axis=1)
    rows = list(chain.from_iterable(piece.rows for piece in pieces))

    def with_rows(ends: Indexes) -> Candidates:
        used, places = np.unique(ends.ravel(), return_inverse=True)
        left, right = places.reshape(2, -1)
        return Candidates([rows[at] for at in used.tolist()], left, right, crowded)

    if pairs.size:
        for ends, kept in zip(tasks, score_ahead(map(with_rows, tasks)), strict=True):
            yield ends[:, kept]


def _distinct_pairs(
    blocks: _Holdings, exclusive_sources: NDArray[np.int32], first: Indexes
) -> Indexes:
    """Each pair once, but none whose rows already stay together, as `first` shows.

    Those of a block are adjacent, so that a task needs few rows.
    """
    codes, places = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
    while len(near := blocks.neighbours(len(codes))):
        left, right = blocks.rows[near], blocks.rows[near + len(codes)]
        source = exclusive_sources[left]
        is_compared = (source == 0) | (source != exclusive_sources[right])
        is_compared &= first[left] != first[right]
        codes.append((left << 32 | right)[is_compared])
        places.append(near[is_compared])
    distinct, example = np.unique(np.concatenate(codes), return_index=True)
    distinct = distinct[np.argsort(np.concatenate(places)[example])]
    return np.stack(np.divmod(distinct, 1 << 32))


def _holdings(pieces: Sequence[KeyLists]) -> _Holdings:
    keys = np.frombuffer(b"".join([piece.keys for piece in pieces]), np.uint64)
    counts = np.frombuffer(b"".join([piece.counts for piece in pieces]), np.int32)
    order = np.argsort(keys, kind="stable")
    return _Holdings(keys[order], np.repeat(np.arange(len(counts)), counts)[order])


def _first_connected(count: int, pairs: Indexes) -> Indexes:
    """For each row, the first row that a chain of these pairs joins it to."""
    first = np.arange(count)
    left, right = pairs
    while len(left):
        np.minimum.at(first, np.maximum(left, right), np.minimum(left, right))
        while ((further := first[first]) != first).any():
            first = further
        left, right = first[left], first[right]
        left, right = left[left != right], right[left != right]
    return first
