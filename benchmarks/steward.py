"""What answers are worth: pairwise F1 before and after `teach`, on labelled data.

    python benchmarks/steward.py DATA [SET ...] [--duplicate-free SET]... [--id COLUMN]...
                                 [--wrong SHARE]

DATA is as for accuracy.py. Each set is deduplicated with no spec, and the truth then answers 100
questions. "Model" is a fresh run with the numbers that the first 50 answers gave, and no decisions.
"Both" is the state at the end, with its numbers and its decisions.
"""

import argparse
import random
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))  # So that it also runs as a script.

from benchmarks.accuracy import labelled_rows
from benchmarks.variations import write
from stream_dq.learn.model.answers import Fit
from stream_dq.reporting import Reporter, ignore
from stream_dq.reports.evaluate import evaluate_files, read_truth
from stream_dq.runs.answering import Answerer, Question, Reply, answerer_from
from stream_dq.runs.dedupe import dedupe
from stream_dq.runs.taught_folder import write_result
from stream_dq.runs.teaching import teach

FOR_THE_MODEL, IN_ALL = 50, 100
QUIET = Reporter(warn=ignore)


def fallible(answerer: Answerer, wrong: float) -> Answerer:
    chance = random.Random(0)

    def answer(question: Question) -> Reply:
        reply = answerer(question)
        if reply in ("yes", "no") and chance.random() < wrong:
            return "no" if reply == "yes" else "yes"
        return reply

    return answer


def measure(folder: Path, duplicate_free: bool, ids: Sequence[str], wrong: float) -> list[float]:
    """F1 at the start, by the model alone, and with the decisions."""
    with TemporaryDirectory() as scratch:
        files = write(list(labelled_rows(folder, ids)), Path(scratch))
        truth, out = Path(scratch, "truth.csv"), Path(scratch, "result")
        state = str(Path(scratch, "state.db"))
        dedupe(files, out, state=state, duplicate_free=duplicate_free or None, reporter=QUIET)
        start = model = evaluate_files(out, truth).pairwise.f1

        fits: list[Fit] = []
        answerer = fallible(answerer_from(read_truth(truth, ignore)), wrong)
        teach(state, answerer, who="truth", questions=IN_ALL, on_fit=fits.append, reporter=QUIET)
        write_result(state, None, out, QUIET)
        both = evaluate_files(out, truth).pairwise.f1

        early = [fit for fit in fits if fit.agreement.answers <= FOR_THE_MODEL]
        if early and early[-1].is_better:
            dedupe(files, out, early[-1].spec, reporter=QUIET)
            model = evaluate_files(out, truth).pairwise.f1
    return [start, model, both]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", help="the sets to run; all of them by default")
    parser.add_argument("--duplicate-free", action="append", default=[], metavar="SET")
    parser.add_argument("--id", action="append", default=[], metavar="COLUMN")
    parser.add_argument("--wrong", type=float, default=0, help="the share of wrong answers")
    arguments = parser.parse_intermixed_args()
    found = [*arguments.data.glob("truth.csv"), *sorted(arguments.data.glob("*/truth.csv"))]
    folders = [f.parent for f in found if not arguments.sets or f.parent.name in arguments.sets]
    if not folders:
        parser.error(f"{arguments.data} has no such folder with a truth.csv")
    print(f"{'set':20}", *(f"{e:>8}" for e in ("start", "model", "both", "gone", "gone")))
    shares = []
    for folder in folders:
        is_free = folder.name in arguments.duplicate_free
        start, *ends = measure(folder, is_free, arguments.id, arguments.wrong)
        shares.append([(end - start) / (1 - start or 1) for end in ends])
        figures = [*(f"{f1:8.4f}" for f1 in (start, *ends)), *(f"{e:8.0%}" for e in shares[-1])]
        print(f"{folder.name:20}", *figures, flush=True)
    means = (f"{mean(column):8.0%}" for column in zip(*shares, strict=True))
    print(f"{'mean share of the error':47}", *means)


if __name__ == "__main__":
    main()
