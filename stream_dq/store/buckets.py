"""How a state's rows are spread over a cluster's slots, and what its log says about them."""

import struct
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import count
from typing import NamedTuple, Self
from zlib import crc32

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from stream_dq.store.base import Table, Writes

BUCKETS = 256
"""Part of the stored format, as are the hash and the tags."""
EVERY_BUCKET = range(BUCKETS)
STAMP_BYTES = 16

_POSITIONS = struct.Struct(f"<{BUCKETS + 1}Q")


@cache
def bucket_prefixes(name: str) -> list[str]:
    """The hash tags are the same for every state, so that one can adopt another's tables."""
    return [f"{name}:{{{tag}}}:" for tag in _tags()]


@cache
def _tags() -> list[int]:
    """One in each equal range of slots, so that a primary's share of the slots is its share."""
    found: dict[int, int] = {}
    numbers = count()
    while len(found) < BUCKETS:
        tag = next(numbers)
        found.setdefault(key_slot(b"%d" % tag) * BUCKETS // REDIS_CLUSTER_HASH_SLOTS, tag)
    return [found[bucket] for bucket in EVERY_BUCKET]


def split_keys(keys: Sequence[bytes]) -> dict[int, list[bytes]]:
    split = defaultdict(list)
    for key in keys:
        split[crc32(key) % BUCKETS].append(key)
    return split


def split_writes(writes: Writes) -> dict[int, Writes]:
    split = defaultdict[int, dict[Table, dict[bytes, bytes | None]]](dict)
    for table, rows in writes.items():
        for bucket, keys in split_keys(list(rows)).items():
            split[bucket][table] = {key: rows[key] for key in keys}
    return dict(split)


def buckets_of(keys: Sequence[bytes]) -> set[int]:
    return {number % BUCKETS for number in map(crc32, keys)}


class Head(NamedTuple):
    """Where the log ends."""

    stamp: str
    """Random, and new with each commit, unless it marks the whole state. Empty at first."""
    position: int
    due: Sequence[int]
    """For each bucket, the position of the last commit that wrote to it."""

    @classmethod
    def decode(cls, row: bytes | None) -> Self:
        stamp, rest = (row or b"")[:STAMP_BYTES], (row or b"")[STAMP_BYTES:]
        position, *due = _POSITIONS.unpack(rest.ljust(_POSITIONS.size, b"\0"))
        return cls(stamp.decode(), position, due)

    def encode(self) -> bytes:
        return self.stamp.encode() + _POSITIONS.pack(self.position, *self.due)
