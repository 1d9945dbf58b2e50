"""Which fields the spec gives a `sticky` rule, and so reads as flags whatever their type."""

from stream_dq.spec.model import Spec
from stream_dq.spec.survivorship import listed

STICKY = "sticky"


def written_sticky(spec: Spec, name: str) -> str | None:
    """The value that the field's `sticky` rule keeps, as it is written there."""
    survive = spec.survive
    for column in spec.fields[name].column_names(name):
        for rule in listed(survive.rules.get(column, survive.rules.get(name, survive.default))):
            if isinstance(rule, dict) and STICKY in rule:
                return str(rule[STICKY])
    return None
