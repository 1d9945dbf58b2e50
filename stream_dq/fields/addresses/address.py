"""Addresses, in one column or several."""

import re
from functools import lru_cache
from typing import ClassVar

from msgspec import Struct

from stream_dq.fields.addresses.areas import (
    ZIP_STARTS_WITH_ZERO,
    checked_country,
    city_name,
    country_code,
    country_name,
    find_state,
    known_country,
    read_postcode,
)
from stream_dq.fields.addresses.clues import Clues
from stream_dq.fields.addresses.conventions import (
    CONTINENTAL,
    ENGLISH,
    PARSED,
    SELF_EVIDENT,
    conventions,
)
from stream_dq.fields.addresses.last_line import Cut, Cutter, address_in, split_country
from stream_dq.fields.addresses.lines import group_lines
from stream_dq.fields.addresses.matching import ADDRESS, ADDRESS_TESTS, place_values
from stream_dq.fields.addresses.places import us_reference
from stream_dq.fields.addresses.postal import Verifier, may_be_abroad, shown_correction
from stream_dq.fields.addresses.shortcut import ROLES, address_shortcut
from stream_dq.fields.addresses.streets import (
    Line,
    delivery_line,
    may_hold_area,
    merge_lines,
    read_unparsed,
)
from stream_dq.fields.base import PLACEHOLDER, Derive, Shortcut, Standard, Words, settle
from stream_dq.fields.parsing.phonetics import sound_codes
from stream_dq.fields.parsing.placeholders import Placeholders
from stream_dq.fields.parsing.text import (
    MAX_LENGTH,
    fold,
    proper_case,
    squeeze,
    undo_spreadsheet,
    without_html,
)
from stream_dq.fields.parsing.world import provinces
from stream_dq.fields.roles import SpecFields
from stream_dq.fields.settings import basis_of, spec_country
from stream_dq.spec.model import Spec

AREA_PARTS = ("city", "state", "postcode")
MISMATCH = "postcode_elsewhere"

Given = dict[str, str]
"""The text of each role's column."""

_LINE_BREAKS = re.compile(r"[\r\n]+")
_USUAL_STREET = re.compile(r"ND?[WO]+T(?:,?[U#]N)?")
_STREET_ROLES = ("", "street", "street2", "whole")
_LIKE_POSTCODE = re.compile(r"\d{3}|\d[A-Za-z][A-Za-z\d]\b")
_BOX_NUMBER = re.compile(r"\b[A-Z]?\d.*|\d.*|\b[A-Z]$")
_BLAMED = {"bad_postcode": ("postcode",), MISMATCH: AREA_PARTS}
"""The roles whose columns a fault makes invalid, if the postcode has a column."""


class Area(Struct, gc=False):
    """City, state, postcode and country, which are read together since each explains the others."""

    parts: dict[str, str]
    shown: dict[str, str]
    fault: str = ""


