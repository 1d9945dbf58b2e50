"""The spec's reference matching: data records against one source of reference records."""

from typing import Literal

from stream_dq.spec.base import Section

Mode = Literal["one_to_one", "best", "ties", "duplicates"]


class Reference(Section, frozen=True):
    source: str
    mode: Mode = "best"
    duplicate_cutoff: float | None = None
    """In mode "duplicates", the weight in bits from which further matches are returned."""
