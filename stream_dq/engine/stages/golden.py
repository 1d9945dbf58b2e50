"""A cluster's golden record, worked out from its records, and the versions that it goes through."""

import time

from xxhash import xxh3_64_intdigest

from stream_dq.cluster.graph import Node, Step, StoredCluster, StoredLink, master_of, members_of
from stream_dq.cluster.roles import CHOSEN
from stream_dq.engine.plan import Plan
from stream_dq.events import Event, GoldenEvent, encode
from stream_dq.match.kinds import cluster_kind
from stream_dq.records import StoredRecord

HISTORY_LENGTH = 20


def golden_of(plan: Plan, cluster: StoredCluster) -> GoldenEvent:
    members = members_of(cluster.nodes)
    master = master_of(cluster.nodes).members[0]
    values, origins = plan.survivor.survive(members, master, _choices(cluster), cluster.number)
    return GoldenEvent(
        cluster.id,
        cluster.version,
        cluster.size,
        values,
        origins,
        cluster_kind=cluster_kind(members),
    )


def golden_digest(golden: GoldenEvent) -> int:
    """Of all but the id and the version."""
    content = {
        "size": golden.size,
        "values": golden.values,
        "origins": golden.origins,
        "schema_version": golden.schema_version,
        "cluster_kind": golden.cluster_kind,
    }
    return xxh3_64_intdigest(encode(content))


def unborn(cluster_id: str, position: int) -> StoredCluster:
    """What a new cluster's first version follows."""
    return StoredCluster(cluster_id, position, 0, 0, [], [], [])


def next_version(
    plan: Plan,
    old: StoredCluster,
    nodes: list[Node],
    links: list[StoredLink],
    former: dict[str, str],
    kind: str,
    others: tuple[str, ...] = (),
) -> tuple[StoredCluster, list[Event]]:
    """`old` with new contents. If its golden record differs: a version, a step and an event."""
    cluster = StoredCluster(old.id, old.born, old.version, 0, nodes, links, old.history, former)
    golden = golden_of(plan, cluster)
    cluster.golden_digest = golden_digest(golden)
    if cluster.golden_digest == old.golden_digest:
        return cluster, []
    cluster.version = golden.version = old.version + 1
    step = Step(int(time.time()), kind, golden.size, others)
    cluster.history = [*old.history[1 - HISTORY_LENGTH :], step]
    return cluster, [("golden", old.id.encode(), encode(golden))]


def _choices(cluster: StoredCluster) -> dict[str, StoredRecord]:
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
