"""A batch that is decided, and what is left of it as other writers' commits become known."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise

from stream_dq.engine.commit.transaction import Effects, Transaction, Units
from stream_dq.engine.stages.prepare import PreparedRecord
from stream_dq.store.base import Commit

OffsetRows = Callable[[list[PreparedRecord]], dict[bytes, bytes | None]]
"""Gives the rows that say that all of a batch is applied but these records."""


class PendingCommit:
    def __init__(
        self,
        tx: Transaction,
        records: Sequence[PreparedRecord],
        effects: Effects,
        offset_rows: OffsetRows,
    ) -> None:
        self.tx, self._records, self._effects, self._offset_rows = tx, records, effects, offset_rows
        self.position = tx.position
        """Up to here, other writers' commits are taken into account."""
        self.lost: list[PreparedRecord] = []
        self._lost_keys = set[bytes]()
        self._commit: Commit | None = None

    @cached_property
    def units(self) -> Units:
        """The people of a joint name share a message, so they commit together."""
        neighbours = pairwise(self._records)
        return self.tx.units((one.key, two.key) for one, two in neighbours if one.item == two.item)

    def catch_up(self) -> bool:
        """Drop the units whose keys others have written. False if all must be decided again."""
        self.position, written = self.tx.store.written_since(self.position)
        if written is None or (written and self.tx.is_lost_to(written)):
            return False
        if written and (more := self.units.around(written) - self._lost_keys):
            self._lost_keys |= more
            self.lost = [record for record in self._records if record.key in self._lost_keys]
            self._effects, self._commit = self._effects.without(more), None
        return True

    def as_commit(self) -> Commit:
        if self._commit is None:
            commit = self._effects.as_commit()
            if rows := self._offset_rows(self.lost):
                meta = {**commit.writes.get("meta", {}), **rows}
                commit = commit._replace(writes={**commit.writes, "meta": meta})
            self._commit = commit
        return self._commit
