"""The spec's reference matching: data records against one source of reference records."""

from typing import Literal

from stream_dq.spec.base import Section


class Reference(Section, frozen=True):
    source: str
    mode: Literal["one_to_one", "best", "ties", "duplicates"] = "best"
    duplicate_cutoff: float | None = None
    """In mode "duplicates", the weight in bits from which further matches are returned."""
