"""The few values of a record that its duplicates probably share, whatever their source's shape."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from stream_dq.learn.columns.column import Column, Table, of_kind, read_tables
from stream_dq.learn.columns.layout import understand
from stream_dq.records import Change

_MAX_ANCHORS = 3
_COMMON = 30
"""A value seen this often is a placeholder or a switchboard, and no sign of a duplicate."""
_ROWS_STUDIED = 1500
_NOT_DIGITS = bytes(set(range(256)) - set(b"0123456789"))
_WORD = re.compile(r"\w{2,}")

_Reader = Callable[[Sequence[Change]], list[str]]


class Anchors:
    """Each anchor is a kind of value, which every source reads from its own columns."""

    def __init__(self, first: Sequence[Change]) -> None:
        self._word_counts: Counter[str] = Counter()
        self._by_source: dict[str, dict[str, _Reader]] = {}
        self._by_header: dict[tuple[str, ...], dict[str, _Reader]] = {}
        sources: dict[str, list[Change]] = {}
        for record in first:
            sources.setdefault(record.source, []).append(record)
        largest_first = sorted(sources.values(), key=len, reverse=True)
        self._common = self._choose(largest_first, len(first))
        """The anchors, each with its values that are too common."""

    def tickets(self, records: Sequence[Change]) -> NDArray[np.uint64]:
        """For records of one source: a hash of each one's id, and then one for each anchor.

        A record with no telling value there draws that ticket from its id too.
        """
        readers = self._readers_of(records)
        ids = [f"{record.source}:{record.id}".encode() for record in records]
        tickets = [list(map(xxh3_64_intdigest, ids))]
        for seed, (kind, common) in enumerate(self._common.items(), 1):
            drawn = ids.copy()
            for at, value in enumerate(readers[kind](records) if kind in readers else ()):
                if value not in common:
                    drawn[at] = value.encode(errors="replace")
            tickets.append([xxh3_64_intdigest(each, seed) for each in drawn])
        return np.array(tickets, np.uint64).T

    def _readers_of(self, records: Sequence[Change]) -> dict[str, _Reader]:
        """Of one source. Sources with one header, such as daily files, share them."""
        source = records[0].source
        if source not in self._by_source:
            upserts = [record for record in records if not record.deleted]
            header = tuple(upserts[0].fields) if upserts else ()
            if header not in self._by_header:
                table = understand(read_tables(upserts[:_ROWS_STUDIED])[0]) if upserts else []
                self._by_header[header] = self._readers(table, upserts)
            self._by_source[source] = self._by_header[header]
        return self._by_source[source]

    def _choose(self, sources: Sequence[Sequence[Change]], total: int) -> dict[str, set[str]]:
        """Those whose values repeat most, and always the name, which a later source will have."""
        counts: dict[str, Counter[str]] = {}
        for records in sources:
            for kind, read in self._readers_of(records).items():
                counts.setdefault(kind, Counter()).update(read(records))
        common = {
            kind: {"", *(value for value, count in own.items() if count >= _COMMON)}
            for kind, own in counts.items()
        }

        def worth(kind: str) -> tuple[bool, bool]:
            usable = [count for value, count in counts[kind].items() if value not in common[kind]]
            # A value that repeats a little marks duplicates. One that repeats a lot marks crowds.
            return kind == "name", sum(usable) / 3 < len(usable) < sum(usable)

        filled = [kind for kind in counts if len(counts[kind]) >= total / 10]
        return {
            kind: common[kind] for kind in sorted(filled, key=worth, reverse=True)[:_MAX_ANCHORS]
        }

    def _readers(self, table: Table, records: Sequence[Change]) -> dict[str, _Reader]:
        own = [column for column in table if column.filled and not column.owner]
        main = [column for column in own if not column.group or column.is_nested]
        codes = of_kind(own, "tax_id", "company_number", "product_code")
        codes += [c for c in of_kind(own, "identifier") if len(c.counts) < c.filled]
        people = of_kind(main, "given")[:1] + of_kind(main, "surname")[:1]
        streets = of_kind(main, "street", "whole_address")[:1]
        found: dict[str, tuple[list[Column], Callable[[str], str]]] = {
            "code": (codes[:1], _last_digits),
            "email": (of_kind(own, "email")[:1], str.lower),
            "phone": (of_kind(own, "phone"), _last_digits),
            "address": (streets and of_kind(main, "house")[:1] + streets, _first_words),
            "name": (people if len(people) == 2 else of_kind(main, "name")[:1], _longest_words),
        }
        texts = sorted(of_kind(own, "firm") or of_kind(own, "text"), key=_is_no_title)[:1]
        if texts and not found["name"][0]:
            if not self._word_counts:
                cells = (record.fields.get(texts[0].name, "").lower() for record in records)
                self._word_counts.update(
                    word for cell in cells for word in set(_WORD.findall(cell))
                )
            found["name"] = texts, partial(self._rare_word, 1)
            found["second word"] = texts, partial(self._rare_word, 2)
        return {
            kind: partial(_read, [column.name.replace(".*", ".0") for column in columns], form)
            for kind, (columns, form) in found.items()
            if columns
        }

    def _rare_word(self, seed: int, text: str) -> str:
        """Two texts pick the same one of their rare words as often as they share those words."""
        words = _WORD.findall(text[:200].lower().replace("-", ""))
        rare = [word for word in words if self._word_counts[word] < _COMMON]
        if not rare:
            return " ".join(sorted(words))
        return str(min(rare, key=lambda w: xxh3_64_intdigest(w.encode(errors="replace"), seed)))


def _is_no_title(column: Column) -> tuple[bool, bool, bool]:
    """A title is filled, varied and short."""
    is_sparse = column.filled < len(column.values) / 2
    return is_sparse, len(column.counts) < column.filled / 4, column.share(r".{150,}") > 0.2


def _read(columns: Sequence[str], form: Callable[[str], str], rows: Sequence[Change]) -> list[str]:
    cells = [[row.fields.get(column, "") for row in rows] for column in columns]
    return list(map(form, map(" ".join, zip(*cells, strict=True))))


def _last_digits(text: str) -> str:
    """These are the same with and without a country's prefix."""
    return text.encode(errors="replace").translate(None, _NOT_DIGITS)[-8:].decode()


def _first_words(text: str) -> str:
    return " ".join(text.lower().replace(",", " ").split(None, 2)[:2])


def _longest_words(text: str) -> str:
    """The same for "Ann B. Cole" and "COLE, ANN"."""
    words = sorted(_WORD.findall(text.lower()))
    return " ".join(sorted(sorted(words, key=len)[-2:]) if len(words) > 2 else words)
