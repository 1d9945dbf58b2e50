"""Fitting a spec whose records are known by a title: products, papers, names alone."""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from stream_dq.learn.model.blocking import Floats, Indexes, encode
from stream_dq.learn.model.decoys import fit_links
from stream_dq.learn.model.frequencies import rounded
from stream_dq.learn.model.logistic import chance, logistic
from stream_dq.learn.model.outcome import MIN_MATCHES, Outcome, broken_constraints
from stream_dq.learn.model.quality import Quality, expected_quality
from stream_dq.learn.model.text_design import INTERCEPT, SIMILARITY, Design
from stream_dq.learn.model.text_duplicates import ALIKE, fit_duplicates
from stream_dq.learn.model.text_pairs import TextPairs
from stream_dq.learn.reservoir import Sample
from stream_dq.match.plan import complete, prior_bits
from stream_dq.match.trained import Chances, Trained
from stream_dq.match.weights import midpoints
from stream_dq.spec.matching import Lookalike
from stream_dq.spec.model import Spec

IDLE_BITS = 0.5
"""A supporting comparison whose weights all lie within this of each other adds nothing."""


def train_on_titles(spec: Spec, sample: Sample, truth: Mapping[tuple[str, str], str]) -> Outcome:
    match, records = complete(spec, Trained()), sample.records
    pairs = TextPairs(spec, match, records)
    design, left, right = Design(pairs.comparer), pairs.left, pairs.right
    rows = design.rows(pairs.cells(left, right))
    entity = encode([truth.get((r.source, r.id)) or truth.get(("", r.id), "") for r in records])
    labelled = (entity[left] > 0) & (entity[right] > 0)
    examples, same = rows[labelled], (entity[left] == entity[right])[labelled].astype(float)

    fitted = (chance(rows @ design.start) > 0.5).sum() >= MIN_MATCHES
    lookalikes: dict[str, Lookalike] = {}
    if not fitted:
        weights, quality = (
            design.start,
            Quality(doubts=("there are too few matches to learn from",)),
        )
    elif pairs.source.all() and pairs.source.max() > 1:
        weights, quality = fit_links(design, rows, left, right, pairs.source)
    else:
        found = fit_duplicates(design, rows, left, right, match.lookalikes or {})
        weights, lookalikes = found.weights, found.lookalikes
        quality = expected_quality(found.chances, np.ones(len(rows)))
        doubt = "no pair is known to be wrong, as one would be between duplicate-free sources"
        quality = replace(quality, doubts=(doubt,))
    if len(examples):
        # What was learned without labels is the prior, and gives way to them.
        weights = logistic(examples, same, 1 - same, weights, design.spread)
        lookalikes = {} if labelled.sum() > len(rows) / 2 else lookalikes
    if sample.total > len(records):
        quality = replace(quality, doubts=(*quality.doubts, "only a sample of the titles was read"))

    chances = chance(rows @ weights)
    trained = Trained(1, max(sample.total, 2), words=pairs.words, grams=pairs.grams)
    unseen = {n: replace(each, rate=1e-6) for n, each in (match.lookalikes or {}).items()}
    # The cutoff is one among candidates, so it does not move with the records that are expected.
    levels = _levels(design, rows, weights, chances, prior_bits(match, trained))
    sure = _sure_by_title(rows, weights, design, left, right, pairs.source)
    return Outcome(
        replace(trained, levels=levels, lookalikes=unseen | lookalikes),
        bool(fitted),
        quality,
        _idle(design, rows, weights, bool(fitted)),
        broken_constraints(pairs.constraints, pairs.profiles, left[sure], right[sure]),
        [],
    )


def _levels(
    design: Design, rows: Floats, weights: Floats, chances: Floats, prior: float
) -> dict[str, dict[str, Chances]]:
    """The title's levels carry the intercept. Here u is counted among near misses."""
    levels = {}
    for name, comparison in design.comparer.comparisons.items():
        reached, bits = rows[:, design.columns(name)], weights[design.columns(name)]
        if name == design.title:
            limits = design.comparer.limits[name]
            reached = np.eye(len(bits))[np.searchsorted(np.negative(limits), -rows[:, SIMILARITY])]
            bits = weights[SIMILARITY] * np.array(midpoints(limits)) + weights[INTERCEPT] - prior
        m, u = (each @ reached + 0.5 for each in (chances, 1 - chances))
        levels[name] = {
            level.test: Chances(
                rounded(m[at] / m.sum()), rounded(u[at] / u.sum()), round(float(bits[at]), 2)
            )
            for at, level in enumerate(comparison.levels)
        }
    return levels


def _idle(design: Design, rows: Floats, weights: Floats, fitted: bool) -> dict[str, str]:
    idle = {}
    for name in design.names(lambda each: each.supporting):
        columns = design.columns(name)
        if np.ptp(weights[columns]) < IDLE_BITS:
            few = "there are too few matches to tell what it adds"
            idle[name] = "it adds nothing to the title" if fitted else few
    return idle


def _sure_by_title(
    rows: Floats, weights: Floats, design: Design, left: Indexes, right: Indexes, source: Indexes
) -> Indexes:
    """Between duplicate-free sources, the pairs with alike titles and no rival that is as alike."""
    alike = np.flatnonzero((rows[:, SIMILARITY] >= ALIKE) & (source[left] * source[right] > 0))
    rivals = np.bincount(np.append(left[alike], right[alike]), minlength=len(source))
    supported = rows[alike] @ weights > 0
    return np.asarray(alike[(rivals[left[alike]] == 1) & (rivals[right[alike]] == 1) & supported])
