"""A new spec's matching: the fit that suits its fields, and the keys that its matches need."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from stream_dq.fields.presets import preset_matching
from stream_dq.fields.titles import TITLE_KEYS
from stream_dq.learn.columns.layout import Columns
from stream_dq.learn.model.comparisons import starting_matching, without_idle
from stream_dq.learn.model.outcome import Outcome
from stream_dq.learn.model.readings import Standardized
from stream_dq.learn.model.regression import Regression
from stream_dq.learn.model.selection import Selection
from stream_dq.learn.model.training import Training
from stream_dq.learn.reservoir import Sample
from stream_dq.match.derived import starting_levels, written_out
from stream_dq.match.trained import Trained
from stream_dq.spec.fields import Field
from stream_dq.spec.matching import Matching, Pass
from stream_dq.spec.model import Spec

LOOSE_BELOW = 20_000
"""Without a fit to choose keys by, fewer records than this get the loose preset keys."""
ENOUGH_MATCHES = 1000
"""Fewer matches do not show all the ways in which records differ."""


class FirstFit(NamedTuple):
    match: Matching
    selection: Selection
    outcome: Outcome
    standardized: Standardized
    keys_note: str


def fit_matching(
    spec: Spec,
    selection: Selection,
    columns: Columns,
    sample: Sample,
    stated: Mapping[str, bool],
    expected: int | None,
) -> FirstFit:
    """`spec` has only fields and sources. `expected` is the user's number of records to come."""
    start = replace(spec, match=starting_matching(selection, columns, expected or sample.total))
    fitter: Regression | Training
    if selection.titles or not selection.identifying:
        expecting = replace(start, match=replace(start.match, expected_records=expected))
        fitter = Regression(expecting, sample, stated)
        unrelated = selection.supporting.keys() & fitter.unrelated
        if not selection.titles and 0 < len(unrelated) < len(selection.supporting) / 2:
            # The keys are made of all the codes, and those that hold one of these find nothing.
            return fit_matching(
                spec, selection.without(unrelated), columns, sample, stated, expected
            )
        keys = tuple(fitter.best_keys(TITLE_KEYS if selection.titles else 1))
        keys_note = "Each finds matches that the others miss."
    else:
        fitter = Training(start, sample, Trained(levels=starting_levels(start)), stated)
        records = expected or fitter.outcome.trained.records
        keys, keys_note = _keys(fitter, selection.identifying, records)
    outcome = fitter.outcome
    if len(outcome.idle) == len(written_out(start).comparisons):
        outcome = outcome._replace(idle={})
    match = replace(
        without_idle(start, outcome),
        expected_records=expected or outcome.trained.records,
        passes=(Pass("main", keys),),
    )
    return FirstFit(match, selection, outcome, fitter.standardized, keys_note)


def _keys(
    training: Training, fields: Mapping[str, Field], expected: int
) -> tuple[tuple[str, ...], str]:
    keys, found = training.best_keys(expected) if training.outcome.fitted else ([], 0)
    if not keys:
        preset = preset_matching(fields, blocking="loose" if expected < LOOSE_BELOW else "typical")
        return preset.passes[0].keys, "These follow from the field types."
    if training.matches_seen() < ENOUGH_MATCHES:
        keys += preset_matching(fields).passes[0].keys
    return tuple(dict.fromkeys(keys)), f"These bring {found:.1%} of the sample's matches together."
