"""Addresses, in one column or several."""

import re
from typing import ClassVar

from stream_dq.spec.model import Spec
from stream_dq.standardize.address_shortcut import ROLES, address_shortcut
from stream_dq.standardize.areas import KNOWN_COUNTRIES, checked_country, country_code
from stream_dq.standardize.base import Derive, FieldType, Shortcut, Standard, settle
from stream_dq.standardize.last_line import Cut, Cutter
from stream_dq.standardize.lines import group_lines
from stream_dq.standardize.localities import AREA_PARTS, Locality, read_locality
from stream_dq.standardize.phonetics import sound_codes
from stream_dq.standardize.placeholders import Placeholders
from stream_dq.standardize.postal import Verifier
from stream_dq.standardize.rules import rule_set
from stream_dq.standardize.streets import Line, delivery_line, merge_lines, read_lines, read_plainly
from stream_dq.standardize.text import (
    MAX_LENGTH,
    fold,
    proper_case,
    undo_spreadsheet,
)

_LINE_BREAKS = re.compile(r"[\r\n]+")
_USUAL_STREET = re.compile(r"ND?[WO]+T(?:,?[U#]N)?")
_STREET_ROLES = ("", "street", "street2")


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
    }
    placeholders = Placeholders("address")

    def __init__(self, spec: Spec, name: str) -> None:
        super().__init__(spec, name)
        self.repeats = len(self.roles) == 1  # Columns are read faster than they recur.
        self._country = checked_country(self.field.country)
        self._rules = rule_set("address", spec)
        self._verifier = Verifier(spec, self._rules, self._country)
        self.parts = tuple(dict.fromkeys([*self.parts, *self._rules.patterns.parts]))
        looked_up = ("verification", "latitude", "longitude")
        self.derived = {part: self._looked_up(part) for part in looked_up} | sound_codes("street")

    def shortcut(self) -> Shortcut | None:
        if self.roles != ROLES or self._country != "US" or self._verifier.always:
            return None
        return address_shortcut(self, self._rules.lexicon.first_words())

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
        get = given.get
        cut = Cut("", get("city", ""), get("state", ""), get("postcode", ""), get("country", ""))
        if "" in given:
            return self._parse_mixed(texts, given, cut)
        locality = read_locality(cut, self._country)
        lines, shown = self._read_street_columns(given, locality)
        if not (cut.city and cut.state and cut.postcode) and _may_hold_area(lines):
            found = self._cut(f"{given.get('street', '')}, {given.get('street2', '')}", cut)
            if (found.state or found.postcode) and found.city and not cut.city:
                return self._parse_mixed(texts, given, cut)
        standard = self._assemble(lines, locality)
        shown.update(locality.shown)
        standard.shown = tuple([shown.get(role, "") for role in self.roles])
        return standard if standard.value else self.missing()

    def _parse_text(self, text: str) -> Standard:
        cut = self._cut(text, Cut())
        locality = read_locality(cut, self._country)
        lines = self._read_lines(cut.street, locality)
        standard = self._assemble(lines, locality)
        if not standard.value:
            return self.missing()
        if locality.parts["country"] in KNOWN_COUNTRIES and not cut.postcode_first:
            area = locality.shown
            region = f"{area['state']} {area['postcode']}".strip()
            pieces = [*(line.shown for line in lines), area["city"], region, area["country"]]
            text = ", ".join(filter(None, pieces))
        standard.shown = (text,)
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
    return len(lines) > 1 or any(not line.handled or "extra" in line.parts for line in lines)
