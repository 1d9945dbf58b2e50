"""Finding stored records and clusters while others may be writing."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

from stream_dq.cluster.graph import Node, StoredCluster
from stream_dq.engine.commit.announcements import successor_of
from stream_dq.engine.commit.clusters import find_nodes, record_in, with_all_records
from stream_dq.engine.commit.tables import TornReadError
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.errors import InputError
from stream_dq.events import DecisionEvent
from stream_dq.records import Ref, StoredRecord, parse_record_key, record_key
from stream_dq.spec.model import Spec
from stream_dq.store.base import Store

Found = TypeVar("Found")


class FoundRecord(NamedTuple):
    cluster: StoredCluster
    node: Node
    member: StoredRecord


def read_consistently(store: Store, read: Callable[[Transaction], Found]) -> Found:
    """Run a query, and again with writers held back if a commit tore its reads."""
    tx = Transaction(store)
    tx.begin()
    try:
        with tx.noticing_torn_reads():
            return read(tx)
    except TornReadError:
        with store.exclusive():
            return read(Transaction(store))


def find_records(tx: Transaction, refs: Iterable[Ref]) -> dict[Ref, FoundRecord]:
    """Those of the records that are live, in clusters that have all their records."""
    keys = {record_key(ref.source, ref.id): ref for ref in refs}
    node_ids = {keys[key]: entry.node for key, entry in tx.records.read(keys).items() if entry.node}
    clusters = {cluster.id: cluster for cluster, _ in find_nodes(tx, node_ids.values()).values()}
    whole = [with_all_records(tx, cluster) for cluster in clusters.values()]
    nodes = {node.id: (cluster, node) for cluster in whole for node in cluster.nodes}
    return {
        ref: FoundRecord(*nodes[n], record_in(tx, nodes[n][1], ref.id))
        for ref, n in node_ids.items()
    }


def require_records(tx: Transaction, refs: Iterable[Ref]) -> list[FoundRecord]:
    wanted = list(refs)
    places = find_records(tx, wanted)
    for ref in wanted:
        if ref not in places:
            raise InputError(f"there is no record {ref.id!r} in the source {ref.source!r}.")
    return [places[ref] for ref in wanted]


def find_cluster(tx: Transaction, cluster_id: str) -> StoredCluster | None:
    """A live cluster by its id, or by the id of one that it succeeded."""
    current: str | None = cluster_id.lower().encode(errors="replace").decode()
    seen = set()
    while current:
        if current in seen:  # It was redirected while we followed it.
            raise TornReadError
        if found := tx.clusters.get(current):
            return with_all_records(tx, found)
        seen.add(current)
        current = successor_of(tx, current)
    return None


def scan_clusters(store: Store) -> Iterator[list[StoredCluster]]:
    """Every cluster with all its records, a page at a time. It is no snapshot."""
    for page in Transaction(store).clusters.scan():
        yield whole_clusters(store, page)


def whole_clusters(store: Store, clusters: Iterable[StoredCluster]) -> list[StoredCluster]:
    """With all their records. One with pages is read again, and is left out if it has gone."""

    def again(id: str, tx: Transaction) -> StoredCluster | None:
        return with_all_records(tx, found) if (found := tx.clusters.get(id)) else None

    found = (
        read_consistently(store, partial(again, c.id)) if c.has_record_pages else c
        for c in clusters
    )
    return list(filter(None, found))


def decision_log(tx: Transaction) -> list[DecisionEvent]:
    """Oldest first."""
    decisions = [each for page in tx.decisions.scan() for each in page]
    return sorted(decisions, key=lambda each: each.decision_id)


def latest_decisions(tx: Transaction, before: int | None, limit: int) -> list[DecisionEvent]:
    """Newest first. Ids count up from 1 without gaps."""
    newest = tx.store.count("decisions")
    ids = range(newest if before is None else min(newest, before - 1), 0, -1)[:limit]
    return list(tx.decisions.read(ids).values())


def named_record(tx: Transaction, spec: Spec, name: str) -> Ref:
    """The live record that a user means by `source:id`, or by an id that one source alone has."""
    clusters = tx.clusters.values_of(tx.store.page("clusters", "", 100)[0])
    seen = {node.members[0].source for cluster in clusters for node in cluster.nodes}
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
