"""Names."""

from collections.abc import Sequence
from typing import ClassVar

from stream_dq.standardize.base import FieldType, Standard
from stream_dq.standardize.phonetics import sound_codes
from stream_dq.standardize.text import fold

MAX_PEOPLE = 4


class Name(FieldType):
    parts = ("kind", "title", "given", "middle", "surname", "suffix", "gender", "firm")
    derived = sound_codes("surname") | sound_codes("given", prefix="given_")
    role_names: ClassVar = dict.fromkeys(["title", "given", "middle", "surname", "suffix"], "")

    def parse(self, text: str) -> Standard:
        words = fold(text).split() or [""]
        parts = {"kind": "person", "given": words[0], "surname": words[-1]}
        return Standard(fold(text), (text,), parts)

    def split(self, values: Sequence[str]) -> list[Sequence[str]]:
        return [values]


class GivenName(Name):
    derived = sound_codes("given")


class Surname(Name): ...
