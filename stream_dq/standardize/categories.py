"""Values from a short list: a plan, a status, or a yes or no."""

from stream_dq.standardize.base import FieldType, Standard
from stream_dq.standardize.text import fold

_FLAGS = {
    **dict.fromkeys(["TRUE", "T", "YES", "Y", "1", "1 0", "X", "ON"], "TRUE"),
    **dict.fromkeys(["JA", "J", "OUI", "SI", "SIM", "TAK", "WAHR", "VRAI"], "TRUE"),
    **dict.fromkeys(["FALSE", "F", "NO", "N", "0", "0 0", "OFF"], "FALSE"),
    **dict.fromkeys(["NEIN", "NEE", "NON", "NAO", "NIE", "FALSCH", "FAUX"], "FALSE"),
}


def read_flag(text: str) -> bool | None:
    """None if the text is neither a yes nor a no."""
    value = _FLAGS.get(fold(text))
    return None if value is None else value == "TRUE"


class Category(FieldType):
    def parse(self, text: str) -> Standard:
        return Standard(fold(text) or text, (text,))


class Flag(FieldType):
    def parse(self, text: str) -> Standard:
        if value := _FLAGS.get(fold(text)):
            return Standard(value, (text,))
        return Standard(fold(text), (text,), reason="bad_format")
