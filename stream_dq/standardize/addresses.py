"""Addresses, in one column or several."""

import re
from typing import ClassVar

from stream_dq.spec.model import Spec
from stream_dq.standardize.address_shortcut import ROLES, address_shortcut
from stream_dq.standardize.areas import KNOWN_COUNTRIES, checked_country, city_name, country_code
from stream_dq.standardize.base import Derive, FieldType, Shortcut, Standard, settle
from stream_dq.standardize.last_line import Cut, Cutter
from stream_dq.standardize.lines import group_lines
from stream_dq.standardize.localities import AREA_PARTS, Locality, read_locality
from stream_dq.standardize.phonetics import sound_codes
from stream_dq.standardize.placeholders import Placeholders
from stream_dq.standardize.postal import Verifier
from stream_dq.standardize.rules import rule_set
from stream_dq.standardize.settings import spec_country
from stream_dq.standardize.streets import Line, delivery_line, merge_lines, read_lines, read_plainly
from stream_dq.standardize.text import (
    MAX_LENGTH,
    fold,
    proper_case,
    undo_spreadsheet,
)

_LINE_BREAKS = re.compile(r"[\r\n]+")
_USUAL_STREET = re.compile(r"ND?[WO]+T(?:,?[U#]N)?")
_TELLING_PARTS = ("number", "street", "po_box", "city", "postcode")
_STREET_ROLES = ("", "street", "street2", "whole")


