"""What a state can teach a model: stewards' answers, and a sample of the pairs that it compares."""

from collections.abc import Mapping
from functools import partial
from itertools import chain
from typing import Generic, NamedTuple, TypeVar

from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.finding import (
    FoundRecord,
    decision_log,
    find_records,
    read_consistently,
)
from stream_dq.engine.queries.sampling import sampled_pages
from stream_dq.engine.stages.blocks import candidates_of, probes_of
from stream_dq.engine.stages.common import compared_profiles
from stream_dq.engine.stages.node_ids import source_hash, source_hash_of
from stream_dq.records import Change, Profile, Ref
from stream_dq.store.base import Store

Form = TypeVar("Form")

PAIRS_PER_DECISION = 10
"""So that one large merge does not outweigh many reviews."""
CLUSTERS_SAMPLED = 25_000
NODES_PER_CLUSTER = 5
ENOUGH_CANDIDATES = 200_000
_READ_AT_ONCE = 100


class Answer(NamedTuple, Generic[Form]):
    """What a steward said of two records, and how the question had come up."""

    left: Form
    right: Form
    same: bool
    question: str = ""
    surroundings: float = 0.0


def labelled_pairs(plan: Plan, tx: Transaction) -> list[Answer[Change]]:
    """As the records were received, for a spec that may read them in another way."""
    answers, places = _answers(tx)
    return _in_form(answers, {ref: plan.columns.change_of(at.member) for ref, at in places.items()})


def labelled_profiles(plan: Plan, tx: Transaction) -> list[Answer[Profile]]:
    """As the state compares them."""
    answers, places = _answers(tx)
    compared = compared_profiles(plan, tx, [place.node.id for place in places.values()])
    return _in_form(answers, {ref: compared[place.node.id] for ref, place in places.items()})


def sampled_candidates(plan: Plan, store: Store) -> list[tuple[Profile, Profile]]:
    """Those of some clusters' nodes. They are read in small runs, so that workers can go on."""
    clusters = chain.from_iterable(sampled_pages(store, store.count("clusters"), CLUSTERS_SAMPLED))
    # Node ids are hashes, so any first few of them are a fair sample.
    nodes = sorted(node.id for each in clusters for node in each.nodes[:NODES_PER_CLUSTER])
    pairs: list[tuple[Profile, Profile]] = []
    for at in range(0, len(nodes), _READ_AT_ONCE):
        run = nodes[at : at + _READ_AT_ONCE]
        pairs += read_consistently(store, partial(_candidate_profiles, plan, run))
        if len(pairs) > ENOUGH_CANDIDATES:
            break
    return pairs


def _candidate_profiles(
    plan: Plan, node_ids: list[bytes], tx: Transaction
) -> list[tuple[Profile, Profile]]:
    nodes = list(tx.nodes.read(node_ids))
    exclusive = {source_hash(source) for source in plan.duplicate_free}
    pairs = [
        (node, other)
        for node, met in zip(nodes, candidates_of(tx, probes_of(plan, tx, nodes)), strict=True)
        for other in met
        if other != node and not {source_hash_of(node)} & {source_hash_of(other)} & exclusive
    ]
    pairs = pairs[:: len(pairs) // ENOUGH_CANDIDATES + 1]
    profiles = compared_profiles(plan, tx, {end for pair in pairs for end in pair})
    return [(profiles[left], profiles[right]) for left, right in pairs]


def _answers(tx: Transaction) -> tuple[list[Answer[Ref]], dict[Ref, FoundRecord]]:
    answers = [
        Answer(e.records[0], other, e.kind in ("merge", "accept"), e.question, e.surroundings)
        for e in decision_log(tx)
        if not e.undone_when
        for other in e.records[1 : PAIRS_PER_DECISION + 1]
    ]
    return answers, find_records(tx, {ref for each in answers for ref in each[:2]})


def _in_form(answers: list[Answer[Ref]], forms: Mapping[Ref, Form]) -> list[Answer[Form]]:
    """Those whose records are both live."""
    live = [each for each in answers if each.left in forms and each.right in forms]
    return [Answer(forms[each.left], forms[each.right], *each[2:]) for each in live]
