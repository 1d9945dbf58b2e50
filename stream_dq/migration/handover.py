"""Gives a recovered state's clusters their published ids, and publishes what differs.

All of it goes a page at a time. No worker runs on a lost state, so there is nothing to follow.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice

from stream_dq.engine.commit.meta import stored_identity
from stream_dq.engine.commit.rows import RETIRED, Announcement
from stream_dq.engine.commit.transaction import NO_UNIT, Transaction
from stream_dq.engine.commit.writer import write_alone
from stream_dq.engine.engine import Engine
from stream_dq.errors import StateError
from stream_dq.events import Event
from stream_dq.migration.naming import Naming
from stream_dq.migration.phases import Phase, enter
from stream_dq.store.base import TABLES, Store, Table

PAGE_SIZE = 1_000
PAGE_BYTES = 1 << 20
REPLACED_TABLES = [table for table in TABLES if table not in ("retired", "rejects", "erasures")]


def name_all(new: Store, naming: Naming, position: int) -> Iterator[int]:
    """The mirror holds what was published, waiting to be named. Gives the size of each page."""
    mirror = naming.mirror
    for rows in new.scan("reviews"):
        mirror.add_waiting("pair", mirror.take_reviews("new", rows))
    for rows in new.scan("lookups"):
        mirror.take_lookups("new", rows)
    for rows in new.scan("clusters"):
        mirror.add_waiting("cluster", [key.decode() for key, _ in rows])
    # Not with `write_alone`: ids are reserved in the old state, which on SQLite has the same lock.
    while ids := mirror.waiting("cluster", PAGE_SIZE):
        (tx := Transaction(new)).begin()
        mirror.drop_waiting("cluster", naming.name_clusters(tx, ids, position))
        if new.commit(tx.position, tx.effects().as_commit()) is None:
            raise StateError("another recovery or rebuild of this state is running.")
        yield len(ids)
    while pairs := mirror.waiting("pair", PAGE_SIZE):
        write_alone(new, partial(naming.compare_reviews, pairs=pairs))
        mirror.drop_waiting("pair", pairs)


def announcements(store: Store) -> Iterator[Announcement]:
    return (each for page in Transaction(store).announcements.scan() for each in page)


def add_news(new: Store, events: Iterable[Event], counts: Mapping[str, int]) -> None:
    """`counts` are all that the announcements shall add to the counters."""

    def write(number: int, news: Announcement, tx: Transaction) -> None:
        tx.announcements.write(b"news %d" % number, news)

    rest, remaining, number = dict(counts), iter(events), 0
    for announcement in announcements(new):
        for name, count in announcement.counts.items():
            rest[name] = rest.get(name, 0) - count
    write_alone(new, partial(write, number, Announcement(counts=rest)))
    while page := list(islice(remaining, PAGE_SIZE)):
        write_alone(new, partial(write, number := number + 1, Announcement(page)))


def hand_over(old: Store, position: int, new: Engine, meta: Mapping[bytes, bytes]) -> None:
    """`old` must be fenced, and still at `position`. It takes the other's tables, and `meta`."""

    def finish(tx: Transaction) -> None:
        for key, row in meta.items():
            tx.meta.write(key, row)
        enter(Phase.ANNOUNCING, tx)

    if not switch(old, position, new, finish, REPLACED_TABLES):
        raise StateError("another recovery of this state is running.")


def switch(
    old: Store,
    position: int,
    new: Engine,
    finish: Callable[[Transaction], None],
    tables: Sequence[Table],
) -> bool:
    """Finish `new` and put it in place, unless someone else has touched either state."""
    new.rates.settle(new.writer)
    new.writer.write_alone(finish)
    prepared = new.store.position()
    with old.exclusive():
        # A state that is being destroyed loses its identity first, and may keep its position.
        is_whole = new.store.position() == prepared and stored_identity(new.store) is not None
        return is_whole and old.adopt(position, new.store, tables)


def announce(store: Store) -> None:
    """Move the differences to the outbox, a page at a time, and then lift the fence."""

    def publish(keys: list[bytes], tx: Transaction) -> None:
        for key, page in sorted(tx.announcements.read(keys).items()):
            tx.announcements.write(key, None)
            for old_id, successor in page.retired.items():
                tx.retired.write(old_id.decode(), RETIRED.decode(successor))
            tx.emit(NO_UNIT, page.events)
            tx.added_counts.update(page.counts)

    for rows in store.scan("announcements"):
        keys, size = [], 0
        for number, (key, row) in enumerate(sorted(rows), 1):
            keys.append(key)
            if (size := size + len(row)) > PAGE_BYTES or number == len(rows):
                write_alone(store, partial(publish, keys))
                keys, size = [], 0
    write_alone(store, partial(enter, Phase.OPEN))
