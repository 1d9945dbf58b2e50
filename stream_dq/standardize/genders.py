"""Gender."""

from stream_dq.standardize.base import FieldType, Standard


class Gender(FieldType):
    def parse(self, text: str) -> Standard:
        return Standard(text[0].upper(), (text[0].upper(),))
