"""Telling a sender of fields and sources that the spec does not know."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache

from stream_dq.errors import did_you_mean
from stream_dq.records import fold_column
from stream_dq.reporting import Warn
from stream_dq.spec.columns import ColumnReader, fields_for

MAX_WARNINGS = 20
_NAMES_SHOWN = 8
_NAME_LENGTH = 60

_Names = tuple[str, ...]


class UnknownNames:
    """`check` warns of each name once, and a feed of ever new names only `MAX_WARNINGS` times."""

    def __init__(self, columns: ColumnReader, warn: Warn) -> None:
        self._columns, self._spec, self._warn = columns, columns.spec, warn
        self._told: set[tuple[str, str | None]] = set()
        self._count = 0
        self._unread = lru_cache(maxsize=256)(self._find_unread)
        self._check = lru_cache(maxsize=256)(self._warn_of_new)

    def check(self, source: str, fields: Iterable[str]) -> None:
        if self._count <= MAX_WARNINGS:
            self._check(source, tuple(fields))

    def about(self, source: str, fields: Iterable[str]) -> list[str]:
        """Every warning that one record earns, whether or not it was given before."""
        present = tuple(fields)
        unread = self._unread(source, present)
        sentences = [unlisted_source(self._columns, source), self._say(source, unread, present)]
        return [_printable(each) for each in sentences if each]

    def _warn_of_new(self, source: str, present: _Names) -> None:
        if (source, None) not in self._told and (text := unlisted_source(self._columns, source)):
            self._tell(text)
            self._told.add((source, None))
        new = [n for n in self._unread(source, present) if (source, _root(n)) not in self._told]
        if new:
            self._tell(self._say(source, new, present))
            self._told.update((source, _root(name)) for name in new)

    def _tell(self, text: str) -> None:
        if self._count < MAX_WARNINGS:
            self._warn(_printable(text))
        elif self._count == MAX_WARNINGS:
            self._warn("there are more unknown fields or sources, which are not reported.")
        self._count += 1

    def _find_unread(self, source: str, present: _Names) -> list[str]:
        expected = [*self._columns.names_in(source), "id", "source", self._spec.version_field]
        sources = self._spec.sources
        for name, each in sources.items():
            if name == source or len(sources) == 1:
                expected += [each.id_field, *each.relations]
                if each.golden:
                    expected += ["cluster_id", "cluster_size", "cluster_kind", "invalid_columns"]
        expected += sources[source].deleted_when if source in sources else ()
        lists = [name for name in expected if "*" in name]
        read = {fold_column(field) for name in lists for field in fields_for(name, present)}
        read.update(map(fold_column, expected))
        # Change feeds add fields of their own, such as __op.
        return [n for n in present if fold_column(n) not in read and not n.startswith("__")]

    def _say(self, source: str, unread: list[str], present: _Names) -> str:
        if not unread:
            return ""
        lacking = self._columns.lacking(source, present)
        hints = {name: _hint(name, lacking) for name in unread[:100]}
        likely_first = sorted(hints, key=lambda name: not hints[name])[:_NAMES_SHOWN]
        names = ", ".join(f'"{name[:_NAME_LENGTH]}"{hints[name]}' for name in likely_first)
        more = f" and {len(unread) - _NAMES_SHOWN:,} more" if unread[_NAMES_SHOWN:] else ""
        return (
            f'the spec does not read these fields of "{source[:_NAME_LENGTH]}", so they play no '
            f"part in matching or golden records: {names}{more}."
        )


def unlisted_source(columns: ColumnReader, source: str) -> str:
    """Empty if the spec lists the source, or lists none."""
    listed, name = columns.spec.sources, source[:_NAME_LENGTH]
    if not listed or source in listed:
        return ""
    # An export is often named for its source and a date.
    within = [each for each in listed if f"_{fold_column(each)}_" in f"_{fold_column(name)}_"]
    hint = f'Did you mean "{max(within, key=len)}"?' if within else did_you_mean(name, listed)
    return (
        f'the spec does not list the source "{name}", so its records get no source\'s column '
        f"names or settings, and replace no record of another source. {hint}"
    )


def _printable(text: str) -> str:
    """A sender's names must not start a line of their own in a log."""
    return "".join(each if each.isprintable() else " " for each in text)


def _hint(name: str, lacking: list[str]) -> str:
    folded = {fold_column(each): each for each in lacking}
    nearest = get_close_matches(fold_column(name[:_NAME_LENGTH]), folded, n=1)
    return f' (did you mean "{folded[nearest[0]]}"?)' if nearest else ""


def _root(name: str) -> str:
    """All the items of a list are one name."""
    return ".".join("*" if step.isdigit() else step for step in name.split("."))
