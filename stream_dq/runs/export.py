"""A state's result as tables, for any output, and its records as a file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, lru_cache, partial
from operator import add, attrgetter
from pathlib import Path

from msgspec import json

from stream_dq.cluster.graph import Node, StoredCluster, StoredLink, master_of, members_of
from stream_dq.engine.commit.rows import REJECTS, REVIEWS
from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.answers import inner_links
from stream_dq.engine.queries.records import stored_changes
from stream_dq.engine.queries.status import Status
from stream_dq.engine.reference.lookups import counterpart_clusters
from stream_dq.engine.snapshot import read_whole, unchanged
from stream_dq.engine.stages.common import compared_profiles
from stream_dq.engine.stages.golden import golden_of
from stream_dq.events import RejectEvent
from stream_dq.files.schema import Column, Row, Schema, Type
from stream_dq.files.writing import open_text
from stream_dq.match.kinds import cluster_kind
from stream_dq.records import BIT, Ref
from stream_dq.reporting import QUIET, Advance, Reporter, Warn, ignore
from stream_dq.runs.golden_columns import decode_golden, golden_columns, golden_row
from stream_dq.runs.outputs import Output, Paginator
from stream_dq.runs.quality_outputs import QUALITY
from stream_dq.runs.reference_outputs import REFERENCE_RESULTS
from stream_dq.runs.relation_outputs import RELATION_RESULTS
from stream_dq.runs.results import Goldens, Page, Result, Run

_MEMBERSHIP = (Column("source"), Column("id", Type.RECORD_ID), Column("cluster_id"))
_CLUSTERS = (
    *_MEMBERSHIP,
    Column("cluster_size", Type.INTEGER),
    Column("is_master", Type.BOOLEAN),
    Column("best_weight", Type.FLOAT),
    Column("master_weight", Type.FLOAT),
    Column("passes"),
    Column("cluster_kind"),
)
_PAIR = (
    Column("left_source"),
    Column("left_id", Type.RECORD_ID),
    Column("right_source"),
    Column("right_id", Type.RECORD_ID),
    Column("pass"),
    Column("weight", Type.FLOAT),
)
_REJECTS = (
    Column("origin"),
    Column("partition", Type.INTEGER),
    Column("line_or_offset", Type.INTEGER),
    Column("reason"),
    Column("id"),
    Column("record"),
)
_weight, _pass_index = attrgetter("weight"), attrgetter("pass_index")


def export_state(
    engine: Engine, output: Output, reporter: Reporter = QUIET, *, records: Path | None = None
) -> Status:
    """Give the status of the state as it was written."""

    def write(state: Engine) -> Status:
        status = state.status()
        with reporter.progress("Writing", status.clusters) as advance:
            export(state, output, advance)
        remove_outdated(state.plan, output)
        if records:
            with reporter.progress("Writing records", None):
                export_records(state, records, reporter.warn)
        return status

    return read_whole(engine, write)


def export(
    engine: Engine,
    output: Output,
    advance: Advance = ignore,
    rejects: Iterable[RejectEvent] | None = None,
    goldens: Goldens | None = None,
) -> None:
    """`advance` hears how many clusters were written. By default the rejects are the state's."""
    with exporting(engine.plan, output, unchanged(engine.store)) as write_result:
        write_result(Run(engine, rejects, goldens or {}), advance)


@contextmanager
def exporting(
    plan: Plan, output: Output, check: AbstractContextManager[None] | None = None
) -> Iterator[Callable[[Run, Advance], None]]:
    """Gives a function that adds a state's rows to the tables. It may be given several states.

    `check` ends after the last row is written and before any table is published.
    """
    with (
        output.writing(schemas_for(plan, output)) as write,
        check or nullcontext(),
        Paginator(write, output.page_rows) as pages,
    ):
        yield partial(_add_rows, _results(plan, output), pages)


def _add_rows(results: list[Result], pages: Paginator, run: Run, advance: Advance) -> None:
    for clusters in run.engine.cluster_pages():
        page = Page(run, clusters)
        for result in results:
            if result.of_page:
                pages.add(result.name, result.of_page(page))
        advance(len(clusters))
    for result in results:
        if result.of_run:
            pages.add(result.name, result.of_run(run))


