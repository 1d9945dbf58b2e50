"""Finding the column that says when a row last changed, so that an older row can be ignored."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from stream_dq.engine.stages.versions import EPOCH_COUNT
from stream_dq.fields.parsing.text import squeeze
from stream_dq.records import Change, fold_column
from stream_dq.spec.columns import ColumnReader
from stream_dq.spec.model import Spec

_FILLER = "(?:LAST|DATE|TIME|STAMP|RECORD|ROW|SYS|SYSTEM|HS|AT|ON|DT|TS|UTC|GMT|AM|DE|LE|OP|FECHA)*"
_CHANGED = (
    "UPDATED?|UPD|MODIFIED|MODIFY|MODIFICATION|MOD|MTIME|CHANGED?|EDITED|EDIT|AMENDED|WRITE"
    "|GEANDERT|AKTUALISIERT|MODIFIE|MISEAJOUR|ACTUALIZADO|ACTUALIZACION|MODIFICADO|GEWIJZIGD"
)
_SAYS_CHANGED = re.compile(f"{_FILLER}(?:{_CHANGED}){_FILLER}")
"""The whole header: "next_update" and "password_changed" do not date the row."""


def with_versions(spec: Spec, records: Sequence[Change]) -> Spec:
    """The spec with a version field, if some source has a column for one."""
    examples: dict[str, list[Change]] = {}
    for record in records:
        # Rows that add up to one record have no one version.
        if not spec.sources[record.source].further_rows:
            examples.setdefault(record.source, []).append(record)
    own = {source: _version_column(spec, source, rows) for source, rows in sorted(examples.items())}
    shared = next(filter(None, own.values()), "")
    if not shared:
        return spec
    sources = dict(spec.sources)
    for name, column in own.items():
        # A source that only lacks the column needs no setting, and may gain the column later.
        if column != shared and (column or shared in sources[name].columns):
            sources[name] = replace(sources[name], version_field=column)
    return replace(spec, version_field=shared, sources=sources)


def _version_column(spec: Spec, source: str, records: Sequence[Change]) -> str:
    headers = dict(zip(spec.columns, ColumnReader(spec).names_in(source), strict=True))
    present = set[str]().union(*[record.fields for record in records])
    spellings = {fold_column(name): name for name in sorted(present)}
    for name, field in spec.fields.items():
        column, *more = field.column_names(name)
        header = spellings.get(fold_column(headers[column]), "")
        last_step = header.rpartition(".")[2]
        if more or field.several or not _SAYS_CHANGED.fullmatch(squeeze(last_step)):
            continue
        filled = [record.fields[header] for record in records if record.fields.get(header)]
        if filled and (field.type == "date" or all(map(EPOCH_COUNT.fullmatch, filled))):
            return column
    return ""
