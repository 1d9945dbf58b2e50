"""The clusters at nearby match cutoffs. Each is a whole run, so it agrees with `evaluate`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from stream_dq.learn.model.logistic import chance
from stream_dq.records import BIT
from stream_dq.reports.evaluate import Score, score_of
from stream_dq.reports.tune.report import CutoffTable, CutoffTrial
from stream_dq.reports.tune.result import Result
from stream_dq.reports.tune.truth import Truth
from stream_dq.spec.matching import Matching, Pass
from stream_dq.spec.model import Spec

SHIFTS = (5, 3, 2, 1, 0, -1, -2, -4)
FURTHER_STEP, MOST_FURTHER_RUNS = 3, 6
"""While the best row is the table's first or last, it grows that way. Each row costs a run."""
WORTH_A_CHANGE = 0.001
"""A smaller gain in F1 is within the noise of a sample."""


def try_cutoffs(
    result: Result, weights: NDArray[np.int32], truth: Truth | None, run: Callable[[Spec], Result]
) -> CutoffTable | None:
    """`weights` are those of the compared pairs. Cutoffs in points are not moved."""
    spec, passes = result.plan.spec, result.plan.matcher.settings.passes
    in_bits = [each for each in passes if each.enabled and _is_in_bits(each)]
    if not in_bits:
        return None
    own = in_bits[0].match_cutoff
    cutoff = spec.match.match_cutoff if own is None else own
    shifted = _shifted
    if result.plan.screens:  # The clerical cutoff alone says what is a hit.
        own, shifted = in_bits[0].clerical_cutoff, _both_shifted
        cutoff = spec.match.clerical_cutoff if own is None else own

    def trial(shift: int) -> CutoffTrial:
        tried = run(replace(spec, match=shifted(spec.match, shift))) if shift else result
        pairs = sum(len(group) * (len(group) - 1) // 2 for group in tried.groups)
        score = truth.evaluate(tried).pairwise if truth else None
        return CutoffTrial(cutoff + shift, len(tried.groups), pairs, tried.clerical.total(), score)

    trials = {shift: trial(shift) for shift in SHIFTS}
    if cutoff > 0 and not any(each.pairs for each in trials.values()):
        # Rows in which nothing matches show no way to go, so try those around an even chance.
        around_even = {shift - round(cutoff) for shift in SHIFTS}
        trials |= {shift: trial(shift) for shift in around_even - trials.keys()}
    best = _best_shift(trials, weights, result.plan.screens)
    for _ in range(MOST_FURTHER_RUNS):
        if min(trials) < best < max(trials):
            break
        further = best + FURTHER_STEP if best > 0 else best - FURTHER_STEP
        trials[further] = trial(further)
        best = _best_shift(trials, weights, result.plan.screens)
    changes = list(_changed_lines(spec.match, shifted(spec.match, best), in_bits))
    rows = [trials[shift] for shift in sorted(trials)]
    return CutoffTable(rows, truth is None, cutoff, cutoff + best, changes)


def _best_shift(
    trials: Mapping[int, CutoffTrial], weights: NDArray[np.int32], screens: bool
) -> int:
    shifts = sorted(trials, reverse=True)
    rows = [trials[shift] for shift in shifts]
    measured = [each.score for each in rows if each.score]
    # Without a truth the weights' odds can rank the cutoffs, but they are no measure of quality.
    scores = dict(zip(shifts, measured or _estimates(rows, weights / BIT), strict=True))
    best = max(shifts, key=lambda shift: (scores[shift].f1, -abs(shift)))
    if scores[best].f1 < scores[0].f1 + WORTH_A_CHANGE:
        return 0
    if screens and not (measured and scores[best].recall >= scores[0].recall):
        return 0  # A miss costs more than F1 says, so no advice may risk one.
    return best


def _is_in_bits(settings: Pass) -> bool:
    return not (settings.rules or settings.terms)


def _shifted(match: Matching, shift: float) -> Matching:
    """A clerical cutoff stays, unless that would leave it above the match cutoff."""
    if not shift:
        return match
    shared = match.match_cutoff + shift

    def moved(each: Pass) -> Pass:
        own = None if each.match_cutoff is None else each.match_cutoff + shift
        clerical = each.clerical_cutoff
        if clerical is not None:
            clerical = min(clerical, shared if own is None else own)
        return replace(each, match_cutoff=own, clerical_cutoff=clerical)

    return replace(
        match,
        match_cutoff=shared,
        clerical_cutoff=min(match.clerical_cutoff, shared),
        passes=tuple(moved(each) if _is_in_bits(each) else each for each in match.passes),
    )


def _both_shifted(match: Matching, shift: float) -> Matching:
    passes = []
    for each in match.passes:
        own = {"match_cutoff": each.match_cutoff, "clerical_cutoff": each.clerical_cutoff}
        moved = {name: cutoff + shift for name, cutoff in own.items() if cutoff is not None}
        passes.append(replace(each, **moved) if _is_in_bits(each) else each)
    return replace(
        match,
        match_cutoff=match.match_cutoff + shift,
        clerical_cutoff=match.clerical_cutoff + shift,
        passes=tuple(passes),
    )


def _changed_lines(old: Matching, new: Matching, used: Sequence[Pass]) -> Iterator[str]:
    places: list[tuple[str, Matching | Pass, Matching | Pass]] = [
        (f'in the pass "{before.name}"', before, after)
        for before, after in zip(old.passes, new.passes, strict=True)
    ]
    if any(each.match_cutoff is None for each in used):
        places.insert(0, ("under [match]", old, new))
    for place, before, after in places:
        for key in ("match_cutoff", "clerical_cutoff"):
            if getattr(before, key) != (value := getattr(after, key)):
                yield f"{key} = {value:g} {place}"


def _estimates(trials: Sequence[CutoffTrial], bits: NDArray[np.float64]) -> Iterator[Score]:
    """The pairs that a lower cutoff joins are as likely to be right as a link of that weight."""
    top = trials[0]
    surest = chance(np.append(bits[bits >= top.cutoff], top.cutoff)).mean()
    gains = [
        (lower.pairs - upper.pairs) * chance(np.array((upper.cutoff + lower.cutoff) / 2))
        for upper, lower in pairwise(trials)
    ]
    right = [float(each) for each in accumulate([top.pairs * surest, *gains])]
    true = max(right) + float(chance(bits[bits < trials[-1].cutoff]).sum())
    for trial, each in zip(trials, right, strict=True):
        yield score_of(each / trial.pairs if trial.pairs else 1, each / true if true else 1)
