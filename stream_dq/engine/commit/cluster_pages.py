"""The table of clusters, where one with many nodes is stored in pages.

A page is named by the hash of its contents, and ends at a node whose id says so. So one more node
leaves nearly every page as it was, and only the few others are written. The cluster's own row has
the first page and the names of the rest. Callers see whole clusters, and never a page.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from operator import attrgetter
from zlib import crc32

from msgspec import msgpack
from msgspec.structs import replace
from xxhash import xxh3_128_digest

from stream_dq.cluster.graph import Node, StoredCluster, StoredLink
from stream_dq.engine.commit.rows import CLUSTERS, keys_of_cluster
from stream_dq.engine.commit.tables import TableView
from stream_dq.errors import StateError
from stream_dq.store.base import Store, pack

MOST_UNPAGED = 200
"""Nodes. A row with so many has about 100 kB."""
USUAL_PAGE_SIZE = 32
TRIES = 3
"""Two commits can leave a row as it was, with a moment between them in which a page is gone."""

Page = tuple[list[Node], list[StoredLink]]
_decode_page = msgpack.Decoder(Page).decode


class ClusterTable(TableView[str, StoredCluster]):
    """A cluster must have been read before it is replaced, or its old pages would stay."""

    def __init__(self, store: Store, pages: TableView[tuple[str, bytes], bytes]) -> None:
        super().__init__(CLUSTERS, store)
        self._pages = pages
        self._replaced: list[StoredCluster] = []
        # A bound method would make a cycle, and so keep each batch until the collector runs.
        self.write = partial(_write, self.written, self._replaced)

    def dependencies(self) -> Iterator[Sequence[bytes]]:
        """What was written and then replaced counts too.

        A batch that reads an id as live, and a later cluster that it was merged into, may use that
        id twice. The first cluster's nodes must be dropped with it, though no row names them.
        """
        yield from super().dependencies()
        for cluster in self._replaced:
            yield [cluster.id.encode(), *keys_of_cluster(cluster.id, cluster)]

    def decoded(self, rows: Iterable[bytes | None]) -> list[StoredCluster | None]:
        clusters = super().decoded(rows)
        return [self._whole(each) if each and each.page_names else each for each in clusters]

    def encoded(self) -> dict[bytes, bytes | None]:
        """This also writes to the table of pages, which must therefore be encoded later."""
        rows: dict[bytes, bytes | None] = {}
        for id, cluster in self.written.items():
            before = self._fetched.get(id)
            stored = before.page_names if before else ()
            if cluster and (cluster.page_names or len(cluster.nodes) > MOST_UNPAGED):
                cluster = self._write_pages(cluster, set(stored))
            if stored:
                for name in set(stored).difference(cluster.page_names if cluster else ()):
                    self._pages.write((id, name), None)
            rows[id.encode()] = pack(cluster) if cluster else None
        return rows

    def _whole(self, first: StoredCluster) -> StoredCluster | None:
        """A page is missing if another writer has changed the cluster since its row was read."""
        tries_with_one_row = 0
        while (pages := self._read_pages(first)) is None:
            # Once it has given its position, a store shows all of each commit up to there.
            self._store.position()
            (row,) = self._store.read(self.schema.name, [first.id.encode()])
            if row is None:
                return None
            earlier, first = first, self.schema.decode(row)
            tries_with_one_row = tries_with_one_row + 1 if first == earlier else 0
            if tries_with_one_row == TRIES:
                raise StateError(
                    f"the state at {self._store.address} has lost a part of the cluster "
                    f"{first.id}. Restore it, or empty it and run `stream-dq recover`."
                )
        for nodes, links in map(_decode_page, pages):
            first.nodes += nodes
            first.links += links
        return first

    def _read_pages(self, first: StoredCluster) -> list[bytes] | None:
        keys = self._pages.stored_keys([(first.id, name) for name in first.page_names])
        pages = list(filter(None, self._store.read(self._pages.schema.name, keys)))
        return pages if len(pages) == len(keys) else None

    def _write_pages(self, cluster: StoredCluster, stored: set[bytes]) -> StoredCluster:
        """Give what is left for the cluster's own row."""
        (nodes, links), *further = _cut(cluster.nodes, cluster.links)
        names = []
        for page in map(pack, further):
            names.append(name := xxh3_128_digest(page))
            if name not in stored:
                self._pages.write((cluster.id, name), page)
        return replace(cluster, nodes=nodes, links=links, page_names=tuple(names))


def _write(
    written: dict[str, StoredCluster | None],
    replaced: list[StoredCluster],
    id: str,
    cluster: StoredCluster | None,
) -> None:
    if earlier := written.get(id):
        replaced.append(earlier)
    written[id] = cluster


def _cut(nodes: list[Node], links: list[StoredLink]) -> Iterator[Page]:
    """Nodes are sorted by id, and links nearly so by their left ends. Any order is kept."""
    starts = [(0, 0)]
    for place, node in enumerate(nodes if len(nodes) > MOST_UNPAGED else ()):
        if place and crc32(node.id) % USUAL_PAGE_SIZE == 0:
            first_link = bisect_left(links, node.id, starts[-1][1], key=attrgetter("left"))
            starts.append((place, first_link))
    for (node_start, link_start), (node_end, link_end) in pairwise(
        [*starts, (len(nodes), len(links))]
    ):
        yield nodes[node_start:node_end], links[link_start:link_end]
