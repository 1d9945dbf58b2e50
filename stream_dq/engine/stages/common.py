"""Keeps the set of common values: those that many different entities hold (see match/common.py).

Whether a value is common depends only on its live holders, which its block lists. When the answer
changes, either way, the holders are scored again. So the order of the records makes no difference.
"""

import secrets
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import chain

from msgspec import json

from stream_dq.engine.commit.meta import COMMON, CommonCounts, common_counts
from stream_dq.engine.commit.rows import Block, CommonValue, Overflow, Slot
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.blocks import (
    block_size,
    candidates_of,
    nodes_in_order,
    probes_of,
    update_blocks,
)
from stream_dq.engine.stages.placement import Placement
from stream_dq.records import Profile

COST_OF_A_LOOK = 5
"""Looking around one node in a block costs about as much as counting so many holders."""

Listing = Callable[[bytes], Sequence[bytes]]
"""From a value's key to the keys of the blocks that list its holders."""


def update_common_values(
    plan: Plan, tx: Transaction, placement: Placement, listed_under: Listing = lambda key: [key]
) -> set[bytes]:
    """Run after the blocks are updated. Give the holders of each value whose standing changed."""
    if not plan.watched.fields:
        return set()
    values, moved = _values_in_doubt(plan, tx, placement, listed_under)
    blocks = tx.blocks.read_for({key: listed_under(key) for key in values})
    were_common = tx.common.read(values) if common_counts(tx).by_field else {}
    changes: dict[bytes, CommonValue | None] = {}
    holders: set[bytes] = set()
    for key, value in values.items():
        lists = {each: blocks[each] for each in listed_under(key) if each in blocks}
        may_skip = len(listed_under(key)) == 1 and _is_worth_looking(lists.get(key), moved[key])
        if may_skip and _are_all_twins(plan, tx, key, moved[key]):
            continue
        is_crowded = sum(map(block_size, lists.values())) > plan.watched.limit
        is_common = is_crowded and plan.watched.is_common(_holders(plan, tx, lists))
        if is_common != (key in were_common):
            changes[key] = value if is_common else None
            for each, block in lists.items():
                holders.update(chain.from_iterable(nodes_in_order(plan, tx, each, block)))
    if changes:
        _write_changes(tx, changes, were_common)
    return holders


def compared_profiles(
    plan: Plan, tx: Transaction, node_ids: Collection[bytes]
) -> Mapping[bytes, Profile]:
    """Nodes' profiles as they are scored: without their common values."""
    profiles = tx.profiles(node_ids)
    if not common_counts(tx).by_field:
        return profiles
    return without_common_values(plan, tx, {n: profiles[n] for n in node_ids if n in profiles})


def without_common_values(
    plan: Plan, tx: Transaction, profiles: Mapping[bytes, Profile]
) -> Mapping[bytes, Profile]:
    held = {node: plan.watched.values(profile) for node, profile in profiles.items()}
    common = tx.common.read([key for keys in held.values() for key in keys]).keys()
    return {
        node: profile if common.isdisjoint(held[node]) else plan.watched.without(profile, common)
        for node, profile in profiles.items()
    }


def _values_in_doubt(
    plan: Plan, tx: Transaction, placement: Placement, listed_under: Listing
) -> tuple[dict[bytes, CommonValue], dict[bytes, list[bytes]]]:
    """Those of the nodes that left or that joined a crowded block, and for each these nodes."""
    profiles = tx.profiles([*placement.born, *placement.dead])
    own_keys: dict[bytes, list[bytes]] = {}
    if plan.watched.needs_own_keys:
        own_keys = {node: plan.watched.own_keys(profiles[node]) for node in placement.born}
        leaving = {node: plan.watched.own_keys(profiles[node]) for node in placement.dead}
        update_blocks(plan, tx, own_keys, leaving, makes_candidates=False)
    # Where several blocks list a value's holders, any of them may be the crowded one.
    if len(listed_under(b"")) > 1:
        joined = list(placement.born)
    else:
        limit = plan.watched.limit
        crowded = {
            key
            for key, block in tx.blocks.written.items()
            if block and (len(block) if isinstance(block, list) else block.size) > limit
        }
        joined = [
            node
            for node, keys in (placement.born.items() if crowded else ())
            if not crowded.isdisjoint([*keys, *own_keys.get(node, ())])
        ]
    values, moved = {}, defaultdict(list)
    for node in [*joined, *placement.dead]:
        for key, (field, value) in plan.watched.values(profiles[node]).items():
            values[key] = CommonValue(field, value)
            moved[key].append(node)
    return values, moved


def _is_worth_looking(block: Block | None, moved: list[bytes]) -> bool:
    """Whether to read it whole costs more than to look around each node that came or left."""
    return isinstance(block, Overflow) and block.size > COST_OF_A_LOOK * len(moved)


def _are_all_twins(plan: Plan, tx: Transaction, key: bytes, moved: list[bytes]) -> bool:
    """Whether each node that came or left follows a holder that the count cannot tell from it.

    The count passes over such a holder, so it is as it was, and a large block need not be read.
    """
    slots = [slot for slot, _ in probes_of(plan, tx, moved)]
    around = candidates_of(tx, [(slot, [key]) for slot in slots])
    profiles = tx.profiles([*moved, *chain.from_iterable(around)])

    def is_earlier_twin(other: bytes, slot: Slot) -> bool:
        is_twin = plan.watched.known_by(profiles[other]) == plan.watched.known_by(profiles[slot[1]])
        return is_twin and (plan.matcher.order(profiles[other]), other) < slot

    return all(
        any(is_earlier_twin(other, slot) for other in near)
        for slot, near in zip(slots, around, strict=True)
    )


def _holders(plan: Plan, tx: Transaction, blocks: Mapping[bytes, Block]) -> Iterator[Profile]:
    for key, block in blocks.items():
        for nodes in nodes_in_order(plan, tx, key, block):
            yield from map(tx.profiles(nodes).__getitem__, nodes)


def _write_changes(
    tx: Transaction, changes: Mapping[bytes, CommonValue | None], old: Mapping[bytes, CommonValue]
) -> None:
    counts = Counter(common_counts(tx).by_field)
    for key, value in changes.items():
        tx.common.write(key, value)
        counts[(value or old[key]).field] += 1 if value else -1
    tx.meta.write(COMMON, json.encode(CommonCounts(secrets.token_hex(8), dict(+counts))))
