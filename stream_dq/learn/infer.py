"""`init` and `train`: from records to a spec and its trained numbers, on disk."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from stream_dq.engine.summaries import summarize_sources
from stream_dq.errors import InputError, SpecError
from stream_dq.learn.columns.layout import infer_layout
from stream_dq.learn.model.training import Decision, Training
from stream_dq.learn.reservoir import Sample, draw_sample
from stream_dq.learn.spec_text import spec_text
from stream_dq.match.matcher import Matcher
from stream_dq.match.presets import preset_matching
from stream_dq.match.trained import Chances, Trained, read_trained
from stream_dq.records import Change
from stream_dq.spec.fields import Field
from stream_dq.spec.loading import load_spec, parse_spec
from stream_dq.spec.matching import ELSE, Matching
from stream_dq.spec.model import DEFAULT_NAME, Spec
from stream_dq.spec.sources import Source

LOOSE_BELOW = 20_000
"""Without a fit to choose keys by, fewer records than this get the loose preset keys."""
MAX_CONFLICTS = 0.02
"""A value on which more matches than this differ is too unreliable to be a constraint."""


def infer_fields(changes: Iterable[Change]) -> Spec:
    """A spec with only fields and sources: enough to standardize, and with no training."""
    layout, _ = infer_layout(draw_sample(changes).records)
    return Spec(layout.fields, sources=layout.sources)


def infer_spec(
    changes: Iterable[Change],
    path: Path,
    *,
    name: str = DEFAULT_NAME,
    duplicate_free: bool = False,
    expected_records: int | None = None,
    id_fields: Mapping[str, str] | None = None,
) -> list[str]:
    """Write a spec for these records at `path`, and trained numbers beside it. Gives warnings."""
    sample = draw_sample(changes)
    layout, columns = infer_layout(sample.records)
    compared = layout.compared(columns)
    sources = {
        source: replace(layout.sources.get(source, Source()), duplicate_free=duplicate_free)
        for source in sorted(sample.sources)
    }
    for source in sources.keys() & (id_fields := id_fields or {}):  # Filled in by the reading.
        sources[source] = replace(sources[source], id_field=id_fields[source])
    match, priors = _unpinned(preset_matching(compared))
    spec = Spec(layout.fields, name, sources=sources, match=match)
    training = Training(spec, sample, priors)
    expected = expected_records or training.trained.records
    keys, keys_note = _keys(training, compared, expected)
    idle = training.idle_comparisons()
    match = replace(
        _without(match, idle if len(idle) < len(match.comparisons) else [], training),
        trained=f"{path.stem}.trained.json",
        expected_records=expected,
        passes=(replace(match.passes[0], keys=keys),),
    )
    unused = {field: "it tells no records apart" for field in idle if field in layout.fields}
    unused |= {
        field: "there are too many fields" for field in layout.fields if field not in compared
    }
    text = spec_text(
        replace(spec, match=match), training.trained, unused | layout.left_out, keys_note
    )
    numbers = _trained_text(training.trained, spec, sample)
    Matcher(parse_spec(text, {match.trained: numbers}))
    _write(path.with_name(match.trained), numbers)
    _write(path, text)
    return training.warnings


def train_spec(
    changes: Iterable[Change],
    path: Path,
    *,
    truth: Mapping[tuple[str, str], str] | None = None,
    decisions: Sequence[Decision] = (),
) -> tuple[Path, list[str]]:
    """Fit the spec at `path` again. Gives the file of numbers that it wrote, and warnings."""
    spec = load_spec(path, untrained=True)
    target = path.parent / (spec.match.trained or f"{path.stem}.trained.json")
    if not spec.match.trained:
        raise SpecError(
            f'{path} names no file to train into. Add trained = "{target.name}" under [match].'
        )
    Matcher(replace(spec, match=replace(spec.match, trained="")))
    sample = draw_sample(changes)
    _check_truth(sample, truth)
    earlier = read_trained(spec) if spec.files.get(spec.match.trained) else Trained()
    training = Training(spec, sample, Trained(levels=earlier.levels), truth, decisions)
    if not training.fitted and earlier.frequencies:
        return target, ["there is too little data to train on, so the earlier numbers are kept."]
    _write(target, _trained_text(training.trained, spec, sample))
    return target, training.warnings


def _check_truth(sample: Sample, truth: Mapping[tuple[str, str], str] | None) -> None:
    if truth and not any((r.source, r.id) in truth or ("", r.id) in truth for r in sample.records):
        raise InputError("the truth file labels none of the records that were sampled.")


def _unpinned(match: Matching) -> tuple[Matching, Trained]:
    """A preset with its m and u moved out, to where training may change them."""
    levels = {
        name: {level.test: Chances(level.m or 1, level.u or 1) for level in each.levels}
        for name, each in match.comparisons.items()
    }
    comparisons = {
        name: replace(each, levels=tuple(replace(lv, m=None, u=None) for lv in each.levels))
        for name, each in match.comparisons.items()
    }
    return replace(match, comparisons=comparisons), Trained(levels=levels)


def _keys(
    training: Training, fields: Mapping[str, Field], expected: int
) -> tuple[tuple[str, ...], str]:
    if training.fitted:
        keys, found = training.best_keys(expected)
        if keys:
            return tuple(keys), f"These bring {found:.1%} of the sample's matches together."
    preset = preset_matching(fields, blocking="loose" if expected < LOOSE_BELOW else "typical")
    return preset.passes[0].keys, "These follow from the field types."


def _without(match: Matching, idle: Sequence[str], training: Training) -> Matching:
    """Without the idle comparisons, and without constraints that real matches break."""

    def holds(name: str) -> bool:
        conflicts = training.trained.levels[name][ELSE].m if training.fitted else 0
        return name not in idle and conflicts <= MAX_CONFLICTS

    return replace(
        match,
        comparisons={name: each for name, each in match.comparisons.items() if name not in idle},
        lookalikes={
            name: replace(each, share={n: s for n, s in each.share.items() if n not in idle})
            for name, each in (match.lookalikes or {}).items()
        },
        constraints={n: each for n, each in (match.constraints or {}).items() if holds(n)},
    )


def _trained_text(trained: Trained, spec: Spec, sample: Sample) -> str:
    trained = replace(trained, sources=summarize_sources(spec, sample.records))
    return msgspec.json.format(msgspec.json.encode(trained), indent=1).decode() + "\n"


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}.") from None
