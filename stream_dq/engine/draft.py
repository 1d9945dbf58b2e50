"""An engine for records that are all at hand: they are one batch, and nothing is committed.

Encoding the rows and decoding them again would cost a quarter of such a run, and most rows are
never read.
"""

from collections import ChainMap, Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import count
from typing import Any

from stream_dq.cluster.graph import StoredCluster
from stream_dq.engine.batch import decide_batch
from stream_dq.engine.commit.clusters import with_all_records
from stream_dq.engine.commit.tables import TableView
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import Applied, UndecidedError
from stream_dq.engine.engine import Engine
from stream_dq.engine.fresh import decide_fresh
from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.mentions import NoteIndex
from stream_dq.engine.stages.prepare import Prepared
from stream_dq.errors import describe_failure
from stream_dq.store.base import Table
from stream_dq.store.memory import MemoryStore


class Draft(Engine):
    """Each batch takes the place of the one before, so one of these serves many groups of a run."""

    def __init__(self, plan: Plan) -> None:
        self._shown = _ShownStore()
        super().__init__(plan, self._shown)
        self._tx = Transaction(self.store)
        self.start_over(0)

    def start_over(self, ids_before: int) -> None:
        """The cluster ids of the batches to come follow this number."""
        self._ids = map("c{}".format, count(ids_before + 1))
        self.seconds.clear()

    def apply_prepared(self, prepared: Prepared) -> Applied:
        """Raises UndecidedError where an engine would look for the record that fails."""
        assert not prepared.rejects
        self._shown.clear()
        tx = self._tx = Transaction(self.store)
        records, stopwatch, ids = prepared.arrivals, self.writer.stopwatch, self._ids
        stopwatch.start()
        try:
            if not decide_fresh(self.plan, tx, records, ids, stopwatch):
                decide_batch(self.plan, tx, records, lambda _: ids, NoteIndex(), stopwatch)
        except Exception as error:
            raise UndecidedError(describe_failure(error), prepared) from error
        commit = tx.announced().as_commit()
        counts = Counter(commit.counts)
        self._shown.show(tx, counts)
        return Applied(counts, list(commit.events))

    def cluster_pages(self) -> Iterator[list[StoredCluster]]:
        clusters = filter(None, self._tx.clusters.written.values())
        yield [with_all_records(self._tx, cluster) for cluster in clusters]


class _ShownStore(MemoryStore):
    """Reads as if a transaction had been committed."""

    def __init__(self) -> None:
        super().__init__()
        self._empty: dict[Table, Any] = dict(self._tables)

    def clear(self) -> None:
        self._tables, self._counters = dict(self._empty), Counter()

    def show(self, tx: Transaction, counts: Counter[str]) -> None:
        shown: dict[Table, Any] = {each.schema.name: _Rows(each) for each in tx.tables}
        shown["meta"] = ChainMap(shown["meta"], self._empty["meta"])
        self._tables, self._counters = self._empty | shown, counts


class _Rows(Mapping[bytes, bytes]):
    """What was written to a table. A row is encoded when it is read."""

    def __init__(self, table: TableView[Any, Any]) -> None:
        self._table = table

    @cached_property
    def _rows(self) -> dict[bytes, Any]:
        written = self._table.written
        rows = zip(self._table.stored_keys(written), written.values(), strict=True)
        return {key: row for key, row in rows if row is not None}

    def __getitem__(self, key: bytes) -> bytes:
        return self._table.schema.encode(self._rows[key])

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)
