"""A rule as the spec writes it: its name, and its settings with their checks."""

from collections.abc import Collection, Iterable
from typing import Any

from stream_dq.errors import SpecError, did_you_mean
from stream_dq.spec.survivorship import WrittenRule


class Settings:
    """`{ rank = "status", order = [...] }` is the rule "rank" with two settings."""

    def __init__(self, written: WrittenRule, known: Collection[str]) -> None:
        keys = [written] if isinstance(written, str) else sorted(written)
        names = [key for key in keys if key in known]
        if not names:
            first = written if isinstance(written, str) else next(iter(written), "")
            raise SpecError(f'"{first}" is not a rule. {did_you_mean(first, known)}')
        if len(names) > 1:
            raise SpecError(
                f'"{names[0]}" and "{names[1]}" share one table. Put each in its own braces.'
            )
        self.name = names[0]
        self._given = {} if isinstance(written, str) else written
        self._asked: set[str] = set()

    def has(self, key: str) -> bool:
        self._asked.add(key)
        return key in self._given

    def text(self, key: str, example: str = '"column"') -> str:
        value = self._get(key, example)
        if isinstance(value, list | tuple | dict):
            raise SpecError(f'"{key}" takes one value, as in {key} = {example}.')
        return _text(value)

    def texts(self, key: str) -> list[str]:
        example = '["first choice", "second choice"]'
        values = self._get(key, example)
        if not isinstance(values, list | tuple) or not values:
            raise SpecError(f'"{key}" takes a list, as in {key} = {example}.')
        return [_text(value) for value in values]

    def refuse_others(self) -> None:
        """Call once the rule has read what it takes."""
        for key in self._given:
            if key not in self._asked:
                hint = did_you_mean(key, sorted(self._asked - {self.name}))
                if not self._asked:
                    hint = f'Write just "{self.name}".'
                raise SpecError(f'the rule "{self.name}" has no setting "{key}". {hint}')

    def _get(self, key: str, example: str) -> Any:
        if not self.has(key):
            raise SpecError(f'the rule "{self.name}" needs {{ {key} = {example} }}.')
        return self._given[key]


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def check_sources(names: Iterable[str], declared: Collection[str]) -> None:
    """A spec that lists no sources takes records from any, so no name can be called wrong."""
    for name in names:
        if declared and name not in declared:
            raise SpecError(f'"{name}" is not listed in [sources]. {did_you_mean(name, declared)}')
