"""The output that the user names: a folder with a format, or a database's URL."""

from importlib.util import find_spec
from pathlib import Path
from typing import get_args

from stream_dq.engine.engine import Engine
from stream_dq.engine.queries.status import Status
from stream_dq.errors import InputError, did_you_mean
from stream_dq.files.options import Format
from stream_dq.files.urls import is_url, open_database
from stream_dq.files.writing import output_folder
from stream_dq.reporting import Reporter
from stream_dq.runs.export import export_state, schemas_for
from stream_dq.runs.outputs import CsvFolder, Output


def output_at(out: str, format: Format | None = None) -> Output:
    if format not in (None, *get_args(Format)):
        hint = did_you_mean(str(format), get_args(Format))
        raise InputError(f'the format cannot be "{format}". {hint}')
    if is_url(out):
        return _database_output(out, format)
    if format != "parquet":
        return CsvFolder(Path(out))
    if not find_spec("pyarrow"):
        raise InputError('Parquet needs: pip install "stream-dq[parquet]"')
    from stream_dq.runs.parquet_output import ParquetFolder

    return ParquetFolder(Path(out))


def export_to(
    engine: Engine, output: Output, reporter: Reporter, *, with_records: bool = False
) -> Status:
    """Export a state, after the checks and with the lock that the output needs."""
    output.check(schemas_for(engine.plan, output), [Path(engine.store.address)])
    if not output.folder:
        return export_state(engine, output, reporter)
    with output_folder(output.folder, reporter.warn):
        records = output.folder / "records.jsonl" if with_records else None
        return export_state(engine, output, reporter, records=records)


def _database_output(url: str, format: Format | None) -> Output:
    if format:
        raise InputError("a format is for a folder of files. Leave it out for a database.")
    if "#" in url:
        raise InputError(
            "a result's tables are named for the spec, so leave the #TABLE out of its URL. "
            "In a password, write # as %23."
        )
    database = open_database(url)
    if not database.file:  # Tell of a wrong host or password before the work is done.
        with database, database.reading():
            pass
    from stream_dq.runs.database_output import DatabaseOutput

    return DatabaseOutput(database)
