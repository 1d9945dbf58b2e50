"""Reports the keys that more nodes hold than `max_block` allows."""

from itertools import islice

from msgspec import Struct

from stream_dq.engine.commit.rows import Overflow
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import Engine
from stream_dq.engine.queries.finding import read_consistently

MOST_EXAMINED = 10_000


class OverflowedKey(Struct):
    key: str
    nodes: int


def fullest_keys(engine: Engine, limit: int) -> list[OverflowedKey]:
    def read(tx: Transaction) -> list[OverflowedKey]:
        rows, _ = tx.store.page("overflows", "", MOST_EXAMINED)
        blocks = tx.blocks.read([key for key, _ in rows])
        sizes = [
            (b.size, key, b.firsts[0][1]) for key, b in blocks.items() if isinstance(b, Overflow)
        ]
        sizes.sort(reverse=True)
        profiles = tx.profiles(node for _, _, node in sizes)
        described = (
            (engine.plan.matcher.describe_keys(profiles[node]).get(key), size)
            for size, key, node in sizes
        )
        return list(islice((OverflowedKey(text, size) for text, size in described if text), limit))

    return read_consistently(engine.store, read)
