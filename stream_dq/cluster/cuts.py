"""The ways in which a cluster could come apart.

Clustering takes links from the strongest to the weakest, and those that it took form a tree. To
cut one of them parts the cluster in two.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

from stream_dq.cluster.graph import StoredCluster, StoredLink, strongest_first
from stream_dq.cluster.roles import TOGETHER
from stream_dq.records import Tag

_Tree = dict[bytes, dict[bytes, StoredLink | None]]
"""Each node's neighbours. None stands for a steward's merge, which is not to be cut."""


def cuts_of(
    cluster: StoredCluster, chance: Callable[[StoredLink], float]
) -> Iterator[tuple[StoredLink, set[bytes]]]:
    """Each link of the tree with the nodes on one side of it, the most pairs in doubt first."""
    if len(cluster.nodes) < 2:
        return
    tree, root = _tree(cluster), cluster.nodes[0].id
    parents = _walk(tree, root, root)
    sizes = {node.id: node.size for node in cluster.nodes}
    for node in list(parents)[:0:-1]:
        sizes[parents[node]] += sizes[node]
    cuts = [
        ((1 - chance(link)) * sizes[node] * (sizes[root] - sizes[node]), node, link)
        for node, parent in parents.items()
        if (link := tree[node].get(parent))
    ]
    for _, node, link in sorted(cuts, key=lambda cut: (-cut[0], cut[1])):
        yield link, set(_walk(tree, node, parents[node]))


def side_of(cluster: StoredCluster, node: bytes, other: bytes) -> set[bytes]:
    """The nodes that stay with `node` if its link to `other` is cut."""
    return set(_walk(_tree(cluster), node, other))


def is_cut(cluster: StoredCluster, node: bytes, other: bytes) -> bool:
    """Whether a link of the tree joins the two."""
    return _tree(cluster)[node].get(other) is not None


def _tree(cluster: StoredCluster) -> _Tree:
    tree: _Tree = defaultdict(dict)
    groups = {node.id: [node.id] for node in cluster.nodes}

    def join(left: bytes, right: bytes, link: StoredLink | None) -> None:
        small, large = sorted((groups[left], groups[right]), key=len)
        if small is not large:
            large += small
            groups.update(dict.fromkeys(small, large))
            tree[left][right] = tree[right][left] = link

    merges: dict[Tag, bytes] = {}
    for node in cluster.nodes:
        for tag in node.members[0].tags:
            if tag.role == TOGETHER:
                join(merges.setdefault(tag, node.id), node.id, None)
    for link in strongest_first(cluster.links):
        if link.is_match and link.left in groups and link.right in groups:
            join(link.left, link.right, link)
    return tree


def _walk(tree: _Tree, start: bytes, behind: bytes) -> dict[bytes, bytes]:
    """Each node that is reached without passing `behind`, with its parent, parents first."""
    parents, order = {start: behind}, [start]
    for node in order:
        for other in tree[node]:
            if other != behind and other not in parents:
                parents[other] = node
                order.append(other)
    return parents
