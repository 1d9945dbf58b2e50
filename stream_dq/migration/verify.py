"""Resolves a state's records again from nothing, and reports where the state differs."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from stream_dq.cluster.graph import StoredCluster, members_of
from stream_dq.cluster.owners import without_owners
from stream_dq.engine.commit.rows import BLOCKS, PageKey
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import Engine
from stream_dq.engine.queries.finding import find_records, scan_clusters
from stream_dq.engine.relating.checking import is_index_whole, tie_differences
from stream_dq.engine.snapshot import read_whole
from stream_dq.engine.stages.golden import golden_digest, golden_of
from stream_dq.migration.copying import copy_decisions, copy_records
from stream_dq.records import record_key
from stream_dq.reporting import QUIET, Reporter
from stream_dq.store.base import Store, Table
from stream_dq.store.scratch import ScratchStore

MOST_LISTED = 20

_ends = attrgetter("left", "right")


class Verdict(Struct):
    clusters: int
    differences: int
    examples: list[str]


def verify(engine: Engine, reporter: Reporter = QUIET) -> Verdict:
    engine.writer.require_current()
    return read_whole(engine, partial(_verify, reporter))


def _verify(reporter: Reporter, engine: Engine) -> Verdict:
    total = engine.store.count("clusters")
    with Engine(engine.plan, ScratchStore()) as fresh:
        differences = _differences(engine, fresh, total, reporter)
        examples = list(islice(differences, MOST_LISTED))
        found = len(examples) + sum(1 for _ in differences)
    return Verdict(total, found, examples)


def _differences(engine: Engine, fresh: Engine, total: int, reporter: Reporter) -> Iterator[str]:
    for decisions in Transaction(engine.store).decisions.scan():
        copy_decisions(decisions, fresh)
    for reject in copy_records(engine, fresh, reporter):
        yield f"a record of {reject.origin} is now rejected: {reject.reason}"
    with reporter.progress("Comparing", total) as advance:
        named = 0
        for page in scan_clusters(engine.store):
            named += sum(len(cluster.page_names) for cluster in page)
            yield from _cluster_differences(engine, fresh, page)
            advance(len(page))
        if (stored := engine.store.count("cluster_pages")) != named:
            yield f"the state has {stored:,} pages of clusters where {named:,} are due"
        yield from _table_differences(engine.store, fresh.store)


def _cluster_differences(engine: Engine, fresh: Engine, page: list[StoredCluster]) -> Iterator[str]:
    firsts = [cluster.nodes[0].members[0].ref for cluster in page]
    places = find_records(Transaction(fresh.store), firsts)
    tx = Transaction(engine.store)
    nodes = tx.nodes.read([node.id for cluster in page for node in cluster.nodes])
    leads_to = {node_id: row.cluster_id for node_id, row in nodes.items()}
    homes = {
        record_key(member.source, member.id): node.id
        for cluster in page
        for node in cluster.nodes
        for member in node.members
    }
    entries = tx.records.read(homes)
    for key, node_id in homes.items():
        if key not in entries or entries[key].node != node_id:
            yield f"record {key.decode()} does not lead to its cluster"
    for cluster, first in zip(page, firsts, strict=True):
        if first not in places:
            yield f"cluster {cluster.id} holds a record that should not be stored"
        elif difference := _difference(engine, cluster, places[first].cluster):
            yield f"cluster {cluster.id} {difference}"
        if any(leads_to.get(node.id) != cluster.id for node in cluster.nodes):
            yield f"a node of cluster {cluster.id} does not lead to it"
    if engine.plan.ties:
        pairs = zip(page, firsts, strict=True)
        twins = {each.id: places[first].cluster.id for each, first in pairs if first in places}
        yield from tie_differences(engine.store, fresh.store, twins)


def _difference(engine: Engine, stored: StoredCluster, expected: StoredCluster) -> str | None:
    have, want = ([m.ref for m in members_of(each.nodes)] for each in (stored, expected))
    if have != want:
        odd = min(set(have) ^ set(want), default=have[0])
        return f"should {'not ' if odd in have else ''}hold {odd.source}:{odd.id}"
    golden = golden_of(engine.plan, replace(expected, id=stored.id))
    if stored.golden_digest != golden_digest(golden):
        return "has another golden record than its records give"
    if without_owners(stored.nodes) != without_owners(expected.nodes):
        return "holds other standardized values than its records give"
    if sorted(stored.links, key=_ends) != sorted(expected.links, key=_ends):
        return "has other links than its records give"
    return None


def _table_differences(stored: Store, expected: Store) -> Iterator[str]:
    tables: list[Table] = ["records", "nodes", "clusters", "overflows", "reviews", "lookups"]
    tables += ["ties", "unresolved"]
    for table in tables:
        if (have := stored.count(table)) != (want := expected.count(table)):
            yield f"the state has {have:,} {table} where {want:,} are due"
    for table in ("reviews", "lookups", "common"):
        for rows in stored.scan(table):
            due = expected.read(table, [key for key, _ in rows])
            yield from (
                f"a row of the table {table} differs"
                for r, d in zip(rows, due, strict=True)
                if r[1] != d
            )
    if stored.count("common") < expected.count("common"):
        yield "a common value is not listed as one"
    if not is_index_whole(stored):
        yield "the index of households and relations differs from its clusters' rows"
    if _block_checksum(stored) != _block_checksum(expected):
        yield "the blocks differ from those that the records give"


def _block_checksum(store: Store) -> int:
    """Of which node is under which key, whatever their order and their pages."""
    total = 0
    for rows in store.scan("blocks"):
        tx = Transaction(store)
        for key, row in rows:
            nodes = BLOCKS.decode(row)
            if not isinstance(nodes, list):
                pages = tx.block_pages.read([PageKey(key, number) for number in nodes.numbers])
                nodes = [node for page in pages.values() for _, node in page]
            total += sum(hash((key, node)) for node in nodes)
    return total
