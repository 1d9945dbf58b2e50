"""How often an audit's intervals hold the truth, and how wide they are, on labelled data.

    python benchmarks/audit.py DATA [SET ...] [--surveys N] [--audits N] [--keep DIR]

DATA is as for accuracy.py. Each set is deduplicated once with no spec, and surveyed a few times.
From each survey several audits draw their questions, and the truth answers. With --keep, the
states stay in that folder and are used again.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))  # So that it also runs as a script.

from benchmarks.accuracy import labelled_rows
from benchmarks.variations import write
from stream_dq.engine.engine import Engine
from stream_dq.reporting import Reporter, ignore
from stream_dq.reports.audit.estimates import estimate
from stream_dq.reports.audit.questions import draw_questions, stratify
from stream_dq.reports.audit.survey import survey
from stream_dq.reports.evaluate import evaluate_files, read_truth
from stream_dq.runs.answering import answerer_from
from stream_dq.runs.auditing import DRAWS_PER_QUESTION, QUESTIONS, interview
from stream_dq.runs.dedupe import dedupe

COLUMNS = ("true", "error", "width", "held")


def measure(folder: Path, work: Path, surveys: int, audits: int) -> list[float]:
    """The means of `COLUMNS`, for precision and then for recall."""
    state, truth = str(work / "state.db"), work / "truth.csv"
    if not (work / "out" / "clusters.csv").exists():
        work.mkdir(parents=True, exist_ok=True)
        files = write(list(labelled_rows(folder, [])), work)
        dedupe(files, work / "out", state=state, reporter=Reporter(warn=ignore))
    score = evaluate_files(work / "out", truth, ignore).pairwise
    answerer, rows = answerer_from(read_truth(truth, ignore)), []
    with Engine.open(None, state) as engine:
        for seed in range(1, surveys + 1):
            chance = np.random.default_rng(seed)
            surveyed = survey(engine, chance, ignore)
            for _ in range(audits):
                draws = draw_questions(engine, surveyed, DRAWS_PER_QUESTION * QUESTIONS, chance)
                _, is_same = interview(draws, answerer, QUESTIONS)
                found = estimate(*stratify(surveyed), draws, is_same)
                row = []
                for each, true in zip(found, (score.precision, score.recall), strict=True):
                    is_held = each.low <= round(true, 4) <= each.high
                    row += [true, abs((each.value or 0) - true), each.high - each.low, is_held]
                rows.append(row)
    return list(np.mean(rows, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", help="the sets to run; all of them by default")
    parser.add_argument("--surveys", type=int, default=3, help="for each set")
    parser.add_argument("--audits", type=int, default=15, help="for each survey")
    parser.add_argument("--keep", type=Path, metavar="DIR")
    arguments = parser.parse_intermixed_args()
    found = [*arguments.data.glob("truth.csv"), *sorted(arguments.data.glob("*/truth.csv"))]
    folders = [f.parent for f in found if not arguments.sets or f.parent.name in arguments.sets]
    if not folders:
        parser.error(f"{arguments.data} has no such folder with a truth.csv")
    print(f"{'':20} {'precision':>31} {'recall':>31}")
    print(f"{'set':20}", *(f"{each:>7}" for each in 2 * COLUMNS))
    rows = []
    with TemporaryDirectory() as scratch:
        for folder in folders:
            work = (arguments.keep or Path(scratch)) / folder.name
            rows.append(measure(folder, work, arguments.surveys, arguments.audits))
            print(f"{folder.name:20}", *(f"{each:7.3f}" for each in rows[-1]), flush=True)
    print(f"{'mean':20}", *(f"{each:7.3f}" for each in np.mean(rows, axis=0)))


if __name__ == "__main__":
    main()
