"""Kinds that a column's own values and header leave open, and the rest of its table settles."""

from collections.abc import Iterator
from itertools import pairwise

from stream_dq.fields.addresses.clues import countries_shown
from stream_dq.fields.addresses.evidence import postcode_in, street_countries
from stream_dq.fields.evidence import CLEAR, FAIR, HALF, NEARLY_ALL, SOME, share
from stream_dq.fields.parsing.text import squeeze
from stream_dq.learn.columns.column import (
    PEOPLE,
    STREETS,
    Column,
    Table,
    containment,
    filled_together,
    holds_people,
    of_kind,
)
from stream_dq.learn.columns.types import TEXT

_WORDY = ("text", "category", "city", "firm", "middle", *PEOPLE)
_NUMERIC = ("number", "age", "amount", "identifier", "year", "category", "text")
_SURE = 0.8
"""A column that scores this much keeps its kind, whatever stands around it."""
_SELDOM = 0.3
"""Two columns that agree in fewer rows than this do so by chance, or by slips."""
_NEAR = 3
"""The parts of one address stand within so many columns of each other."""
_ROWS_COMPARED = 60


def settle_kinds(table: Table) -> None:
    """Numbers come first, as they fix the places, which in turn leave fewer columns for names."""
    _date_parts(table)
    _coordinates(table)
    _model_numbers(table)

    _streets(table)
    _states_or_countries(table)
    _postcodes(table)
    _cities(table)
    _house_numbers_and_boxes(table)
    _second_lines(table)
    _last_lines(table)
    _origins(table)

    _missing_name_part(table)
    _middle_names(table)
    _parts_beside_a_whole_name(table)
    _unlisted_names(table)
    _related_people(table)
    _people_among_firms(table)


def _is_open(column: Column, *kinds: str) -> bool:
    """Whether it is of one of these kinds without its header or its values being sure of that."""
    is_sure = column.header.says() or column.scores[column.kind] >= _SURE
    return column.kind in kinds and not is_sure and not column.separator


def _beside(table: Table, *kinds: str) -> Iterator[tuple[Column, Column]]:
    """Each column of these kinds with the column after it, and then with the one before it."""
    for one, other in [*pairwise(table), *pairwise(table[::-1])]:
        if one.kind in kinds and one.sources & other.sources:
            yield one, other


def _steps(column: Column, others: Table) -> float:
    """How far away the nearest of the others is."""
    return min((abs(other.position - column.position) for other in others), default=float("inf"))


def _is_short_words(column: Column) -> bool:
    return column.share(r"\D{2,40}") >= NEARLY_ALL and _has_at_most(4, column)


def _has_at_most(words: int, column: Column) -> bool:
    return column.share(rf"\S+( \S+){{0,{words - 1}}}") >= NEARLY_ALL


# Numbers and codes.


def _date_parts(table: Table) -> None:
    """Numbers up to 12 and up to 31, with a year, are a date, wherever they stand."""
    years = [c for c in of_kind(table, "year", "date") if c.scores.get("year", 0) >= HALF]
    for kind, values in (("month", 12), ("day", 31)):
        fitting = [column for column in table if _could_be_date_part(column, kind, values)]
        if years and fitting and not of_kind(table, kind):
            min(fitting, key=lambda column: _steps(column, years)).settle(kind)
    if not (of_kind(table, "month") and of_kind(table, "day")):
        for column in of_kind(table, "month", "day"):
            column.settle("number" if "number" in column.scores else "category")


def _could_be_date_part(column: Column, kind: str, values: int) -> bool:
    """Unless rows are few, it takes nearly all the values that the part can have."""
    if kind not in column.scores or not _is_open(column, *_NUMERIC, *_WORDY) or column.is_counter:
        return False
    return len(column.counts) >= min(0.8 * values, column.filled / 2)


def _coordinates(table: Table) -> None:
    """Two neighbours with three decimals or more are a place. The latitude mostly comes first."""
    for pair in pairwise(table):
        if not all(_is_open(c, *_NUMERIC) and c.share(r".*[.,]\d{3,}.?") > SOME for c in pair):
            continue
        for latitude, longitude in (pair, pair[::-1]):
            if "latitude" in latitude.scores and "longitude" in longitude.scores:
                latitude.settle("latitude")
                longitude.settle("longitude")
                break


