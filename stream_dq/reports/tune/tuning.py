"""Runs the engine in memory on files, or on a sample of them, and gathers the report."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, islice

from msgspec import msgpack
from msgspec.structs import replace

from stream_dq.engine.engine import Engine
from stream_dq.engine.queries.summaries import unfilled_columns
from stream_dq.engine.stages.prepare import Prepared, located, prepare
from stream_dq.errors import InputError, did_you_mean
from stream_dq.files.changes import read_changes
from stream_dq.files.columns import check_columns
from stream_dq.files.ids import IdColumns
from stream_dq.files.options import UNSTATED, FileOptions
from stream_dq.files.table import Input
from stream_dq.learn.reservoir import draw_sample
from stream_dq.match.matcher import Matcher
from stream_dq.match.plan import complete
from stream_dq.match.trained import read_trained
from stream_dq.match.weights import level_bits
from stream_dq.records import Change, Reject
from stream_dq.reporting import Advance, Warn, ignore
from stream_dq.reports.evaluate import read_truth
from stream_dq.reports.tune.candidates import Candidates
from stream_dq.reports.tune.cutoffs import try_cutoffs
from stream_dq.reports.tune.passes import PassWeights
from stream_dq.reports.tune.report import (
    FieldWeights,
    Figures,
    LargeCluster,
    LevelWeight,
    TuningReport,
)
from stream_dq.reports.tune.result import Result
from stream_dq.reports.tune.truth import Truth
from stream_dq.spec.model import Spec
from stream_dq.spec.unknown import UnknownNames
from stream_dq.store.base import pack

BATCH_SIZE = 20_000
LIST_LENGTH = 10
RECORDS_SHOWN = 12

_unpack = msgpack.Decoder(Prepared).decode


def tune(
    files: Sequence[Input],
    spec: Spec,
    sample_size: int,
    *,
    truth_file: Input | None = None,
    only_pass: str | None = None,
    ids: Sequence[str] = (),
    options: FileOptions = UNSTATED,
    advance: Advance = ignore,
) -> TuningReport:
    """`advance` hears how many rows were read, and how many each further cutoff ran."""
    warnings: list[str] = []
    labels = read_truth(truth_file, warnings.append) if truth_file else {}
    with Engine.open(
        spec if only_pass is None else _with_one_pass(spec, only_pass), None
    ) as engine:
        rows = _Rows(files, IdColumns(ids), options, engine, warnings.append, advance)
        changes, total = _bounded(iter(rows), sample_size)
        batches: list[bytes] = []
        for start in range(0, len(changes), BATCH_SIZE):
            prepared = prepare(engine.plan, changes[start : start + BATCH_SIZE])
            batches.append(pack(prepared))
            rows.rejects += engine.apply_prepared(prepared).counts["rejected"]
        result = Result(engine)
        if not result.records:
            raise InputError(f"there are no records to tune on ({rows.rejects:,} were rejected).")
        pairs = Candidates(result)
    truth = Truth(truth_file, labels, result, pairs) if truth_file else None

    def run_with(other: Spec) -> Result:
        with Engine.open(other, None) as engine:
            for batch in batches:
                # A cutoff changes no standard form, but decides whether a record matches itself.
                engine.apply_prepared(located(engine.plan, _unpack(batch)))
            advance(len(changes))
            return Result(engine)

    settings = result.plan.matcher.settings
    passes = [each for each in settings.passes if each.enabled]
    keys = {key for each in passes for key in each.keys}
    outcomes = result.matches.total(), result.clerical.total(), result.residuals_after(len(passes))
    return TuningReport(
        name=", ".join(path.name for path in files),
        spec=spec.name,
        records=result.records,
        sampled_from=total,
        rejects=rows.rejects,
        clusters=len(result.groups),
        max_block=settings.max_block,
        mode=spec.reference.mode if spec.reference else settings.mode,
        reference_source=spec.reference.source if spec.reference else None,
        only_pass=only_pass,
        passes_not_run=[each.name for each in settings.passes if not each.enabled],
        total=Figures(*pairs.totals(keys), *outcomes),
        equal_records=result.records - len(result.nodes),
        refused=result.refused,
        passes=[PassWeights(*each, result, pairs, truth).report() for each in enumerate(passes)],
        keys=pairs.key_figures(),
        fullest_blocks=pairs.overflowed(keys)[:LIST_LENGTH],
        fields=_field_weights(result.plan.matcher),
        largest_clusters=_largest_clusters(result, truth),
        accuracy=truth.accuracy() if truth else None,
        cutoffs=try_cutoffs(result, pairs.scores.weight, truth, run_with),
        warnings=warnings,
    )


def _with_one_pass(spec: Spec, name: str) -> Spec:
    passes = complete(spec, read_trained(spec)).passes
    names = [each.name for each in passes]
    if name not in names:
        raise InputError(f'the spec has no pass "{name}". {did_you_mean(name, names)}')
    passes = tuple(replace(each, enabled=each.name == name) for each in passes)
    return replace(spec, match=replace(spec.match, passes=passes))


class _Rows:
    """The files' changes, read once, so that a pipe will do."""

    def __init__(
        self,
        files: Sequence[Input],
        ids: IdColumns,
        options: FileOptions,
        engine: Engine,
        warn: Warn,
        advance: Advance,
    ) -> None:
        self._items = read_changes(
            files,
            on_warning=warn,
            sources=engine.spec.sources,
            ids=ids,
            options=options,
            check=UnknownNames(engine.plan.columns, warn).check,
        )
        self._columns, self._warn, self._advance = engine.plan.columns, warn, advance
        self._unfilled = unfilled_columns(engine.plan.spec)
        self.rejects = 0

    def __iter__(self) -> Iterator[Change]:
        for name, items in groupby(self._items, lambda item: item.origin and item.origin.place):
            head = list(islice(items, 1000))
            check_columns(self._columns, name or "", head, self._warn, self._unfilled)
            for number, item in enumerate(chain(head, items), 1):
                if isinstance(item, Reject):
                    self.rejects += 1
                else:
                    yield item
                if number % 1000 == 0:
                    self._advance(1000)


