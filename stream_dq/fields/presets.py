"""The matching that follows from a spec's field types alone, assembled from their roles."""

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from stream_dq.fields.registry import TYPES, type_of
from stream_dq.fields.roles import OWN_FIELD, Role, SpecFields, Values, fill
from stream_dq.fields.texts import TEXT
from stream_dq.spec.fields import Field, quote
from stream_dq.spec.matching import (
    Blocking,
    Comparison,
    Constraint,
    Lookalike,
    Matching,
    Pass,
    Preset,
)

_ENOUGH_TIGHT_KEYS = 3
"""With fewer, one slip in each can hide a match, so the fallback keys are added."""


class Compared(NamedTuple):
    """A role, as one spec's fields play it."""

    name: str
    role: Role
    values: Values

    @property
    def value(self) -> str:
        return self.values["value"]

    def comparison(self) -> Comparison:
        return self.role.comparison(self.values)


def named_values(fields: Mapping[str, Field]) -> dict[str, str]:
    """What the names in roles' templates stand for. A type's own name is its first field."""
    by_type = SpecFields(fields)
    values = {name: by_type.first(name) for name in TYPES}
    for kind in TYPES.values():
        values |= kind.named_values(by_type)
    return values


def compared_in(fields: Mapping[str, Field]) -> list[Compared]:
    """Every role that the fields play, by rank."""
    by_type, values = SpecFields(fields), named_values(fields)
    found: list[Compared] = []
    for type, kind in TYPES.items():
        for role in kind.matching:
            if role.value == OWN_FIELD:
                found += _each_field(role, by_type, type, values)
            elif value := fill(role.value, values):
                name = _comparison_name(role, values, fields)
                found.append(Compared(name, role, values | {"value": value}))
    # That leaves free text, users' own types, and such fields as a second city or surname.
    taken = {name for each in found for name in fields_read_by(each.value)}
    for name, field in fields.items():
        if name not in taken and type_of(field).is_compared:
            found.append(Compared(name, TEXT, values | {"value": quote(name)}))
    return sorted(found, key=lambda each: each.role.rank)


def preset_matching(
    fields: Mapping[str, Field], preset: Preset | None = None, blocking: Blocking = "typical"
) -> Matching:
    everything = compared_in(fields)
    compared = [each for each in everything if preset is None or preset in each.role.presets]
    left_out = {each.role.name for each in everything} - {each.role.name for each in compared}
    return Matching(
        tests=_named_tests(named_values(fields)),
        comparisons={each.name: each.comparison() for each in compared},
        lookalikes=_lookalikes(compared),
        constraints=dict(_constraints(compared)),
        passes=(Pass("main", _keys(compared, left_out, blocking)),),
    )


def shares_of(lookalike: str, compared: Iterable[Compared]) -> dict[str, float]:
    """For each comparison, how often two lookalikes of this kind hold the same value."""
    shares = {}
    for each in compared:
        if lookalike in each.role.shared_by:
            shares[each.name] = each.role.shared_by[lookalike]
    return shares


def _each_field(role: Role, fields: SpecFields, type: str, values: Values) -> Iterator[Compared]:
    partners = fields.values(role.paired_with)
    for at, name in enumerate(fields.names(type)):
        own = {**values, "value": quote(name)}
        if role.paired_with:
            if at >= len(partners):
                return
            own[role.paired_with] = partners[at]
        yield Compared(name, role, own)


def _comparison_name(role: Role, values: Values, fields: Mapping[str, Field]) -> str:
    """A comparison is named for its field if it reads one whole, or else for its role."""
    value = values.get(role.name, "")
    while value.startswith("either("):
        value = value.removeprefix("either(")
    for name in fields:
        if value == quote(name) or value.startswith(f"{quote(name)},"):
            return name
    return f"{role.name}_part" if role.name in fields else role.name


def fields_read_by(value: str) -> Iterator[str]:
    nodes = list(ast.walk(ast.parse(value, mode="eval")))
    functions = [node.func for node in nodes if isinstance(node, ast.Call)]
    for node in nodes:
        if isinstance(node, ast.Name) and node not in functions:
            yield node.id
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def _named_tests(values: Values) -> dict[str, str]:
    tests: dict[str, str] = {}
    for type, kind in TYPES.items():
        if values[type]:
            tests |= {name: fill(test, values) for name, test in kind.named_tests.items()}
    return tests


def _constraints(compared: Iterable[Compared]) -> Iterator[tuple[str, Constraint]]:
    for name, role, values in compared:
        value = fill(role.constrained, values)
        if role.must_agree and value:
            yield name, Constraint(value, role.must_agree)


def _lookalikes(compared: Sequence[Compared]) -> dict[str, Lookalike]:
    """Which kinds of lookalike to expect follows from what the records are: people, or firms."""
    roles = {each.role.name for each in compared}
    has_place = any("addresses" in each.role.presets for each in compared)
    has_title = "text" in roles and roles.isdisjoint(["given", "surname", "firm"])
    if has_title:
        # Where nothing has a name, the first text says what a record is, and nobody shares it.
        title = next(each for each in compared if each.role is TEXT)
        compared = [each for each in compared if each is not title]

    found = {}
    if "given" in roles:
        # A sample with few households must not teach that a home and an e-mail are one person's.
        least = 0.2 if {"address", "email"} <= roles else 0.01
        found["household"] = Lookalike(shares_of("household", compared), 1.0, min_rate=least)
        if {"date", "address"} <= roles:
            # Only where two details can differ at once is a namesake told from someone who moved.
            found["namesakes"] = Lookalike(shares_of("namesakes", compared), 0.02, min_rate=0.001)
        if "phone" in roles:
            found["switchboard"] = Lookalike(shares_of("switchboard", compared), 30.0)
    elif has_place and (has_title or roles & {"firm", "surname"}):
        found["neighbours"] = Lookalike(shares_of("neighbours", compared), 0.5)
    if "firm" in roles and "address" in roles:
        # No fit can tell a branch from a firm that moved, and branches are far commoner.
        found["branches"] = Lookalike(shares_of("branches", compared), 0.5, min_rate=0.5)
    # Columns of unknown meaning may go together, as a trade does with a town.
    has_unknown = any(each.role.name in ("text", "number", "identifier") for each in compared)
    together = shares_of("milieu", compared)
    if has_unknown and len(together) > 1:
        found["milieu"] = Lookalike(together, 1.0)
    return found


def _keys(compared: Sequence[Compared], left_out: set[str], blocking: Blocking) -> tuple[str, ...]:
    """No key reads a role that the preset leaves out. With no key at all, each value is one."""
    blanks = dict.fromkeys(left_out, "")

    def filled(tier: str) -> list[str]:
        keys = []
        for _, role, values in compared:
            keys += [fill(key, {**values, **blanks}) for key in getattr(role, tier)]
        return list(filter(None, keys))

    keys = filled("tight_keys")
    if blocking != "tight":
        has_enough = len(keys) >= _ENOUGH_TIGHT_KEYS
        keys += filled("typical_keys")
        if not has_enough:
            keys += filled("fallback_keys")
    if blocking == "loose":
        keys += filled("loose_keys")
    return tuple(dict.fromkeys(keys or [each.value for each in compared]))
