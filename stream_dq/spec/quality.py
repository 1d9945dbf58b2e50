"""The spec's own rules about what a good record is."""

from msgspec import field

from stream_dq.records import OnInvalid
from stream_dq.spec.base import Section


class QualityRule(Section, frozen=True):
    check: str
    """A condition over the standardized columns and `source`, which a good record meets."""
    field: str = ""
    """The field whose value is invalid if the check fails. A blank one is not checked."""
    on_invalid: OnInvalid | None = None
    """By default the field's own, or "flag" for a rule about the whole record."""


class QualityRules(Section, frozen=True):
    rules: dict[str, QualityRule] = field(default_factory=dict)
