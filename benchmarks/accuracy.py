"""Pairwise F1 with no spec and the default settings, on labelled data.

    python benchmarks/accuracy.py DATA [SET ...] [--duplicate-free SET]...

DATA holds a folder for each set, with records.csv and truth.csv (id, entity), or is such a folder.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from stream_dq.engine.resolver import Resolver
from stream_dq.files.changes import read_changes
from stream_dq.learn.evaluate import evaluate, read_labels
from stream_dq.learn.infer import infer_spec
from stream_dq.records import Change


def resolve(spec: Path, changes: list[Change]) -> dict[str, str]:
    """Each record's cluster, by record id."""
    with Resolver(spec) as resolver:
        resolver.upsert_many((change.source, change.id, change.fields) for change in changes)
        return {
            r.id: cluster.cluster_id for cluster in resolver.clusters() for r in cluster.records
        }


def measure(folder: Path, duplicate_free: bool) -> str:
    changes = [item for item in read_changes([folder / "records.csv"]) if isinstance(item, Change)]
    truth = {id: each for (_, id), each in read_labels(folder / "truth.csv", ["entity"]).items()}
    with TemporaryDirectory() as scratch:
        spec, start = Path(scratch) / "dq.toml", time.process_time()
        infer_spec(changes, spec, duplicate_free=duplicate_free)
        training = time.process_time() - start
        score = evaluate(resolve(spec, changes), truth).pairwise
    figures = f"{score.precision:9.4f} {score.recall:7.4f} {score.f1:7.4f} {training:7.1f}"
    return f"{folder.name:20} {len(changes):9,} {figures}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", help="the sets to run; all of them by default")
    parser.add_argument("--duplicate-free", action="append", default=[], metavar="SET")
    arguments = parser.parse_args()
    found = [*arguments.data.glob("truth.csv"), *sorted(arguments.data.glob("*/truth.csv"))]
    folders = [f.parent for f in found if not arguments.sets or f.parent.name in arguments.sets]
    if not folders:
        parser.error(f"{arguments.data} has no such folder with a truth.csv")
    print(f"{'set':20} {'records':>9} {'precision':>9} {'recall':>7} {'F1':>7} {'init s':>7}")
    for folder in folders:
        print(measure(folder, folder.name in arguments.duplicate_free), flush=True)


if __name__ == "__main__":
    main()
