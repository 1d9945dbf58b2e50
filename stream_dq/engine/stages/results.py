"""Names the new clusters, and writes those that changed with their golden records."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from stream_dq.cluster.graph import Graph, Node, StoredCluster, StoredLink
from stream_dq.cluster.greedy import Group
from stream_dq.cluster.lineage import Lineage, inheritances, trace_lineage
from stream_dq.cluster.owners import (
    NOBODY,
    Provenance,
    count_shares,
    provenances,
    with_owners,
    without_owners,
)
from stream_dq.engine.commit.clusters import record_in, whole_node
from stream_dq.engine.commit.meta import PUBLISHING
from stream_dq.engine.commit.ownership import ownership_events, ownership_row
from stream_dq.engine.commit.rows import NodeRow
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.clustering import Clustering
from stream_dq.engine.stages.golden import HISTORY_LENGTH, next_version, unborn
from stream_dq.engine.stages.outcomes import News, id_changes, membership_event
from stream_dq.engine.stages.placement import Placement
from stream_dq.events import Event

NewIds = Callable[[int], Iterator[str]]
_node_id = attrgetter("id")


class Written(NamedTuple):
    news: list[News]
    crossing: list[StoredLink]
    """The links that leave the clusters written."""


def write_clusters(
    plan: Plan, tx: Transaction, placement: Placement, clustering: Clustering, new_ids: NewIds
) -> Written:
    written = Written([], [])
    graph, homes, arrived = clustering.graph, clustering.homes, placement.arrived
    changed, dissolved = _set_aside_unchanged(tx, placement, clustering, written)
    shares = [count_shares(provenances(g.nodes, homes, arrived)) for g in changed]
    lineage = trace_lineage(shares, dissolved)
    fresh = new_ids(len(changed) - len(lineage.kept))
    ids = [lineage.kept.get(index) or next(fresh) for index in range(len(changed))]
    inherited = inheritances(lineage, ids)
    moved: dict[bytes, str] = {}
    is_logged = bool(tx.meta.get(PUBLISHING))
    for index, (id, group) in enumerate(zip(ids, changed, strict=True)):
        nodes = sorted(group.nodes, key=_node_id)
        if inheritance := inherited.get(index):
            nodes = with_owners(nodes, homes, arrived, inheritance.owners, graph.links)
        else:
            nodes = without_owners(nodes)
        old = dissolved.get(id) or unborn(id, tx.position)
        links, former = _links_of(graph, nodes, written), inheritance.former if inheritance else {}
        cluster, events = next_version(plan, old, nodes, links, former, *_step(lineage, ids, index))
        left_alone = len(nodes) == 1 and bool(old.history) and cluster.size == 1 < old.size
        for node in nodes:
            if (home := homes.get(node.id)) != id:
                moved[node.id] = id
            if home != id or left_alone or node.id in arrived:
                own = arrived.get(node.id, NOBODY)
                events += _tell_members(tx, cluster, node, home, own, left_alone, written)
        if is_logged:
            events += ownership_events(id, ownership_row(old), ownership_row(cluster))
        tx.clusters.write(id, cluster)
        tx.emit(id.encode(), events)
    profiles = tx.profiles(moved)
    for node_id, id in moved.items():
        tx.nodes.write(node_id, NodeRow(id, profiles[node_id]))
    for old_id, successor, events in id_changes(dissolved, lineage, inherited, ids):
        tx.emit(old_id.encode(), events)
        if successor != old_id:
            tx.retired.write(old_id, successor)
            if old_id in dissolved:
                tx.clusters.write(old_id, None)
                if is_logged and (row := ownership_row(dissolved[old_id])):
                    tx.emit(old_id.encode(), ownership_events(old_id, row, b""))
    return written


def _set_aside_unchanged(
    tx: Transaction, placement: Placement, clustering: Clustering, written: Written
) -> tuple[list[Group], dict[str, StoredCluster]]:
    """The groups whose records changed, and the stored clusters that they replace."""
    changed, dissolved = [], dict(clustering.stored)
    for group in clustering.grouping.groups():
        same = clustering.stored_as(group)
        if same is None or same.id in placement.edited:
            changed.append(group)
            continue
        del dissolved[same.id]
        if same.id in clustering.touched:
            nodes = sorted(group.nodes, key=_node_id)
            links = _links_of(clustering.graph, nodes, written)
            tx.clusters.write(same.id, replace(same, nodes=nodes, links=links))
    return changed, dissolved


def _step(lineage: Lineage, ids: Sequence[str], index: int) -> tuple[str, tuple[str, ...]]:
    """What happened to a cluster, and which other clusters had a part in it."""
    id, sources = ids[index], lineage.sources[index]
    if not sources:
        return "created", ()
    if others := tuple([old for old in sources if old != id][:HISTORY_LENGTH]):
        return "merged with" if id in sources else "split from", others
    parts = lineage.parts[id][1:HISTORY_LENGTH]
    return ("split into", tuple(ids[part] for part in parts)) if parts else ("changed", ())


def _tell_members(
    tx: Transaction,
    cluster: StoredCluster,
    node: Node,
    home: str | None,
    arrived: Mapping[str, Provenance],
    left_alone: bool,
    written: Written,
) -> list[Event]:
    """The membership events of a node's records. Those with any news are added to `written`."""
    if home != cluster.id or left_alone:
        members = whole_node(tx, node).members
    elif node.pages:
        members = [record_in(tx, node, id) for id in sorted(arrived)]
    else:
        members = [member for member in node.members if member.id in arrived]
    written.news.append(News(cluster, node, members))
    return [
        membership_event(member, cluster.id)
        for member in members
        if cluster.id != (arrived[member.id].cluster_id if member.id in arrived else home)
    ]


def _links_of(graph: Graph, nodes: list[Node], written: Written) -> list[StoredLink]:
    inside = {node.id for node in nodes}
    links = []
    for node in nodes:
        for other, link in graph.links[node.id].items():
            if other not in inside:
                written.crossing.append(link)
                links.append(link)
            elif node.id < other:
                links.append(link)
    return links
