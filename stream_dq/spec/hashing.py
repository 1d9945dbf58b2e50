"""A trained file outlives the records that it was made from, so it lists their values by hash."""

from collections.abc import Mapping
from typing import Any

import msgspec
from xxhash import xxh3_64_hexdigest

from stream_dq.spec.model import Spec

_TABLES_OF_COUNTS = ("frequencies", "words", "grams")


def short_hash(value: str) -> str:
    """40 bits: of 30,000 listed values, an unlisted one meets one once in 30 million times."""
    return xxh3_64_hexdigest(value.encode(errors="replace"))[:10]


def by_hash(counts: Mapping[str, float]) -> dict[str, float]:
    return {short_hash(value): count for value, count in counts.items()}


def with_hashed_values(spec: Spec) -> Spec:
    """Migrate a trained file of release 0.1.0, which has `values` in the clear for `hashed`.

    Every spec passes through here as it is read, so a state never takes those values in.
    """
    text = spec.files.get(spec.match.trained, "")
    if '"values"' not in text:
        return spec
    try:
        trained = msgspec.json.decode(text)
        tables = [table for name in _TABLES_OF_COUNTS for table in trained.get(name, {}).values()]
        in_clear: list[dict[str, Any]] = [table for table in tables if "values" in table]
        for table in in_clear:
            table["hashed"] = by_hash(table.pop("values")) | table.get("hashed", {})
    except (msgspec.DecodeError, AttributeError, TypeError):
        return spec  # Reading the numbers says what is wrong with the file.
    if not in_clear:
        return spec
    text = msgspec.json.format(msgspec.json.encode(trained), indent=1).decode() + "\n"
    return msgspec.structs.replace(spec, files=spec.files | {spec.match.trained: text})
