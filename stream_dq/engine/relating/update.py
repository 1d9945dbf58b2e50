"""Keeps households and relations level with the clusters.

1. `note_clusters` writes what each cluster's records say now, and mends the index.
2. `settle` works out the household and the relations of each cluster that this may affect.

Both compare with the stored rows and not with the batch, so either can be repeated for any cluster.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from stream_dq.cluster.graph import StoredCluster, id_number
from stream_dq.engine.commit.clusters import whole_node
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.relating.homes import MOST_HOLDERS
from stream_dq.engine.relating.households import NewIds, regroup
from stream_dq.engine.relating.index import IndexEdits, all_holders, few_holders
from stream_dq.engine.relating.reading import ProfiledRecord, TieReader
from stream_dq.engine.relating.ties import (
    NO_TIES,
    Reference,
    Relation,
    Ties,
    events_between,
    index_key,
)
from stream_dq.engine.stopwatch import Stopwatch
from stream_dq.records import Profile, StoredRecord, record_key


class Affected(NamedTuple):
    """The clusters whose results may have changed."""

    households: Collection[str]
    relations: Collection[str]


def relate(
    reader: TieReader | None, tx: Transaction, new_ids: NewIds, stopwatch: Stopwatch
) -> None:
    """For the clusters that the transaction has written or retired."""
    if reader:
        settle(tx, note_clusters(reader, tx, tx.clusters.written), new_ids)
        stopwatch.lap("relate")


def note_clusters(
    reader: TieReader | None, tx: Transaction, clusters: Mapping[str, StoredCluster | None]
) -> Affected:
    """None stands for a cluster that has gone. Without a reader, no cluster has any ties."""
    stored = tx.ties.read(clusters)
    live = [cluster for cluster in clusters.values() if cluster] if reader else []
    profiles = tx.profiles([node.id for cluster in live for node in cluster.nodes])
    edits, referrers = IndexEdits(tx), set()
    residents: dict[str, list[bytes]] = {}
    targets: dict[bytes, list[bytes]] = {}
    for id, cluster in clusters.items():
        before = stored.get(id, NO_TIES)
        said = _said(reader, tx, cluster, profiles) if reader and cluster else NO_TIES
        after = replace(
            before, residence=said.residence, references=said.references, targets=said.targets
        )
        if after == before:
            continue
        tx.ties.write(id, None if after == NO_TIES else after)
        edits.move(id, index_keys(before), index_keys(after))
        if after.residence != before.residence and (after.residence.role or before.residence.role):
            addresses = [*before.residence.addresses, *after.residence.addresses]
            residents[id] = [address.key for address in addresses]
        if after.references != before.references:
            referrers.add(id)
        if after.targets != before.targets:
            changed = set(before.targets).symmetric_difference(after.targets)
            targets[id.encode()] = [index_key("refers to", each) for each in changed]
    # An address that is crowded both before and after was nobody's home, and still is not.
    addresses_of = {id.encode(): keys for id, keys in residents.items()}
    neighbours = _read_holders(tx, few_holders(tx, addresses_of, MOST_HOLDERS))
    edits.write()
    neighbours |= _read_holders(tx, few_holders(tx, addresses_of, MOST_HOLDERS))
    referrers |= _read_holders(tx, all_holders(tx, targets))
    return Affected(neighbours | residents.keys(), referrers)


def settle(tx: Transaction, affected: Affected, new_ids: NewIds) -> None:
    households = regroup(tx, affected.households, new_ids) if affected.households else {}
    relations = _resolved(tx, affected.relations)
    # A set's order differs from one process to the next, and the events' must not.
    ids = sorted(households.keys() | relations.keys(), key=id_number)
    for id, before in tx.ties.read(ids).items():
        after = before
        if id in households:
            after = replace(after, household=households[id])
        if id in relations:
            after = replace(after, relations=relations[id][0], unresolved=relations[id][1])
        if after == before:
            continue
        tx.ties.write(id, None if after == NO_TIES else after)
        tx.emit(id.encode(), events_between(id, before, after))
        for number in range(before.unresolved, after.unresolved):
            tx.unresolved.write((id, number), b"")
        for number in range(after.unresolved, before.unresolved):
            tx.unresolved.write((id, number), None)


def index_keys(ties: Ties) -> set[bytes]:
    """Those that follow from a cluster's records."""
    keys = {address.key for address in ties.residence.addresses}
    for reference in ties.references:
        keys.add(index_key("refers to", reference.target))
    for target in ties.targets:
        keys.add(index_key("has", target))
    return keys


def _said(
    reader: TieReader, tx: Transaction, cluster: StoredCluster, profiles: Mapping[bytes, Profile]
) -> Ties:
    records: list[ProfiledRecord] = []
    related: list[StoredRecord] = []
    for node in cluster.nodes:
        for member in node.members:
            records.append((profiles[node.id], member))
        # One example can stand for its equals' address, but not for their ids.
        if node.members[0].source in reader.related_sources:
            related += whole_node(tx, node).members
    if not related:
        return Ties(reader.residence(records))
    targets = [record_key(m.source, m.id).decode() for m in related if m.source in reader.targets]
    return Ties(reader.residence(records), reader.references(related), tuple(sorted(targets)))


def _read_holders(tx: Transaction, holders: Mapping[bytes, list[str]]) -> set[str]:
    """Their rows will depend on the keys that led to them."""
    return set(tx.ties.read_for(holders))


def _resolved(
    tx: Transaction, cluster_ids: Collection[str]
) -> dict[str, tuple[tuple[Relation, ...], int]]:
    """Each cluster's relations, and how many of its references name no live record."""
    rows = tx.ties.read(cluster_ids)
    askers = {
        id.encode(): [index_key("has", each.target) for each in row.references]
        for id, row in rows.items()
    }
    owners = all_holders(tx, askers)
    found = {}
    for id, row in rows.items():
        grounds: defaultdict[tuple[str, str], list[Reference]] = defaultdict(list)
        unresolved = 0
        for reference, key in zip(row.references, askers[id.encode()], strict=True):
            if key not in owners:
                unresolved += reference.count
            elif id not in owners[key]:
                grounds[reference.relation, owners[key][0]].append(reference)
        relations = [Relation(*ends, _evidence(each)) for ends, each in grounds.items()]
        found[id] = tuple(relations), unresolved
    return found


def _evidence(references: list[Reference]) -> str:
    text = f"{references[0].holder} refers to {references[0].target}"
    if further := sum(each.count for each in references) - 1:
        return f"{text}, and {further} more"
    return text
