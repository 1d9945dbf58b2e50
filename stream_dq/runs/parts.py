"""A run with no state: the engine resolves its parts side by side, and their tables are joined."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache, partial
from itertools import chain
from math import ceil
from pathlib import Path
from typing import NamedTuple

from msgspec import msgpack
from msgspec.structs import astuple, replace

from stream_dq.engine.commit.writer import CLUSTER_IDS, UndecidedError
from stream_dq.engine.draft import Draft
from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.engine.processes import Processes
from stream_dq.engine.queries.status import COMMON_EXAMPLES, OUTCOMES
from stream_dq.engine.queries.twins import TwinCounts
from stream_dq.engine.stages.prepare import Prepared, PreparedRecord, prepare
from stream_dq.files.schema import Schema
from stream_dq.files.writing import open_text, scratch_folder
from stream_dq.records import Reject
from stream_dq.reporting import Reporter, ignore
from stream_dq.runs.export import exporting, schemas_for
from stream_dq.runs.feeding import Packed, in_batches, unpacked
from stream_dq.runs.outputs import EVENT_LOG, Append, Output
from stream_dq.runs.partitioning import Indexes, Keyed, keyed, may_link, partition
from stream_dq.runs.resolving import Resolved, count_twins, open_event_log, resolve, twin_check
from stream_dq.runs.results import Run

BATCH_SIZE = 100_000
"""Each further batch of a chain forms its clusters again, so only memory limits the size."""
GROUPS_PER_TASK = 15
"""Enough that a task's files and its way between the processes cost little."""

Rows = list[bytes]
_unpack_row = msgpack.Decoder(list[PreparedRecord]).decode


class Part(NamedTuple):
    """What one task resolves."""

    groups: list[Rows]
    """None of them can affect another."""
    rejects: list[Reject]
    ids_before: int
    """Its cluster ids come after this number."""
    folder: Path
    output: Output
    """It writes to the folder."""
    twin_sample: float = 0
    """Its share of the whole run's."""
    is_chain: bool = False
    """Whether its one group is too large to be one batch."""

    @property
    def size(self) -> int:
        return sum(map(len, self.groups))


def resolve_in_parts(
    plan: Plan,
    batches: Iterable[Packed],
    out: Path,
    output: Output,
    reporter: Reporter,
    twin_sample: int = 0,
) -> Resolved:
    """The parts' results wait in a scratch folder within `out`."""
    schemas = schemas_for(plan, output)
    with scratch_folder(out) as scratch, Processes(plan.spec) as processes:
        pieces: list[Keyed] = []
        keeps_twins = bool(twin_sample) and twin_check(plan).is_needed
        with reporter.progress("Standardizing", None) as advance:
            tasks = in_batches(iter(batches), GROUPS_PER_TASK)
            for piece in processes.map(partial(_prepare, keeps_twins=keeps_twins), tasks):
                pieces.append(piece)
                advance(len(piece.rows))
        for_part = partial(output.for_part, schemas=schemas)
        # Households draw their numbers from the same counter as clusters.
        ids_per_row = plan.standardizer.max_split * (1 + plan.spec.households)
        with reporter.progress("Comparing", None):
            split = partition(plan, pieces, BATCH_SIZE, partial(processes.map, may_link))
        parts = _parts(pieces, split, ids_per_row, scratch, for_part)
        rows = sum(part.size for part in parts)
        parts = [e._replace(twin_sample=twin_sample * e.size / (rows or 1)) for e in parts]
        results = []
        with reporter.progress("Matching", rows) as advance, _joining(output, schemas) as append:
            resolved = processes.map(_resolve, parts, ahead=len(parts))
            for part, result in zip(parts, resolved, strict=True):
                append(part.folder)
                results.append(result)
                advance(part.size)
    return _total(results)


def _prepare(plan: Plan, batches: list[Packed], keeps_twins: bool) -> Keyed:
    return keyed(plan, (prepare(plan, unpacked(batch)) for batch in batches), keeps_twins)


def _parts(
    pieces: Sequence[Keyed],
    split: tuple[list[Indexes], Indexes],
    ids_per_row: int,
    scratch: Path,
    output_in: Callable[[Path], Output],
) -> list[Part]:
    """A group that is one batch needs at most an id a record. So the chain gets the last ids."""
    small, large = split
    rows = list(chain.from_iterable(piece.rows for piece in pieces))

    def rows_at(indexes: Indexes) -> Rows:
        return list(map(rows.__getitem__, indexes.tolist()))

    parts, ids = [], 0
    for groups in in_batches(map(rows_at, small), GROUPS_PER_TASK):
        folder = scratch / str(ids)
        parts.append(Part(groups, [], ids, folder, output_in(folder)))
        ids += parts[-1].size * ids_per_row
    rejects = [reject for piece in pieces for reject in piece.rejects]
    if rows:  # The last part cannot see that these passed where others failed.
        rejects = [replace(reject, failed=False) for reject in rejects]
    folder = scratch / str(ids)
    return [Part([rows_at(large)], rejects, ids, folder, output_in(folder), is_chain=True), *parts]


