"""Which new cluster keeps which old id."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple


class Lineage(NamedTuple):
    kept: dict[int, str]
    """The old id that a new cluster keeps, by its index. The others need fresh ids."""
    parts: dict[str, list[int]]
    """The new clusters that hold an old cluster's records, its heir first."""


def trace_lineage(overlaps: Sequence[Mapping[str, int]], age: Callable[[str], Any]) -> Lineage:
    """`overlaps` tells how many records each new cluster took from each old one.

    An old cluster's heir is its largest part, and an heir of several keeps the oldest id.
    """
    parts: dict[str, list[int]] = {}
    for index, overlap in enumerate(overlaps):
        for old_id in overlap:
            parts.setdefault(old_id, []).append(index)
    kept: dict[int, str] = {}
    for old_id, indexes in parts.items():
        if len(indexes) > 1:
            indexes[:] = [index for _, index in sorted((-overlaps[i][old_id], i) for i in indexes)]
        rival = kept.get(indexes[0])
        if rival is None or age(old_id) < age(rival):
            kept[indexes[0]] = old_id
    return Lineage(kept, parts)
