"""A cluster's golden record, worked out from the records that it holds."""

from xxhash import xxh3_64_intdigest

from stream_dq.cluster.graph import Cluster, master_of, members_of
from stream_dq.cluster.roles import CHOSEN
from stream_dq.engine.plan import Plan
from stream_dq.events import GoldenEvent
from stream_dq.records import StoredRecord


def golden_of(plan: Plan, cluster: Cluster) -> GoldenEvent:
    members = members_of(cluster.nodes)
    master = master_of(cluster.nodes).members[0]
    values, origins = plan.survivor.survive(members, master, _choices(cluster), cluster.number)
    return GoldenEvent(cluster.id, cluster.version, len(members), values, origins)


def golden_digest(payload: bytes) -> int:
    """Of an encoded golden event, without the id and the version at its start."""
    return xxh3_64_intdigest(payload[payload.index(b'"size"') :])


def _choices(cluster: Cluster) -> dict[str, StoredRecord]:
    """The record last chosen for each column, with the latest choice last."""
    chosen = [
        (tag, node.members[0])
        for node in cluster.nodes
        for tag in node.members[0].tags
        if tag.role == CHOSEN
    ]
    if not chosen:
        return {}
    latest: dict[str, StoredRecord] = {}
    for tag, member in sorted(chosen, key=lambda choice: choice[0]):
        latest.pop(tag.column, None)
        latest[tag.column] = member
    return latest