class Address(Words, name="address"):
    identifies = "contact"
    libraries = ("phonenumbers",)
    depends_on_country = weighs_country_basis = True
    survives_whole = True
    joiner = ", "
    matching = (ADDRESS,)
    named_tests = ADDRESS_TESTS
    parts: tuple[str, ...] = (
        *("number", "number_high", "pre_direction", "street", "street_type", "post_direction"),
        *("unit", "unit_type", "po_box", "rural_route", "line", "extra"),
        *("addressee", "care_of", "attention", *AREA_PARTS, "plus4", "country"),
    )
    role_names: ClassVar = {
        "number": "streetnumber housenumber houseno streetno",
        "street": "streetname streetaddress address addr",
        "street2": "",
        "unit": "unitnumber apt apartment suite flat",
        "po_box": "",
        "city": "town suburb area",
        "state": "province region st",
        "postcode": "zip zipcode postalcode postal",
        "country": "countrycode",
        "whole": "",
    }
    placeholders = Placeholders("address")

    @classmethod
    def named_values(cls, fields: SpecFields) -> dict[str, str]:
        return place_values(fields)

    @classmethod
    def distinct(cls, values: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
        """An address is listed once, however its country is spelt and whether or not it has one."""
        if len(values) < 2:
            return values
        spellings: dict[tuple[str, frozenset[str]], tuple[str, ...]] = {}
        for value in values:
            spellings.setdefault(_country_apart(value), value)
        countries_at: dict[str, list[frozenset[str]]] = {}
        for place, countries in spellings:
            countries_at.setdefault(place, []).append(countries)
        kept = []
        for (place, countries), value in spellings.items():
            if not any(countries < others for others in countries_at[place]):
                kept.append(value)
        return kept

    def __init__(self, spec: Spec, name: str) -> None:
        super().__init__(spec, name)
        self.repeats = len(self.roles) == 1  # Columns are read faster than they recur.
        self._country = checked_country(self.field.country)
        self._clues = Clues(spec)
        self._rules = self._clues.english.rules
        self._basis = basis_of(self.field)
        self._verifier = Verifier(spec, self._read_lines, checked_country(spec_country(self.field)))
        self.parts = tuple(dict.fromkeys([*self.parts, *self._rules.patterns.parts]))
        looked_up = ("verification", "latitude", "longitude")
        self.derived = {part: self._looked_up(part) for part in looked_up} | sound_codes("street")

    def shortcut(self) -> Shortcut | None:
        if self.roles != ROLES or self._country != "US" or self._verifier.always:
            return None
        return address_shortcut(self, self._clues.english, self._verifier)

    def tidy(self, value: str) -> str:
        lines = without_html(value[:MAX_LENGTH]).strip()
        return super().tidy(_LINE_BREAKS.sub(", ", lines))

    def invalid_columns(self, standard: Standard) -> list[bool]:
        if standard.reason in _BLAMED and "postcode" in self.roles:
            return [role in _BLAMED[standard.reason] for role in self.roles]
        return super().invalid_columns(standard)

    def parse(self, text: str) -> Standard:
        standard = self._parse_text(text)
        if standard.value and not _is_ordinary(standard) and not self._verifier.has_function:
            standard.value = settle(standard.value, lambda again: self._parse_text(again).value)
        return standard

    def parse_columns(self, texts: list[str]) -> Standard:
        given = dict(zip(self.roles, texts, strict=True))
        if "" in given:
            return self._parse_mixed(texts, given)
        home = self._home(address_in(given))
        whole = given.pop("whole", "")
        standard, shown = self._parse_parts(given, home)
        if whole and _agree(standard, self._parse_text(whole)):
            home = self._home(_with_street(given, whole))
            cut = self._cut(whole, home)
            lacks_street = not (given.get("street") or given.get("street2"))
            if lacks_street:
                given |= {"street": cut.street, "number": ""}
            standard, shown = self._parse_parts(_with_area(given, cut), home, spread=lacks_street)
        standard.shown = tuple([shown.get(role, "") for role in self.roles])
        return standard if standard.value else self.missing()

    def _home(self, address: Cut) -> str:
        """The country that the address names or shows, or else the record's."""
        if address.country:
            return country_code(address.country)
        if self._basis == "address":
            return self._country
        shown = self._clues.of_address(address, self._country, stated=self._basis == "column")
        return shown[0] if shown and self._country not in shown else self._country

    def _parse_parts(
        self, given: Given, home: str, *, spread: bool = False
    ) -> tuple[Standard, Given]:
        """Also each role's display form. With `spread`, the street came from a one-line address."""
        area = _read_area(given, home)
        lines, shown = self._read_street_columns(given, area)
        # Where the number follows the street, a city and postcode can pass for a second street.
        is_suspect = home in CONTINENTAL or may_hold_area(lines)
        if is_suspect and (moved := self._move_area(given, home)):
            area = _read_area(moved, home)
            lines, shown = self._read_street_columns(moved, area)
            spread = "city" in self.roles or "whole" in self.roles
            if not spread:
                shown |= given  # The city has no other column to be shown in.
        standard = self._assemble(lines, area)
        if "whole" in self.roles:
            shown["whole"] = _one_line(lines, area)
        if spread:
            _spread_street(shown, lines, self.roles)
        return standard, shown | area.shown

    def _move_area(self, given: Given, home: str) -> Given | None:
        """The columns, with a city, state or postcode taken off the street line that holds it."""
        city, state = city_name(given.get("city", "")), fold(given.get("state", ""))
        for role in filter(given.get, ("street", "street2")):
            text = given[role]
            # Beside a filled city, a street is cut only if it repeats that or may hold a postcode.
            if city and not (_LIKE_POSTCODE.search(text, 2) or city in city_name(text)):
                continue
            cut = self._cut(text, home)
            is_alone = not (city or given.get("postcode")) and role == "street" and "," in text
            ends_in_city = cut.street and (is_alone or city_name(cut.city) == city)
            has_state = cut.state and (not city or fold(cut.state) == state)
            if cut.city and (cut.postcode or has_state or ends_in_city):
                return _with_area(given, cut) | {role: cut.street}
        return None

    def _parse_text(self, text: str) -> Standard:
        home = self._home(Cut(text))
        cut = self._cut(text, home)
        area = _read_area(_with_area({}, cut), home)
        lines = self._read_lines(cut.street, area.parts["country"])
        standard = self._assemble(lines, area)
        if not standard.value:
            return self.missing()
        standard.shown = (text,)
        if area.parts["country"] in ENGLISH:
            if cut.postcode_first:
                standard.handled = False  # It must be in some other country.
            else:
                standard.shown = (_one_line(lines, area),)
        return standard

    def _read_street_columns(self, given: Given, area: Area) -> tuple[list[Line], Given]:
        """Also each column's display form."""
        lines: list[Line] = []
        number = undo_spreadsheet(given.get("number", ""))
        shown = {"number": number}
        for role in filter(given.get, ("street", "street2", "unit")):
            # A street is read after its number, and a bare unit after a sign that it is one.
            lead, text = number if role == "street" else "", given[role]
            if role == "unit" and " " not in text and not text.startswith("#"):
                lead, text = "#", undo_spreadsheet(text)
            own = self._read_lines(f"{lead} {text}", area.parts["country"])
            lines += own
            shown[role] = ", ".join([line.shown for line in own])
            if shown[role].upper().startswith(lead.upper()):
                shown[role] = shown[role][len(lead) :].strip()
            else:
                shown[role] = proper_case(text)
        if box := undo_spreadsheet(given.get("po_box", "")):
            # The column may hold "PO Box 12", "Postfach 10 20 30" or the number alone.
            found = _BOX_NUMBER.search(fold(box))
            lines.append(Line({"po_box": squeeze(found[0] if found else box)}, box, "BN"))
            shown["po_box"] = box
        if number and not given.get("street"):
            lines.insert(0, Line({"number": fold(number)}, number, "N"))
        return lines, shown

    def _parse_mixed(self, texts: list[str], given: Given) -> Standard:
        """Lines whose content must tell what they are. They are shown where they were typed."""
        columns = list(zip(self.roles, texts, strict=True))
        loose = [text for role, text in columns if text and role in _STREET_ROLES]
        if given.get("number"):
            loose[:1] = [" ".join([given["number"], *loose[:1]])]
        home = self._home(_with_street(given, ", ".join(loose)))
        has_city = bool(given.get("city"))
        names, streets, areas = group_lines(loose, self._rules, home, has_city)
        if unit := given.get("unit"):
            streets.append(unit if " " in unit else f"# {unit.lstrip('#')}")
        if box := given.get("po_box"):
            streets.append(f"PO Box {box}" if box.isdigit() else box)
        text = ", ".join([*streets, *areas])
        found = self._cut(text, home) if areas or not has_city else Cut(text)
        area = _read_area(_with_area(given, found), home)
        standard = self._assemble(self._read_lines(found.street, area.parts["country"]), area)
        if not standard.value:
            return self.missing()
        if names:
            standard.parts["addressee"] = fold(" ".join(names))
        standard.shown = tuple(area.shown.get(role, text) for role, text in columns)
        return standard

    def _cut(self, text: str, country: str) -> Cut:
        text, named = split_country(text, self._clues.english)
        language = self._clues.language(country, text)
        return Cutter(language, country, self._verifier.reference).cut(text, named)

    def _read_lines(self, text: str, country: str) -> list[Line]:
        if country not in PARSED:
            return read_unparsed(text)
        return self._clues.language(country, text).read(text, country)

    def _assemble(self, lines: list[Line], area: Area) -> Standard:
        """The standard form, but for its display form."""
        parts = merge_lines(lines, type_in_name=area.parts["country"] in CONTINENTAL)
        parts.update(area.parts)
        parts["line"] = delivery_line(parts)
        standard = Standard("", (), parts, area.fault)
        for line in lines:
            standard.pattern += f",{line.pattern}" if standard.pattern else line.pattern
            standard.handled &= line.handled
        if len(lines) > 1 and sum("number" in x.parts and "street" in x.parts for x in lines) > 1:
            standard.handled = False  # One of two streets was picked.
        if parts["postcode"] and not area.fault:
            self._check_area(standard, area)
        incomplete = not (parts["city"] and parts["state"] and parts["postcode"])
        if self._verifier.always or (incomplete and self.field.complete):
            self._verify(standard, area)
        region = f"{parts['state']} {parts['postcode']}".strip()
        pieces = [parts["line"], parts.get("extra"), parts["city"], region]
        # A foreign address keeps its country, without which it would not read the same again.
        is_foreign = parts["country"] != self._country and parts["country"] not in SELF_EVIDENT
        if is_foreign and any(pieces) and (parts["city"] or region or area.shown["country"]):
            pieces.append(country_name(parts["country"]) or fold(area.shown["country"]))
        standard.value = ", ".join(filter(None, pieces))
        return standard

    def _check_area(self, standard: Standard, area: Area) -> None:
        """Correct a slip in the city, and flag a postcode that lies elsewhere."""
        parts = standard.parts
        country, city = parts["country"], parts["city"]
        checked = self._verifier.checked_city(country, city, parts["state"], parts["postcode"])
        if checked is None:
            if not (self._is_assumed(standard) and may_be_abroad(parts)):
                standard.reason = MISMATCH
        elif checked != city and self.field.complete:
            parts["city"] = area.parts["city"] = checked
            area.shown["city"] = shown_correction(checked, area.shown["city"])

    def _verify(self, standard: Standard, area: Area) -> None:
        """Verify and complete the parts, and show those that changed."""
        parts = standard.parts
        for part, value in self._look_up(standard).items():
            if part not in AREA_PARTS or (self.field.complete and not parts[part]):
                parts[part] = value
        if corrections := self._verifier.ask_function(parts):
            if standard.reason == MISMATCH and corrections.keys() & {"verification", *AREA_PARTS}:
                standard.reason = ""  # The user's verifier has the last word.
            parts.update(corrections)
            parts["line"] = delivery_line({part: text for part, text in parts.items() if text})
        if not self._verifier.is_enough(parts):
            standard.reason = "unverified"
        for part in AREA_PARTS:
            if parts[part] != area.parts[part]:
                area.shown[part] = proper_case(parts[part]) if part == "city" else parts[part]

    def _is_assumed(self, standard: Standard) -> bool:
        """A source's country does not count for a street that is not written as it is there."""
        return self._basis == "spec" or (self._basis == "source" and not standard.handled)

    def _look_up(self, standard: Standard) -> dict[str, str]:
        return self._verifier.verify(standard.parts, is_assumed=self._is_assumed(standard))

    def _looked_up(self, part: str) -> Derive:
        def derive(standard: Standard) -> str:
            parts = standard.parts
            if "verification" not in parts:
                found = self._look_up(standard)
                parts.update({key: found[key] for key in found if key not in AREA_PARTS})
            return parts.get(part, "")

        return derive


@lru_cache(maxsize=4096)
def _country_apart(shown: tuple[str, ...]) -> tuple[str, frozenset[str]]:
    """The rest of an address, and the codes of the pieces that could be its country: CA is one."""
    rest, countries = [], set()
    for piece in ", ".join(filter(None, shown)).split(", "):
        if code := known_country(piece):
            countries.add(code)
        else:
            rest.append(piece.casefold())
    return " ".join(rest), frozenset(countries)


def _is_ordinary(standard: Standard) -> bool:
    """True for a whole US address of the usual shape, which reads back the same."""
    parts = standard.parts
    is_whole = parts["city"] and parts["state"] and parts["postcode"] and parts["country"] == "US"
    return bool(is_whole and not standard.reason and _USUAL_STREET.fullmatch(standard.pattern))


def _read_area(given: Given, home: str) -> Area:
    """`home` is the country to assume where the address shows no other."""
    city, state, named = given.get("city", ""), given.get("state", ""), given.get("country", "")
    is_short = len(city) + len(state) + len(named) < 80  # Longer ones would only bloat the cache.
    place = (_cached_place if is_short else _place)(city, state, named, home)
    city, city_shown, state, state_shown, country = place
    postcode = given.get("postcode", "")
    area = Area(
        {"city": city, "state": state, "postcode": postcode, "plus4": "", "country": country},
        {"city": city_shown, "state": state_shown, "postcode": postcode, "country": named},
    )
    is_zip = country == "US" and len(postcode) == 5 and postcode.isascii() and postcode.isdigit()
    if not postcode or (is_zip and postcode not in ("00000", "99999")):
        return area
    if country == "US" and len(postcode) == 4 and state == "WA" and not named:
        country = "AU"
    pad = country != "US" or _may_lack_zeros(postcode, city, state)
    found = read_postcode(postcode, country, pad=pad, stated=True)
    if not named:
        area.parts["country"] = found.parts.get("country", country)
    area.parts.update(postcode=found.value, plus4=found.parts.get("plus4", ""))
    area.shown["postcode"] = found.shown[0]
    if found.reason not in ("", PLACEHOLDER):
        area.fault = "bad_postcode"
    return area


def _may_lack_zeros(postcode: str, city: str, state: str) -> bool:
    """A short postcode is a ZIP code that met a spreadsheet only if the rest does not deny it."""
    if state:
        return state in ZIP_STARTS_WITH_ZERO
    if not city or not postcode[:3].isdigit():
        return True
    padded = read_postcode(postcode, "US").value
    return any(city in place.cities for place in us_reference().at_postcode(padded))


def _place(city: str, state: str, named: str, home: str) -> tuple[str, str, str, str, str]:
    """The city and the state, each for matching and for display, and the country."""
    named = country_code(named)
    country = named or home
    if country in SELF_EVIDENT and (found := find_state(fold(state), country)):
        return city_name(city), proper_case(city), found[0], found[0], named or found[1]
    code = fold(state)
    if country in CONTINENTAL and code in provinces(country):
        code = provinces(country)[code].code
    return city_name(city, country), proper_case(city), code, state, country


_cached_place = lru_cache(30_000)(_place)
"""About as many as the US has cities."""


def _with_street(given: Given, street: str) -> Cut:
    return address_in(given | {"number": "", "street": street, "street2": "", "": ""})


def _with_area(given: Given, cut: Cut) -> Given:
    """Columns that are filled win."""
    roles = (*AREA_PARTS, "country")
    return given | {role: given.get(role) or getattr(cut, role) for role in roles}


def _agree(one: Standard, other: Standard) -> bool:
    """Whether two readings can be of one address, so that each may add to the other."""
    for part in ("number", "street", "po_box", "city", "postcode"):
        own, theirs = one.parts.get(part), other.parts.get(part)
        if own and theirs and own != theirs:
            return False
    return True


def _one_line(lines: list[Line], area: Area) -> str:
    shown = area.shown
    if conventions(area.parts["country"]).postcode_place == "before city":
        place = [f"{shown['postcode']} {shown['city']}".strip(), shown["state"]]
    elif shown["state"] or area.parts["country"] in SELF_EVIDENT:
        place = [shown["city"], f"{shown['state']} {shown['postcode']}".strip()]
    else:
        place = [f"{shown['city']} {shown['postcode']}".strip()]
    return ", ".join(filter(None, [*(line.shown for line in lines), *place, shown["country"]]))


def _spread_street(shown: Given, lines: list[Line], roles: tuple[str, ...]) -> None:
    """Move the number and the unit from the street's display form to their own columns."""
    numbers = [line.number_shown for line in lines if line.number_shown]
    units = [line.unit_shown for line in lines if line.unit_shown]
    unit_role = "unit" if "unit" in roles else "street2"
    for role, pieces in [("number", numbers[:1]), (unit_role, units)]:
        if role not in roles or shown.get(role):
            continue
        for piece in pieces:
            alone = rf"(?:^|,? ){re.escape(piece)}(?=[ ,]|$)"
            street, found = re.subn(alone, "", shown.get("street", ""), count=1, flags=re.I)
            if found:
                shown["street"] = street.strip(", ")
                shown[role] = f"{shown.get(role, '')} {piece}".strip()
