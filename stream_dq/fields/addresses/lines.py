"""Values in the wrong place: sorting mixed lines into name, street and area."""

import re
from collections.abc import Sequence

from stream_dq.fields.addresses.areas import countries, country_code
from stream_dq.fields.addresses.last_line import Cut, Cutter, split_country
from stream_dq.fields.addresses.streets import language_for
from stream_dq.fields.names.genders import given_names
from stream_dq.fields.parsing.rules import RuleSet, rule_set
from stream_dq.fields.parsing.text import fold
from stream_dq.fields.parsing.tokens import pattern_of

NAME, STREET, AREA = "name", "street", "area"

_STREET_CLASSES = re.compile(r"[BXG]|[U#][NMRID#]|OU|^V$|^[NMRF]|.T[D,]*$|[NMR].*[TYH]|W[NM]$")
"""A box or a unit, a leading number, a street type that ends the line, or a number after a word."""


def sort_lines(lines: Sequence[str], rules: RuleSet, country: str) -> list[str]:
    """Each line's domain. A line of bare words is a name before the street, a city after it."""
    domains = [_domain(line, rules, country_code(country)) if line else "" for line in lines]
    has_city = any(
        domain == AREA and _cut(line, rules, country_code(country)).city
        for line, domain in zip(lines, domains, strict=True)
    )
    for place, line in enumerate(lines):
        if line and not domains[place]:
            if STREET not in domains[:place] or (has_city and NAME not in domains):
                domains[place] = NAME
            else:
                domains[place] = STREET if has_city else AREA
    return domains


def group_lines(
    lines: Sequence[str], rules: RuleSet, country: str, city_is_known: bool
) -> tuple[list[str], list[str], list[str]]:
    """The name lines, the street lines and the area lines of an address."""
    found: dict[str, list[str]] = {NAME: [], STREET: [], AREA: []}
    for line, domain in zip(lines, sort_lines(lines, rules, country), strict=True):
        is_second_city = city_is_known and domain == AREA and not any(map(str.isdigit, line))
        found[STREET if is_second_city else domain].append(line)
    if found[NAME] and not found[STREET] and not _domain(found[NAME][-1], rules, country):
        found[STREET].append(found[NAME].pop())
    return found[NAME], found[STREET], found[AREA]


def _cut(line: str, rules: RuleSet, country: str) -> Cut:
    english = language_for("en", rules)
    return Cutter(english, country).cut(*split_country(line, english))


def _domain(line: str, rules: RuleSet, country: str) -> str:
    """The domain that the line's own content shows, if any."""
    if fold(line) in countries():
        return AREA
    cut = _cut(line, rules, country)
    names = rule_set("name").tokenize(line)
    name_classes = pattern_of(names)
    is_person = len(names) > 1 and (name_classes[0] == "T" or names[0].word in given_names())
    # Austin is a given name and NV a legal form, but "Austin, TX" and "Reno NV" are places.
    ends_in_state_code = len(cut.state) == 2 and (
        name_classes[-1:] in ("W", "B") or name_classes[1:-1] == ","
    )
    if not cut.street and cut.city and ends_in_state_code:
        return AREA
    if not cut.street and (cut.postcode or not (is_person or "B" in name_classes)):
        return AREA
    classes = pattern_of(rules.tokenize(cut.street))
    if classes.startswith("C"):
        return STREET
    if _STREET_CLASSES.search(classes) and not name_classes.endswith("B"):
        return STREET
    return NAME if is_person or "B" in name_classes else ""
