"""Turning what is stored into answers: records, clusters and searches."""

from collections.abc import Iterator, Mapping
from itertools import islice

from xxhash import xxh3_64_hexdigest

from stream_dq.cluster import graph
from stream_dq.cluster.graph import master_of, members_of
from stream_dq.engine import views
from stream_dq.engine.commit.clusters import find_nodes, records_from
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import VERDICTS, Plan
from stream_dq.engine.queries.history import history_of
from stream_dq.engine.stages.blocks import candidates_of
from stream_dq.engine.stages.common import compared_profiles
from stream_dq.engine.stages.golden import golden_of
from stream_dq.engine.stages.limits import check_record
from stream_dq.engine.stages.prepare import PreparedRecord, locate, standardized
from stream_dq.records import BIT, StoredRecord, readable
from stream_dq.store.base import pack

_PROBE = b"probe"


def record_view(plan: Plan, cluster_id: str, member: StoredRecord) -> views.Record:
    columns = plan.column_names
    return views.Record(
        member.source,
        member.id,
        cluster_id,
        plan.columns.raw_fields(member.source, member.values, member.others),
        dict(zip(columns, map(readable, member.shown), strict=True)),
        [column for bit, column in enumerate(columns) if member.invalid >> bit & 1],
        list(member.problems),
    )


def cluster_view(plan: Plan, cluster: graph.StoredCluster) -> views.Cluster:
    golden = golden_of(plan, cluster)
    return views.Cluster(
        cluster.id,
        cluster.version,
        revision_of(cluster),
        golden.size,
        golden.values,
        golden.origins,
        master_of(cluster.nodes).members[0].ref,
        [record_view(plan, cluster.id, member) for member in members_of(cluster.nodes)],
        [link_view(plan, *each) for each in inner_links(cluster)],
        history_of(cluster),
        golden.cluster_kind,
        golden.invalid_columns or [],
    )


def revision_of(cluster: graph.StoredCluster) -> str:
    """Only the digest must still hold. The version tells which steps of its history came later."""
    return f"{cluster.version}-{records_digest(cluster)}"


def records_digest(cluster: graph.StoredCluster) -> str:
    members = members_of(cluster.nodes)
    return xxh3_64_hexdigest(pack([(each.source, each.id, each.values) for each in members]))


def inner_links(
    cluster: graph.StoredCluster,
) -> Iterator[tuple[StoredRecord, StoredRecord, graph.StoredLink | graph.Node]]:
    """A node's first record stands for it, and its others are linked to that one."""
    first = {node.id: node.members[0] for node in cluster.nodes}
    for link in cluster.links:
        if link.left in first and link.right in first:
            yield first[link.left], first[link.right], link
    for node in cluster.nodes:
        for member in node.members[1:]:
            yield node.members[0], member, node


def link_view(
    plan: Plan, left: StoredRecord, right: StoredRecord, link: graph.StoredLink | graph.Node
) -> views.Link:
    return views.Link(
        left.ref,
        right.ref,
        plan.pass_names[link.pass_index],
        link.weight / BIT,
        plan.named_weights(link.weights),
        "match" if isinstance(link, graph.Node) or link.is_match else "clerical",
    )


def search(
    plan: Plan, tx: Transaction, source: str, fields: Mapping[str, str], limit: int
) -> list[views.Match]:
    """The stored records that this one would be linked to, the strongest first."""
    check_record(source, "?", fields)
    probe = standardized(
        plan, PreparedRecord(b"", "", 0), source, *plan.columns.read(source, fields)
    )
    locate(plan, [probe])
    slot = (plan.matcher.order(probe.profile), probe.content)
    found = list(candidates_of(tx, [(slot, probe.blocking_keys)])[0])
    if not found:
        return []
    tx.add_profile(_PROBE, probe.profile)
    scores = plan.score(compared_profiles(plan, tx, [_PROBE, *found]), [(_PROBE, n) for n in found])
    rows = [row for row in range(len(found)) if scores.verdict[row]]
    rows.sort(key=lambda row: (-scores.verdict[row].item(), -scores.weight[row], found[row]))
    nodes = find_nodes(tx, [found[row] for row in rows[:limit]])
    packed = plan.pack_weights(scores.weights)
    matches = [
        views.Match(
            member.source,
            member.id,
            cluster.id,
            plan.pass_names[scores.pass_index[row]],
            scores.weight[row].item() / BIT,
            plan.named_weights(packed[row]),
            VERDICTS[scores.verdict[row]],
        )
        for row, (cluster, node) in zip(rows, nodes.values(), strict=False)
        for member in islice(records_from(tx, node), limit)
    ]
    return matches[:limit]
