"""Writes the clusters that changed, with their golden records and their records' membership."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from stream_dq.cluster.graph import Graph, Node, StoredCluster, StoredLink, node_id
from stream_dq.cluster.owners import NOBODY, Provenance
from stream_dq.engine.commit.clusters import record_in, whole_node
from stream_dq.engine.commit.meta import PUBLISHING
from stream_dq.engine.commit.ownership import ownership_events, ownership_row
from stream_dq.engine.commit.rows import NodeRow
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.causes import cause_of
from stream_dq.engine.stages.clustering import Clustering
from stream_dq.engine.stages.golden import next_version
from stream_dq.engine.stages.naming import NewIds, name_groups
from stream_dq.engine.stages.outcomes import IdChange, News, membership_event
from stream_dq.engine.stages.placement import Placement
from stream_dq.records import StoredRecord


class Written(NamedTuple):
    news: list[News]
    crossing: list[StoredLink]
    """The links that leave the clusters written."""


def write_clusters(
    plan: Plan, tx: Transaction, placement: Placement, clustering: Clustering, new_ids: NewIds
) -> Written:
    written = Written([], [])
    graph, homes = clustering.graph, clustering.homes
    changed, dissolved = _set_aside_unchanged(tx, placement, clustering, written)
    naming = name_groups(changed, dissolved, placement, clustering, new_ids, tx.position)
    is_logged = bool(tx.meta.get(PUBLISHING))
    moved: dict[bytes, str] = {}
    for successor in naming.successors:
        old, nodes, id = successor.old, successor.nodes, successor.old.id
        links = links_of(graph, nodes, written)
        cause = cause_of(placement, nodes, (id, *successor.others))
        cluster, events = next_version(
            plan, old, nodes, links, successor.former, successor.step, successor.others, cause
        )
        cluster.retirements = successor.retirements
        is_left_alone = len(nodes) == 1 and _lost_its_last_partner(old, cluster)
        for node in nodes:
            home, arrived = homes.get(node.id), placement.arrived.get(node.id, NOBODY)
            if home != id:
                moved[node.id] = id
            if home != id or is_left_alone:
                members = whole_node(tx, node).members if node.pages else node.members
            elif arrived:
                members = _arrivals_in(tx, node, arrived)
            else:
                continue
            written.news.append(News(cluster, node, members))
            for member in members:
                was_in = arrived[member.id].cluster_id if member.id in arrived else home
                if was_in != id:
                    events.append(membership_event(member, id))
        if is_logged and successor.step != "created":
            events += ownership_events(id, ownership_row(old), ownership_row(cluster))
        tx.clusters.write(id, cluster)
        tx.emit(id.encode(), events)
    profiles = tx.profiles(moved)
    rows = map(NodeRow, moved.values(), map(profiles.__getitem__, moved))
    tx.nodes.written.update(zip(moved, rows, strict=True))
    _retire(tx, naming.id_changes, dissolved, is_logged)
    return written


def _set_aside_unchanged(
    tx: Transaction, placement: Placement, clustering: Clustering, written: Written
) -> tuple[list[list[Node]], dict[str, StoredCluster]]:
    """The groups whose records changed, and the stored clusters that they replace."""
    changed, dissolved = [], dict(clustering.stored)
    for group in clustering.grouping.groups():
        nodes = sorted(group.nodes, key=node_id)
        same = clustering.stored_as(group)
        if same is None or same.id in placement.edited:
            changed.append(nodes)
            continue
        del dissolved[same.id]
        if same.id in clustering.touched:
            links = links_of(clustering.graph, nodes, written)
            tx.clusters.write(same.id, replace(same, nodes=nodes, links=links))
    return changed, dissolved


def _lost_its_last_partner(before: StoredCluster, after: StoredCluster) -> bool:
    """Subscribers must then hear that the remaining record is a residual again."""
    return bool(before.nodes) and before.size > 1 and after.size == 1


def _arrivals_in(
    tx: Transaction, node: Node, arrived: Mapping[str, Provenance]
) -> list[StoredRecord]:
    if node.pages:
        return [record_in(tx, node, id) for id in sorted(arrived)]
    return [member for member in node.members if member.id in arrived]


def links_of(graph: Graph, nodes: list[Node], written: Written) -> list[StoredLink]:
    """Each link of these nodes, once. Those that lead elsewhere are also added to `written`."""
    inside = set(map(node_id, nodes))
    links = []
    for node in nodes:
        for other, link in graph.links[node.id].items():
            if other not in inside:
                written.crossing.append(link)
                links.append(link)
            elif node.id < other:
                links.append(link)
    return links


def _retire(
    tx: Transaction,
    changes: Sequence[IdChange],
    dissolved: Mapping[str, StoredCluster],
    is_logged: bool,
) -> None:
    for old_id, successor, events in changes:
        tx.emit(old_id.encode(), events)
        if successor == old_id:
            continue
        tx.retired.write(old_id, successor)
        if old_id in dissolved:
            tx.clusters.write(old_id, None)
            if is_logged and (row := ownership_row(dissolved[old_id])):
                tx.emit(old_id.encode(), ownership_events(old_id, row, b""))
