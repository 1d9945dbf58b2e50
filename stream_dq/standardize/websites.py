"""Websites, which are compared by their domain."""

import re

from stream_dq.standardize.base import FieldType, Standard

_HOST = re.compile(r"(?:[a-z]+://)?(?:www\.)?([^/?#:\s]+\.[^/?#:\s]+)")


class Website(FieldType):
    def parse(self, text: str) -> Standard:
        if found := _HOST.match(text.lower()):
            return Standard(found[1], (text,))
        return Standard("", (text,), reason="bad_format")
