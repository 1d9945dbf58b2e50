"""Values that are meant to point at one entity, and how to tell when many entities hold one.

A shop's own e-mail address, typed in for every customer, says nothing about who a customer is.
Such a value is *common*, and pairs are compared as if it were blank.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import OSA
from xxhash import xxh3_64_digest

from stream_dq.errors import SpecError, did_you_mean
from stream_dq.fields import roles
from stream_dq.fields.registry import type_of
from stream_dq.match.matcher import Matcher
from stream_dq.records import ITEM, Profile
from stream_dq.spec.fields import Field, quote
from stream_dq.spec.model import Spec

_SLIPS, _PERCENT_ALIKE = 2, 70
"""Two spellings within this many edits, or this alike, may be of one name."""

Traits = tuple[str, ...]
"""The values by which a holder is told from the others."""
IsAnother = Callable[[Traits, Traits], bool]


class _Watched(NamedTuple):
    field: str
    places: list[int]
    """Where the field's parts stand in a profile."""
    value_places: list[int]
    """Those that make its value: the main form or, if that is not compared, all of them."""
    prefix: str
    """A value's key is the hash of this and the value."""
    is_blocking_key: bool


class WatchedValues:
    """A value's holders are listed in the block of its key, which may be a blocking key too."""

    def __init__(self, spec: Spec, matcher: Matcher) -> None:
        fields, parts = spec.fields, matcher.parts
        self.limit = spec.match.common_limit
        names = _watched_fields(spec, matcher) if self.limit else []
        self._name_places = _name_places(fields, parts, names)
        self._birth_place = _birth_place(fields, matcher)
        self._contact_places = _contact_places(fields, parts)
        can_count = bool(self._name_places) or self._birth_place is not None
        can_count |= len(self._contact_places) > 1
        if names and spec.match.common_fields and not can_count:
            raise SpecError(
                "match.common_fields needs a compared name, firm or birth date, or two kinds of "
                "contact, by which to count entities."
            )
        passes = [each for each in matcher.settings.passes if each.enabled]
        keys = list(dict.fromkeys(key for each in passes for key in each.keys))
        self._watched = [_watch(n, fields, parts, keys) for n in names if can_count]
        self._unkeyed = [each for each in self._watched if not each.is_blocking_key]
        self.fields = [each.field for each in self._watched]
        self.needs_own_keys = bool(self._unkeyed)

    def values(self, profile: Profile) -> dict[bytes, tuple[str, str]]:
        """By key, each watched value after its field."""
        return {
            _key(each, value): (each.field, value)
            for each in self._watched
            for value in _values(each, profile)
            if value
        }

    def own_keys(self, profile: Profile) -> list[bytes]:
        """The keys that are no blocking keys. Their blocks only count, and make no candidates."""
        keys = [_key(each, v) for each in self._unkeyed for v in _values(each, profile) if v]
        return list(dict.fromkeys(keys))

    def without(self, profile: Profile, common: Set[bytes]) -> Profile:
        """The profile with every part of the values that have these keys left blank."""
        cells = list(profile)
        for each in self._watched:
            kept = [_key(each, value) not in common for value in _values(each, profile)]
            for place in () if all(kept) else each.places:
                items = zip(profile[place].split(ITEM), kept, strict=False)
                cells[place] = ITEM.join([item for item, is_kept in items if is_kept])
        return tuple(cells)

    def is_common(self, holders: Iterable[Profile]) -> bool:
        """Whether more entities than the limit hold a value. It stops reading once it knows.

        A holder is another entity if its name is unlike that of each entity so far. So one customer
        counts once, however often they are sent and however they are spelt. Holders without a name
        are counted apart, in the same way: by their birth dates, or else by their contacts.
        """
        tests: list[IsAnother] = [_other_name, _other_birth, _other_contacts]
        entities = {test: _Entities(test) for test in tests}
        for is_another, traits in filter(None, map(self.known_by, holders)):
            if entities[is_another].add(traits) > self.limit:
                return True
        return False

    def known_by(self, holder: Profile) -> tuple[IsAnother, Traits] | None:
        """All that `is_common` reads of a holder, and how it compares that."""
        name = tuple([holder[place] for place in self._name_places])
        if any(name):
            return _other_name, name
        if self._birth_place is not None and holder[self._birth_place]:
            return _other_birth, (holder[self._birth_place],)
        contacts = tuple([holder[place] for place in self._contact_places])
        # One with the watched value alone would differ from nobody, and so stop the count.
        return (_other_contacts, contacts) if sum(map(bool, contacts)) > 1 else None


