"""Keeps track of the id that each record counts for. See lineage.py for its use."""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from stream_dq.cluster.graph import LIVE_ID, Node, Owner, StoredLink
from stream_dq.cluster.lineage import Share


class Provenance(NamedTuple):
    """Where a record was before it came to its node, or changed in it. A new one was nowhere."""

    cluster_id: str = ""
    owner: Owner = LIVE_ID
    """With its id spelt out."""
    asked_to_leave: bool = False
    """It was changed or taken out, so in a tie the id stays with the others."""


Arrived = Mapping[bytes, Mapping[str, Provenance]]
"""For each node, its new or changed records by id."""

NEW_RECORD = Provenance()
_GUEST = Owner(is_guest=True)
NOBODY: Mapping[str, Provenance] = {}


def provenance_of(record_id: str, node: Node, cluster_id: str) -> Provenance:
    return _stored(node.other_owners.get(record_id, node.owner), cluster_id)


def provenances(
    nodes: Sequence[Node], homes: Mapping[bytes, str], arrived: Arrived
) -> Iterator[tuple[Provenance, int]]:
    """Each with its number of records. `homes` has the stored cluster of each stored node."""
    for node in nodes:
        own = arrived.get(node.id, NOBODY)
        others = _unusual(node, homes, own) if node.other_owners else own
        if usual := node.size - len(others):
            yield _stored(node.owner, homes[node.id]), usual
        for each in others.values():
            yield each, 1


def count_shares(records: Iterable[tuple[Provenance, int]]) -> dict[str, Share]:
    """A new cluster's records, by the old ids that they count for."""
    shares: dict[str, Share] = {}
    for (home, owner, asked_to_leave), count in records:
        if home:
            own, staying = shares.get(owner.id, (0, 0))
            shares[owner.id] = (
                own + count * (not owner.is_guest),
                staying + count * (not asked_to_leave),
            )
    return shares


def with_owners(
    nodes: Sequence[Node],
    homes: Mapping[bytes, str],
    arrived: Arrived,
    renamed: Mapping[Owner, Owner],
    links: Mapping[bytes, Mapping[bytes, StoredLink]],
) -> list[Node]:
    """The nodes of a cluster that inherits ids. A record whose owner went elsewhere is a guest.

    A new record takes the owner of those that it is most like. So what joins a merged cluster
    counts for the side that it belongs to, and cannot carry an id over to the other side.
    """
    usual: dict[bytes, Owner] = {}
    unusual: dict[bytes, dict[str, Owner]] = {}
    for node in nodes:
        own = arrived.get(node.id, NOBODY)
        others = _unusual(node, homes, own) if node.other_owners else own
        if node.size > len(others):
            usual[node.id] = renamed.get(_stored(node.owner, homes[node.id]).owner, _GUEST)
        if others and (known := {id: each.owner for id, each in others.items() if each.cluster_id}):
            known = {id: renamed.get(owner, _GUEST) for id, owner in known.items()}
            owner = usual.setdefault(node.id, next(iter(known.values())))
            unusual[node.id] = {id: other for id, other in known.items() if other != owner}
    if {*usual.values()} != {LIVE_ID}:
        usual |= _adopted({node.id for node in nodes} - usual.keys(), usual, links)
    return [_owned(node, usual.get(node.id, LIVE_ID), unusual.get(node.id, {})) for node in nodes]


def without_owners(nodes: Sequence[Node]) -> list[Node]:
    """The nodes of a cluster that inherits no id, whose records all belong to its fresh one."""
    return [_owned(n, LIVE_ID, {}) if n.owner or n.other_owners else n for n in nodes]


@lru_cache(1024)
def _stored(owner: Owner | None, home: str) -> Provenance:
    return Provenance(home, Owner(owner.id or home, owner.is_guest) if owner else Owner(home))


def _owned(node: Node, owner: Owner, others: dict[str, Owner]) -> Node:
    if (node.owner or LIVE_ID) == owner and node.other_owners == others:
        return node
    return replace(node, owner=None if owner == LIVE_ID else owner, other_owners=others)


def _unusual(
    node: Node, homes: Mapping[bytes, str], arrived: Mapping[str, Provenance]
) -> Mapping[str, Provenance]:
    """The records that `node.owner` does not speak for."""
    stored = {id: _stored(owner, homes[node.id]) for id, owner in node.other_owners.items()}
    return {**stored, **arrived}


def _adopted(
    orphans: set[bytes],
    owners: Mapping[bytes, Owner],
    links: Mapping[bytes, Mapping[bytes, StoredLink]],
) -> dict[bytes, Owner]:
    """Owners spread along match links, the strongest first."""
    offers = [
        (-link.weight, node, owners[other])
        for node in orphans
        for other, link in links[node].items()
        if link.is_match and other in owners
    ]
    heapq.heapify(offers)
    adopted: dict[bytes, Owner] = {}
    while offers:
        _, node, owner = heapq.heappop(offers)
        if node not in adopted:
            adopted[node] = owner
            for other, link in links[node].items():
                if link.is_match and other in orphans and other not in adopted:
                    heapq.heappush(offers, (-link.weight, other, owner))
    return adopted
