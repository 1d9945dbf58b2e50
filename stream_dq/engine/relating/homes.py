"""Which addresses are homes, and which of a person's addresses is theirs. It reads no state.

A household is the people who have one home. Whether an address can be a home depends only on the
clusters that give it, and a person's choice only on their own addresses. So no chain of moves joins
two families, and a change reaches no further than the neighbours' neighbours.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from rapidfuzz.distance import OSA

from stream_dq.engine.relating.ties import HeldAddress, Residence

MOST_HOLDERS = 12
"""More clusters than this at one address are no household, even if all have one surname."""
MOST_FAMILIES = 2
"""A couple may have two surnames. With more, the address is likelier to be a building's."""
_SHORTEST_WITH_SLIP = 5
"""From this length, surnames one edit apart are one: a typo, or Ivanov and Ivanova."""

NO_HOME = b""


class Dwelling(NamedTuple):
    """An address that can be a home."""

    people: Mapping[str, Residence]
    """All who give it, by cluster id. Some may live elsewhere."""
    is_doubtful: bool
    """It looks like a place of work, and counts only because all who give it are one family."""


def dwelling_at(key: bytes, holders: Mapping[str, Residence]) -> Dwelling | None:
    """`holders` are all the clusters that give the address, and at most `MOST_HOLDERS`."""
    people, is_doubtful = {}, False
    for id, holder in holders.items():
        if holder.role == "person":
            people[id] = holder
        elif holder.role == "firm":
            is_doubtful = True
        for address in holder.addresses:
            if address.is_doubtful and address.key == key:
                is_doubtful = True
    if len(people) < 2:
        return Dwelling(people, is_doubtful)
    families = _families(list(people.values()))
    if len(families) > MOST_FAMILIES or _are_colleagues(families):
        return None
    if is_doubtful and (len(families) != 1 or len(families[0]) < len(people)):
        return None
    return Dwelling(people, is_doubtful)


def home_of(
    cluster_id: str, person: Residence, dwellings: Mapping[bytes, Dwelling | None]
) -> bytes:
    """Each step keeps the addresses that it prefers, and the most frequent of the rest wins."""
    options: dict[HeldAddress, Dwelling] = {}
    for address in person.addresses:
        if dwelling := dwellings.get(address.key):
            options[address] = dwelling
    if len(options) < 2:
        return next(iter(options)).key if options else NO_HOME
    addresses = [each for each in options if not options[each].is_doubtful] or list(options)
    latest = max(each.last_seen for each in addresses)
    addresses = [each for each in addresses if each.last_seen in ("", latest)]

    def company(address: HeldAddress) -> tuple[bool, bool]:
        others = [each for id, each in options[address].people.items() if id != cluster_id]
        return any(_are_kin(person, other) for other in others), bool(others)

    return max(addresses, key=company).key


def _families(people: Sequence[Residence]) -> list[list[Residence]]:
    """Those whom shared surnames join. A person with no surname is in none."""
    families: list[list[Residence]] = []
    for person in people:
        if not person.surnames:
            continue
        own, others = [person], []
        for family in families:
            if any(_are_kin(person, member) for member in family):
                own += family
            else:
                others.append(family)
        families = [*others, own]
    return families


def _are_kin(one: Residence, other: Residence) -> bool:
    for ours in one.surnames:
        for theirs in other.surnames:
            if ours == theirs:
                return True
            is_long = min(len(ours), len(theirs)) >= _SHORTEST_WITH_SLIP
            if is_long and OSA.distance(ours, theirs, score_cutoff=1) <= 1:
                return True
    return False


def _are_colleagues(families: Sequence[Sequence[Residence]]) -> bool:
    """People of two families who give one address and one employer have given their office."""
    employers = [{name for person in each for name in person.employers} for each in families]
    return any(one & other for one, other in combinations(employers, 2))
