"""Blocking keys: only records that share one are compared."""

from collections.abc import Sequence
from itertools import islice, product, repeat

from xxhash import xxh3_64_digest

from stream_dq.match.items import alternatives
from stream_dq.match.language import Compiler
from stream_dq.match.transforms import SEPARATOR
from stream_dq.match.values import Value, distinct
from stream_dq.records import Profile

MAX_VARIANTS = 16
"""The most keys that one record gets from one key with several values."""
_JOINER = "\x1f"


class Keys:
    """A key is hashed with its number, so equal values of different keys are different blocks."""

    def __init__(self, compiler: Compiler, keys: Sequence[str]) -> None:
        self._written = list(dict.fromkeys(keys))
        self._keys = [_Key(compiler, number, key) for number, key in enumerate(self._written)]

    def texts(self, profiles: Sequence[Profile]) -> list[list[str]]:
        """Each profile's keys."""
        if len(profiles) == 1:
            return [[text for key in self._keys for text in key.texts(profiles[0])]]
        found: list[list[str]] = [[] for _ in profiles]
        columns: dict[Value, list[str]] = {}
        for key in self._keys:
            key.add_texts(profiles, columns, found)
        return found

    def hashed(self, profiles: Sequence[Profile]) -> list[list[bytes]]:
        return [[xxh3_64_digest(text.encode()) for text in each] for each in self.texts(profiles)]

    def described(self, profile: Profile) -> dict[bytes, str]:
        texts = self.texts([profile])[0]
        return {xxh3_64_digest(text.encode()): self._describe(text) for text in texts}

    def _describe(self, text: str) -> str:
        number, *values = text.split(_JOINER)
        return f"{self._written[int(number)]} = {' + '.join(values)}"


class _Key:
    def __init__(self, compiler: Compiler, number: int, text: str) -> None:
        self._number, self._values = str(number), compiler.components(text)
        self._lists = compiler.places(self._values)
        self._several = any(value.several for value in self._values)
        self._most = max(MAX_VARIANTS, *(value.most_keys for value in self._values))

    def texts(self, profile: Profile) -> Sequence[str]:
        if self._lists:
            return distinct(map(self._texts, alternatives(profile, self._lists)))
        return self._texts(profile)

    def add_texts(
        self, profiles: Sequence[Profile], columns: dict[Value, list[str]], found: list[list[str]]
    ) -> None:
        """`columns` keeps the values that were worked out, for other keys share them."""
        if self._lists or self._several:
            for texts, profile in zip(found, profiles, strict=True):
                texts += self.texts(profile)
            return
        components = [value.column(profiles, columns) for value in self._values]
        for texts, values in zip(found, zip(repeat(self._number), *components), strict=True):
            if "" not in values:
                texts.append(_JOINER.join(values))

    def _texts(self, profile: Profile) -> list[str]:
        components = [self._number]
        for value in self._values:
            if not (text := value.of(profile)):
                return []
            components.append(text)
        if not self._several:
            return [_JOINER.join(components)]
        choices = [dict.fromkeys(filter(None, each.split(SEPARATOR))) for each in components]
        return [_JOINER.join(values) for values in islice(product(*choices), self._most)]
