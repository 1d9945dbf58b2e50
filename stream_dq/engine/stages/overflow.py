"""Overflowed blocks: sorted by content and cut into pages. A node meets two on each side.

Invariant: each page of a block with several pages has at least two slots. So the pages that a
change falls in, and those next to them, hold every node whose neighbours it can alter.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import chain, combinations, count, pairwise

from stream_dq.engine.commit.rows import Overflow, PageKey, Slot
from stream_dq.engine.commit.tables import TornReadError
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Pair

PAGE_SIZE = 32
"""A page that reaches twice this size is cut up."""


class PagedBlock:
    """One batch's changes to an overflowed block."""

    def __init__(
        self, key: bytes, header: Overflow, joining: list[Slot], leaving: list[Slot], limit: int
    ) -> None:
        self.key = key
        self.support = Counter[Pair]()
        self.pages: dict[int, list[Slot]] = {}
        """The pages read, by their place in the header, in order."""
        self._header, self._joining, self._leaving = header, joining, leaving
        self._size = header.size + len(joining) - len(leaving)
        self._recovers = self._size <= limit

    def wanted_pages(self) -> dict[int, PageKey]:
        numbers = self._header.numbers
        places = set(range(len(numbers))) if self._recovers else set()
        for slot in self._joining + self._leaving:
            place = max(bisect_right(self._header.firsts, slot) - 1, 0)
            places.update(range(max(place - 1, 0), min(place + 2, len(numbers))))
        return {place: PageKey(self.key, numbers[place]) for place in sorted(places)}

    def around(self, slot: Slot) -> list[bytes]:
        """The node at `slot`, if there is one, and the two on each side."""
        slots = list(chain.from_iterable(self.pages.values()))
        window = slots[max(bisect_left(slots, slot) - 2, 0) : bisect_right(slots, slot) + 2]
        return [node for _, node in window]

    def apply(self, tx: Transaction) -> None:
        slots = list(chain.from_iterable(self.pages.values()))
        for slot in self._leaving:
            at = bisect_left(slots, slot)
            if slots[at] != slot:
                raise TornReadError
            self._count_neighbours(slots, at, -1)
            del slots[at]
        for slot in self._joining:
            at = bisect_left(slots, slot)
            slots.insert(at, slot)
            self._count_neighbours(slots, at, 1)
        if self._recovers:
            self._write_plain_block(tx, slots)
        else:
            self._write_pages(tx, slots)

    def _count_neighbours(self, slots: list[Slot], at: int, sign: int) -> None:
        """A node at `at` meets its neighbours, and parts two pairs that would meet without it."""
        support, node = self.support, slots[at][1]
        for _, other in slots[max(at - 2, 0) : at] + slots[at + 1 : at + 3]:
            support[_pair(node, other)] += sign
        for before, after in ((at - 2, at + 1), (at - 1, at + 2)):
            if before >= 0 and after < len(slots):
                support[_pair(slots[before][1], slots[after][1])] -= sign

    def _write_plain_block(self, tx: Transaction, slots: list[Slot]) -> None:
        nodes = [node for _, node in slots]
        for distance in (1, 2):
            self.support.subtract(map(_pair, nodes, nodes[distance:]))
        self.support.update(combinations(sorted(nodes), 2))
        for number in self._header.numbers:
            tx.block_pages.write(PageKey(self.key, number), None)
        tx.blocks.write(self.key, nodes or None)

    def _write_pages(self, tx: Transaction, slots: list[Slot]) -> None:
        old = self._header
        unused = count(max(old.numbers, default=0) + 1)
        index = dict(zip(old.numbers, old.firsts, strict=True))
        for place, page in self._cut(slots).items():
            if page == self.pages.get(place):
                continue
            number = old.numbers[place] if old.numbers else next(unused)
            index.pop(number, None)
            tx.block_pages.write(PageKey(self.key, number), None)
            for piece in _pieces(page):
                index[number] = piece[0]
                tx.block_pages.write(PageKey(self.key, number), piece)
                number = next(unused)
        numbers = sorted(index, key=index.__getitem__)
        tx.blocks.write(self.key, Overflow(self._size, [index[n] for n in numbers], numbers))

    def _cut(self, slots: list[Slot]) -> dict[int, list[Slot]]:
        """Cut where the pages began. A slot left alone joins the next page, or the last one."""
        places = list(self.pages) or [0]
        ends = [bisect_left(slots, self._header.firsts[place]) for place in places[1:]]
        pages, start = {}, 0
        for place, end in zip(places, [*ends, len(slots)], strict=True):
            pages[place] = slots[start:end] if end - start >= 2 else []
            start += len(pages[place])
        if start < len(slots):
            pages[max(pages, key=lambda place: (bool(pages[place]), place))] += slots[start:]
        return pages


def read_pages(tx: Transaction, blocks: Sequence[PagedBlock]) -> None:
    wanted = [block.wanted_pages() for block in blocks]
    found = tx.block_pages.read([key for keys in wanted for key in keys.values()])
    for block, keys in zip(blocks, wanted, strict=True):
        block.pages = {place: found[key] for place, key in keys.items()}


def _pieces(page: list[Slot]) -> list[list[Slot]]:
    starts = range(0, max(len(page) - PAGE_SIZE + 1, 1), PAGE_SIZE)
    return [page[start:end] for start, end in pairwise([*starts, len(page)]) if page]


def _pair(one: bytes, other: bytes) -> Pair:
    return (one, other) if one < other else (other, one)
