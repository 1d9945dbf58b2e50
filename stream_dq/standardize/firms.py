"""Firms."""

from stream_dq.standardize.base import FieldType, Standard
from stream_dq.standardize.text import fold


class Firm(FieldType):
    parts = ("name", "legal_form", "acronym")

    def parse(self, text: str) -> Standard:
        return Standard(fold(text), (text,), {"name": fold(text)})
