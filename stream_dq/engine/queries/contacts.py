"""Who holds an e-mail address or a phone, where the state does not list that.

A state lists the holders of each value that is watched for becoming common, which by default is
every e-mail and phone that is compared. For the others, the first check that needs it builds this
index in memory, and later ones follow the store's log. So only those who check pay for it.
"""

import re
from collections.abc import Callable, Iterable

from stream_dq.cluster.graph import StoredCluster
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.records import StoredRecord
from stream_dq.store.base import Store

_CLUSTER_KEY = re.compile(rb"c[0-9]+")


class ContactIndex:
    """It keeps hashes, and so nothing that an erasure would have to reach. One thread at a time."""

    def __init__(self, contacts_of: Callable[[StoredRecord], Iterable[str]]) -> None:
        self._contacts_of = contacts_of
        self._position: int | None = None
        self._holders: dict[int, dict[bytes, str]] = {}
        """By a value's hash: the nodes that hold it, each with its cluster."""
        self._held: dict[str, list[tuple[int, bytes]]] = {}
        """By cluster: what it has put there."""

    def holders(self, value: str) -> list[bytes]:
        return sorted(self._holders.get(hash(value), ()))

    def catch_up(self, store: Store) -> None:
        position, written = store.position(), None
        if position == self._position:
            return
        if self._position is not None:
            position, written = store.written_since(self._position)
        self._position = None  # An error from here on leaves the index half changed.
        clusters = Transaction(store).clusters
        if written is None:
            self._holders.clear()
            self._held.clear()
            for page in clusters.scan():
                self._add(page)
        else:
            changed = {key.decode() for key in filter(_CLUSTER_KEY.fullmatch, written)}
            self._drop(changed)
            self._add(clusters.read(changed).values())
        self._position = position

    def _add(self, clusters: Iterable[StoredCluster]) -> None:
        for cluster in clusters:
            for node in cluster.nodes:
                values = {value for member in node.members for value in self._contacts_of(member)}
                for key in map(hash, values):
                    self._holders.setdefault(key, {})[node.id] = cluster.id
                    self._held.setdefault(cluster.id, []).append((key, node.id))

    def _drop(self, cluster_ids: Iterable[str]) -> None:
        for id in cluster_ids:
            for key, node in self._held.pop(id, ()):
                # A scan is no snapshot, and may have met the node in another cluster since.
                if self._holders.get(key, {}).get(node) == id:
                    del self._holders[key][node]
                    if not self._holders[key]:
                        del self._holders[key]
