"""Why two records are in one cluster, or why they are not."""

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
from stream_dq.engine.stages.outcomes import STEWARD
from stream_dq.records import BIT, Ref, Tag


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
            f"equal in all that is compared. Otherwise they would weigh {compared.weight} bits."
        )
    if common:
        named = " and ".join(f'the {each.field} "{each.value}"' for each in common)
        summary += f" So many different entities hold {named} that no weight is given for it."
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
    return "linked", f'{lead}: pass "{chain[0].pass_name}" matches them at {chain[0].weight} bits.'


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
    weight = f"{compared.weight} bits"
    pair = min(one.node.id, other.node.id), max(one.node.id, other.node.id)
    if plan.lookup and (review := tx.reviews.get(pair)):
        return "clerical", f"They weigh {weight}, and wait for review: {review.reason}."
    if (decision := kept_apart(tags, other_tags)) is not None:
        return "kept_apart", f"A steward's decision (number {decision}) keeps their clusters apart."
    if one.member.source == other.member.source and one.member.source in plan.duplicate_free:
        return "duplicate_free", "They are of one source, which the spec declares duplicate-free."
    if not shared:
        return (
            "no_shared_key",
            f"They share no key, so were not compared. They would weigh {weight}.",
        )
    if compared.verdict == "none":
        return "low_weight", f"They weigh {weight}, which is under the clerical cutoff."
    if plan.lookup:
        return "looked_up", f"They weigh {weight}, but a look-up leaves each in its own cluster."
    if all((link.left, link.right) != pair for link in one.cluster.links):
        return "overflowed_key", (
            f"They would weigh {weight}, but every key that they share is held by more than "
            f"{plan.spec.match.max_block} records, and there only neighbours are compared."
        )
    if compared.verdict == "clerical":
        return "clerical", f"They weigh {weight}, under the match cutoff, and wait for review."
    if review := tx.reviews.get(pair):
        summary = f"They match at {weight}, but the merge was refused: {review.reason}."
        if review.reason == AMBIGUOUS:
            summary += _name_rivals(tx, one, other) or _name_rivals(tx, other, one)
        return "refused", summary
    return "not_masters", (
        f'They match in pass "{compared.pass_name}", which in dependent mode links only the '
        "masters and residuals of earlier passes."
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
