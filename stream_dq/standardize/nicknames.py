"""Which formal names a given name may stand for."""

from functools import cache

from stream_dq.standardize.text import fold


def name_roots(given: str) -> frozenset[str]:
    """The formal names that `given` may stand for, itself included, in upper case."""
    name = fold(given)
    return _roots().get(name) or frozenset([name] if name else [])


@cache
def _roots() -> dict[str, frozenset[str]]:
    from nicknames import NickNamer

    return {
        fold(nickname): frozenset(map(fold, {nickname, *formal}))
        for nickname, formal in NickNamer().canonical_lookup.items()
    }
