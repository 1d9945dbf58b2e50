"""The match, residual and clerical events of many-to-one reference matching."""

from collections.abc import Mapping

from stream_dq.cluster.graph import Node, StoredCluster
from stream_dq.engine.commit.rows import ReferenceHit
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.stewardship.reviews import BETWEEN_CUTOFFS, HIT, HIT_AGAIN, ReviewChanges
from stream_dq.events import ClericalEvent, Duplicate, Event, MatchEvent, ResidualEvent, encode
from stream_dq.records import BIT, Ref, record_key


class LookupEvents:
    def __init__(
        self, plan: Plan, tx: Transaction, data: Mapping[bytes, tuple[StoredCluster, Node]]
    ) -> None:
        self._plan, self._tx, self._data = plan, tx, data
        self._reviews = ReviewChanges(tx)
        self._users: dict[bytes, ReferenceHit] = {}
        """A hit of this batch on each reference node."""

    def tell_data(
        self, node_id: bytes, before: list[ReferenceHit], after: list[ReferenceHit]
    ) -> None:
        was, now = (
            {hit.node: self._review(hit) for hit in hits if hit.role == "clerical"}
            for hits in (before, after)
        )
        for other in was | now:
            self._reviews.change((node_id, other), was.get(other), now.get(other))
        if node_id in self._data:
            matches = [hit for hit in after if hit.role != "clerical"]
            self._users.update({hit.node: hit for hit in matches})
            self._tell(*self._data[node_id], matches)

    def tell_reference(self, cluster: StoredCluster, node: Node) -> None:
        """For a reference record that is new, gained its first data record or lost its last."""
        hit = self._users.get(node.id)
        self._tell(cluster, node, [hit] if hit else [])

    def finish(self) -> None:
        self._reviews.finish()

    def _tell(self, cluster: StoredCluster, node: Node, hits: list[ReferenceHit]) -> None:
        event = lookup_event(self._plan, cluster.id, node.members[0].ref, hits)
        self._tx.emit(node.id, [event])

    def _review(self, hit: ReferenceHit) -> ClericalEvent:
        left, right = sorted((hit.data, hit.reference))
        pass_name = self._plan.pass_names[hit.pass_index]
        weights = self._plan.named_weights(hit.weights)
        reason = BETWEEN_CUTOFFS
        if self._plan.screens:
            reason = HIT_AGAIN if hit.was_cleared else HIT
        return ClericalEvent(left, right, "open", reason, pass_name, hit.weight / BIT, weights)


def lookup_event(plan: Plan, cluster_id: str, record: Ref, hits: list[ReferenceHit]) -> Event:
    """A data record's matches, the best first, or one of those that a reference record is in."""
    key = record_key(record.source, record.id)
    if not hits:
        return "residuals", key, encode(ResidualEvent(record.source, record.id, cluster_id))
    best, *others = hits
    event = MatchEvent(
        record.source,
        record.id,
        cluster_id,
        best.reference if record == best.data else best.data,
        plan.pass_names[best.pass_index],
        best.weight / BIT,
        plan.named_weights(best.weights),
        [Duplicate(hit.reference.source, hit.reference.id, hit.weight / BIT) for hit in others],
    )
    return "matches", key, encode(event)
