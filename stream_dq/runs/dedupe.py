"""The engine over files."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.fit import RECORDS_SAMPLED, current_alarms
from stream_dq.engine.queries.status import Status
from stream_dq.engine.queries.twins import twin_warning
from stream_dq.errors import InputError
from stream_dq.files.changes import check_ids, default_source, read_changes
from stream_dq.files.columns import field_check
from stream_dq.files.ids import IdColumns
from stream_dq.files.options import UNSTATED, FileOptions
from stream_dq.files.table import Input
from stream_dq.files.writing import output_folder, refuse_overwriting
from stream_dq.garbage import collecting_seldom
from stream_dq.learn.infer import infer_spec
from stream_dq.learn.report import Learned
from stream_dq.records import Change, Ref
from stream_dq.reporting import QUIET, Reporter, ignore
from stream_dq.runs.export import RESULT_FILES, remove_outdated, schemas_for
from stream_dq.runs.feeding import (
    BATCH_SIZE,
    LEAST_FOR_A_TASK,
    Item,
    Packed,
    check_files,
    in_batches,
    is_large,
    keeping,
    packed,
    prepared_batches,
    rereadable,
)
from stream_dq.runs.outputs import EVENT_LOG, CsvFolder, Output
from stream_dq.runs.partitioning import GROUP_SIZE
from stream_dq.runs.parts import resolve_in_parts
from stream_dq.runs.previous_spec import (
    NUMBERS,
    SPEC,
    keeping_previous_spec,
    kept_pair,
)
from stream_dq.runs.relation_outputs import RELATION_RESULTS
from stream_dq.runs.replacing import (
    Export,
    Limits,
    lacking_records,
    refuse_doubts,
    stored_records,
    with_deletes,
)
from stream_dq.runs.resolving import resolve, twin_check
from stream_dq.spec.loading import check_name, load_spec
from stream_dq.spec.matching import WantedReference
from stream_dq.spec.model import DEFAULT_NAME, Spec
from stream_dq.spec.sources import DuplicateFree, Source, stated_of
from stream_dq.standardize.sharing import sharing_parsed_values
from stream_dq.store.opening import state_names


class Summary(Struct):
    counts: dict[str, int]
    """This run's records, by outcome."""
    status: Status
    inferred_spec: str | None
    seconds: float
    stages: dict[str, float]
    learned: Learned | None = None
    """What the columns were taken for and how good the result seems, if a spec was learned."""
    further_tables: list[str] = []
    """Households and relations, if the spec has them."""

    def warnings(self, rejects: str) -> Iterator[str]:
        """What is amiss in the result. `rejects` says where the user finds those."""
        status = self.status
        if status.common_examples:
            named = ", ".join(f'{each.field} "{each.value}"' for each in status.common_examples[:3])
            yield (
                f"many different entities hold {named}, so no weight was given for that. "
                f"Common values in all: {sum(status.common_values.values()):,}."
            )
        if rejected := self.counts.get("rejected"):
            yield f"{rejected:,} records were rejected; {rejects} says why."


