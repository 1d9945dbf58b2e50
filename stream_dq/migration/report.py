"""What a rebuild did, or would do."""

from functools import partial

from msgspec import Struct

from stream_dq.engine.queries.finding import find_records, read_consistently
from stream_dq.errors import StateError
from stream_dq.events import RejectEvent
from stream_dq.migration.mirror import Mirror
from stream_dq.records import Ref
from stream_dq.store.base import Store

EXAMPLES = 5


class Regrouping(Struct):
    """An example: a few records of each cluster that merges, or of each part of one that splits."""

    cluster_ids: list[str]
    parts: list[list[Ref]]


class RebuildReport(Struct):
    clusters_before: int
    clusters_after: int
    merges: int
    splits: int
    rejected: int
    merge_examples: list[Regrouping]
    split_examples: list[Regrouping]
    reject_examples: list[str]


def report_of(mirror: Mirror, rebuilt: Store) -> RebuildReport:
    def example(old_ids: list[str]) -> Regrouping:
        homes = {ref: id for id in old_ids for ref in mirror.members(id)}
        places = read_consistently(rebuilt, partial(find_records, refs=sorted(homes)))
        parts: dict[tuple[str, str], list[Ref]] = {}
        for ref, place in places.items():
            parts.setdefault((homes[ref], place.cluster.id), []).append(ref)
        return Regrouping(old_ids, [refs[:EXAMPLES] for refs in parts.values()][: 2 * EXAMPLES])

    merges, first_merges = mirror.regroupings("merge", EXAMPLES)
    splits, first_splits = mirror.regroupings("split", EXAMPLES)
    return RebuildReport(
        mirror.count("clusters"),
        rebuilt.count("clusters"),
        merges,
        splits,
        mirror.count("rejects"),
        list(map(example, first_merges)),
        list(map(example, first_splits)),
        list(map(_describe, mirror.first_rejects(EXAMPLES))),
    )


class RejectsError(StateError):
    """The new spec would drop stored records."""


def check_rejects(mirror: Mirror, allowed: bool) -> None:
    if not allowed and (first := mirror.first_rejects(1)):
        raise RejectsError(
            f"the new spec rejects {mirror.count('rejects'):,} stored records, such as "
            f"{_describe(first[0])}. Change the spec, or give --allow-rejects to drop them."
        )


def _describe(reject: RejectEvent) -> str:
    return f"{reject.origin}:{(reject.key or b'').decode(errors='replace')} ({reject.reason})"
