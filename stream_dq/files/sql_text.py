"""Names and text in forms that any SQL database takes. This needs no database library."""

from collections.abc import Sequence

from xxhash import xxh3_64_hexdigest, xxh3_128_hexdigest

MAX_NAME_BYTES = 63
"""PostgreSQL cuts a longer name without a word. All databases get the same names."""
_SYSTEM_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")
"""Every table of PostgreSQL has these already."""
_HASH_DIGITS = 8
MAX_ID_BYTES = 2_000
"""An entry of a PostgreSQL index holds about 2,700 bytes, and must hold the source too."""


def without_nul(text: str) -> str:
    """PostgreSQL's text cannot hold that character, so it gets Unicode's picture of it."""
    return text.replace("\0", "\N{SYMBOL FOR NULL}")


def indexable_id(id: str) -> str:
    """A longer id is cut, and ends in a hash of the whole, so that no two become one."""
    text = without_nul(id)
    if len(encoded := text.encode()) <= MAX_ID_BYTES:
        return text
    digest = xxh3_128_hexdigest(encoded)
    start = encoded[: MAX_ID_BYTES - len(digest) - 1].decode(errors="ignore")
    return f"{start}_{digest}"


def column_names(names: Sequence[str]) -> dict[str, str]:
    """A name that clashes with another gains a hash of itself, as one that is too long does.

    SQLite ignores letter case. Names in lower case go first, so that ours never change.
    """
    taken = set(_SYSTEM_COLUMNS)
    legal = {}
    for name in sorted(names, key=lambda name: (name != name.lower(), name)):
        chosen = short_name(without_nul(name))
        while not chosen or chosen.lower() in taken:
            chosen = _with_hash(chosen)
        taken.add(chosen.lower())
        legal[name] = chosen
    return legal


def short_name(name: str) -> str:
    return name if len(name.encode()) <= MAX_NAME_BYTES else _with_hash(name)


def _with_hash(name: str) -> str:
    start = name.encode()[: MAX_NAME_BYTES - _HASH_DIGITS - 1].decode(errors="ignore")
    return f"{start}_{short_hash(name)}"


def short_hash(text: str) -> str:
    return xxh3_64_hexdigest(text.encode())[:_HASH_DIGITS]