def _model_numbers(table: Table) -> None:
    """A barcode, or a code that its row's title repeats, is a product's."""
    for column in of_kind(table, "identifier", "text"):
        if "product_code" not in column.scores or column.header.says():
            continue
        titles = of_kind(table, "text")
        lists_things = titles and not of_kind(table, "phone", *PEOPLE, *STREETS)
        is_barcode = column.share(r"\d{12,14}") >= NEARLY_ALL and not column.is_counter
        is_in_title = any(_stands_in(column, title) for title in titles if title is not column)
        if (lists_things and is_barcode) or is_in_title:
            column.settle("product_code")


def _stands_in(code: Column, title: Column) -> bool:
    if not _has_at_most(2, code):
        return False
    pairs = filled_together(code, title, _ROWS_COMPARED)
    # A shorter code is in many a title by chance.
    inside = sum(len(one) > 3 and squeeze(one) in squeeze(text) for one, text in pairs)
    return inside > _SELDOM * len(pairs)


# The parts of an address.


def _streets(table: Table) -> None:
    # A line with commas is only a street if its city or postcode stands beside it instead.
    for whole, area in _beside(table, "whole_address"):
        if area.kind not in ("city", "postcode") or area.header.has("elsewhere", "other"):
            continue
        postcodes = whole.evidence.share(postcode_in)
        if postcodes < _SELDOM and containment(whole, area) < _SELDOM:
            whole.settle("street")
    # Beside its house number, a street may be any word.
    for _, column in _beside(table, "house"):
        if column.header.says("street") and column.kind in _WORDY and not column.header.number:
            column.settle("street")


def _states_or_countries(table: Table) -> None:
    """DE and NL are states only where the streets are English, and an address has one state."""
    for column in of_kind(table, "state"):
        if column.scores.get("country", 0) >= NEARLY_ALL * CLEAR and not column.header.says():
            is_country = len(of_kind(table, "state")) > 1 or _has_foreign_streets(table)
            column.settle("country" if is_country else "state")


def _has_foreign_streets(table: Table) -> bool:
    shown: list[tuple[str, ...]] = []
    for street in of_kind(table, *STREETS):
        shown += filter(None, map(street_countries, street.evidence.first))
    return share(shown, lambda countries: "US" not in countries) > HALF


def _origins(table: Table) -> None:
    """A `country` governs how its whole record is read, which a nationality must not."""
    places = [c for c in of_kind(table, *STREETS, "state") if not c.header.has("other")]
    for column in of_kind(table, "country"):
        is_named = column.header.has("elsewhere", "birth", "document")
        if is_named or (not column.header.says() and _contradicts(column, places)):
            column.settle("category")


def _contradicts(country: Column, places: Table) -> bool:
    """Whether each of the places often shows another country than this column names."""
    shares = []
    for place in places:
        type = "state" if place.kind == "state" else "address"
        differs = []
        for name, text in filled_together(country, place, _ROWS_COMPARED):
            for named in countries_shown("country", name):
                if shown := countries_shown(type, text, named):
                    differs.append(named not in shown)
        if len(differs) >= 3:  # One or two may be slips.
            shares.append(share(differs, bool))
    return min(shares, default=0) > SOME


def _postcodes(table: Table) -> None:
    """A few digits may be anything, but beside a place they are its postcode."""
    for _, column in _beside(table, "city", "state", "street"):
        is_wanted = len(of_kind(table, "postcode")) < max(1, len(of_kind(table, "street")))
        if not is_wanted or not _is_open(column, *_NUMERIC) or column.is_counter:
            continue
        digits = max(column.share(r"\d{4,5}"), column.share(r"\d{3}( ?\d{2,3}|-\d{4})"))
        if digits >= NEARLY_ALL and column.kind != "year":
            column.settle("postcode")


def _cities(table: Table) -> None:
    """No list knows every village. But an address names its town beside its postcode or state."""
    streets = of_kind(table, "street")

    def likelihood(pair: tuple[Column, Column]) -> tuple[bool, bool, float]:
        """Best of all is a column between a street and its postcode or state."""
        known, column = pair
        is_between = any(
            (street.position < column.position) == (column.position < known.position)
            for street in streets
            if _steps(column, [street]) <= _NEAR
        )
        return known.kind != "street", is_between, column.scores.get("city", 0)

    pairs = sorted(_beside(table, "postcode", "state", "street"), key=likelihood, reverse=True)
    for known, column in pairs:
        cities = of_kind(table, "city")
        if _steps(known, streets) > _NEAR + 1 or _steps(known, cities) <= _NEAR:
            continue
        if sum(city.header.says() for city in cities) >= len(streets):
            continue
        if _is_open(column, *_WORDY) and _is_short_words(column) and _is_spare(column, table):
            recurs = len(column.counts) <= column.filled / 2
            if recurs or of_kind(table, "postcode", "state"):
                column.settle("city")


