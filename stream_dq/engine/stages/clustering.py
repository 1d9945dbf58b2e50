"""The clusters around a batch's changes: loaded as needed, dissolved and formed again.

A cluster is *touched* when its nodes, links or records changed. Re-forming the touched clusters
with their match-linked neighbours, and then the neighbours of whatever came out different, gives
the same result as clustering everything (see cluster/greedy.py for why). The nodes whose links
changed first get their rivals anew (see cluster/ambiguity.py). Their clusters are touched already,
and what they match is among those neighbours, so that loads nothing more.
"""

from collections.abc import Collection, Iterable, Sequence, Set
from functools import lru_cache, partial
from hashlib import blake2b
from itertools import product
from typing import NamedTuple

from msgspec.structs import replace

from stream_dq.cluster.ambiguity import RivalSearch
from stream_dq.cluster.graph import CERTAIN, Graph, Node, StoredCluster, StoredLink, probability
from stream_dq.cluster.greedy import Group, Grouping, Rules
from stream_dq.engine.commit.clusters import find_nodes
from stream_dq.engine.commit.meta import common_counts
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Pair, Plan
from stream_dq.engine.stages.common import compared_profiles
from stream_dq.engine.stages.node_ids import are_repeats
from stream_dq.engine.stages.placement import Placement
from stream_dq.match.matcher import Scores
from stream_dq.records import BIT
from stream_dq.store.base import pack

KNOWN_MEANS = 100_000


class Clustering(NamedTuple):
    grouping: Grouping
    graph: Graph
    """The loaded nodes and their links, as they are after the batch."""
    stored: dict[str, StoredCluster]
    """The loaded clusters, as they were before it."""
    homes: dict[bytes, str]
    """The stored cluster of each loaded node, dead ones included."""
    frontier: list[tuple[bytes, bytes, StoredLink]]
    """Each stored link that leaves a loaded cluster, after its near and its far end."""
    touched: set[str]

    def stored_as(self, group: Group) -> StoredCluster | None:
        """The stored cluster that has exactly these nodes."""
        homes = self.homes
        home = homes.get(group.nodes[0].id)
        if home is None or len(self.stored[home].nodes) != len(group.nodes):
            return None
        return self.stored[home] if all(homes.get(n.id) == home for n in group.nodes) else None


def recluster(
    plan: Plan,
    tx: Transaction,
    placement: Placement,
    links: Sequence[StoredLink],
    rescored: Set[bytes],
) -> Clustering:
    """The `rescored` nodes lose their stored links. Each of `links` adds its support to a pair."""
    around = _Neighbourhood(plan, tx)
    around.replace_nodes(placement, rescored)
    if rescored or common_counts(tx).by_field:
        around.mark([*placement.born, *rescored])
    around.add_support(links)
    around.load_neighbours()
    return around.regroup()


def cluster_new_nodes(
    plan: Plan, tx: Transaction, nodes: dict[bytes, Node], links: Sequence[StoredLink]
) -> Clustering:
    """Where no node is stored, and no value is common."""
    around = _Neighbourhood(plan, tx)
    around.add_nodes(nodes, links)
    return around.regroup()


