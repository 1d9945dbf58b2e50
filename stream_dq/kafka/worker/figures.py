"""Workers' own figures, added up in the state so that `status` can show them."""

from collections import Counter
from typing import TYPE_CHECKING

from msgspec import Struct

from stream_dq.store.base import Store

if TYPE_CHECKING:
    from stream_dq.kafka.worker.processor import Processor


class WorkerFigures(Struct):
    retried: int
    stage_seconds: dict[str, float]
    missing: dict[str, int]
    invalid: dict[str, int]


class Sharer:
    """They are added outside any commit, so a killed worker's last ones are lost."""

    def __init__(self, processor: "Processor") -> None:
        self._processor = processor
        self._shared = self._totals()

    def share(self) -> None:
        for name, amount in (self._totals() - self._shared).items():
            self._shared[name] += amount
            self._processor.engine.store.reserve(name, amount)

    def _totals(self) -> Counter[str]:
        engine = self._processor.engine
        seconds = {**engine.seconds, "decode": self._processor.decode_seconds}
        totals = Counter({f"milliseconds {stage}": int(1000 * s) for stage, s in seconds.items()})
        totals.update({f"{problem} {field}": n for (problem, field), n in engine.quality.items()})
        totals["retried"] = engine.retried
        return totals


def read_figures(store: Store) -> WorkerFigures:
    counters = store.counters()

    def group(prefix: str) -> dict[str, int]:
        names = sorted(name for name in counters if name.startswith(prefix))
        return {name.removeprefix(prefix): counters[name] for name in names}

    seconds = {stage: amount / 1000 for stage, amount in group("milliseconds ").items()}
    return WorkerFigures(counters.get("retried", 0), seconds, group("missing "), group("invalid "))
