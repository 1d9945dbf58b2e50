"""The clusters around a batch's changes: loaded as needed, dissolved and formed again.

A cluster is *touched* when its nodes, links or records changed. Re-forming the touched clusters
with their match-linked neighbours, and then the neighbours of whatever came out different, gives
the same result as clustering everything (see cluster/greedy.py for why).
"""

from collections.abc import Iterable
from hashlib import blake2b
from itertools import product

from stream_dq.cluster.graph import CERTAIN, Cluster, Graph, Link, probability
from stream_dq.cluster.greedy import Group, Grouping, Rules
from stream_dq.engine.commit.rows import decode_cluster, decode_node
from stream_dq.engine.commit.transaction import TornReadError, Transaction
from stream_dq.engine.plan import Plan
from stream_dq.store.base import pack

KNOWN_MEANS = 100_000


class Neighbourhood:
    def __init__(self, plan: Plan, tx: Transaction) -> None:
        self.graph = Graph()
        self.clusters: dict[str, Cluster] = {}
        self.home: dict[bytes, str] = {}
        """The stored cluster of each loaded node, dead ones included."""
        self.frontier: list[tuple[bytes, bytes, Link]] = []
        """Each stored link that leaves a loaded cluster, after its near and its far end."""
        self.touched: set[str] = set()
        self._decided: set[str] = set()
        self._plan, self._tx = plan, tx

    def load(self, node_ids: Iterable[bytes]) -> list[bytes]:
        """Load the clusters of these stored nodes, and give the nodes that this added."""
        tx, nodes = self._tx, self.graph.nodes
        missing = [node for node in node_ids if node not in self.home and node not in nodes]
        tx.read_nodes(missing)
        added = self._load_clusters(tx.homes[node] for node in missing)
        if moved := [node for node in missing if node not in self.home]:
            # Another writer merged or split their clusters after their rows were read.
            rows = tx.read("nodes", moved, decode_node)
            added += self._load_clusters(home for home, _ in rows.values())
            if not self.home.keys() >= set(moved):
                raise TornReadError
        return added

    def touch(self, node_ids: Iterable[bytes]) -> None:
        self.touched.update([self.home[node] for node in node_ids if node in self.home])

    def recluster(self) -> Grouping:
        self.load(
            far
            for near, far, link in self.frontier
            if link.is_match and self.home[near] in self.touched
        )
        grouping = Grouping(self.graph, self._rules())
        grouping.regroup(self.graph.nodes)
        while added := self.load(self._beyond_changed(grouping)):
            grouping.regroup(self._connected(added, grouping))
        return grouping

    def stored_as(self, group: Group) -> Cluster | None:
        """The stored cluster that has exactly these nodes."""
        home = self.home.get(group.nodes[0].id)
        if home is None or len(self.clusters[home].nodes) != len(group.nodes):
            return None
        same = all(self.home.get(node.id) == home for node in group.nodes)
        return self.clusters[home] if same else None

    def _load_clusters(self, cluster_ids: Iterable[str]) -> list[bytes]:
        keys = dict.fromkeys(each.encode() for each in cluster_ids if each not in self.clusters)
        added: list[bytes] = []
        for key, cluster in self._tx.read("clusters", keys, decode_cluster).items():
            self.clusters[cluster.id] = cluster
            self.graph.add_cluster(cluster)
            own = {node.id: cluster.id for node in cluster.nodes}
            self.home.update(own)
            added += own
            tied = [key, *own]
            for link in cluster.links:
                near, far = (link.left, link.right) if link.left in own else (link.right, link.left)
                if far not in own:
                    self.frontier.append((near, far, link))
                    tied.append(far)
            self._tx.tie(tied)
            if any(node.members[0].tags for node in cluster.nodes):
                self._decided.add(cluster.id)
        return added

    def _beyond_changed(self, grouping: Grouping) -> list[bytes]:
        """Unloaded nodes that are linked to a touched cluster or to one that came out different."""
        changed: dict[Group, bool] = {}
        beyond = []
        for near, far, link in self.frontier:
            if far in self.home:
                continue
            group = grouping.group_of[near]
            # A keep-apart also closes the clerical pairs between its two clusters.
            if link.is_match or group.tags or self.home[near] in self._decided:
                if group not in changed:
                    changed[group] = self.home[near] in self.touched or not self.stored_as(group)
                if changed[group]:
                    beyond.append(far)
        return beyond

    def _connected(self, start: list[bytes], grouping: Grouping) -> dict[bytes, None]:
        """The loaded nodes that match links or shared groups join to `start`."""
        reached, waiting = dict.fromkeys(start), list(start)
        entered: set[Group] = set()
        while waiting:
            node_id = waiting.pop()
            near = [other for other, link in self.graph.links[node_id].items() if link.is_match]
            if (group := grouping.group_of.get(node_id)) and group not in entered:
                entered.add(group)
                near += [node.id for node in group.nodes]
            for other in near:
                if other not in reached and other in self.graph.nodes:
                    reached[other] = None
                    waiting.append(other)
        return reached

    def _rules(self) -> Rules:
        plan = self._plan
        return Rules(
            plan.spec.match.cohesion,
            plan.spec.match.mode == "dependent",
            plan.duplicate_free,
            plan.matcher.conflict,
            self._mean_probability,
        )

    def _mean_probability(self, left: tuple[bytes, ...], right: tuple[bytes, ...]) -> float:
        """A node id stands for one profile for good, so the answer can be kept across batches."""
        known, key = self._plan.known_means, blake2b(pack((left, right)), digest_size=16).digest()
        if (mean := known.get(key)) is None:
            self._tx.read_nodes(left + right)
            pairs = list(product(left, right))
            scores = self._plan.score(self._tx.profiles, pairs, ignore_keys=True)
            mean = sum(map(probability, scores.weight.tolist())) / (CERTAIN * len(pairs))
            if len(known) >= KNOWN_MEANS:
                known.clear()
            known[key] = mean
        return mean
