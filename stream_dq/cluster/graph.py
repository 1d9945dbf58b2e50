"""Nodes, the links between them, and the clusters that hold both."""

from collections.abc import Iterable
from functools import lru_cache
from operator import attrgetter

from msgspec import Struct

from stream_dq.records import BIT, StoredRecord

CERTAIN = 1_000_000
"""Probabilities are counted in millionths, so that their sums are exact in any order."""


class Owner(Struct, array_like=True, gc=False, frozen=True, order=True):
    """The id that a record counts for when its cluster splits. See lineage.py."""

    id: str = ""
    """In a stored node, the cluster's live id is left empty."""
    is_guest: bool = False


LIVE_ID = Owner()


class Rivalry(Struct, array_like=True, gc=False, frozen=True):
    """Two nodes that a third matches, and that cannot be one entity. See ambiguity.py."""

    first: bytes
    second: bytes
    is_decided: bool
    """Whether the third fits `first` far better."""


class Node(Struct, array_like=True, gc=False):
    """Records of one source with one profile, sorted by id, and how it scores against itself."""

    id: bytes
    members: list[StoredRecord]
    weight: int
    pass_index: int
    weights: bytes
    marks: tuple[str, ...] = ()
    """Its values that the spec's constraints read."""
    owner: Owner | None = None
    """Of its records. None stands for `LIVE_ID`, as is usual."""
    other_owners: dict[str, Owner] = {}
    """The same for any record that differs from the rest, by its id."""
    pages: list[tuple[str, int]] = []
    """The first id and the number of each page of records. With pages, `members` are examples."""
    rivalries: tuple[Rivalry, ...] = ()
    """Among the nodes that it matches."""

    @property
    def size(self) -> int:
        return sum([each.copies for each in self.members]) if self.pages else len(self.members)


node_id = attrgetter("id")


class StoredLink(Struct, array_like=True, gc=False, frozen=True):
    """A pair of nodes at or above the clerical cutoff. `left` is the lower id."""

    left: bytes
    right: bytes
    is_match: bool
    weight: int
    pass_index: int
    weights: bytes
    """Each comparison's share, as little-endian 16-bit integers."""
    support: int
    """How many blocks make the two candidates. The link goes when none does."""


def strongest_first(links: Iterable[StoredLink]) -> list[StoredLink]:
    """The order in which clustering takes them. Ties go by their ends' ids, which are hashes."""
    ordered = sorted(links, key=attrgetter("left", "right"))
    ordered.sort(key=attrgetter("weight"), reverse=True)
    return ordered


class Step(Struct, array_like=True, gc=False, frozen=True, omit_defaults=True):
    """One moment in a cluster's history, with its size afterwards and the clusters involved."""

    when: int
    kind: str
    size: int
    others: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    """The golden columns whose values changed. A first version and a rebuild name none."""
    record: int = 0
    """The hash of the record that caused it, if one did."""
    further_records: int = 0
    """How many more came to the cluster in the same batch."""
    decision: int = 0
    is_undo: bool = False


class Retirement(Struct, array_like=True, gc=False, frozen=True):
    """A cluster's age and version when its id was retired. They go on if the id returns."""

    born: int
    version: int


class StoredCluster(Struct, array_like=True, gc=False, omit_defaults=True):
    """A cluster as stored. A link between two clusters is kept in both."""

    id: str
    born: int
    version: int
    golden_digest: int
    nodes: list[Node]
    links: list[StoredLink]
    history: list[Step]
    former: dict[str, str] = {}
    """The retired ids that still own some of its records, each with the id that it merged into."""
    last_edit: int = 0
    """The hash of the latest record to change since the last step, which no golden value did."""
    retirements: dict[str, Retirement] = {}
    """Of its former ids, and of its live id if that has returned. Release 0.2.0 kept none."""
    value_hashes: bytes = b""
    """Four bytes for each golden column, in order, so that history can name those that change.
    Empty for a cluster of one node."""
    page_names: tuple[bytes, ...] = ()
    """Those of the pages that it was read from, if it has many nodes (see cluster_pages.py)."""

    @property
    def age(self) -> tuple[int, int]:
        """Sorts the oldest first."""
        return self.born, self.number

    @property
    def number(self) -> int:
        return id_number(self.id)

    @property
    def size(self) -> int:
        return sum([node.size if node.pages else len(node.members) for node in self.nodes])

    @property
    def has_record_pages(self) -> bool:
        return any(node.pages for node in self.nodes)


def id_number(cluster_id: str) -> int:
    return int(cluster_id.removeprefix("c"))


class Graph:
    """Some nodes, each with all of its links, by the id at the other end."""

    def __init__(self) -> None:
        self.nodes: dict[bytes, Node] = {}
        self.links: dict[bytes, dict[bytes, StoredLink]] = {}

    def add_cluster(self, cluster: StoredCluster) -> list[tuple[bytes, bytes, StoredLink]]:
        """Give each link that leaves the cluster, after its near and its far end."""
        links: dict[bytes, dict[bytes, StoredLink]] = {}
        for node in cluster.nodes:
            self.nodes[node.id] = node
            links[node.id] = {}
        leaving = []
        for link in cluster.links:
            near, far = link.left, link.right
            if near not in links:
                near, far = far, near
            links[near][far] = link
            if far in links:
                links[far][near] = link
            else:
                leaving.append((near, far, link))
        self.links.update(links)
        return leaving


def master_of(nodes: list[Node]) -> Node:
    """The node that matches itself best. Its first record is the cluster's master."""
    master = nodes[0]
    for node in nodes:
        if node.weight > master.weight or (node.weight == master.weight and node.id < master.id):
            master = node
    return master


_source_and_id = attrgetter("source", "id")


def members_of(nodes: list[Node]) -> list[StoredRecord]:
    """The nodes' records in canonical order."""
    if len(nodes) == 1:
        return nodes[0].members
    members: list[StoredRecord] = []
    for node in nodes:
        members += node.members
    members.sort(key=_source_and_id)
    return members


@lru_cache(maxsize=1 << 14)
def probability(weight: int) -> int:
    if weight > 30 * BIT:
        return CERTAIN
    return round(CERTAIN / (1 + 2 ** (-max(weight, -30 * BIT) / BIT)))