def _resolve(plan: Plan, part: Part) -> Resolved:
    if not part.is_chain:
        with suppress(UndecidedError):
            return _resolve_in_drafts(plan, part)
    return _resolve_in_memory(plan, part)


def _resolve_in_drafts(plan: Plan, part: Part) -> Resolved:
    draft, results = _draft(plan), []
    draft.start_over(part.ids_before)
    sampled = _searched_for_twins(part)
    sampled_rows = sum(len(part.groups[number]) for number in sampled)
    with (
        open_event_log(part.output, is_alone=True) as log,
        exporting(plan, part.output) as write_result,
    ):
        for number, group in enumerate(part.groups):
            applied = draft.apply_prepared(_batch(group))
            log.goldens.clear()
            log.write(applied.events)
            write_result(Run(draft, (), log.goldens), ignore)
            draft.writer.stopwatch.lap("export")
            status, twins = draft.status(), TwinCounts.total([])
            if number in sampled:
                represented = round(status.clusters * part.size / sampled_rows)
                wanted = part.twin_sample * len(group) / sampled_rows
                twins = count_twins(draft, represented, wanted, durable=False)
            results.append(Resolved(applied.counts, status, {}, twins))
    return _total(results)._replace(stages=dict(draft.seconds))


def _searched_for_twins(part: Part) -> range:
    """The numbers of a few groups that stand for all, since each search has a fixed cost."""
    if not part.twin_sample:
        return range(0)
    return range(0, len(part.groups), ceil(part.size / part.twin_sample))


def _resolve_in_memory(plan: Plan, part: Part) -> Resolved:
    """A whole engine takes any number of batches, and finds the records on which a stage fails."""
    rows = list(chain.from_iterable(part.groups))
    with Engine.open(plan, None) as engine:
        engine.store.reserve(CLUSTER_IDS, part.ids_before)
        batches = _batches(rows, part.rejects, BATCH_SIZE if part.is_chain else len(rows))
        resolved = resolve(
            engine, batches, part.output, durable=False, twin_sample=part.twin_sample
        )
    set_aside = {record.item: reject for record, reject in engine.isolation.set_aside}
    if not set_aside or part.is_chain:
        return resolved
    # Finding those records took several batches, and so perhaps more ids than the part may use.
    rows = [row for item, row in enumerate(rows) if item not in set_aside]
    rejects = [*part.rejects, *set_aside.values()]
    return _resolve_in_memory(plan, part._replace(groups=[rows], rejects=rejects))


@lru_cache(maxsize=1)
def _draft(plan: Plan) -> Draft:
    return Draft(plan)


def _batches(rows: Rows, rejects: list[Reject], size: int) -> Iterator[Prepared]:
    if rejects:
        yield Prepared([], list(enumerate(rejects)))
    yield from map(_batch, in_batches(iter(rows), size))


def _batch(rows: Rows) -> Prepared:
    arrivals = []
    for item, row in enumerate(rows):
        for arrival in _unpack_row(row):
            arrival.item = item
            arrivals.append(arrival)
    return Prepared(arrivals, [])


@contextmanager
def _joining(output: Output, schemas: Sequence[Schema]) -> Iterator[Append]:
    with ExitStack() as stack:
        log = stack.enter_context(open_text(output.event_log)) if output.event_log else None
        append_tables = stack.enter_context(output.joining(schemas))

        def append(folder: Path) -> None:
            append_tables(folder)
            if log:
                with (folder / EVENT_LOG).open("rb") as events:
                    shutil.copyfileobj(events, log.buffer)
            shutil.rmtree(folder)

        yield append


def _total(results: Sequence[Resolved]) -> Resolved:
    counts, stages = Counter[str](), defaultdict[str, float](float)
    for result in results:
        counts += result.counts
        for stage, seconds in result.stages.items():
            stages[stage] += seconds
    statuses = [result.status for result in results]
    totals = {
        name: sum(getattr(status, name) for status in statuses)
        for name in ("records", "clusters", "reviews", "overflowed_keys", "unresolved_references")
    }
    counters = {outcome: counts[outcome] for outcome in OUTCOMES}
    common = sum((Counter(status.common_values) for status in statuses), Counter[str]())
    examples = sorted((each for status in statuses for each in status.common_examples), key=astuple)
    status = replace(
        statuses[0], common_values=dict(common), common_examples=examples[:COMMON_EXAMPLES]
    )
    twins = TwinCounts.total([result.twins for result in results])
    return Resolved(counts, replace(status, counters=counters, **totals), stages, twins)
