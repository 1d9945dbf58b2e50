"""The spec's sources: where records come from."""

from msgspec import field

from stream_dq.spec.base import Section


class Source(Section):
    topic: str = ""
    duplicate_free: bool = False
    columns: dict[str, str] = field(default_factory=dict)
    """The source's own name for each of the spec's columns, where it differs."""