class _Neighbourhood:
    def __init__(self, plan: Plan, tx: Transaction) -> None:
        self._plan, self._tx, self._graph = plan, tx, Graph()
        self._rules = _rules(plan, tx)
        self._grouping = Grouping(self._graph, self._rules)
        self.result = Clustering(self._grouping, self._graph, {}, {}, [], set())
        self._homes = self.result.homes
        self._decided: set[str] = set()
        self._changed: set[bytes] = set()
        """The nodes whose records or links changed."""

    def replace_nodes(self, placement: Placement, rescored: Set[bytes]) -> None:
        graph = self._graph
        self._add(self._tx.clusters.read(placement.edited).values())
        self.result.touched.update(placement.edited)
        graph.nodes.update(placement.nodes)
        self._changed.update(placement.nodes)
        graph.links.update({node: {} for node in placement.born})
        self._touch([*placement.merged_with, *rescored])
        unlinked = [*placement.dead, *rescored]
        self._load([other for node in placement.renamed for other in graph.links[node]])
        self._touch([other for node in unlinked for other in graph.links[node]])
        for node in unlinked:
            for other in graph.links[node]:
                del graph.links[other][node]
            graph.links[node] = {}
        for node in placement.dead:
            del graph.nodes[node], graph.links[node]

    def add_nodes(self, nodes: dict[bytes, Node], links: Sequence[StoredLink]) -> None:
        self._graph.nodes.update(nodes)
        self._changed.update(nodes)
        own = self._graph.links = {node: {} for node in nodes}
        for link in links:
            own[link.left][link.right] = own[link.right][link.left] = link

    def mark(self, node_ids: Sequence[bytes]) -> None:
        """Give nodes the values that the spec's constraints read, less any that are common."""
        nodes, profiles = self._graph.nodes, compared_profiles(self._plan, self._tx, node_ids)
        found = self._plan.matcher.marks_of([profiles[node_id] for node_id in node_ids])
        for node_id, marks in zip(node_ids, found, strict=True):
            if marks != nodes[node_id].marks:
                nodes[node_id] = replace(nodes[node_id], marks=marks)

    def add_support(self, changes: Sequence[StoredLink]) -> None:
        """A link depends on its two profiles alone, so a stored one changes only its support."""
        self._touch([end for link in changes for end in (link.left, link.right)])
        links = self._graph.links
        for link in changes:
            left, right = link.left, link.right
            if stored := links[left].get(right):
                link = replace(link, support=stored.support + link.support)
            if link.support > 0:
                links[left][right] = links[right][left] = link
            else:
                del links[left][right], links[right][left]

    def load_neighbours(self) -> None:
        self._load(
            [
                far
                for near, far, link in self.result.frontier
                if link.is_match and self._homes[near] in self.result.touched
            ]
        )

    def _find_rivals(self) -> None:
        nodes, names = self._graph.nodes, self._plan.matcher.weight_names
        changed = self._changed & nodes.keys()
        search = RivalSearch(self._graph, names, self._score, self._rules.conflict)
        found = search.rivalries(changed)
        for node_id in changed:
            if (rivalries := found.get(node_id, ())) != nodes[node_id].rivalries:
                nodes[node_id] = replace(nodes[node_id], rivalries=rivalries)

    def regroup(self) -> Clustering:
        # No cohesion asks for connected components, whatever they join.
        if self._plan.spec.match.cohesion:
            self._find_rivals()
        self._grouping.regroup(self._graph.nodes)
        while added := self._load(self._beyond_changed()):
            self._grouping.regroup(self._connected(added))
        return self.result

    def _score(self, pairs: list[Pair]) -> Scores:
        profiles = compared_profiles(self._plan, self._tx, set().union(*pairs))
        return self._plan.score(profiles, pairs, ignore_keys=True)

    def _touch(self, node_ids: Collection[bytes]) -> None:
        self._load(node_ids)
        self._changed.update(node_ids)
        self.result.touched.update([self._homes[n] for n in node_ids if n in self._homes])

    def _load(self, node_ids: Iterable[bytes]) -> list[bytes]:
        """Load the clusters of these nodes, and give the nodes that this added."""
        homes, nodes = self._homes, self._graph.nodes
        missing = {node: None for node in node_ids if node not in homes and node not in nodes}
        if not missing:
            return []
        return self._add(cluster for cluster, _ in find_nodes(self._tx, missing).values())

    def _add(self, clusters: Iterable[StoredCluster]) -> list[bytes]:
        added: list[bytes] = []
        for cluster in clusters:
            if cluster.id in self.result.stored:
                continue
            self.result.stored[cluster.id] = cluster
            self.result.frontier.extend(self._graph.add_cluster(cluster))
            own = {node.id: cluster.id for node in cluster.nodes}
            self._homes.update(own)
            added += own
            if any([node.members[0].tags for node in cluster.nodes]):  # noqa: C419
                self._decided.add(cluster.id)
        return added

    def _beyond_changed(self) -> list[bytes]:
        """Unloaded nodes that are linked to a touched cluster or to one that came out different."""
        changed: dict[Group, bool] = {}
        beyond = []
        for near, far, link in self.result.frontier:
            if far in self._homes:
                continue
            group, home = self._grouping.group_of[near], self._homes[near]
            # A keep-apart also closes the clerical pairs between its two clusters.
            if link.is_match or group.tags or home in self._decided:
                if group not in changed:
                    changed[group] = home in self.result.touched or not self.result.stored_as(group)
                if changed[group]:
                    beyond.append(far)
        return beyond

    def _connected(self, start: list[bytes]) -> dict[bytes, None]:
        """The loaded nodes that match links or shared groups join to `start`."""
        reached, waiting = dict.fromkeys(start), list(start)
        entered: set[Group] = set()
        while waiting:
            node_id = waiting.pop()
            near = [other for other, link in self._graph.links[node_id].items() if link.is_match]
            if (group := self._grouping.group_of.get(node_id)) and group not in entered:
                entered.add(group)
                near += [node.id for node in group.nodes]
            for other in near:
                if other not in reached and other in self._graph.nodes:
                    reached[other] = None
                    waiting.append(other)
        return reached


def _rules(plan: Plan, tx: Transaction) -> Rules:
    return Rules(
        plan.spec.match.cohesion,
        _leniency(plan),
        plan.spec.match.mode == "dependent",
        plan.duplicate_free,
        lru_cache(256)(plan.matcher.conflict),  # The nodes of one cluster have much the same marks.
        partial(_mean_probability, plan, tx, common_counts(tx).edition),
        partial(are_repeats, plan.repeating),
    )


def _leniency(plan: Plan) -> int:
    return round(max(-plan.spec.match.match_cutoff, 0) * BIT)


def _mean_probability(
    plan: Plan, tx: Transaction, edition: str, left: tuple[bytes, ...], right: tuple[bytes, ...]
) -> float:
    """The answer holds for as long as the same values are common, so it is kept across batches."""
    known, key = plan.known_means, blake2b(pack((edition, left, right)), digest_size=16).digest()
    if (mean := known.get(key)) is None:
        pairs = list(product(left, right))
        scores = plan.score(compared_profiles(plan, tx, left + right), pairs, ignore_keys=True)
        weights = scores.weight + _leniency(plan)
        mean = sum(map(probability, weights.tolist())) / (CERTAIN * len(pairs))
        if len(known) >= KNOWN_MEANS:
            known.clear()
        known[key] = mean
    return mean
