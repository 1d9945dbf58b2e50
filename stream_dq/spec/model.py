"""The spec as a whole."""

from typing import Annotated

from msgspec import Meta, field

from stream_dq.spec.base import Section
from stream_dq.spec.fields import Field, Standardizing
from stream_dq.spec.matching import Matching, Reference
from stream_dq.spec.sources import Source
from stream_dq.spec.survivorship import Survivorship

DEFAULT_NAME = "dq"


class Spec(Section, frozen=True):
    fields: Annotated[dict[str, Field], Meta(min_length=1)]
    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")] = DEFAULT_NAME
    version_field: str = ""
    sources: dict[str, Source] = field(default_factory=dict)
    standardize: Standardizing = field(default_factory=Standardizing)
    match: Matching = field(default_factory=Matching)
    reference: Reference | None = None
    survive: Survivorship = field(default_factory=Survivorship)
    files: dict[str, str] = field(default_factory=dict)
    """The text of each file that the spec names, so that a state can hold all of it."""
    path: str = ""
    """Where it was loaded from, for messages. It is no part of the spec's content."""

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that a field reads, once, in the spec's order."""
        names = (column for name, each in self.fields.items() for column in each.column_names(name))
        return tuple(dict.fromkeys(names))

    def file_names(self) -> list[str]:
        return [*self.standardize.file_names(), *self.match.file_names()]
