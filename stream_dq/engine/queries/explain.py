"""Why two records are in one cluster, or why they are not.

Stewards read the summary, so it has plain words. Weights, passes and keys are in the other fields.
"""

from collections import deque

from msgspec.structs import replace

from stream_dq.cluster.graph import StoredCluster, members_of
from stream_dq.cluster.greedy import AMBIGUOUS
from stream_dq.cluster.roles import TOGETHER, kept_apart
from stream_dq.engine import views
from stream_dq.engine.commit.clusters import find_nodes
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import VERDICTS, Plan
from stream_dq.engine.queries.answers import inner_links, link_view, record_view
from stream_dq.engine.queries.finding import FoundRecord, require_records
from stream_dq.engine.stages.common import compared_profiles
from stream_dq.engine.stages.node_ids import are_repeats
from stream_dq.engine.stages.outcomes import STEWARD
from stream_dq.engine.stewardship.reviews import BETWEEN_CUTOFFS
from stream_dq.records import BIT, Ref, Tag

_DOUBTFUL = (
    "They are alike, but not enough to be joined without a steward, so they wait for review."
)


def explain(plan: Plan, tx: Transaction, left: Ref, right: Ref) -> views.Explanation:
    one, other = require_records(tx, [left, right])
    nodes = one.node.id, other.node.id
    profiles = list(map(tx.profiles(nodes).__getitem__, nodes))
    keys, other_keys = map(plan.matcher.describe_keys, profiles)
    common = list(tx.common.read([k for p in profiles for k in plan.watched.values(p)]).values())
    shared = [text for key, text in keys.items() if key in other_keys]
    compared = _compare(plan, tx, one, other, ignore_keys=not shared)
    together = one.cluster.id == other.cluster.id
    chain = _chain(plan, one.cluster, left, right) if together else []
    reason, summary = (
        _why_together(one.cluster, chain)
        if together
        else _why_apart(plan, tx, one, other, compared, shared)
    )
    if common and chain and one.node.id == other.node.id and compared.verdict != "match":
        summary = (
            f"They are both in cluster {one.cluster.id}, because they are of one source and "
            "equal in all that is compared."
        )
    if common:
        named = " and ".join(f'the {each.field} "{each.value}"' for each in common)
        summary += f" So many different entities hold {named} that it is no evidence."
    known = {
        member.ref: (place.cluster.id, member)
        for place in (one, other)
        for member in members_of(place.cluster.nodes)
    }
    refs = dict.fromkeys([left, *(link.right for link in chain), right])
    records = [record_view(plan, *known[ref]) for ref in refs]
    return views.Explanation(together, reason, summary, compared, chain, shared, records, common)


def _compare(
    plan: Plan, tx: Transaction, one: FoundRecord, other: FoundRecord, ignore_keys: bool
) -> views.Link:
    pair = one.node.id, other.node.id
    scores = plan.score(compared_profiles(plan, tx, pair), [pair], ignore_keys=ignore_keys)
    return views.Link(
        one.member.ref,
        other.member.ref,
        plan.pass_names[scores.pass_index[0]],
        scores.weight[0].item() / BIT,
        plan.named_weights(plan.pack_weights(scores.weights)[0]),
        VERDICTS[scores.verdict[0]],
    )


def _chain(plan: Plan, cluster: StoredCluster, start: Ref, end: Ref) -> list[views.Link]:
    """A shortest way along match links and stewards' merges, strong links preferred."""
    links = [link_view(plan, *each) for each in inner_links(cluster)]
    links = sorted((each for each in links if each.verdict == "match"), key=lambda e: -e.weight)
    first_named: dict[Tag, Ref] = {}
    for member in members_of(cluster.nodes):
        for tag in member.tags:
            if tag.role == TOGETHER:
                first = first_named.setdefault(tag, member.ref)
                links.append(views.Link(first, member.ref, STEWARD, 0.0, {}, "match"))
    leaving: dict[Ref, list[views.Link]] = {}
    for link in links:
        leaving.setdefault(link.left, []).append(link)
        leaving.setdefault(link.right, []).append(replace(link, left=link.right, right=link.left))
    ways: dict[Ref, list[views.Link]] = {start: []}
    waiting = deque([start])
    while end not in ways:
        for link in leaving[waiting.popleft()]:
            if link.right not in ways:
                ways[link.right] = [*ways[link.left], link]
                waiting.append(link.right)
    return ways[end]