def remove_outdated(plan: Plan, output: Output, inputs: Sequence[object] = ()) -> None:
    """An earlier run's tables that this one lacks name cluster ids that now mean others."""
    lacking = [each for each in RESULTS if not each.when(plan.spec)]
    output.remove([each.schema(plan) for each in lacking], inputs)


def schemas_for(plan: Plan, output: Output) -> list[Schema]:
    return [result.schema(plan) for result in _results(plan, output)]


def _results(plan: Plan, output: Output) -> list[Result]:
    return [each for each in RESULTS if each.when(plan.spec) and output.takes(each.name)]


def export_records(engine: Engine, path: Path, warn: Warn) -> None:
    """As JSON Lines that `dedupe` and `train` read. CSV would need every column known at first."""
    renamed: dict[str, str] = {}
    with open_text(path) as stream:
        for change in stored_changes(engine.plan, engine.store):
            row = {"source": change.source, "id": change.id}
            for name, value in change.fields.items():
                if (special := name.casefold()) not in ("source", "id"):
                    row[name] = value
                elif value != row[special]:
                    row[renamed.setdefault(name, f"record_{name}")] = value
            stream.write(f"{json.encode(row).decode()}\n")
    for name, written in renamed.items():
        warn(f'{path.name} has the field "{name}" as "{written}", since that name is taken.')


@lru_cache(maxsize=1)
def _golden_columns(plan: Plan) -> Sequence[Column]:
    """A process writes many parts with one plan."""
    return golden_columns(plan.spec)


def _golden_rows(page: Page) -> Iterator[Row]:
    columns = page.plan.survivor.columns
    for cluster in page.clusters:
        event = page.goldens.get(cluster.id.encode())
        golden = decode_golden(event) if event else golden_of(page.plan, cluster)
        yield golden_row(golden, columns)


def _membership_rows(page: Page) -> Iterator[Row]:
    for cluster in page.clusters:
        for node in cluster.nodes:
            for member in node.members:
                yield member.source, member.id, cluster.id


def _cluster_columns(plan: Plan) -> Sequence[Column]:
    return (*_CLUSTERS, Column("looked_up_as")) if plan.lookup else _CLUSTERS


def _rows_of_clusters(page: Page) -> Iterator[Row]:
    """A look-up joins no clusters, so one more column says which records go together."""
    if not page.plan.lookup:
        return _cluster_rows(page)
    found = counterpart_clusters(page.plan, page.tx, page.clusters)
    return ((*row, found[Ref(str(row[0]), str(row[1]))]) for row in _cluster_rows(page))


def _cluster_rows(page: Page) -> Iterator[Row]:
    names, to_master = page.plan.pass_names, _weights_against_masters(page)

    @cache
    def passes_of(indexes: frozenset[int]) -> str:
        return "|".join([names[index] for index in sorted(indexes)])

    for cluster in page.clusters:
        node = cluster.nodes[0]
        if len(cluster.nodes) == len(node.members) == 1:
            member, weight = node.members[0], node.weight / BIT
            yield member.source, member.id, cluster.id, 1, True, None, weight, "", member.kind
            continue
        size, master = cluster.size, master_of(cluster.nodes).members[0]
        joined, kind = _joining_links(cluster), cluster_kind(members_of(cluster.nodes))
        for node in cluster.nodes:
            links = joined[node.id]
            best = max(map(_weight, links)) / BIT if links else None
            passes = passes_of(frozenset(map(_pass_index, links)))
            against = to_master.get(node.id, node.weight) / BIT
            for member in node.members:
                flag = member is master
                yield member.source, member.id, cluster.id, size, flag, best, against, passes, kind


