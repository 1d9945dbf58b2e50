"""The outputs of reference matching, beside `clerical.csv`."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from stream_dq.cluster.graph import StoredCluster, StoredLink
from stream_dq.engine.commit.clusters import find_nodes
from stream_dq.engine.commit.rows import Lookup, ReferenceHit
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.finding import scan_clusters
from stream_dq.files.writing import open_csv
from stream_dq.records import BIT, Ref
from stream_dq.spec.matching import Reference

_PAIR = ["data_source", "data_id", "reference_source", "reference_id", "pass", "weight"]
_HEADERS = {
    "matches": _PAIR,
    "data_duplicates": _PAIR,
    "reference_duplicates": _PAIR,
    "data_residuals": ["source", "id"],
    "reference_residuals": ["source", "id"],
}
REFERENCE_FILES = [f"{name}.csv" for name in _HEADERS]

Output = tuple[str, list[object]]
"""A file's name and a row for it."""


def export_reference_outputs(engine: Engine, reference: Reference, folder: Path) -> None:
    outputs_of = _many_to_one if engine.plan.lookup else _one_to_one
    with ExitStack() as stack:
        files = {
            name: stack.enter_context(open_csv(folder / f"{name}.csv", header))
            for name, header in _HEADERS.items()
        }
        for page in scan_clusters(engine.store):
            for name, row in outputs_of(
                engine.plan, reference.source, Transaction(engine.store), page
            ):
                files[name].write_rows([row])


def _many_to_one(
    plan: Plan, source: str, tx: Transaction, page: list[StoredCluster]
) -> Iterator[Output]:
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
) -> Iterator[Output]:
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
    score = [plan.pass_names[scored.pass_index], scored.weight / BIT] if scored else ["", ""]
    return [data.source, data.id, reference.source, reference.id, *score]


def _residual(reference_source: str, record: Ref) -> Output:
    side = "reference" if record.source == reference_source else "data"
    return f"{side}_residuals", [record.source, record.id]
