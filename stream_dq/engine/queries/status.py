"""A state's counts, for people and for metrics."""

from collections.abc import Callable

from msgspec import Struct

from stream_dq.engine.commit.offsets import OFFSET_PREFIX, decode_progress
from stream_dq.store.base import Store, Table

OUTCOMES = ("inserted", "updated", "deleted", "ignored", "rejected")


class Drift(Struct, frozen=True):
    """A share that is far from what training saw."""

    source: str
    field: str
    """Empty for a new source."""
    measure: str
    """filled, invalid, commonest, digits, other_script, odd_length or new_source."""
    trained: float
    now: float


class Fit(Struct, frozen=True):
    """Whether the spec still suits the state's records."""

    expected_records: int | None
    outgrown: bool
    drift: list[Drift]
    warnings: list[str]
    """The same in sentences, with the next step."""


class Status(Struct):
    name: str
    records: int
    clusters: int
    reviews: int
    decisions: int
    overflowed_keys: int
    outbox: int
    counters: dict[str, int]
    """Records by outcome, since the state was made."""
    offsets: dict[str, int]
    """Where each `topic:partition` will resume."""
    fit: Fit | None = None
    """None in the summary of a run, which does not check it."""


def read_status(name: str, store: Store, count: Callable[[Table], int] | None = None) -> Status:
    count = count or store.count
    stored = store.counters()
    counters = {outcome: stored.get(outcome, 0) for outcome in OUTCOMES}
    offsets = {
        key.removeprefix(OFFSET_PREFIX).decode(): decode_progress(row).watermark
        for rows in store.scan("meta")
        for key, row in rows
        if key.startswith(OFFSET_PREFIX)
    }
    return Status(
        name,
        records=counters["inserted"] - counters["deleted"],
        clusters=count("clusters"),
        reviews=count("reviews"),
        decisions=count("decisions"),
        overflowed_keys=count("overflows"),
        outbox=store.outbox_length(),
        counters=counters,
        offsets=dict(sorted(offsets.items())),
    )
