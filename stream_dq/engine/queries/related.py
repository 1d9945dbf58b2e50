"""The clusters that one is connected to, and the shortest path between two."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from stream_dq.cluster.graph import StoredCluster, id_number
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.finding import find_cluster
from stream_dq.engine.queries.sharing import addresses_of, shared_values
from stream_dq.engine.relating.homes import MOST_HOLDERS
from stream_dq.engine.relating.households import heir_keys, household_keys
from stream_dq.engine.relating.index import some_holders
from stream_dq.engine.relating.ties import KEY_BYTES, NO_TIES, Ties, index_key
from stream_dq.errors import InputError

REFERRERS = 100
MOST_REFERRERS = 10_000
STEPS = 4
MOST_STEPS = 8
MOST_VISITED = 500
"""A search for a path asks so many clusters for their connections, at some ten reads each."""

ConnectionKind = Literal["household", "refers_to", "referred_to_by", "shares"]
_OPPOSITE: dict[ConnectionKind, ConnectionKind] = {
    "refers_to": "referred_to_by",
    "referred_to_by": "refers_to",
}


class Connection(Struct, frozen=True):
    """What leads from one cluster to another."""

    cluster_id: str
    """The one that it leads to."""
    kind: ConnectionKind
    name: str
    """The household's id, the relation's column, or "address", "phone" or "email"."""
    evidence: str
    """The standardized value that the two share, or the records of a relation."""


class Related(Struct, frozen=True):
    """A cluster's household, its relations in both directions, and who shares its values."""

    cluster_id: str
    household_id: str
    """Empty for a firm, and if the spec has no households."""
    connections: list[Connection]
    is_complete: bool
    """False if more clusters refer to this one than the limit."""


class Household(Struct, frozen=True):
    """The people who have one home."""

    household_id: str
    cluster_ids: list[str]


class ShortestPath(Struct, frozen=True):
    """The fewest connections that lead from one cluster to another."""

    cluster_ids: list[str]
    """From the first to the last. Empty if no path was found."""
    steps: list[Connection]
    is_complete: bool
    """False if the search left some clusters out, so that it may have missed a shorter path."""


def find_household(tx: Transaction, household_id: str) -> Household | None:
    """A retired id gives the household that the first of its living heirs is in now."""
    household_id = household_id.lower().encode(errors="replace").decode()
    # A recovered state may still have heirs of a live id, from commits that were never published.
    if found := _live_household(tx, household_id):
        return found
    keys = heir_keys(household_id)
    heirs = tx.retired.read(keys)
    for key in keys:
        heir = find_cluster(tx, heirs.get(key, ""))
        if heir and (present := (tx.ties.get(heir.id) or NO_TIES).household):
            return _live_household(tx, present.id)
    return None


def _live_household(tx: Transaction, household_id: str) -> Household | None:
    members, _ = some_holders(tx, [index_key("household", household_id)], MOST_HOLDERS)
    return Household(household_id, sorted(members, key=id_number)) if members else None


def related(plan: Plan, tx: Transaction, cluster_id: str, limit: int = REFERRERS) -> Related:
    """`limit` is for the clusters that refer to this one. All else is bounded by itself."""
    if not 1 <= limit <= MOST_REFERRERS:
        raise InputError(f"the limit must be from 1 to {MOST_REFERRERS:,}.")
    return _related(plan, tx, _require(tx, cluster_id), limit)


def _related(plan: Plan, tx: Transaction, cluster: StoredCluster, limit: int) -> Related:
    ties = (tx.ties.get(cluster.id) if plan.ties else None) or NO_TIES
    connections = list(_housemates(plan, tx, cluster, ties))
    for relation in ties.relations:
        connections.append(
            Connection(relation.right_id, "refers_to", relation.name, relation.evidence)
        )
    keys = [index_key("refers to", target) for target in ties.targets]
    referrers, is_complete = some_holders(tx, keys, limit)
    for id, row in tx.ties.read(sorted(referrers, key=id_number)).items():
        for relation in row.relations:
            if relation.right_id == cluster.id:
                connections.append(
                    Connection(id, "referred_to_by", relation.name, relation.evidence)
                )
    for type, value, cluster_ids in shared_values(plan, tx, cluster):
        connections += [Connection(id, "shares", type, value) for id in cluster_ids]
    household_id = ties.household.id if ties.household else ""
    return Related(cluster.id, household_id, connections, is_complete)


def shortest_path(
    plan: Plan, tx: Transaction, start: str, end: str, max_steps: int = STEPS
) -> ShortestPath:
    """It searches from both ends, so two contacts meet at their account, however large it is."""
    if not 1 <= max_steps <= MOST_STEPS:
        raise InputError(f"max_steps must be from 1 to {MOST_STEPS}.")
    start, end = _require(tx, start).id, _require(tx, end).id
    if start == end:
        return ShortestPath([start], [], True)
    forward, backward = _Search(start), _Search(end)
    visited, is_complete = 0, True
    for _ in range(max_steps):
        side, other = sorted([forward, backward], key=_Search.cost)
        frontier, side.frontier = side.frontier, []
        for cluster in tx.clusters.read(frontier[: MOST_VISITED - visited + 1]).values():
            if (visited := visited + 1) > MOST_VISITED:
                return ShortestPath([], [], False)
            found = _related(plan, tx, cluster, REFERRERS)
            is_complete &= found.is_complete
            for id in side.reach(cluster.id, found.connections):
                if id in other.came_by:
                    steps = [*forward.steps_to(id), *backward.steps_from(id)]
                    return ShortestPath([start, *(s.cluster_id for s in steps)], steps, is_complete)
    return ShortestPath([], [], is_complete)


class _Search:
    """Breadth first, from one end."""

    def __init__(self, origin: str) -> None:
        self.frontier = [origin]
        self.came_by: dict[str, tuple[str, Connection] | None] = {origin: None}
        """Each cluster that was reached, with the one before it and what led from there."""

    def cost(self) -> tuple[int, int]:
        return len(self.frontier), len(self.came_by)

    def reach(self, cluster_id: str, connections: list[Connection]) -> Iterator[str]:
        for connection in connections:
            if connection.cluster_id not in self.came_by:
                self.came_by[connection.cluster_id] = cluster_id, connection
                self.frontier.append(connection.cluster_id)
                yield connection.cluster_id

    def steps_to(self, cluster_id: str) -> list[Connection]:
        return [connection for _, connection in self._way_back(cluster_id)][::-1]

    def steps_from(self, cluster_id: str) -> Iterator[Connection]:
        for previous, connection in self._way_back(cluster_id):
            kind = _OPPOSITE.get(connection.kind, connection.kind)
            yield replace(connection, cluster_id=previous, kind=kind)

    def _way_back(self, cluster_id: str) -> Iterator[tuple[str, Connection]]:
        while step := self.came_by[cluster_id]:
            yield step
            cluster_id = step[0]


def _require(tx: Transaction, cluster_id: str) -> StoredCluster:
    """A retired id stands for its successor."""
    if cluster := find_cluster(tx, cluster_id):
        return cluster
    raise InputError(f"there is no cluster {cluster_id!r}, or all its records were deleted.")


def _housemates(
    plan: Plan, tx: Transaction, cluster: StoredCluster, ties: Ties
) -> Iterator[Connection]:
    if not (plan.ties and ties.household):
        return
    members, _ = some_holders(tx, household_keys(ties.household), REFERRERS)
    home = addresses_of(plan.ties, tx, cluster).get(ties.household.home[:KEY_BYTES], "")
    for id in sorted(set(members) - {cluster.id}, key=id_number):
        yield Connection(id, "household", ties.household.id, home)
