"""What a decision would do. It is made as any other is, in a transaction that is thrown away."""

from collections.abc import Callable, Iterator
from copy import copy
from itertools import count, islice
from typing import TypeVar

from msgspec import Struct

from stream_dq.cluster.graph import StoredCluster, members_of
from stream_dq.engine.commit.clusters import with_all_records
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import CLUSTER_IDS, Writer
from stream_dq.engine.engine import Engine
from stream_dq.engine.queries.finding import find_records, read_consistently
from stream_dq.engine.stages.golden import golden_of
from stream_dq.events import DecisionEvent
from stream_dq.records import Ref

Answer = TypeVar("Answer")


class PreviewedCluster(Struct, frozen=True):
    cluster_id: str
    """Empty for a cluster that the decision would create."""
    values: dict[str, str]
    """The golden record."""
    records: list[Ref]


class Preview(Struct, frozen=True):
    """The clusters that a decision names or changes, as they are and as they would be."""

    before: list[PreviewedCluster]
    after: list[PreviewedCluster]


def preview_decision(engine: Engine, decide: Callable[[Engine], DecisionEvent]) -> Preview:
    rehearsal = copy(engine)
    rehearsal.writer = writer = _Rehearsal(engine.plan, engine.store)

    def shown(tx: Transaction, cluster: StoredCluster, is_new: bool = False) -> PreviewedCluster:
        records = [member.ref for member in members_of(with_all_records(tx, cluster).nodes)]
        values = golden_of(engine.plan, cluster).values
        return PreviewedCluster("" if is_new else cluster.id, values, records)

    def rehearse(then: Transaction) -> Preview:
        writer.transaction, now = then, Transaction(engine.store)
        decision = decide(rehearsal)
        named = {each.cluster.id: None for each in find_records(now, decision.records).values()}
        ids = named | dict.fromkeys(then.clusters.written)
        before = {id: shown(now, each) for id, each in now.clusters.read(ids).items()}
        after = {id: shown(then, e, id not in before) for id, e in then.clusters.read(ids).items()}
        # A neighbour's row is written again when only its links change.
        wanted = [id for id in ids if id in named or before.get(id) != after.get(id)]
        return Preview(*([side[id] for id in wanted if id in side] for side in (before, after)))

    return read_consistently(engine.store, rehearse)


class _Rehearsal(Writer):
    """It holds no writer back, commits nothing and uses up no ids."""

    transaction: Transaction

    def write_alone(self, change: Callable[[Transaction], Answer]) -> Answer:
        self._check_writable(self.transaction)
        # Far above any id that other writers may hand out meanwhile.
        self._unused = count(2 * self._store.counters().get(CLUSTER_IDS, 0) + 1_000_000)
        return change(self.transaction)

    def _new_ids(self, count: int) -> Iterator[str]:
        return (f"c{number}" for number in islice(self._unused, count))
