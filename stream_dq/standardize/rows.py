"""Rows for people to read: each raw value beside its standard forms."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from stream_dq.errors import InputError, RecordError, did_you_mean
from stream_dq.fields.base import BLANK, Standard
from stream_dq.fields.parsing.rules import rule_set
from stream_dq.records import fold_column, readable
from stream_dq.spec.columns import ColumnReader, fields_for
from stream_dq.spec.model import Spec
from stream_dq.standardize.quality import QualityCheck
from stream_dq.standardize.record import Standardizer
from stream_dq.standardize.values import all_parts


class RowWriter:
    """Turns the records of one file into rows under `header`, and counts what it finds."""

    def __init__(self, spec: Spec, columns: Sequence[str], source: str, *, parts: bool) -> None:
        self._spec = spec
        self._raw_columns = list(columns)
        self._source = source
        self._source_column = next((c for c in columns if fold_column(c) == "source"), "")
        self._with_parts = parts
        self._reader = ColumnReader(spec)
        self._standardizer = Standardizer(spec, [])
        self._quality = QualityCheck(spec, self._standardizer)
        self._places = self._quality.places
        self._has_criteria = bool(spec.standardize.require or spec.quality.rules) or any(
            field.required or field.on_invalid != "flag" for field in spec.fields.values()
        )
        self.header = _distinct([*columns, *self._added_columns(), "rejected"])
        self.records = self.rejected = 0
        self.problems: Counter[tuple[str, str]] = Counter()
        """How often each field had each problem."""

    def absent_columns(self) -> list[str]:
        """The spec's columns that the file lacks. If it lacks them all, it is the wrong file."""
        sources = [self._source, *(self._spec.sources if self._source_column else ())]
        names = [self._reader.names_in(source) for source in sources]
        absent = [
            own[0]
            for own in zip(*names, strict=True)
            if not any(fields_for(each, self._raw_columns) for each in own)
        ]
        if len(absent) == len(self._spec.columns):
            hint = self.source_warning() or did_you_mean(absent[0], self._raw_columns)
            raise InputError(
                f'the input has none of the spec\'s columns, such as "{absent[0]}". {hint}'
            )
        return absent

    def source_of(self, fields: Mapping[str, str]) -> str:
        return fields.get(self._source_column, "").strip() or self._source

    def source_warning(self) -> str:
        """Empty unless the spec lists sources, and the file is not named for one of them."""
        listed = ", ".join(self._spec.sources)
        if self._source_column or not listed or self._source in self._spec.sources:
            return ""
        return (
            f'The input is read as the source "{self._source}", so it gets no listed source\'s '
            f"column names or settings. Name the file for one of these: {listed}. "
            f'For a frame, give a dict, as in {{"{next(iter(self._spec.sources))}": frame}}.'
        )

    def rows(self, fields: Mapping[str, str]) -> Iterator[list[str]]:
        """One row, or one for each person if the spec splits joint names."""
        self.records += 1
        raw = [fields.get(column, "") for column in self._raw_columns]
        source = self.source_of(fields)
        try:
            people = self._standardizer.split(self._reader.read(source, fields)[0], source)
            rows = [[*raw, *self._cells(values, source), ""] for values in people]
        except RecordError as error:
            self.rejected += 1
            rows = [[*raw, *[""] * (len(self.header) - len(raw) - 1), str(error)]]
        yield from rows

    def unreadable(self, line: str, reason: str) -> list[str]:
        """The row for a line that could not be read: its text in the first cell."""
        self.records += 1
        self.rejected += 1
        return [line, *[""] * (len(self.header) - 2), reason]

    def _added_columns(self) -> Iterator[str]:
        for name, kind in self._standardizer.types.items():
            yield from (f"{column}_std" for column in kind.field.column_names(name))
            yield from (f"{name}_match", f"{name}_problem")
            if self._with_parts:
                yield from (f"{name}.{part}" for part in kind.part_names())

    def _cells(self, values: tuple[str, ...], source: str) -> list[str]:
        """A value that the spec blanks is shown all the same, so that it can be mended."""
        broken: dict[str, str] = {}
        if self._has_criteria:
            record = self._standardizer.standardize(values, source)
            _, problems = self._quality.enforce(values, source, record)
            broken = {each.field: each.rule for each in problems}
        cells: list[str] = []
        for name, kind in self._standardizer.types_for(values, source).items():
            standard = kind.read([values[place] for place in self._places[name]])
            if problem := _problem(standard) or broken.get(name, ""):
                self.problems[name, problem.partition(" ")[0]] += 1
            cells += [*standard.shown, standard.value, problem]
            if self._with_parts:
                cells += map(all_parts(kind, standard).__getitem__, kind.part_names())
        return list(map(readable, cells))


def dropped_variants(spec: Spec) -> Iterator[str]:
    """A sentence for each mapping that the spec's variant lists lost."""
    for name in spec.standardize.rules:
        for variant, master, reason in rule_set(name, spec).dropped:
            yield f"the variant {variant} of {master} is dropped: {reason}"


def _problem(standard: Standard) -> str:
    if standard.reason and standard.reason != BLANK:
        return standard.reason
    return "" if standard.handled else f"unhandled_pattern {standard.pattern}"


def _distinct(names: list[str]) -> list[str]:
    """A file that was standardized before already has the names that we add."""
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "_"
        taken[name] = None
    return list(taken)
