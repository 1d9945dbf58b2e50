"""Kinds that a column's own values and header leave open, and the rest of its table settles."""

from collections.abc import Iterator
from itertools import pairwise

from stream_dq.learn.columns.column import Column, Table, containment, filled_together, of_kind
from stream_dq.learn.columns.shapes import POSTCODE, is_serial
from stream_dq.learn.columns.types import TEXT
from stream_dq.learn.columns.wording import street_languages
from stream_dq.standardize.text import fold, squeeze

PEOPLE = ("given", "surname", "name")
STREETS = ("street", "whole_address")
_WORDY = ("text", "category", "city", "firm", "middle", *PEOPLE)
_NUMERIC = ("number", "age", "amount", "identifier", "year", "category", "text")
_SURE = 0.8


def settle_kinds(table: Table) -> None:
    table = [column for column in table if column.filled]
    _date_parts(table)
    _coordinates(table)
    _streets(table)
    _countries(table)
    _postcodes(table)
    _cities(table)
    _street_parts(table)
    _name_parts(table)
    _middle_names(table)
    _main_name(table)
    _related_people(table)
    _model_numbers(table)


def _is_open(column: Column, *kinds: str) -> bool:
    """Whether it is of one of these kinds without its header or its values being sure of that."""
    is_sure = column.header.says() or column.scores[column.kind] >= _SURE
    return column.kind in kinds and not is_sure and not column.separator


def _beside(table: Table, *kinds: str) -> Iterator[tuple[Column, Column]]:
    """Each column of these kinds with the column after it, and then with the one before it."""
    for one, other in [*pairwise(table), *pairwise(table[::-1])]:
        if one.kind in kinds and one.sources & other.sources:
            yield one, other


def _is_short_words(column: Column) -> bool:
    return column.share(r"\D{2,40}") >= 0.85 and column.share(r"\S+( \S+){0,3}") >= 0.9


def _date_parts(table: Table) -> None:
    """Numbers up to 12 and up to 31, with a year, are a date, wherever they stand."""
    years = [c for c in of_kind(table, "year", "date") if c.scores.get("year", 0) >= 0.5]
    for kind, most in (("month", 12), ("day", 31)):
        if not years or of_kind(table, kind):
            continue
        fitting = [
            column
            for column in table
            if kind in column.scores and _is_open(column, *_NUMERIC, *_WORDY)
            if len(column.counts) >= min(0.8 * most, column.filled / 2) and not is_serial(column)
        ]
        if fitting:
            min(fitting, key=lambda c: min(abs(c.position - y.position) for y in years)).settle(
                kind
            )
    if not (of_kind(table, "month") and of_kind(table, "day")):
        for column in of_kind(table, "month", "day"):
            column.settle("number" if "number" in column.scores else "category")


def _coordinates(table: Table) -> None:
    for first, second in pairwise(table):
        pair = first, second
        if all(_is_open(c, *_NUMERIC) and c.share(r".*[.,]\d{3,}.?") >= 0.3 for c in pair):
            for latitude, longitude in (pair, pair[::-1]):
                if "latitude" in latitude.scores and "longitude" in longitude.scores:
                    latitude.settle("latitude")
                    longitude.settle("longitude")
                    break


def _streets(table: Table) -> None:
    """A line with commas is only a street if its city or postcode stands beside it instead."""
    for whole, area in _beside(table, "whole_address"):
        is_theirs = area.kind in ("city", "postcode") and not area.header.has("elsewhere", "other")
        lacks_postcode = whole.share(rf".{{8,}}(\d{{4}}|{POSTCODE}).*") < 0.3
        if is_theirs and lacks_postcode and containment(whole, area) < 0.3:
            whole.settle("street")


def _countries(table: Table) -> None:
    """DE and NL are states only where the streets are English."""
    streets = [fold(value).split() for c in of_kind(table, *STREETS) for value in c.sample[:40]]
    languages = [found for found in map(street_languages, streets) if found]
    is_abroad = sum("en" not in found for found in languages) > len(languages) / 2
    for column in of_kind(table, "state"):
        if column.scores.get("country", 0) >= 0.85 and not column.header.says():
            column.settle("country" if is_abroad or len(of_kind(table, "state")) > 1 else "state")


