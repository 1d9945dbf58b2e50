"""Hands out the review queue's items, so that each steward has one that no other has."""

from collections.abc import Iterable

from stream_dq.engine.stewardship.queue import hold
from stream_dq.engine.views import Review
from stream_dq.store.base import Store

MAX_SEATS = 1_000


class Desk:
    """A *seat* is one steward's browser. It lets go of its item when it takes the next."""

    def __init__(self) -> None:
        self._held: dict[str, Review] = {}

    def take(self, store: Store, seat: str, items: Iterable[Review]) -> Review | None:
        """The first of these that no other seat holds."""
        if earlier := self._held.pop(seat, None):
            hold(store, earlier, seat, 0)
        found = next((each for each in items if hold(store, each, seat)), None)
        if len(self._held) >= MAX_SEATS:
            self._held.clear()  # Their holds run out by themselves.
        if found:
            self._held[seat] = found
        return found
