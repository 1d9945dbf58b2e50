"""The guesses about columns that are likeliest to be wrong, as sentences for the user."""

from collections.abc import Iterator, Mapping
from itertools import combinations

from stream_dq.fields.day_order import infer_day_first, is_ambiguous, puts_day_first
from stream_dq.fields.evidence import FAIR
from stream_dq.learn.columns.column import Column
from stream_dq.learn.columns.fields import Found
from stream_dq.records import fold_column
from stream_dq.spec.model import Spec

_PLAIN = ("text", "category", "number", "flag")
"""These kinds claim nothing of what a column means."""


def column_guesses(compared: Mapping[str, Found], spec: Spec) -> Iterator[str]:
    typed, lined_up = [], []
    for found in compared.values():
        for each in found.columns:
            lead = each.lead
            is_unsure = not lead.header.hints or lead.scores[lead.kind] < FAIR
            if is_unsure and lead.kind not in _PLAIN:
                typed.append(f'"{lead.name}" ({lead.kind.replace("_", " ")})')
            if any(_have_unlike_headers(*pair) for pair in combinations(each.members, 2)):
                names = dict.fromkeys(f'"{member.name}"' for member in each.members)
                lined_up.append(" = ".join(names))
    if typed:
        yield f"The evidence for these types is weak, or only in the values: {', '.join(typed)}."
    if lined_up:
        yield f"These columns were lined up by their values alone: {', '.join(lined_up)}."
    for name, found in compared.items():
        if found.field.type == "date" and len(found.columns) == 1:
            for column in found.columns[0].members:
                yield from _date_orders(name, column, spec)


def _have_unlike_headers(one: Column, other: Column) -> bool:
    def meanings(column: Column) -> set[str]:
        header = column.header
        concepts = [concept.name for concept in header.concepts]
        return {fold_column(column.name), *header.words, *header.hints, *concepts}

    return meanings(one).isdisjoint(meanings(other))


def _date_orders(name: str, column: Column, spec: Spec) -> Iterator[str]:
    for source in sorted(column.sources):
        values, own = column.clean(column.values_of(source)), spec.sources[source]
        example = next(filter(is_ambiguous, values), "")
        if example and infer_day_first(values) is None:
            field = spec.fields[name]
            settings = own.day_first, field.day_first, puts_day_first(own.country or field.country)
            day_first = next(each for each in settings if each is not None)
            yield (
                f'The dates in "{column.name}" of "{source}" do not show their order, so {example} '
                f"is read with the {'day' if day_first else 'month'} first. If that is wrong, give "
                f"the source day_first = {str(not day_first).lower()} in the spec."
            )
