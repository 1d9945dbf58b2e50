"""`init` and `train`: from records to a spec and its trained numbers, on disk."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.summaries import summarize_sources
from stream_dq.engine.queries.twins import twins_among
from stream_dq.engine.stewardship.labels import Answer
from stream_dq.errors import InputError, SpecError
from stream_dq.files.writing import write_whole
from stream_dq.learn.columns.layout import infer_layout
from stream_dq.learn.deleted_rows import propose_marks
from stream_dq.learn.model.candidates import sharing_a_key
from stream_dq.learn.model.first_fit import fit_matching
from stream_dq.learn.model.outcome import as_text, untrained
from stream_dq.learn.model.quality import Quality
from stream_dq.learn.model.readings import Standardized, standardize_records
from stream_dq.learn.model.regression import Regression
from stream_dq.learn.model.selection import select_fields
from stream_dq.learn.model.training import Training
from stream_dq.learn.null_parents import without_null_parents
from stream_dq.learn.relations import relation_hints, with_relations
from stream_dq.learn.repeats import are_mostly_repeats, split_repeats
from stream_dq.learn.report import Learned, report, report_of_training
from stream_dq.learn.reservoir import Sample, draw_sample
from stream_dq.learn.retraining import taught_spec
from stream_dq.learn.spec_text import spec_text
from stream_dq.learn.versions import with_versions
from stream_dq.learn.watch_list import (
    KEYS_NOTE,
    learn_watch_list,
    recounted,
    sample_with_reference,
    weighs_aliases,
)
from stream_dq.match.comparisons import Comparer
from stream_dq.match.derived import written_out
from stream_dq.match.keys import Keys
from stream_dq.match.language import Compiler
from stream_dq.match.matcher import Matcher
from stream_dq.match.trained import Chances, Trained, read_trained
from stream_dq.records import Change
from stream_dq.spec.fields import Field
from stream_dq.spec.loading import load_spec, parse_spec
from stream_dq.spec.matching import Reference, WantedReference
from stream_dq.spec.model import DEFAULT_NAME, Spec
from stream_dq.spec.sources import EXCEPT_REPEATS, DuplicateFree, Source, stated_of


def infer_fields(changes: Iterable[Change]) -> Spec:
    """A spec with only fields and sources: enough to standardize, and with no training."""
    layout, _ = infer_layout(without_null_parents(draw_sample(changes).records))
    return Spec(layout.fields, sources=layout.sources)


def infer_spec(
    changes: Iterable[Change],
    path: Path,
    *,
    name: str = DEFAULT_NAME,
    duplicate_free: DuplicateFree = None,
    expected_records: int | None = None,
    id_fields: Mapping[str, str] | None = None,
    feeds: Mapping[str, Source] | None = None,
    reference: WantedReference | None = None,
    households: bool = False,
) -> Learned:
    """Write a spec for these records at `path`, and trained numbers beside it.

    `feeds` has the settings with which sources were read from their topics.
    """
    if reference is None:
        sample = draw_sample(changes)
    else:
        sample, rows = sample_with_reference(changes, reference.source)
        if watch_list := learn_watch_list(sample, rows, reference):
            spec, numbers, learned = watch_list
            match = replace(spec.match, trained=numbers_path(path).name)
            sources = _as_read(spec.sources, spec.fields, id_fields, feeds)
            spec = replace(spec, name=name, sources=sources, match=match, households=households)
            _write(
                path, spec_text(with_versions(spec, sample.records), learned, KEYS_NOTE), numbers
            )
            return learned
        if duplicate_free is None:
            duplicate_free = reference.mode == "one_to_one"
    stated = stated_of(sample.sources, duplicate_free)
    whole = sample
    sample, repeats = split_repeats(whole)
    layout, columns = infer_layout(without_null_parents(sample.records))
    sources = {source: layout.sources.get(source, Source()) for source in sorted(sample.sources)}
    sources = _as_read(sources, layout.fields, id_fields, feeds)
    spec = Spec(layout.fields, name, sources=sources, households=households)
    match, selection, outcome, standardized, keys_note = fit_matching(
        spec, select_fields(layout, columns), columns, sample, stated, expected_records
    )
    spec = replace(spec, match=replace(match, trained=numbers_path(path).name))
    undecided = Counter(each.source for each in repeats if each.source not in stated)
    if reference:  # The engine then joins no repeats.
        undecided.clear()
    spec = _with_duplicate_free(spec, outcome.duplicate_free, undecided, standardized)
    spec = with_relations(with_versions(spec, sample.records), whole.records, whole.total)
    learned = report(spec, layout, selection, outcome, stated)
    learned.hints.extend(relation_hints(spec))
    if reference:
        spec = replace(spec, reference=Reference(reference.source, reference.mode or "best"))
    marks = propose_marks(sample.records)
    learned = replace(learned, hints=[*learned.hints, *(each.hint for each in marks)])
    text = spec_text(spec, learned, keys_note, marks)
    numbers = _trained_text(_only_used(outcome.trained, spec), spec, standardized, repeats)
    _write(path, text, numbers)
    return learned


def _with_duplicate_free(
    spec: Spec, names: Iterable[str], repeats: Counter[str], sample: Standardized
) -> Spec:
    sources = dict(spec.sources)
    for name in names:
        sources[name] = replace(sources[name], duplicate_free=True)
        if repeats[name]:
            parts = Matcher(untrained(spec)).parts
            if are_mostly_repeats(repeats[name], sample.of_source(name, parts)):
                sources[name] = replace(sources[name], duplicate_free=EXCEPT_REPEATS)
    return replace(spec, sources=sources)


def _write(path: Path, text: str, numbers: str) -> None:
    Plan(parse_spec(text, {numbers_path(path).name: numbers}))
    write_whole(numbers_path(path), numbers.encode())
    write_whole(path, text.encode())


def _as_read(
    sources: Mapping[str, Source],
    fields: Mapping[str, Field],
    id_fields: Mapping[str, str] | None,
    feeds: Mapping[str, Source] | None,
) -> dict[str, Source]:
    """With the id columns, which are known only once the files are read, and topics' settings."""
    found = {n: replace(each, id_field=(id_fields or {}).get(n, "")) for n, each in sources.items()}
    for name, feed in (feeds or {}).items():
        found[name] = _with_feed(found.get(name, Source()), feed, fields)
    return found


