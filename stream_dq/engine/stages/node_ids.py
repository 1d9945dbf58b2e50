"""A node's id: a hash of its profile, one of its source and, unless shared, one of its record."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b

from stream_dq.records import Profile
from stream_dq.remembering import remembered
from stream_dq.store.base import pack

_PROFILE_BYTES, _SOURCE_BYTES, _RECORD_BYTES = 9, 3, 8
"""Among 100 million profiles, the chance that any two collide is about one in a million."""
PAIR_LENGTHS = {2 * (_PROFILE_BYTES + _SOURCE_BYTES) + own * _RECORD_BYTES for own in range(3)}
"""Of two ids together, which is the key of a review."""


def shared_node_id(profile: Profile, source: str) -> bytes:
    return blake2b(pack(profile), digest_size=_PROFILE_BYTES).digest() + source_hash(source)


def own_node_id(shared_id: bytes, record_id: str) -> bytes:
    return shared_id + blake2b(record_id.encode(), digest_size=_RECORD_BYTES).digest()


@remembered(1024)
def source_hash(source: str) -> bytes:
    return blake2b(source.encode(), digest_size=_SOURCE_BYTES).digest()


def source_hash_of(node_id: bytes) -> bytes:
    """So that a pair within a duplicate-free source is passed over without reading anything."""
    return node_id[_PROFILE_BYTES : _PROFILE_BYTES + _SOURCE_BYTES]


def shared_id_of(node_id: bytes) -> bytes:
    """The same for all equal records of a source, even those with nodes of their own."""
    return node_id[: _PROFILE_BYTES + _SOURCE_BYTES]


def are_repeats(repeating: Iterable[str], node_ids: Sequence[bytes]) -> bool:
    """Whether the nodes are equal, and of one of these sources. A decision can part such nodes."""
    if len(set(map(shared_id_of, node_ids))) > 1:
        return False
    return source_hash_of(node_ids[0]) in map(source_hash, repeating)
