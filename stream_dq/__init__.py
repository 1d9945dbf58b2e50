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
)

if TYPE_CHECKING:
    from stream_dq.engine.resolver import Resolver
    from stream_dq.engine.views import Cluster, Explanation, Match, Record
    from stream_dq.records import Ref

__all__ = [
    "Cluster",
    "DecisionError",
    "Explanation",
    "InputError",
    "Match",
    "Record",
    "RecordError",
    "Ref",
    "Resolver",
    "SpecError",
    "StateError",
    "StreamDQError",
    "UnavailableError",
]


def __getattr__(name: str) -> Any:
    # The engine loads on first use, so that `stream-dq --help` does not wait for numpy.
    if name in __all__:
        return getattr(import_module("stream_dq.engine.resolver"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
