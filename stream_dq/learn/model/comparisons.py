"""The matching that a learned spec starts from, for the fields that were selected."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from stream_dq.fields import roles
from stream_dq.fields.parsing.text import squeeze
from stream_dq.fields.presets import compared_in, preset_matching, shares_of
from stream_dq.fields.roles import Row
from stream_dq.fields.texts import TEXT
from stream_dq.learn.columns.layout import Columns
from stream_dq.learn.model.blocking import Floats, combined_keys, encode
from stream_dq.learn.model.selection import Selection
from stream_dq.spec.fields import Field, quote
from stream_dq.spec.matching import ELSE, Comparison, Constraint, Level, Lookalike, Matching, Pass

TITLE_LIMITS = (0.95, 0.8, 0.65, 0.5, 0.35, 0.2)
TITLE_KEYS = 5
"""So many of a title's keys are kept even if they found nothing new, since records will change."""
MOVED_SHARE = 0.4
"""A blank is not always a value that moved, so the title need not gain all of its words."""
PAIR_BUDGET = 500_000
"""Records times `max_block`. Large blocks find more, and in a small file cost little time."""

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
_OWN_LEVELS = ("date", "number", "year", "age", "amount", "phone", "email", "website")


def starting_matching(selection: Selection, columns: Columns, total: int) -> Matching:
    if selection.titles:
        return _for_titles(selection, columns, total)
    if selection.identifying:
        return _for_entities(selection)
    return _for_codes(selection.supporting, columns, total)


def _for_entities(selection: Selection) -> Matching:
    match = preset_matching(selection.identifying)
    comparisons, lookalikes = dict(match.comparisons), dict(match.lookalikes or {})
    compared = compared_in(selection.identifying)
    has_firm = any(field.type == "firm" for field in selection.identifying.values())
    if has_firm and any(each.role.name == "given" for each in compared):
        lookalikes["colleagues"] = Lookalike(shares_of("colleagues", compared), 0.5)
    supporting = {
        _free(name, comparisons): replace(each, supporting=True)
        for name, each in _supporting(selection.supporting).items()
    }
    for name, each in lookalikes.items():
        if len(each.share) > 1:
            lookalikes[name] = replace(each, share=each.share | dict.fromkeys(supporting, 0.3))
    if supporting:
        # Columns of unknown meaning may go together, as a trade does with a town.
        areas = [each.name for each in compared if each.role.name in ("postcode", "city", "state")]
        lookalikes["milieu"] = Lookalike(dict.fromkeys([*areas, *supporting], 0.5), 1.0)
    return replace(match, comparisons=comparisons | supporting, lookalikes=lookalikes)


def _supporting(fields: Mapping[str, Field]) -> dict[str, Comparison]:
    found = {}
    for name, field in fields.items():
        value = quote(name)
        if field.several and field.type in ("text", "category", "name"):
            rows = Row("shared >= 3", 0.3, 0.002), Row("shared >= 1", 0.3, 0.02)
            found[name] = replace(roles.comparison(f"all({value})", rows), frequencies=False)
        elif field.type in _OWN_LEVELS:
            found[name] = compared_in({name: field})[0].comparison()
        elif field.type in ("text", "name", "firm", "address", "city", "given_name", "surname"):
            found[name] = TEXT.comparison({"value": value})
        elif field.type not in ("latitude", "longitude"):
            found[name] = roles.comparison(value, [Row("exact", 0.8, 0.1, rarity=1)])
    places = compared_in({n: f for n, f in fields.items() if "itude" in f.type})
    return found | {each.name: each.comparison() for each in places}


