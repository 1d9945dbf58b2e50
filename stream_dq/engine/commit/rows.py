"""What the store's tables hold. A change here is a change of the stored format.

Table          Key                    Value
records        record key             Entry
nodes          node id                its cluster's id and its profile
blocks         blocking key           node ids, or an Overflow, whose pages are rows too
overflows      blocking key           nothing: it lists the overflowed keys
clusters       cluster id             Cluster, with its records and links
retired        cluster id             its successor's id, or nil
reviews        two node ids           the open clerical event
decisions      decision id            its latest event
rejects        where it came from     the reject event, without the original bytes
lookups        node id                Lookup, in many-to-one reference matching
announcements  page number            what a rebuild has yet to publish
meta           a name or a partition  the spec, its fingerprint, offsets
"""

from msgspec import Struct, json, msgpack

from stream_dq.cluster.graph import Cluster
from stream_dq.events import ClericalEvent, DecisionEvent, RejectEvent
from stream_dq.records import Profile, Ref, Tag


class Entry(Struct, array_like=True, gc=False, frozen=True, omit_defaults=True):
    """Where a record is. It outlives the record only to keep a version or decisions."""

    node: bytes | None = None
    version: str = ""
    tags: tuple[Tag, ...] = ()


Slot = tuple[str, bytes]
"""A node's place in an overflowed block: its content order and its id."""


class Overflow(Struct, gc=False):
    """A block that outgrew `max_block`: its size, and the first slot and number of each page."""

    size: int = 0
    firsts: list[Slot] = []
    numbers: list[int] = []


class Hit(Struct, array_like=True, gc=False):
    """A reference node that a data record's look-up returned."""

    node: bytes
    data: Ref
    reference: Ref
    role: str
    """"match", "duplicate" or "clerical"."""
    weight: int
    pass_index: int
    weights: bytes


class Lookup(Struct, array_like=True, gc=False):
    """A data node's hits, or how many data nodes a reference node is returned for."""

    hits: list[Hit] = []
    uses: int = 0


NO_ENTRY = Entry()

decode_entry = msgpack.Decoder(Entry).decode
decode_node = msgpack.Decoder(tuple[str, Profile]).decode
decode_block = msgpack.Decoder(list[bytes] | Overflow).decode
decode_page = msgpack.Decoder(list[Slot]).decode
decode_cluster = msgpack.Decoder(Cluster).decode
decode_successor = msgpack.Decoder(str | None).decode
decode_lookup = msgpack.Decoder(Lookup).decode
decode_review = json.Decoder(ClericalEvent).decode
decode_decision = json.Decoder(DecisionEvent).decode
decode_reject = json.Decoder(RejectEvent).decode


def decision_key(decision_id: int) -> bytes:
    return b"%010d" % decision_id
