"""A cluster's golden record, worked out from its records, and the versions that it goes through."""

import time
from itertools import compress, repeat
from operator import attrgetter, ne

from msgspec import UNSET
from msgspec.structs import astuple
from xxhash import xxh3_64_intdigest, xxh32_digest

from stream_dq.cluster.graph import (
    Node,
    Retirement,
    Step,
    StoredCluster,
    StoredLink,
    id_number,
    master_of,
    members_of,
)
from stream_dq.cluster.roles import CHOSEN
from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.causes import NO_CAUSE, Cause
from stream_dq.events import Event, GoldenEvent, encode
from stream_dq.match.kinds import cluster_kind
from stream_dq.records import StoredRecord
from stream_dq.survive.validity import invalid_columns

HISTORY_LENGTH = 20

_copies, _tags, _invalid = attrgetter("copies"), attrgetter("tags"), attrgetter("invalid")


def golden_of(plan: Plan, cluster: StoredCluster) -> GoldenEvent:
    nodes = cluster.nodes
    members, master = members_of(nodes), master_of(nodes).members[0]
    size = sum(map(_copies, members))
    choices = _choices(cluster) if any(map(_tags, members)) else {}
    values, origins = plan.survivor.survive(members, master, choices, id_number(cluster.id))
    kind = cluster_kind(members)
    golden = GoldenEvent(cluster.id, cluster.version, size, values, origins, cluster_kind=kind)
    if any(map(_invalid, members)):
        flagged = invalid_columns(plan.column_names, members, (values, origins))
        golden.invalid_columns = flagged or UNSET
    return golden


def golden_digest(golden: GoldenEvent) -> int:
    return _digest(encode(golden))


def _digest(event: bytes) -> int:
    """Of all but the id and the version, which come first."""
    return xxh3_64_intdigest(event[event.index(b'"size"') :])


def unborn(cluster_id: str, position: int, retirement: Retirement | None = None) -> StoredCluster:
    """What a new cluster's first version follows. An id that returns goes on where it stopped."""
    if retirement:
        return StoredCluster(cluster_id, retirement.born, retirement.version, 0, [], [], [])
    return StoredCluster(cluster_id, position, 0, 0, [], [], [])


def next_version(
    plan: Plan,
    old: StoredCluster,
    nodes: list[Node],
    links: list[StoredLink],
    former: dict[str, str],
    kind: str,
    others: tuple[str, ...] = (),
    cause: Cause = NO_CAUSE,
) -> tuple[StoredCluster, list[Event]]:
    """`old` with new contents. If its golden record differs: a version, a step and an event."""
    cluster = StoredCluster(old.id, old.born, old.version + 1, 0, nodes, links, old.history, former)
    golden = golden_of(plan, cluster)
    event = encode(golden)
    cluster.golden_digest = _digest(event)
    if len(nodes) > 1:
        cluster.value_hashes = _value_hashes(plan, golden)
    if cluster.golden_digest == old.golden_digest:
        cluster.version = old.version
        cluster.last_edit = cause.record or old.last_edit
        return cluster, []
    columns = _changed_columns(plan, old, cluster, golden) if old.nodes else ()
    step = Step(int(time.time()), kind, golden.size, others, columns, *astuple(cause))
    cluster.history = [*old.history[1 - HISTORY_LENGTH :], step]
    return cluster, [("golden", old.id.encode(), event)]


def _value_hashes(plan: Plan, golden: GoldenEvent) -> bytes:
    values = map(golden.values.get, plan.survivor.columns, repeat(""))
    return b"".join(map(xxh32_digest, map(str.encode, values)))


def _changed_columns(
    plan: Plan, old: StoredCluster, new: StoredCluster, golden: GoldenEvent
) -> tuple[str, ...]:
    """Most clusters are one node, whose values cost less to work out again than to store."""
    before = old.value_hashes or _value_hashes(plan, golden_of(plan, old))
    after = new.value_hashes or _value_hashes(plan, golden)
    differ = map(ne, memoryview(before).cast("I"), memoryview(after).cast("I"))
    return tuple(compress(plan.survivor.columns, differ))


def _choices(cluster: StoredCluster) -> dict[str, StoredRecord]:
    """The record last chosen for each column, with the latest choice last."""
    chosen = [
        (tag, node.members[0])
        for node in cluster.nodes
        for tag in node.members[0].tags
        if tag.role == CHOSEN
    ]
    latest: dict[str, StoredRecord] = {}
    for tag, member in sorted(chosen, key=lambda choice: choice[0]):
        latest.pop(tag.column, None)
        latest[tag.column] = member
    return latest
