"""Which addresses are homes, and which of a person's addresses is theirs. It reads no state.

A household is the people who have one home. Whether an address can be a home depends only on the
clusters that give it, and a person's choice only on their own addresses. So no chain of moves joins
two families, and a change reaches no further than the neighbours' neighbours.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from rapidfuzz.distance import OSA

from stream_dq.engine.relating.ties import HeldAddress, Residence, index_key

MOST_HOLDERS = 12
"""More clusters than this at one address are no household, even if all have one surname."""
MOST_FAMILIES = 4
"""More surnames than this mark a care home or a block of flats, where namesakes are strangers."""
MOST_SHARING = 2
"""So many families are one household, as a couple may have two surnames. More are one each."""
_SHORTEST_WITH_SLIP = 5
"""From this length, surnames one edit apart are one: a typo, or Ivanov and Ivanova."""

NO_HOME = b""

People = Mapping[str, Residence]
"""By cluster id."""


class Dwelling(NamedTuple):
    """A home at an address. Most addresses have one."""

    home: bytes
    """The address's key, and then a family's if each has a home of its own there."""
    people: People
    """All whose home it could be. Some may live elsewhere."""
    is_doubtful: bool
    """It looks like a place of work, and counts only because all who give it are one family."""


def dwellings_at(key: bytes, holders: People) -> list[Dwelling]:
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
        return [Dwelling(key, people, is_doubtful)]
    families = _families(people)
    if is_doubtful and families != [people]:
        return []
    if len(families) > MOST_FAMILIES or _are_colleagues(families):
        return []
    if len(families) <= MOST_SHARING:
        return [Dwelling(key, people, is_doubtful)]
    return [Dwelling(key + _family_key(family), family, False) for family in families]


def dwelling_of(
    cluster_id: str, person: Residence, dwellings: Mapping[bytes, Sequence[Dwelling]]
) -> Dwelling | None:
    """Each step keeps the addresses that it prefers, and the most frequent of the rest wins."""
    options: dict[HeldAddress, Dwelling] = {}
    for address in person.addresses:
        for dwelling in dwellings.get(address.key, ()):
            if cluster_id in dwelling.people:
                options[address] = dwelling
    if len(options) < 2:
        return next(iter(options.values()), None)
    addresses = [each for each in options if not options[each].is_doubtful] or list(options)
    latest = max(each.last_seen for each in addresses)
    addresses = [each for each in addresses if each.last_seen in ("", latest)]

    def company(dwelling: Dwelling) -> tuple[bool, bool]:
        others = [each for id, each in dwelling.people.items() if id != cluster_id]
        return any(_are_kin(person, other) for other in others), bool(others)

    return max((options[each] for each in addresses), key=company)


def _families(people: People) -> list[People]:
    """Those whom shared surnames join. A person with no surname is in none."""
    families: list[People] = []
    for id, person in people.items():
        if not person.surnames:
            continue
        own, others = {id: person}, []
        for family in families:
            if any(_are_kin(person, member) for member in family.values()):
                own.update(family)
            else:
                others.append(family)
        families = [*others, own]
    return families


def _family_key(family: People) -> bytes:
    return index_key("family", min(person.surnames[0] for person in family.values()))


def _are_kin(one: Residence, other: Residence) -> bool:
    for ours in one.surnames:
        for theirs in other.surnames:
            if ours == theirs:
                return True
            is_long = min(len(ours), len(theirs)) >= _SHORTEST_WITH_SLIP
            if is_long and OSA.distance(ours, theirs, score_cutoff=1) <= 1:
                return True
    return False


def _are_colleagues(families: Sequence[People]) -> bool:
    """People of two families who give one address and one employer have given their office."""
    employers = [
        {name for person in each.values() for name in person.employers} for each in families
    ]
    return any(one & other for one, other in combinations(employers, 2))