def numbers_path(spec: Path) -> Path:
    """Where `infer_spec` writes the trained numbers."""
    return spec.parent / f"{spec.stem}.trained.json"


def train_spec(
    changes: Iterable[Change],
    path: Path,
    *,
    truth: Mapping[tuple[str, str], str] | None = None,
    decisions: Sequence[Answer] = (),
) -> tuple[Path, Learned]:
    """Fit the spec at `path` again. Gives the file of numbers that it wrote, and a report."""
    spec = load_spec(path, untrained=True)
    trained, learned = retrain(spec, changes, truth, decisions)
    target = path.parent / spec.match.trained
    if trained is not spec:
        write_whole(target, trained.files[spec.match.trained].encode())
    return target, learned


def retrain(
    spec: Spec,
    changes: Iterable[Change],
    truth: Mapping[tuple[str, str], str] | None = None,
    decisions: Sequence[Answer] = (),
) -> tuple[Spec, Learned]:
    """The spec with new trained numbers among its files, or itself if the records are too few."""
    if not spec.match.trained:
        name = f"{Path(spec.path or spec.name).stem}.trained.json"
        raise SpecError(
            f'{spec.path} names no file to train into. Add trained = "{name}" under [match].'
        )
    Matcher(untrained(spec))
    sample = draw_sample(changes)
    _check_truth(sample, truth)
    if weighs_aliases(spec):
        counts = {spec.match.trained: recounted(spec, sample.records)}
        counted = replace(spec, files=spec.files | counts)
        return taught_spec(counted, sample, decisions, truth), Learned([], Quality(), [], [])
    earlier = read_trained(spec) if spec.files.get(spec.match.trained) else Trained()
    # Training changes no spec, so what that says of its sources holds.
    stated = {n: bool(spec.sources.get(n, Source()).duplicate_free) for n in sample.sources}
    distinct, repeats = split_repeats(sample)
    comparisons = written_out(spec).comparisons.values()
    has_title = any(each.graded for each in comparisons)
    if has_title or (comparisons and all(each.supporting for each in comparisons)):
        fitter: Regression | Training = Regression(spec, distinct, stated)
        was_trained = bool(earlier.levels)
    else:
        start = Trained(levels=_without_weights(earlier.levels))
        fitter = Training(spec, distinct, start, stated)
        was_trained = bool(earlier.frequencies or earlier.grams)
    outcome = fitter.outcome
    if was_trained and not outcome.fitted:
        kept = "there is too little data to train on, so the earlier numbers are kept."
        return taught_spec(spec, sample, decisions, truth), Learned([], Quality(), [kept], [])
    numbers = _trained_text(outcome.trained, spec, fitter.standardized, repeats)
    trained = replace(spec, files=spec.files | {spec.match.trained: numbers})
    return taught_spec(trained, sample, decisions, truth), report_of_training(outcome)


