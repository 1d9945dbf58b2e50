"""The Python API."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial, wraps
from itertools import chain, islice
from os import PathLike, fspath
from threading import RLock
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from stream_dq.api.alerts import Alerts, warn_caller
from stream_dq.api.arguments import (
    Fields,
    RecordName,
    as_ref,
    id_text,
    require_integer,
    require_text,
    text_fields,
    triples,
)
from stream_dq.api.frames import Frames, Ids, by_source, is_frames
from stream_dq.api.specs import SpecLike, document_of
from stream_dq.engine.commit.rejects import rejects_among
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import Writer
from stream_dq.engine.engine import Engine
from stream_dq.engine.queries import answers
from stream_dq.engine.queries.check import Checker
from stream_dq.engine.queries.explain import explain
from stream_dq.engine.queries.finding import (
    find_cluster,
    find_records,
    read_consistently,
    scan_clusters,
)
from stream_dq.engine.queries.related import (
    REFERRERS,
    STEPS,
    Household,
    Related,
    ShortestPath,
    find_household,
    related,
    shortest_path,
)
from stream_dq.engine.queries.status import Status
from stream_dq.engine.stewardship import decisions, erasure
from stream_dq.engine.stewardship.queue import ReviewQueue, hold
from stream_dq.engine.views import Check, Cluster, Erasure, Explanation, Match, Record, Review
from stream_dq.errors import (
    InputError,
    RebuiltError,
    RecordError,
    SwitchingError,
    UnknownNameWarning,
)
from stream_dq.events import DecisionEvent, DecisionKind, RejectEvent
from stream_dq.files.options import Format
from stream_dq.files.values import plain
from stream_dq.garbage import collecting_seldom
from stream_dq.records import Change, Origin, Ref, Reject, change_of
from stream_dq.reporting import Reporter
from stream_dq.runs.destinations import export_to, output_at
from stream_dq.runs.replacing import (
    MAX_DELETED,
    Export,
    Limits,
    Replaced,
    lacking_records,
    stored_pages,
    with_deletes,
)
from stream_dq.spec.loading import check_name
from stream_dq.spec.sources import DEFAULT_SOURCE
from stream_dq.spec.unknown import UnknownNames

Found = TypeVar("Found")
Given = ParamSpec("Given")

BATCH_SIZE = 2_000
SWITCH_PATIENCE = 30
"""Seconds that a write waits for a rebuild."""


def _through_rebuilds(
    method: Callable[Concatenate["Resolver", Given], Found],
) -> Callable[Concatenate["Resolver", Given], Found]:
    """Wait while a rebuild holds writers back. Take up its spec, unless the caller named one."""

    @wraps(method)
    def call(self: "Resolver", /, *args: Given.args, **kwargs: Given.kwargs) -> Found:
        deadline = time.monotonic() + SWITCH_PATIENCE
        while True:
            try:
                with self._lock:
                    try:
                        return method(self, *args, **kwargs)
                    except RebuiltError:
                        if not self._follows_spec:
                            raise
                        self._engine.take_up_spec()
                        self._use_plan()
            except SwitchingError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    return call


def _read_from(frame: str, items: Iterable[Change | Reject]) -> list[Change | Reject]:
    return [item for item in items if item.origin and item.origin.place == frame]


class Resolver:
    """Resolves records into clusters. Threads may share one, and processes may share its state.

    `spec` is the path of a TOML file, a dict or a `SpecDocument`; without it the state's own is
    used. `state` is a SQLite path or a Redis URL; without it everything stays in memory. `name`
    chooses among several states.
    """

    def __init__(
        self,
        spec: SpecLike | None = None,
        state: str | PathLike[str] | None = None,
        *,
        name: str | None = None,
    ) -> None:
        loaded = None if spec is None else document_of(spec)._spec
        if loaded:
            check_name(loaded, name)
        self._engine = Engine.open(loaded, None if state is None else fspath(state), name)
        self._follows_spec = loaded is None
        self._lock = RLock()
        self._use_plan()

    @_through_rebuilds
    def upsert(self, source: str, id: str, fields: Fields) -> Cluster | None:
        """Insert or replace a record, and give its cluster (None if it stays deleted)."""
        change = self._change(source, id, fields)
        self._engine.apply_one(change)
        return self._cluster_of(Ref(source, change.id))

    def upsert_many(
        self,
        records: Iterable[tuple[str, str, Fields]] | Any,
        *,
        id: Ids = (),
    ) -> list[RejectEvent]:
        """Upsert in batches, which is far quicker, and give the records that were rejected.

        `records` holds (source, id, fields), or is a frame, a URL#TABLE, or a dict of those.
        `id` names the frames' id column, if it is not "id".
        """
        with Alerts() as alerts:
            return self._apply_all(self._changes(records, id, alerts))

    def replace(
        self,
        records: Iterable[tuple[str, str, Fields]] | Any,
        *,
        id: Ids = (),
        max_deleted: float = MAX_DELETED,
        despite_rejects: bool = False,
    ) -> Replaced:
        """As `upsert_many`, and then delete the records of those sources that are not given.

        It changes nothing if that is over `max_deleted` percent of a source, or if a row is
        rejected that may be one of them, unless `despite_rejects`.
        """
        with Alerts() as alerts:
            items = list(self._changes(records, id, alerts))
            exports = [Export("the input", "", items)]
            if is_frames(records):
                names = by_source(records, self._plan.spec)
                exports = [Export(name, name, _read_from(name, items)) for name in names]
            refs = chain.from_iterable(self._pages(stored_pages(self._plan, self._engine.store)))
            lacking = lacking_records(
                exports, refs, Limits(max_deleted, despite_rejects), alerts.add
            )
            rejects = self._apply_all(with_deletes(items, lacking))
        return Replaced(sorted(lacking), rejects)

    @_through_rebuilds
    def delete(self, source: str, id: str, *, version: str | int | None = None) -> bool:
        """Whether there was such a record. With a version, older upserts stay ignored."""
        require_text(source=source)
        name = self._plan.spec.version_field
        if version is not None and not name:
            raise InputError("a delete can have a version only if the spec has a version_field.")
        fields = {} if version is None else {name: str(version)}
        self._unknown.check(source, ())
        applied = self._engine.apply_one(Change(source, id_text(id).strip(), fields, deleted=True))
        return applied.counts["deleted"] > 0

    @_through_rebuilds
    def forget(
        self, source: str, id: str, *, whole_cluster: bool = False, dry_run: bool = False
    ) -> Erasure:
        """Erase a record for good, or with it all of its cluster. Give what remains elsewhere."""
        return erasure.forget(
            self._engine, [as_ref((source, id))], whole_clusters=whole_cluster, dry_run=dry_run
        )

    @_through_rebuilds
    def forget_cluster(
        self, cluster_id: str, *, dry_run: bool = False, revision: str = ""
    ) -> Erasure:
        """Erase every record of a live cluster. A retired id is refused, and so is a revision that
        is no longer the cluster's.
        """
        require_text(cluster_id=cluster_id, revision=revision)
        revisions = {cluster_id: revision} if revision else {}
        return erasure.forget(self._engine, (), [cluster_id], dry_run=dry_run, revisions=revisions)

    @_through_rebuilds
    def get(self, source: str, id: str) -> Record | None:
        """A live record, as received and as standardized."""
        ref = as_ref((source, id))
        for place in self._read(lambda tx: find_records(tx, [ref])).values():
            return answers.record_view(self._plan, place.cluster.id, place.member)
        return None

    @_through_rebuilds
    def cluster_of(self, source: str, id: str) -> Cluster | None:
        """The cluster that a live record is in."""
        return self._cluster_of(as_ref((source, id)))

    @_through_rebuilds
    def cluster(self, cluster_id: str) -> Cluster | None:
        """A retired id gives its successor, or None if all its records were deleted."""
        require_text(cluster_id=cluster_id)
        found = self._read(lambda tx: find_cluster(tx, cluster_id))
        return answers.cluster_view(self._plan, found) if found else None

    @_through_rebuilds
    def related(self, cluster_id: str, *, limit: int = REFERRERS) -> Related:
        """A cluster's household and relations, and who shares its address, phone or e-mail.

        `limit` is for the clusters that refer to this one.
        """
        require_text(cluster_id=cluster_id)
        require_integer(limit=limit)
        return self._read(lambda tx: related(self._plan, tx, cluster_id, limit))

    @_through_rebuilds
    def household(self, household_id: str) -> Household | None:
        """A retired id gives its successor, or None if it has none."""
        require_text(household_id=household_id)
        return self._read(lambda tx: find_household(tx, household_id))

    @_through_rebuilds
    def path(self, cluster_id: str, other_id: str, *, max_steps: int = STEPS) -> ShortestPath:
        """The fewest connections that lead from one cluster to another."""
        require_text(cluster_id=cluster_id, other_id=other_id)
        require_integer(max_steps=max_steps)
        return self._read(lambda tx: shortest_path(self._plan, tx, cluster_id, other_id, max_steps))

    def clusters(self) -> Iterator[Cluster]:
        """Every cluster. While others write, this is no snapshot."""
        for page in self._pages(scan_clusters(self._engine.store)):
            yield from (answers.cluster_view(self._plan, cluster) for cluster in page)

    @_through_rebuilds
    def search(self, fields: Fields, *, source: str | None = None, limit: int = 20) -> list[Match]:
        """The stored records that this one resembles, best first. Nothing is stored.

        `source` says whose column names the fields have. By default it is the spec's first.
        """
        named, text = self._probe(fields, source, limit)
        return self._read(lambda tx: answers.search(self._plan, tx, named, text, limit))

    @_through_rebuilds
    def check(self, fields: Fields, *, source: str | None = None, limit: int = 10) -> Check:
        """A partial record's standard values, its problems, and the clusters that it may be.

        Nothing is stored. `source` is as in `search`.
        """
        named, text = self._probe(fields, source, limit)
        return self._read(lambda tx: self._checker().check(tx, named, text, limit))

    def warnings_for(self, fields: Fields, *, source: str | None = None) -> list[str]:
        """What the spec does not know of a record, even if it was warned of. Nothing is stored."""
        named = source or self._first_source
        require_text(source=named)
        return self._unknown.about(named, text_fields(fields, self._plan.columns.names_in(named)))

    @_through_rebuilds
    def explain(self, left: RecordName, right: RecordName) -> Explanation:
        """Why two records are in one cluster, or why they are not."""
        self._engine.writer.require_current()
        one, other = as_ref(left), as_ref(right)
        return self._read(lambda tx: explain(self._plan, tx, one, other))

    def reviews(self, *, source: str = "", kind: str = "", who: str = "") -> Iterator[Review]:
        """The review queue as it is now, the most valuable question first.

        With `who`, each item is held for that steward as it is reached, and those that others
        hold are passed over.
        """
        require_text(source=source or "", who=who or "")
        store = self._engine.store
        with self._lock:
            self._current_writer()
            items = self._queue.items(store, source, kind)
        for item in items:
            with self._lock:
                is_free = not who or hold(store, item, who)
            if is_free:
                yield item

    @_through_rebuilds
    def decide(
        self,
        kind: DecisionKind,
        records: Sequence[RecordName],
        *,
        who: str,
        note: str = "",
        column: str = "",
        whole_clusters: bool = False,
        revisions: Mapping[str, str] | None = None,
    ) -> DecisionEvent:
        """Make a steward's decision. It is refused if a cluster's revision is not as given."""
        require_text(who=who, note=note)
        return decisions.decide(
            self._engine,
            kind,
            [as_ref(each) for each in records],
            who=who,
            note=note,
            column=column,
            whole_clusters=whole_clusters,
            revisions=revisions,
        )

    @_through_rebuilds
    def undo(self, decision_id: int, *, who: str) -> DecisionEvent:
        """The decision stays in the log, with who undid it."""
        require_integer(decision_id=decision_id)
        require_text(who=who)
        return decisions.undo(self._engine, decision_id, who=who)

    @_through_rebuilds
    def clear_note(self, decision_id: int) -> DecisionEvent:
        """Empty a decision's note for good. The decision stands."""
        require_integer(decision_id=decision_id)
        return decisions.clear_note(self._engine, decision_id)

    @_through_rebuilds
    def decisions(self) -> list[DecisionEvent]:
        """The whole log, newest first."""
        return self._read(lambda _: decisions.all_decisions(self._engine))[::-1]

    @_through_rebuilds
    def status(self) -> Status:
        """The state's counts, its sources' rates of problems, and how well the spec still fits."""
        return self._read(lambda _: self._engine.checked_status())

    @_through_rebuilds
    def export(self, out: str | PathLike[str], *, format: Format | None = None) -> Status:
        """Write the result to a folder or to a database's URL, as `stream-dq export` does."""
        with Alerts() as alerts:
            return export_to(self._engine, output_at(fspath(out), format), Reporter(alerts.add))

    def close(self) -> None:
        """Let go of the state. Every change is committed by the call that made it."""
        with self._lock:
            self._engine.share_rates()
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _use_plan(self) -> None:
        self._plan, self._queue = self._engine.plan, ReviewQueue(self._engine.plan)
        self._checker = cache(partial(Checker, self._plan))
        self._first_source = next(iter(self._plan.spec.sources), DEFAULT_SOURCE)
        self._unknown = UnknownNames(self._plan.columns, partial(warn_caller, UnknownNameWarning))

    @_through_rebuilds
    def _current_writer(self) -> Writer:
        self._engine.check_identity()
        return self._engine.writer

    def _pages(self, pages: Iterator[Found]) -> Iterator[Found]:
        """A scan cannot go on in the tables of a rebuilt state."""
        writer = self._current_writer()
        while (page := self._read(lambda _: next(pages, None))) is not None:
            if writer is not self._engine.writer:
                raise RebuiltError("the state was rebuilt during this scan. Start it again.")
            yield page

    @_through_rebuilds
    def _apply(self, batch: list[Change | Reject]) -> list[RejectEvent]:
        return rejects_among(self._engine.apply(batch).events)

    def _apply_all(self, changes: Iterator[Change | Reject]) -> list[RejectEvent]:
        rejects = []
        with collecting_seldom():
            while batch := list(islice(changes, BATCH_SIZE)):
                rejects += self._apply(batch)
        return rejects

    def _probe(self, fields: Fields, source: str | None, limit: int) -> tuple[str, dict[str, str]]:
        """The source and the fields of a record to look for."""
        named = source or self._first_source
        require_text(source=named)
        require_integer(limit=limit)
        text = text_fields(fields, self._plan.columns.names_in(named))
        if limit < 1:
            raise InputError("the limit must be at least 1.")
        # An empty answer to misspelt names would read as "safe to create".
        self._plan.columns.require_any(
            named, [name for name in text if name not in fields or plain(fields[name]) is not None]
        )
        self._unknown.check(named, text)
        self._engine.writer.require_current()
        return named, text

    def _changes(self, records: Any, id: Ids, alerts: Alerts) -> Iterator[Change | Reject]:
        if is_frames(records):
            frames = Frames(records, id, self._plan.spec, need_ids=True)
            return frames.changes(self._plan, alerts.add, self._check_names)
        if id:
            raise InputError("id names a column of a data frame, and these records are no frame.")
        return (self._change_or_reject(*each, at) for at, each in enumerate(triples(records)))

    def _check_names(self, source: str, names: tuple[str, ...]) -> None:
        with self._lock:
            self._unknown.check(source, names)

    @_through_rebuilds
    def _cluster_of(self, ref: Ref) -> Cluster | None:
        for place in self._read(lambda tx: find_records(tx, [ref])).values():
            return answers.cluster_view(self._plan, place.cluster)
        return None

    def _change(self, source: str, id: str, fields: Fields) -> Change:
        require_text(source=source)
        # As text, all the missing ids of a frame would name one record.
        text = "" if plain(id) is None else id_text(id).strip()
        change = change_of(source, text, text_fields(fields, self._plan.columns.names_in(source)))
        with self._lock:
            self._unknown.check(source, () if change.deleted else change.fields)
        return change

    def _change_or_reject(
        self, source: str, id: str, fields: Fields, index: int
    ) -> Change | Reject:
        """A reject's offset is the record's place among all that were given."""
        require_text(source=source)
        place = source.encode(errors="replace").decode()
        try:
            change = self._change(source, id, fields)
        except RecordError as error:
            shown = dict(fields) if hasattr(fields, "keys") else fields
            key, value = str(id).encode(errors="replace"), ascii(shown).encode()
            return Reject(
                Origin(place, index, None, key, value), str(error), id=key.decode().strip()
            )
        change.origin = Origin(place, index)
        return change

    def _read(self, read: Callable[[Transaction], Found]) -> Found:
        with self._lock, self._engine.writer.checking_identity(self._engine.store):
            return read_consistently(self._engine.store, read)