def _joining_links(cluster: StoredCluster) -> dict[bytes, list[StoredLink | Node]]:
    """Each node's match links within the cluster. A shared node joins its own records."""
    joined: dict[bytes, list[StoredLink | Node]] = {
        node.id: [node] if len(node.members) > 1 else [] for node in cluster.nodes
    }
    for link in cluster.links:
        if link.is_match and link.left in joined and link.right in joined:
            joined[link.left].append(link)
            joined[link.right].append(link)
    return joined


def _weights_against_masters(page: Page) -> dict[bytes, int]:
    plan = page.plan
    weights: dict[bytes, int] = {}
    unlinked = []
    for cluster in page.clusters:
        if len(cluster.nodes) > 1:
            master = master_of(cluster.nodes).id
            linked = {link.left: link.weight for link in cluster.links if link.right == master}
            linked |= {link.right: link.weight for link in cluster.links if link.left == master}
            for node in cluster.nodes:
                if node.id in linked:
                    weights[node.id] = linked[node.id]
                elif node.id != master:
                    unlinked.append((node.id, master))
    profiles = compared_profiles(plan, page.tx, {end for pair in unlinked for end in pair})
    # While workers run, a node may have gone since its cluster was read.
    if pairs := [pair for pair in unlinked if all(end in profiles for end in pair)]:
        scores = plan.score(profiles, pairs, ignore_keys=True).weight.tolist()
        weights.update(zip([node_id for node_id, _ in pairs], scores, strict=True))
    return weights


def _pair_columns(plan: Plan) -> list[Column]:
    return [*_PAIR, *_weight_columns(plan)]


def _clerical_columns(plan: Plan) -> list[Column]:
    return [*_PAIR, Column("reason"), *_weight_columns(plan)]


def _weight_columns(plan: Plan) -> list[Column]:
    return [Column(f"weight_{name}", Type.FLOAT) for name in plan.matcher.weight_names]


def _pair_rows(page: Page) -> Iterator[Row]:
    rows, weights, passes = [], [], page.plan.pass_names
    for cluster in page.clusters:
        if not cluster.links and len(cluster.nodes[0].members) == 1 == len(cluster.nodes):
            continue
        for one, other, link in inner_links(cluster):
            if isinstance(link, Node) or link.is_match:
                left, right = (one.source, one.id), (other.source, other.id)
                ends = left + right if left < right else right + left
                rows.append((*ends, passes[link.pass_index], link.weight / BIT))
                weights.append(link.weights)
    return map(add, rows, map(tuple, page.plan.weights_in_bits(weights)))


def _clerical_rows(run: Run) -> Iterator[Row]:
    for rows in run.engine.store.scan("reviews"):
        for review in (REVIEWS.decode(row) for _, row in rows):
            ends = [review.left.source, review.left.id, review.right.source, review.right.id]
            yield [*ends, review.pass_name, review.weight, review.reason, *review.weights.values()]


def _reject_rows(run: Run) -> Iterator[Row]:
    rejects = run.rejects
    if rejects is None:
        pages = run.engine.store.scan("rejects")
        rejects = (REJECTS.decode(row) for rows in pages for _, row in rows)
    for reject in rejects:
        key, value = ((part or b"").decode(errors="replace") for part in (reject.key, reject.value))
        yield [reject.origin, reject.partition, reject.offset, reject.reason, key, value]


RESULTS = [
    Result("clusters", _cluster_columns, of_page=_rows_of_clusters, key=("source", "id")),
    Result("membership", _MEMBERSHIP, of_page=_membership_rows, key=("source", "id")),
    Result("golden", _golden_columns, of_page=_golden_rows, key=("cluster_id",)),
    Result("pairs", _pair_columns, of_page=_pair_rows),
    Result("clerical", _clerical_columns, of_run=_clerical_rows),
    Result("rejects", _REJECTS, of_run=_reject_rows),
    QUALITY,
    *RELATION_RESULTS,
    *REFERENCE_RESULTS,
]
"""Every table of a result. One that is listed here reaches every output."""

RESULT_FILES = [
    "clusters.csv",
    "golden.csv",
    "pairs.csv",
    "clerical.csv",
    "rejects.csv",
    "quality.csv",
]
"""Those that a run with any spec writes by default."""