def _why_together(cluster: StoredCluster, chain: list[views.Link]) -> tuple[str, str]:
    lead = f"They are both in cluster {cluster.id}"
    if not chain:
        return "linked", f"They are the same record, in cluster {cluster.id}."
    if any(link.pass_name == STEWARD for link in chain):
        return "merged", f"{lead}, through a steward's merge."
    if len(chain) > 1:
        return "linked", f"{lead}, through a chain of {len(chain)} matches."
    return "linked", f"{lead}, because they match each other."


def _why_apart(
    plan: Plan,
    tx: Transaction,
    one: FoundRecord,
    other: FoundRecord,
    compared: views.Link,
    shared: list[str],
) -> tuple[str, str]:
    tags, other_tags = (
        {tag for member in members_of(place.cluster.nodes) for tag in member.tags}
        for place in (one, other)
    )
    pair = min(one.node.id, other.node.id), max(one.node.id, other.node.id)
    if plan.lookup and (review := tx.reviews.get(pair)):
        if review.reason == BETWEEN_CUTOFFS:
            return "clerical", _DOUBTFUL
        return "clerical", f"They wait for review: {review.reason}."
    if (decision := kept_apart(tags, other_tags)) is not None:
        return "kept_apart", f"A steward's decision (number {decision}) keeps their clusters apart."
    source = one.member.source
    is_one_free_source = source == other.member.source and source in plan.duplicate_free
    if is_one_free_source and not are_repeats(plan.repeating, pair):
        summary = "They are of one source, which the spec declares duplicate-free."
        if source in plan.repeating:
            summary += " Only its equal records are joined, and these differ."
        return "duplicate_free", summary
    if not shared:
        return "no_shared_key", (
            "They were not compared, because they share none of the values by which possible "
            "duplicates are found."
        )
    if compared.verdict == "none":
        return "low_weight", "They are not alike enough to be joined, or to be worth a review."
    if plan.lookup:
        return "looked_up", "They are alike, but a look-up leaves each in its own cluster."
    if all((link.left, link.right) != pair for link in one.cluster.links):
        return "overflowed_key", (
            "They were not compared, because each value that could have brought them together is "
            f"held by more than {plan.spec.match.max_block} records."
        )
    if compared.verdict == "clerical":
        return "clerical", _DOUBTFUL
    if review := tx.reviews.get(pair):
        summary = f"They match, but the merge was refused: {review.reason}."
        if review.reason == AMBIGUOUS:
            summary += _name_rivals(tx, one, other) or _name_rivals(tx, other, one)
        return "refused", summary
    return "not_masters", (
        "They match only by one of the spec's later tests. Those compare just the main record of "
        "each cluster, and records that are still alone."
    )


def _name_rivals(tx: Transaction, vague: FoundRecord, other: FoundRecord) -> str:
    """A sentence on two rivals for `vague` of which one is in the other's cluster, if any are."""
    inside = {node.id for node in other.cluster.nodes}
    pairs = [(each.first, each.second) for each in vague.node.rivalries]
    pairs = [pair for pair in pairs if len(inside.intersection(pair)) == 1]
    if not pairs:
        return ""
    pair = min(pairs, key=lambda pair: other.node.id not in pair)
    rivals = sorted(node.members[0].ref for _, node in find_nodes(tx, pair).values())
    own, first, second = (f"{ref.source}:{ref.id}" for ref in (vague.member.ref, *rivals))
    return f" {own} matches both {first} and {second}, and lacks what tells those two apart."
