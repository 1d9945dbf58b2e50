"""One column's profile, from the counts of its values."""

import random
from collections import Counter

from stream_dq.fields.base import PLACEHOLDER, FieldType, Standard
from stream_dq.fields.day_order import infer_day_first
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

_RARELY_SHARED = {"date", "address"}
"""Besides the types whose values are unique."""


Readings = Counter[tuple[FieldType, str]]
"""How often each value is to be read by each reader."""


def profile_column(
    name: str, counts: Counter[str], by_country: Readings, records: int, request: Request
) -> ColumnReport:
    values = [(value, count) for value, count in counts.most_common() if value.strip()]
    filled = sum(count for _, count in values)
    reader = likely_reader(name, counts, request)
    patterns: Tally[str] = Tally(request.examples)
    for value, count in values:
        patterns.add(type_pattern(value), value, count)
    standards = _standards(values, reader, by_country)
    blocks: Counter[str] = Counter()
    for _, standard, count in standards:
        blocks[standard.value] += count
    del blocks[""]
    shares_missing = any(count > 1 and not standard.value for _, standard, count in standards)
    standing_out = _standing_out(blocks, reader)
    placeholders, invalid = [], []
    for value, standard, count in standards:
        figures = (value, count, percent(count, records))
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


def _standards(
    values: list[tuple[str, int]], usual: FieldType, by_country: Readings
) -> list[tuple[str, Standard, int]]:
    """Each value with each thing that it comes to, and how often. The commonest come first."""
    readers: dict[str, Counter[FieldType]] = {}
    for (reader, value), count in by_country.items():
        # The first records may have suggested another type than all of them do.
        if reader.field.type == usual.field.type:
            readers.setdefault(value, Counter())[reader] = count
    found: list[tuple[str, Standard, int]] = []
    for value, total in values:
        shares = readers.get(value, Counter())
        shares[usual] += total - shares.total()
        outcomes: dict[tuple[str, str], tuple[str, Standard, int]] = {}
        for reader, count in (+shares).items():
            standard = reader.read([value])
            _, _, earlier = outcomes.get((standard.value, standard.reason), ("", standard, 0))
            outcomes[standard.value, standard.reason] = value, standard, earlier + count
        found += outcomes.values()
    return sorted(found, key=lambda each: -each[2])


def field_for(spec: Spec, column: str) -> str | None:
    """The spec's field that reads this column alone."""
    for name, field in spec.fields.items():
        if [fold_column(each) for each in field.column_names(name)] == [fold_column(column)]:
            return name
    return None


def likely_reader(column: str, counts: Counter[str], request: Request) -> FieldType:
    """The spec's field for this column alone if it has one, or else one of the likely type."""
    if (spec := request.spec) and (name := field_for(spec, column)):
        return Standardizer(spec, ()).types_for([""] * len(spec.columns), request.source)[name]
    values = [value for value in counts.elements() if value.strip()]
    sample = random.Random(0).sample(values, min(len(values), TYPE_SAMPLE))
    likely = guess_type(column, sample)
    field = Field(
        type=likely,
        day_first=infer_day_first(sample) if likely == "date" else None,
        placeholders=request.country_placeholders if likely == "country" else (),
    )
    return field_type(Spec(fields={"column": field}), "column")


def _standing_out(blocks: Counter[str], reader: FieldType) -> set[str]:
    """A form's default, or the number of the front desk, among values that should be rare."""
    if not blocks or not (reader.is_unique or reader.field.type in _RARELY_SHARED):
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
