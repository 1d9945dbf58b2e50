"""Streaming record matching: records in, clusters and golden records out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stream_dq.errors import (
    DataWarning,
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
    from stream_dq.api.functions import (
        dedupe,
        evaluate,
        investigate,
        learn_spec,
        link,
        standardize_records,
        train_spec,
    )
    from stream_dq.api.resolver import Resolver
    from stream_dq.api.results import Deduplication, Linkage
    from stream_dq.api.specs import SpecDocument, whole_spec
    from stream_dq.api.teaching import audit, teach
    from stream_dq.engine.queries.related import Connection, Household, Related, ShortestPath
    from stream_dq.engine.queries.status import Status
    from stream_dq.engine.views import (
        Candidate,
        Check,
        Cluster,
        Copy,
        Erasure,
        Explanation,
        HistoryEntry,
        Link,
        Match,
        Record,
        Review,
    )
    from stream_dq.events import ClericalEvent, DecisionEvent, RejectEvent, ValueOrigin
    from stream_dq.learn.model.quality import Quality
    from stream_dq.records import Problem, Ref
    from stream_dq.reports.audit.report import Audit
    from stream_dq.reports.evaluate import Evaluation
    from stream_dq.reports.investigate.report import InvestigationReport
    from stream_dq.runs.answering import Question
    from stream_dq.runs.replacing import Replaced
    from stream_dq.runs.teaching import Taught

__all__ = [
    "Audit",
    "Candidate",
    "Check",
    "ClericalEvent",
    "Cluster",
    "Connection",
    "Copy",
    "DataWarning",
    "DecisionError",
    "DecisionEvent",
    "Deduplication",
    "Erasure",
    "Evaluation",
    "Explanation",
    "HistoryEntry",
    "Household",
    "InputError",
    "InvestigationReport",
    "Link",
    "Linkage",
    "Match",
    "Problem",
    "Quality",
    "Question",
    "Record",
    "RecordError",
    "Ref",
    "RejectEvent",
    "Related",
    "Replaced",
    "Resolver",
    "Review",
    "ShortestPath",
    "SpecDocument",
    "SpecError",
    "StateError",
    "Status",
    "StreamDQError",
    "Taught",
    "UnavailableError",
    "UnknownNameWarning",
    "ValueOrigin",
    "audit",
    "dedupe",
    "evaluate",
    "investigate",
    "learn_spec",
    "link",
    "standardize_records",
    "teach",
    "train_spec",
    "whole_spec",
]

_MODULES = (
    "engine.views",
    "api.specs",
    "engine.queries.related",
    "api.resolver",
    "api.results",
    "api.functions",
    "api.teaching",
)
"""Together they hold or import every name above. The quickest to load come first."""


def __getattr__(name: str) -> Any:
    # The engine loads on first use, so that `stream-dq --help` does not wait for numpy.
    for path in _MODULES if name in __all__ else ():
        if found := getattr(import_module(f"stream_dq.{path}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
