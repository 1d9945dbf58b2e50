"""How records that are known by a title are compared: products, articles and bare firm names."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from stream_dq.fields import roles
from stream_dq.fields.presets import compared_in
from stream_dq.spec.fields import Field, quote
from stream_dq.spec.matching import ELSE, Comparison, Constraint, Level, Matching, Pass

TITLE_KEYS = 5
"""So many of a title's keys are kept even if they found nothing new, since records will change."""

TITLE_BITS = {"alike >= 0.95": 6.3, "alike >= 0.8": 4.0, "alike >= 0.65": 1.4, "alike >= 0.5": -1.4}
TITLE_BITS |= {"alike >= 0.35": -4.0, "alike >= 0.2": -6.8, ELSE: -9.9}
"""The odds of a match by the titles alone, before training. They are even at 0.65."""

_MODEL_NUMBER = {"other_code and partial_code": -1, "other_code": -5, "same_code": 5}
_MODEL_NUMBER |= {"partial_code": 2, ELSE: 0}
_VARIANT = {"exact": 0.5, "compatible": 0, ELSE: -4}
_WORDING = {"replaced >= 1": -2, ELSE: 0}
_CODE = {"exact": 5, "partial": 2, ELSE: -5}
_YEAR = {"exact": 1, "difference <= 1": -1, ELSE: -3}
_TOWN = {"exact": 1, "similarity >= 0.8 or contained >= 0.99": 0.5, ELSE: -5}
STARTING_BITS: dict[tuple[str, ...], tuple[float, ...]] = {
    tuple(levels): tuple(levels.values())
    for levels in (_MODEL_NUMBER, _WORDING, _VARIANT, _CODE, _YEAR, _TOWN)
}
"""What these levels say beside a title, until the data says otherwise. Others start at nothing."""

_AMOUNT = ("exact", "percent <= 5", "percent <= 20", "percent <= 45", ELSE)
_TEXT = ("alike >= 0.85", "alike >= 0.55", "alike >= 0.25", ELSE)
_WHOLE = (*(f"alike >= {limit}" for limit in (0.9, 0.8, 0.7, 0.6, 0.5, 0.4)), ELSE)
_KEYED_WITH_TITLE = ("year", "date", "identifier", "reference")


class Titled:
    """The matching of a spec that has `titles`. Its identifying fields are codes."""

    def __init__(self, fields: Mapping[str, Field], uses: Matching) -> None:
        self._fields, self._uses = fields, uses
        self._title = roles.either(*map(self._terms, uses.titles))
        codes = [quote(name) for name in uses.in_titles if name in uses.identifying]
        self._with_codes = roles.each(self._title, *codes)
        moved = [self._terms(name) for name in uses.in_titles if name in uses.supporting]
        self._with_moved = roles.joined(self._title, *moved) if moved else ""

    def matching(self, supporting: Mapping[str, Comparison]) -> Matching:
        """`supporting` says how those fields would be compared without a title."""
        title, codes = self._title, self._uses.identifying
        comparisons = {self._uses.titles[0]: replace(plain(title, TITLE_BITS), graded=True)}
        comparisons |= {name: plain(quote(name), _CODE) for name in codes}
        comparisons[self._named("codes")] = plain(self._with_codes, _MODEL_NUMBER)
        comparisons[self._named("wording")] = plain(title, _WORDING)
        for kind in ("sizes", "colours", "numbers"):
            comparisons[self._named(kind)] = plain(f"{kind}({title})", _VARIANT)
        for name, each in supporting.items():
            comparisons[name] = self._beside_title(name, each)
        if self._with_moved:
            together = plain(self._with_moved, _WHOLE)
            comparisons[self._named("together")] = replace(together, supporting=True)

        constraints = {name: Constraint(quote(name), "exact or partial") for name in codes}
        constraints[self._named("codes")] = Constraint(f"codes({self._with_codes})", "any_within")
        constraints[self._named("sizes")] = Constraint(f"sizes({title})", "compatible")
        passes = (Pass("main", self._keys()),)
        return Matching(comparisons=comparisons, constraints=constraints, passes=passes)

    def _beside_title(self, name: str, usual: Comparison) -> Comparison:
        field = self._fields[name]
        if field.type == "city" and self._fields[self._uses.titles[0]].type == "firm":
            # A firm is a firm at a place, and no fit can tell a namesake from one that moved.
            return plain(usual.value, _TOWN)
        if field.type == "text" and not field.several:
            return replace(plain(self._terms(name), _TEXT), supporting=True)
        if field.type in ("amount", "number"):
            return replace(plain(usual.value, _AMOUNT), supporting=True)
        tests = [level.test for level in usual.levels]
        return replace(plain(usual.value, tests), unless=usual.unless, supporting=True)

    def _keys(self) -> tuple[str, ...]:
        title, uses = self._title, self._uses
        start = f"first(compact({title}), 8)"
        keys = [f"rare_words({self._with_codes})", f"rare_pairs({title})", f"sorted_words({title})"]
        # A slip in a short title leaves none of those, but mostly leaves its sound.
        keys += [start, f"metaphone(first(compact({title}), 12))"]
        keys += [quote(name) for name in uses.identifying if name not in uses.in_titles]
        if self._with_moved:
            keys.append(f"rare_pairs({self._with_moved})")
        keys.append(f"rare_runs({title})")
        supporting = {name: self._fields[name] for name in uses.supporting}
        for _, role, values in compared_in(supporting):
            if role.name == "location":
                keys += [roles.fill(key, values) for key in role.typical_keys]
        # Where a title has many records, these keep those of one entity in a block of their own.
        details = [name for name, field in supporting.items() if field.type in _KEYED_WITH_TITLE]
        keys += [f"{start} + {quote(name)}" for name in details[:2]]
        return tuple(keys)

    def _terms(self, name: str) -> str:
        return f"{quote(name)}.terms" if self._fields[name].type == "text" else quote(name)

    def _named(self, wish: str) -> str:
        return free_name(wish, self._fields)


def plain(value: str, tests: Iterable[str]) -> Comparison:
    """A comparison for a regression, which fits each level's weight whatever the value."""
    return Comparison(value, tuple(map(Level, tests)), frequencies=False)


def free_name(wish: str, taken: Mapping[str, object]) -> str:
    while wish in taken:
        wish += "_"
    return wish
