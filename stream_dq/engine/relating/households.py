"""Groups people by their homes, and passes household ids on as clusters' are passed on.

In a split an id goes with most of the people who first had it. In a merge the id that most of the
people have, or first had, is kept. An id that is not kept is never used again. It lists its people,
and leads to the household of the first who still has one, with no more to write when that changes.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from stream_dq.cluster.graph import id_number
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.relating.homes import (
    MOST_HOLDERS,
    NO_HOME,
    Dwelling,
    dwelling_of,
    dwellings_at,
)
from stream_dq.engine.relating.index import IndexEdits, all_holders, few_holders
from stream_dq.engine.relating.ties import NO_TIES, Household, index_key

NewIds = Callable[[int], Iterator[str]]


class _Group(NamedTuple):
    home: bytes
    before: dict[str, Household | None]
    """Its people, each with the household that they were in."""


def household_number(household_id: str) -> int:
    return int(household_id.removeprefix("h"))


def regroup(
    tx: Transaction, cluster_ids: Collection[str], new_ids: NewIds
) -> dict[str, Household | None]:
    """The households of those of these clusters that have moved, and of all whom that affects."""
    homes = _Homes(tx)
    homes.choose(cluster_ids)
    involved = _with_housemates(tx, homes, {id for id in cluster_ids if homes.has_moved(id)})
    groups: dict[bytes | str, _Group] = {}
    found: dict[str, Household | None] = {}
    for id in sorted(involved, key=id_number):
        if (home := homes.chosen[id]) is None:
            found[id] = None
        else:
            groups.setdefault(home or id, _Group(home, {})).before[id] = homes.before[id]
    found.update(_named(list(groups.values()), new_ids))
    _retire(tx, homes.before, found)
    edits = IndexEdits(tx)
    for id, household in found.items():
        edits.move(id, household_keys(homes.before[id]), household_keys(household))
    edits.write()
    return found


def _retire(
    tx: Transaction, before: Mapping[str, Household | None], after: Mapping[str, Household | None]
) -> None:
    """`after` has all the people of each household that it touches."""
    kept = {household.id for household in after.values() if household}
    heirs: dict[str, list[tuple[bool, bool, int, str]]] = defaultdict(list)
    for id, household in after.items():
        if (old := before[id]) and old.id not in kept:
            # The oldest cluster first, of those that live on and first had the id if there are any.
            heirs[old.id].append((household is None, old.first_id != old.id, id_number(id), id))
    for household_id, people in heirs.items():
        for key, (*_, heir) in zip(heir_keys(household_id), sorted(people), strict=False):
            tx.retired.write(key, heir)
            tx.retired.read_for({heir.encode(): [key]})  # So that the two commit together.


def heir_keys(household_id: str) -> list[str]:
    """A row for each person. They are among those of retired clusters, and must not pass as one."""
    return [f"household {household_id} {rank}" for rank in range(MOST_HOLDERS)]


def household_in(heir_key: str) -> str:
    return heir_key.split(" ")[1]


class _Homes:
    """Chooses clusters' homes, and reads what that takes in bulk."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._dwellings: dict[bytes, list[Dwelling]] = {}
        self.before: dict[str, Household | None] = {}
        self.chosen: dict[str, bytes | None] = {}
        """None for a cluster that is no person, or that has gone."""
        self.neighbours: dict[str, Collection[str]] = {}
        """Those who could have chosen the same home."""

    def choose(self, cluster_ids: Collection[str]) -> None:
        wanted = [id for id in cluster_ids if id not in self.chosen]
        rows = self._tx.ties.read(wanted)
        people = {id: row.residence for id, row in rows.items() if row.residence.role == "person"}
        self._describe({id.encode(): [a.key for a in p.addresses] for id, p in people.items()})
        for id in wanted:
            self.before[id] = rows.get(id, NO_TIES).household
            if id not in people:
                self.chosen[id] = None
            elif dwelling := dwelling_of(id, people[id], self._dwellings):
                self.chosen[id], self.neighbours[id] = dwelling.home, dwelling.people
            else:
                self.chosen[id] = NO_HOME

    def has_moved(self, cluster_id: str) -> bool:
        before = self.before[cluster_id]
        return self.chosen[cluster_id] != (before.home if before else None)

    def _describe(self, askers: Mapping[bytes, Sequence[bytes]]) -> None:
        holders = few_holders(self._tx, askers, MOST_HOLDERS)
        unknown = {key: ids for key, ids in holders.items() if key not in self._dwellings}
        rows = self._tx.ties.read_for(unknown)
        for key, ids in unknown.items():
            self._dwellings[key] = dwellings_at(key, {id: rows[id].residence for id in ids})


def _with_housemates(tx: Transaction, homes: _Homes, movers: set[str]) -> set[str]:
    """With everyone who was in a household with one of them, or now shares a home with one."""
    involved, latest = set(movers), movers
    while latest:
        askers = {
            id.encode(): [*household_keys(homes.before[id])] for id in latest if homes.before[id]
        }
        members = all_holders(tx, askers)
        tx.ties.read_for(members)
        earlier = {id for ids in members.values() for id in ids}
        pairs = [(id, other) for id in latest for other in homes.neighbours.get(id, ())]
        homes.choose(earlier.union(other for _, other in pairs))
        sharing = {other for id, other in pairs if homes.chosen[other] == homes.chosen[id]}
        latest = (earlier | sharing) - involved
        involved |= latest
    return involved


def _named(groups: Sequence[_Group], new_ids: NewIds) -> Iterator[tuple[str, Household]]:
    kept = _kept_ids(groups)
    fresh = new_ids(len(groups) - len(kept))
    for index, (home, people) in enumerate(groups):
        # The numbers are drawn with the clusters' own, so neither kind is ever given twice.
        id = kept.get(index) or f"h{id_number(next(fresh))}"
        for cluster_id, before in people.items():
            first_id = before.first_id if before else ""
            if not first_id and home != NO_HOME:
                first_id = id
            yield cluster_id, Household(id, home, first_id)


def _kept_ids(groups: Sequence[_Group]) -> dict[int, str]:
    """By a group's index, the old id that it keeps."""
    claims: dict[str, list[tuple[int, int, bool, int]]] = defaultdict(list)
    for index, group in enumerate(groups):
        by_id: dict[str, list[Household]] = {}
        for before in filter(None, group.before.values()):
            by_id.setdefault(before.id, []).append(before)
        for id, people in by_id.items():
            own = sum(each.first_id == id for each in people)
            claims[id].append((own, len(people), people[0].home == group.home, -index))
    inherited: dict[int, list[str]] = defaultdict(list)
    for id, own_claims in claims.items():
        inherited[-max(own_claims)[-1]].append(id)
    return {index: _best_id(groups[index], ids) for index, ids in inherited.items()}


def _best_id(group: _Group, ids: list[str]) -> str:
    """Counting first ids lets a family keep its own though its records move one at a time."""
    if len(ids) == 1:
        return ids[0]
    votes, is_of_this_home = Counter[str](), set()
    for before in filter(None, group.before.values()):
        votes.update({before.id, before.first_id})
        if before.home == group.home:
            is_of_this_home.add(before.id)
    return max(ids, key=lambda id: (votes[id], id in is_of_this_home, -household_number(id)))


def household_keys(household: Household | None) -> set[bytes]:
    return {index_key("household", household.id)} if household else set()
