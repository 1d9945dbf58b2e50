"""The rows that households and relations keep. A change here is a change of the stored format.

A cluster's `Ties` hold what its records say, and what was last published about it. One index leads
back from each key in them to the clusters that hold it. No row here depends on a cluster's own row
being current, so a rebuild keeps them all and mends them afterwards (see migration/relating.py).
"""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from xxhash import xxh3_128_digest

from stream_dq.events import Event, HouseholdEvent, RelationEvent, encode, relation_key

KEY_BYTES = 12
"""Two of a billion keys collide with a chance of one in 100 billion."""


def index_key(
    kind: Literal["address", "family", "household", "has", "refers to"], value: str
) -> bytes:
    return xxh3_128_digest(f"{kind} {value}".encode())[:KEY_BYTES]


class Holders(Struct, array_like=True, gc=False, frozen=True):
    """The clusters that hold a key. If they are many, further rows of this type list them."""

    ids: list[str]
    size: int = 0
    pages: int = 0


class HeldAddress(Struct, array_like=True, gc=False, frozen=True):
    key: bytes
    is_doubtful: bool
    """It is written as a suite or a box is, or has no number."""
    last_seen: str
    """The latest date of the records that give it. Blank if one has none, or if it is the only."""


class Residence(Struct, array_like=True, gc=False, frozen=True):
    """What a cluster's records say about where it lives, and with whom."""

    addresses: tuple[HeldAddress, ...] = ()
    """Those that most records give come first."""
    role: Literal["person", "firm", ""] = ""
    """Blank if the spec has no households."""
    surnames: tuple[str, ...] = ()
    """Their words."""
    employers: tuple[str, ...] = ()


class Reference(Struct, array_like=True, gc=False, frozen=True, order=True):
    """The records of a cluster that hold one id in one column."""

    relation: str
    target: str
    holder: str
    """The first of them. This and `target` are record keys."""
    count: int


class Household(Struct, array_like=True, gc=False, frozen=True):
    id: str
    home: bytes
    """It starts with an address's key. A person with no known home has none, and is alone."""
    first_id: str
    """The first household that the person had a home in. It decides where an id goes in a split."""


class Relation(Struct, array_like=True, gc=False, frozen=True):
    name: str
    right_id: str
    evidence: str


class Ties(Struct, array_like=True, gc=False, frozen=True):
    residence: Residence = Residence()
    references: tuple[Reference, ...] = ()
    targets: tuple[str, ...] = ()
    """The keys of its records that others may refer to."""
    household: Household | None = None
    relations: tuple[Relation, ...] = ()
    unresolved: int = 0
    """How many of its records' references name no live record."""


NO_TIES = Ties()


def events_between(cluster_id: str, before: Ties, after: Ties) -> list[Event]:
    """What takes the two topics from one row to the other."""
    events: list[Event] = []
    old_id = before.household and before.household.id
    new_id = after.household and after.household.id
    if old_id != new_id:
        value = encode(HouseholdEvent(cluster_id, new_id)) if new_id else None
        events.append(("households", cluster_id.encode(), value))
    if before.relations != after.relations:
        events += _relation_events(cluster_id, before.relations, after.relations)
    return events


def _relation_events(
    cluster_id: str, before: tuple[Relation, ...], after: tuple[Relation, ...]
) -> Iterator[Event]:
    ended = {(each.right_id, each.name): each for each in before}
    for each in after:
        if ended.pop((each.right_id, each.name), None) != each:
            event = RelationEvent(cluster_id, each.right_id, each.name, each.evidence)
            yield "relations", relation_key(cluster_id, each.right_id, each.name), encode(event)
    for right_id, name in ended:
        yield "relations", relation_key(cluster_id, right_id, name), None