def _is_spare(column: Column, table: Table) -> bool:
    """Whether the table can do without it as the name of its records."""
    if column.kind == "text":
        return bool(of_kind(table, "firm", *PEOPLE)) or len(of_kind(table, "text")) > 1
    if column.kind in ("category", "city"):
        return column.kind == "category"
    surnames = of_kind(table, "surname")
    if column.kind == "name" and surnames and of_kind(table, "given"):
        return containment(column, surnames[0]) < _SELDOM
    rivals = of_kind(table, "firm")
    if column.kind != "firm":
        rivals += of_kind(table, column.kind, "name")
    return any(rival.scores[rival.kind] > column.scores[column.kind] for rival in rivals)


def _house_numbers_and_boxes(table: Table) -> None:
    for column in of_kind(table, "street")[1:]:
        if column.header.says("box") and "box" in column.scores:
            column.settle("box")
    for street, column in _beside(table, "street"):
        lacks_number = street.share(r"\d.*|.*\d\w?") < _SELDOM
        is_wanted = lacks_number and len(of_kind(table, "house")) < len(of_kind(table, "street"))
        is_number = "house" in column.scores and _is_open(column, *_NUMERIC)
        if is_wanted and is_number and not column.is_counter:
            column.settle("house")


def _second_lines(table: Table) -> None:
    """A line between a street and its city is the second, and so is "address2" after "address1"."""
    complete = {street for street, area in _beside(table, "street") if area.kind == "city"}
    for before, line, after in zip(table, table[1:], table[2:], strict=False):
        kinds = {column.kind for column in (before, after) if column not in complete}
        if "street" in kinds and kinds & {"city", "postcode"} and _could_be_line(line):
            line.settle("street2")

    if any(area.header.number == 2 for area in of_kind(table, "city", "postcode")):
        return  # Beside "city2", "address2" is a second address.
    for first, second in pairwise(table):
        is_numbered = first.header.words == second.header.words and second.header.number in (2, 3)
        is_whole = second.kind == "whole_address" and second.filled > first.filled / 2
        is_area = second.kind in ("city", "postcode", "state", "last_line")
        if first.kind in ("street", "street2") and is_numbered and not (is_whole or is_area):
            second.settle("street2")


def _could_be_line(column: Column) -> bool:
    may_change = _is_open(column, "text", "category", "firm", "name", "street", "surname")
    return may_change and column.share(r".{1,60}") >= NEARLY_ALL and not column.header.hints


def _last_lines(table: Table) -> None:
    """An address reads a city and a postcode out of its second line. A line before is its unit."""
    for line in of_kind(table, "last_line"):
        if _steps(line, of_kind(table, "street")) > _NEAR:
            line.settle("street")  # Such as "8046 Western".
            continue
        for earlier in of_kind(table, "street2"):
            if earlier.position == line.position - 1:
                earlier.settle("unit")
        line.settle("street2")


# Names that no list knows, and names that are not the entity's own.


def _missing_name_part(table: Table) -> None:
    """A given name and a surname stand side by side, so that one of them tells the other."""
    for known, missing in (("given", "surname"), ("surname", "given")):
        if of_kind(table, missing) or not of_kind(table, known):
            continue
        near = [c for _, c in _beside(table, known, "middle") if _could_be_name(c, missing)]
        if whole := _whole_name(table):
            near = [column for column in near if containment(whole, column) > HALF]
        if near:
            max(near, key=lambda column: column.scores[missing]).settle(missing)
    if not of_kind(table, "given"):
        _check_against_whole_name(table, "surname", otherwise="text")


def _could_be_name(column: Column, kind: str) -> bool:
    if column.header.says() or column.separator or kind not in column.scores:
        return False
    if column.kind == "name":
        return _is_open(column, "name") and column.share(r"\S+") >= HALF
    # Even the commonest names take more values than a category does.
    is_varied = len(column.counts) >= min(20, column.filled / 6)
    may_change = column.kind in ("given", "surname") or _is_open(column, *_WORDY)
    is_short = _is_short_words(column) and column.share(r"\S+( \S+)?") >= 1 - SOME
    return may_change and is_varied and is_short


