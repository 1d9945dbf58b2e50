"""Which formal names a given name may stand for."""

from functools import cache

from stream_dq.fields.parsing.text import fold


def name_roots(given: str) -> frozenset[str]:
    """The formal names that `given` may stand for, itself included, in upper case."""
    name = fold(given)
    return _roots().get(name) or frozenset([name] if name else [])


def nicknames_of(formal: str) -> frozenset[str]:
    """The names that may stand for `formal`, in upper case."""
    return frozenset(_nicknames().get(fold(formal), ()))


@cache
def _nicknames() -> dict[str, list[str]]:
    nicknames: dict[str, list[str]] = {}
    for nickname, roots in _roots().items():
        for root in roots:
            nicknames.setdefault(root, []).append(nickname)
    return nicknames


@cache
def _roots() -> dict[str, frozenset[str]]:
    from nicknames import NickNamer

    return {
        fold(nickname): frozenset(map(fold, {nickname, *formal}))
        for nickname, formal in NickNamer().canonical_lookup.items()
    }
