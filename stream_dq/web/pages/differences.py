"""Two records side by side: what differs, and what each field weighs."""

from collections.abc import Mapping
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from stream_dq.spec.model import Spec

MAX_COMPARED_LENGTH = 300
LEAST_LIKENESS = 0.6
"""Values less alike than this are marked whole, since their common letters are chance."""

Marked = list[tuple[str, bool]]
"""A value's runs of text, each with whether it differs from the other side."""


class ComparisonRow(NamedTuple):
    name: str
    left: Marked
    right: Marked
    weights: dict[str, float]
    """The comparisons that are shown on this row."""
    is_column: bool = True


def side_by_side(
    spec: Spec, left: Mapping[str, str], right: Mapping[str, str], weights: Mapping[str, float]
) -> list[ComparisonRow]:
    """A row for each column, then one for each comparison that belongs to none."""
    columns = dict.fromkeys([*spec.columns, *left, *right])
    rows = {c: ComparisonRow(c, *mark(left.get(c, ""), right.get(c, "")), {}) for c in columns}
    others = []
    for name, weight in weights.items():
        if own := columns_of(spec, name):
            rows[own[0]].weights[name] = weight
        elif weight:
            others.append(ComparisonRow(name, [], [], {name: weight}, is_column=False))
    return [*rows.values(), *others]


def mark(left: str, right: str) -> tuple[Marked, Marked]:
    """A blank is no difference: it says nothing either way."""
    if left == right or not left or not right:
        return [(left, False)] if left else [], [(right, False)] if right else []
    if len(left) == len(right):
        # Dates and numbers line up, and shifting them would mark the wrong digits.
        unlike = [one != other for one, other in zip(left, right, strict=True)]
        if 1 - sum(unlike) / len(unlike) >= LEAST_LIKENESS:
            return _runs(left, unlike), _runs(right, unlike)
        if not any(map(str.isalpha, left)):
            return [(left, True)], [(right, True)]
    matcher = SequenceMatcher(None, left, right, autojunk=False)
    if max(len(left), len(right)) > MAX_COMPARED_LENGTH or matcher.ratio() < LEAST_LIKENESS:
        return [(left, True)], [(right, True)]
    steps = matcher.get_opcodes()
    return (
        [(left[start:end], step != "equal") for step, start, end, _, _ in steps if end > start],
        [(right[start:end], step != "equal") for step, _, _, start, end in steps if end > start],
    )


def _runs(text: str, unlike: list[bool]) -> Marked:
    groups = groupby(zip(text, unlike, strict=True), key=lambda pair: pair[1])
    return [("".join(letter for letter, _ in run), differs) for differs, run in groups]


def columns_of(spec: Spec, comparison: str) -> list[str]:
    """Those that it reads, as far as its value names them."""
    declared = spec.match.comparisons.get(comparison)
    value = (declared and declared.value) or comparison
    name, _, part = value.partition(".")
    if (field := spec.fields.get(name)) is None:
        return [value] if value in spec.columns else []
    columns = list(field.column_names(name))
    own = (part and field.positions(name)[0].get(part)) or part
    return [own] if own in columns else sorted(columns, key=lambda column: column != value)
