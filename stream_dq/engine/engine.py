"""The engine: it takes changes from Kafka, files, HTTP and Python, and commits them to a state."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Self

from stream_dq.cluster.graph import StoredCluster
from stream_dq.engine.commit.meta import IDENTITY, NOTE_PREFIX, stored_identity, stored_spec
from stream_dq.engine.commit.offsets import Spans, decode_progress, offset_key
from stream_dq.engine.commit.publishing import start_publishing
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import Applied, Writer
from stream_dq.engine.isolation import Isolation
from stream_dq.engine.plan import Plan
from stream_dq.engine.quality.counting import MOST_WAITING, RateCounter
from stream_dq.engine.quality.windows import BLOCK
from stream_dq.engine.queries.finding import read_consistently, scan_clusters
from stream_dq.engine.queries.fit import FitCheck
from stream_dq.engine.queries.status import Status, read_status
from stream_dq.engine.stages.prepare import Prepared, count_flaws, prepare
from stream_dq.engine.stewardship.labels import Answer, labelled_pairs
from stream_dq.errors import InputError
from stream_dq.records import Change, Reject
from stream_dq.spec.model import Spec
from stream_dq.store.base import Store
from stream_dq.store.memory import MemoryStore
from stream_dq.store.opening import existing_name, open_store

HeldOffsets = Callable[[Spec], Mapping[tuple[str, int], range]]
"""Asks Kafka which offsets each of a spec's input partitions holds."""


class Engine:
    """A spec at work on a state. One thread uses it at a time; a state may have many."""

    def __init__(self, plan: Plan, store: Store) -> None:
        self.plan, self.spec, self.store = plan, plan.spec, store
        self.writer = Writer(plan, store)
        self.isolation = Isolation(plan, store, self.writer)
        self.state_id = self.writer.identity.state_id
        self.seconds = self.writer.stopwatch.seconds
        self.quality = Counter[tuple[str, str]]()
        self.held_offsets: HeldOffsets | None = None
        """Set where Kafka can be asked, so that an erasure need trust no clock."""

    @classmethod
    def open(
        cls,
        spec: Spec | Plan | None,
        state: str | None,
        name: str | None = None,
        *,
        any_release: bool = False,
    ) -> Self:
        """Without a state it works in memory. Without a spec it takes the state's own.

        With `any_release` it opens a state that has yet to be migrated, whose records, decisions
        and ids can be read, but not its weights.
        """
        if spec is not None:
            plan = spec if isinstance(spec, Plan) else Plan(spec)
            name = plan.spec.name
        elif state is not None:
            plan, name = None, existing_name(state, name)
        else:
            raise InputError("give a spec, a state or both.")
        store = open_store(state, name)
        try:
            identity = stored_identity(store)
            if identity and not identity.is_readable and not any_release:
                raise identity.refusal(store)
            return cls(plan or Plan(stored_spec(store)), store)
        except BaseException:
            store.close()
            raise

    def apply(self, items: Sequence[Change | Reject], spans: Spans | None = None) -> Applied:
        """Commit the items, and the offsets of those from Kafka that are not yet applied."""
        self.writer.stopwatch.start()
        prepared = prepare(self.plan, items)
        self.quality.update(count_flaws(self.plan, prepared.arrivals))
        self.writer.stopwatch.lap("standardize")
        applied = self.isolation.write(prepared, [item.origin for item in items], spans or {})
        self.rates.note(prepared)
        # A worker shares its counts every second, when it asks for the status.
        self.share_rates(MOST_WAITING if spans else BLOCK)
        return applied

    def apply_prepared(self, prepared: Prepared) -> Applied:
        """As `apply`, for items that another process has prepared."""
        self.writer.stopwatch.start()
        applied = self.isolation.write(prepared, [], {})
        if not isinstance(self.store, MemoryStore):  # That would end with the run.
            self.rates.note(prepared)
            self.share_rates()
        return applied

    def apply_one(self, change: Change) -> Applied:
        """Raises RecordError where `apply` would store a reject."""
        self.writer.stopwatch.start()
        prepared = prepare(self.plan, [change])
        self.share_rates(BLOCK)
        try:
            return self.isolation.write_one(prepared)
        finally:
            self.rates.note(prepared)

    @cached_property
    def rates(self) -> RateCounter:
        return RateCounter(self.plan)

    def share_rates(self, least: int = 1) -> None:
        """Add to the state's counts of problems, if so many records have passed since last time."""
        if self.rates.waiting >= least:
            self.rates.share(self.writer)

    @property
    def retried(self) -> int:
        return self.writer.retried

    def offset(self, topic: str, partition: int) -> int | None:
        (row,) = self.store.read("meta", [offset_key((topic, partition))])
        return decode_progress(row).watermark if row else None

    def remember(self, key: str, value: str) -> str:
        """Keep `value` with the state unless `key` has one, and give the one that is kept."""
        row_key = NOTE_PREFIX + key.encode()

        def keep(tx: Transaction) -> bytes:
            tx.meta.write(row_key, kept := tx.meta.get(row_key) or value.encode())
            return kept

        (row,) = self.store.read("meta", [row_key])
        return (self.writer.write_alone(keep) if row is None else row).decode()

    def note(self, key: str, value: bytes) -> None:
        """Keep `value` with the state, in place of any earlier one."""
        row_key = NOTE_PREFIX + key.encode()
        if self.store.read("meta", [row_key]) != [value]:
            self.writer.write_alone(lambda tx: tx.meta.write(row_key, value))

    def check_identity(self) -> None:
        """Stop if the state was emptied or rebuilt since it was opened."""
        self.writer.check_identity(self.store.read("meta", [IDENTITY])[0])

    def take_up_spec(self) -> None:
        """After a RebuiltError, go on with the spec that the state has now."""
        plan = Plan(stored_spec(self.store))
        self.writer = self.writer.continued_with(plan)
        self.plan, self.spec = plan, plan.spec
        self.isolation = Isolation(plan, self.store, self.writer)
        vars(self).pop("_fit", None)
        vars(self).pop("rates", None)

    def start_publishing(self, changelog_id: str = "unknown", partitions: int = 1) -> None:
        start_publishing(self.plan, self.writer, changelog_id, partitions)

    def labelled_pairs(self) -> list[Answer]:
        """Pairs that stewards' standing decisions call the same, or not, for training."""
        return read_consistently(self.store, lambda tx: labelled_pairs(self.plan, tx))

    def cluster_pages(self) -> Iterator[list[StoredCluster]]:
        return scan_clusters(self.store)

    def status(self) -> Status:
        return read_status(self.spec.name, self.store)

    def checked_status(self) -> Status:
        """With the sources' rates, and how well the spec still fits."""
        self.share_rates()
        return self._fit.checked(self.store, self.status())

    @cached_property
    def _fit(self) -> FitCheck:
        return FitCheck(self.plan)

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
