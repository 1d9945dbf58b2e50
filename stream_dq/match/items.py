"""Fields of several values. Whatever reads one is worked out for each value in turn.

A profile holds such a field's parts as parallel lists. An *alternative* is that profile with one
item in each list's place, so the number of one address is never read with the street of another.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice, product
from typing import Any

from stream_dq.records import ITEM, Profile

MAX_ALTERNATIVES = 200
MAX_PAIRED = 16
"""A pair tries this many alternatives of each record: first those that both hold."""

Places = Sequence[Sequence[int]]
"""For each field, where its parts stand in a profile."""
Combine = Callable[[Iterable[Any]], Any]


def for_each_item(
    function: Callable[..., Any], fields: Places, combine: Combine
) -> Callable[..., Any]:
    """`function` of one profile or of two, with its results for all alternatives combined."""

    def combined(*profiles: Profile) -> Any:
        if not any([ITEM in profile[places[0]] for profile in profiles for places in fields]):  # noqa: C419
            return function(*profiles)
        sides = [_items(profile, fields) for profile in profiles]
        most = MAX_ALTERNATIVES
        if len(sides) == 2:
            most = MAX_PAIRED
            for ours, theirs in zip(*sides, strict=True):
                _put_shared_first(ours, theirs)
        choices = [_alternatives(p, fields, s, most) for p, s in zip(profiles, sides, strict=True)]
        return combine(function(*each) for each in product(*choices))

    return combined


def union(results: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(chain.from_iterable(results)))


def _items(profile: Profile, fields: Places) -> list[list[tuple[str, ...]]]:
    return [
        list(dict.fromkeys(zip(*[profile[at].split(ITEM) for at in places], strict=True)))
        for places in fields
    ]


def _put_shared_first(ours: list[tuple[str, ...]], theirs: list[tuple[str, ...]]) -> None:
    shared = set(ours).intersection(theirs)
    for items in (ours, theirs):
        items.sort(key=lambda item: item not in shared)


def _alternatives(
    profile: Profile, fields: Places, items: list[list[tuple[str, ...]]], most: int
) -> list[Profile]:
    found = []
    for choice in islice(product(*items), most):
        cells = list(profile)
        for places, item in zip(fields, choice, strict=True):
            for at, part in zip(places, item, strict=True):
                cells[at] = part
        found.append(tuple(cells))
    return found
