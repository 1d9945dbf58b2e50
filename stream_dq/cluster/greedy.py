"""Forms clusters by taking match links from the strongest to the weakest.

Invariant: a refusal reads only the link and its two groups. So the way a cluster forms depends on
its own nodes alone, which lets the engine re-cluster a neighbourhood and still get the result of
clustering everything. A node's rivalries (see ambiguity.py) keep to this: they are stored in the
node, and all that is asked of a rival is whether it is in one of the two groups.
"""

from collections.abc import Callable, Collection, Set
from itertools import repeat
from typing import Any, NamedTuple

from stream_dq.cluster.graph import (
    CERTAIN,
    Graph,
    Node,
    StoredLink,
    master_of,
    probability,
    strongest_first,
)
from stream_dq.cluster.roles import TOGETHER, kept_apart
from stream_dq.records import Tag

KEPT_APART = "kept apart by a steward"
SAME_SOURCE = "both clusters hold a record of a duplicate-free source"
LOW_COHESION = "too few of the two clusters' records resemble each other"
AMBIGUOUS = "one of the records fits two entities that cannot be the same"

FEW_PAIRS = 4
"""Groups with no more cross pairs than this are judged by their stored links alone."""
SAMPLE_SIZE = 8
SAMPLE_FLOOR = 0.25
"""Scored pairs show likeness that stored links miss, so they must clear a higher floor."""

_NOTHING: frozenset[Any] = frozenset()


class Rules(NamedTuple):
    cohesion: float
    leniency: int
    """What a lowered cutoff adds to each weight, so that cohesion does not undo it."""
    dependent: bool
    duplicate_free: Set[str]
    conflict: Callable[[Set[str], Set[str]], str | None]
    mean_probability: Callable[[tuple[bytes, ...], tuple[bytes, ...]], float]
    """Scores every cross pair of two samples of nodes."""
    are_repeats: Callable[[list[bytes]], bool] = lambda _: False
    """Whether nodes of one duplicate-free source may be joined all the same."""


class Group:
    """A cluster in the making."""

    __slots__ = ("marks", "nodes", "sample", "sources", "tags")

    def __init__(self, node: Node, duplicate_free: Set[str]) -> None:
        first = node.members[0]
        self.nodes = [node]
        self.sample: tuple[bytes, ...] = (node.id,)
        """The lowest of its nodes' ids."""
        self.marks = frozenset(node.marks)
        self.tags = frozenset(first.tags) if first.tags else _NOTHING
        self.sources = frozenset([first.source]) if first.source in duplicate_free else _NOTHING


