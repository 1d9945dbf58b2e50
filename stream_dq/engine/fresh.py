"""Decides records that meet an empty state, for a result that is written out and not kept.

There is then nothing to replace, rename or remember, so the stages that keep a state's books are
left out. Those that decide the result are the ones that `batch.py` calls.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, combinations
from operator import attrgetter

from stream_dq.cluster.graph import Node, StoredCluster, node_id
from stream_dq.engine.commit.rows import NodeRow
from stream_dq.engine.commit.transaction import NO_UNIT, Transaction
from stream_dq.engine.plan import Pair, Plan
from stream_dq.engine.stages.blocks import nodes_by_key
from stream_dq.engine.stages.clustering import Clustering, cluster_new_nodes
from stream_dq.engine.stages.golden import golden_of
from stream_dq.engine.stages.linking import score_links
from stream_dq.engine.stages.outcomes import News, membership_event, tell_outcomes
from stream_dq.engine.stages.placement import empty_node
from stream_dq.engine.stages.prepare import PreparedRecord
from stream_dq.engine.stages.results import Written, links_of
from stream_dq.engine.stewardship.reviews import update_reviews
from stream_dq.engine.stopwatch import Stopwatch
from stream_dq.events import Event, encode

Blocks = Mapping[bytes, list[bytes]]


def decide_fresh(
    plan: Plan,
    tx: Transaction,
    records: Sequence[PreparedRecord],
    ids: Iterator[str],
    stopwatch: Stopwatch,
) -> bool:
    """False, with nothing done, if the records need `decide_batch` after all."""
    if plan.lookup or plan.ties or not _are_inserts(plan, records):
        return False
    examples = {record.node_id(()): record for record in records}
    blocks = nodes_by_key({id: each.blocking_keys for id, each in examples.items()})
    if _has_crowd(plan, blocks, examples):
        return False
    nodes = _nodes(records, examples)
    for id, example in examples.items():
        tx.add_profile(id, example.profile)
    tx.blocks.written.update(blocks)
    tx.count(NO_UNIT, "inserted", len(records))
    stopwatch.lap("place")

    pairs = dict.fromkeys(_pairs(blocks), 1)
    stopwatch.lap("block")

    links = score_links(plan, tx, pairs, rescored=frozenset())
    stopwatch.lap("score")

    clustering = cluster_new_nodes(plan, tx, nodes, links)
    stopwatch.lap("cluster")

    written = _write_clusters(plan, tx, clustering, ids)
    tell_outcomes(plan, tx, written.news, clustering.graph)
    update_reviews(plan, tx, clustering, written.crossing)
    stopwatch.lap("survive")
    return True


def _are_inserts(plan: Plan, records: Sequence[PreparedRecord]) -> bool:
    """No record is deleted or replaced, and each is a row of its own."""
    if plan.standardizer.max_split > 1 or not all(map(attrgetter("member"), records)):
        return False
    return len({record.key for record in records}) == len(records)


def _has_crowd(plan: Plan, blocks: Blocks, examples: Mapping[bytes, PreparedRecord]) -> bool:
    """Whether a block overflows, or so many nodes hold a watched value that it may be common."""
    largest = max(map(len, blocks.values()), default=0)
    if largest > plan.spec.match.max_block:
        return True
    if plan.watched.needs_own_keys:
        holders = nodes_by_key({id: each.watched_keys for id, each in examples.items()})
        largest = max([largest, *map(len, holders.values())])
    return bool(plan.watched.fields) and largest > plan.watched.limit


def _nodes(
    records: Sequence[PreparedRecord], examples: Mapping[bytes, PreparedRecord]
) -> dict[bytes, Node]:
    nodes = {id: empty_node(id, example) for id, example in examples.items()}
    for record in sorted(records, key=attrgetter("id")):
        if record.member:
            nodes[record.node_id(())].members.append(record.member)
    return nodes


def _pairs(blocks: Blocks) -> Iterator[Pair]:
    shared = [sorted(block) for block in blocks.values() if len(block) > 1]
    return chain.from_iterable([combinations(block, 2) for block in shared])


def _write_clusters(
    plan: Plan, tx: Transaction, clustering: Clustering, ids: Iterator[str]
) -> Written:
    written, events = Written([], []), list[Event]()
    profiles = tx.profiles(clustering.graph.nodes)
    for group, id in zip(clustering.grouping.groups(), ids, strict=False):
        nodes = sorted(group.nodes, key=node_id)
        links = links_of(clustering.graph, nodes, written)
        cluster = StoredCluster(
            id, born=0, version=1, golden_digest=0, nodes=nodes, links=links, history=[]
        )
        tx.clusters.write(id, cluster)
        events.append(("golden", id.encode(), encode(golden_of(plan, cluster))))
        for node in nodes:
            tx.nodes.write(node.id, NodeRow(id, profiles[node.id]))
            written.news.append(News(cluster, node, node.members))
            for member in node.members:
                events.append(membership_event(member, id))
    tx.emit(NO_UNIT, events)
    return written
