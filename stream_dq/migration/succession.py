"""How a rebuilt state's clusters descend from those that subscribers already know."""

from collections import Counter
from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

from stream_dq.cluster.graph import Owner, StoredCluster, members_of
from stream_dq.cluster.lineage import trace_lineage
from stream_dq.cluster.owners import Provenance, count_shares
from stream_dq.engine.commit.rows import ReferenceHit
from stream_dq.events import ClericalEvent
from stream_dq.records import Problem, Ref


class PublishedResult(NamedTuple):
    """What subscribers have been told."""

    membership: dict[Ref, str]
    clusters: dict[str, StoredCluster]
    """Without their nodes and links."""
    reviews: dict[bytes, ClericalEvent]
    """By the event's key."""
    partners: dict[Ref, list[Ref]]
    """In many-to-one reference matching, the records that each one matches."""
    owners: dict[Ref, Provenance]
    """The records that are guests, or count for a retired id (see cluster/lineage.py)."""
    problems: dict[Ref, tuple[Problem, ...]]

    def provenance(self, record: Ref) -> Provenance:
        home = self.membership.get(record, "")
        return self.owners.get(record) or Provenance(home, Owner(home))


def partners(record: Ref, hits: list[ReferenceHit]) -> list[Ref]:
    return [hit.reference if hit.data == record else hit.data for hit in hits]


class Succession:
    """`rebuilt` are whole clusters. Neither their order nor their present ids make a difference."""

    def __init__(self, known: PublishedResult, rebuilt: Iterable[StoredCluster]) -> None:
        self.known = known
        self.gone = set(known.membership)
        self.arrived = 0
        found = []
        for cluster in rebuilt:
            refs = [member.ref for member in members_of(cluster.nodes)]
            came_from = Counter(map(known.provenance, refs))
            self.gone.difference_update(refs)
            self.arrived += came_from[Provenance()]
            found.append((refs[0], cluster.id, count_shares(came_from.items())))
        found.sort(key=lambda each: each[0])
        self.current_ids = [cluster_id for _, cluster_id, _ in found]
        self.lineage = trace_lineage([shares for _, _, shares in found], known.clusters)
        self.fresh = len(found) - len(self.lineage.kept)

    def final_ids(self, first_fresh: int) -> list[str]:
        numbers = count(first_fresh)
        kept = self.lineage.kept
        return [kept.get(at) or f"c{next(numbers)}" for at in range(len(self.current_ids))]
