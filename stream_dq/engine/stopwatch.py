"""Time spent by stage."""

from collections import defaultdict
from time import perf_counter


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self.start()

    def start(self) -> None:
        self._last = perf_counter()

    def lap(self, stage: str) -> None:
        last, self._last = self._last, perf_counter()
        self.seconds[stage] += self._last - last
