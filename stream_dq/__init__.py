"""Streaming record matching: records in, clusters and golden records out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stream_dq.errors import (
    DecisionError,
    InputError,
    RecordError,
    SpecError,
    StateError,
    StreamDQError,
    UnavailableError,
    UnknownNameWarning,
)

if TYPE_CHECKING:
    from stream_dq.api.resolver import Resolver
    from stream_dq.engine.queries.status import Status
    from stream_dq.engine.views import (
        Cluster,
        Copy,
        Erasure,
        Explanation,
        HistoryEntry,
        Link,
        Match,
        Record,
    )
    from stream_dq.events import ClericalEvent, DecisionEvent, RejectEvent, ValueOrigin
    from stream_dq.records import Ref

__all__ = [
    "ClericalEvent",
    "Cluster",
    "Copy",
    "DecisionError",
    "DecisionEvent",
    "Erasure",
    "Explanation",
    "HistoryEntry",
    "InputError",
    "Link",
    "Match",
    "Record",
    "RecordError",
    "Ref",
    "RejectEvent",
    "Resolver",
    "SpecError",
    "StateError",
    "Status",
    "StreamDQError",
    "UnavailableError",
    "UnknownNameWarning",
    "ValueOrigin",
]


def __getattr__(name: str) -> Any:
    # The engine loads on first use, so that `stream-dq --help` does not wait for numpy.
    if name in __all__:
        is_view = name in ("Copy", "HistoryEntry", "Link", "ValueOrigin")
        return getattr(
            import_module("stream_dq.engine.views" if is_view else "stream_dq.api.resolver"), name
        )
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
