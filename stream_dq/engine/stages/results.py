"""Names the new clusters, writes those that changed, and says what subscribers must hear."""

import time
from collections.abc import Callable, Iterator
from operator import attrgetter

from stream_dq.cluster.graph import Cluster, Link, Node, Step
from stream_dq.cluster.greedy import Group
from stream_dq.cluster.lineage import Lineage, trace_lineage
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.golden import golden_digest, golden_of
from stream_dq.engine.stages.neighbourhood import Neighbourhood
from stream_dq.engine.stages.outcomes import lineage_events, outcome_event, strongest_link
from stream_dq.engine.stages.placement import Placement
from stream_dq.events import Event, MembershipEvent, encode
from stream_dq.records import record_key
from stream_dq.store.base import pack

HISTORY_LENGTH = 20

NewIds = Callable[[int], Iterator[str]]
_node_id = attrgetter("id")
_NOBODY: dict[str, str | None] = {}


class Results:
    def __init__(
        self,
        plan: Plan,
        tx: Transaction,
        around: Neighbourhood,
        placement: Placement,
        position: int,
    ) -> None:
        self.crossing: list[Link] = []
        """The links that leave the clusters written."""
        self._plan, self._tx, self._around, self._placement = plan, tx, around, placement
        self._position, self._now = position, int(time.time())
        self._moved: dict[bytes, str] = {}

    def write(self, groups: list[Group], new_ids: NewIds) -> None:
        changed, dissolved = self._set_aside_unchanged(groups)
        overlaps = [self._overlap(group) for group in changed]
        stored = self._around.clusters
        lineage = trace_lineage(overlaps, lambda id: stored[id].age)
        fresh = new_ids(len(changed) - len(lineage.kept))
        ids = [lineage.kept.get(index) or next(fresh) for index in range(len(changed))]
        for cluster_id, group, overlap in zip(ids, changed, overlaps, strict=True):
            self._write_cluster(cluster_id, group, self._step(cluster_id, overlap, lineage, ids))
        self._write_lineage(dissolved, lineage, ids)
        self._tx.read_nodes(self._moved)
        rows, profiles = self._tx.writes["nodes"], self._tx.profiles
        for node_id, cluster_id in self._moved.items():
            rows[node_id] = pack((cluster_id, profiles[node_id]))

    def _set_aside_unchanged(self, groups: list[Group]) -> tuple[list[Group], dict[str, Cluster]]:
        """The groups whose records changed, and the stored clusters that they replace."""
        around = self._around
        changed, dissolved = [], dict(around.clusters)
        for group in groups:
            same = around.stored_as(group)
            if same is None or same.id in self._placement.edited:
                changed.append(group)
                continue
            del dissolved[same.id]
            if same.id in around.touched:
                same.links = self._links_of({node.id: node for node in same.nodes})
                self._tx.writes["clusters"][same.id.encode()] = pack(same)
        return changed, dissolved

    def _overlap(self, group: Group) -> dict[str, int]:
        """How many of the group's records were in each stored cluster."""
        overlap: dict[str, int] = {}
        for node in group.nodes:
            arrived = self._placement.arrived.get(node.id, _NOBODY)
            if stayed := len(node.members) - len(arrived):
                home = self._around.home[node.id]
                overlap[home] = overlap.get(home, 0) + stayed
            for came_from in arrived.values():
                if came_from:
                    overlap[came_from] = overlap.get(came_from, 0) + 1
        return overlap

    def _step(
        self, cluster_id: str, overlap: dict[str, int], lineage: Lineage, ids: list[str]
    ) -> tuple[str, tuple[str, ...]]:
        """What happened to a cluster, and which other clusters had a part in it."""
        if others := tuple([old for old in overlap if old != cluster_id][:HISTORY_LENGTH]):
            return "merged with" if cluster_id in overlap else "split from", others
        if not overlap:
            return "created", ()
        parts = lineage.parts[cluster_id][1:HISTORY_LENGTH]
        return ("split into", tuple(ids[part] for part in parts)) if parts else ("changed", ())

    def _write_cluster(
        self, cluster_id: str, group: Group, step: tuple[str, tuple[str, ...]]
    ) -> None:
        key = cluster_id.encode()
        nodes = sorted(group.nodes, key=_node_id)
        inside = {node.id: node for node in nodes}
        old = self._around.clusters.get(cluster_id) or Cluster("", self._position, 0, 0, [], [], [])
        links = self._links_of(inside)
        cluster = Cluster(cluster_id, old.born, old.version + 1, 0, nodes, links, old.history)
        golden = golden_of(self._plan, cluster)
        payload = encode(golden)
        cluster.golden_digest = golden_digest(payload)
        events: list[Event] = []
        if cluster.golden_digest == old.golden_digest:
            cluster.version = old.version
        else:
            events.append(("golden", key, payload))
            moment = Step(self._now, step[0], golden.size, step[1])
            cluster.history = [*old.history[1 - HISTORY_LENGTH :], moment]
        left_alone = golden.size == 1 and bool(old.history) and old.history[-1].size > 1
        for node in nodes:
            self._tell_members(cluster, node, inside, left_alone, events)
        self._tx.tie([key, *inside])
        self._tx.writes["clusters"][key] = pack(cluster)
        self._tx.events.append((key, events))

    def _tell_members(
        self,
        cluster: Cluster,
        node: Node,
        inside: dict[bytes, Node],
        left_alone: bool,
        events: list[Event],
    ) -> None:
        arrived = self._placement.arrived.get(node.id, _NOBODY)
        home = self._around.home.get(node.id)
        if home != cluster.id:
            self._moved[node.id] = cluster.id
        elif not arrived and not left_alone:
            return
        strongest = strongest_link(self._around.graph.links[node.id], inside)
        for member in node.members:
            moved = arrived.get(member.id, home) != cluster.id
            if moved or left_alone or member.id in arrived:
                key = record_key(member.source, member.id)
                if moved:
                    membership = MembershipEvent(member.source, member.id, cluster.id)
                    events.append(("membership", key, encode(membership)))
                if not self._plan.lookup:
                    events.append(outcome_event(self._plan, cluster, node, member, key, strongest))

    def _links_of(self, inside: dict[bytes, Node]) -> list[Link]:
        links = []
        for node_id in inside:
            for other, link in self._around.graph.links[node_id].items():
                if other not in inside:
                    self.crossing.append(link)
                    links.append(link)
                elif node_id < other:
                    links.append(link)
        return links

    def _write_lineage(
        self, dissolved: dict[str, Cluster], lineage: Lineage, ids: list[str]
    ) -> None:
        tx = self._tx
        for old_id in dissolved:
            parts = [ids[index] for index in lineage.parts.get(old_id, [])]
            if parts == [old_id]:
                continue
            key = old_id.encode()
            tx.events.append((key, lineage_events(old_id, parts)))
            if parts[:1] != [old_id]:
                tx.writes["clusters"][key] = None
                tx.writes["retired"][key] = pack(parts[0] if parts else None)
