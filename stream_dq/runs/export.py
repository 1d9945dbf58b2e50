"""Writes a state's result as CSV files, and its records."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec import Struct, json

from stream_dq.cluster.graph import Node, StoredCluster, StoredLink, master_of, members_of
from stream_dq.engine.commit.rows import REJECTS, REVIEWS
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.answers import inner_links
from stream_dq.engine.queries.finding import scan_clusters
from stream_dq.engine.queries.records import stored_changes
from stream_dq.engine.queries.status import Status
from stream_dq.engine.snapshot import read_whole
from stream_dq.engine.stages.common import compared_profiles
from stream_dq.engine.stages.golden import golden_of
from stream_dq.events import RejectEvent
from stream_dq.files.writing import open_csv, open_text
from stream_dq.match.kinds import cluster_kind
from stream_dq.records import BIT, StoredRecord
from stream_dq.reporting import QUIET, Advance, Reporter, Warn, ignore
from stream_dq.runs.reference_outputs import export_reference_outputs

Row = Sequence[object]
Goldens = Mapping[bytes | None, bytes | None]
"""Clusters' current golden events, which are quicker to read than to work out again."""

RESULT_FILES = ["clusters.csv", "golden.csv", "pairs.csv", "clerical.csv", "rejects.csv"]
_CLUSTER_HEADER = [
    *("source", "id", "cluster_id", "cluster_size", "is_master"),
    *("best_weight", "master_weight", "passes", "cluster_kind"),
]
_PAIR_HEADER = ["left_source", "left_id", "right_source", "right_id", "pass", "weight"]


class _Golden(Struct, gc=False):
    size: int
    values: dict[str, str]
    cluster_kind: str


_decode_golden = json.Decoder(_Golden).decode


def export_state(
    engine: Engine, folder: Path, reporter: Reporter = QUIET, *, with_records: bool = False
) -> Status:
    """Give the status of the state as it was written."""

    def write(state: Engine) -> Status:
        status = state.status()
        with reporter.progress("Writing", status.clusters) as advance:
            export(state, folder, advance)
        if with_records:
            with reporter.progress("Writing records", None):
                export_records(state, folder / "records.jsonl", reporter.warn)
        return status

    return read_whole(engine, write)


def export(
    engine: Engine,
    folder: Path,
    advance: Advance = ignore,
    rejects: Iterable[RejectEvent] | None = None,
    goldens: Goldens | None = None,
) -> None:
    """`advance` hears how many clusters were written. By default the rejects are the state's."""
    plan, store = engine.plan, engine.store
    shares = [f"weight_{name}" for name in plan.matcher.weight_names]
    with ExitStack() as stack:
        clusters, golden, pairs, clerical, rejected = (
            stack.enter_context(open_csv(folder / f"{name}.csv", header))
            for name, header in {
                "clusters": _CLUSTER_HEADER,
                "golden": _golden_header(plan),
                "pairs": [*_PAIR_HEADER, *shares],
                "clerical": [*_PAIR_HEADER, "reason", *shares],
                "rejects": ["origin", "partition", "line_or_offset", "reason", "id", "record"],
            }.items()
        )
        for page in scan_clusters(store):
            clusters.write_rows(_member_rows(plan, Transaction(store), page))
            golden.write_rows(_golden_row(plan, cluster, goldens or {}) for cluster in page)
            pairs.write_rows(_pair_rows(plan, page))
            advance(len(page))
        clerical.write_rows(_clerical_rows(engine))
        if rejects is None:
            rejects = (REJECTS.decode(row) for rows in store.scan("rejects") for _, row in rows)
        rejected.write_rows(map(_reject_row, rejects))
    if plan.spec.reference:
        export_reference_outputs(engine, plan.spec.reference, folder)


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


