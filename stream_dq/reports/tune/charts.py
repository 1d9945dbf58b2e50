"""Where a histogram's marks go. The page draws them."""

from collections import Counter
from collections.abc import Iterator
from math import ceil, log10
from typing import NamedTuple

from stream_dq.reports.tune.report import Bin

_BY_VERDICT = {"no_link": "no link", "clerical": "clerical", "match": "match"}
_BY_TRUTH = {"different": "different entities", "unlabelled": "unlabelled", "same": "same entity"}


class Bar(NamedTuple):
    series: str
    x: float
    width: float
    y: float
    title: str


class Chart:
    """Counts are on a log scale, since the few pairs near a cutoff are the ones that matter."""

    left, right, top, bottom = 56, 1090, 26, 226
    curve_top, curve_bottom = 12, 132

    def __init__(self, bins: list[Bin], labelled: bool) -> None:
        self._bins, self._labelled = bins, labelled
        names = _BY_TRUTH if labelled else _BY_VERDICT
        self.legend = {
            series: name
            for series, name in names.items()
            if any(self._counts(each)[series] for each in bins)
        }
        tallest = max(count for each in bins for count in self._counts(each).values())
        self._decades = max(ceil(log10(tallest)), 1)

    def x(self, weight: float) -> float:
        low, high = self._bins[0].low, self._bins[-1].high
        return round(self.left + (self.right - self.left) * (weight - low) / (high - low), 1)

    def y(self, count: int) -> float:
        """One pair stands a little above the axis."""
        height = (log10(count) + 0.3) / (self._decades + 0.3)
        return round(self.bottom - (self.bottom - self.top) * height, 1)

    def curve_y(self, share: float) -> float:
        return round(self.curve_bottom - (self.curve_bottom - self.curve_top) * share, 1)

    def count_ticks(self) -> list[int]:
        return [10**power for power in range(self._decades + 1)]

    def weight_ticks(self) -> range:
        low, high = self._bins[0].low, self._bins[-1].high
        step = next((s for s in (1, 2, 5, 10, 20, 50) if (high - low) / s <= 16), 100)
        return range(ceil(low / step) * step, int(high // 1) + 1, step)

    def bars(self) -> Iterator[Bar]:
        """A bin's shorter bars stand in front of its taller ones, each a little narrower."""
        for each in self._bins:
            counts = Counter(self._counts(each))
            start, room = self.x(each.low) + 1, self.x(each.high) - self.x(each.low) - 2
            for at, (series, count) in enumerate((+counts).most_common()):
                x, width = round(start + room * at / 8, 1), round(room * (1 - at / 4), 1)
                title = f"{each.low:g} to {each.high:g} bits, {self.legend[series]}: {count:,}"
                yield Bar(series, x, width, self.y(count), title)

    def curve(self, measure: str) -> str:
        shares = ((each.low, getattr(each, measure)) for each in self._bins)
        return " ".join(f"{self.x(w)},{self.curve_y(s)}" for w, s in shares if s is not None)

    def _counts(self, each: Bin) -> dict[str, int]:
        verdicts = [each.no_link, each.clerical, each.match]
        if not self._labelled:
            return dict(zip(_BY_VERDICT, verdicts, strict=True))
        unlabelled = sum(verdicts) - each.same_entity - each.different_entity
        counts = [each.different_entity, unlabelled, each.same_entity]
        return dict(zip(_BY_TRUTH, counts, strict=True))
