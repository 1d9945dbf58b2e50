"""Which columns describe somebody else than the record's own entity: its employer, its branch."""

from collections.abc import Iterator, Sequence
from statistics import mean, median

from rapidfuzz.fuzz import ratio

from stream_dq.fields.parsing.text import fold
from stream_dq.learn.columns.column import (
    PEOPLE,
    Column,
    Table,
    containment,
    filled_together,
    of_kind,
)
from stream_dq.learn.columns.headers import is_known

SHARED = "shared"
"""The owner of a column that has no header to name one, but that unrelated entities share."""

_NAMES = ("surname", "name", "firm")
_FAMILIES = {kind: kind for kind in ("phone", "email", "street", "name", "firm")}
_FAMILIES["whole_address"] = "street"
_CROWD = 5
"""A value that so many different surnames hold is no household's."""
_ROWS = 4000


def find_owners(table: Table) -> None:
    for column in table:
        column.owner = min(column.header.named("other"), default="")
    for column in _contact_people(table):
        column.owner = column.owner or "contact"
    names = _own_names(table)
    if not names:
        return
    # In a table of employers, the employer's street is the entity's own.
    has_own_person = any(not column.owner for column in of_kind(table, "given"))
    # A survey or a payroll may name nobody but the employer. Yet a firm has no sex or birthday.
    own = [column for column in table if not (column.owner or column.header.has("contact"))]
    has_own_person |= names[0].kind == "firm" and _is_personal(own)
    is_anothers = names[0].owner == "maker" or has_own_person or _has_own_title(table, names[0])
    main = "" if is_anothers else names[0].owner
    # With only one address, a table of firms and their contacts cannot be told from one of staff.
    has_home = any(not c.header.has("company") for c in of_kind(table, "street", "whole_address"))
    lists_firms = names[0].kind == "firm" or names[0].header.says("firm")
    for column in table:
        column.owner = "" if column.owner == main else column.owner
        is_workplace = column.header.has("company") and not lists_firms and has_home
        if is_workplace and column.kind not in ("firm", "phone", "email"):
            column.owner = column.owner or "employer"
    for column in _second_persons(table, names):
        column.owner = column.owner or "relative"
    for column in _shared_columns(table, names):
        column.owner = SHARED


def _is_personal(table: Table) -> bool:
    return any(c.kind == "gender" or c.header.has("birth") for c in table)


def _has_own_title(table: Table, name: Column) -> bool:
    """Whether the records are things with titles, several to each value of this name."""
    titles = (c for c in of_kind(table, "text") if c.header.is_title and not c.owner)
    return any(len(title.counts) >= 2 * len(name.counts) for title in titles)


def _contact_people(table: Table) -> list[Column]:
    """In a list of firms, which come first and are about as many as their contact people."""
    people = [c for c in of_kind(table, *PEOPLE) if not c.owner]
    firms = [c for c in of_kind(table, "firm") if not c.owner]
    are_contacts = all(c.header.has("contact") for c in people)
    if _is_personal(table) or not (people and firms and are_contacts):
        return []
    firm = firms[0]
    leads = all(firm.position < c.position and firm.filled >= 0.95 * c.filled for c in people)
    return people if leads and all(len(firm.counts) >= 0.7 * len(c.counts) for c in people) else []


def _second_persons(table: Table, names: Sequence[Column]) -> Iterator[Column]:
    """The contacts that are headed like another person's name: "ec_phone" beside "ec_name"."""
    own = names[0]
    for name in of_kind(names[1:], "name") if own.kind != "firm" else ():
        is_beside = len(filled_together(own, name, name.filled)) > name.filled / 2
        if not is_beside or name.header.has("former") or _is_same_name(name, table, own):
            continue
        whose = {word for word in name.header.words - own.header.words if not is_known(word)}
        marked = [column for column in table if column.header.words & whose]
        if len(marked) > 1:
            yield from marked


def _is_same_name(name: Column, table: Table, own: Column) -> bool:
    """A relative may share the surname, but not the given name too."""
    parts = [own, *of_kind(table, "given")[:1]]
    return all(max(containment(name, each), containment(each, name)) >= 0.5 for each in parts)


def _shared_columns(table: Table, names: Sequence[Column]) -> Iterator[Column]:
    """Those that crowds share, or that are far more often shared than another of their kind."""
    crowds = {}
    for column in of_kind(table, *_FAMILIES):
        holder = next((name for name in names if len(filled_together(name, column, 9)) == 9), None)
        if holder and holder is not column and not column.owner:
            crowds[column] = _crowd_sizes(column, holder, table) or [1]
    often = {column: mean(size > 1 for size in sizes) for column, sizes in crowds.items()}
    for column, sizes in crowds.items():
        family = _FAMILIES[column.kind]
        least = min(often[other] for other in crowds if _FAMILIES[other.kind] == family)
        if median(sizes) >= _CROWD or often[column] >= max(0.5, 3 * least):
            yield column


def _own_names(table: Table) -> list[Column]:
    """The columns that may name the entity, the likeliest first."""
    has_parts = bool(of_kind(table, "given"))

    names = [column for column in of_kind(table, *_NAMES) if column.filled]

    def likelihood(column: Column) -> tuple[float, ...]:
        is_part = column.kind == "surname" and has_parts
        return not column.owner, not column.header.has("former"), is_part, *variety(column, names)

    return sorted(names, key=likelihood, reverse=True)


def variety(name: Column, names: Sequence[Column]) -> tuple[float, int]:
    """The entity's own name is the most varied, or the first of those that nearly are."""
    most = max(len(each.counts) for each in names if each.kind == name.kind)
    return min(len(name.counts), 0.9 * most), -name.position


def _crowd_sizes(column: Column, holder: Column, table: Table) -> list[int]:
    """For each row, how many different names have its value, counted up to a crowd."""
    if column.kind == "name" and containment(column, holder) >= 0.5:
        return []
    pairs = zip(_with_numbers(column, table), holder.values, strict=False)
    rows = [(value, name) for value, name in pairs if value and name]
    holders: dict[str, list[str]] = {}
    for value, name in rows:
        known, word = holders.setdefault(value, []), max(fold(name).split(), key=len, default="")
        # The longest word is much the same in all of a name's spellings.
        if len(known) < _CROWD and all(w[:3] != word[:3] and ratio(w, word) < 60 for w in known):
            known.append(word)
    return [len(holders[value]) for value, _ in rows]


def _with_numbers(column: Column, table: Table) -> Sequence[str]:
    """A street without its house number is shared by all who live in it, and so tells nothing."""
    values = [value if value in column.counts else "" for value in column.values[:_ROWS]]
    if column.kind != "street" or column.share(r".*\d(?!\d|ST|ND|RD|TH).*") >= 0.5:
        return values
    numbers = of_kind(table, "house")
    if not numbers:
        return []
    number = min(numbers, key=lambda each: abs(each.position - column.position))
    return [f"{n} {v}" if n and v else "" for n, v in zip(number.values, values, strict=False)]
