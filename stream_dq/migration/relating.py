"""Brings households and relations level with clusters that a migration has put in place.

A second state is built without them. The state in use keeps its own through a rebuild, and a
recovery starts from what the topics hold. Afterwards ordinary commits mend them a page at a time,
while workers go on, so household ids last and only the differences are published.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice

from msgspec.structs import replace

from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import CLUSTER_IDS, write_alone
from stream_dq.engine.engine import Engine
from stream_dq.engine.relating.households import household_keys
from stream_dq.engine.relating.index import IndexEdits
from stream_dq.engine.relating.ties import NO_TIES, Household, Relation, events_between
from stream_dq.engine.relating.update import Affected, note_clusters, settle
from stream_dq.events import Event, HouseholdEvent, RelationEvent
from stream_dq.migration.copying import copy_tables
from stream_dq.reporting import Reporter
from stream_dq.store.base import Store, Table
from stream_dq.store.scratch import ScratchStore

TIE_TABLES: list[Table] = ["ties", "holders", "unresolved"]
PAGE_SIZE = 500

RELATING = b"relating"
"""The row in `meta` with the stage that the mending has reached, and its cursor."""
START = b"0 "
_STAGES: list[Table] = ["ties", "clusters", "ties"]
_DROP, _NOTE, _SETTLE = range(3)
"""Nothing is settled until the index is whole, or an office might pass for a home meanwhile."""

_UNKNOWN_HOME = b"?"

Told = HouseholdEvent | RelationEvent


def mend_pages(engine: Engine) -> Iterator[int]:
    """Commit a page for each step, and give its size. Any number of processes may do so at once."""
    while engine.store.read("meta", [RELATING]) != [None]:
        yield engine.writer.write_alone(partial(_mend_page, engine))


def mend_all(engine: Engine, reporter: Reporter) -> None:
    if engine.store.read("meta", [RELATING]) != [None]:
        with reporter.progress("Relating", None) as advance:
            for size in mend_pages(engine):
                advance(size)


def restore_ties(told: Iterable[Told], new: Store, intact: Store | None) -> Iterable[Event]:
    """Fill a recovery's second state. If the first lost nothing, give what the topics lack."""
    if intact is None:
        _take_told(told, new)
        return ()
    copy_tables(intact, new, TIE_TABLES)
    return _untold(told, intact)


def _untold(told: Iterable[Told], store: Store) -> Iterator[Event]:
    with closing(ScratchStore()) as published:
        _take_told(told, published)
        for ids in _ids_in(store):
            before, after = (Transaction(each).ties.read(ids) for each in (published, store))
            for id in ids:
                yield from events_between(id, before.get(id, NO_TIES), after[id])
        for ids in _ids_in(published):
            before, after = (Transaction(each).ties.read(ids) for each in (published, store))
            for id in sorted(before.keys() - after.keys()):
                yield from events_between(id, before[id], NO_TIES)


def _mend_page(engine: Engine, tx: Transaction) -> int:
    def new_ids(count: int) -> Iterator[str]:
        last = tx.store.reserve(CLUSTER_IDS, count) if count else 0
        return (f"c{number}" for number in range(last - count + 1, last + 1))

    if (row := tx.meta.get(RELATING)) is None:
        return 0
    number, cursor = row.decode().split(" ")
    stage, reader = int(number), engine.plan.ties
    rows, cursor = tx.store.page_with_repeats(_STAGES[stage], cursor, PAGE_SIZE)
    ids = [key.decode() for key, _ in rows]
    if stage == _DROP:
        live = tx.clusters.read(ids) if reader else {}
        note_clusters(reader, tx, {id: None for id in ids if id not in live})
    elif stage == _NOTE:
        note_clusters(reader, tx, tx.clusters.read(ids))
    else:
        settle(tx, Affected(ids, ids), new_ids)
    if not cursor:
        stage += 1
    tx.meta.write(RELATING, f"{stage} {cursor}".encode() if stage < len(_STAGES) else None)
    return len(ids)


def _take_told(told: Iterable[Told], store: Store) -> None:
    """As rows that have results and no grounds for them yet."""

    def take(events: list[Told], tx: Transaction) -> None:
        edits = IndexEdits(tx)
        ids = [e.cluster_id if isinstance(e, HouseholdEvent) else e.left_cluster_id for e in events]
        tx.ties.read(ids)
        for id, event in zip(ids, events, strict=True):
            row = tx.ties.get(id) or NO_TIES
            if isinstance(event, HouseholdEvent):
                household = Household(event.household_id, _UNKNOWN_HOME, event.household_id)
                edits.move(id, set(), household_keys(household))
                tx.ties.write(id, replace(row, household=household))
            else:
                relation = Relation(event.relation, event.right_cluster_id, event.evidence)
                tx.ties.write(id, replace(row, relations=(*row.relations, relation)))
        edits.write()

    remaining = iter(told)
    while page := list(islice(remaining, PAGE_SIZE)):
        write_alone(store, partial(take, page))


def _ids_in(store: Store) -> Iterator[list[str]]:
    for rows in store.scan("ties"):
        yield [key.decode() for key, _ in rows]
