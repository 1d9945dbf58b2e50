"""Finding stored records and clusters while others may be writing."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from stream_dq.cluster.graph import Cluster, Node
from stream_dq.engine.commit.rows import decode_cluster, decode_entry, decode_successor
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.errors import InputError
from stream_dq.records import Ref, StoredRecord, parse_record_key, record_key
from stream_dq.spec.model import Spec
from stream_dq.store.base import Store

Found = TypeVar("Found")


class Place(NamedTuple):
    cluster: Cluster
    node: Node
    member: StoredRecord


def read_consistently(store: Store, read: Callable[[Transaction], Found]) -> Found:
    """Run a query, and again with writers held back if a commit tore its reads."""
    try:
        return read(Transaction(store))
    except LookupError:
        with store.exclusive():
            return read(Transaction(store))


def find_nodes(tx: Transaction, node_ids: Iterable[bytes]) -> dict[bytes, tuple[Cluster, Node]]:
    wanted = list(node_ids)
    tx.read_nodes(wanted)
    clusters = tx.read("clusters", {tx.homes[n].encode() for n in wanted}, decode_cluster)
    found = {node.id: (cluster, node) for cluster in clusters.values() for node in cluster.nodes}
    return {node_id: found[node_id] for node_id in wanted}


def find_records(tx: Transaction, refs: Iterable[Ref]) -> dict[Ref, Place]:
    """Those of the records that are live."""
    keys = {record_key(ref.source, ref.id): ref for ref in refs}
    entries = tx.read("records", keys, decode_entry)
    node_ids = {keys[key]: entry.node for key, entry in entries.items() if entry.node}
    nodes = find_nodes(tx, node_ids.values())
    members = {
        node_id: {member.id: member for member in node.members}
        for node_id, (_, node) in nodes.items()
    }
    return {ref: Place(*nodes[n], members[n][ref.id]) for ref, n in node_ids.items()}


def require_records(tx: Transaction, refs: Iterable[Ref]) -> list[Place]:
    wanted = list(refs)
    places = find_records(tx, wanted)
    for ref in wanted:
        if ref not in places:
            raise InputError(f"there is no record {ref.id!r} in the source {ref.source!r}.")
    return [places[ref] for ref in wanted]


def find_cluster(tx: Transaction, cluster_id: str) -> Cluster | None:
    """A live cluster by its id, or by the id of one that it succeeded."""
    current: str | None = cluster_id
    while current:
        key = current.encode(errors="replace")
        if found := tx.read("clusters", [key], decode_cluster):
            return found[key]
        current = tx.read("retired", [key], decode_successor).get(key)
    return None


def scan_clusters(store: Store) -> Iterator[list[Cluster]]:
    for rows in store.scan("clusters"):
        yield [decode_cluster(row) for _, row in rows]


def named_record(tx: Transaction, spec: Spec, name: str) -> Ref:
    """The live record that a user means by `source:id`, or by an id that one source alone has."""
    clusters = tx.store.page("clusters", "", 100)[0]
    seen = {node.members[0].source for _, row in clusters for node in decode_cluster(row).nodes}
    sources = sorted({*spec.sources, *seen})
    found = list(find_records(tx, [parse_record_key(name)])) or list(
        find_records(tx, [Ref(source, name) for source in sources])
    )
    if not found:
        raise InputError(
            f"there is no record {name!r}. Name one as SOURCE:ID; the sources are "
            f"{', '.join(sources) or 'none'}."
        )
    if len(found) > 1:
        options = " or ".join(record_key(ref.source, ref.id).decode() for ref in found)
        raise InputError(f"several sources have the id {name!r}. Write {options}.")
    return found[0]
