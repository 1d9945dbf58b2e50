"""Finding repeated ids in a file, in some 30 bytes a row: a set of them would take 130."""

from array import array
from collections.abc import Iterator

import numpy as np

from stream_dq.reporting import Warn


class IdLog:
    def __init__(self) -> None:
        self._hashes = array("q")
        self._lines = array("q")
        self._ends = array("q", [0])
        self._ids = bytearray()

    def add(self, source: str, id: str, line: int, deleted: bool) -> None:
        self._hashes.append(hash((source, id)))
        self._lines.append(0 if deleted else line)
        self._ids += id.encode()
        self._ends.append(len(self._ids))

    def report(self, name: str, warn: Warn) -> None:
        for id, earlier, later in self._repeats():
            where = f"{name}, line {later}"
            warn(f"{where}: repeats the id {id!r} of line {earlier}, so only one is kept")

    def _repeats(self) -> Iterator[tuple[str, int, int]]:
        """(id, earlier line, later line) in file order. A delete between two rows parts them."""
        hashes, lines = np.asarray(self._hashes), np.asarray(self._lines)
        order = np.argsort(hashes, kind="stable")
        same = np.flatnonzero(np.diff(hashes[order]) == 0)
        same = same[np.argsort(order[same + 1])]
        for earlier, later in zip(order[same], order[same + 1], strict=True):
            if lines[earlier] and lines[later] and self._id(earlier) == self._id(later):
                yield self._id(later), self._lines[earlier], self._lines[later]

    def _id(self, index: int) -> str:
        return self._ids[self._ends[index] : self._ends[index + 1]].decode()
