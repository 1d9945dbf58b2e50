"""The spec's rules for golden records."""

from stream_dq.spec.base import Section


class Survivorship(Section):
    pass
