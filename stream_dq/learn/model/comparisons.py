"""A learned spec's matching: what it starts from, and how little of the result it must write."""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from stream_dq.errors import InputError
from stream_dq.fields.parsing.text import squeeze
from stream_dq.fields.presets import fields_read_by
from stream_dq.fields.titles import free_name
from stream_dq.fields.uses import matching_by_uses
from stream_dq.learn.columns.layout import Columns
from stream_dq.learn.model.blocking import Floats, combined_keys, encode
from stream_dq.learn.model.outcome import Outcome
from stream_dq.learn.model.selection import Selection
from stream_dq.match.derived import sharing_only, written_out
from stream_dq.spec.fields import Field, quote
from stream_dq.spec.matching import Comparison, Level, Matching, Pass, Without
from stream_dq.spec.model import Spec
from stream_dq.standardize.record import SOURCE

MOVED_SHARE = 0.4
"""A blank is not always a value that moved, so the title need not gain all of its words."""
PAIR_BUDGET = 500_000
"""Records times `max_block`. Large blocks find more, and in a small file cost little time."""
LEAST_RATE = 0.005
"""Lookalikes that are rarer than this beside the matches hardly move a weight."""
LEAST_INSIDE = 1
"""In bits. A smaller loss for pairs inside one source is not worth a comparison."""


def starting_matching(selection: Selection, columns: Columns, total: int) -> Matching:
    titles, fields, supporting = selection.titles, selection.identifying, selection.supporting
    identifying = tuple(name for name in fields if name not in titles)
    match = Matching(titles=tuple(titles), identifying=identifying, supporting=tuple(supporting))
    if titles:
        codes = [
            name for name in identifying if _stands_in_titles(name, fields, titles[0], columns)
        ]
        in_titles = (*codes, *_moved_into_title(selection, columns))
        max_block = min(max(PAIR_BUDGET // total, 30), 200)
        return replace(match, in_titles=in_titles, max_block=max_block)
    if identifying:
        return match
    values = {}
    for name in matching_by_uses(supporting, match).comparisons:
        cells = zip(*(columns[each] for each in supporting[name].column_names(name)), strict=True)
        values[quote(name)] = encode(list(map("".join, cells)))
    if not values:
        raise InputError(
            f"the records have nothing to compare: {', '.join(supporting)} cannot be used alone."
        )
    return replace(match, passes=(Pass("main", combined_keys(values, total)),))


def without_idle(spec: Spec, outcome: Outcome) -> Matching:
    """Less the comparisons that weigh nothing, and the constraints that sure matches break."""
    match, fitted = spec.match, written_out(spec)
    kept = [name for name in fitted.comparisons if name not in outcome.idle]
    lookalikes = {}
    for name, each in (fitted.lookalikes or {}).items():
        if outcome.trained.lookalikes.get(name, each).rate > LEAST_RATE:
            lookalikes[name] = sharing_only(kept, each)

    read: set[str] = set()
    for name in kept:
        comparison = fitted.comparisons[name]
        # A latitude's levels name its longitude.
        for text in (comparison.value, *(level.test for level in comparison.levels[:-1])):
            read.update(fields_read_by(text))
    match = replace(
        match,
        supporting=tuple(name for name in match.supporting if name in read),
        in_titles=tuple(name for name in match.in_titles if name in read),
    )
    derived = written_out(replace(spec, match=match))
    usual = derived.lookalikes or {}
    without = Without(
        tuple(name for name in derived.comparisons if name not in kept),
        tuple(name for name in usual if name not in lookalikes),
        tuple(name for name in derived.constraints or {} if name in outcome.idle | outcome.broken),
    )
    # The other numbers were fitted beside these, which the fields that are left do not give.
    own = {}
    for name, each in lookalikes.items():
        if each.share and (name not in usual or sharing_only(kept, usual[name]) != each):
            own[name] = each
    if outcome.inside_bits <= -LEAST_INSIDE:
        level = Level("exact", weight=round(outcome.inside_bits, 1))
        inside = Comparison(SOURCE, (level,), "differ", frequencies=False, supporting=True)
        match = replace(match, comparisons={free_name("same_source", fitted.comparisons): inside})
    return replace(match, without=None if without == Without() else without, lookalikes=own or None)


def _moved_into_title(selection: Selection, columns: Columns) -> list[str]:
    """The fields whose words stand in the title when their own column is blank, as an artist does
    in "Nina Vole - Harbour Lights". The title is then longer by much of their length."""

    def count_words(name: str, field: Field) -> Floats:
        return np.array([len(text.split()) for text in columns[field.column_names(name)[0]]], float)

    title = np.sum([count_words(n, selection.identifying[n]) for n in selection.titles], axis=0)
    moved = []
    for name, field in selection.supporting.items():
        words = count_words(name, field)
        is_worded = field.type in ("text", "name", "firm", "category") and not field.several
        if is_worded and 0.1 < np.mean(words == 0) < 0.9:
            gained = title[words == 0].mean() - title[words > 0].mean()
            if gained > max(MOVED_SHARE * words[words > 0].mean(), 0.5):
                moved.append(name)
    return moved


def _stands_in_titles(code: str, fields: Mapping[str, Field], title: str, columns: Columns) -> bool:
    """Titles often hold a model number, but never a bar code."""
    codes, titles = (columns[fields[name].column_names(name)[0]] for name in (code, title))
    found = [squeeze(one) in squeeze(text) for one, text in zip(codes, titles, strict=True) if one]
    return not fields[code].several and sum(found) > 0.1 * len(found)
