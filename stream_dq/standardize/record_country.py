"""A record's country: from its own column, or else its values, or else its source."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import filterfalse, islice
from operator import itemgetter

from stream_dq.fields.addresses.areas import country_code, known_country, states
from stream_dq.fields.addresses.clues import Clues, Countries
from stream_dq.fields.addresses.last_line import Cut, address_in
from stream_dq.fields.base import FieldType
from stream_dq.fields.parsing.placeholders import is_placeholder
from stream_dq.fields.parsing.text import tidy, without_html
from stream_dq.fields.phones import countries_of_phone, is_valid_in
from stream_dq.fields.settings import Basis
from stream_dq.fields.several import Several
from stream_dq.records import ITEM
from stream_dq.spec.model import Spec

_LOOSE_TYPES = ("city", "state", "postcode", "phone", "country")
_ZIP_LENGTHS = (len("89501"), len("89501-1234"))
_CACHED_ADDRESSES = 4096
"""Enough for the records of one household or firm, which tend to arrive together."""
_LONGEST = 200
"""No more of a value than this is searched for signs of a country."""

_Columns = dict[str, list[int]]
"""The places in a record of each role's columns."""


class CountryFinder:
    def __init__(self, spec: Spec, types: dict[str, FieldType]) -> None:
        self._clues = Clues(spec)
        self._addresses: list[_Columns] = []
        loose: _Columns = {}
        for name, kind in types.items():
            type = kind.field.type
            if type == "address":
                self._addresses.append(_columns_of(spec, name, kind))
            elif type in _LOOSE_TYPES:
                places = map(spec.columns.index, kind.field.column_names(name))
                loose.setdefault(type, []).extend(places)
        self._phones = loose.pop("phone", [])
        # A later address, such as an employer's, does not speak for the record.
        own_columns = self._addresses[0].get("country", []) if self._addresses else []
        self._country_columns = [*loose.pop("country", []), *own_columns[:1]]
        if loose:
            first = {type: places[:1] for type, places in loose.items()}
            self._addresses[:1] = [first | (self._addresses[0] if self._addresses else {})]
        placed = (f for f in spec.fields.values() if f.type in ("address", "postcode", "state"))
        self._home = country_code(next((field.country for field in placed), "US"))
        # Western Australia shares WA, but its postcodes are too short to be taken for ZIP codes.
        self._us_states = {name for name, codes in states().items() if "US" in codes}
        self._usual = None if self._country_columns else _usual_columns(self._addresses)
        self._read_address = lru_cache(_CACHED_ADDRESSES)(self._address_with_countries)
        self._named = lru_cache(1024)(_country_named)
        fields = [field for field in spec.fields.values() if field.type == "address"]
        self._basis: Basis = "address" if len(fields) == 1 and not fields[0].several else "values"

    def is_ordinary(self, values: Sequence[str]) -> bool:
        """Whether a glance shows a US address. All such records have one country and basis."""
        if not self._usual:
            return False
        street, state, postcode = self._usual(values)
        if len(postcode) not in _ZIP_LENGTHS or state.upper() not in self._us_states:
            return False
        return "1" <= street < ":"  # It starts with a digit, since ":" follows "9".

    def find(self, values: Sequence[str], source_country: str) -> tuple[str, Basis]:
        """The country is empty where nothing tells it, so that each field keeps its own."""
        for place in self._country_columns:
            if country := self._named(values[place][:_LONGEST]):
                return country, "column"
        if self.is_ordinary(values):
            return "US", self._basis
        home = source_country or self._home
        phones = [_first(values[place]) for place in self._phones if values[place]]
        addresses = []
        # An address says more than a phone, which its owner keeps when moving.
        for number, columns in enumerate(self._addresses):
            texts = tuple([values[at][:_LONGEST] for places in columns.values() for at in places])
            if any(texts):
                address, found = self._read_address(number, texts, home)
                if found:
                    return found[0] if len(found) == 1 else _likeliest(found, phones), self._basis
                addresses.append(address)
        dialled = [country for phone in phones for country in countries_of_phone(phone)]
        if addresses:
            dialled = [each for each in dialled if not self._clues.denies(addresses[0], each)]
        if dialled:
            return home if home in dialled else dialled[0], "values"
        return source_country, "source" if source_country else "spec"

    def _address_with_countries(
        self, number: int, texts: tuple[str, ...], home: str
    ) -> tuple[Cut, Countries]:
        address = _address(iter(texts), self._addresses[number])
        return address, self._clues.of_address(address, home)


def _columns_of(spec: Spec, name: str, kind: FieldType) -> _Columns:
    """Of a field of several addresses, only the first speaks for the record."""
    field = kind.field
    if isinstance(kind, Several):
        pairs = list(field.positions(name)[0].items())
    else:
        pairs = list(zip(kind.roles, field.column_names(name), strict=True))
    columns: _Columns = {}
    for role, column in pairs:
        columns.setdefault(role, []).append(spec.columns.index(column))
    return columns


def _usual_columns(
    addresses: list[_Columns],
) -> Callable[[Sequence[str]], tuple[str, ...]] | None:
    """What is enough to know an ordinary US address at a glance."""
    roles = ("street", "state", "postcode")
    if addresses and all(role in addresses[0] for role in roles):
        return itemgetter(*(addresses[0][role][0] for role in roles))
    return None


def _address(values: Iterator[str], columns: _Columns) -> Cut:
    """`values` are those of the columns, role after role."""
    given = {}
    for role, places in columns.items():
        filled = filter(None, islice(values, len(places)))
        texts = [tidy(without_html(_first(text)).replace("\n", ", ")) for text in filled]
        given[role] = ", ".join(filterfalse(is_placeholder, texts))
    return address_in(given)


def _first(text: str) -> str:
    return text[:_LONGEST].partition(ITEM)[0]


def _country_named(text: str) -> str:
    return "" if is_placeholder(text) else known_country(tidy(_first(text)))


def _likeliest(countries: Countries, phones: list[str]) -> str:
    """Of countries that share a language, the one that the record's phones belong to."""
    called = [c for phone in phones for c in countries_of_phone(phone) if c in countries]
    valid = (c for c in countries if any(is_valid_in(phone, c) for phone in phones if phone))
    return called[0] if called else next(valid, countries[0])
