"""Postal references: which cities and state each postcode has, and where it lies."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache

from msgspec import Struct

from stream_dq.fields.parsing.tables import built_in

_BLOCK = 512
"""Characters. A longer block takes longer to search, and shorter ones take longer to index."""
_CACHED_CITIES = 1024
"""A large city has up to 300 places to read, and a few such cities hold many of the records."""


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
        self._by_city: dict[str, list[Place]] = {}
        self.premises: dict[tuple[str, str, str], Place] = {}
        """By postcode, street and number; under an empty number, the street itself."""

    def add(self, place: Place) -> None:
        self._by_postcode.setdefault(place.postcode, []).append(place)
        for city in place.cities:
            self._by_city.setdefault(city, []).append(place)

    def at_postcode(self, postcode: str) -> list[Place]:
        return self._by_postcode.get(postcode, []) if postcode else []

    def named(self, city: str) -> list[Place]:
        return self._by_city.get(city, []) if city else []

    def in_city(self, state: str, city: str) -> list[Place]:
        return [place for place in self.named(city) if place.state == state]

    def listing(self, city: str) -> str:
        """A text to search, which has ",NV 89501" for each state and postcode of this city."""
        return "".join(f",{place.state} {place.postcode}" for place in self.named(city))


class _SortedLines:
    """A built-in file as one string, with the first line of each block of it as an index."""

    def __init__(self, name: str) -> None:
        self._text = text = built_in(name)[1]
        self._firsts: list[str] = []
        self._starts: list[int] = []
        """Of the line break before each block, and at last the end of the text."""
        start = text.index("\n\n") + 1  # A blank line ends the file's notes.
        while 0 < start < len(text) - 1:
            self._starts.append(start)
            self._firsts.append(self._line_after(start))
            start = text.find("\n", start + _BLOCK)
        self._starts.append(len(text))

    def __iter__(self) -> Iterator[str]:
        return iter(self._text[self._starts[0] + 1 :].splitlines())

    def find(self, key: str) -> str:
        """The line whose first cell is `key`, or nothing."""
        # A hyphen follows the comma in the order of characters, so this sorts just after the line.
        block = bisect_left(self._firsts, f"{key}-") - 1
        if block < 0 or "," in key:
            return ""
        start = self._text.find(f"\n{key},", self._starts[block], self._starts[block + 1])
        return self._line_after(start) if start >= 0 else ""

    def _line_after(self, line_break: int) -> str:
        return self._text[line_break + 1 : self._text.index("\n", line_break + 1)]


class ZipCodes(PostalTable):
    """The places of the US, in two sorted files that are searched as they are.

    Making objects of all 43,000 would cost every process about a second and 40 MB.
    """

    def __init__(self) -> None:
        super().__init__()
        self._named = lru_cache(_CACHED_CITIES)(self._read_city)

    def at_postcode(self, postcode: str) -> list[Place]:
        if line := self._zip_codes.find(postcode):
            postcode, state, cities, latitude, longitude, _ = line.split(",")
            return [Place(postcode, tuple(cities.split("|")), state, latitude, longitude)]
        return []

    def named(self, city: str) -> list[Place]:
        return self._named(city)

    def listing(self, city: str) -> str:
        return self._cities.find(city)

    def towns(self) -> Iterator[tuple[str, str, str]]:
        """The city as it is written, the state and the code of each ZIP code that has streets."""
        for line in self._zip_codes:
            postcode, state, *_, written = line.split(",")
            if written:
                yield written, state, postcode

    def _read_city(self, city: str) -> list[Place]:
        places = []
        for area in self.listing(city).split(",")[1:]:
            places += self.at_postcode(area.partition(" ")[2])
        return places

    @cached_property
    def _zip_codes(self) -> _SortedLines:
        return _SortedLines("zip_codes.txt")

    @cached_property
    def _cities(self) -> _SortedLines:
        return _SortedLines("zip_cities.txt")


@cache
def us_reference() -> ZipCodes:
    return ZipCodes()
