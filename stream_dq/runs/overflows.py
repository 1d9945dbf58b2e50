"""Reports the keys that more nodes hold than `max_block` allows."""

from itertools import islice

from msgspec import Struct

from stream_dq.engine.draft import Draft
from stream_dq.engine.engine import Engine
from stream_dq.engine.finding import read_consistently
from stream_dq.engine.rows import Overflow, decode_block

MOST_EXAMINED = 10_000


class OverflowedKey(Struct):
    key: str
    nodes: int


def fullest_keys(engine: Engine, limit: int) -> list[OverflowedKey]:
    def read(draft: Draft) -> list[OverflowedKey]:
        rows, _ = draft.store.page("overflows", "", MOST_EXAMINED)
        blocks = draft.read("blocks", [key for key, _ in rows], decode_block)
        sizes = [
            (b.size, key, b.firsts[0][1]) for key, b in blocks.items() if isinstance(b, Overflow)
        ]
        sizes.sort(reverse=True)
        draft.read_nodes(node for _, _, node in sizes)
        described = (
            (engine.plan.matcher.describe_keys(draft.profiles[node]).get(key), size)
            for size, key, node in sizes
        )
        return list(islice((OverflowedKey(text, size) for text, size in described if text), limit))

    return read_consistently(engine.store, read)
