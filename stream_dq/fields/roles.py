"""How a field type says, as data, what its values count for in matching.

Values, tests and keys are written in the spec's language, as templates. `{value}` is what the role
compares. Any other name in braces is a value that the spec's other fields supply, such as `{date}`
for its first date or `{surname}` wherever that stands. A template that names a value which no
field supplies is left out, so one description serves every mix of fields.
"""

from collections.abc import Iterable, Mapping
from functools import reduce
from string import Formatter
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from stream_dq.spec.fields import Field, quote
from stream_dq.spec.matching import ELSE, Comparison, Level, Preset

Values = Mapping[str, str]
"""What each name in a template stands for. It is blank or absent if no field supplies it."""

SEPARATOR = "|"
"""Joins the results of a transform that gives several. Each makes a key of its own."""

OWN_FIELD = "{field}"
"""As a role's value: each field of the type is compared by itself."""


class AnyOf(tuple["Test", ...]):
    """Tests of which one must hold. Those that cannot be filled in are left out."""


class AllOf(tuple["Test", ...]):
    """Tests that must all hold. Those that cannot be filled in are left out."""


Test = str | AnyOf | AllOf


class Row(NamedTuple):
    """One level of agreement, with the numbers that hold until training."""

    test: Test
    m: float
    """How often two records of one entity reach it."""
    u: float
    """How often two records drawn at random do."""
    rarity: float = 0.0
    """How far the value's frequency moves the weight."""
    weight: float | None = None
    """A weight in bits that training leaves alone."""


class Role(Struct, frozen=True, kw_only=True):
    """One thing that records are compared on: a surname, say, in whichever field it stands."""

    name: str
    levels: tuple[Row, ...]
    """From the closest agreement down. A last level takes all other pairs."""
    value: str = OWN_FIELD
    disagreement: float | None = None
    """The last level's weight in bits, if training must leave it alone."""
    unless: Test = ""
    """When the comparison would only repeat another, and so weighs nothing."""
    must_agree: str = ""
    """The test of a constraint, which keeps two clusters apart however much else they share."""
    constrained: str = "{value}"
    """The value that the constraint reads."""
    tight_keys: tuple[str, ...] = ()
    typical_keys: tuple[str, ...] = ()
    loose_keys: tuple[str, ...] = ()
    """The keys that each setting of `match.blocking` adds to those of the tighter ones."""
    fallback_keys: tuple[str, ...] = ()
    """Typical keys for a spec whose fields give few tight ones."""
    key_pieces: tuple[str, ...] = ("{value}",)
    """What learning tries as keys, alone and in twos."""
    shared_by: Mapping[str, float] = {}
    """For each kind of lookalike, how often two of them hold the same value."""
    presets: tuple[Preset, ...] = ("people", "firms")
    paired_with: str = ""
    """A type whose fields go with this one's in order, as longitudes do with latitudes."""
    rank: int = 70
    """Comparisons are listed by rank, and an overflowed block is sorted by them in that order.
    So names have the lowest, then places, contacts and details, then what is mostly blank."""

    def comparison(self, values: Values) -> Comparison:
        levels = []
        for row in self.levels:
            if test := fill(row.test, values):
                levels.append(row._replace(test=test))
        unless = fill(self.unless, values)
        return comparison(values["value"], levels, unless, self.disagreement)


EVERY_PRESET: tuple[Preset, ...] = ("people", "firms", "households", "addresses")

AT_ONE_ADDRESS = ("household", "neighbours")
"""The lookalikes who share an address, and so all that follows from it."""

UNKNOWN_MEANING = dict.fromkeys([*AT_ONE_ADDRESS, "branches"], 0.3) | {"milieu": 0.5}
"""The shares of a value that may be anything. Any lookalikes may have it in common."""

WORD_PIECES = ("{value}", "first({value}, 5)", "last({value}, 6)", "longest_word({value})")
"""Pieces of keys for a value of several words, one of which survives most slips."""


def comparison(
    value: str, rows: Iterable[Row], unless: str = "", disagreement: float | None = None
) -> Comparison:
    """The last level takes what the rows leave of m and u."""
    levels = []
    m_left = u_left = 1.0
    for row in rows:
        level = Level(str(row.test), row.m, row.u, row.weight)
        # A written spec leaves out what was not given.
        levels.append(replace(level, rarity=row.rarity) if row.rarity else level)
        m_left -= row.m
        u_left -= row.u
    levels.append(Level(ELSE, round(m_left, 6), round(u_left, 6), disagreement))
    return Comparison(value, tuple(levels), unless)


def fill(template: Test, values: Values) -> str:
    """The template in the spec's language, or nothing if a value that it needs is missing."""
    if isinstance(template, str):
        is_supplied = all(map(values.get, names_in(template)))
        return template.format_map(values) if is_supplied else ""
    tests = [test for each in template if (test := fill(each, values))]
    if isinstance(template, AllOf) and len(tests) > 1:
        return " and ".join(f"({test})" for test in tests)
    return " or ".join(tests)


def names_in(template: str) -> list[str]:
    return [name for _, name, _, _ in Formatter().parse(template) if name]


def either(*values: str) -> str:
    """The value that reads the first of these which a record has."""
    return _chained("either", values)


def each(*values: str) -> str:
    """The value that reads all of these, as alternatives."""
    return _chained("each", values)


def joined(*values: str) -> str:
    """The value that reads these as one text."""
    return _chained("joined", values)


def _chained(function: str, values: Iterable[str]) -> str:
    present = list(filter(None, values))
    if not present:
        return ""
    return reduce(lambda first, second: f"{function}({first}, {second})", present)


class SpecFields:
    """A spec's fields by their types, from which the types work out the values that they name."""

    def __init__(self, fields: Mapping[str, Field]) -> None:
        self.fields = fields

    def names(self, type: str) -> list[str]:
        return [name for name, field in self.fields.items() if field.type == type]

    def values(self, type: str) -> list[str]:
        return list(map(quote, self.names(type)))

    def first(self, type: str, part: str = "") -> str:
        """The first field of a type, or one of its parts. It is blank if there is none."""
        values = self.values(type)
        if values and part:
            return f"{values[0]}.{part}"
        return values[0] if values else ""
