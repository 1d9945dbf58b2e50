"""How each country writes its addresses, as `data/address_countries.toml` has it."""

import re
from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct, convert

from stream_dq.fields.parsing.world import ADDRESS_TABLES, address_layout, postcode_form

PostcodePlace = Literal["before city", "after city", "last"]


class Grammar(Struct, frozen=True, forbid_unknown_fields=True):
    """How the street lines of a family of languages are built."""

    spacing: tuple[tuple[str, str], ...]
    """Replacements that make words which were typed together fall into tokens."""
    unit_and_number: str
    """A house number that has a unit in it."""
    line: str
    """What stands between two commas, or needs none to stand apart."""
    joins: tuple[str, ...]
    """Where the last comma so far does not end a line."""
    may_be_street: str
    is_street: str
    is_no_place: str
    street_ends: tuple[str, ...]
    """Where a city may follow without a comma, the surest first."""
    year: str = ""
    """A street that is named for a date, up to the number that may be its year."""
    type_in_name: bool = False
    """Whether the type is part of the street's name, as in Hauptstraße. Such streets have no
    postal abbreviations for types and units, and so are displayed as they were typed."""


class Conventions(Struct, frozen=True, forbid_unknown_fields=True):
    postcode_place: PostcodePlace
    postcode: str
    """A regular expression for its postcodes, or nothing if it has none."""
    example: str
    """A postcode, which shows where a space or hyphen belongs, counted from the end."""
    languages: tuple[str, ...] = ()
    """Without any, its streets are not parsed and its postcodes are not checked."""
    shows_itself: bool = False
    """Whether its states or postcodes tell the country, so that an address need not name it."""
    distinctive: str = ""
    """Its postcodes as they must be typed to be no other country's."""
    prefix: str = ""
    """The letter that may stand for its code before a postcode, as in D-10115."""
    lost_zeros: int = 0
    """How many leading zeros a spreadsheet can take from a postcode."""
    unit_and_number: str = ""
    """In place of the grammar's."""
    counties: str = ""
    """A file of the names that may stand where other countries have a state."""
    city_states: tuple[str, ...] = ()
    """Names of states that, written out, nearly always mean the city."""


@lru_cache(512)
def conventions(country: str) -> Conventions:
    """The country's table, with the library's facts for whatever it leaves out."""
    layout = address_layout(country)
    known: dict[str, Any] = {"postcode_place": "after city", "postcode": "", "example": ""}
    if re.search("%Z.*%C", layout):
        known["postcode_place"] = "before city"
    elif layout.endswith("%Z"):
        known["postcode_place"] = "last"
    if form := postcode_form(country):
        known.update(postcode=form.pattern.pattern, example=form.example)
    return convert(known | ADDRESS_TABLES["countries"].get(country, {}), Conventions)


def grammar_of(language: str) -> Grammar:
    return convert(ADDRESS_TABLES["grammars"][ADDRESS_TABLES["languages"][language]], Grammar)


def listed(key: str) -> dict[str, Any]:
    """The countries whose tables have this key, each with its value."""
    tables = ADDRESS_TABLES["countries"].items()
    return {country: table[key] for country, table in tables if key in table}


def countries_speaking(language: str) -> list[str]:
    return [country for country, own in listed("languages").items() if language in own]


LISTED = frozenset(ADDRESS_TABLES["countries"])
PARSED = frozenset(listed("languages"))
ENGLISH = frozenset(countries_speaking("en"))
CONTINENTAL = PARSED - ENGLISH
SELF_EVIDENT = tuple(listed("shows_itself"))
