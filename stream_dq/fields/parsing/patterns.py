"""Patterns: which part each token plays, decided from the tokens' classes alone."""

import re
from collections.abc import Iterable
from functools import lru_cache

from stream_dq.errors import SpecError

MAX_TOKENS = 30
"""A longer value is left unhandled."""

Role = tuple[str, bool]
"""A token's part (empty to drop it), and whether it takes its standard form."""

_ELEMENT = re.compile(r"(?:([a-z][a-z0-9_]*)([=:]))?([A-Z,&#/.\[\]^|()?*+{}0-9]+)")
_DEFINITION = re.compile(r"(\$[a-z_]+) += +(.+)")
_REFERENCE = re.compile(r"\$[a-z_]+")


class Patterns:
    """An ordered list, in which the first pattern that fits all the tokens wins."""

    def __init__(self, files: Iterable[tuple[str, str]]) -> None:
        """`files` holds names and texts. A later file's patterns come first."""
        self._patterns: list[tuple[re.Pattern[str], dict[str, Role]]] = []
        self._definitions: dict[str, str] = {}
        for name, text in files:
            self._patterns[:0] = self._read(name, text)
        parts = (part for _, roles in self._patterns for part, _ in roles.values())
        self.parts = tuple(dict.fromkeys(parts))
        self._cached = lru_cache(2048)(self._match)

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def roles(self, classes: str) -> tuple[Role, ...] | None:
        """Each token's role, or None if no pattern fits."""
        return self._cached(classes) if len(classes) <= MAX_TOKENS else None

    def _match(self, classes: str) -> tuple[Role, ...] | None:
        for expression, groups in self._patterns:
            if found := expression.fullmatch(classes):
                roles: list[Role] = [("", False)] * len(classes)
                for group, role in groups.items():
                    start, end = found.span(group)
                    roles[start:end] = [role] * (end - start)
                return tuple(roles)
        return None

    def _read(self, name: str, text: str) -> list[tuple[re.Pattern[str], dict[str, Role]]]:
        patterns = []
        for number, line in enumerate(map(str.strip, text.splitlines()), 1):
            try:
                if definition := _DEFINITION.fullmatch(line):
                    self._definitions[definition[1]] = self._expand(definition[2])
                elif line and not line.startswith("--"):
                    patterns.append(_compile(self._expand(line)))
            except (ValueError, OverflowError, re.error) as error:
                raise SpecError(f"{name}, line {number}: this is no pattern: {error}.") from None
        return patterns

    def _expand(self, line: str) -> str:
        for reference in _REFERENCE.findall(line):
            if reference not in self._definitions:
                raise ValueError(f"{reference} is not defined above it")
        return _REFERENCE.sub(lambda reference: self._definitions[reference[0]], line)


def _compile(line: str) -> tuple[re.Pattern[str], dict[str, Role]]:
    pieces = []
    groups: dict[str, Role] = {}
    for place, element in enumerate(line.split()):
        found = _ELEMENT.fullmatch(element)
        if not found:
            raise ValueError(f'write "{element}" as part=CLASSES, part:CLASSES or CLASSES')
        part, operator, classes = found.groups()
        re.compile(classes)
        if part:
            groups[f"g{place}"] = part, operator == "="
        pieces.append(f"(?P<g{place}>{classes})")
    return re.compile("".join(pieces)), groups
