"""What a steward's answers are worth: pairwise F1 before and after, on labelled data.

    python benchmarks/steward.py DATA [SET ...] [--duplicate-free SET]... [--id COLUMN]...

DATA is as for accuracy.py. Each set is deduplicated with no spec. A simulated steward then answers
the head of the review queue from the truth: once with the decisions alone, and once more from the
start, retraining at intervals.
"""

import argparse
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import mode
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))  # So that it also runs as a script.

from benchmarks.accuracy import labelled_rows
from benchmarks.variations import write
from stream_dq import InputError, Ref, Resolver, Review
from stream_dq.cluster.graph import members_of
from stream_dq.engine.engine import Engine
from stream_dq.engine.queries.finding import read_consistently
from stream_dq.engine.stewardship.questions import sides_of
from stream_dq.learn.retraining import learn_from_answers
from stream_dq.migration.rebuild import rebuild
from stream_dq.reporting import Reporter, ignore
from stream_dq.reports.evaluate import evaluate, read_truth
from stream_dq.runs.dedupe import dedupe

Truth = Mapping[Ref, str]


def answer(resolver: Resolver, review: Review, truth: Truth) -> None:
    """A side is taken for the entity that most of its records belong to."""
    sides = read_consistently(resolver._engine.store, lambda tx: sides_of(tx, review))
    entities = ([truth.get(each.ref, each.ref) for each in members_of(s.nodes)] for s in sides)
    left, right = map(mode, entities)
    kind = "accept" if left == right else "reject"
    resolver.decide(kind, [review.left, review.right], who="benchmark")


def f1_of(state: str, truth: Truth) -> float:
    with Resolver(state=state) as resolver:
        found = {Ref(r.source, r.id): c.cluster_id for c in resolver.clusters() for r in c.records}
    return evaluate(found, truth).pairwise.f1


def work(state: str, truth: Truth, answers: int) -> None:
    with Resolver(state=state) as resolver:
        for _ in range(answers):
            if review := next(resolver.reviews(), None):
                answer(resolver, review, truth)


def retrain(state: str) -> None:
    with suppress(InputError):  # A queue may run out before there are enough answers.
        with Engine.open(None, state) as engine:
            spec = learn_from_answers(engine).spec
        rebuild(state, spec)


def measure(state: Path, truth: Truth, answers: int, interval: int) -> list[float]:
    """F1 at the start, after the decisions alone, and after each retraining."""
    alone, learning = (str(shutil.copy(state, state.with_stem(n))) for n in ("alone", "learning"))
    figures = [f1_of(alone, truth)]
    work(alone, truth, answers)
    figures.append(f1_of(alone, truth))
    for _ in range(answers // interval):
        work(learning, truth, interval)
        retrain(learning)
        figures.append(f1_of(learning, truth))
    return figures


def start(folder: Path, out: Path, duplicate_free: bool, ids: Sequence[str]) -> Truth:
    """Leave the set's records in `out`/state.db."""
    files = write(list(labelled_rows(folder, ids)), out)
    state, quiet = str(out / "state.db"), Reporter(warn=ignore)
    dedupe(files, out / "result", state=state, duplicate_free=duplicate_free, reporter=quiet)
    return {Ref(*key): entity for key, entity in read_truth(out / "truth.csv", ignore).items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", help="the sets to run; all of them by default")
    parser.add_argument("--duplicate-free", action="append", default=[], metavar="SET")
    parser.add_argument("--id", action="append", default=[], metavar="COLUMN")
    parser.add_argument("--answers", type=int, default=100)
    parser.add_argument("--interval", type=int, default=25, help="answers between retrainings")
    arguments = parser.parse_intermixed_args()
    found = [*arguments.data.glob("truth.csv"), *sorted(arguments.data.glob("*/truth.csv"))]
    folders = [f.parent for f in found if not arguments.sets or f.parent.name in arguments.sets]
    if not folders:
        parser.error(f"{arguments.data} has no such folder with a truth.csv")
    rounds = range(arguments.interval, arguments.answers + 1, arguments.interval)
    titles = ["start", "alone", *(f"after {count}" for count in rounds), "error gone"]
    print(f"{'set':20}", *(f"{title:>10}" for title in titles))
    for folder in folders:
        with TemporaryDirectory() as scratch:
            out = Path(scratch)
            truth = start(folder, out, folder.name in arguments.duplicate_free, arguments.id)
            figures = measure(out / "state.db", truth, arguments.answers, arguments.interval)
        gone = (figures[-1] - figures[0]) / (1 - figures[0] or 1)
        print(f"{folder.name:20}", *(f"{f1:10.4f}" for f1 in figures), f"{gone:10.0%}", flush=True)


if __name__ == "__main__":
    main()
