"""Checking an address against postal reference data, and correcting and completing it."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import chain
from typing import Any, get_args

from rapidfuzz.distance import OSA

from stream_dq.errors import RecordError, SpecError
from stream_dq.fields.addresses.areas import (
    checked_country,
    city_name,
    find_state,
    read_postcode,
    states,
)
from stream_dq.fields.addresses.places import Place, PostalTable, us_reference
from stream_dq.fields.addresses.streets import STREET_PARTS, Line, merge_lines
from stream_dq.fields.parsing.tables import File, read_rows, users_files
from stream_dq.fields.parsing.text import fold, proper_case, squeeze, tidy
from stream_dq.fields.parsing.world import provinces
from stream_dq.spec.base import import_function
from stream_dq.spec.fields import Level
from stream_dq.spec.model import Spec

LEVELS: tuple[str, ...] = get_args(Level)
ReadStreet = Callable[[str, str], list[Line]]
"""From a street's text and its country."""
_ENGLISH_PARTS = ("street_type", "pre_direction", "unit_type")

_COMPASS = ("NORTH", "SOUTH", "EAST", "WEST")

_FARTHEST_KM = 80
"""People name the nearest large city for a suburb. No suburb is farther than this from it."""
_KM_IN_A_DEGREE = 111
_LARGE_CITY = 10
"""A city with this many postcodes is known beyond its state. A smaller one's name may well be
that of a neighbourhood elsewhere, which the reference does not list."""
_AS_TYPED = str.maketrans(",−", ".-")
"""Degrees have no thousands, so a comma is a decimal comma."""
_SHORTEST_CORRECTED = 4
_SHORTEST_WITH_TWO_SLIPS = 9
"""In names shorter than these, one slip or two would as likely make another place's name."""


_loaded: dict[tuple[object, ...], dict[str, PostalTable]] = {}
"""A spec's own references, which the readers for all its records' countries share."""


class Verifier:
    def __init__(self, spec: Spec, read_street: ReadStreet, country: str) -> None:
        postal = spec.standardize.postal
        self._references: dict[str, PostalTable] = {}
        if files := users_files(spec, postal.reference):
            key = country, repr(spec.standardize), *spec.files.items()
            if (loaded := _loaded.get(key)) is None:
                for file in files:
                    self._load(file, read_street, country)
                if len(_loaded) >= 4:  # A process seldom has more specs, and a reference is large.
                    _loaded.clear()
                loaded = _loaded[key] = self._references
            self._references = loaded
        self._function: Callable[[dict[str, str]], Any] | None = (
            import_function(postal.verifier) if postal.verifier else None
        )
        self.minimum = {checked_country(name): level for name, level in postal.minimum.items()}
        self.has_function = self._function is not None
        self.always = bool(self.minimum) or self.has_function
        """Whether every address must be verified, and not only those that are incomplete."""

    def reference(self, country: str) -> PostalTable | None:
        return self._references.get(country) or (us_reference() if country == "US" else None)

    def checked_city(self, country: str, city: str, state: str, postcode: str) -> str | None:
        """The city, with a slip corrected. None if it or the state is not where the postcode is."""
        reference = self.reference(country) if city else None
        places = reference.at_postcode(postcode) if reference else []
        if not (reference and places):
            province = provinces(country).get(state)
            return None if province and not province.postcodes.match(postcode) else city
        if state:
            places = [place for place in places if place.state in (state, "")]
        for place in places:
            if city in place.cities:
                return city
        for place in places:
            if name := _respelled(reference, city, place):
                return name
        return None if all(_is_elsewhere(reference, city, place) for place in places) else city

    def verify(self, parts: dict[str, str], *, is_assumed: bool) -> dict[str, str]:
        """The `verification` level, and what else the reference knows of this address.

        With `is_assumed`, nothing but a default says that the address is in the US.
        """
        # A city needs no such care, since it must agree with the postcode to be found.
        is_doubtful = is_assumed and may_be_abroad(parts)
        has_place = parts["city"] or (parts["postcode"] and not is_doubtful)
        reference = self.reference(parts["country"]) if has_place else None
        found = _look_up(reference, parts) if reference else {}
        if not found:
            is_state = parts["country"] in states().get(parts.get("state", ""), ())
            found = {"verification": "state" if is_state else "none"}
        return found

    def ask_function(self, parts: dict[str, str]) -> Mapping[str, str]:
        """The corrections of the user's own verifier, if there is one."""
        try:
            answer = self._function(dict(parts)) if self._function else None
            found = {part: str(value) for part, value in (answer or {}).items()}
        except Exception as error:
            raise RecordError(f"the address verifier failed with {type(error).__name__}") from error
        if found.get("verification", "none") not in LEVELS:
            raise RecordError(f"the address verifier's level must be one of {', '.join(LEVELS)}")
        return found

    def is_enough(self, parts: dict[str, str]) -> bool:
        minimum = self.minimum.get(parts["country"], "none")
        return LEVELS.index(parts["verification"]) >= LEVELS.index(minimum)

    def _load(self, file: File, read_street: ReadStreet, default_country: str) -> None:
        optional = ["country", "state", "latitude", "longitude", "street"]
        rows = read_rows(file, ["postcode", "city"], optional)
        if (first := next(rows, None)) is None:
            raise SpecError(f'the postal reference "{file[0]}" has a header, but no rows.')
        for where, row in chain([first], rows):
            postcode, city, country, state, latitude, longitude, street = map(tidy, row)
            try:
                country = checked_country(country or default_country)
            except SpecError as error:
                raise SpecError(f"{where}: {error}") from None
            state = (find_state(fold(state), country) or (fold(state),))[0]
            postcode = read_postcode(postcode, country).value
            place = Place(
                postcode, (city_name(city, country),), state, *_point(where, latitude, longitude)
            )
            reference = self._references.setdefault(country, PostalTable())
            known = reference.at_postcode(postcode)
            if not any((p.cities, p.state) == (place.cities, state) for p in known):
                reference.add(place)
            if street:
                parts = merge_lines(read_street(street, country))
                reference.premises.setdefault((postcode, _street(parts), ""), place)
                reference.premises[postcode, _street(parts), parts.get("number", "")] = place


