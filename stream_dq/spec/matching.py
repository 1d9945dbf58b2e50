"""The spec's passes, comparisons, cutoffs and constraints."""

from typing import Literal

from stream_dq.spec.base import Section


class Matching(Section):
    max_block: int = 30
    cohesion: float = 0.1
    mode: Literal["independent", "dependent"] = "independent"

    def file_names(self) -> tuple[str, ...]:
        return ()
