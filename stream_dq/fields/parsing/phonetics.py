"""Codes that are equal for names that sound alike."""

from collections.abc import Callable

import jellyfish

from stream_dq.fields.base import Derive, Standard

_CODES = {
    "soundex": jellyfish.soundex,
    "nysiis": jellyfish.nysiis,
    "metaphone": jellyfish.metaphone,
}


def sound_codes(*parts: str, prefix: str = "") -> dict[str, Derive]:
    """Derived parts that code the first of `parts` that a value has."""

    def derive_with(code: Callable[[str], str]) -> Derive:
        def derive(standard: Standard) -> str:
            name = next(filter(None, map(standard.parts.get, parts)), "")
            letters = name if name.isalpha() else "".join(filter(str.isalpha, name))
            return code(letters) if letters else ""

        return derive

    return {prefix + name: derive_with(code) for name, code in _CODES.items()}