def _with_feed(source: Source, feed: Source, fields: Mapping[str, Field]) -> Source:
    """That a number is no count from 1970 needs saying only of a date."""
    dates = source.date_columns(fields)
    epochs = {name: unit for name, unit in feed.epochs.items() if unit != "none" or name in dates}
    return replace(source, topic=feed.topic, id_field=feed.id_field, epochs=epochs)


def _check_truth(sample: Sample, truth: Mapping[tuple[str, str], str] | None) -> None:
    if truth and not any((r.source, r.id) in truth or ("", r.id) in truth for r in sample.records):
        raise InputError("the truth file labels none of the records that were sampled.")


def _without_weights(levels: Mapping[str, Mapping[str, Chances]]) -> dict[str, dict[str, Chances]]:
    """So that a comparison which weighed nothing last time may weigh now."""
    return {
        name: {test: replace(each, weight=None) for test, each in own.items()}
        for name, own in levels.items()
    }


def _only_used(trained: Trained, spec: Spec) -> Trained:
    """A column that is not compared leaves none of its values in the trained file."""
    match = written_out(spec)
    compiler = Compiler(spec, match, Trained())
    Comparer(compiler, match.comparisons)
    Keys(compiler, match.passes[0].keys)
    values, counts = {each.value for each in match.comparisons.values()}, compiler.counts
    return replace(
        trained,
        frequencies={v: each for v, each in trained.frequencies.items() if v in values},
        words={v: each for v, each in trained.words.items() if v in counts.words},
        grams={v: each for v, each in trained.grams.items() if v in counts.grams},
    )


def _trained_text(
    trained: Trained, spec: Spec, sample: Standardized, repeats: Sequence[Change]
) -> str:
    """With what the sample looked like, so that a state can tell when its records differ."""
    numbers = {spec.match.trained: as_text(trained)}
    matcher = Matcher(replace(spec, files=spec.files | numbers))
    sources, twins = summarize_sources(spec, sample.records), {}
    for name in sources:
        if duplicate_free := spec.sources.get(name, Source()).duplicate_free:
            profiles = sample.of_source(name, matcher.parts)
            if duplicate_free != EXCEPT_REPEATS:  # A state keeps its repeats apart, as twins.
                own = [each for each in repeats if each.source == name]
                profiles += standardize_records(spec, matcher.parts, own)
            keys = [matcher.keys(profiles)]
            left, right, shared = sharing_a_key(profiles, keys, matcher.settings.max_block)
            twins[name] = twins_among(matcher, profiles, np.stack([left, right]), shared)
    return as_text(replace(trained, sources=sources, twins=twins))
