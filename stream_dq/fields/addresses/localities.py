"""An address's city, state, postcode and country, read together since each explains the others."""

from functools import lru_cache

from msgspec import Struct

from stream_dq.fields.addresses.areas import (
    KNOWN_COUNTRIES,
    ZIP_STARTS_WITH_ZERO,
    city_name,
    country_code,
    find_state,
    read_postcode,
)
from stream_dq.fields.addresses.last_line import Cut
from stream_dq.fields.addresses.postal import us_reference
from stream_dq.fields.base import PLACEHOLDER
from stream_dq.fields.parsing.text import fold, proper_case
from stream_dq.fields.parsing.world import CONTINENTAL, provinces

AREA_PARTS = ("city", "state", "postcode")


class Locality(Struct, gc=False):
    parts: dict[str, str]
    shown: dict[str, str]
    bad_postcode: bool


def read_locality(cut: Cut, home: str) -> Locality:
    """`home` is the country to assume where the address shows no other."""
    short = len(cut.city) + len(cut.state) + len(cut.country) < 80
    place = (_cached_place if short else _place)(cut.city, cut.state, cut.country, home)
    city, city_shown, state, state_shown, country = place
    postcode = postcode_shown = cut.postcode
    plus4 = fault = ""
    if postcode and not (country == "US" and _is_plain_zip(postcode)):
        if country == "US" and len(postcode) == 4 and state == "WA" and not cut.country:
            country = "AU"
        pad = country == "US" and _may_lack_zeros(postcode, city, state)
        found = read_postcode(postcode, country, pad=pad, stated=True)
        postcode, (postcode_shown,) = found.value, found.shown
        plus4, fault = found.parts.get("plus4", ""), found.reason
        country = country if cut.country else found.parts.get("country", country)
    return Locality(
        {"city": city, "state": state, "postcode": postcode, "plus4": plus4, "country": country},
        {
            "city": city_shown,
            "state": state_shown,
            "postcode": postcode_shown,
            "country": cut.country,
        },
        fault not in ("", PLACEHOLDER),
    )


def _is_plain_zip(text: str) -> bool:
    return len(text) == 5 and text.isascii() and text.isdigit() and text not in ("00000", "99999")


def _may_lack_zeros(postcode: str, city: str, state: str) -> bool:
    """A short postcode is a ZIP code that met a spreadsheet only if the rest does not deny it."""
    if state:
        return state in ZIP_STARTS_WITH_ZERO
    if not city or not postcode[:3].isdigit():
        return True
    padded = read_postcode(postcode, "US", pad=True).value
    return any(city in place.cities for place in us_reference().at_postcode(padded))


def _place(city: str, state: str, country: str, home: str) -> tuple[str, str, str, str, str]:
    """The city and the state, each for matching and for display, and the country."""
    named = country_code(country)
    where = named or home
    if where in KNOWN_COUNTRIES and (found := find_state(fold(state), where)):
        return city_name(city), proper_case(city), found[0], found[0], named or found[1]
    province = provinces(where).get(fold(state)) if state and where in CONTINENTAL else None
    code = province[0] if province else fold(state)
    return city_name(city, where), proper_case(city), code, state, where


_cached_place = lru_cache(30_000)(_place)
