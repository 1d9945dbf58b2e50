"""Fields of several values. Whatever reads one is worked out for each value in turn.

A profile holds such a field's parts as parallel lists. An *alternative* is that profile with one
item in each list's place, so the number of one address is never read with the street of another.
"""

from collections.abc import Sequence
from itertools import chain, islice, product

from stream_dq.records import ITEM, Profile

MAX_ALTERNATIVES = 200
MAX_PAIRED = 16
"""A pair tries this many alternatives of each record: first those that both hold."""

Places = Sequence[Sequence[int]]
"""For each field, where its parts stand in a profile."""
_Items = list[list[tuple[str, ...]]]


def alternatives(profile: Profile, fields: Places, most: int = MAX_ALTERNATIVES) -> list[Profile]:
    for places in fields:
        if ITEM in profile[places[0]]:
            return _alternatives(profile, fields, _items(profile, fields), most)
    return [profile]


def likeliest_alternatives(
    left: Profile, right: Profile, fields: Places
) -> tuple[list[Profile], list[Profile]]:
    """For a pair with too many to try them all."""
    our_items, their_items = _items(left, fields), _items(right, fields)
    for one, other in zip(our_items, their_items, strict=True):
        _put_shared_first(one, other)
    return (
        _alternatives(left, fields, our_items, MAX_PAIRED),
        _alternatives(right, fields, their_items, MAX_PAIRED),
    )


def _items(profile: Profile, fields: Places) -> _Items:
    return [
        list(dict.fromkeys(zip(*[profile[at].split(ITEM) for at in places], strict=True)))
        for places in fields
    ]


def _put_shared_first(ours: list[tuple[str, ...]], theirs: list[tuple[str, ...]]) -> None:
    shared = set(ours).intersection(theirs)
    for items in (ours, theirs):
        items.sort(key=lambda item: item not in shared)


def _alternatives(profile: Profile, fields: Places, items: _Items, most: int) -> list[Profile]:
    found, cells, places = [], list(profile), list(chain.from_iterable(fields))
    for choice in islice(product(*items), most):
        for at, part in zip(places, chain.from_iterable(choice), strict=True):
            cells[at] = part
        found.append(tuple(cells))
    return found