class Address(FieldType):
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
        "city": "town suburb locality",
        "state": "province region st",
        "postcode": "zip zipcode postalcode postal",
        "country": "countrycode",
        "whole": "",
    }
    placeholders = Placeholders("address")

    def __init__(self, spec: Spec, name: str) -> None:
        super().__init__(spec, name)
        self.repeats = len(self.roles) == 1  # Columns are read faster than they recur.
        self._country = checked_country(self.field.country)
        self._rules = rule_set("address", spec)
        self._verifier = Verifier(spec, self._rules, checked_country(spec_country(self.field)))
        self.parts = tuple(dict.fromkeys([*self.parts, *self._rules.patterns.parts]))
        looked_up = ("verification", "latitude", "longitude")
        self.derived = {part: self._looked_up(part) for part in looked_up} | sound_codes("street")

    def shortcut(self) -> Shortcut | None:
        if self.roles != ROLES or self._country != "US" or self._verifier.always:
            return None
        return address_shortcut(self, self._rules.lexicon.first_words(), self._street_may_hold_area)

    def tidy(self, value: str) -> str:
        return super().tidy(_LINE_BREAKS.sub(", ", value[:MAX_LENGTH].strip()))

    def invalid_columns(self, standard: Standard) -> list[bool]:
        if standard.reason == "bad_postcode" and "postcode" in self.roles:
            return [role == "postcode" for role in self.roles]
        return super().invalid_columns(standard)

    def parse(self, text: str) -> Standard:
        standard = self._parse_text(text)
        if standard.value and not _is_ordinary(standard) and not self._verifier.has_function:
            standard.value = settle(standard.value, lambda again: self._parse_text(again).value)
        return standard

    def parse_columns(self, texts: list[str]) -> Standard:
        given = dict(zip(self.roles, texts, strict=True))
        if "" in given:
            return self._parse_mixed(texts, given, _area_of(given))
        whole = given.pop("whole", "")
        standard, shown = self._parse_parts(given)
        if whole and _agree(standard, self._parse_text(whole)):
            cut = self._cut(whole, _area_of(given))
            if not any(map(given.get, ("street", "street2"))):
                given |= {"street": cut.street, "number": ""}
            standard, shown = self._parse_parts(
                _with_area(given, cut), spread=not standard.parts.get("line")
            )
        standard.shown = tuple([shown.get(role, "") for role in self.roles])
        return standard if standard.value else self.missing()

    def _street_may_hold_area(self, street: str) -> bool:
        """Whether a US street line may end in a city, a state or a postcode."""
        return _may_hold_area(read_lines(street, self._rules, "US"))

    def _parse_parts(
        self, given: dict[str, str], *, spread: bool = False
    ) -> tuple[Standard, dict[str, str]]:
        """Also each role's display form. With `spread`, the street came from a one-line address."""
        locality = read_locality(_area_of(given), self._country)
        lines, shown = self._read_street_columns(given, locality)
        if _may_hold_area(lines) and (moved := self._move_area(given)):
            locality = read_locality(_area_of(moved), self._country)
            lines, shown = self._read_street_columns(moved, locality)
            if not (spread := "city" in self.roles or "whole" in self.roles):
                shown |= given  # The city has no other column to be shown in.
        standard = self._assemble(lines, locality)
        if "whole" in self.roles:
            shown["whole"] = _one_line(lines, locality)
        if spread:
            _spread_street(shown, lines, self.roles)
        return standard, shown | locality.shown

    def _move_area(self, given: dict[str, str]) -> dict[str, str] | None:
        """The columns, with a city, state or postcode taken off the street line that holds it."""
        area = _area_of(given)
        for role in ("street", "street2"):
            cut = self._cut(text := given.get(role, ""), area)
            is_alone = area == Cut() and role == "street" and "," in text and cut.street
            repeats_city = cut.street and city_name(cut.city) == city_name(area.city)
            if cut.city and (cut.state or cut.postcode or is_alone or repeats_city):
                return _with_area(given, cut) | {role: cut.street}
        return None

    def _parse_text(self, text: str) -> Standard:
        cut = self._cut(text, Cut())
        locality = read_locality(cut, self._country)
        lines = self._read_lines(cut.street, locality)
        standard = self._assemble(lines, locality)
        if not standard.value:
            return self.missing()
        is_rewritten = locality.parts["country"] in KNOWN_COUNTRIES and not cut.postcode_first
        standard.shown = (_one_line(lines, locality) if is_rewritten else text,)
        return standard

    def _read_street_columns(
        self, given: dict[str, str], locality: Locality
    ) -> tuple[list[Line], dict[str, str]]:
        lines: list[Line] = []
        number = undo_spreadsheet(given["number"]) if "number" in given else ""
        shown = {"number": number}
        for role in ("street", "street2", "unit"):
            if text := given.get(role):
                lead = number if role == "street" else ""
                if role == "unit" and " " not in text and not text.startswith("#"):
                    lead, text = "#", undo_spreadsheet(text)
                own = self._read_lines(f"{lead} {text}", locality)
                lines += own
                shown[role] = ", ".join([line.shown for line in own])
                if lead:
                    led = shown[role].upper().startswith(lead.upper())
                    shown[role] = shown[role][len(lead) :].strip() if led else proper_case(text)
        if number and not given.get("street"):
            lines.insert(0, Line({"number": fold(number)}, number, "N"))
        return lines, shown

    def _parse_mixed(self, texts: list[str], given: dict[str, str], cut: Cut) -> Standard:
        """Lines whose content must tell what they are. They are shown where they were typed."""
        columns = list(zip(self.roles, texts, strict=True))
        loose = [text for role, text in columns if text and role in _STREET_ROLES]
        if given.get("number"):
            loose[:1] = [" ".join([given["number"], *loose[:1]])]
        names, streets, areas = group_lines(loose, self._rules, self._country, bool(cut.city))
        if unit := given.get("unit"):
            streets.append(unit if " " in unit else f"# {unit.lstrip('#')}")
        text = ", ".join([*streets, *areas])
        found = self._cut(text, cut) if areas or not cut.city else Cut(text)
        for piece in (*AREA_PARTS, "country"):
            setattr(found, piece, getattr(cut, piece) or getattr(found, piece))
        locality = read_locality(found, self._country)
        standard = self._assemble(self._read_lines(found.street, locality), locality)
        if not standard.value:
            return self.missing()
        if names:
            standard.parts["addressee"] = fold(" ".join(names))
        standard.shown = tuple(locality.shown.get(role, text) for role, text in columns)
        return standard

    def _cut(self, text: str, known: Cut) -> Cut:
        country = country_code(known.country) or self._country
        return Cutter(text, self._rules, country, self._verifier.reference).cut()

    def _read_lines(self, text: str, locality: Locality) -> list[Line]:
        country = locality.parts["country"]
        if country in KNOWN_COUNTRIES:
            return read_lines(text, self._rules, country)
        tokens = rule_set("text").tokenize(text)
        return [read_plainly(tokens)] if tokens else []

    def _assemble(self, lines: list[Line], locality: Locality) -> Standard:
        """The standard form, but for its display form."""
        parts = merge_lines(lines)
        parts.update(locality.parts)
        parts["line"] = delivery_line(parts)
        standard = Standard("", (), parts, "bad_postcode" if locality.bad_postcode else "")
        for line in lines:
            standard.pattern += f",{line.pattern}" if standard.pattern else line.pattern
            standard.handled &= line.handled
        incomplete = not (parts["city"] and parts["state"] and parts["postcode"])
        if self._verifier.always or (incomplete and self.field.complete):
            self._verify(standard, locality)
        region = f"{parts['state']} {parts['postcode']}".strip()
        pieces = [parts["line"], parts.get("extra"), parts["city"], region]
        if parts["country"] not in KNOWN_COUNTRIES and any(pieces):
            pieces.append(fold(locality.shown["country"]))
        standard.value = ", ".join(filter(None, pieces))
        return standard

    def _verify(self, standard: Standard, locality: Locality) -> None:
        """Verify and complete the parts, and show those that changed."""
        parts = standard.parts
        for part, value in self._verifier.verify(parts).items():
            if part not in AREA_PARTS or (self.field.complete and not parts[part]):
                parts[part] = value
        if corrections := self._verifier.ask_function(parts):
            parts.update(corrections)
            parts["line"] = delivery_line({part: text for part, text in parts.items() if text})
        if not self._verifier.is_enough(parts):
            standard.reason = "unverified"
        for part in AREA_PARTS:
            if parts[part] != locality.parts[part]:
                locality.shown[part] = proper_case(parts[part]) if part == "city" else parts[part]

    def _looked_up(self, part: str) -> Derive:
        def derive(standard: Standard) -> str:
            parts = standard.parts
            if "verification" not in parts:
                found = self._verifier.verify(parts)
                parts.update({key: found[key] for key in found if key not in AREA_PARTS})
            return parts.get(part, "")

        return derive


