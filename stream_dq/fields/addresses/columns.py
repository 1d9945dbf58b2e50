"""Moving the pieces of an address between its columns."""

import re

from stream_dq.fields.addresses.areas import KNOWN_COUNTRIES, city_name
from stream_dq.fields.addresses.last_line import Cut
from stream_dq.fields.addresses.localities import AREA_PARTS, Locality
from stream_dq.fields.addresses.streets import Line
from stream_dq.fields.base import Standard
from stream_dq.fields.parsing.text import fold, squeeze

Given = dict[str, str]
"""The text of each role's column."""

_LIKE_POSTCODE = re.compile(r"\d{3}|\d[A-Za-z][A-Za-z\d]\b")
_BOX_NUMBER = re.compile(r"\b[A-Z]?\d.*|\d.*|\b[A-Z]$")
_TELLING_PARTS = ("number", "street", "po_box", "city", "postcode")


def area_of(given: Given, street: str = "") -> Cut:
    get = given.get
    return Cut(street, get("city", ""), get("state", ""), get("postcode", ""), get("country", ""))


def address_of(given: Given) -> Cut:
    """All that the columns hold, to be searched for signs of a country."""
    get = given.get
    street = f"{get('number', '')} {get('street', '')}".strip()
    text = ", ".join(filter(None, [street, get("street2"), get("")])) or get("whole", "")
    address = area_of(given, text)
    address.number_apart = bool(get("number"))
    return address


def with_area(given: Given, cut: Cut) -> Given:
    """Columns that are filled win."""
    roles = (*AREA_PARTS, "country")
    return given | {role: given.get(role) or getattr(cut, role) for role in roles}


def box_line(text: str) -> Line:
    """A column of boxes may hold "PO Box 12", "Postfach 10 20 30" or the number alone."""
    number = _BOX_NUMBER.search(fold(text))
    return Line({"po_box": squeeze(number[0] if number else text)}, text, "BN")


def may_hold_area(lines: list[Line]) -> bool:
    """Words are left over, or what was taken for a unit is long enough to be a postcode."""
    for place, line in enumerate(lines):
        parts = line.parts
        if not line.handled or "extra" in parts or len(parts.get("unit", "")) > 3:
            return True
        if place and ("street" in parts or "number" in parts):
            return True
    return False


def names_an_area(street: str, city: str) -> bool:
    """Beside a filled city, a street is cut only if it repeats the city or may hold a postcode."""
    return _LIKE_POSTCODE.search(street, 2) is not None or city_name(city) in city_name(street)


def agree(one: Standard, other: Standard) -> bool:
    """Whether two readings can be of one address, so that each may add to the other."""
    pairs = ((one.parts.get(part), other.parts.get(part)) for part in _TELLING_PARTS)
    return all(own == theirs for own, theirs in pairs if own and theirs)


def one_line(lines: list[Line], locality: Locality) -> str:
    area = locality.shown
    if locality.parts["country"] in KNOWN_COUNTRIES:
        place = [area["city"], f"{area['state']} {area['postcode']}".strip()]
    else:
        place = [f"{area['postcode']} {area['city']}".strip(), area["state"]]
    return ", ".join(filter(None, [*(line.shown for line in lines), *place, area["country"]]))


def spread_street(shown: Given, lines: list[Line], roles: tuple[str, ...]) -> None:
    """Move the number and the unit from the street's display form to their own columns."""
    numbers = [line.number_shown for line in lines if line.number_shown]
    units = [line.unit_shown for line in lines if line.unit_shown]
    for role, pieces in [
        ("number", numbers[:1]),
        ("unit" if "unit" in roles else "street2", units),
    ]:
        for piece in pieces if role in roles and not shown.get(role) else ():
            alone = rf"(?:^|,? ){re.escape(piece)}(?=[ ,]|$)"
            street, found = re.subn(alone, "", shown.get("street", ""), count=1, flags=re.I)
            if found:
                shown["street"] = street.strip(", ")
                shown[role] = f"{shown.get(role, '')} {piece}".strip()
