"""One table as a transaction sees it: typed, with its own writes showing."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import filterfalse
from typing import Generic, cast

from stream_dq.engine.commit.rows import Key, Schema, Value
from stream_dq.store.base import Store


class TornReadError(LookupError):
    """Two reads disagree, because another writer committed between them."""


class TableView(Generic[Key, Value]):
    """A row is fetched once and then kept, so callers must not change what they are given."""

    def __init__(self, schema: Schema[Key, Value], store: Store) -> None:
        self.schema, self._store = schema, store
        self.written: dict[Key, Value | None] = {}
        self.write: Callable[[Key, Value | None], None] = self.written.__setitem__
        """Writing None deletes the row."""
        self._fetched: dict[Key, Value | None] = {}
        self._askers: list[Mapping[bytes, Sequence[Key]]] = []

    def read(self, keys: Collection[Key]) -> dict[Key, Value]:
        """Those of the rows that exist."""
        fetched, written = self._fetched, self.written
        missing = filterfalse(written.__contains__, filterfalse(fetched.__contains__, keys))
        if wanted := list(dict.fromkeys(missing)):
            self.take(wanted, self._store.read(self.schema.name, self.stored_keys(wanted)))
        rows = map(written.get, keys, map(fetched.get, keys))
        return {key: row for key, row in zip(keys, rows) if row is not None}  # noqa: B905

    def get(self, key: Key) -> Value | None:
        return self.read([key]).get(key)

    def read_for(self, askers: Mapping[bytes, Sequence[Key]]) -> dict[Key, Value]:
        """Read rows on behalf of keys that they do not mention, as a look-up reads blocks."""
        self._askers.append(askers)
        return self.read({key: None for keys in askers.values() for key in keys})

    def forget(self, keys: Iterable[Key]) -> None:
        """So that the next read fetches them again."""
        for key in keys:
            self._fetched.pop(key, None)

    def take(self, keys: Sequence[Key], rows: Sequence[bytes | None]) -> None:
        """Keep rows as the store gave them."""
        self._fetched.update(zip(keys, self.decoded(rows), strict=True))

    def decoded(self, rows: Iterable[bytes | None]) -> list[Value | None]:
        decode = self.schema.decode
        return [None if row is None else decode(row) for row in rows]

    def values_of(self, rows: Iterable[tuple[bytes, bytes]]) -> list[Value]:
        """From a page of a scan. It is no snapshot, and nothing depends on it."""
        return [each for each in self.decoded([row for _, row in rows]) if each is not None]

    def scan(self) -> Iterator[list[Value]]:
        """Every stored row, a page at a time."""
        return map(self.values_of, self._store.scan(self.schema.name))

    def stored_keys(self, keys: Iterable[Key]) -> list[bytes]:
        stored_key = self.schema.stored_key
        return list(map(stored_key, keys) if stored_key else cast(Iterable[bytes], keys))

    def keys_read(self) -> list[bytes]:
        return self.stored_keys(self._fetched)

    def encoded(self) -> dict[bytes, bytes | None]:
        encode = self.schema.encode
        rows = [None if row is None else encode(row) for row in self.written.values()]
        return dict(zip(self.stored_keys(self.written), rows, strict=True))

    def dependencies(self) -> Iterator[Sequence[bytes]]:
        """Sets of keys that depend on each other: each row's, with those that it mentions."""
        for askers in self._askers:
            yield from ([asker, *self.stored_keys(keys)] for asker, keys in askers.items())
        if (mentions := self.schema.mentions) is None:
            return
        if self.schema.is_list:
            for stored, (key, row) in zip(
                self.stored_keys(self.written), self.written.items(), strict=True
            ):
                if (before := self._fetched.get(key)) is None:
                    yield [stored, *mentions(key, row)]
                else:
                    yield [stored, *set(mentions(key, before)) ^ set(mentions(key, row))]
            return
        for rows in (self._fetched, self.written):
            for stored, (key, row) in zip(self.stored_keys(rows), rows.items(), strict=True):
                yield [stored, *mentions(key, row)]
