"""Keeps the blocks, and works out which pairs of nodes became or ceased to be candidates."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from stream_dq.engine.commit.rows import Block, Overflow, PageKey, Slot
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Pair, Plan
from stream_dq.engine.stages.overflow import PagedBlock, read_pages

KeysByNode = Mapping[bytes, Sequence[bytes]]
Probe = tuple[Slot, Sequence[bytes]]
"""A slot with its blocking keys."""


def update_blocks(
    plan: Plan, tx: Transaction, born: KeysByNode, dead: KeysByNode, makes_candidates: bool = True
) -> dict[Pair, int]:
    """By how many blocks the support of each pair of live nodes changes."""
    joiners, leavers = nodes_by_key(born), nodes_by_key(dead)
    for key in leavers:
        joiners.setdefault(key, [])
    stored = tx.blocks.read(joiners)
    write, limit = tx.blocks.write, plan.spec.match.max_block
    gained: list[Pair] = []
    crowded: dict[bytes, Block] = {}
    for key, joining in joiners.items():
        block = stored.get(key)
        if block is None and len(joining) == 1:
            write(key, joining)
            continue
        block = block or []
        if isinstance(block, Overflow):
            crowded[key] = block
            continue
        block = [node for node in block if node not in dead] if key in leavers else block.copy()
        if len(block) + len(joining) > limit:
            crowded[key] = block
            continue
        for new in joining:
            gained += [(new, old) if new < old else (old, new) for old in block]
            block.append(new)
        write(key, block or None)
    support = Counter(gained)
    if not crowded:
        return support
    _update_crowded(plan, tx, crowded, joiners, leavers, support)
    for key, before in crowded.items() if makes_candidates else ():
        if (is_over := isinstance(tx.blocks.get(key), Overflow)) != isinstance(before, Overflow):
            tx.overflows.write(key, b"" if is_over else None)
    return {
        pair: change
        for pair, change in support.items()
        if change and pair[0] not in dead and pair[1] not in dead
    }


def nodes_by_key(keys_by_node: KeysByNode) -> dict[bytes, list[bytes]]:
    nodes: dict[bytes, list[bytes]] = {}
    for node_id, keys in keys_by_node.items():
        for key in keys:
            if key in nodes:
                nodes[key].append(node_id)
            else:
                nodes[key] = [node_id]
    return nodes


def _update_crowded(
    plan: Plan,
    tx: Transaction,
    crowded: Mapping[bytes, Block],
    joiners: Mapping[bytes, list[bytes]],
    leavers: Mapping[bytes, list[bytes]],
    support: Counter[Pair],
) -> None:
    """Blocks that are overflowed before the batch or after it."""

    def slots(node_ids: Sequence[bytes]) -> list[Slot]:
        return [(plan.matcher.order(profiles[node]), node) for node in node_ids]

    plain = [node for block in crowded.values() if isinstance(block, list) for node in block]
    profiles = tx.profiles(plain)
    limit = plan.spec.match.max_block
    blocks = []
    for key, stored in crowded.items():
        if isinstance(stored, Overflow):
            block = PagedBlock(key, stored, slots(joiners[key]), slots(leavers.get(key, [])), limit)
        else:
            block = PagedBlock(key, Overflow(), slots(stored + joiners[key]), [], limit)
            block.support.subtract(combinations(sorted(stored), 2))
        blocks.append(block)
    read_pages(tx, blocks)
    for block in blocks:
        block.apply(tx)
        support.update(block.support)


def probes_of(plan: Plan, tx: Transaction, nodes: Sequence[bytes]) -> list[Probe]:
    profiles = list(map(tx.profiles(nodes).__getitem__, nodes))
    slots = zip(map(plan.matcher.order, profiles), nodes, strict=True)
    return list(zip(slots, plan.matcher.keys(profiles), strict=True)) if nodes else []


def candidates_of(tx: Transaction, probes: Sequence[Probe]) -> list[dict[bytes, int]]:
    """The nodes that each probe meets, in order of id, each with how many blocks they share."""
    asked: dict[bytes, list[bytes]] = {}
    for (_, node), keys in probes:
        asked.setdefault(node, []).extend(keys)
    blocks = tx.blocks.read_for(asked)
    windows = {
        (slot, key): PagedBlock(key, block, [slot], [], 0)
        for slot, keys in probes
        for key in keys
        if isinstance(block := blocks.get(key), Overflow)
    }
    read_pages(tx, list(windows.values()))
    candidates = []
    for slot, keys in probes:
        met: list[bytes] = []
        for key in keys:
            block = blocks.get(key, [])
            met += block if isinstance(block, list) else windows[slot, key].around(slot)
        candidates.append(dict(Counter(sorted(met))))
    return candidates


def block_size(block: Block) -> int:
    return len(block) if isinstance(block, list) else block.size


def nodes_in_order(plan: Plan, tx: Transaction, key: bytes, block: Block) -> Iterator[list[bytes]]:
    """A block's nodes in content order, in ever larger runs, so that stopping early is cheap."""
    if isinstance(block, list):
        profiles = tx.profiles(block)
        yield sorted(block, key=lambda node: (plan.matcher.order(profiles[node]), node))
        return
    start = 0
    while numbers := block.numbers[start : 4 * start + 2]:
        keys = [PageKey(key, number) for number in numbers]
        pages = tx.block_pages.read(keys)
        yield [node for each in keys for _, node in pages[each]]
        start += len(numbers)
