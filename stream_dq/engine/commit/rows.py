"""What the store's tables hold. A change here is a change of the stored format.

Each table also says which other keys a row *mentions*. A transaction works out from that which of
its reads and writes depend on each other.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from msgspec import Struct, json, msgpack

from stream_dq.cluster.graph import StoredCluster
from stream_dq.cluster.roles import TOGETHER
from stream_dq.engine.relating.ties import KEY_BYTES, Holders, Ties
from stream_dq.events import ClericalEvent, DecisionEvent, Event, RejectEvent, encode
from stream_dq.records import Profile, Ref, StoredRecord, Tag, record_key
from stream_dq.store.base import Table, pack

Key = TypeVar("Key")
Value = TypeVar("Value")


class Entry(Struct, array_like=True, gc=False, frozen=True, omit_defaults=True):
    """Where a record is. It outlives the record only to keep a version or decisions."""

    node: bytes | None = None
    version: str = ""
    tags: tuple[Tag, ...] = ()


class NodeRow(Struct, array_like=True, gc=False, frozen=True):
    cluster_id: str
    profile: Profile


Slot = tuple[str, bytes]
"""A node's place in an overflowed block: its content order and its id."""


class Overflow(Struct, gc=False):
    """A block that outgrew `max_block`: its size, and the first slot and number of each page."""

    size: int = 0
    firsts: list[Slot] = []
    numbers: list[int] = []


Block = list[bytes] | Overflow


class PageKey(NamedTuple):
    whole: bytes
    """The block or the node that the page is a part of."""
    number: int


class CommonValue(Struct, frozen=True, gc=False):
    """A value that so many different entities hold that it counts for nothing."""

    field: str
    value: str


class ReferenceHit(Struct, array_like=True, gc=False):
    """A reference node that a data record's look-up returned."""

    node: bytes
    data: Ref
    reference: Ref
    role: str
    """"match", "duplicate" or "clerical"."""
    weight: int
    pass_index: int
    weights: bytes
    was_cleared: bool = False
    """A steward cleared this hit on a watch list, and its evidence has grown since."""


class Lookup(Struct, array_like=True, gc=False):
    """A data node's hits, or how many data nodes a reference node is returned for."""

    hits: list[ReferenceHit] = []
    uses: int = 0


class Announcement(Struct):
    """What a rebuild or a recovery has yet to publish, with the ids that it redirects."""

    events: list[Event] = []
    retired: dict[bytes, bytes] = {}
    counts: dict[str, int] = {}
    subjects: list[bytes] = []


class ErasureMark(Struct):
    """How far a forgotten record had got: what is no later than this must not bring it back."""

    offsets: dict[str, int]
    """By `topic:partition`, an offset below which every message was sent before the erasure."""
    versions: dict[str, str]
    """Its last version, under the name of the version field."""
    when: int = 0
    """In milliseconds. Marks of release 0.2.0 have no time."""
    ends: dict[str, int] = {}
    """Likewise, an offset from which every message was sent afterwards. Empty until it is known."""


@dataclass(frozen=True)
class Schema(Generic[Key, Value]):
    name: Table
    stored_key: Callable[[Key], bytes] | None
    """None where the keys are bytes already."""
    decode: Callable[[bytes], Value]
    encode: Callable[[Value], bytes] = pack
    mentions: Callable[[Key, Value | None], Iterable[bytes]] | None = None
    is_list: bool = False
    """Such a row depends only on what is added to it or taken from it, not on all that it lists."""


def _of_entry(_: bytes, entry: Entry | None) -> Iterable[bytes]:
    if entry is None:
        return ()
    merges = [_decision_key(tag.decision) for tag in entry.tags if tag.role == TOGETHER]
    return [entry.node, *merges] if entry.node else merges


def _of_block(_: bytes, block: Block | None) -> Iterable[bytes]:
    return block if isinstance(block, list) else ()


def _of_page(key: PageKey, page: list[Slot] | None) -> Iterable[bytes]:
    return [key.whole, *(node for _, node in page or ())]


def keys_of_cluster(_: str, cluster: StoredCluster | None) -> Iterable[bytes]:
    if cluster is None:
        return ()
    ends = {end for link in cluster.links for end in (link.left, link.right)}
    return ends.union([node.id for node in cluster.nodes], map(str.encode, cluster.former))


def _of_decision(_: int, decision: DecisionEvent | None) -> Iterable[bytes]:
    return [record_key(ref.source, ref.id) for ref in decision.bound] if decision else ()