def _postcodes(table: Table) -> None:
    """A few digits may be anything, but beside a place they are its postcode."""
    for _, column in _beside(table, "city", "state", "street"):
        is_wanted = len(of_kind(table, "postcode")) < max(1, len(of_kind(table, "street")))
        if is_wanted and _is_open(column, *_NUMERIC) and not is_serial(column):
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
            if _is_near(column, [s], 3)
        )
        return near.kind != "street", is_inside, column.scores.get("city", 0)

    pairs = sorted(_beside(table, "postcode", "state", "street"), key=likelihood, reverse=True)
    for near, column in pairs:
        if not _is_near(near, streets, 4) or _is_near(near, of_kind(table, "city"), 3):
            continue
        is_unnamed = sum(city.header.says() for city in of_kind(table, "city")) < len(streets)
        is_open = _is_open(column, *_WORDY) and _is_short_words(column)
        if is_unnamed and is_open and _is_spare(column, table):
            has_area = bool(of_kind(table, "postcode", "state"))
            if has_area or len(column.counts) <= column.filled / 2:
                column.settle("city")


def _is_near(column: Column, others: Table, steps: int) -> bool:
    return any(abs(other.position - column.position) <= steps for other in others)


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
    for street, column in _beside(table, "street"):
        lacks_number = street.share(r"\d.*|.*\d\w?") < 0.3
        is_wanted = lacks_number and len(of_kind(table, "house")) < len(of_kind(table, "street"))
        is_number = "house" in column.scores and _is_open(column, *_NUMERIC)
        if is_wanted and is_number and not is_serial(column):
            column.settle("house")
    for before, line, after in zip(table, table[1:], table[2:], strict=False):
        kinds = {before.kind, after.kind}
        if "street" in kinds and kinds & {"city", "postcode"} and _could_be_line(line):
            line.settle("street2")
    for first, second in pairwise(table):
        is_numbered = first.header.words == second.header.words and second.header.number in (2, 3)
        has_own_area = any(c.header.number == 2 for c in of_kind(table, "city", "postcode"))
        if first.kind in ("street", "street2") and is_numbered and not has_own_area:
            is_whole = second.kind == "whole_address" and second.filled > first.filled / 2
            if not is_whole and second.kind not in ("city", "postcode", "state"):
                second.settle("street2")


def _could_be_line(column: Column) -> bool:
    is_open = _is_open(column, "text", "category", "firm", "name", "street", "surname")
    return is_open and column.share(r".{1,60}") >= 0.9 and not column.header.hints


def _name_parts(table: Table) -> None:
    """A given name and a surname stand side by side, so that one of them tells the other."""
    for have, lack in (("given", "surname"), ("surname", "given")):
        if of_kind(table, lack) or not of_kind(table, have):
            continue
        near = [c for _, c in _beside(table, have, "middle") if _could_be_name(c, lack)]
        if whole := _whole_name(table):
            near = [column for column in near if containment(whole, column) >= 0.6]
        if near:
            max(near, key=lambda column: column.scores.get(lack, 0)).settle(lack)
    whole = _whole_name(table)
    for column in of_kind(table, "surname") if not of_kind(table, "given") else ():
        if whole and not column.header.hints and filled_together(whole, column, 1):
            column.settle("surname" if containment(whole, column) >= 0.3 else "text")


def _middle_names(table: Table) -> None:
    """A given name straight after another is a middle name, and an initial needs a name."""
    givens = [c for c in of_kind(table, "given") if not c.header.has("former", "other")]
    for first, second in pairwise(givens):
        is_numbered = second.header.number == 2 and first.header.words == second.header.words
        is_open = is_numbered or not second.header.says()
        between = [c for c in table if first.position < c.position < second.position]
        if between == of_kind(between, "middle") and first.sources & second.sources and is_open:
            (second if second.filled <= 1.1 * first.filled else first).settle("middle")
    for column in of_kind(table, "middle") if not givens and not of_kind(table, "name") else ():
        column.settle("given" if of_kind(table, "surname") else "category")
    for column in givens if not of_kind(table, "surname") else ():
        # Beside a whole name that lacks it, a given name is a further one.
        whole = _whole_name(table)
        if whole and not column.header.hints and filled_together(whole, column, 1):
            column.settle("middle" if containment(whole, column) < 0.3 else "given")