def _middle_names(table: Table) -> None:
    """A given name straight after another is a middle name, and an initial needs a name."""
    givens = [c for c in of_kind(table, "given") if not c.header.has("former", "other")]
    for first, second in pairwise(givens):
        is_numbered = second.header.number == 2 and first.header.words == second.header.words
        may_change = is_numbered or not second.header.says()
        between = [c for c in table if first.position < c.position < second.position]
        if between == of_kind(between, "middle") and first.sources & second.sources and may_change:
            # Many people have no middle name, so a much emptier column is the one.
            middle = second if second.filled <= 1.1 * first.filled else first
            middle.settle("middle")
    if not givens and not of_kind(table, "name"):
        for column in of_kind(table, "middle"):
            column.settle("given" if of_kind(table, "surname") else "category")


def _parts_beside_a_whole_name(table: Table) -> None:
    """Beside a whole name that lacks it, a given name is a further one."""
    if not of_kind(table, "surname"):
        _check_against_whole_name(table, "given", otherwise="middle")


def _check_against_whole_name(table: Table, kind: str, otherwise: str) -> None:
    """A part that has no header is a part only if the whole name holds it."""
    whole = _whole_name(table)
    for column in of_kind(table, kind):
        if whole and not column.header.hints and filled_together(whole, column, 1):
            column.settle(kind if containment(whole, column) >= _SELDOM else otherwise)


def _whole_name(table: Table) -> Column | None:
    """The entity's own, which is more varied than any part. An agent's is not."""
    most = max((len(column.counts) for column in of_kind(table, "given", "surname")), default=0)
    for column in of_kind(table, "name"):
        is_whole = column.scores["name"] >= HALF > column.share(r"\S+")
        if is_whole and len(column.counts) > most and not column.header.has("other"):
            return column
    return None


def _unlisted_names(table: Table) -> None:
    """Only people are born, and a thing with an address is a firm."""
    for column in of_kind(table, "firm", *PEOPLE):
        is_plain = column.by_values(column.kind) >= FAIR or column.header.says(column.kind)
        if is_plain and not column.header.has("other"):
            return
    candidates = list(filter(_could_be_main_name, of_kind(table, "text", "name", "firm")))
    if not candidates or (of_kind(table, "surname") and of_kind(table, "given")):
        return
    column = max(
        candidates, key=lambda c: ("name" in c.header.hints, c.kind != "text", len(c.counts))
    )

    are_people = any(c.kind in ("gender", "age") or c.header.has("birth") for c in table)
    are_firms = any(c.kind == "company_number" or c.header.has("founding") for c in table)
    # A product has a website too, but its name is longer than a firm's, or has a number in it.
    has_own_site = of_kind(table, "website") and column.share(r"[^\d ]+( [^\d ]+){0,3}") >= HALF
    is_somewhere = are_firms or has_own_site or of_kind(table, "phone", "tax_id", *STREETS)
    if are_people:
        column.settle("name")
    elif is_somewhere and column.kind == "text":
        is_nearly_a_name = column.by_values("name") > 0.8 * TEXT
        column.settle("name" if is_nearly_a_name and not are_firms else "firm")


def _could_be_main_name(column: Column) -> bool:
    is_worded = _has_at_most(8, column) and column.share(r".*[^\W\d]{2}.*") >= NEARLY_ALL
    is_varied = len(column.counts) >= column.filled / 10
    return is_worded and is_varied and not column.header.says()


def _related_people(table: Table) -> None:
    """A list of people, such as co-authors, is about the record and is not its name."""
    for column in of_kind(table, "firm", *PEOPLE):
        is_list = column.separator or (column.is_nested and not column.header.hints)
        if is_list and not column.header.has("former") and "name" not in column.header.hints:
            column.settle("text")
    if of_kind(table, "phone", "email", "gender", *STREETS):
        return
    if any(column.header.has("birth") for column in table):
        return
    has_parts = of_kind(table, "given") and of_kind(table, "surname")
    for column in of_kind(table, "name") if has_parts else of_kind(table, *PEOPLE):
        if not column.header.hints and any(_is_title(t, column) for t in of_kind(table, "text")):
            column.settle("text")


def _people_among_firms(table: Table) -> None:
    """A list of suppliers often holds people too. The type "name" tells each record's kind."""
    names = of_kind(table, "firm", *PEOPLE)
    if len(names) != 1 or not of_kind(table, "phone", "email", *STREETS):
        return
    column = names[0]
    if column.kind == "firm" and column.sample and holds_people(column):
        column.settle("name")


def _is_title(text: Column, people: Column) -> bool:
    """Whether each row with these people has a title, which makes them its authors or maker."""
    is_long = text.share(r"\S+( \S+){3,}") >= HALF and not text.header.says()
    is_varied = len(text.counts) >= len(people.counts) / 2
    together = len(filled_together(text, people, people.filled))
    return is_long and is_varied and together >= NEARLY_ALL * people.filled
