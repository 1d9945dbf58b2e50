"""Writing a report as an HTML page, with the same figures as JSON beside it."""

from collections.abc import Iterable
from pathlib import Path

from stream_dq.errors import InputError
from stream_dq.files.table import Input, file_of
from stream_dq.files.writing import open_text
from stream_dq.reports.pages.rendering import as_json, render
from stream_dq.reports.tune.charts import Chart
from stream_dq.reports.tune.report import TuningReport


def json_path(page: Path) -> Path:
    return page.with_suffix(".json")


def page_path(out: Path, inputs: Iterable[Input]) -> Path:
    """`out` names the page, its JSON or a folder for both."""
    suffix = out.suffix.lower()
    page = out if suffix in (".html", ".htm") else out / "tune.html"
    page = out.with_suffix(".html") if suffix == ".json" else page
    for path in filter(None, map(file_of, inputs)):
        if path.resolve() in (out.resolve(), page.resolve(), json_path(page).resolve()):
            raise InputError(f"The report would overwrite {path}. Give another --out.")
    return page


def write_report(report: TuningReport, page: Path) -> None:
    with open_text(page) as stream:
        stream.write(render("tune/report.html", report=report, Chart=Chart))
    with open_text(json_path(page)) as stream:
        stream.write(as_json(report))
