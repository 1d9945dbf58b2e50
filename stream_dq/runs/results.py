"""How a table of a run's result is defined. `export.RESULTS` lists them for every writer."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from stream_dq.cluster.graph import StoredCluster
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.events import RejectEvent
from stream_dq.files.schema import Column, Row, Schema
from stream_dq.spec.model import Spec

Goldens = Mapping[bytes | None, bytes | None]
"""Clusters' current golden events, which are quicker to read than to work out again."""

Found = TypeVar("Found")


class Run(NamedTuple):
    """A state, and what the run that filled it knows besides."""

    engine: Engine
    rejects: Iterable[RejectEvent] | None
    """With their input, which the state does not keep. None stands for the state's own."""
    goldens: Goldens


class Page:
    """Some of the state's clusters. One scan of them feeds every table."""

    def __init__(self, run: Run, clusters: list[StoredCluster]) -> None:
        self.plan, self.goldens, self.clusters = run.engine.plan, run.goldens, clusters
        self.tx = Transaction(run.engine.store)
        self._shared: dict[object, Any] = {}

    def once(self, work: Callable[["Page"], Found]) -> Found:
        """For work whose result several tables need."""
        if work not in self._shared:
            self._shared[work] = work(self)
        found: Found = self._shared[work]
        return found


class Result(NamedTuple):
    """Its rows come either from each page of clusters, or from a scan of its own."""

    name: str
    columns: Sequence[Column] | Callable[[Plan], Sequence[Column]]
    of_page: Callable[[Page], Iterable[Row]] | None = None
    of_run: Callable[[Run], Iterable[Row]] | None = None
    key: tuple[str, ...] = ()
    when: Callable[[Spec], object] = lambda spec: True
    """Whether a spec has this table."""

    def schema(self, plan: Plan) -> Schema:
        columns = self.columns(plan) if callable(self.columns) else self.columns
        return Schema(self.name, columns, self.key, plan.spec.name)
