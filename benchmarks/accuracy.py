"""Pairwise F1 of `dedupe` with no spec and the default settings, on labelled data.

    python benchmarks/accuracy.py DATA [SET ...] [--duplicate-free SET]... [--id COLUMN]...
                                  [--vary HOW]...

DATA holds a folder for each set, or is such a folder. In it, truth.csv gives each record's entity
(id, entity, and source if ids repeat), and every other file holds records. `--vary all` prints
each set's F1 beside its F1 under each of the main variations.
"""

import argparse
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1]))  # So that it also runs as a script.

from benchmarks.variations import VARIATIONS, Row, write
from stream_dq.files.reading import open_table
from stream_dq.records import Reject
from stream_dq.reporting import Reporter, ignore
from stream_dq.reports.evaluate import Score, evaluate_files, read_truth
from stream_dq.runs.dedupe import dedupe
from stream_dq.runs.export import RESULT_FILES

MAIN_VARIATIONS = ("idle", "correlated", "cryptic", "split", "orders", "repeated")


class Result(NamedTuple):
    records: int
    score: Score
    cpu_seconds: float
    duplicate_free: str
    """How many of the sources were learned to be duplicate-free."""


def record_files(folder: Path) -> list[Path]:
    files = (path for path in folder.iterdir() if path.suffix in (".csv", ".tsv", ".jsonl"))
    others = {"truth.csv", "events.jsonl", *RESULT_FILES}  # `demo` leaves its result there.
    return sorted(path for path in files if path.name not in others)


def labelled_rows(folder: Path, ids: Sequence[str] = ()) -> Iterator[Row]:
    truth = read_truth(folder / "truth.csv", ignore)
    for path in record_files(folder):
        with open_table(path, on_warning=ignore) as table:
            for number, row in enumerate(table, 1):
                if isinstance(row, Reject):
                    continue
                fields = row.fields
                id = next((fields.pop(c) for c in (*ids, "id") if c in fields), str(number))
                source = fields.pop("source", path.stem)
                if entity := truth.get((source, id)) or truth.get(("", id)):
                    yield Row(path.stem, source, id, entity, fields)


def measure(
    folder: Path, duplicate_free: bool, ids: Sequence[str] = (), variations: Sequence[str] = ()
) -> Result:
    with TemporaryDirectory() as scratch:
        files, truth, out = record_files(folder), folder / "truth.csv", Path(scratch)
        if variations:
            rows = list(labelled_rows(folder, ids))
            for name in variations:
                rows = VARIATIONS[name](rows, 0)
            files, truth, ids = write(rows, out), out / "truth.csv", ()
        own_ids, started = _present(ids, files), _cpu_seconds()
        quiet = Reporter(warn=ignore)
        summary = dedupe(
            files,
            out / "result",
            duplicate_free=duplicate_free or None,
            ids=own_ids,
            reporter=quiet,
        )
        seconds = _cpu_seconds() - started
        evaluation = evaluate_files(out / "result", truth)
    learned = summary.learned.duplicate_free
    free = f"{sum(learned.values())} of {len(learned)}" if learned else ""
    return Result(evaluation.records, evaluation.pairwise, seconds, free)


def _present(ids: Sequence[str], files: Sequence[Path]) -> list[str]:
    """The id columns that belong to this set, since one command line serves all the sets."""
    columns = set()
    for path in files:
        with open_table(path, on_warning=ignore) as table:
            next(iter(table), None)
            columns.update(table.columns)
    return [column for column in ids if column in columns]


def _cpu_seconds() -> float:
    """Of this process and of the children that have ended."""
    return sum(os.times()[:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", help="the sets to run; all of them by default")
    parser.add_argument("--duplicate-free", action="append", default=[], metavar="SET")
    parser.add_argument("--id", action="append", default=[], metavar="COLUMN")
    parser.add_argument("--vary", action="append", default=[], choices=[*VARIATIONS, "all"])
    arguments = parser.parse_intermixed_args()
    found = [*arguments.data.glob("truth.csv"), *sorted(arguments.data.glob("*/truth.csv"))]
    folders = [f.parent for f in found if not arguments.sets or f.parent.name in arguments.sets]
    if not folders:
        parser.error(f"{arguments.data} has no such folder with a truth.csv")
    beside = MAIN_VARIATIONS if "all" in arguments.vary else ()
    always = [name for name in arguments.vary if name != "all"]
    titles = ["records", "precision", "recall", "F1", "free", "CPU s", *beside]
    print(f"{'set':20}", *(f"{title:>10}" for title in titles))
    for folder in folders:
        settings = folder, folder.name in arguments.duplicate_free, arguments.id
        records, score, seconds, free = measure(*settings, always)
        figures = [f"{each:10.4f}" for each in (score.precision, score.recall, score.f1)]
        figures.append(f"{free:>10}")
        varied = [f"{measure(*settings, [*always, name]).score.f1:10.4f}" for name in beside]
        print(f"{folder.name:20} {records:10,}", *figures, f"{seconds:10.1f}", *varied, flush=True)


if __name__ == "__main__":
    main()
