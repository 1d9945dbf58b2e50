"""Reading clusters, and the records of nodes that are too large for their cluster's row.

A node of many equal records keeps them in pages of its own, sorted by id. Its cluster's row then
holds one record for each *variant* that survivorship can tell apart, with a count. So one more
copy rewrites one page and a small row, however many copies there are.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import count, pairwise
from operator import attrgetter, itemgetter

from msgspec.structs import replace

from stream_dq.cluster.graph import Node, StoredCluster
from stream_dq.engine.commit.rows import PageKey
from stream_dq.engine.commit.tables import TornReadError
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.records import StoredRecord

PAGE_SIZE = 32
"""A page that reaches twice this size is cut up, and so is a node that does."""

Edits = Mapping[str, StoredRecord | None]
"""Records by id. None takes one out."""
Variant = Callable[[StoredRecord], bytes]

_id = attrgetter("id")


def find_nodes(
    tx: Transaction, node_ids: Collection[bytes]
) -> dict[bytes, tuple[StoredCluster, Node]]:
    """Each of these stored nodes, with its cluster."""
    found: dict[bytes, tuple[StoredCluster, Node]] = {}
    missing = node_ids
    for _ in range(2):
        homes = {row.cluster_id: None for row in tx.nodes.read(missing).values()}
        for cluster in tx.clusters.read(homes).values():
            found.update({node.id: (cluster, node) for node in cluster.nodes})
        if not (missing := [node for node in missing if node not in found]):
            return {node: found[node] for node in node_ids}
        # Another writer may have merged or split their clusters after their rows were read.
        tx.nodes.forget(missing)
    raise TornReadError


def with_all_records(tx: Transaction, cluster: StoredCluster) -> StoredCluster:
    if not cluster.has_record_pages:
        return cluster
    return replace(cluster, nodes=[whole_node(tx, node) for node in cluster.nodes])


def whole_node(tx: Transaction, node: Node) -> Node:
    if not node.pages:
        return node
    pages = tx.record_pages.read([PageKey(node.id, number) for _, number in node.pages])
    members = [member for page in pages.values() for member in page]
    if len(members) != node.size:
        raise TornReadError
    return replace(node, members=members, pages=[])


def records_from(tx: Transaction, node: Node, first_id: str = "") -> Iterator[StoredRecord]:
    """A node's records in order of id, reading pages only as they are reached."""
    keys = [PageKey(node.id, number) for _, number in node.pages[_place(node, first_id) :]]
    pages = (tx.record_pages.read([key])[key] for key in keys) if keys else [node.members]
    for page in pages:
        yield from page[bisect_left(page, first_id, key=_id) :]


def record_in(tx: Transaction, node: Node, id: str) -> StoredRecord:
    found = next(records_from(tx, node, id), None)
    if found is None or found.id != id:
        raise TornReadError
    return found


def edit_node(tx: Transaction, node: Node, edits: Edits, variant: Variant) -> Node:
    """The node after these edits. It takes pages, or gives them up, as it needs."""
    if node.pages:
        node = _edit_pages(tx, node, edits, variant)
        if node.size >= max(PAGE_SIZE, 2 * len(node.members)):
            return node
        whole = whole_node(tx, node) if node.pages else node
        for _, number in node.pages:
            tx.record_pages.write(PageKey(node.id, number), None)
        return whole
    members = _edited(node.members, edits)
    # Counting variants reads every record, so it is done only now and then as a node grows.
    if len(members) // (2 * PAGE_SIZE) > len(node.members) // (2 * PAGE_SIZE):
        examples = _examples(members, variant)
        if len(members) >= 4 * len(examples):
            pages = _write_pages(tx, node.id, members, count())
            return replace(node, members=examples, pages=pages)
    return replace(node, members=members)


def _edited(records: list[StoredRecord], edits: Edits) -> list[StoredRecord]:
    kept = [each for each in records if each.id not in edits]
    kept += filter(None, edits.values())
    kept.sort(key=_id)
    return kept


def _examples(records: list[StoredRecord], variant: Variant) -> list[StoredRecord]:
    """The first record of each variant, with how many it stands for."""
    groups: dict[bytes, list[StoredRecord]] = {}
    for record in records:
        groups.setdefault(variant(record), []).append(record)
    return [replace(group[0], copies=len(group)) for group in groups.values()]


def _edit_pages(tx: Transaction, node: Node, edits: Edits, variant: Variant) -> Node:
    by_page: dict[PageKey, dict[str, StoredRecord | None]] = {}
    for id, record in edits.items():
        by_page.setdefault(PageKey(node.id, node.pages[_place(node, id)][1]), {})[id] = record
    stored = tx.record_pages.read(by_page)
    edited = {key.number for key in by_page}
    pages = [page for page in node.pages if page[1] not in edited]
    unused = count(max(map(itemgetter(1), node.pages)) + 1)
    for key, own in by_page.items():
        tx.record_pages.write(key, None)
        pages += _write_pages(tx, node.id, _edited(stored[key], own), unused)
    node = replace(node, pages=sorted(pages))
    removed = [each for page in stored.values() for each in page if each.id in edits]
    return replace(node, members=_recounted(tx, node, removed, edits, variant))


def _recounted(
    tx: Transaction, node: Node, removed: list[StoredRecord], edits: Edits, variant: Variant
) -> list[StoredRecord]:
    """The examples of a node whose pages are already edited."""
    firsts = {variant(each): each for each in node.members}
    counts = Counter({key: each.copies for key, each in firsts.items()})
    counts.subtract(map(variant, removed))
    departed = {key for key, each in firsts.items() if each.id in edits}
    for record in filter(None, edits.values()):
        counts[key := variant(record)] += 1
        if key not in firsts or record.id <= firsts[key].id:
            firsts[key] = record
            departed.discard(key)
    for key in filter(counts.__getitem__, departed):
        later = (each for each in records_from(tx, node, firsts[key].id) if variant(each) == key)
        if (following := next(later, None)) is None:
            raise TornReadError
        firsts[key] = following
    return sorted([replace(firsts[key], copies=n) for key, n in counts.items() if n], key=_id)


def _write_pages(
    tx: Transaction, node_id: bytes, records: list[StoredRecord], numbers: Iterator[int]
) -> list[tuple[str, int]]:
    pages = []
    starts = range(0, max(len(records) - PAGE_SIZE + 1, 1), PAGE_SIZE) if records else ()
    for (start, end), number in zip(pairwise([*starts, len(records)]), numbers, strict=False):
        tx.record_pages.write(PageKey(node_id, number), records[start:end])
        pages.append((records[start].id, number))
    return pages


def _place(node: Node, id: str) -> int:
    return max(bisect_right(node.pages, id, key=itemgetter(0)) - 1, 0)
