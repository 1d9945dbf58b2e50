"""Pairwise F1 of `dedupe` with no spec and the default settings, on labelled data.

    python benchmarks/accuracy.py DATA [SET ...] [--duplicate-free SET]... [--vary HOW]...

DATA holds a folder for each set, with records.csv and truth.csv (id, entity), or is such a folder.
"""

import argparse
import csv
import random
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from stream_dq.learn.evaluate import evaluate_files
from stream_dq.runs.dedupe import dedupe

Rows = list[dict[str, str]]


def shuffled(rows: Rows) -> Rows:
    return random.Random(0).sample(rows, len(rows))


def half(rows: Rows) -> Rows:
    return shuffled(rows)[: len(rows) // 2]


def cryptic(rows: Rows) -> Rows:
    names = [name if name in ("id", "source") else f"c{at}" for at, name in enumerate(rows[0])]
    return [dict(zip(names, row.values(), strict=True)) for row in rows]


def reversed_columns(rows: Rows) -> Rows:
    return [dict(reversed(row.items())) for row in rows]


VARIATIONS: dict[str, Callable[[Rows], Rows]] = {
    "shuffled": shuffled,
    "half": half,
    "cryptic": cryptic,
    "reversed": reversed_columns,
}


def read(path: Path) -> Rows:
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def write(path: Path, rows: Rows) -> Path:
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def measure(folder: Path, duplicate_free: bool, variations: list[str]) -> str:
    rows = read(folder / "records.csv")
    for name in variations:
        rows = VARIATIONS[name](rows)
    ids = {row["id"] for row in rows}
    truth = [row for row in read(folder / "truth.csv") if row["id"] in ids]
    with TemporaryDirectory() as scratch:
        out = Path(scratch)
        dedupe([write(out / "records.csv", rows)], out / "result", duplicate_free=duplicate_free)
        score = evaluate_files(out / "result", write(out / "truth.csv", truth)).pairwise
    figures = f"{score.precision:9.4f} {score.recall:7.4f} {score.f1:7.4f}"
    return f"{folder.name:20} {len(rows):9,} {figures}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", help="the sets to run; all of them by default")
    parser.add_argument("--duplicate-free", action="append", default=[], metavar="SET")
    parser.add_argument("--vary", action="append", default=[], choices=VARIATIONS)
    arguments = parser.parse_args()
    found = [*arguments.data.glob("truth.csv"), *sorted(arguments.data.glob("*/truth.csv"))]
    folders = [f.parent for f in found if not arguments.sets or f.parent.name in arguments.sets]
    if not folders:
        parser.error(f"{arguments.data} has no such folder with a truth.csv")
    print(f"{'set':20} {'records':>9} {'precision':>9} {'recall':>7} {'F1':>7}")
    for folder in folders:
        print(measure(folder, folder.name in arguments.duplicate_free, arguments.vary), flush=True)


if __name__ == "__main__":
    main()