def _is_ordinary(standard: Standard) -> bool:
    """True for a whole US address of the usual shape, which reads back the same."""
    parts = standard.parts
    is_whole = parts["city"] and parts["state"] and parts["postcode"] and parts["country"] == "US"
    return bool(is_whole and not standard.reason and _USUAL_STREET.fullmatch(standard.pattern))


def _may_hold_area(lines: list[Line]) -> bool:
    """Words are left over, or what was taken for a unit is long enough to be a postcode."""
    for place, line in enumerate(lines):
        parts = line.parts
        if not line.handled or "extra" in parts or (place and "street" in parts):
            return True
        if len(parts.get("unit", "")) > 3 or (place and "number" in parts):
            return True
    return False


def _area_of(given: dict[str, str]) -> Cut:
    get = given.get
    return Cut("", get("city", ""), get("state", ""), get("postcode", ""), get("country", ""))


def _with_area(given: dict[str, str], cut: Cut) -> dict[str, str]:
    """Columns that are filled win."""
    return given | {
        role: given.get(role) or getattr(cut, role) for role in (*AREA_PARTS, "country")
    }


def _agree(one: Standard, other: Standard) -> bool:
    """Two different addresses must not be mixed."""
    pairs = ((one.parts.get(part), other.parts.get(part)) for part in _TELLING_PARTS)
    return all(own == theirs for own, theirs in pairs if own and theirs)


def _one_line(lines: list[Line], locality: Locality) -> str:
    area = locality.shown
    if locality.parts["country"] in KNOWN_COUNTRIES:
        place = [area["city"], f"{area['state']} {area['postcode']}".strip()]
    else:
        place = [f"{area['postcode']} {area['city']}".strip(), area["state"]]
    return ", ".join(filter(None, [*(line.shown for line in lines), *place, area["country"]]))


def _spread_street(shown: dict[str, str], lines: list[Line], roles: tuple[str, ...]) -> None:
    """Move the number and the unit from the street's display form to their own columns."""
    for role, pieces in [
        ("number", [line.number_shown for line in lines]),
        ("unit" if "unit" in roles else "street2", [line.unit_shown for line in lines]),
    ]:
        if role in roles and not shown.get(role):
            for piece in filter(
                None, pieces[:] if role != "number" else [*filter(None, pieces)][:1]
            ):
                alone = rf"(?:^|,? ){re.escape(piece)}(?=[ ,]|$)"
                street, found = re.subn(alone, "", shown.get("street", ""), count=1)
                if found:
                    shown["street"] = street.strip(", ")
                    shown[role] = f"{shown.get(role, '')} {piece}".strip()
