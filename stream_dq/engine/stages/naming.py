"""Gives each changed group its cluster id, and says what became of the old ids.

Nearly every group is new, or is one stored cluster with further records. Only the others, where
records moved or clusters met, need the reckoning of cluster/lineage.py.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from stream_dq.cluster.graph import Node, Retirement, StoredCluster, node_id
from stream_dq.cluster.lineage import Lineage, inheritances, trace_lineage
from stream_dq.cluster.owners import count_shares, provenances, with_owners, without_owners
from stream_dq.engine.stages.clustering import Clustering
from stream_dq.engine.stages.golden import HISTORY_LENGTH, unborn
from stream_dq.engine.stages.outcomes import IdChange, id_changes
from stream_dq.engine.stages.placement import Placement

NewIds = Callable[[int], Iterator[str]]


class Successor(Struct, gc=False):
    """The next contents of a cluster id."""

    old: StoredCluster
    """Empty if the id is fresh, or returns."""
    nodes: list[Node]
    step: str
    """What happened, for its history."""
    others: tuple[str, ...] = ()
    """The other clusters that had a part in that."""
    former: dict[str, str] = {}
    retirements: dict[str, Retirement] = {}


class Naming(NamedTuple):
    successors: list[Successor]
    id_changes: list[IdChange]


def name_groups(
    groups: Sequence[list[Node]],
    dissolved: Mapping[str, StoredCluster],
    placement: Placement,
    clustering: Clustering,
    new_ids: NewIds,
    position: int,
) -> Naming:
    """`groups` take the place of the `dissolved` clusters. Their nodes are sorted by id."""
    homes, others = clustering.homes, dict(dissolved)
    successors, created, mixed = [], [], []
    for nodes in groups:
        ids = list(map(node_id, nodes))
        came_from = list(filter(None, map(homes.get, ids)))
        if not placement.moved_into.isdisjoint(ids):
            mixed.append(nodes)
        elif not came_from:
            created.append(nodes)
        elif _only_grew(dissolved[came_from[0]], came_from, placement):
            successors.append(Successor(others.pop(came_from[0]), nodes, "changed"))
        else:
            mixed.append(nodes)
    for nodes, id in zip(created, new_ids(len(created)), strict=False):
        successors.append(Successor(unborn(id, position), nodes, "created"))
    if not (mixed or others):
        return Naming(successors, [])
    traced = _trace(mixed, others, placement, clustering, new_ids, position)
    return Naming(successors + traced.successors, traced.id_changes)


def _only_grew(old: StoredCluster, came_from: list[str], placement: Placement) -> bool:
    """Whether a group's stored nodes are just those of `old`, whose records all own its id."""
    if not len(old.nodes) == len(came_from) == came_from.count(old.id):
        return False
    if old.former or old.retirements or old.id in placement.moved_out_of:
        return False
    return not any(node.owner or node.other_owners for node in old.nodes)


def _trace(
    groups: Sequence[list[Node]],
    dissolved: Mapping[str, StoredCluster],
    placement: Placement,
    clustering: Clustering,
    new_ids: NewIds,
    position: int,
) -> Naming:
    homes, arrived, links = clustering.homes, placement.arrived, clustering.graph.links
    shares = [count_shares(provenances(nodes, homes, arrived)) for nodes in groups]
    lineage = trace_lineage(shares, dissolved)
    fresh = new_ids(len(groups) - len(lineage.kept))
    ids = [lineage.kept.get(index) or next(fresh) for index in range(len(groups))]
    inherited = inheritances(lineage, ids)
    successors = []
    for index, (id, nodes) in enumerate(zip(ids, groups, strict=True)):
        old = dissolved.get(id) or unborn(id, position, lineage.returned.get(id))
        step, others = _step(lineage, ids, index)
        if inheritance := inherited.get(index):
            owned = with_owners(nodes, homes, arrived, inheritance.owners, links)
            former, retirements = inheritance.former, inheritance.retirements
            successors.append(Successor(old, owned, step, others, former, retirements))
        else:
            successors.append(Successor(old, without_owners(nodes), step, others))
    return Naming(successors, list(id_changes(dissolved, lineage, inherited, ids)))


def _step(lineage: Lineage, ids: Sequence[str], index: int) -> tuple[str, tuple[str, ...]]:
    id, sources = ids[index], lineage.sources[index]
    if not sources:
        return "created", ()
    others = [old for old in sources if old != id]
    divided = [old for old in others if len(lineage.parts[old]) > 1]
    if divided and id not in sources:
        return "split from", tuple(divided[:HISTORY_LENGTH])
    if others:
        return "merged with", tuple(others[:HISTORY_LENGTH])
    parts = lineage.parts[id][1:HISTORY_LENGTH]
    if parts:
        return "split into", tuple(ids[part] for part in parts)
    return "changed", ()
