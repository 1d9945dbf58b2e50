"""A state's records, as the upserts that were sent."""

from collections.abc import Iterable, Iterator

from stream_dq.cluster.graph import StoredCluster, members_of
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.finding import scan_clusters
from stream_dq.engine.stages.prepare import person_number
from stream_dq.records import Change
from stream_dq.store.base import Store


def stored_changes(plan: Plan, store: Store) -> Iterator[Change]:
    """Every live record, read a page at a time. It is no snapshot."""
    for page in scan_clusters(store):
        yield from changes_in(plan, page)


def changes_in(plan: Plan, clusters: Iterable[StoredCluster]) -> Iterator[Change]:
    """A joint name gives one, however many people it named."""
    splits = plan.standardizer.max_split > 1
    for cluster in clusters:
        for member in members_of(cluster.nodes):
            if not splits or person_number(member.id) == 1:
                yield plan.columns.change_of(member)
