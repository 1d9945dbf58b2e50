"""One column's profile, from the counts of its values."""

import random
from collections import Counter

from stream_dq.fields.base import PLACEHOLDER, FieldType
from stream_dq.fields.dates import infer_day_first
from stream_dq.fields.registry import field_type
from stream_dq.learn.columns.types import guess_type
from stream_dq.records import fold_column
from stream_dq.reports.investigate.characters import type_pattern
from stream_dq.reports.investigate.report import (
    Blocking,
    ColumnReport,
    Frequency,
    Suspect,
    Verdict,
    left_out,
    percent,
)
from stream_dq.reports.investigate.request import Request
from stream_dq.reports.investigate.tally import Tally, top_patterns
from stream_dq.spec.fields import Field
from stream_dq.spec.model import Spec
from stream_dq.standardize.record import Standardizer

TYPE_SAMPLE = 1000
STANDS_OUT = 10
"""A value is suspect when it is this many times as common as an ordinary one."""

_RARELY_SHARED = {"phone", "email", "identifier", "reference", "tax_id", "date", "address"}


def profile_column(name: str, counts: Counter[str], records: int, request: Request) -> ColumnReport:
    values = [(value, count) for value, count in counts.most_common() if value.strip()]
    filled = sum(count for _, count in values)
    reader = likely_reader(name, counts, request)
    patterns: Tally[str] = Tally(request.examples)
    standards = {value: reader.read([value]) for value, _ in values}
    blocks: Counter[str] = Counter()
    for value, count in values:
        patterns.add(type_pattern(value), value, count)
        blocks[standards[value].value] += count
    del blocks[""]
    shares_missing = any(count > 1 and not standards[value].value for value, count in values)
    standing_out = _standing_out(blocks, reader)
    placeholders, invalid = [], []
    for value, count in values:
        standard, figures = standards[value], (value, count, percent(count, records))
        if not standard.value and standard.reason in (PLACEHOLDER, ""):
            placeholders.append(Suspect(*figures, "counts as missing"))
        elif standard.value in standing_out:
            placeholders.append(Suspect(*figures, "far commoner than the rest"))
        if standard.reason not in (PLACEHOLDER, ""):
            invalid.append(Suspect(*figures, standard.reason.replace("_", " ")))
    return ColumnReport(
        name=name,
        type=reader.field.type,
        filled=filled,
        filled_percent=percent(filled, records),
        distinct=len(values),
        distinct_percent=percent(len(values), filled),
        shortest=min((len(value) for value, _ in values), default=0),
        longest=max((len(value) for value, _ in values), default=0),
        placeholder_percent=percent(sum(each.count for each in placeholders), records),
        invalid_percent=percent(sum(each.count for each in invalid), records),
        commonest=[Frequency(v, n, percent(n, records)) for v, n in values[: request.top]],
        placeholders=placeholders[: request.top],
        invalid=invalid[: request.top],
        patterns=top_patterns(patterns, records, request.top),
        blocking=_blocking(list(blocks.values()), shares_missing, records, request.max_block),
        left_out=left_out(
            request.top,
            commonest=len(values),
            placeholders=len(placeholders),
            invalid=len(invalid),
            patterns=len(patterns.counts),
        ),
    )


def likely_reader(column: str, counts: Counter[str], request: Request) -> FieldType:
    """The spec's field for this column alone if it has one, or else one of the likely type."""
    if spec := request.spec:
        for name, field in spec.fields.items():
            if [fold_column(each) for each in field.column_names(name)] == [fold_column(column)]:
                blank = [""] * len(spec.columns)
                return Standardizer(spec, ()).types_for(blank, request.source)[name]
    values = [value for value in counts.elements() if value.strip()]
    sample = random.Random(0).sample(values, min(len(values), TYPE_SAMPLE))
    likely = guess_type(column, sample)
    field = Field(type=likely, day_first=infer_day_first(sample) if likely == "date" else None)
    return field_type(Spec(fields={"column": field}), "column")


def _standing_out(blocks: Counter[str], reader: FieldType) -> set[str]:
    """A form's default, or the number of the front desk, among values that should be rare."""
    if not blocks or reader.field.type not in _RARELY_SHARED:
        return set()
    sizes = sorted(blocks.values(), reverse=True)
    # High in the list, since duplicates are ordinary too, but past however many stand out.
    rank = min(max(9, len(sizes) // 10), len(sizes) // 2)
    ordinary = sizes[rank] if rank or reader.field.type == "date" else 1
    return {value for value, size in blocks.items() if size >= STANDS_OUT * ordinary}


def _blocking(sizes: list[int], shares_missing: bool, records: int, max_block: int) -> Blocking:
    usable = sum(size for size in sizes if size <= max_block)
    pairs = sum(size * (size - 1) // 2 for size in sizes)
    verdict: Verdict
    if not sizes:
        verdict = "empty"
    elif not pairs:
        verdict = "placeholders" if shares_missing else "unique"
    elif usable * 2 < sum(sizes) or len(sizes) == 1:
        verdict = "coarse"
    else:
        verdict = "sparse" if usable * 2 < records else "good"
    return Blocking(verdict, percent(usable, records), pairs, max(sizes, default=0))
