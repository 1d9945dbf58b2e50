"""One column's profile, from the counts of its values."""

import random
from collections import Counter

from stream_dq.learn.columns.types import guess_type
from stream_dq.learn.investigate.characters import type_pattern
from stream_dq.learn.investigate.report import (
    Blocking,
    Column,
    Frequency,
    Placeholder,
    Verdict,
    percent,
)
from stream_dq.learn.investigate.request import Request
from stream_dq.learn.investigate.tally import Tally, top_patterns
from stream_dq.records import fold_column
from stream_dq.spec.fields import Field
from stream_dq.spec.model import Spec
from stream_dq.standardize.base import FieldType
from stream_dq.standardize.dates import infer_day_first
from stream_dq.standardize.types import field_type

TYPE_SAMPLE = 1000
STANDS_OUT = 10
"""A value is suspect when it is this many times as common as the tenth commonest."""

_RARELY_SHARED = {"phone", "email", "identifier", "tax_id", "date", "address"}


def profile_column(name: str, counts: Counter[str], records: int, request: Request) -> Column:
    values = [(value, count) for value, count in counts.most_common() if value.strip()]
    filled = sum(count for _, count in values)
    reader = likely_reader(name, counts, request.spec)
    patterns: Tally[str] = Tally(request.examples)
    blocks: Counter[str] = Counter()
    reasons: dict[str, str] = {}
    invalid = 0
    for value, count in values:
        patterns.add(type_pattern(value), value, count)
        standard = reader.read([value])
        if standard.value:
            blocks[standard.value] += count
            invalid += count if standard.reason else 0
        else:
            reasons[value] = "counts as missing"
    reasons |= _standing_out([item for item in values if item[0] not in reasons], reader)
    placeholders = [
        Placeholder(value, count, percent(count, records), reasons[value])
        for value, count in values
        if value in reasons
    ]
    return Column(
        name=name,
        type=reader.field.type,
        filled=filled,
        filled_percent=percent(filled, records),
        distinct=len(values),
        distinct_percent=percent(len(values), filled),
        shortest=min((len(value) for value, _ in values), default=0),
        longest=max((len(value) for value, _ in values), default=0),
        placeholder_percent=percent(sum(each.count for each in placeholders), records),
        invalid_percent=percent(invalid, records),
        commonest=[Frequency(v, n, percent(n, records)) for v, n in values[: request.top]],
        placeholders=placeholders[: request.top],
        patterns=top_patterns(patterns, records, request.top),
        blocking=_blocking(list(blocks.values()), records, request.max_block),
    )


def likely_reader(column: str, counts: Counter[str], spec: Spec | None) -> FieldType:
    """The spec's field for this column alone if it has one, or else one of the likely type."""
    if spec:
        for name, field in spec.fields.items():
            if [fold_column(each) for each in field.column_names(name)] == [fold_column(column)]:
                return field_type(spec, name)
    values = [value for value in counts.elements() if value.strip()]
    sample = random.Random(0).sample(values, min(len(values), TYPE_SAMPLE))
    likely = guess_type(column, sample)
    field = Field(type=likely, day_first=infer_day_first(sample) if likely == "date" else None)
    return field_type(Spec(fields={"column": field}), "column")


def _standing_out(values: list[tuple[str, int]], reader: FieldType) -> dict[str, str]:
    """A form's default, or the number of the front desk, among values that should be rare."""
    if len(values) < 10 or reader.field.type not in _RARELY_SHARED:
        return {}
    floor = STANDS_OUT * values[9][1]
    return {value: "far commoner than the rest" for value, count in values[:9] if count >= floor}


def _blocking(sizes: list[int], records: int, max_block: int) -> Blocking:
    usable = sum(size for size in sizes if size <= max_block)
    pairs = sum(size * (size - 1) // 2 for size in sizes)
    verdict: Verdict
    if not sizes:
        verdict = "empty"
    elif not pairs:
        verdict = "unique"
    elif usable * 2 < sum(sizes) or len(sizes) == 1:
        verdict = "coarse"
    else:
        verdict = "sparse" if usable * 2 < records else "good"
    return Blocking(verdict, percent(usable, records), pairs, max(sizes, default=0))
