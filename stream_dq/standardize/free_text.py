"""Free text."""

from stream_dq.standardize.base import FieldType, Standard
from stream_dq.standardize.text import fold


class Text(FieldType):
    def parse(self, text: str) -> Standard:
        return Standard(fold(text), (text,))
