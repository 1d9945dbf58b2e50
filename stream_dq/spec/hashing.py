"""A trained file outlives the records that it was made from, so it lists their values by hash."""

from collections.abc import Mapping

from xxhash import xxh3_64_hexdigest


def short_hash(value: str) -> str:
    """40 bits: of 30,000 listed values, an unlisted one meets one once in 30 million times."""
    return xxh3_64_hexdigest(value.encode("utf-8", "replace"))[:10]


def by_hash(counts: Mapping[str, float]) -> dict[str, float]:
    return {short_hash(value): count for value, count in counts.items()}
