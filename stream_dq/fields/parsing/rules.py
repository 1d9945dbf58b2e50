"""Rule sets: the one machinery for free text. Split, classify by table, apply patterns."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from stream_dq.errors import SpecError
from stream_dq.fields.parsing.patterns import Patterns, Role
from stream_dq.fields.parsing.tables import File, built_in, read_rows, tidy_cell, users_files
from stream_dq.fields.parsing.text import squeeze
from stream_dq.fields.parsing.tokens import STRIP, Lexicon, Token, raw_of
from stream_dq.fields.parsing.world import LANGUAGES
from stream_dq.spec.fields import Files, RuleFiles, listed
from stream_dq.spec.model import Spec


class _Tables(NamedTuple):
    classes: tuple[File, ...]
    patterns: tuple[File, ...]
    strip: tuple[File, ...]
    replace: tuple[File, ...]
    variants: tuple[File, ...]


BUILT_IN = {
    "text": RuleFiles(),
    "name": RuleFiles(
        classes=("aside_classes.csv", "name_classes.csv"),
        patterns="name_patterns.txt",
        strip="notes.txt",
    ),
    "firm": RuleFiles(
        classes=("aside_classes.csv", "firm_classes.csv"),
        patterns="firm_patterns.txt",
        strip="notes.txt",
        replace="firm_abbreviations.csv",
    ),
    "address": RuleFiles(
        classes=("aside_classes.csv", "address_classes.csv"),
        patterns="address_patterns.txt",
        strip="notes.txt",
        replace="address_spellings.csv",
    ),
    **{
        f"address_{language}": RuleFiles(
            classes=("aside_classes.csv", "address_abroad_classes.csv", f"address_{language}.csv"),
            patterns="address_abroad_patterns.txt",
            strip="notes.txt",
        )
        for language in LANGUAGES
    },
}
_ADDRESS_PATTERNS = ("address_patterns.txt", "address_abroad_patterns.txt")


class RuleSet:
    def __init__(self, name: str, users: _Tables) -> None:
        own = BUILT_IN.get(name, RuleFiles())
        standard = _Tables(*(_built_in_files(getattr(own, table)) for table in _Tables._fields))
        self.lexicon = Lexicon(keep_hyphens=name == "name" or own.patterns in _ADDRESS_PATTERNS)
        self.tokenize = self.lexicon.tokenize
        self.patterns = Patterns([*standard.patterns, *users.patterns])
        self.dropped: list[Dropped] = []
        for tables in (standard, users):
            self._add_classes(tables)
            self._add_replacements(tables.replace, shown=tables is users)
        self._add_variants(users.variants)

    def rewrite(self, text: str) -> str:
        """The text for display: as typed, unless the strip lists or replacement maps change it."""
        kept = raw_of(self.tokenize(text))
        return text if squeeze(kept) == squeeze(text) else kept.strip(",/ ")

    def _add_classes(self, tables: _Tables) -> None:
        for file in tables.classes:
            for where, (kind, words, standard) in read_rows(file, ["class", "words"], ["standard"]):
                if len(kind) != 1 or not ("A" <= kind.upper() <= "Z" or kind in ",&#"):
                    raise SpecError(f'{where}: a class is one letter, not "{kind}".')
                for phrase in (standard, *words.split("|")):
                    self.lexicon.add_class(phrase, kind.upper(), standard)
        for _, text in tables.strip:
            for phrase in text.splitlines():
                self.lexicon.add_class(tidy_cell(phrase).strip('", '), STRIP)

    def _add_replacements(self, files: Sequence[File], *, shown: bool) -> None:
        for file in files:
            for _, (phrases, replacement) in read_rows(file, ["from", "to"]):
                for phrase in [*phrases.split("|"), *([replacement] if shown else [])]:
                    self.lexicon.add_replacement(phrase, replacement, shown=shown)

    def _add_variants(self, files: Sequence[File]) -> None:
        pairs = []
        for file in files:
            for where, (variants, master) in read_rows(file, ["variant", "master"]):
                if not self.lexicon.key(master):
                    raise SpecError(f"{where}: the master is missing.")
                keys = filter(None, map(self.lexicon.key, variants.split("|")))
                pairs += [(variant, self.lexicon.key(master)) for variant in keys]
        masters, self.dropped = resolve_variants(pairs)
        for variant, master in masters.items():
            self.lexicon.add_replacement(variant, master, shown=False)


def rule_set(name: str, spec: Spec | None = None) -> RuleSet:
    """The built-in rule set of this name, if any, extended by the spec's tables."""
    if spec is None or name not in spec.standardize.rules:
        return _compile(name, _Tables((), (), (), (), ()))
    files = spec.standardize.rules[name]
    return _compile(name, _Tables(*(users_files(spec, getattr(files, t)) for t in _Tables._fields)))


def gather(tokens: Sequence[Token], roles: Sequence[Role]) -> dict[str, str]:
    """The words of each part."""
    parts: dict[str, str] = {}
    for token, (part, standard) in zip(tokens, roles, strict=True):
        if part:
            word = token.standard if standard else token.word
            parts[part] = f"{parts[part]} {word}" if part in parts else word
    return parts


_compile = lru_cache(16)(RuleSet)


def _built_in_files(names: Files) -> tuple[File, ...]:
    return tuple(map(built_in, listed(names)))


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
