"""What it takes to show a state of format 1 before it is upgraded.

Its other rows read as today's do, since format 2 only added tables and trailing attributes.
"""

from collections.abc import Sequence
from struct import unpack

from stream_dq.fields.presets import compared_in
from stream_dq.spec.model import Spec

_LATER_ROLES = ("script", "title", "serial")


def named_shares(spec: Spec, names: Sequence[str], packed: bytes) -> dict[str, int]:
    """A link's shares. It has none for the built-in comparisons that were added since."""
    roles = compared_in(spec.fields)
    later = {name for name, role, _ in roles if role.name in _LATER_ROLES}
    known = [name for name in names if name not in later]
    return dict(zip(known, unpack(f"<{len(known)}h", packed), strict=True))
