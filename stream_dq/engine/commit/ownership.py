"""Keeps in the changelog which records each retired id stands for (see cluster/lineage.py).

Only a cluster that a merge has touched has anything to say. It gets one row, in pieces.
"""

from itertools import zip_longest

from msgspec import Struct, msgpack

from stream_dq.cluster.graph import LIVE_ID, Node, Owner, StoredCluster
from stream_dq.engine.commit.changelog import in_pieces, own_event
from stream_dq.engine.commit.clusters import PAGE_SIZE
from stream_dq.events import Event
from stream_dq.records import Ref
from stream_dq.store.base import pack

OWNERS_PREFIX = b":owners "
"""With a cluster's id and a number, the key of one piece."""


class NodeOwners(Struct, array_like=True):
    """A node is named by its first record, since its own id changes with the spec."""

    first: Ref
    owner: Owner
    others: list[tuple[str, Owner]]


class Ownership(Struct, array_like=True):
    former: list[tuple[str, str]]
    nodes: list[NodeOwners]
    versions: list[tuple[str, int]] = []
    """Of the cluster's retirements. A recovery keeps no ages."""


decode_ownership = msgpack.Decoder(Ownership).decode


def ownership_row(cluster: StoredCluster | None) -> bytes:
    """Empty if every record counts for the cluster's live id, and that was never retired."""
    if cluster is None:
        return b""
    nodes = [_owners_of(node) for node in cluster.nodes if node.owner or node.other_owners]
    nodes = [each for each in nodes if each.others or each.owner != LIVE_ID]
    if not nodes and not cluster.former and not cluster.retirements:
        return b""
    nodes.sort(key=lambda each: each.first)
    versions = dict.fromkeys(cluster.former, 0)
    versions.update({id: each.version for id, each in cluster.retirements.items()})
    return pack(Ownership(sorted(cluster.former.items()), nodes, sorted(versions.items())))


def _owners_of(node: Node) -> NodeOwners:
    """Which owner a node stores as its usual one is chance, and a rebuild may choose another.

    So where all of its records are at hand, the first one's is taken, and equal nodes read alike.
    """
    usual, others = node.owner or LIVE_ID, node.other_owners
    if others and node.size < PAGE_SIZE:
        owners = {member.id: others.get(member.id, usual) for member in node.members}
        usual = owners[node.members[0].id]
        others = {id: owner for id, owner in owners.items() if owner != usual}
    return NodeOwners(node.members[0].ref, usual, sorted(others.items()))


def ownership_events(cluster_id: str, before: bytes, after: bytes) -> list[Event]:
    """What takes the changelog from one row to the other."""
    if before == after:
        return []
    events = []
    for number, (old, new) in enumerate(zip_longest(in_pieces(before), in_pieces(after))):
        if old != new:
            events.append(own_event(OWNERS_PREFIX + f"{cluster_id} {number}".encode(), new))
    return events


def parse_owners_key(key: bytes) -> tuple[str, int]:
    cluster_id, number = key.removeprefix(OWNERS_PREFIX).decode().split()
    return cluster_id, int(number)
