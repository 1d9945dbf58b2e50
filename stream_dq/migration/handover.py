"""Gives a recovered state's clusters their published ids, and publishes what differs.

The state stays fenced throughout (see phases.py), since no worker runs on a lost state.
"""

from collections.abc import Mapping
from functools import partial

from msgspec.structs import replace

from stream_dq.engine.commit.rows import RETIRED, Announcement
from stream_dq.engine.commit.transaction import NO_UNIT, Transaction
from stream_dq.engine.commit.writer import CLUSTER_IDS, write_alone
from stream_dq.engine.engine import Engine
from stream_dq.engine.stewardship.reviews import clerical_event
from stream_dq.migration.phases import Phase, enter
from stream_dq.migration.renaming import Renamer, write_renamed
from stream_dq.migration.succession import Succession, open_reviews, returned_hits
from stream_dq.store.base import TABLES, Store

PAGE_SIZE = 2_000
REPLACED_TABLES = [table for table in TABLES if table not in ("retired", "rejects", "erasures")]


def hand_over(
    old: Engine,
    new: Engine,
    succession: Succession,
    news: Announcement,
    meta: Mapping[bytes, bytes],
) -> None:
    """`old` must be fenced. `news` is announced with the differences, and `meta` is kept."""

    def rename_page(start: int, tx: Transaction) -> None:
        ids = succession.current_ids[start : start + PAGE_SIZE]
        built = tx.clusters.read(ids)
        renamed = {id: renamer.renamed(tx, built[id], index) for index, id in enumerate(ids, start)}
        write_renamed(tx, [(id, cluster) for id, (cluster, _) in renamed.items()])
        events = [event for _, told in renamed.values() for event in told]
        tx.announcements.write(_page_key(start), Announcement(events))

    def finish(tx: Transaction) -> None:
        last = renamer.departures()
        before, after = succession.known.reviews, open_reviews(new.store)
        changed = [replace(before[key], status="closed") for key in before if key not in after]
        changed += [review for key, review in after.items() if review != before.get(key)]
        events = [*news.events, *last.events, *map(clerical_event, changed)]
        pages = [Announcement([], last.retired, news.counts)]
        pages += [
            Announcement(events[at : at + PAGE_SIZE]) for at in range(0, len(events), PAGE_SIZE)
        ]
        for number, page in enumerate(pages, len(succession.current_ids)):
            tx.announcements.write(_page_key(number), page)
        for key, row in meta.items():
            tx.meta.write(key, row)
        enter(Phase.ANNOUNCING, tx)

    first_id = old.store.reserve(CLUSTER_IDS, succession.fresh) - succession.fresh + 1
    hits = returned_hits(new.store)
    renamer = Renamer(new.plan, succession, first_id, hits, old.store.position())
    for start in range(0, len(succession.current_ids), PAGE_SIZE):
        write_alone(new.store, partial(rename_page, start))
    write_alone(new.store, finish)
    old.store.adopt(new.store, REPLACED_TABLES)


def announce(store: Store) -> None:
    """Move the differences to the outbox, a page at a time, and then lift the fence."""

    def publish(key: bytes, tx: Transaction) -> None:
        page = tx.announcements.get(key) or Announcement()
        tx.announcements.write(key, None)
        for old_id, successor in page.retired.items():
            tx.retired.write(old_id.decode(), RETIRED.decode(successor))
        tx.emit(NO_UNIT, page.events)
        tx.added_counts.update(page.counts)

    for key in sorted(key for rows in store.scan("announcements") for key, _ in rows):
        write_alone(store, partial(publish, key))
    write_alone(store, partial(enter, Phase.OPEN))


def _page_key(number: int) -> bytes:
    return b"%010d" % number
