"""Keeps the blocks, and works out which pairs of nodes became or ceased to be candidates."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations

from stream_dq.engine.commit.rows import Overflow, Slot, decode_block, decode_page
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Pair, Plan
from stream_dq.engine.stages.overflow import PagedBlock, page_key, read_pages
from stream_dq.store.base import pack

KeysByNode = Mapping[bytes, Sequence[bytes]]


def update_blocks(
    plan: Plan, tx: Transaction, born: KeysByNode, dead: KeysByNode
) -> dict[Pair, int]:
    """By how many blocks the support of each pair of live nodes changes."""
    joiners, leavers = _nodes_by_key(tx, born), _nodes_by_key(tx, dead)
    for key in leavers:
        joiners.setdefault(key, [])
    stored = tx.read("blocks", joiners, decode_block)
    writes, limit = tx.writes["blocks"], plan.spec.match.max_block
    gained: list[Pair] = []
    crowded: dict[bytes, list[bytes] | Overflow] = {}
    for key, joining in joiners.items():
        block = stored.get(key)
        if block is None and len(joining) == 1:
            writes[key] = pack(joining)
            continue
        block = block or []
        if isinstance(block, Overflow):
            crowded[key] = block
            continue
        if key in leavers:
            block = [node for node in block if node not in dead]
        if len(block) + len(joining) > limit:
            crowded[key] = block
            continue
        for new in joining:
            gained += [(new, old) if new < old else (old, new) for old in block]
            block.append(new)
        writes[key] = pack(block) if block else None
    support = Counter(gained)
    if not crowded:
        return support
    _update_crowded(plan, tx, crowded, joiners, leavers, support)
    return {
        pair: change
        for pair, change in support.items()
        if change and pair[0] not in dead and pair[1] not in dead
    }


def _nodes_by_key(tx: Transaction, keys_by_node: KeysByNode) -> dict[bytes, list[bytes]]:
    nodes: dict[bytes, list[bytes]] = {}
    for node_id, keys in keys_by_node.items():
        tx.tie((node_id, *keys))
        for key in keys:
            if key in nodes:
                nodes[key].append(node_id)
            else:
                nodes[key] = [node_id]
    return nodes


def _update_crowded(
    plan: Plan,
    tx: Transaction,
    crowded: Mapping[bytes, list[bytes] | Overflow],
    joiners: Mapping[bytes, list[bytes]],
    leavers: Mapping[bytes, list[bytes]],
    support: Counter[Pair],
) -> None:
    """Blocks that are overflowed before the batch or after it."""

    def slots(node_ids: Sequence[bytes]) -> list[Slot]:
        return [(plan.matcher.order(tx.profiles[node]), node) for node in node_ids]

    tx.read_nodes(node for block in crowded.values() if isinstance(block, list) for node in block)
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


def candidates_of(
    tx: Transaction, probes: Sequence[tuple[Slot, Sequence[bytes]]]
) -> list[list[bytes]]:
    """The nodes that each probe, a slot with its blocking keys, meets without joining a block."""
    blocks = tx.read("blocks", {key for _, keys in probes for key in keys}, decode_block)
    windows = {
        (slot, key): PagedBlock(key, block, [slot], [], 0)
        for slot, keys in probes
        for key in keys
        if isinstance(block := blocks.get(key), Overflow)
    }
    read_pages(tx, list(windows.values()))
    candidates = []
    for slot, keys in probes:
        found: set[bytes] = set()
        for key in keys:
            block = blocks.get(key, [])
            found.update(block if isinstance(block, list) else windows[slot, key].around(slot))
        candidates.append(sorted(found))
    return candidates


def nodes_in_blocks(tx: Transaction, keys: Sequence[bytes]) -> set[bytes]:
    nodes: set[bytes] = set()
    pages: list[bytes] = []
    for key, block in tx.read("blocks", keys, decode_block).items():
        if isinstance(block, list):
            nodes.update(block)
        else:
            pages += [page_key(key, number) for number in block.numbers]
    for page in tx.read("blocks", pages, decode_page).values():
        nodes.update(node for _, node in page)
    return nodes
