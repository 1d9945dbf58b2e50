"""A record's fields as the state holds them."""

from stream_dq.cluster.graph import members_of
from stream_dq.engine.engine import Engine
from stream_dq.engine.rows import decode_cluster, decode_entry, decode_node
from stream_dq.records import Ref, record_key


def stored_fields(engine: Engine, ref: Ref) -> dict[str, str]:
    """Empty if there is no such record."""
    store = engine.store
    with store.exclusive():
        (entry,) = store.read("records", [record_key(ref.source, ref.id)])
        if entry is None or (node := decode_entry(entry).node) is None:
            return {}
        cluster_id, _ = decode_node(store.read("nodes", [node])[0] or b"")
        cluster = decode_cluster(store.read("clusters", [cluster_id.encode()])[0] or b"")
    member = next(each for each in members_of(cluster.nodes) if each.ref == ref)
    return engine.plan.columns.raw_fields(ref.source, member.values, member.others)