def _bounded(changes: Iterator[Change], size: int) -> tuple[list[Change], int | None]:
    """Every change, or a sample of the live records and how many there are."""
    # A sample may grow by half before it is cut down.
    head = list(islice(changes, size * 3 // 2 + 1))
    if len(head) <= size * 3 // 2:
        return head, None
    sample = draw_sample(chain(head, changes), size)
    return sample.records, sample.total


def _field_weights(matcher: Matcher) -> list[FieldWeights]:
    settings = matcher.settings
    used = {
        name
        for each in settings.passes
        if each.enabled and not (each.rules or each.terms)
        for name in each.comparisons or settings.comparisons
    }
    fields = []
    for name, comparison in settings.comparisons.items():
        levels = []
        for level in comparison.levels:
            fitted = level.weight is None
            m, u = (level.m, level.u) if fitted else (None, None)
            by_frequency = bool(
                fitted and level.rarity and comparison.frequencies and settings.trained
            )
            levels.append(LevelWeight(level.test, m, u, round(level_bits(level), 2), by_frequency))
        if name in used:
            fields.append(FieldWeights(name, levels))
    return fields


def _largest_clusters(result: Result, truth: Truth | None) -> list[LargeCluster]:
    groups = (group for group in result.groups if len(group) > 1)
    return [
        LargeCluster(
            len(group),
            len(set(truth.of(group))) if truth else None,
            [result.record(member) for member in group[:RECORDS_SHOWN]],
        )
        for group in heapq.nsmallest(LIST_LENGTH, groups, lambda group: (-len(group), group[0].ref))
    ]
