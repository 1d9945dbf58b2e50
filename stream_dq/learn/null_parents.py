"""A null `tags` beside other records' `tags.0` is no column of its own."""

import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from stream_dq.records import Change


def without_null_parents(records: Sequence[Change]) -> list[Change]:
    """A field that any record of its source fills is a column, and stays in all of them."""
    paths: dict[str, set[str]] = defaultdict(set)
    for record in records:
        paths[record.source].update(record.fields)
    nulls = {source: own & _parents(own) for source, own in paths.items()}
    for record in records:
        if names := nulls[record.source]:
            names -= {name for name in names if record.fields.get(name)}
    return [_without(record, nulls[record.source]) for record in records]


def _parents(paths: set[str]) -> set[str]:
    return {path[: dot.start()] for path in paths for dot in re.finditer(r"\.", path)}


def _without(record: Change, names: set[str]) -> Change:
    if not names:
        return record
    return replace(record, fields={k: v for k, v in record.fields.items() if k not in names})
