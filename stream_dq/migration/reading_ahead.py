"""Standardizes a large state's records in other processes, a few pages before they are copied.

Standardizing needs no state, and is up to half of the work of resolving the records again.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from operator import attrgetter

from msgspec import msgpack

from stream_dq.cluster.graph import StoredCluster
from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.engine.processes import Processes
from stream_dq.engine.queries.finding import scan_clusters
from stream_dq.engine.queries.records import changes_in
from stream_dq.engine.stages.prepare import Prepared, PreparedRecord, prepare
from stream_dq.records import Change
from stream_dq.store.base import pack

MANY_CLUSTERS = 20_000
"""For fewer, starting the processes costs more than it saves."""

_unpack_changes = msgpack.Decoder(list[Change]).decode
_unpack_arrivals = msgpack.Decoder(list[PreparedRecord]).decode


class PreparedAhead:
    """Changes that are already prepared. Each can be used once."""

    def __init__(
        self, changes: Sequence[Change] = (), arrivals: Sequence[PreparedRecord] = ()
    ) -> None:
        self._known: dict[tuple[str, str], tuple[Change, list[PreparedRecord]]] = {}
        for item, own in groupby(arrivals, attrgetter("item")):
            change = changes[item]
            self._known[change.source, change.id] = change, list(own)

    def prepare(self, plan: Plan, changes: Iterable[Change]) -> Prepared:
        """As `prepare`, but the known changes come last. A record may have changed since."""
        unknown, known = [], []
        for change in changes:
            seen, arrivals = self._known.pop((change.source, change.id), (None, []))
            if seen == change:
                known.append(arrivals)
            else:
                unknown.append(change)
        prepared = prepare(plan, unknown)
        for item, arrivals in enumerate(known, len(unknown)):
            for arrival in arrivals:
                arrival.item = item
            prepared.arrivals += arrivals
        return prepared


Page = tuple[list[StoredCluster], PreparedAhead]


@contextmanager
def reading_ahead(source: Engine, plan: Plan, clusters: int) -> Iterator[Iterator[Page]]:
    """The source's clusters, which are so many, with their records prepared under `plan`.

    A page may have been read well before it is given, and so be out of date.
    """
    if clusters < MANY_CLUSTERS:
        yield ((page, PreparedAhead()) for page in scan_clusters(source.store))
    else:
        with Processes(plan.spec) as processes:
            yield _prepared_pages(source, processes)


def _prepared_pages(source: Engine, processes: Processes) -> Iterator[Page]:
    sent: deque[tuple[list[StoredCluster], list[Change]]] = deque()

    def tasks() -> Iterator[bytes]:
        for page in scan_clusters(source.store):
            changes = list(changes_in(source.plan, page))
            sent.append((page, changes))
            yield pack(changes)

    for arrivals in processes.map(_prepare, tasks(), ahead=1):
        page, changes = sent.popleft()
        yield page, PreparedAhead(changes, _unpack_arrivals(arrivals))


def _prepare(plan: Plan, changes: bytes) -> bytes:
    """A rejected change has no arrivals, so it is prepared again where its reject is stored."""
    return pack(prepare(plan, _unpack_changes(changes)).arrivals)
