"""What an engine made of the records, read back from its state."""

from collections import Counter
from collections.abc import Iterable

from stream_dq.cluster.graph import Node, StoredCluster, members_of
from stream_dq.engine.commit.rows import REVIEWS
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import Engine
from stream_dq.engine.queries.answers import inner_links
from stream_dq.engine.queries.finding import scan_clusters
from stream_dq.engine.reference.lookups import counterpart
from stream_dq.engine.stewardship.reviews import UNDECIDED
from stream_dq.records import StoredRecord, readable
from stream_dq.reports.tune.report import ExampleRecord


class Result:
    """Counts are by pass index, and equal the rows of the files that `dedupe` writes."""

    def __init__(self, engine: Engine) -> None:
        self.plan, self.tx = engine.plan, Transaction(engine.store)
        clusters = [cluster for page in scan_clusters(engine.store) for cluster in page]
        nodes = {node.id: node for cluster in clusters for node in cluster.nodes}
        self.nodes = dict(sorted(nodes.items()))
        self.records = sum(cluster.size for cluster in clusters)
        self.matches = Counter[int]()
        self._first_linked: dict[bytes, int] = {}
        self.groups = self._read_lookups() if self.plan.lookup else self._read_clusters(clusters)
        """The clusters or, in a look-up, each reference record with those that it serves best."""
        reviews = [REVIEWS.decode(row) for rows in engine.store.scan("reviews") for _, row in rows]
        self.clerical = Counter(self.plan.pass_names.index(each.pass_name) for each in reviews)
        self.refused = sum(each.reason not in UNDECIDED for each in reviews)

    def residuals_after(self, pass_index: int) -> int:
        linked = (node for node, first in self._first_linked.items() if first <= pass_index)
        return self.records - sum(len(self.nodes[node].members) for node in linked)

    def side(self, node: Node) -> str | None:
        """Two nodes of one side are never compared."""
        source = node.members[0].source
        if self.plan.lookup:
            return "reference" if source == self.plan.lookup.source else "data"
        return source if source in self.plan.duplicate_free else None

    def record(self, member: StoredRecord) -> ExampleRecord:
        values = dict(zip(self.plan.column_names, map(readable, member.values), strict=True))
        return ExampleRecord(member.source, member.id, values)

    def _read_clusters(self, clusters: list[StoredCluster]) -> list[list[StoredRecord]]:
        for cluster in clusters:
            for _, _, link in inner_links(cluster):
                if isinstance(link, Node):
                    self._link([link.id], link.pass_index, matched=True)
                elif link.is_match:
                    self._link([link.left, link.right], link.pass_index, matched=True)
            # In reference matching, a duplicate or a clerical record is no residual.
            for link in cluster.links if self.plan.spec.reference else ():
                self._link([link.left, link.right], link.pass_index, matched=False)
        return [members_of(cluster.nodes) for cluster in clusters]

    def _read_lookups(self) -> list[list[StoredRecord]]:
        groups = {node.id: list(node.members) for node in self.nodes.values()}
        for node, lookup in self.tx.lookups.read(self.nodes).items():
            for hit in lookup.hits:
                matched = hit.role != "clerical"
                self._link([node, hit.node] if matched else [node], hit.pass_index, matched)
            if best := counterpart(self.plan, lookup):
                groups[best.node] += groups.pop(node)
        return list(groups.values())

    def _link(self, nodes: Iterable[bytes], pass_index: int, matched: bool) -> None:
        self.matches[pass_index] += matched
        for node in nodes:
            self._first_linked[node] = min(self._first_linked.get(node, pass_index), pass_index)
