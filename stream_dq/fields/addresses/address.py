"""Addresses, in one column or several."""

import re
from typing import ClassVar

from stream_dq.fields.addresses.abroad_last_line import cut_abroad
from stream_dq.fields.addresses.areas import (
    KNOWN_COUNTRIES,
    checked_country,
    city_name,
    country_code,
    country_name,
)
from stream_dq.fields.addresses.clues import Clues
from stream_dq.fields.addresses.columns import (
    Given,
    address_of,
    agree,
    area_of,
    box_line,
    may_hold_area,
    names_an_area,
    one_line,
    spread_street,
    with_area,
)
from stream_dq.fields.addresses.last_line import Cut, Cutter
from stream_dq.fields.addresses.lines import group_lines
from stream_dq.fields.addresses.localities import AREA_PARTS, Locality, read_locality
from stream_dq.fields.addresses.matching import ADDRESS, ADDRESS_TESTS, place_values
from stream_dq.fields.addresses.postal import Verifier
from stream_dq.fields.addresses.shortcut import ROLES, address_shortcut
from stream_dq.fields.addresses.streets import (
    Line,
    delivery_line,
    merge_lines,
    read_lines,
    read_plainly,
)
from stream_dq.fields.base import Derive, Shortcut, Standard, Words, settle
from stream_dq.fields.parsing.phonetics import sound_codes
from stream_dq.fields.parsing.placeholders import Placeholders
from stream_dq.fields.parsing.rules import rule_set
from stream_dq.fields.parsing.text import (
    MAX_LENGTH,
    fold,
    proper_case,
    undo_spreadsheet,
)
from stream_dq.fields.parsing.world import CONTINENTAL
from stream_dq.fields.roles import SpecFields
from stream_dq.fields.settings import basis_of, spec_country
from stream_dq.spec.model import Spec

_LINE_BREAKS = re.compile(r"[\r\n]+")
_USUAL_STREET = re.compile(r"ND?[WO]+T(?:,?[U#]N)?")
_STREET_ROLES = ("", "street", "street2", "whole")


