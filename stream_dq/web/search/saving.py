"""The word index in a file, so that a server which starts again can search at once.

The file is only a head start. Every hit is checked against the state, and the indexer reads the
whole state again in the background. So a file that is old, damaged or lost costs time and no more.
"""

import logging
import os
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

import numpy as np
from msgspec import Struct, msgpack

from stream_dq.engine.commit.meta import Identity
from stream_dq.engine.stewardship.copies import INDEX_MAGIC
from stream_dq.errors import InputError
from stream_dq.web.search.index import WordIndex

log = logging.getLogger(__name__)


class SavedIndex(NamedTuple):
    words: WordIndex
    position: int
    sources: frozenset[str]


class _Header(Struct):
    release: str
    identity: Identity
    position: int
    sources: frozenset[str]
    vocabulary: list[str]
    segments: int


class IndexFile:
    def __init__(
        self, path: Path, identity: Identity, before_saving: Callable[[], None] = lambda: None
    ) -> None:
        self._path, self._identity, self._before_saving = path, identity, before_saving
        try:
            with path.open("rb") as file:
                is_ours = INDEX_MAGIC.startswith(file.read(len(INDEX_MAGIC)))
        except FileNotFoundError:
            is_ours = path.parent.is_dir()
        except OSError as error:
            raise InputError(f"cannot read the index file {path}: {error.strerror}.") from None
        if not is_ours:
            raise InputError(
                f"{path} is not a search index. Give --index-file a new name in a folder that "
                "exists."
            )

    def load(self) -> SavedIndex | None:
        """None unless this release saved it for this state and spec."""
        try:
            with self._path.open("rb") as file:
                file.seek(len(INDEX_MAGIC))
                header = msgpack.decode(np.load(file).tobytes(), type=_Header)
                if (header.release, header.identity) != (version("stream-dq"), self._identity):
                    return None
                numbers, *segments = (np.load(file) for _ in range(1 + header.segments))
        except FileNotFoundError:
            return None
        except (OSError, ValueError, EOFError) as error:
            log.warning("Building the search index, since %s is unreadable: %s", self._path, error)
            return None
        words = WordIndex.restored(numbers, segments, header.vocabulary)
        return SavedIndex(words, header.position, header.sources)

    def save(self, saved: SavedIndex) -> None:
        """The index must have been purged. Only the file's owner can read it."""
        self._before_saving()
        (numbers, segments), vocabulary = saved.words.contents(), list(saved.words.vocabulary)
        header = _Header(
            version("stream-dq"),
            self._identity,
            saved.position,
            saved.sources,
            vocabulary,
            len(segments),
        )
        with NamedTemporaryFile(dir=self._path.parent, prefix=self._path.name, delete=False) as new:
            try:
                new.write(INDEX_MAGIC)
                np.save(new.file, np.frombuffer(msgpack.encode(header), np.uint8))
                np.save(new.file, numbers)
                for postings in segments:
                    np.save(new.file, postings)
                new.flush()
                os.fsync(new.fileno())
                Path(new.name).replace(self._path)
            finally:
                Path(new.name).unlink(missing_ok=True)

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)
