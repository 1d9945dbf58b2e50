"""The spec as a whole, and the topic that each of its sources is read from."""

import re
from typing import Annotated

from msgspec import Meta, field
from xxhash import xxh32_hexdigest

from stream_dq.spec.base import Section
from stream_dq.spec.fields import Field, Standardizing
from stream_dq.spec.matching import Matching, Reference
from stream_dq.spec.quality import QualityRules
from stream_dq.spec.sources import DEFAULT_SOURCE, Source
from stream_dq.spec.survivorship import Survivorship

DEFAULT_NAME = "dq"
_Name = Annotated[
    str,
    Meta(
        pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$",
        description='1 to 64 plain letters and digits, with "_" or "-" between them',
    ),
]


class Spec(Section, frozen=True):
    fields: Annotated[dict[str, Field], Meta(min_length=1)]
    name: _Name = DEFAULT_NAME
    version_field: str = ""
    sources: dict[str, Source] = field(default_factory=dict)
    standardize: Standardizing = field(default_factory=Standardizing)
    match: Matching = field(default_factory=Matching)
    reference: Reference | None = None
    survive: Survivorship = field(default_factory=Survivorship)
    quality: QualityRules = field(default_factory=QualityRules)
    households: bool = False
    """Whether to group people by their homes."""
    flat_rows: bool = False
    """Whether golden and membership events are also published as Kafka Connect's rows."""
    files: dict[str, str] = field(default_factory=dict)
    """The text of each file that the spec names, so that a state can hold all of it."""
    path: str = ""
    """Where it was loaded from, for messages. It is no part of the spec's content."""

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that a field reads, once, in the spec's order."""
        names = (column for name, each in self.fields.items() for column in each.column_names(name))
        return tuple(dict.fromkeys(names))

    @property
    def has_relations(self) -> bool:
        return any(source.relations for source in self.sources.values())

    def file_names(self) -> list[str]:
        return [*self.standardize.file_names(), *self.match.file_names()]


def sources_of(spec: Spec) -> dict[str, Source]:
    return spec.sources or {DEFAULT_SOURCE: Source()}


def source_topics(spec: Spec) -> dict[str, str]:
    """Unless a source names its topic, the first has `records` and the others a suffix too."""
    topics: dict[str, str] = {}
    for name, source in sources_of(spec).items():
        suffix = f".{_legal(name)}" if topics else ""
        topics[name] = source.topic or f"{spec.name}.records{suffix}"
    return topics


def _legal(source: str) -> str:
    """A name that had to be changed gains a hash, so that two sources never get one topic."""
    legal = re.sub(r"[^A-Za-z0-9_-]", "_", source)[:100]
    return legal if legal == source else f"{legal}-{xxh32_hexdigest(source.encode())}"
