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
from stream_dq.spec.flags import protective_value

WrittenRule = str | dict[str, Any]
"""A rule's name, or a table of its name and settings: `{ most_recent = "updated" }`."""
WrittenRules = WrittenRule | tuple[WrittenRule, ...]

_MAY_HOLD_FLAGS = ("flag", "category", "text", "number")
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
    updated, rules = update_column(fields), []
    if updated:
        recent = _toml({"most_recent": updated})
        lines += ["# The record that was updated last is preferred."]
        lines += [f'default = [{recent}, "most_frequent", "longest"]']
        if lasting := [name for name, each in fields.items() if _lasts(name, each)]:
            rules += ["# These seldom change, so a lone new value may be a typo."]
            rules += [f'{_key(name)} = ["most_frequent", {recent}]' for name in lasting]
    else:
        lines += ['default = ["most_frequent", "longest"]']
    if sticky := {n: rule for n, f in fields.items() if (rule := sticky_rule(n, f, updated))}:
        lifted = ", unless a later record lifts it" if updated else ""
        rules += [f"# An opt-out, a refused consent or a death survives a merge{lifted}."]
        rules += [f"{_key(name)} = {_toml(rule)}" for name, rule in sticky.items()]
    return "\n".join([*lines, *(["", "[survive.rules]", *rules] if rules else []), ""])


def sticky_rule(name: str, field: Field, updated: str | None) -> dict[str, Any] | None:
    """The rule of a field whose name or column shows that it opts a person out, or in."""
    column, *more = field.column_names(name)
    if field.type not in _MAY_HOLD_FLAGS or field.several or more:
        return None
    for kept in map(protective_value, (name, column)):
        if kept is not None:
            return {"sticky": kept} | ({"unless_later": updated} if updated else {})
    return None


def _toml(rule: Mapping[str, Any]) -> str:
    settings = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in rule.items())
    return f"{{ {', '.join(settings)} }}"


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else json.dumps(name, ensure_ascii=False)


def _lasts(name: str, field: Field) -> bool:
    is_birth = field.type == "date" and bool(re.search(r"birth|born|dob", name))
    is_name = field.type in ("given_name", "surname", "name")
    return (is_birth or is_name or field.type == "tax_id") and not field.several


def update_column(fields: Mapping[str, Field]) -> str | None:
    """The column that says when a record last changed."""
    for name, each in fields.items():
        column, *more = each.column_names(name)
        words = f"{fold_column(name)}_{fold_column(column)}"
        if each.type == "date" and not (more or each.several) and _UPDATE_TIME.search(words):
            return column
    return None
