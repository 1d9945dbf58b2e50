"""The matching that follows from which fields identify, which support, and which are titles."""

from collections.abc import Mapping

from msgspec.structs import replace

from stream_dq.fields import roles
from stream_dq.fields.presets import compared_in, preset_matching, shares_of
from stream_dq.fields.registry import type_of
from stream_dq.fields.roles import Row
from stream_dq.fields.texts import TEXT
from stream_dq.fields.titles import Titled, free_name, plain
from stream_dq.spec.fields import Field, quote
from stream_dq.spec.matching import Comparison, Lookalike, Matching, Pass

_AS_TAGS = ("text", "category", "name")
"""Lists of these are compared by how many items they share."""
_COORDINATES = ("latitude", "longitude")
"""These are compared together."""


def matching_by_uses(fields: Mapping[str, Field], uses: Matching) -> Matching:
    """The levels carry the m and u that hold until training."""
    supporting = _supporting({name: fields[name] for name in uses.supporting})
    if uses.titles:
        return Titled(fields, uses).matching(supporting)
    if uses.identifying:
        identifying = {name: fields[name] for name in uses.identifying}
        return _of_entities(identifying, supporting, uses)
    return _of_weak_fields(supporting)


def _supporting(fields: Mapping[str, Field]) -> dict[str, Comparison]:
    found, coordinates = {}, {}
    for name, field in fields.items():
        value, supports_by = quote(name), type_of(field).supports_by
        if field.several and field.type in _AS_TAGS:
            rows = Row("shared >= 3", 0.3, 0.002), Row("shared >= 1", 0.3, 0.02)
            found[name] = replace(roles.comparison(f"all({value})", rows), frequencies=False)
        elif field.type in _COORDINATES:
            coordinates[name] = field
        elif supports_by == "levels":
            found[name] = compared_in({name: field})[0].comparison()
        elif supports_by == "words":
            found[name] = TEXT.comparison({"value": value})
        else:
            found[name] = roles.comparison(value, [Row("exact", 0.8, 0.1, rarity=1)])
    return found | {each.name: each.comparison() for each in compared_in(coordinates)}


def _of_entities(
    identifying: Mapping[str, Field], supporting: Mapping[str, Comparison], uses: Matching
) -> Matching:
    match = preset_matching(identifying, uses.preset, uses.blocking)
    lookalikes, compared = dict(match.lookalikes or {}), compared_in(identifying)
    has_firm = any(field.type == "firm" for field in identifying.values())
    if has_firm and any(each.role.name == "given" for each in compared):
        lookalikes["colleagues"] = Lookalike(shares_of("colleagues", compared), 0.5)
    added = {
        free_name(name, match.comparisons): replace(each, supporting=True)
        for name, each in supporting.items()
    }
    for name, each in lookalikes.items():
        if len(each.share) > 1:
            lookalikes[name] = replace(each, share=each.share | dict.fromkeys(added, 0.3))
    if added:
        # Columns of unknown meaning may go together, as a trade does with a town.
        areas = [each.name for each in compared if each.role.name in ("postcode", "city", "state")]
        lookalikes["milieu"] = Lookalike(dict.fromkeys([*areas, *added], 0.5), 1.0)
    return replace(match, comparisons=match.comparisons | added, lookalikes=lookalikes)


def _of_weak_fields(supporting: Mapping[str, Comparison]) -> Matching:
    """No field says who a record is, but all of them together do."""
    comparisons = {}
    for name, each in supporting.items():
        tests = [level.test for level in each.levels if not level.test.startswith("percent")]
        comparisons[name] = replace(plain(each.value, tests), supporting=True)
    keys = tuple(each.value for each in comparisons.values())
    return Matching(comparisons=comparisons, passes=(Pass("main", keys),))