class Grouping:
    """The group of each node so far, and why each refused link was refused."""

    def __init__(self, graph: Graph, rules: Rules) -> None:
        self.group_of: dict[bytes, Group] = {}
        self.refusals: dict[tuple[bytes, bytes], str] = {}
        self._graph = graph
        self._rules = rules
        self._rivalled: set[bytes] = set()
        """The nodes that have rivals."""

    def groups(self) -> list[Group]:
        return list(dict.fromkeys(self.group_of.values()))

    def regroup(self, node_ids: Collection[bytes]) -> None:
        """Dissolve these nodes' groups, all of whose nodes they must be, and form them again."""
        graph, group_of, duplicate_free = self._graph, self.group_of, self._rules.duplicate_free
        nodes = list(map(graph.nodes.__getitem__, node_ids))
        group_of.update(zip(node_ids, map(Group, nodes, repeat(duplicate_free)), strict=True))
        self._rivalled.update([node.id for node in nodes if node.rivalries])
        self._join_merged([node for node in nodes if node.members[0].tags])
        links = [
            link
            for node_id in node_ids
            for other, link in graph.links[node_id].items()
            if node_id < other and link.is_match and other in node_ids
        ]
        if self.refusals:
            for link in links:
                self.refusals.pop((link.left, link.right), None)
        if self._rules.dependent:
            self._follow_pass_by_pass(links, node_ids)
        else:
            self._follow(links)

    def _join_merged(self, tagged: list[Node]) -> None:
        """Those that a steward has merged are one before any link is followed."""
        firsts: dict[Tag, bytes] = {}
        for node in tagged:
            for tag in node.members[0].tags:
                if tag.role == TOGETHER:
                    first = firsts.setdefault(tag, node.id)
                    self._merge(self.group_of[first], self.group_of[node.id])

    def _follow_pass_by_pass(self, links: list[StoredLink], node_ids: Collection[bytes]) -> None:
        for index in sorted({link.pass_index for link in links}):
            current = [link for link in links if link.pass_index == index]
            if index > 0:
                groups = {self.group_of[node_id] for node_id in node_ids}
                masters = {master_of(group.nodes).id for group in groups}
                current = [link for link in current if {link.left, link.right} <= masters]
            self._follow(current)

    def _follow(self, links: list[StoredLink]) -> None:
        group_of = self.group_of
        refused: dict[tuple[Group, int, Group, int], str] = {}
        links = strongest_first(links)
        if rivalled := self._rivalled:
            # A node with rivals waits until the other links have shown which are one after all.
            links.sort(key=lambda link: link.left in rivalled or link.right in rivalled)
        for link in links:
            left, right = group_of[link.left], group_of[link.right]
            if left is right:
                continue
            if (link.left in rivalled and self._takes_a_side(link.left, right)) or (
                link.right in rivalled and self._takes_a_side(link.right, left)
            ):
                self.refusals[link.left, link.right] = AMBIGUOUS
                continue
            # Groups only grow, so their sizes tell whether an earlier refusal still stands.
            meeting = (left, len(left.nodes), right, len(right.nodes))
            if reason := refused.get(meeting) or self._refusal(link, left, right):
                refused[meeting] = self.refusals[link.left, link.right] = reason
            else:
                self._merge(left, right)

    def _takes_a_side(self, node_id: bytes, group: Group) -> bool:
        """Whether the group holds one of two rivals for the node, with no better claim to it."""
        for rivalry in self._graph.nodes[node_id].rivalries:
            first, second = self.group_of.get(rivalry.first), self.group_of.get(rivalry.second)
            if (first is group) == (second is group):
                continue
            # Even the far better fit is refused if a steward has put the node with the other.
            if second is group or not rivalry.is_decided or second is self.group_of[node_id]:
                return True
        return False

    def _refusal(self, link: StoredLink, left: Group, right: Group) -> str | None:
        if left.tags and right.tags and kept_apart(left.tags, right.tags) is not None:
            return KEPT_APART
        if (
            left.marks
            and right.marks
            and (conflict := self._rules.conflict(left.marks, right.marks))
        ):
            return conflict
        for source in left.sources & right.sources:
            own = [node.id for node in left.nodes + right.nodes if node.members[0].source == source]
            if not self._rules.are_repeats(own):
                return SAME_SOURCE
        return None if self._cohere(link, left, right) else LOW_COHESION

    def _cohere(self, link: StoredLink, left: Group, right: Group) -> bool:
        floor, leniency = self._rules.cohesion, self._rules.leniency
        needed = round(floor * CERTAIN) * len(left.nodes) * len(right.nodes)
        if probability(link.weight + leniency) >= needed:
            return True
        small, large = (left, right) if len(left.nodes) < len(right.nodes) else (right, left)
        if self._links_add_up(small, large, needed):
            return True
        # Most pairs of a large entity share no block, so missing links say little about it.
        if len(small.nodes) * len(large.nodes) <= FEW_PAIRS:
            return False
        samples = sorted((small.sample, large.sample))
        return self._rules.mean_probability(*samples) >= max(floor, SAMPLE_FLOOR)

    def _links_add_up(self, small: Group, large: Group, needed: int) -> bool:
        """Whether the chances of the stored links between the two groups reach what is needed."""
        own_links = [self._graph.links[node.id] for node in small.nodes]
        if sum(map(len, own_links)) * CERTAIN < needed:  # As is usual in a very large entity.
            return False
        group_of, leniency, total = self.group_of.get, self._rules.leniency, 0
        for links in own_links:
            for other, link in links.items():
                if group_of(other) is large:
                    total += probability(link.weight + leniency)
        return total >= needed

    def _merge(self, left: Group, right: Group) -> None:
        if left is right:
            return
        small, large = (left, right) if len(left.nodes) < len(right.nodes) else (right, left)
        large.nodes += small.nodes
        if len(large.sample) < SAMPLE_SIZE or small.sample[0] < large.sample[-1]:
            large.sample = tuple(sorted(large.sample + small.sample)[:SAMPLE_SIZE])
        for node in small.nodes:
            self.group_of[node.id] = large
        if not small.marks <= large.marks:
            large.marks |= small.marks
        if small.tags or small.sources:
            large.tags |= small.tags
            large.sources |= small.sources
