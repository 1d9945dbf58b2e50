"""Writing a spec's settings as TOML for people: in inline tables, wrapped where they grow long."""

import json
import re
from collections.abc import Mapping, Sequence
from textwrap import wrap

from msgspec import to_builtins

WIDTH = 100
INDENT = "    "
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
"""TOML forbids most of these, and a terminal would act on them."""


def table(title: str, section: object, remark: str = "") -> list[str]:
    lines = ["", f"[{title}]", *comment(remark)]
    for name, value in to_builtins(section).items():
        lines += setting(name, value)
    return lines


def setting(name: str, value: object, remark: str = "") -> list[str]:
    return _remarked(_wrapped(key(name), to_builtins(value)), remark)


def _remarked(lines: list[str], remark: str) -> list[str]:
    """The remark ends a single line that has room for it, and otherwise goes above."""
    own = comment(remark)
    if len(lines) == len(own) == 1 and len(both := f"{lines[0]}  {own[0]}") <= WIDTH:
        return [both]
    return [*own, *lines]


def comment(text: str) -> list[str]:
    """A column's name may hold characters that would end a comment, or that TOML forbids there."""
    text = _CONTROL.sub(" ", text)
    return wrap(text, WIDTH, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False)


def key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else inline(name)


def inline(value: object) -> str:
    if isinstance(value, Mapping):
        pairs = ", ".join(f"{key(name)} = {inline(each)}" for name, each in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(inline, value))}]"
    text = json.dumps(value, ensure_ascii=False)
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _wrapped(path: str, value: object) -> list[str]:
    """TOML allows no line break in an inline table, so a long one becomes dotted keys."""
    line = f"{path} = {inline(value)}"
    if len(line) <= WIDTH or not value:
        return [line]
    if isinstance(value, Mapping):
        lines = []
        for name, each in value.items():
            lines += _wrapped(f"{path}.{key(name)}", each)
        return lines
    if isinstance(value, list | tuple):
        return [f"{path} = [", *_filled_lines(value), "]"]
    return [line]


def _filled_lines(items: Sequence[object]) -> list[str]:
    lines: list[str] = []
    for item in map(inline, items):
        if lines and len(f"{lines[-1]} {item},") <= WIDTH:
            lines[-1] += f" {item},"
        else:
            lines.append(f"{INDENT}{item},")
    return lines
