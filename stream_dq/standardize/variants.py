"""Resolving lists of name variants, which may contradict each other, to one master a name."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

MASTER_IS_VARIANT = "the master is a variant elsewhere"
OTHER_MASTER = "the variant also points to another master"
VARIANT_IS_MASTER = "the variant is itself a master"


class Dropped(NamedTuple):
    variant: str
    master: str
    reason: str


def resolve_variants(pairs: Iterable[tuple[str, str]]) -> tuple[dict[str, str], list[Dropped]]:
    """Each variant's one master, and the (variant, master) pairs that had to go.

    Masters with more variants choose first, then alphabetical order, so the order of the rows
    does not matter. No master is left as a variant, so mapping a name twice changes nothing.
    """
    distinct = {(variant, master) for variant, master in pairs if variant != master}
    sizes = Counter(master for _, master in distinct)
    kept: dict[str, str] = {}
    masters: set[str] = set()
    dropped = []
    for variant, master in sorted(distinct, key=lambda pair: (-sizes[pair[1]], pair[1], pair[0])):
        if master in kept:
            dropped.append(Dropped(variant, master, MASTER_IS_VARIANT))
        elif variant in kept:
            dropped.append(Dropped(variant, master, OTHER_MASTER))
        elif variant in masters:
            dropped.append(Dropped(variant, master, VARIANT_IS_MASTER))
        else:
            kept[variant] = master
            masters.add(master)
    return kept, dropped