def dedupe(
    files: Sequence[Input],
    out: Path,
    given: Path | Spec | None = None,
    state: str | None = None,
    *,
    name: str | None = None,
    ids: Sequence[str] = (),
    options: FileOptions = UNSTATED,
    batch_size: int | None = None,
    duplicate_free: DuplicateFree = None,
    reference: WantedReference | None = None,
    households: bool = False,
    reporter: Reporter = QUIET,
    may_number: bool = False,
    output: Output | None = None,
    replacing: Limits | None = None,
) -> Summary:
    """`out` gets a spec that is learned, and the result too unless that has another `output`.

    With `may_number`, even a state takes row numbers for ids, since it gets no other files.
    With `replacing`, the records of the files' sources that they lack are deleted.
    """
    if replacing and not state:
        raise InputError("--replace deletes records from a state, so it needs --state.")
    started, inferred, learned = time.monotonic(), None, None
    inputs = [*files, given, state and Path(state)]
    output = output or CsvFolder(out)
    _spare(inputs, out, [*RESULT_FILES, EVENT_LOG])
    with (
        rereadable(files) as paths,
        output_folder(out, reporter.warn),
        collecting_seldom(),
        ExitStack() as whole_run,
    ):
        named = IdColumns(ids)
        check_ids(paths, named, options)
        need_ids = bool(state) and not may_number
        read = partial(
            read_changes, need_ids=need_ids, on_warning=reporter.warn, ids=named, options=options
        )
        large = is_large(paths)
        in_parts = large and not state and not batch_size
        kept: list[Packed] = []
        if given:
            spec = given if isinstance(given, Spec) else load_spec(given)
            check_name(spec, name)
        elif state and (names := state_names(state)) and (name is None or name in names):
            with Engine.open(None, state, name) as engine:
                spec = engine.spec
            if households and not spec.households:
                raise InputError(
                    "this state has no households. Write its spec out with `stream-dq spec`, add "
                    "households = true at the top, and run `stream-dq rebuild` with it."
                )
        else:
            inferred = out / SPEC
            if not large:
                whole_run.enter_context(sharing_parsed_values())
            _spare(inputs, out, [SPEC, NUMBERS, *(each.name for each in kept_pair(inferred))])
            # Warnings come from the reading whose records are resolved.
            first = (
                keeping(in_batches(read(paths), GROUP_SIZE), kept)
                if in_parts and not reference  # Its rows may turn out to add up.
                else read(paths, on_warning=ignore)
            )
            learned = _infer(
                first,
                named,
                inferred,
                name or DEFAULT_NAME,
                duplicate_free,
                reference,
                households,
                reporter,
            )
            spec = load_spec(inferred)
        if households:
            spec = replace(spec, households=True)
        if reference:
            reference.check(spec.reference)
        # As written: a lone source names the id column of every file.
        read = partial(read, sources=spec.sources)
        if duplicate_free is not None and not inferred:
            spec = _overruled(spec, duplicate_free, read(paths, on_warning=ignore))
        plan = Plan(spec)
        output.check(schemas_for(plan, output), inputs)
        check_files(spec, paths, read, reporter.warn)
        items = read(paths, check=field_check(plan.columns, ignore if inferred else reporter.warn))
        if replacing:
            items = with_deletes(items, _lacking(plan, state, paths, read, replacing, reporter))
        twin_sample = 0 if inferred else RECORDS_SAMPLED  # Learning has just measured these.
        if in_parts:
            pieces = kept or map(packed, in_batches(items, GROUP_SIZE))
            resolved = resolve_in_parts(plan, pieces, out, output, reporter, twin_sample)
        else:
            size = batch_size or BATCH_SIZE
            in_parallel = large and size >= LEAST_FOR_A_TASK
            batches = prepared_batches(plan, in_batches(items, size), in_parallel)
            with Engine.open(plan, state) as engine, closing(batches):
                resolved = resolve(engine, batches, output, bool(state), reporter, twin_sample)
                for alarm in current_alarms(plan, engine.store):
                    reporter.warn(alarm)
        remove_outdated(plan, output, inputs)
    for drift in twin_check(plan).drift(resolved.twins):
        reporter.warn(twin_warning(drift))
    return Summary(
        dict(resolved.counts),
        resolved.status,
        str(inferred) if inferred else None,
        round(time.monotonic() - started, 3),
        {stage: round(seconds, 3) for stage, seconds in resolved.stages.items()},
        learned,
        [each.name for each in RELATION_RESULTS if each.when(spec)],
    )


def _spare(inputs: Sequence[object], out: Path, written: Sequence[str]) -> None:
    refuse_overwriting(inputs, [out / name for name in written])


def _lacking(
    plan: Plan,
    state: str | None,
    paths: Sequence[Input],
    read: Callable[..., Iterator[Item]],
    limits: Limits,
    reporter: Reporter,
) -> set[Ref]:
    read = partial(read, on_warning=refuse_doubts, check=field_check(plan.columns, ignore))
    exports = []
    for path in paths:
        is_file = isinstance(path, Path)
        exports.append(Export(str(path), default_source(path), read([path]), is_file))
    with Engine.open(plan, state) as engine, reporter.progress("Comparing", None):
        return lacking_records(exports, stored_records(plan, engine.store), limits, reporter.warn)


def _infer(
    items: Iterator[Item],
    ids: IdColumns,
    path: Path,
    name: str,
    duplicate_free: DuplicateFree,
    reference: WantedReference | None,
    households: bool,
    reporter: Reporter,
) -> Learned:
    with keeping_previous_spec(path, NUMBERS, reporter.warn), reporter.progress("Learning", None):
        changes = (item for item in items if isinstance(item, Change))
        learned = infer_spec(
            changes,
            path,
            name=name,
            duplicate_free=duplicate_free,
            id_fields=ids.by_source,
            reference=reference,
            households=households,
        )
    for warning in learned.warnings:
        reporter.warn(warning)
    return learned


def _overruled(spec: Spec, duplicate_free: DuplicateFree, items: Iterator[Item]) -> Spec:
    names = [*spec.sources, *sorted({item.source for item in items if isinstance(item, Change)})]
    stated = stated_of(names, duplicate_free)
    sources = {name: spec.sources.get(name, Source()) for name in names}
    for name, is_free in stated.items():
        sources[name] = replace(sources[name], duplicate_free=is_free)
    return replace(spec, sources=sources)