def _whole_name(table: Table) -> Column | None:
    """The entity's own, which is more varied than any part. An agent's is not."""
    most = max((len(column.counts) for column in of_kind(table, "given", "surname")), default=0)
    for column in of_kind(table, "name"):
        is_whole = column.scores["name"] >= 0.5 > column.share(r"\S+")
        if is_whole and len(column.counts) > most and not column.header.has("other"):
            return column
    return None


def _could_be_name(column: Column, kind: str) -> bool:
    if column.header.says() or column.separator or kind not in column.scores:
        return False
    if column.kind == "name":
        return _is_open(column, "name") and column.share(r"\S+") >= 0.5
    is_varied = len(column.counts) >= min(20, column.filled / 6)
    is_open = column.kind in ("given", "surname") or _is_open(column, *_WORDY)
    return is_open and is_varied and _is_short_words(column) and column.share(r"\S+( \S+)?") >= 0.8


def _are_firms(table: Table) -> bool:
    return any(c.header.has("founding") or c.kind == "company_number" for c in table)


def _main_name(table: Table) -> None:
    """Names that no list knows: only people are born, and a thing with an address is a firm."""
    named = [c for c in of_kind(table, "firm", *PEOPLE) if not c.header.has("other")]
    if any(column.scores[column.kind] - column.header.hints.get(column.kind, 0) >= 0.45 or
           column.header.says(column.kind) for column in named):  # fmt: skip
        return
    is_personal = any(c.kind in ("gender", "age") or c.header.has("birth") for c in table)
    is_somewhere = bool(of_kind(table, "phone", "website", "tax_id", *STREETS)) or _are_firms(table)
    open_ones = [
        column
        for column in of_kind(table, "text", "name", "firm")
        if not column.header.says() and column.share(r"\S+( \S+){0,7}") >= 0.9
        if column.share(r".*[^\W\d]{2}.*") >= 0.9 and len(column.counts) >= column.filled / 10
    ]
    if not open_ones or (of_kind(table, "surname") and of_kind(table, "given")):
        return
    column = max(
        open_ones, key=lambda c: ("name" in c.header.hints, c.kind != "text", len(c.counts))
    )
    if is_personal:
        column.settle("name")
    elif is_somewhere and column.kind == "text":
        people = column.scores.get("name", 0) - column.header.hints.get("name", 0)
        column.settle("name" if people > 0.8 * TEXT and not _are_firms(table) else "firm")


def _related_people(table: Table) -> None:
    """A list of people, such as co-authors, is about the record and is not its name."""
    for column in of_kind(table, "firm", *PEOPLE):
        is_list = column.separator or (column.is_nested and not column.header.hints)
        if is_list and not column.header.has("former") and "name" not in column.header.hints:
            column.settle("text")
    if any(
        c.kind in ("phone", "email", "gender", *STREETS) or c.header.has("birth") for c in table
    ):
        return
    for column in of_kind(table, "name"):
        if not column.header.hints and any(_is_title(t, column) for t in of_kind(table, "text")):
            column.settle("text")


def _is_title(text: Column, people: Column) -> bool:
    """Whether each row with these people has a title, which makes them its authors."""
    pairs = filled_together(text, people, people.filled)
    is_long = text.share(r"\S+( \S+){3,}") >= 0.5 and not text.header.says()
    is_varied = len(text.counts) >= len(people.counts) / 2
    return is_long and is_varied and len(pairs) >= 0.9 * people.filled


def _model_numbers(table: Table) -> None:
    """A barcode, or a code that its row's title repeats, is a product's."""
    for column in of_kind(table, "identifier", "text"):
        if "product_code" not in column.scores or column.header.says():
            continue
        is_thing = of_kind(table, "text") and not of_kind(table, "phone", *PEOPLE, *STREETS)
        if is_thing and column.share(r"\d{12,14}") >= 0.9 and not is_serial(column):
            column.settle("product_code")
        for title in of_kind(table, "text"):
            pairs = filled_together(column, title, 60) if title is not column else []
            inside = [squeeze(code) in squeeze(text) for code, text in pairs if len(code) > 3]
            if column.share(r"\S+( \S+)?") > 0.9 and sum(inside) > 0.3 * len(pairs):
                column.settle("product_code")
