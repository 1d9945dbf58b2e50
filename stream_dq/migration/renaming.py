"""Gives newly built clusters their ids and versions, and words what subscribers must be told."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from stream_dq.cluster.graph import Graph, Node, StoredCluster
from stream_dq.cluster.lineage import inheritances
from stream_dq.cluster.owners import Provenance, with_owners, without_owners
from stream_dq.engine.commit.clusters import whole_node
from stream_dq.engine.commit.rows import RETIRED, Announcement, NodeRow, ReferenceHit
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.quality.problems import quality_event
from stream_dq.engine.reference.events import lookup_event
from stream_dq.engine.stages.golden import next_version, unborn
from stream_dq.engine.stages.outcomes import News, id_changes, membership_event, outcome_events
from stream_dq.events import Event
from stream_dq.migration.succession import Succession, partners
from stream_dq.records import Ref, record_key


class Renamer:
    """`hits` are the new state's, and `position` is when clusters with fresh ids are born."""

    def __init__(
        self,
        plan: Plan,
        succession: Succession,
        first_fresh: int,
        hits: Mapping[Ref, list[ReferenceHit]],
        position: int,
    ) -> None:
        self._plan, self._succession, self._known = plan, succession, succession.known
        self._hits, self._position = hits, position
        self.final_ids = succession.final_ids(first_fresh)
        self._inherited = inheritances(succession.lineage, self.final_ids)

    def renamed(
        self, tx: Transaction, built: StoredCluster, index: int
    ) -> tuple[StoredCluster, list[Event]]:
        final_id, graph = self.final_ids[index], Graph()
        graph.add_cluster(built)
        whole = [whole_node(tx, node) for node in built.nodes]
        nodes, former, retirements = without_owners(built.nodes), {}, {}
        if inheritance := self._inherited.get(index):
            former, retirements = inheritance.former, inheritance.retirements
            arrived = {node.id: self._provenances(node) for node in whole}
            nodes = with_owners(nodes, {}, arrived, inheritance.owners, graph.links)
        retirement = self._succession.lineage.returned.get(final_id)
        old = self._known.clusters.get(final_id) or unborn(final_id, self._position, retirement)
        events: list[Event] = []
        # Equal under another id, the golden record has no column that follows from its id.
        if built.golden_digest == old.golden_digest:
            cluster = replace(old, nodes=nodes, links=built.links, former=former)
            cluster.value_hashes = built.value_hashes
        else:
            cluster, events = next_version(self._plan, old, nodes, built.links, former, "rebuilt")
        cluster.retirements = retirements
        for node in whole:
            events += self._member_events(tx, cluster, node, graph)
        return cluster, events

    def departures(self) -> Announcement:
        """What is published after the clusters: the records that are gone, and the retired ids."""
        succession, retired = self._succession, {}
        events: list[Event] = [
            (topic, record_key(ref.source, ref.id), None)
            for ref in sorted(succession.gone)
            for topic in ("membership", "changelog")
        ]
        for ref in sorted(succession.gone & self._known.problems.keys()):
            events.append(quality_event(ref, ()))
        old_ids = sorted(self._known.clusters)
        for change in id_changes(old_ids, succession.lineage, self._inherited, self.final_ids):
            events += change.events
            if change.successor != change.old_id:
                retired[change.old_id.encode()] = RETIRED.encode(change.successor)
        return Announcement(events, retired)

    def _provenances(self, node: Node) -> dict[str, Provenance]:
        return {each.id: self._known.provenance(each.ref) for each in node.members}

    def _member_events(
        self, tx: Transaction, cluster: StoredCluster, node: Node, graph: Graph
    ) -> Iterator[Event]:
        plan, known = self._plan, self._known
        moved = [each for each in node.members if known.membership.get(each.ref) != cluster.id]
        yield from (membership_event(member, cluster.id) for member in moved)
        for member in node.members:
            if member.problems != known.problems.get(member.ref, ()):
                yield quality_event(member.ref, member.problems)
        if plan.lookup:
            hits = self._hits.get(ref := node.members[0].ref, [])
            if moved or _differ(ref, hits, known.partners.get(ref, [])):
                yield lookup_event(plan, cluster.id, ref, hits)
        elif moved:
            yield from outcome_events(plan, tx, News(cluster, node, moved), graph, graph.nodes)


def write_renamed(tx: Transaction, renamed: Iterable[tuple[str, StoredCluster]]) -> None:
    """Each comes after the id that it is stored under, which another may be taking."""
    clusters = dict(renamed)
    moved = {n.id: each.id for id, each in clusters.items() if id != each.id for n in each.nodes}
    profiles = tx.profiles(moved)
    # Reading them tells the table which pages go with the rows that are replaced.
    tx.clusters.read([*clusters, *(cluster.id for cluster in clusters.values())])
    for id in clusters:
        tx.clusters.write(id, None)
    for cluster in clusters.values():
        tx.clusters.write(cluster.id, cluster)
    for node_id, id in moved.items():
        tx.nodes.write(node_id, NodeRow(id, profiles[node_id]))


def _differ(record: Ref, hits: list[ReferenceHit], told: list[Ref]) -> bool:
    """A reference record's event names any one of its data records, so only having one counts."""
    return not told if hits and hits[0].reference == record else partners(record, hits) != told
