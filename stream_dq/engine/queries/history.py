"""A cluster's history, with the records and decisions that caused its steps."""

from collections.abc import Iterable
from datetime import UTC, datetime

from stream_dq.cluster.graph import StoredCluster, members_of
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.queries.finding import find_cluster
from stream_dq.engine.stages.causes import record_hash
from stream_dq.engine.views import HistoryEntry
from stream_dq.records import Ref

MOST_FOLLOWED = 20
"""Of the other clusters that a history names. Each costs a read."""


def history_of(cluster: StoredCluster, others: Iterable[StoredCluster] = ()) -> list[HistoryEntry]:
    """A step's record is named if it is in one of these clusters."""
    records = records_by_hash([cluster, *others])
    return [
        HistoryEntry(
            datetime.fromtimestamp(step.when, UTC),
            step.kind.replace(" ", "_"),
            step.size,
            list(step.others),
            list(step.columns),
            records.get(step.record),
            step.further_records + bool(step.record),
            step.decision or None,
            step.is_undo,
        )
        for step in cluster.history
    ]


def full_history(tx: Transaction, cluster: StoredCluster) -> list[HistoryEntry]:
    """It also names the records that are now in the clusters that this one parted from."""
    ids = [
        id for step in reversed(cluster.history) if step.kind != "merged with" for id in step.others
    ]
    others = [find_cluster(tx, id) for id in ids[:MOST_FOLLOWED]]
    return history_of(cluster, filter(None, others))


def records_by_hash(clusters: Iterable[StoredCluster]) -> dict[int, Ref]:
    members = [member for cluster in clusters for member in members_of(cluster.nodes)]
    return {record_hash(member.source, member.id): member.ref for member in members}
