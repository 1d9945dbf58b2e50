"""The tables that reference matching adds to a result."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from stream_dq.cluster.graph import StoredCluster, StoredLink
from stream_dq.engine.commit.clusters import find_nodes
from stream_dq.engine.commit.rows import Lookup, ReferenceHit
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.files.schema import Column, Row, Type
from stream_dq.records import BIT, Ref
from stream_dq.runs.results import Page, Result

_PAIR = (
    Column("data_source"),
    Column("data_id", Type.RECORD_ID),
    Column("reference_source"),
    Column("reference_id", Type.RECORD_ID),
    Column("pass"),
    Column("weight", Type.FLOAT),
)
_RECORD = (Column("source"), Column("id", Type.RECORD_ID))

Placed = tuple[str, Row]
"""A table's name and a row for it."""


def _result(name: str, columns: Sequence[Column]) -> Result:
    return Result(
        name,
        columns,
        of_page=lambda page: page.once(_rows_by_table)[name],
        when=lambda spec: spec.reference,
    )


REFERENCE_RESULTS = [
    _result("matches", _PAIR),
    _result("data_duplicates", _PAIR),
    _result("reference_duplicates", _PAIR),
    _result("data_residuals", _RECORD),
    _result("reference_residuals", _RECORD),
]


def _rows_by_table(page: Page) -> dict[str, list[Row]]:
    plan = page.plan
    assert plan.spec.reference
    rows_of = _many_to_one if plan.lookup else _one_to_one
    tables = defaultdict(list)
    for name, row in rows_of(plan, plan.spec.reference.source, page.tx, page.clusters):
        tables[name].append(row)
    return tables


def _many_to_one(
    plan: Plan, source: str, tx: Transaction, page: list[StoredCluster]
) -> Iterator[Placed]:
    records = {node.id: node.members[0].ref for cluster in page for node in cluster.nodes}
    lookups = tx.lookups.read(records)
    for node_id, record in records.items():
        lookup = lookups.get(node_id, Lookup())
        if not lookup.hits and not lookup.uses:
            yield _residual(source, record)
        for hit in lookup.hits:
            if hit.role != "clerical":
                name = "matches" if hit.role == "match" else "reference_duplicates"
                yield name, _pair(plan, hit.data, hit.reference, hit)


def _one_to_one(
    plan: Plan, source: str, tx: Transaction, page: list[StoredCluster]
) -> Iterator[Placed]:
    """A duplicate matches a record on the other side that a stronger match took."""
    ends = {end for cluster in page for link in cluster.links for end in (link.left, link.right)}
    records = {end: node.members[0].ref for end, (_, node) in find_nodes(tx, ends).items()}
    for cluster in page:
        partner = next((n for n in cluster.nodes if n.members[0].source == source), None)
        if partner and len(cluster.nodes) > 1:
            links = {frozenset((link.left, link.right)): link for link in cluster.links}
            for node in cluster.nodes:
                if node is not partner:
                    link = links.get(frozenset((node.id, partner.id)))
                    yield "matches", _pair(plan, node.members[0].ref, partner.members[0].ref, link)
            continue
        for node in cluster.nodes:
            own = node.members[0].ref
            across = [
                (link, records[other])
                for link in cluster.links
                for end, other in ((link.left, link.right), (link.right, link.left))
                if end == node.id and source in (own.source, records[other].source)
            ]
            if not across:
                yield _residual(source, own)
            elif taken := [each for each in across if each[0].is_match]:
                best, rival = max(taken, key=lambda each: (each[0].weight, each[1]))
                if partner:
                    yield "reference_duplicates", _pair(plan, rival, own, best)
                else:
                    yield "data_duplicates", _pair(plan, own, rival, best)


def _pair(
    plan: Plan, data: Ref, reference: Ref, scored: StoredLink | ReferenceHit | None
) -> list[object]:
    score = [plan.pass_names[scored.pass_index], scored.weight / BIT] if scored else [None, None]
    return [data.source, data.id, reference.source, reference.id, *score]


def _residual(reference_source: str, record: Ref) -> Placed:
    side = "reference" if record.source == reference_source else "data"
    return f"{side}_residuals", [record.source, record.id]
