"""The commands on files, as functions on data frames."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from stream_dq.api.alerts import Alerts
from stream_dq.api.frames import Frame, Frames, Ids, ResultColumn, by_source
from stream_dq.api.results import Deduplication, FrameOutput, Linkage, ResultFrames
from stream_dq.api.specs import (
    SpecDocument,
    SpecLike,
    document_of,
    learned_document,
    trained_document,
    with_duplicate_free,
    with_reference,
)
from stream_dq.errors import InputError
from stream_dq.files.changes import read_changes
from stream_dq.files.ids import IdColumns
from stream_dq.files.table import Input
from stream_dq.files.urls import is_url
from stream_dq.learn.infer import infer_spec, retrain
from stream_dq.reporting import Reporter
from stream_dq.reports.evaluate import Evaluation, evaluate_files, read_truth
from stream_dq.reports.investigate.investigation import investigate_file
from stream_dq.reports.investigate.report import InvestigationReport
from stream_dq.reports.investigate.request import Request
from stream_dq.runs import dedupe as run
from stream_dq.runs.destinations import output_at
from stream_dq.runs.learning import readable_changes, training_changes
from stream_dq.runs.outputs import Output
from stream_dq.runs.standardizing import standardized
from stream_dq.spec.matching import Mode, WantedReference, wanted_reference
from stream_dq.spec.model import DEFAULT_NAME, Spec
from stream_dq.spec.sources import DuplicateFree
from stream_dq.standardize.rows import dropped_variants

Data = Frame | Mapping[str, Frame]
Names = str | Sequence[str]

REFERENCE_SOURCE = "reference"


def dedupe(
    data: Data,
    spec: SpecLike | None = None,
    *,
    id: Ids = (),
    duplicate_free: DuplicateFree = None,
    households: bool = False,
    out: str | None = None,
) -> Deduplication:
    """Resolve a frame, or a dict of frames by source. Without a spec, learn one first.

    `id` names the column of ids if it is not "id", or each source's in a dict. `duplicate_free`
    says whether the sources hold each entity only once: all of them, or in a dict some by name.
    `households` also groups people by their homes.
    `out` is the URL of a database that gets the result too.
    """
    given = None if spec is None else document_of(spec)
    frames = Frames(data, id, _model(given))
    if given and duplicate_free:
        given = with_duplicate_free(given, frames.source_names(given._spec), duplicate_free)
    if given and households:
        given = given.with_settings({"households": True})
    output = FrameOutput((), _stored_at(out))
    with Alerts() as alerts:
        tables, used = _resolve(frames, given, output, alerts, duplicate_free, households)
        return Deduplication(
            clusters=tables["clusters"],
            golden=tables["golden"],
            pairs=tables["pairs"],
            review=tables["clerical"],
            rejects=tables["rejects"],
            problems=tables["quality"],
            spec=used,
            quality=used.quality,
            warnings=alerts.texts,
            tables=tables,
        )


def link(
    data: Data,
    reference: Frame,
    spec: SpecLike | None = None,
    *,
    id: Ids = (),
    mode: Mode | None = None,
    out: str | None = None,
) -> Linkage:
    """Find each record of `data` in a trusted `reference`. Without a spec, learn one first.

    `mode` is by default the spec's, or else "best". For a watch list give "screen", and the
    hits are in the result's `review`.
    """
    given = None if spec is None else document_of(spec)
    model = _model(given)
    source = model.reference.source if model and model.reference else REFERENCE_SOURCE
    wanted = wanted_reference(source, mode or "best")
    if model and len(model.sources) > 1 and source not in model.sources:
        raise InputError(
            f"the spec does not say which of its sources ({', '.join(model.sources)}) is the "
            'reference. Name it as "source" under [reference].'
        )
    named = by_source(data, model, source)
    if source in named:
        raise InputError(f'"{source}" names the reference, so no frame of data can have that name.')
    frames = Frames({**named, source: reference}, id, model)
    if other := next(iter(frames.naming_sources), None):
        raise InputError(
            f'{other} has a "source" column, which would overrule which side its records are on. '
            "Rename or drop it."
        )
    section = {"source": source} | ({"mode": mode} if mode else {})
    output = FrameOutput(("clusters", "golden", "pairs"), _stored_at(out))
    with Alerts() as alerts:
        base = given or _learn(frames, alerts, reference=wanted)
        linking = with_reference(base, list(named), section)
        tables, used = _resolve(frames, linking, output, alerts)
        return Linkage(
            matches=tables["matches"],
            data_duplicates=tables["data_duplicates"],
            reference_duplicates=tables["reference_duplicates"],
            data_residuals=tables["data_residuals"],
            reference_residuals=tables["reference_residuals"],
            review=tables["clerical"],
            rejects=tables["rejects"],
            problems=tables["quality"],
            spec=used,
            quality=used.quality,
            warnings=alerts.texts,
            tables=tables,
        )


def learn_spec(
    data: Data,
    *,
    id: Ids = (),
    name: str = DEFAULT_NAME,
    duplicate_free: DuplicateFree = None,
    expected_records: int | None = None,
    reference: str | None = None,
    mode: Mode | None = None,
    households: bool = False,
) -> SpecDocument:
    """Infer a spec from records and train it, as `stream-dq init` does.

    `reference` names the source in which to look up the others' records, and `mode` says how.
    `households` makes a spec that also groups people by their homes.
    """
    wanted = wanted_reference(reference, mode)
    _check_at_least(2, expected_records=expected_records)
    with Alerts() as alerts:
        frames = Frames(data, id)
        return _learn(frames, alerts, name, duplicate_free, expected_records, wanted, households)


def train_spec(
    data: Data, spec: SpecLike, *, id: Ids = (), truth: Frame | None = None
) -> SpecDocument:
    """Give a copy of a spec with its weights fitted to these records.

    `truth` may label some of them, in the columns id and entity, and perhaps source.
    """
    given = document_of(spec, untrained=True)
    frames = Frames(data, id, given._spec)
    with Alerts() as alerts:
        labels = None if truth is None else read_truth(_labels("truth", truth), alerts.add)
        changes = training_changes(frames.tables, given._spec, frames.ids, Reporter(alerts.add))
        file = given._spec.match.trained or "spec.trained.json"
        start = replace(given._spec, match=replace(given._spec.match, trained=file))
        trained, learned = retrain(start, changes, labels)
        for warning in learned.warnings:
            alerts.add(warning)
        return given if trained is start else trained_document(given, trained.files[file], learned)


def standardize_records(
    frame: Frame, spec: SpecLike | None = None, *, id: Ids = (), parts: bool = False
) -> Frame:
    """Give each raw column as text, beside its standard forms. `parts` adds every part."""
    model = None if spec is None else document_of(spec, untrained=True)._spec
    frames = _lone(frame, id, model)
    rows, places = [], []
    with Alerts() as alerts:
        for sentence in dropped_variants(model) if model else ():
            alerts.add(sentence)
        table = frames.tables[0]
        with standardized(table, model, alerts.add, frames.ids, parts=parts) as (_, writer, made):
            for row in made:
                rows.append(row)
                places.append(writer.records - 1)
        if writer.rejected:
            alerts.add(f"{writer.rejected:,} records were rejected; the last column says why.")
    columns = {
        name: ResultColumn(str, [row[n] or None for row in rows])
        for n, name in enumerate(writer.header)
    }
    return frames.make(columns, places)


def investigate(
    frame: Frame,
    spec: SpecLike | None = None,
    *,
    id: Ids = (),
    columns: Names = (),
    masks: Names = (),
    words: Names = (),
    top: int = 10,
    examples: int = 3,
) -> InvestigationReport:
    """Profile a frame's columns, patterns and words. The options are those of the command."""
    _check_at_least(0, top=top, examples=examples)
    model = None if spec is None else document_of(spec, untrained=True)._spec
    columns, masks, words = (
        [each] if isinstance(each, str) else each for each in (columns, masks, words)
    )
    request = Request(columns, masks, words, model, top=top or None, examples=examples)
    frames = _lone(frame, id, model)
    return investigate_file(frames.tables[0], request, ids=frames.ids)


