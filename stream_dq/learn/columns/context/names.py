"""Names that no list knows, and names that are not the entity's own."""

from itertools import pairwise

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
    WORDY,
    beside,
    is_open,
    is_short_words,
)
from stream_dq.learn.columns.types import TEXT


def settle_names(table: Table) -> None:
    _name_parts(table)
    _middle_names(table)
    _main_name(table)
    _related_people(table)


def _name_parts(table: Table) -> None:
    """A given name and a surname stand side by side, so that one of them tells the other."""
    for have, lack in (("given", "surname"), ("surname", "given")):
        if of_kind(table, lack) or not of_kind(table, have):
            continue
        near = [c for _, c in beside(table, have, "middle") if _could_be_name(c, lack)]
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
        may_change = is_numbered or not second.header.says()
        between = [c for c in table if first.position < c.position < second.position]
        if between == of_kind(between, "middle") and first.sources & second.sources and may_change:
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
        return is_open(column, "name") and column.share(r"\S+") >= 0.5
    is_varied = len(column.counts) >= min(20, column.filled / 6)
    may_change = column.kind in ("given", "surname") or is_open(column, *WORDY)
    return (
        may_change and is_varied and is_short_words(column) and column.share(r"\S+( \S+)?") >= 0.8
    )


def _are_firms(table: Table) -> bool:
    return any(c.header.has("founding") or c.kind == "company_number" for c in table)


def _main_name(table: Table) -> None:
    """Names that no list knows: only people are born, and a thing with an address is a firm."""
    named = [c for c in of_kind(table, "firm", *PEOPLE) if not c.header.has("other")]
    if any(column.scores[column.kind] - column.header.hints.get(column.kind, 0) >= 0.45 or
           column.header.says(column.kind) for column in named):  # fmt: skip
        return
    is_personal = any(c.kind in ("gender", "age") or c.header.has("birth") for c in table)
    is_somewhere = bool(of_kind(table, "phone", "tax_id", *STREETS)) or _are_firms(table)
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
    # A product has a website too, but its name is longer than a firm's, or has a number in it.
    is_like_a_firm = column.share(r"[^\d ]+( [^\d ]+){0,3}") >= 0.5
    is_somewhere |= is_like_a_firm and bool(of_kind(table, "website"))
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
    has_parts = of_kind(table, "given") and of_kind(table, "surname")
    for column in of_kind(table, *(["name"] if has_parts else PEOPLE)):
        if not column.header.hints and any(_is_title(t, column) for t in of_kind(table, "text")):
            column.settle("text")


def _is_title(text: Column, people: Column) -> bool:
    """Whether each row with these people has a title, which makes them its authors or maker."""
    pairs = filled_together(text, people, people.filled)
    is_long = text.share(r"\S+( \S+){3,}") >= 0.5 and not text.header.says()
    is_varied = len(text.counts) >= len(people.counts) / 2
    return is_long and is_varied and len(pairs) >= 0.9 * people.filled
