"""Checking an address against postal reference data, and completing it."""

import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any, get_args

from msgspec import Struct

from stream_dq.errors import RecordError, SpecError
from stream_dq.fields.addresses.areas import (
    checked_country,
    city_name,
    find_state,
    read_postcode,
    states,
)
from stream_dq.fields.addresses.streets import STREET_PARTS, Line, merge_lines
from stream_dq.fields.parsing.tables import File, read_rows, users_files
from stream_dq.fields.parsing.text import fold
from stream_dq.spec.base import import_function
from stream_dq.spec.fields import Level
from stream_dq.spec.model import Spec

LEVELS: tuple[str, ...] = get_args(Level)
ReadStreet = Callable[[str, str], list[Line]]
"""From a street's text and its country."""
_ENGLISH_PARTS = ("street_type", "pre_direction", "unit_type")


class Place(Struct, frozen=True, gc=False):
    postcode: str
    cities: tuple[str, ...]
    """The preferred name first."""
    state: str
    latitude: str
    longitude: str


class PostalTable:
    """One country's places."""

    def __init__(self) -> None:
        self._by_postcode: dict[str, list[Place]] = {}
        self._by_city: dict[tuple[str, str], list[Place]] = {}
        self.premises: dict[tuple[str, str, str], Place] = {}
        """By postcode, street and number; under an empty number, the street itself."""

    def add(self, place: Place) -> None:
        self._by_postcode.setdefault(place.postcode, []).append(place)
        for city in place.cities:
            self._by_city.setdefault((place.state, city), []).append(place)

    def at_postcode(self, postcode: str) -> list[Place]:
        return self._by_postcode.get(postcode, []) if postcode else []

    def in_city(self, state: str, city: str) -> list[Place]:
        return self._by_city.get((state, city), []) if city else []


@cache
def us_reference() -> PostalTable:
    import zipcodes

    reference = PostalTable()
    # By first digit, since the whole list at once would take 90 MB for a moment.
    for digit in "0123456789":
        for row in zipcodes.similar_to(digit):  # type: ignore[no-untyped-call]
            names = [row["city"], *row["acceptable_cities"]]
            cities = tuple(dict.fromkeys(sys.intern(city_name(name)) for name in names))
            located = float(row["lat"] or 0) != 0
            point = (row["lat"], row["long"]) if located else ("", "")
            reference.add(Place(row["zip_code"], cities, sys.intern(row["state"]), *point))
    return reference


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
                if len(_loaded) >= 4:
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

    def verify(self, parts: dict[str, str], *, is_assumed: bool) -> dict[str, str]:
        """The `verification` level, and what else the reference knows of this address.

        With `is_assumed`, nothing but a default says that the address is in the US.
        """
        has_place = parts["postcode"] or parts["city"]
        if is_assumed and parts["country"] == "US" and not _looks_american(parts):
            has_place = ""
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
        for where, row in read_rows(file, ["postcode", "city"], optional):
            postcode, city, country, state, latitude, longitude, street = row
            country = checked_country(country or default_country)
            state = (find_state(fold(state), country) or (fold(state),))[0]
            postcode = read_postcode(postcode, country, pad=True).value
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


def _looks_american(parts: dict[str, str]) -> bool:
    """Five digits alone are a postcode in dozens of countries. A city must agree with them."""
    if any(map(parts.get, ("city", "plus4", "po_box", "rural_route"))):
        return True
    is_state = "US" in states().get(parts["state"], ())
    return is_state or ("number" in parts and not parts.keys().isdisjoint(_ENGLISH_PARTS))


def _point(where: str, latitude: str, longitude: str) -> tuple[str, str]:
    try:
        if (latitude or longitude) and not (
            abs(float(latitude)) <= 90 and abs(float(longitude)) <= 180
        ):
            raise ValueError
    except ValueError:
        raise SpecError(f"{where}: write latitude and longitude in degrees, as 40.71.") from None
    return latitude, longitude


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