def _respelled(reference: PostalTable, city: str, here: Place) -> str:
    """The name at this postcode that an unknown city is a slip for, or nothing."""
    if len(city) < _SHORTEST_CORRECTED:
        return ""
    for name in here.cities:
        # North and South, or East and West, are two letters apart and no slip.
        allows_two = len(name) >= _SHORTEST_WITH_TWO_SLIPS and not name.startswith(_COMPASS)
        if OSA.distance(city, name) <= 1 + allows_two:
            return "" if f",{here.state} " in reference.listing(city) else name
    return ""


def _is_elsewhere(reference: PostalTable, city: str, here: Place) -> bool:
    """Whether the city is known, and every place of its name is far from this postcode."""
    its_states, is_large, points = _namesakes(reference, city)
    if not ((is_large or here.state in its_states) and points and here.latitude):
        return False
    # As on a flat map, which is close enough at this range.
    latitude, longitude = float(here.latitude), float(here.longitude)
    narrowing = math.cos(math.radians(latitude))
    for north, east in points:
        degrees = math.hypot(north - latitude, (east - longitude) * narrowing)
        if degrees * _KM_IN_A_DEGREE <= _FARTHEST_KM:
            return False
    return True


@lru_cache(4096)
def _namesakes(
    reference: PostalTable, city: str
) -> tuple[tuple[str, ...], bool, tuple[tuple[float, float], ...]]:
    """The states that have a city of this name, whether one is large, and where they all lie."""
    places = reference.named(city)
    sizes = Counter(place.state for place in places)
    points = {(float(each.latitude), float(each.longitude)) for each in places if each.latitude}
    return tuple(sizes), max(sizes.values(), default=0) >= _LARGE_CITY, tuple(points)


def may_be_abroad(parts: dict[str, str]) -> bool:
    """Whether a US address shows no sign of that. Many countries' postcodes have five digits."""
    if parts["country"] != "US" or any(map(parts.get, ("plus4", "po_box", "rural_route"))):
        return False
    has_state = "US" in states().get(parts["state"], ())
    has_english_street = "number" in parts and not parts.keys().isdisjoint(_ENGLISH_PARTS)
    return not (has_state or has_english_street)


def shown_correction(city: str, typed: str) -> str:
    """The reference has "Mc Lean" for McLean. Where only spaces differ, the typed ones stay."""
    return typed if squeeze(city_name(typed)) == squeeze(city) else proper_case(city)


def _point(where: str, latitude: str, longitude: str) -> tuple[str, str]:
    north, east = latitude.translate(_AS_TYPED), longitude.translate(_AS_TYPED)
    try:
        if (north or east) and not (abs(float(north)) <= 90 and abs(float(east)) <= 180):
            raise ValueError
    except ValueError:
        raise SpecError(
            f'{where}: "{latitude}" and "{longitude}" are no latitude and longitude. '
            "Write both in degrees, as 40.71, or neither."
        ) from None
    return north, east


def _street(parts: dict[str, str]) -> str:
    return " ".join([parts[part] for part in STREET_PARTS[1:] if part in parts])


def _look_up(reference: PostalTable, parts: dict[str, str]) -> dict[str, str]:
    city, state, postcode = (parts.get(part, "") for part in ("city", "state", "postcode"))
    places = [
        place
        for place in reference.at_postcode(postcode)
        if (not city or city in place.cities) and (not state or place.state in (state, ""))
    ]
    if not places:
        places = reference.in_city(state, city)
        return _describe("city", places) if places else {}
    street, number = _street(parts), parts.get("number", "")
    if number and (premise := reference.premises.get((postcode, street, number))):
        return _describe("premise", [premise])
    if on_street := reference.premises.get((postcode, street, "")):
        return _describe("street", [on_street])
    return _describe("postcode", places)


def _describe(level: str, places: list[Place]) -> dict[str, str]:
    """Only what all the places agree on can complete an address."""
    located = next((place for place in places if place.latitude), places[0])
    return {
        "verification": level,
        "city": _only(place.cities[0] for place in places),
        "state": _only(place.state for place in places),
        "postcode": _only(place.postcode for place in places),
        "latitude": located.latitude,
        "longitude": located.longitude,
    }


def _only(values: Iterable[str]) -> str:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else ""
