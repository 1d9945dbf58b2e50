"""Lets the standardizers of one job share what they have parsed.

A run that learns its spec reads the same records to train, to describe the sources and to resolve
them, each time for other parts. Outside North America, parsing is most of that work.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from stream_dq.fields.base import FieldType, Standard
from stream_dq.remembering import Remembered
from stream_dq.spec.model import Spec

Parse = Callable[[tuple[str, ...]], Standard]

_shared: ContextVar[dict[str, Parse] | None] = ContextVar("parsers", default=None)


@contextmanager
def sharing_parsed_values() -> Iterator[None]:
    """For a small input, since the results stay in memory until the block ends."""
    token = _shared.set({})
    try:
        yield
    finally:
        _shared.reset(token)


def parser_of(spec: Spec, name: str, kind: FieldType) -> Parse:
    """`kind` reads the field `name`, perhaps with one country's settings."""
    if (shared := _shared.get()) is None:
        return kind.read
    sticky = spec.survive.sticky_value(name, kind.field)  # It makes "refused" a value.
    settings = repr((name, kind.field, sticky, spec.fields, spec.standardize))
    return shared.setdefault(settings, Remembered(kind.read).__getitem__)
