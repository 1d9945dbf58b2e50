"""A spec that lists its fields by use, as the spec that writes every comparison out.

What follows from the uses comes first. The spec's own comparisons, lookalikes and constraints
replace those of their names or are added. `without` drops some, and `levels` changes single levels.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar

from msgspec import to_builtins
from msgspec.structs import replace

from stream_dq.errors import SpecError, did_you_mean
from stream_dq.fields.titles import STARTING_BITS, TITLE_BITS
from stream_dq.fields.uses import matching_by_uses
from stream_dq.match.language import located
from stream_dq.match.trained import Chances
from stream_dq.spec.matching import Comparison, LevelChange, Lookalike, Matching, Without
from stream_dq.spec.model import Spec

Part = TypeVar("Part")


def written_out(spec: Spec) -> Matching:
    """Its levels carry only the numbers that are pinned."""
    match = spec.match
    _check_uses(spec)
    if not match.lists_uses:
        return match
    derived = matching_by_uses(spec.fields, match)
    comparisons = _comparisons(match, derived)
    lookalikes = _merged("lookalikes", derived.lookalikes, match.lookalikes, match)
    for name in lookalikes.keys() - (match.lookalikes or {}).keys():
        lookalikes[name] = sharing_only(comparisons, lookalikes[name])
    keys = derived.passes[0].keys
    passes = tuple(replace(each, keys=each.keys or keys) for each in match.passes or derived.passes)
    return replace(
        match,
        titles=(),
        identifying=(),
        supporting=(),
        in_titles=(),
        without=None,
        levels={},
        tests=derived.tests | match.tests,
        comparisons=comparisons,
        lookalikes={name: each for name, each in lookalikes.items() if each.share},
        constraints=_merged("constraints", derived.constraints, match.constraints, match),
        passes=passes,
    )


def starting_levels(spec: Spec, prior: float = 0) -> dict[str, dict[str, Chances]]:
    """The numbers of the comparisons that follow from the uses, until they are trained."""
    if not spec.match.lists_uses:
        return {}
    found = {}
    for name, comparison in matching_by_uses(spec.fields, spec.match).comparisons.items():
        levels = {level.test: Chances(level.m or 1, level.u or 1) for level in comparison.levels}
        if comparison.graded:
            levels = {test: Chances(1, 1, bits - prior) for test, bits in TITLE_BITS.items()}
        elif spec.match.titles and tuple(levels) in STARTING_BITS:
            weighed = zip(levels, STARTING_BITS[tuple(levels)], strict=True)
            levels = {test: Chances(1, 1, bits) for test, bits in weighed}
        found[name] = levels
    return found


def sharing_only(comparisons: Collection[str], lookalike: Lookalike) -> Lookalike:
    share = {name: each for name, each in lookalike.share.items() if name in comparisons}
    return replace(lookalike, share=share)


def unnumbered(comparison: Comparison) -> Comparison:
    """Without the built-in m and u, which would count as pinned."""
    levels = tuple(replace(level, m=None, u=None) for level in comparison.levels)
    return replace(comparison, levels=levels)


def _comparisons(match: Matching, derived: Matching) -> dict[str, Comparison]:
    usual = {name: unnumbered(each) for name, each in derived.comparisons.items()}
    own = {name: _like(each, usual.get(name)) for name, each in match.comparisons.items()}
    comparisons = _merged("comparisons", usual, own or None, match)
    if not comparisons:
        raise SpecError("no comparison is left. Add a field to match.identifying.")
    _check_names("match.levels", match.levels, comparisons, "comparison")
    for name, changes in match.levels.items():
        with located(f"match.levels.{name}"):
            comparisons[name] = _with_changes(comparisons[name], changes)
    return comparisons


def _like(own: Comparison, usual: Comparison | None) -> Comparison:
    """A comparison that gives no value or no levels keeps those of the one that it replaces."""
    if usual is None or own.value not in ("", usual.value):
        return own
    own = replace(own, value=usual.value, supporting=own.supporting or usual.supporting)
    if own.levels:
        return own
    return replace(own, levels=usual.levels, unless=own.unless or usual.unless, graded=usual.graded)


def _with_changes(comparison: Comparison, changes: Mapping[str, LevelChange]) -> Comparison:
    levels = list(comparison.levels)
    places = {level.test: at for at, level in enumerate(levels)}
    places |= {str(at + 1): at for at in range(len(levels))}
    for which, change in changes.items():
        if which not in places:
            raise SpecError(
                f'it has no level "{which}". Give a level\'s test or its number, '
                "as `stream-dq spec` prints them."
            )
        levels[places[which]] = replace(levels[places[which]], **to_builtins(change))
    return replace(comparison, levels=tuple(levels))


def _merged(
    kind: str, derived: Mapping[str, Part] | None, own: Mapping[str, Part] | None, match: Matching
) -> dict[str, Part]:
    """An empty table means none at all, as it does in any spec."""
    derived, dropped = derived or {}, getattr(match.without or Without(), kind)
    _check_names(f"match.without.{kind}", dropped, derived, kind.removesuffix("s"))
    if own is not None and not own:
        return {}
    kept = {name: each for name, each in derived.items() if name not in dropped}
    return {**kept, **(own or {})}


def _check_uses(spec: Spec) -> None:
    match = spec.match
    if not match.lists_uses and (match.levels or match.without):
        raise SpecError(
            "match.levels and match.without change what follows from the fields' uses, and this "
            'spec lists none. Add identifying = ["a field", "another"] under [match].'
        )
    seen: dict[str, str] = {}
    for use in ("titles", "identifying", "supporting"):
        _check_names(f"match.{use}", getattr(match, use), spec.fields, "field")
        for name in getattr(match, use):
            if name in seen:
                raise SpecError(
                    f'"{name}" stands in match.{seen[name]} and again in match.{use}. Keep one.'
                )
            seen[name] = use
    if match.in_titles and not match.titles:
        raise SpecError("match.in_titles needs match.titles.")
    beside = [*match.identifying, *match.supporting]
    _check_names("match.in_titles", match.in_titles, beside, "field that identifies or supports")


def _check_names(where: str, names: Iterable[str], known: Collection[str], kind: str) -> None:
    for name in names:
        if name not in known:
            raise SpecError(f'{where}: "{name}" is not a {kind}. {did_you_mean(name, known)}')