def _of_lookup(_: bytes, lookup: Lookup | None) -> Iterable[bytes]:
    return [hit.node for hit in lookup.hits] if lookup else ()


def _encode_block(block: Block) -> bytes:
    """Most blocks hold one node. Without the list it fits Redis's 16-byte allocation."""
    return pack(block[0] if isinstance(block, list) and len(block) == 1 else block)


def _decode_block(row: bytes) -> Block:
    block = _decode_stored_block(row)
    return [block] if isinstance(block, bytes) else block


def _page_key(key: PageKey) -> bytes:
    return key.whole + key.number.to_bytes(4)


def _decision_key(decision_id: int) -> bytes:
    return b"%010d" % decision_id


_decode_stored_block = msgpack.Decoder(bytes | Block).decode
_decode_successor = msgpack.Decoder(str | None).decode

META = Schema[bytes, bytes]("meta", None, bytes, bytes)
"""The spec, offsets and flags, which meta.py names."""
RECORDS = Schema[bytes, Entry]("records", None, msgpack.Decoder(Entry).decode, pack, _of_entry)
"""By record key."""
NODES = Schema[bytes, NodeRow]("nodes", None, msgpack.Decoder(NodeRow).decode)
BLOCKS = Schema[bytes, Block]("blocks", None, _decode_block, _encode_block, _of_block, is_list=True)
"""By blocking key, or by the key of a watched value."""
BLOCK_PAGES = Schema[PageKey, list[Slot]](
    "block_pages", _page_key, msgpack.Decoder(list[Slot]).decode, pack, _of_page
)
OVERFLOWS = Schema[bytes, bytes]("overflows", None, bytes, bytes)
"""Empty rows, which list the overflowed keys."""
COMMON = Schema[bytes, CommonValue]("common", None, msgpack.Decoder(CommonValue).decode)
CLUSTERS = Schema[str, StoredCluster](
    "clusters", str.encode, msgpack.Decoder(StoredCluster).decode, pack, keys_of_cluster
)
"""By cluster id. A large one's row has only its first nodes, so read it through a transaction."""
CLUSTER_PAGES = Schema[tuple[str, bytes], bytes](
    "cluster_pages",
    lambda key: key[0].encode() + b" " + key[1],
    bytes,
    bytes,
    lambda key, _: [key[0].encode()],
)
"""The further nodes and links of a large cluster, by its id and the page's name."""
RECORD_PAGES = Schema[PageKey, list[StoredRecord]](
    "record_pages",
    _page_key,
    msgpack.Decoder(list[StoredRecord]).decode,
    mentions=lambda key, _: [key.whole],
)
"""The records of a node that has too many for its cluster's row."""
RETIRED = Schema[str, str](
    "retired", str.encode, lambda row: _decode_successor(row) or "", lambda id: pack(id or None)
)
"""The id that a retired one leads to. It is empty if all of the records were deleted."""
REVIEWS = Schema[tuple[bytes, bytes], ClericalEvent](
    "reviews", b"".join, json.Decoder(ClericalEvent).decode, encode, lambda pair, _: pair
)
"""By two node ids, the lower first."""
DECISIONS = Schema[int, DecisionEvent](
    "decisions", _decision_key, json.Decoder(DecisionEvent).decode, encode, _of_decision
)
REJECTS = Schema[bytes, RejectEvent]("rejects", None, json.Decoder(RejectEvent).decode, encode)
"""By where they came from, and without the original bytes."""
LOOKUPS = Schema[bytes, Lookup]("lookups", None, msgpack.Decoder(Lookup).decode, pack, _of_lookup)
"""By node id, in many-to-one reference matching."""
TIES = Schema[str, Ties]("ties", str.encode, msgpack.Decoder(Ties).decode)
"""By cluster id, for households and relations."""
HOLDERS = Schema[bytes, Holders](
    "holders", None, msgpack.Decoder(Holders).decode, mentions=lambda key, _: [key[:KEY_BYTES]]
)
"""By a key of those rows, which for a page is followed by its number."""
UNRESOLVED = Schema[tuple[str, int], bytes](
    "unresolved",
    lambda key: f"{key[0]} {key[1]}".encode(),
    bytes,
    bytes,
    lambda key, _: [key[0].encode()],
)
"""An empty row for each reference that names no live record, by its cluster and a number."""
ANNOUNCEMENTS = Schema[bytes, Announcement](
    "announcements", None, msgpack.Decoder(Announcement).decode
)
ERASURES = Schema[bytes, ErasureMark]("erasures", None, msgpack.Decoder(ErasureMark).decode)
"""By a hash of the record's key."""

NO_ENTRY = Entry()
