"""The parts of an address that only the columns around them can tell."""

from itertools import pairwise

from stream_dq.fields.addresses.areas import known_country
from stream_dq.fields.addresses.clues import countries_shown
from stream_dq.fields.parsing.text import fold
from stream_dq.learn.columns.column import (
    PEOPLE,
    STREETS,
    Column,
    Table,
    containment,
    filled_together,
    of_kind,
)
from stream_dq.learn.columns.context.neighbours import (
    NUMERIC,
    WORDY,
    beside,
    is_near,
    is_open,
    is_short_words,
)
from stream_dq.learn.columns.shapes import POSTCODE, is_serial
from stream_dq.learn.columns.wording import street_languages


def settle_places(table: Table) -> None:
    _streets(table)
    _countries(table)
    _postcodes(table)
    _cities(table)
    _street_parts(table)
    _last_lines(table)
    _origins(table)


def _streets(table: Table) -> None:
    """A line with commas is only a street if its city or postcode stands beside it instead."""
    for whole, area in beside(table, "whole_address"):
        is_theirs = area.kind in ("city", "postcode") and not area.header.has("elsewhere", "other")
        lacks_postcode = whole.share(rf".{{8,}}(\d{{4}}|{POSTCODE}).*") < 0.3
        if is_theirs and lacks_postcode and containment(whole, area) < 0.3:
            whole.settle("street")
    # Beside its house number, a street may be any word.
    for _, column in beside(table, "house"):
        if column.header.says("street") and column.kind in WORDY and not column.header.number:
            column.settle("street")


def _countries(table: Table) -> None:
    """DE and NL are states only where the streets are English."""
    streets = [fold(value).split() for c in of_kind(table, *STREETS) for value in c.sample[:40]]
    languages = [found for found in map(street_languages, streets) if found]
    is_abroad = sum("en" not in found for found in languages) > len(languages) / 2
    for column in of_kind(table, "state"):
        if column.scores.get("country", 0) >= 0.85 and not column.header.says():
            column.settle("country" if is_abroad or len(of_kind(table, "state")) > 1 else "state")


def _origins(table: Table) -> None:
    """A `country` governs how its whole record is read, which a nationality must not."""
    places = [c for c in of_kind(table, *STREETS, "state") if not c.header.has("other")]
    for column in of_kind(table, "country"):
        is_named = column.header.has("elsewhere", "birth", "document")
        if is_named or (not column.header.says() and _contradicts(column, places)):
            column.settle("category")


def _contradicts(country: Column, places: Table) -> bool:
    """Whether the records' addresses often show another country than this column names."""
    shares = []
    for place in places:
        differs = [
            named not in shown
            for name, text in filled_together(country, place, 60)
            if (named := known_country(name)) and (shown := _countries_of(place, text, named))
        ]
        shares += [sum(differs) / len(differs)] if len(differs) >= 3 else []
    return min(shares, default=0) >= 0.25


def _countries_of(place: Column, text: str, named: str) -> tuple[str, ...]:
    if place.kind == "state":
        return countries_shown("state", text)
    return countries_shown("address", text, named)


def _postcodes(table: Table) -> None:
    """A few digits may be anything, but beside a place they are its postcode."""
    for _, column in beside(table, "city", "state", "street"):
        is_wanted = len(of_kind(table, "postcode")) < max(1, len(of_kind(table, "street")))
        if is_wanted and is_open(column, *NUMERIC) and not is_serial(column):
            digits = max(column.share(r"\d{4,5}"), column.share(r"\d{3}( ?\d{2,3}|-\d{4})"))
            if digits >= 0.85 and column.kind != "year":
                column.settle("postcode")


def _cities(table: Table) -> None:
    """No list knows every village. But an address names its town beside its postcode or state."""
    streets = of_kind(table, "street")

    def likelihood(pair: tuple[Column, Column]) -> tuple[bool, bool, float]:
        near, column = pair
        is_inside = any(
            (s.position < column.position) == (column.position < near.position)
            for s in streets
            if is_near(column, [s], 3)
        )
        return near.kind != "street", is_inside, column.scores.get("city", 0)

    pairs = sorted(beside(table, "postcode", "state", "street"), key=likelihood, reverse=True)
    for near, column in pairs:
        if not is_near(near, streets, 4) or is_near(near, of_kind(table, "city"), 3):
            continue
        is_unnamed = sum(city.header.says() for city in of_kind(table, "city")) < len(streets)
        may_change = is_open(column, *WORDY) and is_short_words(column)
        if is_unnamed and may_change and _is_spare(column, table):
            has_area = bool(of_kind(table, "postcode", "state"))
            if has_area or len(column.counts) <= column.filled / 2:
                column.settle("city")


def _is_spare(column: Column, table: Table) -> bool:
    """Whether the table can do without it as the name of its records."""
    if column.kind == "text":
        return bool(of_kind(table, "firm", *PEOPLE)) or len(of_kind(table, "text")) > 1
    if column.kind in ("category", "city"):
        return column.kind != "city"
    surnames = [each for each in of_kind(table, "surname") if of_kind(table, "given")]
    if column.kind == "name" and surnames:
        return containment(column, surnames[0]) < 0.3
    rivals = [each for each in of_kind(table, column.kind) if each is not column]
    if column.kind != "firm":
        rivals += [each for each in of_kind(table, "firm", "name") if each is not column]
    return any(each.scores[each.kind] > column.scores[column.kind] for each in rivals)


def _street_parts(table: Table) -> None:
    for column in of_kind(table, "street")[1:]:
        if column.header.says("box") and "box" in column.scores:
            column.settle("box")
    for street, column in beside(table, "street"):
        lacks_number = street.share(r"\d.*|.*\d\w?") < 0.3
        is_wanted = lacks_number and len(of_kind(table, "house")) < len(of_kind(table, "street"))
        is_number = "house" in column.scores and is_open(column, *NUMERIC)
        if is_wanted and is_number and not is_serial(column):
            column.settle("house")
    complete = {street for street, area in beside(table, "street") if area.kind == "city"}
    for before, line, after in zip(table, table[1:], table[2:], strict=False):
        kinds = {column.kind for column in (before, after) if column not in complete}
        if "street" in kinds and kinds & {"city", "postcode"} and _could_be_line(line):
            line.settle("street2")
    for first, second in pairwise(table):
        is_numbered = first.header.words == second.header.words and second.header.number in (2, 3)
        has_own_area = any(c.header.number == 2 for c in of_kind(table, "city", "postcode"))
        if first.kind in ("street", "street2") and is_numbered and not has_own_area:
            is_whole = second.kind == "whole_address" and second.filled > first.filled / 2
            if not is_whole and second.kind not in ("city", "postcode", "state", "last_line"):
                second.settle("street2")


def _last_lines(table: Table) -> None:
    """An address reads a city and a postcode out of its second line. A line before is its unit."""
    for line in of_kind(table, "last_line"):
        if not is_near(line, of_kind(table, "street"), 3):
            line.settle("street")  # Such as "8046 Western".
            continue
        for earlier in of_kind(table, "street2"):
            if earlier.position == line.position - 1:
                earlier.settle("unit")
        line.settle("street2")


def _could_be_line(column: Column) -> bool:
    may_change = is_open(column, "text", "category", "firm", "name", "street", "surname")
    return may_change and column.share(r".{1,60}") >= 0.9 and not column.header.hints
