"""Blocking keys: only records that share one are compared."""

from collections.abc import Callable, Sequence
from itertools import islice, product

from xxhash import xxh3_64_digest

from stream_dq.match.items import union
from stream_dq.match.language import Compiler
from stream_dq.match.transforms import SEPARATOR
from stream_dq.records import Profile

MAX_VARIANTS = 16
"""The most keys that one record gets from one key with several values."""
_JOINER = "\x1f"


class Keys:
    """A key is hashed with its number, so equal values of different keys are different blocks."""

    def __init__(self, compiler: Compiler, keys: Sequence[str]) -> None:
        self._keys = list(dict.fromkeys(keys))
        body = ["found = []"]
        for number, key in enumerate(self._keys):
            lines = _code(compiler, number, key)
            if compiler.lists_read:
                own = compiler.define("a", ["found = []", *lines, "return found"], union)
                lines = [f"found += {compiler.bind(own)}(a)"]
            body += lines
        self.texts: Callable[[Profile], list[str]] = compiler.define("a", [*body, "return found"])

    def hashed(self, profiles: Sequence[Profile]) -> list[list[bytes]]:
        texts = self.texts
        return [[xxh3_64_digest(text.encode()) for text in texts(each)] for each in profiles]

    def described(self, profile: Profile) -> dict[bytes, str]:
        return {xxh3_64_digest(text.encode()): self._describe(text) for text in self.texts(profile)}

    def _describe(self, text: str) -> str:
        number, *values = text.split(_JOINER)
        return f"{self._keys[int(number)]} = {' + '.join(values)}"


def _code(compiler: Compiler, number: int, key: str) -> list[str]:
    components = compiler.components(key)
    present = " and ".join(f"(k{at} := {code})" for at, (code, _) in enumerate(components))
    if any(several for _, several in components):
        values = ", ".join(f"k{at}" for at in range(len(components)))
        return [f"if {present}: found += {compiler.bind(_variants)}('{number}', {values})"]
    values = "".join(f"{_JOINER}{{k{at}}}" for at in range(len(components)))
    return [f"if {present}: found.append(f'{number}{values}')"]


def _variants(*components: str) -> list[str]:
    choices = [dict.fromkeys(filter(None, each.split(SEPARATOR))) for each in components]
    return [_JOINER.join(values) for values in islice(product(*choices), MAX_VARIANTS)]
