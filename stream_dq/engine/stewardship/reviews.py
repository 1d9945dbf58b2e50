"""The review queue: links whose ends are in different clusters, and that no steward has settled."""

from collections.abc import Iterable

from msgspec.structs import replace

from stream_dq.cluster.graph import Graph, StoredLink
from stream_dq.cluster.greedy import Grouping
from stream_dq.cluster.roles import kept_apart
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Pair, Plan
from stream_dq.engine.stages.clustering import Clustering
from stream_dq.events import ClericalEvent, Event, encode, pair_key
from stream_dq.records import BIT

BETWEEN_CUTOFFS = "the weight is between the clerical and the match cutoff"
HIT = "the record may be this entry of the watch list"
HIT_AGAIN = "a steward cleared this hit, but its evidence has grown since"
UNDECIDED = (BETWEEN_CUTOFFS, HIT, HIT_AGAIN)
"""The reasons of the reviews that no refusal opened."""


def update_reviews(
    plan: Plan, tx: Transaction, clustering: Clustering, crossing: Iterable[StoredLink]
) -> None:
    """A link with an end outside the neighbourhood cannot have changed its standing."""
    graph, grouping = clustering.graph, clustering.grouping
    known = clustering.homes.keys() | graph.nodes.keys()
    links = [*crossing, *(link for _, _, link in clustering.frontier)]
    pairs = {(e.left, e.right): None for e in links if e.left in known and e.right in known}
    stored = tx.reviews.read(pairs)
    changes = ReviewChanges(tx)
    for pair in pairs:
        changes.change(pair, stored.get(pair), _review(plan, graph, grouping, pair))
    changes.finish()


class ReviewChanges:
    """Writes the queue's rows, with at most one event for each pair of records."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._closed: dict[bytes | None, tuple[bytes, list[Event]]] = {}
        self._opened: dict[bytes | None, tuple[bytes, list[Event]]] = {}
        self._were_open: set[Event] = set()

    def change(self, pair: Pair, before: ClericalEvent | None, after: ClericalEvent | None) -> None:
        if before == after:
            return
        self._tx.reviews.write((min(pair), max(pair)), after)
        if before:
            event = clerical_event(replace(before, status="closed"))
            self._closed[event[1]] = (pair[0], [event])
            self._were_open.add(clerical_event(before))
        if after:
            event = clerical_event(after)
            self._opened[event[1]] = (pair[0], [event])

    def finish(self) -> None:
        # Where the same two records close and open again, under new nodes, the pair stays open.
        for about, events in (self._closed | self._opened).values():
            if events[0] not in self._were_open:
                self._tx.emit(about, events)


def clerical_event(review: ClericalEvent) -> Event:
    return "clerical", pair_key(review.left, review.right), encode(review)


def _review(plan: Plan, graph: Graph, grouping: Grouping, pair: Pair) -> ClericalEvent | None:
    link = graph.links.get(pair[0], {}).get(pair[1])
    if link is None:
        return None
    left, right = grouping.group_of[link.left], grouping.group_of[link.right]
    if left is right or (left.tags and kept_apart(left.tags, right.tags) is not None):
        return None
    # In dependent mode, a match link that joins no two masters is passed over, not refused.
    reason = grouping.refusals.get(pair) if link.is_match else BETWEEN_CUTOFFS
    if reason is None:
        return None
    first, second = sorted(graph.nodes[node_id].members[0].ref for node_id in pair)
    pass_name = plan.pass_names[link.pass_index]
    weights = plan.named_weights(link.weights)
    return ClericalEvent(first, second, "open", reason, pass_name, link.weight / BIT, weights)
