"""The spec's rules for golden records."""

import json
import re
from collections.abc import Mapping
from typing import Any, Literal

from msgspec import field

from stream_dq.errors import SpecError
from stream_dq.records import fold_column
from stream_dq.spec.base import Section
from stream_dq.spec.expression import ExpressionError, parse
from stream_dq.spec.fields import Field

WrittenRule = str | dict[str, Any]
"""A rule's name, or a table of its name and settings: `{ most_recent = "updated" }`."""
WrittenRules = WrittenRule | tuple[WrittenRule, ...]

_UPDATE_TIME = re.compile(
    r"update|modif|amended|changed|edited|refreshed|last_?(seen|mod|upd|change|edit)"
    r"|(^|_)(as_?of|mtime|timestamp)($|_)"
)


class Survivorship(Section, frozen=True):
    default: WrittenRules = ()
    """The rules of every column and group that has none of its own."""
    primary: Literal["", "master"] | tuple[str, ...] = ""
    """The record whose values are preferred: the master, or one of the first of these sources."""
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


def listed(rules: WrittenRules) -> tuple[WrittenRule, ...]:
    """One rule may be written without the list around it."""
    return rules if isinstance(rules, tuple) else (rules,)


def default_toml(fields: Mapping[str, Field]) -> str:
    """The `[survive]` section of a new spec."""
    lines = [
        "[survive]",
        "# How each value of a golden record is chosen. Valid values beat invalid ones, and",
        "# later rules break ties. Give a column its own rules under [survive.rules].",
    ]
    if not (updated := _update_column(fields)):
        return "\n".join([*lines, 'default = ["most_frequent", "longest"]\n'])
    recent = f"{{ most_recent = {json.dumps(updated, ensure_ascii=False)} }}"
    lines += ["# The record that was updated last is preferred."]
    lines += [f'default = [{recent}, "most_frequent", "longest"]']
    if lasting := [name for name, each in fields.items() if _lasts(name, each)]:
        lines += [
            "",
            "[survive.rules]",
            "# These seldom change, so a lone new value may be a typo.",
        ]
        lines += [f'{name} = ["most_frequent", {recent}]' for name in lasting]
    return "\n".join([*lines, ""])


def _lasts(name: str, field: Field) -> bool:
    is_birth = field.type == "date" and bool(re.search(r"birth|born|dob", name))
    return is_birth or field.type in ("given_name", "surname", "name", "tax_id")


def _update_column(fields: Mapping[str, Field]) -> str | None:
    for name, each in fields.items():
        column, *more = each.column_names(name)
        words = f"{fold_column(name)}_{fold_column(column)}"
        if each.type == "date" and not more and _UPDATE_TIME.search(words):
            return column
    return None
