"""The topic that each of a spec's sources is read from."""

import re

from xxhash import xxh32_hexdigest

from stream_dq.spec.model import Spec
from stream_dq.spec.sources import DEFAULT_SOURCE, Source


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