def _golden_header(plan: Plan) -> list[str]:
    """A column of the spec that has one of the file's own names gives way, with a prefix."""
    own = ("cluster_id", "cluster_size", "cluster_kind")
    columns = []
    for name in plan.survivor.columns:
        if name in own:
            while name in own or name in plan.survivor.columns:
                name = f"golden_{name}"
        columns.append(name)
    return ["cluster_id", "cluster_size", *columns, "cluster_kind"]


def _golden_row(plan: Plan, cluster: StoredCluster, goldens: Goldens) -> Row:
    event = goldens.get(cluster.id.encode())
    golden = _decode_golden(event) if event else golden_of(plan, cluster)
    values = map(golden.values.get, plan.survivor.columns)
    return [cluster.id, golden.size, *values, golden.cluster_kind]


def _member_rows(plan: Plan, tx: Transaction, page: list[StoredCluster]) -> Iterator[Row]:
    to_master = _weights_against_masters(plan, tx, page)
    for cluster in page:
        node = cluster.nodes[0]
        if len(cluster.nodes) == len(node.members) == 1:
            member, weight = node.members[0], node.weight / BIT
            yield member.source, member.id, cluster.id, 1, "true", None, weight, "", member.kind
            continue
        size, master = cluster.size, master_of(cluster.nodes).members[0]
        joined, kind = _joining_links(cluster), cluster_kind(members_of(cluster.nodes))
        for node in cluster.nodes:
            links = joined[node.id]
            best = max([link.weight for link in links]) / BIT if links else None
            indexes = sorted({link.pass_index for link in links})
            passes = "|".join([plan.pass_names[index] for index in indexes])
            against = to_master.get(node.id, node.weight) / BIT
            for member in node.members:
                flag = "true" if member is master else "false"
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


def _weights_against_masters(
    plan: Plan, tx: Transaction, page: list[StoredCluster]
) -> dict[bytes, int]:
    weights: dict[bytes, int] = {}
    unlinked = []
    for cluster in page:
        if len(cluster.nodes) > 1:
            master = master_of(cluster.nodes).id
            linked = {link.left: link.weight for link in cluster.links if link.right == master}
            linked |= {link.right: link.weight for link in cluster.links if link.left == master}
            for node in cluster.nodes:
                if node.id in linked:
                    weights[node.id] = linked[node.id]
                elif node.id != master:
                    unlinked.append((node.id, master))
    profiles = compared_profiles(plan, tx, {end for pair in unlinked for end in pair})
    # While workers run, a node may have gone since its cluster was read.
    if pairs := [pair for pair in unlinked if all(end in profiles for end in pair)]:
        scores = plan.score(profiles, pairs, ignore_keys=True).weight.tolist()
        weights.update(zip([node_id for node_id, _ in pairs], scores, strict=True))
    return weights


def _pair_rows(plan: Plan, page: list[StoredCluster]) -> Iterator[Row]:
    for cluster in page:
        for one, other, link in inner_links(cluster):
            if isinstance(link, Node) or link.is_match:
                yield _pair_row(plan, one, other, link)


def _pair_row(plan: Plan, one: StoredRecord, other: StoredRecord, link: StoredLink | Node) -> Row:
    ends = (one.source, one.id), (other.source, other.id)
    shares = [share / BIT for share in plan.unpack_weights(link.weights)]
    return [*min(ends), *max(ends), plan.pass_names[link.pass_index], link.weight / BIT, *shares]


def _clerical_rows(engine: Engine) -> Iterator[Row]:
    for rows in engine.store.scan("reviews"):
        for review in (REVIEWS.decode(row) for _, row in rows):
            ends = [review.left.source, review.left.id, review.right.source, review.right.id]
            yield [*ends, review.pass_name, review.weight, review.reason, *review.weights.values()]


def _reject_row(reject: RejectEvent) -> Row:
    key, value = ((part or b"").decode(errors="replace") for part in (reject.key, reject.value))
    return [reject.origin, reject.partition, reject.offset, reject.reason, key, value]
