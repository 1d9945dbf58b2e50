"""What a cluster's page shows of its household, its relations and a path to another cluster."""

from typing import NamedTuple

from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.related import (
    MOST_REFERRERS,
    REFERRERS,
    STEPS,
    Connection,
    ShortestPath,
    related,
    shortest_path,
)
from stream_dq.engine.stages.golden import golden_of
from stream_dq.web.search.ids import cluster_by_id


class Connections(NamedTuple):
    household_id: str
    by_cluster: list[tuple[str, list[Connection]]]
    path_to: str
    path: ShortestPath | None
    """None unless `path_to` names a cluster."""
    goldens: dict[str, dict[str, str]]
    """Of the clusters that are shown, for their titles."""
    steps: int = STEPS


def connections_of(
    plan: Plan, tx: Transaction, cluster_id: str, path_to: str, listed: int
) -> Connections:
    found = related(plan, tx, cluster_id, min(listed + REFERRERS, MOST_REFERRERS))
    by_cluster: dict[str, list[Connection]] = {}
    for connection in found.connections:
        own = by_cluster.setdefault(connection.cluster_id, [])
        # That a household shares its address goes without saying.
        if not (own and own[0].kind == "household" and own[0].evidence == connection.evidence):
            own.append(connection)
    path = None
    if end := cluster_by_id(tx, path_to):
        path = shortest_path(plan, tx, cluster_id, end.id)
    shown = [*list(by_cluster)[:listed], *(path.cluster_ids if path else ())]
    goldens = {id: golden_of(plan, each).values for id, each in tx.clusters.read(shown).items()}
    return Connections(found.household_id, list(by_cluster.items()), path_to, path, goldens)