class _Entities:
    """Counts the entities among holders, each of which is known by some of its values."""

    def __init__(self, is_another: IsAnother) -> None:
        self._is_another = is_another
        self._entities: list[Traits] = []
        self._seen: set[Traits] = set()

    def add(self, traits: Traits) -> int:
        """Gives the count so far."""
        if traits not in self._seen:
            self._seen.add(traits)
            if all(self._is_another(traits, other) for other in self._entities):
                self._entities.append(traits)
        return len(self._entities)


def _other_name(one: Traits, other: Traits) -> bool:
    return any(map(_differ, one, other))


def _other_birth(one: Traits, other: Traits) -> bool:
    return OSA.distance(one[0], other[0]) > _SLIPS


def _other_contacts(one: Traits, other: Traits) -> bool:
    """At least as many contacts differ as agree, the watched value included.

    So a customer with one e-mail address and one phone may send parcels to many addresses.
    """
    agreeing = differing = 0
    for ours, theirs in zip(one, other, strict=True):
        if not (ours and theirs):
            continue
        if set(ours.split(ITEM)).isdisjoint(theirs.split(ITEM)):
            differing += 1
        else:
            agreeing += 1
    return differing >= max(agreeing, 1)


def _name_places(
    fields: Mapping[str, Field], parts: Sequence[str], watched: Sequence[str]
) -> list[int]:
    """Where names stand in a profile. A watched name cannot tell its own holders apart."""
    places = []
    for name, field in fields.items():
        if name not in watched:
            naming = type_of(field).naming_parts(name)
            places += [parts.index(part) for part in naming if part in parts]
    return places


def _contact_places(fields: Mapping[str, Field], parts: Sequence[str]) -> list[int]:
    """Where each phone, e-mail address, street line and the like stands in a profile."""
    places = []
    for name, field in fields.items():
        part = f"{name}.line" if field.type == "address" else name
        if type_of(field).identifies == "contact" and field.type != "postcode" and part in parts:
            places.append(parts.index(part))
    return places


def _birth_place(fields: Mapping[str, Field], matcher: Matcher) -> int | None:
    """As in the presets, the first date is the birth date. One that only supports is not."""
    comparisons = matcher.settings.comparisons
    for name, field in fields.items():
        if field.type == "date" and name in comparisons and name in matcher.parts:
            return None if comparisons[name].supporting else matcher.parts.index(name)
    return None


def _watched_fields(spec: Spec, matcher: Matcher) -> list[str]:
    compared = {p if p in spec.fields else p.rpartition(".")[0] for p in matcher.parts}
    if spec.match.common_fields is not None:
        for name in spec.match.common_fields:
            if name not in compared:
                hint = did_you_mean(name, sorted(compared))
                raise SpecError(f'match.common_fields: "{name}" is not a compared field. {hint}')
        return list(dict.fromkeys(spec.match.common_fields))
    # Rules weigh no evidence: they say outright what makes a match.
    if all(each.rules for each in matcher.settings.passes if each.enabled):
        return []
    fields = spec.fields.items()
    return [name for name, f in fields if type_of(f).is_unique and name in matcher.parts]


def _watch(
    name: str, fields: Mapping[str, Field], parts: Sequence[str], keys: list[str]
) -> _Watched:
    own = [p for p in parts if p == name or (p not in fields and p.rpartition(".")[0] == name)]
    places = [parts.index(part) for part in own]
    if name not in parts:
        return _Watched(name, places, places, name, False)
    # A phone number is the same value in whichever phone field it stands.
    is_phone = fields[name].type == "phone"
    group = [n for n, field in fields.items() if field.type == "phone"] if is_phone else [name]
    key = roles.each(*map(quote, group))
    is_key = key in keys and not any(fields[each].several for each in group)
    prefix = str(keys.index(key)) if is_key else f"value of {group[0]}"
    return _Watched(name, places, [parts.index(name)], prefix, is_key)


def _values(watched: _Watched, profile: Profile) -> Sequence[str] | Iterator[str]:
    """One for each of a field's several values, blank ones included."""
    if len(watched.value_places) == 1:
        return profile[watched.value_places[0]].split(ITEM)
    parts = [profile[place].split(ITEM) for place in watched.value_places]
    return (" ".join(filter(None, item)) for item in zip(*parts, strict=False))


def _key(watched: _Watched, value: str) -> bytes:
    """As match/keys.py hashes a key of one value."""
    return xxh3_64_digest(f"{watched.prefix}\x1f{value}".encode())


@lru_cache(maxsize=1 << 14)
def _differ(one: str, other: str) -> bool:
    if not one or not other or OSA.distance(one, other, score_cutoff=_SLIPS) <= _SLIPS:
        return False
    return max(fuzz.ratio(one, other), fuzz.token_sort_ratio(one, other)) < _PERCENT_ALIKE
