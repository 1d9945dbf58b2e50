"""A writer reads one cluster before another's commit, and its neighbour afterwards."""

from msgspec.structs import replace

from stream_dq.engine.commit.rows import NodeRow
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import Engine
from stream_dq.records import Change
from tests.engine.worlds import make_spec, person


def test_nothing_commits_of_a_cluster_whose_id_the_batch_then_retires():
    """It does both if it has read the id as live, and then the cluster that it was merged into."""
    with Engine.open(make_spec(), None) as engine:
        for first, last in [("Ann", "Harlan"), ("Dora", "Quist")]:
            engine.apply([Change("a", first, person(first, last))])
        tx = Transaction(engine.store)
        stale, other = tx.clusters.read(["c1", "c2"]).values()
        (node,) = other.nodes
        tx.clusters.write("c1", replace(stale, nodes=[node]))
        tx.nodes.write(node.id, NodeRow("c1", tx.profiles([node.id])[node.id]))
        tx.clusters.write("c2", None)
        tx.clusters.write("c1", None)

        left = tx.effects().without(tx.units().around([b"c1"]))

    assert left.writes == {"clusters": {}, "nodes": {}}
