"""A state's counts, for people and for metrics."""

from collections.abc import Callable
from datetime import datetime

from msgspec import Struct
from msgspec.structs import astuple

from stream_dq.engine.commit.changelog import OUTCOMES as OUTCOMES
from stream_dq.engine.commit.meta import common_counts
from stream_dq.engine.commit.offsets import stored_progress
from stream_dq.engine.commit.rows import COMMON, CommonValue
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.store.base import Store, Table

COMMON_EXAMPLES = 20


class Drift(Struct, frozen=True):
    """A share that is far from what training saw."""

    source: str
    field: str
    """Empty for a new source, and for twins."""
    measure: str
    """filled, invalid, digits, other_script, odd_length, new_source or twins."""
    trained: float
    now: float


class Rate(Struct, frozen=True):
    """How often something is so of a source's last few hundred records, and of the earlier ones."""

    source: str
    field: str
    """Empty for a measure of the whole record."""
    measure: str
    """rejected, missing, invalid, rule:NAME, commonest, digits, other_script or odd_length."""
    recent: float | None
    """None until a record has come since the state was rebuilt."""
    usual: float | None
    """None until the source has a past, unless training tells."""
    counted: int
    """How many records or values the recent rate is of."""
    is_alarming: bool
    last_alarm: datetime | None

    @property
    def is_notable(self) -> bool:
        """Whether it is worth showing. The shapes of values are no flaws unless they change."""
        is_flaw = self.measure.partition(":")[0] in ("rejected", "missing", "invalid", "rule")
        return bool(
            self.is_alarming or self.last_alarm or (is_flaw and (self.recent or self.usual))
        )


class Fit(Struct, frozen=True):
    """Whether the spec still suits the state's records."""

    expected_records: int | None
    outgrown: bool
    drift: list[Drift]
    warnings: list[str]
    """The same in sentences, with the next step."""


class Status(Struct):
    """What a state holds, and how far its work has got."""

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
    common_values: dict[str, int] = {}
    """For each field, how many of its values are common: too many entities hold them to count."""
    common_examples: list[CommonValue] = []
    """Up to twenty of those values."""
    rates: list[Rate] = []
    alarms: list[str] = []
    """The first few rates that are alarming, in sentences."""

    @property
    def warnings(self) -> list[str]:
        return [*self.alarms, *(self.fit.warnings if self.fit else ())]

    unresolved_references: int = 0
    """How many of the ids in columns of relations name no live record."""

    @property
    def changes(self) -> int:
        """Of records, since the state was made."""
        return sum(self.counters[each] for each in ("inserted", "updated", "deleted"))


def read_status(name: str, store: Store, count: Callable[[Table], int] | None = None) -> Status:
    count = count or store.count
    stored = store.counters()
    common = common_counts(Transaction(store)).by_field
    rows = store.page("common", "", COMMON_EXAMPLES)[0] if common else []
    examples = sorted((COMMON.decode(row) for _, row in rows), key=astuple)
    counters = {outcome: stored.get(outcome, 0) for outcome in OUTCOMES}
    offsets = {place: each.watermark for place, each in stored_progress(store).items()}
    return Status(
        name,
        records=counters["inserted"] - counters["deleted"],
        clusters=count("clusters"),
        reviews=count("reviews"),
        decisions=count("decisions"),
        overflowed_keys=count("overflows"),
        unresolved_references=count("unresolved"),
        outbox=store.outbox_length(),
        counters=counters,
        offsets=dict(sorted(offsets.items())),
        common_values=dict(sorted(common.items())),
        common_examples=examples[:COMMON_EXAMPLES],
    )
