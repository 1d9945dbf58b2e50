"""Lining up the columns of sources that name them differently."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, product

from stream_dq.learn.columns.column import PEOPLE, STREETS, Column, Table, holds_people
from stream_dq.learn.columns.groups import ADDRESS_PARTS, DATE_PARTS
from stream_dq.learn.columns.likeness import Contents, Counterparts, is_common_identifier, overlap
from stream_dq.learn.columns.owners import SHARED
from stream_dq.records import fold_column
from stream_dq.spec.flags import says

_OPEN_ENDED = ("text", "category", "flag", "number", "amount", "year", "identifier")
"""Two columns of such a kind may well hold different things."""
_VAGUE = ("text", "category", "number", "amount", "identifier", "age", "flag")
_WORDY = ("text", "category", "firm", "city", "street2", *PEOPLE)
_GROUPED = (*STREETS, *ADDRESS_PARTS, *DATE_PARTS, *PEOPLE, "middle")
_PARTS_OF_WHOLES = ({"given", "name"}, {"surname", "name"}, {"street", "whole_address"})
_NEW_NAMES = {"given": "given_name", "middle": "middle_name", "house": "house_number"}


@dataclass(eq=False)
class SpecColumn:
    """One column of the spec, and the tables' columns that it stands for."""

    members: list[Column]
    name: str = ""

    @property
    def lead(self) -> Column:
        """The member that is surest of its kind, which speaks for all."""
        return max(
            self.members, key=lambda c: (c.filled > 0, c.kind not in _VAGUE, c.scores[c.kind])
        )

    @property
    def kind(self) -> str:
        return self.lead.kind

    @property
    def separator(self) -> str:
        return max(member.separator for member in self.members)

    @property
    def sources(self) -> frozenset[str]:
        return frozenset().union(*(member.sources for member in self.members))

    def has(self, *traits: str) -> bool:
        return any(member.header.has(*traits) for member in self.members)


def line_up(tables: Sequence[Table]) -> list[SpecColumn]:
    """The likeliest pairs of columns are joined first, so long as no source fills both."""
    # A blank column with no telling header has nothing by which to line it up.
    columns = [
        c for table in tables for c in table if c.filled or c.header.words or len(tables) == 1
    ]
    joined = {column: SpecColumn([column]) for column in columns}
    contents = {column: Contents(column) for column in columns}
    counterparts = Counterparts()
    scored = [
        (score, one, other)
        for one, other in combinations(columns, 2)
        if one.sources.isdisjoint(other.sources)
        if (score := _likelihood(contents[one], contents[other], counterparts)) > 0
    ]
    for _, one, other in sorted(scored, key=lambda each: -each[0]):
        first, second = sorted(
            (joined[one], joined[other]), key=lambda c: columns.index(c.members[0])
        )
        if first is not second and _can_join(first, second):
            first.members += second.members
            joined |= dict.fromkeys(second.members, first)
    found = list(dict.fromkeys(joined.values()))
    _give_names(found, [column for table in tables for column in table])
    return found


def _can_join(first: SpecColumn, second: SpecColumn) -> bool:
    """A home phone is not renamed to a mobile. They become one field of several values."""
    ours, theirs = (
        {name for member in each.members for name in member.header.named("further")}
        for each in (first, second)
    )
    differ = first.kind in ("phone", "email") and ours and theirs and ours != theirs
    pairs = product(first.members, second.members)
    has_blank_twin = any(a.rows is b.rows and not (a.filled and b.filled) for a, b in pairs)
    return first.sources.isdisjoint(second.sources) and not differ and not has_blank_twin


def _likelihood(left: Contents, right: Contents, counterparts: Counterparts) -> float:
    """More than 0 if the two columns can be one, and the more the likelier."""
    one, other = left.column, right.column
    same_name = fold_column(one.name) == fold_column(other.name)
    same_header = same_name and bool(one.header.words)
    if one.is_nested or other.is_nested:
        return 5 * (one.name == other.name)
    if not (one.filled and other.filled):
        is_alike = one.kind == other.kind and one.owner == other.owner and one.group == other.group
        return 0.5 if same_header or (is_alike and _shared_words(one, other) >= 0.6) else 0
    kinds = {one.kind, other.kind}
    if kinds in _PARTS_OF_WHOLES or one.header.has("handling") != other.header.has("handling"):
        return 0
    if {_moment_of(one), _moment_of(other)} == {"created", "updated"}:
        return 0
    if kinds == {"name", "firm"} and _has_name_of_people(one, other):
        return 0  # Joined, its people would become firms. Its firms meet the other's anyway.
    if kinds == {"date"} and _are_other_dates(one, other, counterparts):
        return 0
    if same_header and (len(kinds) == 1 or not kinds.isdisjoint((*_VAGUE, "firm"))):
        return 4 if one.group == other.group or len(kinds) > 1 else 0.1
    if same_name and len(kinds) == 1 and one.rows[0].fields.keys() == other.rows[0].fields.keys():
        return 3  # Parts of one export that has no telling header.
    shared = _shared_values(left, right)
    if not _have_one_owner(one, other, shared):
        return 0
    words = _shared_words(one, other)
    is_text = "text" in kinds and kinds <= {"text", "firm", "name"}
    if is_text and (agreement := counterparts.same_words(one, other) or 0) >= 0.6:
        # Two shops word a title differently, and most of its words are codes that one alone has.
        return (len(kinds) == 1) * (1.5 + shared + words) + agreement
    if len(kinds) > 1 and kinds != {"number", "amount"}:
        shared = overlap(left.values, right.values)
        # One was misjudged, and only its values can show that.
        is_unsure = not (one.header.says() and other.header.says())
        is_varied = min(len(left.values), len(right.values)) >= 5
        is_wordy = kinds <= set(_WORDY) or not kinds & {"number", "amount", "age", *_WORDY}
        may_be_one = words == 1 or (is_unsure and is_wordy)
        return shared if may_be_one and is_varied and shared >= 0.4 else 0
    if one.kind in _GROUPED and one.group != other.group:
        return 0
    if not _could_agree(left, right, shared, words):
        return 0
    alike = min(left.length, right.length) / max(left.length, right.length)
    return 1 + shared + words + 0.5 * alike + 0.1 * same_name