class Address(Words, name="address"):
    identifies = "contact"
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
        "city": "town suburb locality",
        "state": "province region st",
        "postcode": "zip zipcode postalcode postal",
        "country": "countrycode",
        "whole": "",
    }
    placeholders = Placeholders("address")

    @classmethod
    def named_values(cls, fields: SpecFields) -> dict[str, str]:
        return place_values(fields)

    def __init__(self, spec: Spec, name: str) -> None:
        super().__init__(spec, name)
        self.repeats = len(self.roles) == 1  # Columns are read faster than they recur.
        self._country = checked_country(self.field.country)
        self._rules = rule_set("address", spec)
        self._clues = Clues(spec)
        self._basis = basis_of(self.field)
        self._verifier = Verifier(spec, self._read_lines, checked_country(spec_country(self.field)))
        self.parts = tuple(dict.fromkeys([*self.parts, *self._rules.patterns.parts]))
        looked_up = ("verification", "latitude", "longitude")
        self.derived = {part: self._looked_up(part) for part in looked_up} | sound_codes("street")

    def shortcut(self) -> Shortcut | None:
        if self.roles != ROLES or self._country != "US" or self._verifier.always:
            return None
        return address_shortcut(self, self._rules)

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
            return self._parse_mixed(texts, given)
        home = self._home(address_of(given))
        whole = given.pop("whole", "")
        standard, shown = self._parse_parts(given, home)
        if whole and agree(standard, self._parse_text(whole)):
            home = self._home(area_of(given, whole))
            cut = self._cut(whole, home)
            if lacks_street := not (given.get("street") or given.get("street2")):
                given |= {"street": cut.street, "number": ""}
            standard, shown = self._parse_parts(with_area(given, cut), home, spread=lacks_street)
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
        locality = read_locality(area_of(given), home)
        lines, shown = self._read_street_columns(given, locality)
        if (home in CONTINENTAL or may_hold_area(lines)) and (
            moved := self._move_area(given, home)
        ):
            locality = read_locality(area_of(moved), home)
            lines, shown = self._read_street_columns(moved, locality)
            if not (spread := "city" in self.roles or "whole" in self.roles):
                shown |= given  # The city has no other column to be shown in.
        standard = self._assemble(lines, locality)
        if "whole" in self.roles:
            shown["whole"] = one_line(lines, locality)
        if spread:
            spread_street(shown, lines, self.roles)
        return standard, shown | locality.shown

    def _move_area(self, given: Given, home: str) -> Given | None:
        """The columns, with a city, state or postcode taken off the street line that holds it."""
        area = area_of(given)
        for role in filter(given.get, ("street", "street2")):
            if area.city and not names_an_area(given[role], area.city):
                continue
            cut = self._cut(given[role], home)
            is_alone = not (area.city or area.postcode) and role == "street" and "," in given[role]
            repeats_city = city_name(cut.city) == city_name(area.city)
            has_state = cut.state and (not area.city or fold(cut.state) == fold(area.state))
            ends_in_city = cut.street and (is_alone or repeats_city)
            if cut.city and (cut.postcode or has_state or ends_in_city):
                return with_area(given, cut) | {role: cut.street}
        return None

    def _parse_text(self, text: str) -> Standard:
        home = self._home(Cut(text))
        cut = self._cut(text, home)
        locality = read_locality(cut, home)
        lines = self._read_lines(cut.street, locality.parts["country"])
        standard = self._assemble(lines, locality)
        if not standard.value:
            return self.missing()
        is_english = locality.parts["country"] in KNOWN_COUNTRIES
        standard.handled &= not (is_english and cut.postcode_first)  # It must be somewhere else.
        is_rewritten = is_english and not cut.postcode_first
        standard.shown = (one_line(lines, locality) if is_rewritten else text,)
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
                own = self._read_lines(f"{lead} {text}", locality.parts["country"])
                lines += own
                shown[role] = ", ".join([line.shown for line in own])
                if lead:
                    led = shown[role].upper().startswith(lead.upper())
                    shown[role] = shown[role][len(lead) :].strip() if led else proper_case(text)
        if box := undo_spreadsheet(given.get("po_box", "")):
            lines.append(box_line(box))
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
        home = self._home(area_of(given, ", ".join(loose)))
        has_city = bool(given.get("city"))
        names, streets, areas = group_lines(loose, self._rules, home, has_city)
        if unit := given.get("unit"):
            streets.append(unit if " " in unit else f"# {unit.lstrip('#')}")
        if box := given.get("po_box"):
            streets.append(f"PO Box {box}" if box.isdigit() else box)
        text = ", ".join([*streets, *areas])
        found = self._cut(text, home) if areas or not has_city else Cut(text)
        locality = read_locality(area_of(with_area(given, found)), home)
        standard = self._assemble(
            self._read_lines(found.street, locality.parts["country"]), locality
        )
        if not standard.value:
            return self.missing()
        if names:
            standard.parts["addressee"] = fold(" ".join(names))
        standard.shown = tuple(locality.shown.get(role, text) for role, text in columns)
        return standard

    def _cut(self, text: str, country: str) -> Cut:
        text, named = self._clues.split_country(text)
        if country not in CONTINENTAL:
            return Cutter(text, self._rules, country, self._verifier.reference).cut(named)
        cut = cut_abroad(text, country, self._clues.languages.of_country(country, text))
        cut.country = named
        return cut

    def _read_lines(self, text: str, country: str) -> list[Line]:
        if country in KNOWN_COUNTRIES:
            return read_lines(text, self._rules, country)
        if country in CONTINENTAL:
            return self._clues.languages.of_country(country, text).read(text.strip())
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
        if len(lines) > 1 and sum("number" in x.parts and "street" in x.parts for x in lines) > 1:
            standard.handled = False  # One of two streets was picked.
        incomplete = not (parts["city"] and parts["state"] and parts["postcode"])
        if self._verifier.always or (incomplete and self.field.complete):
            self._verify(standard, locality)
        region = f"{parts['state']} {parts['postcode']}".strip()
        pieces = [parts["line"], parts.get("extra"), parts["city"], region]
        # A foreign address keeps its country, without which it would not read the same again.
        is_foreign = parts["country"] != self._country and parts["country"] not in KNOWN_COUNTRIES
        if is_foreign and any(pieces) and (parts["city"] or region or locality.shown["country"]):
            pieces.append(country_name(parts["country"]) or fold(locality.shown["country"]))
        standard.value = ", ".join(filter(None, pieces))
        return standard

    def _verify(self, standard: Standard, locality: Locality) -> None:
        """Verify and complete the parts, and show those that changed."""
        parts = standard.parts
        for part, value in self._look_up(standard).items():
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

    def _look_up(self, standard: Standard) -> dict[str, str]:
        """A source's country does not vouch for a street that is not written as it is there."""
        is_assumed = self._basis == "spec" or (self._basis == "source" and not standard.handled)
        return self._verifier.verify(standard.parts, is_assumed=is_assumed)

    def _looked_up(self, part: str) -> Derive:
        def derive(standard: Standard) -> str:
            parts = standard.parts
            if "verification" not in parts:
                found = self._look_up(standard)
                parts.update({key: found[key] for key in found if key not in AREA_PARTS})
            return parts.get(part, "")

        return derive


def _is_ordinary(standard: Standard) -> bool:
    """True for a whole US address of the usual shape, which reads back the same."""
    parts = standard.parts
    is_whole = parts["city"] and parts["state"] and parts["postcode"] and parts["country"] == "US"
    return bool(is_whole and not standard.reason and _USUAL_STREET.fullmatch(standard.pattern))