def _for_titles(selection: Selection, columns: Columns, total: int) -> Matching:
    fields = selection.identifying
    title = roles.either(*[_terms(name, fields[name]) for name in selection.titles])
    codes = [name for name in fields if name not in selection.titles]
    in_titles = [n for n in codes if _stands_in_titles(n, fields, selection.titles[0], columns)]
    with_codes = roles.each(title, *map(quote, in_titles))
    graded = _levels([*(f"alike >= {limit}" for limit in TITLE_LIMITS), ELSE])
    comparisons = {selection.titles[0]: Comparison(title, graded, frequencies=False, graded=True)}
    comparisons |= {name: _beside_title(quote(name), _CODE) for name in codes}
    constraints = {name: Constraint(quote(name), "exact or partial") for name in codes}
    taken = {*fields, *selection.supporting}
    comparisons[_free("codes", taken)] = _beside_title(with_codes, _MODEL_NUMBER)
    constraints[_free("codes", taken)] = Constraint(f"codes({with_codes})", "any_within")
    comparisons[_free("wording", taken)] = _beside_title(title, _WORDING)
    for kind in ("sizes", "colours", "numbers"):
        comparisons[_free(kind, taken)] = _beside_title(f"{kind}({title})", _VARIANT)
    constraints[_free("sizes", taken)] = Constraint(f"sizes({title})", "compatible")
    for name, each in _supporting(selection.supporting).items():
        field = selection.supporting[name]
        if field.type == "city" and fields[selection.titles[0]].type == "firm":
            # A firm is a firm at a place, and no fit can tell a namesake from one that moved.
            comparisons[name] = _beside_title(each.value, _TOWN)
            continue
        if field.type == "text" and not field.several:
            each = _beside_title(_terms(name, field), _TEXT)
        elif field.type in ("amount", "number"):
            each = _beside_title(each.value, _AMOUNT)
        else:
            each = replace(
                _beside_title(each.value, [lv.test for lv in each.levels]), unless=each.unless
            )
        comparisons[name] = replace(each, supporting=True)
    keys = [f"rare_words({with_codes})", f"rare_pairs({title})", f"sorted_words({title})"]
    # A slip in a short title leaves none of those, but mostly leaves its sound.
    keys += [f"first(compact({title}), 8)", f"metaphone(first(compact({title}), 12))"]
    keys += [quote(name) for name in codes if name not in in_titles]
    if moved := _moved_into_title(selection, columns):
        whole = roles.joined(title, *(_terms(name, selection.supporting[name]) for name in moved))
        together = _beside_title(whole, _WHOLE)
        comparisons[_free("together", taken)] = replace(together, supporting=True)
        keys.append(f"rare_pairs({whole})")
    keys.append(f"rare_runs({title})")
    for _, role, values in compared_in(selection.supporting):
        if role.name == "location":
            keys += [roles.fill(key, values) for key in role.typical_keys]
    supporting = [
        n for n, each in comparisons.items() if each.supporting and n in selection.supporting
    ]
    plain = [
        n
        for n in supporting
        if selection.supporting[n].type in ("year", "date", "identifier", "reference")
    ]
    # Where a title has many records, these keep those of one entity in a block of their own.
    keys += [f"first(compact({title}), 8) + {quote(name)}" for name in plain[:2]]
    return Matching(
        max_block=min(max(PAIR_BUDGET // total, 30), 200),
        comparisons=comparisons,
        lookalikes={},
        constraints=constraints,
        passes=(Pass("main", tuple(keys)),),
    )


def _for_codes(fields: Mapping[str, Field], columns: Columns, total: int) -> Matching:
    """No column says who a record is, but all of them together do."""
    comparisons = {}
    for name, each in _supporting(fields).items():
        tests = [level.test for level in each.levels if not level.test.startswith("percent")]
        comparisons[name] = replace(_beside_title(each.value, tests), supporting=True)
    codes = {}
    for name in comparisons:
        cells = zip(*(columns[column] for column in fields[name].column_names(name)), strict=True)
        codes[quote(name)] = encode(list(map("".join, cells)))
    keys = combined_keys(codes, total)
    return Matching(
        comparisons=comparisons, lookalikes={}, constraints={}, passes=(Pass("main", keys),)
    )


def _moved_into_title(selection: Selection, columns: Columns) -> list[str]:
    """The fields whose words stand in the title when their own column is blank, as an artist does
    in "Nina Vole - Harbour Lights". The title is then longer by much of their length."""

    def count_words(name: str, field: Field) -> Floats:
        return np.array([len(text.split()) for text in columns[field.column_names(name)[0]]], float)

    title = np.sum([count_words(n, selection.identifying[n]) for n in selection.titles], axis=0)
    moved = []
    for name, field in selection.supporting.items():
        words = count_words(name, field)
        is_worded = field.type in ("text", "name", "firm", "category") and not field.several
        if is_worded and 0.1 < np.mean(words == 0) < 0.9:
            gained = title[words == 0].mean() - title[words > 0].mean()
            if gained > max(MOVED_SHARE * words[words > 0].mean(), 0.5):
                moved.append(name)
    return moved


def _beside_title(value: str, tests: Sequence[str] | Mapping[str, float]) -> Comparison:
    return Comparison(value, _levels(list(tests)), frequencies=False)


def _levels(tests: Sequence[str]) -> tuple[Level, ...]:
    return tuple(map(Level, tests))


def _terms(name: str, field: Field) -> str:
    return f"{quote(name)}.terms" if field.type == "text" else quote(name)


def _free(name: str, taken: Mapping[str, object] | set[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _stands_in_titles(code: str, fields: Mapping[str, Field], title: str, columns: Columns) -> bool:
    """Titles often hold a model number, but never a bar code."""
    codes, titles = (columns[fields[name].column_names(name)[0]] for name in (code, title))
    found = [squeeze(one) in squeeze(text) for one, text in zip(codes, titles, strict=True) if one]
    return not fields[code].several and sum(found) > 0.1 * len(found)
