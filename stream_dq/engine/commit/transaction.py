"""One batch's reads, and its writes and events that are not yet committed.

Invariant: whenever a write or an event rests on a key that was read, an absent one included, the
two are *tied*, directly or through others. Keys tied together form a unit. If another writer
changes one of them first, the unit is dropped and decided again, and the rest still commits.
A profile needs no tie, since a node id stands for one profile for good.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence, Set
from typing import TypeVar

from stream_dq.engine.commit.rows import decode_node
from stream_dq.events import Event
from stream_dq.records import Profile
from stream_dq.store.base import Store, Table

Row = TypeVar("Row")

NO_UNIT = b""
"""The key of what rests on no read, and so is never dropped."""


class TornReadError(LookupError):
    """Two reads disagree, because another writer committed between them."""


class Transaction:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.writes: defaultdict[Table, dict[bytes, bytes | None]] = defaultdict(dict)
        self.events: list[tuple[bytes, list[Event]]] = []
        """Each run of events follows the key of its unit."""
        self.outcomes: list[tuple[bytes, str]] = []
        self.profiles: dict[bytes, Profile] = {}
        self.homes: dict[bytes, str] = {}
        """The stored cluster of each node that was read."""
        self._ties: list[Sequence[bytes]] = []
        self.tie = self._ties.append

    def read(
        self, table: Table, keys: Collection[bytes], decode: Callable[[bytes], Row]
    ) -> dict[bytes, Row]:
        """The rows that exist, as stored: the draft's own writes do not show."""
        if not keys:
            return {}
        rows = zip(keys, self._fetch(table, list(keys)), strict=True)
        return {key: decode(row) for key, row in rows if row is not None}

    def read_nodes(self, node_ids: Iterable[bytes]) -> None:
        """Fill in `profiles` and `homes` for those of the nodes that are stored."""
        profiles, homes = self.profiles, self.homes
        unread = set(node_ids).difference(profiles)
        for node_id, (home, profile) in self.read("nodes", unread, decode_node).items():
            homes[node_id] = home
            profiles[node_id] = profile

    def as_committed(self) -> "Transaction":
        """A tx whose reads show this one's writes."""
        return _Committed(self)

    def drop_units(self, written: Iterable[bytes]) -> Set[bytes]:
        """Drop each unit that has one of these keys, and give all their keys."""
        ties_of: defaultdict[bytes, list[int]] = defaultdict(list)
        for number, keys in enumerate(self._ties):
            for key in keys:
                ties_of[key].append(number)
        lost = ties_of.keys() & written
        waiting, followed = list(lost), set()
        while waiting:
            for number in ties_of[waiting.pop()]:
                if number not in followed:
                    followed.add(number)
                    waiting += set(self._ties[number]) - lost
                    lost.update(self._ties[number])
        for rows in self.writes.values():
            for key in lost.intersection(rows):
                del rows[key]
        self.events = [run for run in self.events if run[0] not in lost]
        self.outcomes = [outcome for outcome in self.outcomes if outcome[0] not in lost]
        return lost

    def all_events(self) -> list[Event]:
        return [event for _, run in self.events for event in run]

    def counts(self) -> Counter[str]:
        return Counter([name for _, name in self.outcomes])

    def _fetch(self, table: Table, keys: list[bytes]) -> list[bytes | None]:
        return self.store.read(table, keys)


class _Committed(Transaction):
    def __init__(self, tx: Transaction) -> None:
        super().__init__(tx.store)
        self._drafted = tx.writes

    def _fetch(self, table: Table, keys: list[bytes]) -> list[bytes | None]:
        return list(map(self._drafted[table].get, keys, self.store.read(table, keys)))
