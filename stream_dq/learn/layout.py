"""From columns to fields: which belong together, and which say nothing new about identity."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, permutations
from keyword import iskeyword
from typing import NamedTuple

from msgspec.structs import replace

from stream_dq.errors import InputError
from stream_dq.learn.types import filled_values, guess_type, header_says, header_type, share
from stream_dq.match.passes import LOOKALIKE, PRIOR
from stream_dq.match.roles import is_middle_name
from stream_dq.records import Change, fold_column
from stream_dq.spec.fields import Field
from stream_dq.spec.sources import Source
from stream_dq.standardize.dates import infer_day_first
from stream_dq.standardize.text import fold, to_ascii

MAX_ROWS = 4000
MAX_COMPARED = 30

_BOOKKEEPING = (
    r"(last)?(updat|creat|modif|load|insert|import|ingest|extract|chang)(e|ed|ied|ion)?\w{0,4}|"
    r"timestamp|ts|etl|batch|last_seen|as_of"
)
_ROW_NUMBER = r"row\w*|index|idx|seq|uuid|guid|unnamed|(rec|record|unique|line)_?(id|no|num\w*)"
_ADDRESS_ROLES = {
    "number": r"(street|house|st|building|bldg|addr\w*)_?(number|num|no|nr)",
    "unit": r"unit|apt|apartment|suite|flat",
    "street2": r"(addr\w*|street|line)_2",
}
_DATE_ROLES = {
    "year": (r"\w*year|yyyy|yy|yr|yob|y", r"(1[6-9]|20)\d\d(\.0)?"),
    "month": (
        r"\w*month|mm|mon?|m",
        r"(0?[1-9]|1[012])(\.0)?|(JAN|FEB|MA|APR|JU|AUG|SEP|OCT|NOV|DEC).*",
    ),
    "day": (r"\w*day|dd|dy|d", r"(0?[1-9]|[12]\d|3[01])(\.0)?"),
}

Columns = Mapping[str, Sequence[str]]


class Layout(NamedTuple):
    fields: dict[str, Field]
    sources: dict[str, Source]
    left_out: dict[str, str]
    """The fields that should not be compared, each with the reason."""

    def compared(self, columns: Columns) -> dict[str, Field]:
        """The other fields, with free text last and the most telling of it first."""

        def rank(name: str) -> int:
            field = self.fields[name]
            is_text = field.type == "text"
            return -_detail(columns[field.column_names(name)[0]]) if is_text else -(10**12)

        names = sorted((name for name in self.fields if name not in self.left_out), key=rank)
        return {name: self.fields[name] for name in names[:MAX_COMPARED]}


def infer_layout(records: Sequence[Change]) -> tuple[Layout, Columns]:
    """The layout of some records, and the values of the columns that it was read from."""
    sources = _align_sources(records)
    columns = _columns(records[:: len(records) // MAX_ROWS + 1], records, sources)
    if not columns:
        raise InputError("the records have no fields to match on, besides their id and source.")
    types = _settle(
        {column: guess_type(column, values) for column, values in columns.items()}, columns
    )
    groups = [*_split_dates(columns), *_split_address(columns, types), *_middle_names(types)]
    fields: dict[str, Field] = {}
    for column, values in columns.items():
        name, field = next(
            ((name, field) for name, field in groups if column in field.column_names(name)),
            (column, Field(types[column], (column,))),
        )
        if field.type == "date" and infer_day_first(values) is not None:
            field = replace(field, day_first=infer_day_first(values))
        if field not in fields.values():
            fields[_free_name(name, fields)] = field
    left_out = {
        name: reason
        for name, field in fields.items()
        if len(field.columns) == 1
        and (reason := _unfit(column := field.column_names(name)[0], field.type, columns[column]))
    }
    left_out |= _repeats({n: f for n, f in fields.items() if n not in left_out}, columns)
    fields = {n: replace(f, columns=()) if f.columns == (n,) else f for n, f in fields.items()}
    return Layout(fields, sources, left_out if len(left_out) < len(fields) else {}), columns


def _align_sources(records: Sequence[Change]) -> dict[str, Source]:
    """Where sources name one thing differently, the later ones are mapped to the first name."""
    by_source: dict[str, list[Change]] = {}
    for record in records:
        by_source.setdefault(record.source, []).append(record)
    headers = {name: _header(rows) for name, rows in by_source.items()}
    if len({frozenset(header) for header in headers.values()}) == 1:
        return dict.fromkeys(sorted(by_source), Source())
    known: dict[str, tuple[str, str]] = {}
    sources = {}
    for name in sorted(by_source):
        renamed: dict[str, str] = {}
        for folded, column in headers[name].items():
            if folded not in known:
                kind = _kind(column, [row.fields.get(column, "") for row in by_source[name]])
                spare = (c for f, (c, k) in known.items() if k == kind and f not in headers[name])
                if kind and (same := next((c for c in spare if c not in renamed), None)):
                    renamed[same] = column
                else:
                    known[folded] = column, kind
        sources[name] = Source(columns=renamed)
    return sources


def _kind(column: str, values: Sequence[str]) -> str:
    """Columns of one kind are taken to hold one thing. A blank kind is like no other."""
    type = guess_type(column, values)
    if type in ("text", "number", "identifier") or header_says(column, _BOOKKEEPING):
        return ""
    return f"{type} {is_middle_name(column)} {_address_role(column)}"


def _header(records: Sequence[Change]) -> dict[str, str]:
    header: dict[str, str] = {}
    for names in dict.fromkeys(tuple(record.fields) for record in records):
        for name in names:
            header.setdefault(fold_column(name), name)
    return header


def _columns(
    rows: Sequence[Change], records: Sequence[Change], sources: Mapping[str, Source]
) -> dict[str, list[str]]:
    spellings: dict[str, str] = {}
    target: dict[tuple[str, str], str] = {}
    for source, names in dict.fromkeys((each.source, tuple(each.fields)) for each in records):
        shared = {own: column for column, own in sources[source].columns.items()}
        for name in names:
            column = shared.get(name, name)
            target[source, name] = spellings.setdefault(fold_column(column), column)
    columns = {column: [""] * len(rows) for column in spellings.values()}
    for at, row in enumerate(rows):
        for name, value in row.fields.items():
            columns[target[row.source, name]][at] = value
    return columns


def _settle(types: dict[str, str], columns: Columns) -> dict[str, str]:
    """A column that its header and values leave open may be known by the others."""
    names, kinds = list(types), ["", *types.values(), ""]
    for name, before, type, after in zip(names, kinds, kinds[1:], kinds[2:], strict=False):
        values = filled_values(columns[name])
        if type != "text" or header_type(name) or share(values, r"\D+") < 0.9:
            continue
        if before == "given_name" and share(values, r"\w\.?") > 0.9:
            types[name] = "given_name"
        elif before == "given_name" and not {"surname", "name"} & set(types.values()):
            types[name] = "surname"
        elif after in ("state", "postcode") or (before, after) == ("address", "phone"):
            types[name] = "city" if "address" in kinds[: names.index(name) + 1] else type
    texts = [name for name, type in types.items() if type == "text"]
    if texts and "address" in kinds and not {"given_name", "surname", "name", "firm"} & set(kinds):
        types[max(texts, key=lambda name: _detail(columns[name]))] = "firm"
    return types


def _middle_names(types: Mapping[str, str]) -> Iterator[tuple[str, Field]]:
    """A given name straight after another is a middle name, whatever its header."""
    for before, column in pairwise(types):
        if types[before] == types[column] == "given_name" and not header_type(column):
            yield f"middle_{column}", Field("given_name", (column,))


def _split_dates(columns: Columns) -> Iterator[tuple[str, Field]]:
    """Three neighbouring columns that hold a year, a month and a day, in any order."""
    names = list(columns)
    fits = {name: _date_roles(name, filled_values(columns[name])) for name in names}
    for three in zip(names, names[1:], names[2:], strict=False):
        for roles in permutations(_DATE_ROLES):
            if all(role in fits[name] for role, name in zip(roles, three, strict=True)):
                fits |= dict.fromkeys(three, ())
                born = header_says(three[0], r"birth\w*|dob|born")
                yield (
                    "born" if born else "date",
                    Field("date", dict(zip(roles, three, strict=True))),
                )
                break


def _date_roles(column: str, values: Sequence[str]) -> tuple[str, ...]:
    fitting = [role for role, (_, shape) in _DATE_ROLES.items() if share(values, shape) >= 0.85]
    named = [role for role in fitting if header_says(column, _DATE_ROLES[role][0])]
    return tuple(named or fitting[:1])


def _address_role(column: str) -> str:
    return next((role for role, words in _ADDRESS_ROLES.items() if header_says(column, words)), "")


def _split_address(columns: Columns, types: Mapping[str, str]) -> Iterator[tuple[str, Field]]:
    roles: dict[str, str] = {}
    for column in columns:
        if role := _address_role(column) or ("street" if types[column] == "address" else ""):
            roles.setdefault(role, column)
    if "street" not in roles:
        return
    for before, after in pairwise(columns):
        first, second = filled_values(columns[before]), filled_values(columns[after])
        if after == roles["street"] and share(first, r"\d{1,5}(\D.{0,3})?") > 0.9:
            if share(second, r"\d+ .*") < 0.2 and types[before] in ("number", "text"):
                roles = {"number": before} | roles
        elif before == roles["street"] and share(second, r"(AP|UNIT|STE|SUITE|FLAT|#).*") > 0.4:
            roles = roles if after in roles.values() else {"unit": after} | roles
    roles = dict(sorted(roles.items(), key=lambda each: list(columns).index(each[1])))
    if len(roles) > 1:
        yield "address", Field("address", roles)


def _free_name(column: str, taken: Mapping[str, Field]) -> str:
    name = fold_column(to_ascii(column))
    if not name.isidentifier() or iskeyword(name) or name in (PRIOR, LOOKALIKE):
        name = f"field_{name}" if f"_{name}".isidentifier() else "field"
    while name in taken:
        name += "_"
    return name


def _unfit(column: str, type: str, values: Sequence[str]) -> str:
    filled = [value.strip() for value in values if value.strip()]
    if not filled:
        return "it is blank"
    if header_says(column, _BOOKKEEPING) and type in ("date", "number", "identifier", "text"):
        return "it tells how the record was handled, not whose it is"
    if type == "date" and share(filled_values(filled), r".*\d:(?!00:00)\d\d:\d\d.*") > 0.5:
        return "it is a time stamp"
    if len(set(filled)) == len(values) > 1 and type in ("number", "identifier", "text", "postcode"):
        numbers = [int(value) for value in filled if value.isdecimal() and len(value) < 19]
        steps = Counter(later - each for each, later in pairwise(numbers))
        counts_up = bool(steps) and min(steps) > 0 and len(numbers) == len(values) > 4
        if counts_up or header_says(column, _ROW_NUMBER):
            return "it numbers the rows"
    return ""


def _repeats(fields: Mapping[str, Field], columns: Columns) -> dict[str, str]:
    """Of two columns where one nearly always contains the other, only one is compared."""
    single = {n: columns[f.column_names(n)[0]] for n, f in fields.items() if len(f.columns) == 1}
    single = dict(list(single.items())[: 2 * MAX_COMPARED])
    words = {
        n: [set(fold(v).split()) for v in vs[:: len(vs) // 300 + 1]] for n, vs in single.items()
    }
    found: dict[str, str] = {}
    for whole, part in permutations(single, 2):
        both = [(a, b) for a, b in zip(words[whole], words[part], strict=True) if a and b]
        if whole in found or part in found or len(both) < max(5, len(words[whole]) / 4):
            continue
        if sum(b <= a for a, b in both) >= 0.9 * len(both):
            if fields[part].type in (fields[whole].type, "text", "number"):
                found[part] = f"it repeats {whole}"
            elif fields[whole].type == "text":
                found[whole] = f"it repeats {part}"
    return found


def _detail(values: Sequence[str]) -> int:
    """Roughly how well a column tells entities apart: filled, and varied from its first words."""
    starts = Counter(" ".join(sorted(fold(value).split(), key=len)[-2:]) for value in values)
    filled = len(values) - starts.pop("", 0)
    return int(filled**4 / len(values) / (sum(count * count for count in starts.values()) or 1))
