"""One batch's reads, and its writes and events that are not yet committed.

Reads are no snapshot, and take no lock. So before a commit, the writer asks which keys others have
written meanwhile, and leaves out whatever depends on one of them.

A row that was read or written depends on the keys that it mentions (see rows.py): a record's entry
on its node, a cluster on its nodes and on the far ends of its links. Keys that depend on each
other, directly or through others, form a *unit*, which commits whole or not at all. No stage has
to say so, and the units are worked out only if another writer did commit.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

from stream_dq.engine.commit import rows
from stream_dq.engine.commit.cluster_pages import ClusterTable
from stream_dq.engine.commit.tables import TableView, TornReadError
from stream_dq.errors import StateError
from stream_dq.events import Event
from stream_dq.records import Profile
from stream_dq.store.base import Commit, Store, Table

NO_UNIT = b""
"""The key of what rests on no read, and so is never dropped."""


class Effects(NamedTuple):
    """What a transaction commits. Each run of events, and each outcome, follows its unit's key."""

    writes: dict[Table, dict[bytes, bytes | None]]
    events: list[tuple[bytes, list[Event]]]
    outcomes: list[tuple[bytes, str]]

    def without(self, lost: Set[bytes]) -> "Effects":
        writes = {table: written.copy() for table, written in self.writes.items()}
        for written in writes.values():
            for key in written.keys() & lost:
                del written[key]
        return Effects(
            writes,
            [run for run in self.events if run[0] not in lost],
            [outcome for outcome in self.outcomes if outcome[0] not in lost],
        )

    def as_commit(self) -> Commit:
        events = list(chain.from_iterable(map(itemgetter(1), self.events)))
        return Commit(self.writes, events, Counter(map(itemgetter(1), self.outcomes)))


class Transaction:
    """`profiles` may be kept from earlier transactions, since a node's profile never changes."""

    def __init__(self, store: Store, profiles: dict[bytes, Profile] | None = None) -> None:
        self.store = store
        self.position = 0
        """The store's, before the first read. `begin` sets it."""
        self.meta = TableView(rows.META, store)
        self.records = TableView(rows.RECORDS, store)
        self.nodes = TableView(rows.NODES, store)
        self.blocks = TableView(rows.BLOCKS, store)
        self.block_pages = TableView(rows.BLOCK_PAGES, store)
        self.overflows = TableView(rows.OVERFLOWS, store)
        self.common = TableView(rows.COMMON, store)
        cluster_pages = TableView(rows.CLUSTER_PAGES, store)
        self.clusters = ClusterTable(store, cluster_pages)
        self.record_pages = TableView(rows.RECORD_PAGES, store)
        self.retired = TableView(rows.RETIRED, store)
        self.reviews = TableView(rows.REVIEWS, store)
        self.decisions = TableView(rows.DECISIONS, store)
        self.rejects = TableView(rows.REJECTS, store)
        self.lookups = TableView(rows.LOOKUPS, store)
        self.ties = TableView(rows.TIES, store)
        self.holders = TableView(rows.HOLDERS, store)
        self.unresolved = TableView(rows.UNRESOLVED, store)
        self.announcements = TableView(rows.ANNOUNCEMENTS, store)
        self.erasures = TableView(rows.ERASURES, store)
        self.tables = [each for each in vars(self).values() if isinstance(each, TableView)]
        self.tables.append(cluster_pages)  # After the clusters, whose encoding writes to it.
        self._profiles = {} if profiles is None else profiles
        self._events: list[tuple[bytes, list[Event]]] = []
        self._outcomes: list[tuple[bytes, str]] = []
        self.added_counts = Counter[str]()
        """What a migration adds to the counters, beside any outcomes."""
        self.skipped_positions = 0
        """A recovered state must start past what was published."""

    def begin(self, *wanted: tuple[TableView[Any, Any], Sequence[Any]]) -> None:
        """Note the position, and in the same round trip fetch rows that will be needed."""
        asked = [(table.schema.name, table.stored_keys(keys)) for table, keys in wanted]
        self.position, found = self.store.read_from_position(asked)
        for (table, keys), stored in zip(wanted, found, strict=True):
            table.take(keys, stored)

    def profiles(self, node_ids: Iterable[bytes]) -> Mapping[bytes, Profile]:
        """A mapping with at least those of the nodes that exist."""
        known = self._profiles
        if unknown := [node for node in node_ids if node not in known]:
            known.update({node: row.profile for node, row in self.nodes.read(unknown).items()})
        return known

    def add_profile(self, node_id: bytes, profile: Profile) -> None:
        """For a new node, whose row is written only once it has a cluster."""
        self._profiles[node_id] = profile

    def emit(self, about: bytes, events: list[Event]) -> None:
        """The events are published if the unit of the key `about` commits."""
        self._events.append((about, events))

    def count(self, about: bytes, outcome: str, records: int = 1) -> None:
        self._outcomes += [(about, outcome)] * records

    def effects(self) -> Effects:
        writes = {table.schema.name: table.encoded() for table in self.tables if table.written}
        return Effects(writes, self._events, self._outcomes)

    def announced(self) -> Effects:
        """Its events and outcomes alone."""
        return Effects({}, self._events, self._outcomes)

    def is_lost_to(self, written: Collection[bytes]) -> bool:
        """Everything depends on `meta`, so a change to it, theirs or ours, loses all the units."""
        return bool(self.meta.written) or not set(self.meta.keys_read()).isdisjoint(written)

    def units(self, together: Iterable[Sequence[bytes]] = ()) -> "Units":
        """`together` are further sets of keys that must not be parted."""
        return Units([*together, *chain.from_iterable(t.dependencies() for t in self.tables)])

    @contextmanager
    def noticing_torn_reads(self) -> Iterator[None]:
        """Rows that do not fit together are a torn read only if another writer changed one."""
        try:
            yield
        except LookupError as error:
            _, written = self.store.written_since(self.position)
            read = {key for table in self.tables for key in table.keys_read()}
            if written is None or not read.isdisjoint(written):
                raise TornReadError from error
            if isinstance(error, TornReadError):
                raise StateError("rows of the state disagree. Run `stream-dq verify`.") from error
            raise


class Units:
    def __init__(self, dependencies: Sequence[Sequence[bytes]]) -> None:
        self._sets_of: defaultdict[bytes, list[Sequence[bytes]]] = defaultdict(list)
        for keys in dependencies:
            for key in keys:
                self._sets_of[key].append(keys)

    def around(self, keys: Iterable[bytes]) -> set[bytes]:
        """All the keys of each unit that has one of these."""
        found = self._sets_of.keys() & keys
        waiting, followed = list(found), set()
        while waiting:
            for others in self._sets_of[waiting.pop()]:
                if id(others) not in followed:
                    followed.add(id(others))
                    waiting += set(others) - found
                    found.update(others)
        return found
