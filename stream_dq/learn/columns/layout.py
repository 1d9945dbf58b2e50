"""From columns to fields: which belong together, and which say nothing new about identity."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise, permutations
from keyword import iskeyword
from typing import NamedTuple

from msgspec.structs import replace

from stream_dq.errors import InputError
from stream_dq.learn.columns.country import DEPENDS_ON_COUNTRY, infer_country
from stream_dq.learn.columns.groups import (
    Columns,
    middle_names,
    split_addresses,
    split_dates,
)
from stream_dq.learn.columns.sources import BOOKKEEPING, align_sources, read_columns
from stream_dq.learn.columns.types import (
    filled_values,
    guess_type,
    header_says,
    header_type,
    name_type,
    share,
)
from stream_dq.match.passes import LOOKALIKE, PRIOR
from stream_dq.records import Change, fold_column
from stream_dq.spec.fields import Field
from stream_dq.spec.sources import Source
from stream_dq.standardize.dates import infer_day_first
from stream_dq.standardize.text import fold, to_ascii

MAX_ROWS = 4000
MAX_COMPARED = 30

_SERIAL = re.compile(r"[A-Za-z]{0,4}-?(\d{1,18})")
_ROW_NUMBER = r"row\w*|index|idx|seq|uuid|guid|unnamed|(rec|record|unique|line)_?(id|no|num\w*)"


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
    sources = align_sources(records)
    columns = read_columns(records[:: len(records) // MAX_ROWS + 1], records, sources)
    if not columns:
        raise InputError("the records have no fields to match on, besides their id and source.")
    types = _settle(
        {column: guess_type(column, values) for column, values in columns.items()}, columns
    )
    groups = [*split_dates(columns), *split_addresses(columns, types), *middle_names(types)]
    country = infer_country(columns, types)
    fields: dict[str, Field] = {}
    for column, values in columns.items():
        name, field = next(
            ((name, field) for name, field in groups if column in field.column_names(name)),
            (column, Field(types[column], (column,))),
        )
        if field.type == "date" and infer_day_first(values) is not None:
            field = replace(field, day_first=infer_day_first(values))
        if country not in ("", field.country) and field.type in DEPENDS_ON_COUNTRY:
            field = replace(field, country=country)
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


def _settle(types: dict[str, str], columns: Columns) -> dict[str, str]:
    """A column that its header and values leave open may be known by the others."""
    names = list(types)
    for one, other in [*pairwise(names), *pairwise(reversed(names))]:
        beside_area = types[one] == "number" and types[other] in ("state", "city")
        if beside_area and not header_type(one) and "postcode" not in types.values():
            is_postcode = share(filled_values(columns[one]), r"(?!19|20[012])\d{4}") > 0.7
            types[one] = "postcode" if is_postcode else "number"
    kinds = ["", *types.values(), ""]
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
        name = max(texts, key=lambda name: _detail(columns[name]))
        types[name] = name_type(filled_values(columns[name]))
    # Few of a small file's names may be known, but only people are born or have a gender.
    is_personal = any(types[n] == "gender" or header_says(n, r"dob|birth\w*|born") for n in names)
    if is_personal and not {"given_name", "surname", "name"} & set(types.values()):
        unnamed = [name for name in names if types[name] == "firm" != header_type(name)]
        types |= dict.fromkeys(unnamed[:1], "name")
    return types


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
    if header_says(column, BOOKKEEPING) and type in ("date", "number", "identifier", "text"):
        return "it tells how the record was handled, not whose it is"
    if type == "date" and share(filled_values(filled), r".*\d:(?!00:00)\d\d:\d\d.*") > 0.5:
        return "it is a time stamp"
    if len(set(filled)) == len(values) > 1 and type in ("number", "identifier", "text", "postcode"):
        numbers = [int(found[1]) for value in filled if (found := _SERIAL.fullmatch(value))]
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
