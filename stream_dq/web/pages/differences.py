"""Two records side by side: what differs, and what each field weighs."""

from collections.abc import Mapping
from typing import NamedTuple

from stream_dq.match.derived import written_out
from stream_dq.match.trained import ADDED
from stream_dq.reports.marking import Marked, mark
from stream_dq.spec.matching import Comparison
from stream_dq.spec.model import Spec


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
    others, comparisons = [], written_out(spec).comparisons
    for name, weight in weights.items():
        if own := columns_of(spec, comparisons, name):
            rows[own[0]].weights[name] = weight
        elif weight:
            others.append(ComparisonRow(name, [], [], {name: weight}, is_column=False))
    return [*rows.values(), *others]


def columns_of(spec: Spec, comparisons: Mapping[str, Comparison], comparison: str) -> list[str]:
    """Those that it reads, as far as its value names them."""
    declared = comparisons.get(comparison)
    value = (declared and declared.value) or comparison.removeprefix(ADDED)
    name, _, part = value.partition(".")
    if (field := spec.fields.get(name)) is None:
        return [value] if value in spec.columns else []
    columns = list(field.column_names(name))
    own = (part and field.positions(name)[0].get(part)) or part
    return [own] if own in columns else sorted(columns, key=lambda column: column != value)
