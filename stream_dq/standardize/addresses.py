"""Addresses, in one column or several."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import ClassVar

from stream_dq.spec.model import Spec
from stream_dq.standardize.areas import (
    KNOWN_COUNTRIES,
    ZIP_STARTS_WITH_ZERO,
    checked_country,
    city_name,
    country_code,
    find_state,
    read_postcode,
)
from stream_dq.standardize.base import Derive, FieldType, Standard, settle
from stream_dq.standardize.last_line import Cut, Cutter
from stream_dq.standardize.lines import AREA, NAME, STREET, sort_lines
from stream_dq.standardize.phonetics import sound_codes
from stream_dq.standardize.postal import Verifier
from stream_dq.standardize.rules import rule_set
from stream_dq.standardize.streets import Line, delivery_line, merge_lines, read_lines, read_plainly
from stream_dq.standardize.text import fold, proper_case, undo_spreadsheet

_AREA_PARTS = ("city", "state", "postcode")
_LINE_BREAKS = re.compile(r"\s*[\r\n]+\s*")
_NOWHERE = re.compile(r"SAME(?: AS ABOVE)?|HOMELESS|NO FIXED (?:ABODE|ADDRESS)|NFA", re.IGNORECASE)

_Area = tuple[dict[str, str], dict[str, str], bool]
"""The parts, their display forms, and whether the postcode is malformed."""


class Address(FieldType):
    parts: tuple[str, ...] = (
        *("number", "number_high", "pre_direction", "street", "street_type", "post_direction"),
        *("unit", "unit_type", "po_box", "rural_route", "line", "extra"),
        *("addressee", "care_of", "attention", *_AREA_PARTS, "plus4", "country"),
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
    repeats = False

    def __init__(self, spec: Spec, name: str) -> None:
        super().__init__(spec, name)
        self._country = checked_country(self.field.country)
        self._rules = rule_set("address", spec)
        self._verifier = Verifier(spec, self._rules, self._country)
        self.parts = tuple(dict.fromkeys([*self.parts, *self._rules.patterns.parts]))
        looked_up = ("verification", "latitude", "longitude")
        self.derived = {part: self._looked_up(part) for part in looked_up} | sound_codes("street")

    def clean(self, value: str) -> str:
        if "\n" in value or "\r" in value:
            value = _LINE_BREAKS.sub(", ", value[:2000].strip())
        return super().clean(value)

    def is_placeholder(self, text: str) -> bool:
        return super().is_placeholder(text) or _NOWHERE.fullmatch(text) is not None

    def parse(self, text: str) -> Standard:
        standard = self._parse_text(text)
        if standard.value and standard.value != text:
            standard.value = settle(standard.value, lambda again: self._parse_text(again).value)
        return standard

    def parse_columns(self, texts: list[str]) -> Standard:
        if self.roles == ("",):
            return self.parse(texts[0])
        given = dict(zip(self.roles, texts, strict=True))
        cut = Cut("", *[given.get(role, "") for role in (*_AREA_PARTS, "country")])
        if "" in given:
            return self._parse_mixed(texts, given, cut)
        lines, shown = self._read_street_columns(given, cut)
        if not (cut.city and cut.state and cut.postcode) and _may_hold_area(lines):
            found = self._cut(", ".join(filter(None, map(shown.get, ("street", "street2")))), cut)
            if found.state or found.postcode:
                return self._parse_mixed(texts, given, cut)
        standard, area = self._assemble(lines, cut)
        shown.update(area)
        standard.shown = tuple([shown.get(role, "") for role in self.roles])
        return standard if standard.value else self.missing()

    def _parse_text(self, text: str) -> Standard:
        cut = self._cut(text, Cut())
        lines = self._read_lines(cut.street, cut)
        standard, area = self._assemble(lines, cut)
        if not standard.value:
            return self.missing()
        region = " ".join(filter(None, [area["state"], area["postcode"]]))
        pieces = [*(line.shown for line in lines), area["city"], region, area["country"]]
        standard.shown = (", ".join(filter(None, pieces)),)
        return standard

    def _read_street_columns(
        self, given: dict[str, str], cut: Cut
    ) -> tuple[list[Line], dict[str, str]]:
        lines: list[Line] = []
        shown = {}
        number = shown["number"] = undo_spreadsheet(given["number"]) if "number" in given else ""
        for role in ("street", "street2", "unit"):
            if text := given.get(role):
                is_bare = role == "unit" and " " not in text and not text.startswith("#")
                text = undo_spreadsheet(text) if is_bare else text
                lead = "# " if is_bare else f"{number} " if number and role == "street" else ""
                own = self._read_lines(lead + text, cut)
                lines += own
                display = ", ".join([line.shown for line in own])
                shown[role] = (
                    display.removeprefix(lead.upper().strip()).strip() if lead else display
                )
        if number and not given.get("street"):
            lines.insert(0, Line({"number": fold(number)}, number, "N"))
        return lines, shown

    def _parse_mixed(self, texts: list[str], given: dict[str, str], cut: Cut) -> Standard:
        """Lines whose content must tell what they are. They are shown where they were typed."""
        loose = [
            t for r, t in zip(self.roles, texts, strict=True) if r in ("", "street", "street2")
        ]
        loose = [text for text in loose if text]
        if given.get("number"):
            loose[:1] = [" ".join([given["number"], *loose[:1]])]
        domains = sort_lines(loose, self._rules, self._country)
        if cut.city or STREET not in domains:
            domains = _keep_a_street(loose, domains, has_city=bool(cut.city))
        names, streets, areas = (_in_domain(loose, domains, each) for each in (NAME, STREET, AREA))
        if unit := given.get("unit"):
            streets.append(unit if " " in unit else f"# {unit.lstrip('#')}")
        text = ", ".join([*streets, *areas])
        found = self._cut(text, cut) if areas or not cut.city else Cut(text)
        for piece in (*_AREA_PARTS, "country"):
            setattr(found, piece, getattr(cut, piece) or getattr(found, piece))
        standard, area = self._assemble(self._read_lines(found.street, found), found)
        if not standard.value:
            return self.missing()
        standard.parts["addressee"] = fold(" ".join(names))
        standard.shown = tuple(area.get(r, t) for r, t in zip(self.roles, texts, strict=True))
        return standard

    def _cut(self, text: str, known: Cut) -> Cut:
        country = country_code(known.country) if known.country else self._country
        return Cutter(text, self._rules, country, self._verifier.reference).cut()

    def _read_lines(self, text: str, cut: Cut) -> list[Line]:
        country = self._area(cut)[0]["country"]
        if country in KNOWN_COUNTRIES:
            return read_lines(text, self._rules, country)
        tokens = rule_set("text").tokenize(text)
        return [read_plainly(tokens)] if tokens else []

    def _area(self, cut: Cut) -> _Area:
        short = len(cut.city) + len(cut.state) + len(cut.postcode) + len(cut.country) < 80
        read = _cached_area if short else _read_area
        return read(cut.city, cut.state, cut.postcode, cut.country, self._country)

    def _assemble(self, lines: list[Line], cut: Cut) -> tuple[Standard, dict[str, str]]:
        """The standard form without its display form, and the display form of each area part."""
        area, shown, malformed = self._area(cut)
        parts = merge_lines(lines)
        parts.update(area)
        standard = Standard("", (), parts, "bad_postcode" if malformed else "")
        standard.pattern = ",".join([line.pattern for line in lines])
        standard.handled = all(line.handled for line in lines)
        parts["line"] = delivery_line(parts)
        incomplete = not (parts["city"] and parts["state"] and parts["postcode"])
        if self._verifier.always or (incomplete and self.field.complete):
            shown = shown | self._verify(standard)
        region = " ".join(filter(None, [parts["state"], parts["postcode"]]))
        pieces = [parts["line"], parts.get("extra"), parts["city"], region]
        standard.value = ", ".join(filter(None, pieces))
        return standard, shown

    def _verify(self, standard: Standard) -> dict[str, str]:
        """Verify and complete the parts. Gives the display forms of those that changed."""
        parts = standard.parts
        before = dict(parts)
        for part, value in self._verifier.verify(parts).items():
            if part not in _AREA_PARTS or (self.field.complete and not parts[part]):
                parts[part] = value
        parts.update(self._verifier.ask_function(parts))
        if parts["line"] == before["line"]:
            parts["line"] = delivery_line(parts)
        if not self._verifier.is_enough(parts):
            standard.reason = "unverified"
        changed = {part: parts[part] for part in _AREA_PARTS if parts[part] != before[part]}
        return changed | ({"city": proper_case(changed["city"])} if "city" in changed else {})

    def _looked_up(self, part: str) -> Derive:
        def derive(standard: Standard) -> str:
            parts = standard.parts
            if "verification" not in parts:
                found = self._verifier.verify(parts)
                parts.update({key: found[key] for key in found if key not in _AREA_PARTS})
            return parts.get(part, "")

        return derive


def _may_hold_area(lines: list[Line]) -> bool:
    return len(lines) > 1 or any(not line.handled or "extra" in line.parts for line in lines)


def _in_domain(lines: Sequence[str], domains: Sequence[str], wanted: str) -> list[str]:
    return [line for line, domain in zip(lines, domains, strict=True) if domain == wanted]


def _keep_a_street(lines: list[str], domains: list[str], *, has_city: bool) -> list[str]:
    """Bare words are no city when a column gives one, and no name when there is no street."""
    if has_city:
        domains = [
            STREET if domain == AREA and not any(map(str.isdigit, line)) else domain
            for line, domain in zip(lines, domains, strict=True)
        ]
    if STREET not in domains and NAME in domains:
        domains[len(domains) - 1 - domains[::-1].index(NAME)] = STREET
    return domains


def _read_area(city: str, state: str, postcode: str, country: str, home: str) -> _Area:
    named = country_code(country) if country else ""
    code = fold(state)
    where = named or home
    if where == "US" and len(postcode) == 4 and code in ("WA", "NT"):
        where = "AU"
    found = find_state(code, where) if where in KNOWN_COUNTRIES else None
    if found:
        code, where = found[0], named or found[1]
    zip_code = read_postcode(postcode, where, pad=not code or code in ZIP_STARTS_WITH_ZERO)
    parts = {
        "city": city_name(city),
        "state": code,
        "postcode": zip_code.value,
        "plus4": zip_code.parts.get("plus4", ""),
        "country": named or zip_code.parts.get("country", where),
    }
    shown = {
        "city": proper_case(city),
        "state": code if found else state,
        "postcode": zip_code.shown[0],
        "country": country,
    }
    return parts, shown, bool(zip_code.value and zip_code.reason)


_cached_area = lru_cache(4096)(_read_area)