def evaluate(clusters: Deduplication | Frame, truth: Frame) -> Evaluation:
    """Score a result, or a frame of id and cluster_id, against one of id and entity."""
    found = clusters.clusters if isinstance(clusters, Deduplication) else clusters
    with Alerts() as alerts:
        return evaluate_files(_labels("clusters", found), _labels("truth", truth), alerts.add)


def _stored_at(url: str | None) -> Output | None:
    if url is None:
        return None
    if not (isinstance(url, str) and is_url(url)):
        raise InputError("out is a database's URL. To get files, save the result's frames.")
    return output_at(url)


def _resolve(
    frames: Frames,
    given: SpecDocument | None,
    output: FrameOutput,
    alerts: Alerts,
    duplicate_free: DuplicateFree = None,
    households: bool = False,
) -> tuple[dict[str, Frame], SpecDocument]:
    """The result's frames by name, and the spec that was used."""
    with TemporaryDirectory(prefix="stream-dq-") as scratch:
        folder = Path(scratch)
        summary = run.dedupe(
            frames.tables,
            folder,
            _model(given),
            ids=frames.ids,
            duplicate_free=None if given else duplicate_free,  # A given spec says so itself.
            reporter=Reporter(alerts.add),
            households=households,
            output=output,
        )
        for warning in summary.warnings("the result's rejects"):
            alerts.add(warning)
        if given is None:
            assert summary.inferred_spec and summary.learned
            given = learned_document(Path(summary.inferred_spec), summary.learned)
    return ResultFrames(output, frames, given._spec).tables(), given


def _learn(
    frames: Frames,
    alerts: Alerts,
    name: str = DEFAULT_NAME,
    duplicate_free: DuplicateFree = None,
    expected_records: int | None = None,
    reference: WantedReference | None = None,
    households: bool = False,
) -> SpecDocument:
    named = IdColumns(frames.ids)
    listed = reference.source if reference else ""
    items = read_changes(frames.tables, ids=named, on_warning=alerts.add, may_repeat=listed)
    with TemporaryDirectory(prefix="stream-dq-") as scratch:
        path = Path(scratch, "spec.toml")
        learned = infer_spec(
            readable_changes(items, Reporter(alerts.add)),
            path,
            name=name,
            duplicate_free=duplicate_free,
            expected_records=expected_records,
            id_fields=named.by_source,
            reference=reference,
            households=households,
        )
        for warning in learned.warnings:
            alerts.add(warning)
        return learned_document(path, learned)


def _model(document: SpecDocument | None) -> Spec | None:
    return document._spec if document else None


def _lone(frame: Frame, id: Ids, spec: Spec | None) -> Frames:
    if isinstance(frame, Mapping) and len(frame) > 1:
        raise InputError("this function takes one frame at a time.")
    return Frames(frame, id, spec, add_ids=False)


def _labels(name: str, frame: Frame) -> Input:
    """Row numbers are no ids here: they might pass for another column's, and score nonsense."""
    return Frames({name: frame}, add_ids=False).tables[0]


def _check_at_least(least: int, **numbers: int | None) -> None:
    for name, number in numbers.items():
        if number is not None and number < least:
            raise InputError(f"{name} must be at least {least}.")