def _moment_of(column: Column) -> str:
    """Whether its header dates the making of a record, or its last change."""
    return next((word for word in ("created", "updated") if says(word, column.name)), "")


def _has_name_of_people(*columns: Column) -> bool:
    return any(column.kind == "name" and holds_people(column) for column in columns)


def _are_other_dates(one: Column, other: Column, counterparts: Counterparts) -> bool:
    """Whether one entity has different dates in the two, and their headers leave room for that."""
    if all(column.header.has("birth", "handling") for column in (one, other)):
        return False
    says_which = len(one.header.words) > sum(c.name == "date" for c in one.header.concepts)
    is_one_export = one.rows[0].fields.keys() == other.rows[0].fields.keys()
    if fold_column(one.name) == fold_column(other.name) and (says_which or is_one_export):
        return False
    agreement = counterparts.same_year(one, other)
    return agreement is not None and agreement < 0.3


def _have_one_owner(one: Column, other: Column, shared: float) -> bool:
    owners = {one.owner, other.owner}
    if SHARED in owners:
        # In a small source, too few entities may share a value for that to show.
        return shared >= 0.5 or (len(owners) == 1 and one.kind in _GROUPED)
    return len(owners) == 1 or "maker" in owners


def _shared_values(left: Contents, right: Contents) -> float:
    values = overlap(left.values, right.values)
    kinds = {left.column.kind, right.column.kind}
    return max(values, 0.8 * overlap(left.words, right.words)) if kinds <= set(_WORDY) else values


def _shared_words(one: Column, other: Column) -> float:
    """How far the headers say the same, in any language."""

    def meaning(column: Column) -> set[str]:
        concepts = {c.name for c in column.header.concepts} - {"person", "contact", "flag"}
        return concepts or set(column.header.words)

    by_words = overlap(set(one.header.words), set(other.header.words))
    ours, theirs = meaning(one), meaning(other)
    is_telling = one.kind not in ("flag", "number", "identifier", "year")
    return max(by_words, is_telling * len(ours & theirs) / (len(ours | theirs) or 1))


def _could_agree(left: Contents, right: Contents, shared: float, words: float) -> bool:
    """For two columns of one kind: whether they hold the same thing of that kind."""
    one, other = left.column, right.column
    if one.kind == "date":
        is_birth = {column.header.has("birth") for column in (one, other) if column.header.words}
        if is_birth == {True}:
            return True
        apart = abs(left.year - right.year) if left.year and right.year else 0
        return apart <= (5 if len(is_birth) > 1 else 15) or shared >= 0.3
    if one.kind not in _OPEN_ENDED or one.group:
        return True
    if one.kind == "identifier":
        is_document = one.header.has("document") and other.header.has("document") and words == 1
        return is_document or (shared > 0 and is_common_identifier([one, other]))
    if one.kind in ("text", "category"):
        return words >= 0.6 or shared >= (0.2 if one.kind == "text" else 0.4)
    return words >= 0.6 or (one.kind != "flag" and shared >= 0.3 and not one.header.words)


def _give_names(found: Iterable[SpecColumn], columns: Sequence[Column]) -> None:
    """A header serves as the spec's name only if no source uses it for something else."""
    users: dict[str, list[Column]] = {}
    for column in columns:
        users.setdefault(fold_column(column.name), []).append(column)
    taken = set(users)
    for each in found:
        own = [m for m in each.members if set(users[fold_column(m.name)]) <= set(each.members)]
        if own or each.lead.is_nested:
            telling = [member for member in own if member.header.words]
            each.name = (telling or own or each.members)[0].name
            continue
        each.name = base = _NEW_NAMES.get(each.kind, each.kind)
        for number in range(2, len(taken) + 3):
            each.name = f"{base}_{number}" if each.name in taken else each.name
        taken.add(each.name)


def renamings(found: Iterable[SpecColumn], source: str) -> dict[str, str]:
    """What a source calls the spec's columns, where that differs."""
    names = {}
    for each in found:
        own = [member for member in each.members if source in member.table_sources]
        # Of the sparse columns of one file, it is the one that this source fills.
        own.sort(key=lambda member: (source not in member.sources, member.name != each.name))
        if own and fold_column(own[0].name) != fold_column(each.name):
            names[each.name] = own[0].name
    return names
