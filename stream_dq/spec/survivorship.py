"""The spec's rules for golden records."""

from typing import Any, Literal

from msgspec import field

from stream_dq.errors import SpecError
from stream_dq.spec.base import Section
from stream_dq.spec.expression import ExpressionError, parse
from stream_dq.spec.fields import Field

WrittenRule = str | dict[str, Any]
"""A rule's name, or a table of its name and settings: `{ most_recent = "updated" }`."""
WrittenRules = WrittenRule | tuple[WrittenRule, ...]

STICKY = "sticky"


class Survivorship(Section, frozen=True):
    default: WrittenRules = ()
    """The rules of every column and group that has none of its own."""
    primary: Literal["", "master"] | tuple[str, ...] = ""
    """The record whose values are preferred: the master, or one of the first of these sources."""
    deleted: tuple[str, ...] | None = None
    """The columns that mark a record as deleted. By default they are found by their names."""
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)
    rules: dict[str, WrittenRules] = field(default_factory=dict)

    def __post_init__(self) -> None:
        places = {"default": self.default} | {f"rules.{k}": v for k, v in self.rules.items()}
        for place, rules in places.items():
            for rule in listed(rules):
                if isinstance(rule, dict) and isinstance(rule.get("expression"), str):
                    try:
                        parse(rule["expression"])
                    except ExpressionError as error:
                        raise SpecError(f"survive.{place}: {error}") from None

    def sticky_value(self, name: str, field: Field) -> str | None:
        """What the field's `sticky` rule keeps. With one, a field of any type is read as a flag."""
        for column in field.column_names(name):
            for rule in listed(self.rules.get(column, self.rules.get(name, self.default))):
                if isinstance(rule, dict) and STICKY in rule:
                    return str(rule[STICKY])
        return None


def listed(rules: WrittenRules) -> tuple[WrittenRule, ...]:
    """One rule may be written without the list around it."""
    return rules if isinstance(rules, tuple) else (rules,)
