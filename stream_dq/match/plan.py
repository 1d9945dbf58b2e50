"""Filling in what a spec leaves out: pinned numbers first, then trained ones, then the priors."""

from collections import Counter
from math import log2

from msgspec.structs import replace

from stream_dq.errors import SpecError, did_you_mean
from stream_dq.fields.presets import preset_matching
from stream_dq.fields.texts import TEXT
from stream_dq.match.derived import sharing_only, starting_levels, unnumbered, written_out
from stream_dq.match.language import located
from stream_dq.match.passes import LOOKALIKE, PRIOR
from stream_dq.match.trained import Chances, Corrections, Trained
from stream_dq.spec.fields import quote
from stream_dq.spec.matching import ELSE, Comparison, Level, Lookalike, Matching
from stream_dq.spec.model import Spec


def complete(spec: Spec, trained: Trained) -> Matching:
    """The spec's matching, with every comparison, level, number and key spelled out."""
    match = written_out(spec)
    starting = starting_levels(spec, prior_bits(match, trained))
    trained = replace(trained, levels=starting | trained.levels)
    preset = preset_matching(spec.fields, match.preset, match.blocking)
    comparisons = {}
    for name, comparison in (match.comparisons or dict.fromkeys(preset.comparisons)).items():
        with located(f'comparison "{name}"'):
            comparisons[name] = _comparison(name, comparison or Comparison(), preset, trained)
    constraints = preset.constraints if match.constraints is None else match.constraints
    passes = match.passes or preset.passes
    for name, count in Counter(each.name for each in passes).items():
        if count > 1:
            raise SpecError(f'{count} passes are named "{name}". Give each its own name.')
    if (
        match.clerical_cutoff > match.match_cutoff
        and match.clerical_cutoff != preset.clerical_cutoff
    ):
        raise SpecError("match.clerical_cutoff is above match.match_cutoff.")
    return replace(
        match,
        tests=preset.tests | match.tests,
        comparisons=comparisons,
        lookalikes=_lookalikes(match, preset, comparisons, trained),
        constraints={
            name: replace(each, value=each.value or quote(name))
            for name, each in (constraints or {}).items()
        },
        passes=tuple(replace(each, keys=each.keys or preset.passes[0].keys) for each in passes),
    )


def with_additions(match: Matching, corrections: Corrections) -> Matching:
    """With the comparisons and keys that answers have added to its probabilistic passes."""
    added = {n: each for n, each in corrections.comparisons.items() if n not in match.comparisons}
    passes, keys = [], corrections.keys
    for each in match.passes:
        if each.enabled and not (each.rules or each.terms):
            chosen = each.comparisons and (*each.comparisons, *added)
            passes.append(replace(each, comparisons=chosen, keys=(*each.keys, *keys)))
            keys = ()
        else:
            passes.append(each)
    return replace(match, comparisons=match.comparisons | added, passes=tuple(passes))


def prior_bits(match: Matching, trained: Trained) -> float:
    """The log odds that two records drawn at random match."""
    if match.prior is not None:
        return match.prior
    others = (match.expected_records or trained.records) - 1
    odds = trained.matches_per_record / max(others - trained.matches_per_record, 1)
    return log2(odds) + trained.unrivalled


def _comparison(name: str, own: Comparison, preset: Matching, trained: Trained) -> Comparison:
    if name in (PRIOR, LOOKALIKE):
        raise SpecError('this name is taken. Choose another, and name the field in "value".')
    same_value = (each for each in preset.comparisons.values() if each.value == own.value)
    built_in = next(same_value, None) if own.value else preset.comparisons.get(name)
    built_in = built_in or TEXT.comparison({"value": own.value or quote(name)})
    levels = own.levels or unnumbered(built_in).levels
    if levels[-1].test != ELSE:
        levels = (*levels, Level(ELSE))
    if len({level.test for level in levels}) < len(levels):
        raise SpecError(f'a test stands twice, or "{ELSE}" is not the last level.')
    known = {level.test: Chances(level.m or 1, level.u or 1) for level in built_in.levels}
    fitted = trained.levels.get(name, {})
    # Levels that were trained just as they stand owe nothing to today's built-in ones.
    known = fitted if fitted.keys() == {level.test for level in levels} else known | fitted
    return replace(
        own,
        value=built_in.value,
        levels=_with_chances(levels, known),
        unless=own.unless or ("" if own.levels else built_in.unless),
    )


def _with_chances(levels: tuple[Level, ...], known: dict[str, Chances]) -> tuple[Level, ...]:
    filled = []
    for at, level in enumerate(levels[:-1]):
        guess = (
            Chances(0.8, 0.001) if at == 0 else Chances(0.1 / len(levels), min(0.002 * at, 0.02))
        )
        chances = known.get(level.test, guess)
        filled.append(_filled(level, chances))
    rest = Chances(
        max(1 - sum(level.m or 0 for level in filled), 0.001),
        max(1 - sum(level.u or 0 for level in filled), 0.001),
    )
    if not any(level.m or level.u for level in levels[:-1]) and len(known) == len(levels):
        rest = known.get(ELSE, rest)
    return (*filled, _filled(levels[-1], replace(rest, weight=known.get(ELSE, rest).weight)))


def _filled(level: Level, chances: Chances) -> Level:
    is_pinned = level.m or level.u or level.weight is not None
    weight = level.weight if is_pinned else chances.weight
    return replace(level, m=level.m or chances.m, u=level.u or chances.u, weight=weight)


def _lookalikes(
    match: Matching, preset: Matching, comparisons: dict[str, Comparison], trained: Trained
) -> dict[str, Lookalike]:
    for name, lookalike in (match.lookalikes or {}).items():
        for shared in lookalike.share:
            if shared not in comparisons:
                hint = did_you_mean(shared, comparisons)
                raise SpecError(f'lookalike "{name}": "{shared}" is not a comparison. {hint}')
    chosen = match.lookalikes
    if chosen is None:
        chosen = {
            name: _renamed(each, preset, comparisons)
            for name, each in (preset.lookalikes or {}).items()
        }
        # This was once built in, and a trained file's other numbers were fitted beside it.
        if editions := trained.lookalikes.get("editions"):
            chosen["editions"] = sharing_only(comparisons, editions)
    fitted = {name: _fitted(each, trained.lookalikes.get(name)) for name, each in chosen.items()}
    # A rate multiplies the prior, and lookalikes must not gain with the matches.
    less = 2**-trained.unrivalled if match.prior is None else 1
    return {name: replace(each, rate=each.rate * less) for name, each in fitted.items()}


def _renamed(lookalike: Lookalike, preset: Matching, own: dict[str, Comparison]) -> Lookalike:
    """A built-in lookalike, for comparisons that the spec may have named otherwise."""
    by_value = {preset.comparisons[name].value: share for name, share in lookalike.share.items()}
    share = {
        name: by_value.get(each.value, lookalike.share.get(name)) for name, each in own.items()
    }
    return replace(lookalike, share={name: each for name, each in share.items() if each})


def _fitted(own: Lookalike, fitted: Lookalike | None) -> Lookalike:
    if own.pinned or fitted is None:
        return own
    share = {name: fitted.share.get(name, start) for name, start in own.share.items()}
    return replace(own, share=share, rate=fitted.rate)
