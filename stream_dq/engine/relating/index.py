"""The index from a key to the clusters that hold it.

A key with many holders spreads them over pages by a hash, so one more contact of a large
account rewrites one small page. Every read is made for someone, so that the commit knows what
depends on it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from zlib import crc32

from stream_dq.engine.commit.tables import TornReadError
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.relating.ties import Holders

PAGE_SIZE = 64
"""The most that one row lists, or that pages list on average."""

_NOBODY = Holders([])


class IndexEdits:
    """Gathers the keys that clusters gain and lose, and writes each row once."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._askers: dict[bytes, Sequence[bytes]] = {}
        self._changes: defaultdict[bytes, dict[str, bool]] = defaultdict(dict)
        """By key, whether each of these clusters holds it now."""

    def move(self, cluster_id: str, before: set[bytes], after: set[bytes]) -> None:
        if changed := list(before ^ after):
            self._askers[cluster_id.encode()] = changed
        for key in changed:
            self._changes[key][cluster_id] = key in after

    def write(self) -> None:
        table = self._tx.holders
        heads = table.read_for(self._askers)
        paged = {key: head for key, head in heads.items() if head.pages}
        table.read([_page_key(k, id, head) for k, head in paged.items() for id in self._changes[k]])
        for key, changes in self._changes.items():
            head = heads.get(key, _NOBODY)
            if head.pages:
                self._edit_pages(key, head, changes)
            else:
                self._write_whole(key, _edited(head.ids, changes))

    def _edit_pages(self, key: bytes, head: Holders, changes: Mapping[str, bool]) -> None:
        table = self._tx.holders
        by_page: defaultdict[bytes, dict[str, bool]] = defaultdict(dict)
        for id, holds in changes.items():
            by_page[_page_key(key, id, head)][id] = holds
        for page_key, own in by_page.items():
            ids = _edited((table.get(page_key) or _NOBODY).ids, own)
            table.write(page_key, Holders(ids) if ids else None)
        size = head.size + 2 * sum(changes.values()) - len(changes)
        if PAGE_SIZE * head.pages // 4 < size <= PAGE_SIZE * head.pages:
            table.write(key, Holders([], size, head.pages))
            return
        pages = table.read(_page_keys(key, head.pages))
        for page_key in pages:
            table.write(page_key, None)
        self._write_whole(key, sorted(chain.from_iterable(page.ids for page in pages.values())))

    def _write_whole(self, key: bytes, ids: list[str]) -> None:
        table = self._tx.holders
        if len(ids) <= PAGE_SIZE:
            table.write(key, Holders(ids, len(ids)) if ids else None)
            return
        # The pages start half full, so the size must double or halve before this happens again.
        head = Holders([], len(ids), 2 * len(ids) // PAGE_SIZE)
        pages = defaultdict(list)
        for id in ids:
            pages[_page_key(key, id, head)].append(id)
        table.write(key, head)
        for page_key, own in pages.items():
            table.write(page_key, Holders(own))


def few_holders(
    tx: Transaction, askers: Mapping[bytes, Sequence[bytes]], most: int
) -> dict[bytes, list[str]]:
    """The holders of those of the keys that have some, and no more than `most`."""
    heads = tx.holders.read_for(askers)
    return _listed(tx, {key: head for key, head in heads.items() if head.size <= most})


def all_holders(tx: Transaction, askers: Mapping[bytes, Sequence[bytes]]) -> dict[bytes, list[str]]:
    return _listed(tx, tx.holders.read_for(askers))


def some_holders(tx: Transaction, keys: Collection[bytes], most: int) -> tuple[list[str], bool]:
    """For a query: up to `most` holders of any of the keys, and whether those are all."""
    found: dict[str, None] = {}
    for key, head in tx.holders.read(keys).items():
        found.update(dict.fromkeys(head.ids))
        for page_key in _page_keys(key, head.pages):
            if len(found) > most:
                break
            found.update(dict.fromkeys((tx.holders.get(page_key) or _NOBODY).ids))
    return list(found)[:most], len(found) <= most


def _listed(tx: Transaction, heads: Mapping[bytes, Holders]) -> dict[bytes, list[str]]:
    found = {}
    for key, head in heads.items():
        found[key] = head.ids
        if head.pages:
            pages = tx.holders.read(_page_keys(key, head.pages)).values()
            found[key] = [id for page in pages for id in page.ids]
            if len(found[key]) != head.size:
                raise TornReadError
    return found


def _edited(ids: Iterable[str], changes: Mapping[str, bool]) -> list[str]:
    kept = [id for id in ids if id not in changes]
    kept += [id for id, holds in changes.items() if holds]
    kept.sort()
    return kept


def _page_key(key: bytes, cluster_id: str, head: Holders) -> bytes:
    return key + (crc32(cluster_id.encode()) % head.pages).to_bytes(4)


def _page_keys(key: bytes, count: int) -> list[bytes]:
    return [key + number.to_bytes(4) for number in range(count)]
