"""The second table of `benchmarks.speed`: each job that users run, on a small and a large input."""

import shutil
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.inputs import SOURCE_HEADERS, write_inputs
from benchmarks.measuring import RELEASE, Figures, Version, rounded
from tests.services import KafkaServer

SMALL, LARGE = 1_000, 10_000
"""People in each input. With these, both versions take some eight minutes on two slow cores."""


class Bench(NamedTuple):
    """One version with one size of input."""

    version: Version
    inputs: Path
    out: Path
    """What later jobs need is left here."""
    scratch: Path
    brokers: Callable[[], str]

    @property
    def people(self):
        return self.inputs / "people.csv"

    @property
    def spec(self):
        return self.out / "people/spec.toml"

    @property
    def state(self):
        return self.out / "people.db"

    def command(self, *arguments):
        cost, _ = self.version.command(*arguments)
        return cost

    def call(self, name, *arguments):
        cost, own = self.version.script("calls.py", name, self.inputs, self.out, *arguments)
        return cost | own

    def dedupe(self, files, *options):
        paths = [self.inputs / f"{name}.csv" for name in files]
        return self.command("dedupe", *paths, "--out", self.scratch / "out", *options)

    def learn(self, name):
        """Versions and sizes share a broker, so each has a name of its own for its topics."""
        shutil.rmtree(self.out / name, ignore_errors=True)
        options = ("--out", self.out / name, "--name", f"{self.version.name}{self.inputs.name}")
        return self.command("dedupe", self.inputs / f"{name}.csv", *options)

    def store(self, name):
        state = self.out / f"{name}.db"
        for left in self.out.glob(f"{name}.db*"):
            left.unlink()
        return self.dedupe([name], "--spec", self.out / name / "spec.toml", "--state", state)


def standardize(bench):
    out = bench.scratch / "standard.csv"
    return bench.command("standardize", bench.people, "--spec", bench.spec, "--out", out)


def investigate(bench):
    return bench.command("investigate", bench.people)


def train(bench):
    for file in bench.spec.parent.glob("spec.*"):
        shutil.copy(file, bench.scratch)
    return bench.command("train", bench.people, "--spec", bench.scratch / "spec.toml")


def tune(bench):
    return bench.command("tune", bench.people, "--spec", bench.spec, "--out", bench.scratch)


def rebuild(bench):
    return bench.command("rebuild", "--state", shutil.copy(bench.state, bench.scratch))


def verify(bench):
    return bench.command("verify", "--state", bench.state)


def export(bench):
    return bench.command("export", "--state", bench.state, "--out", bench.scratch / "out")


def recover(bench):
    bench.call("publish", bench.brokers())
    options = ("--brokers", bench.brokers(), "--state", bench.scratch / "recovered.db")
    return bench.command("recover", "--spec", bench.spec, *options)


def product_reviews(bench):
    bench.store("products")
    return bench.call("first_reviews", "products.db")


class Job(NamedTuple):
    title: str
    measure: Callable[[Bench], dict]
    needs: tuple[str, ...] = ()
    """The jobs that leave its spec and its state."""


SPEC, STATE = ("people",), ("people", "store")
JOBS = {
    "people": Job("`dedupe` on people", lambda bench: bench.learn("people")),
    "titles": Job("`dedupe` on titles", lambda bench: bench.learn("products")),
    "columns": Job("`dedupe` on 30 columns", lambda bench: bench.dedupe(["accounts"])),
    "sources": Job("`dedupe` on three sources", lambda bench: bench.dedupe(SOURCE_HEADERS)),
    "switchboard": Job(
        "`dedupe --spec`, all with one phone",
        lambda bench: bench.dedupe(["switchboard"], "--spec", bench.spec),
        SPEC,
    ),
    "store": Job("`dedupe --spec --state`", lambda bench: bench.store("people"), SPEC),
    "frame-dedupe": Job("`dedupe(frame, spec)`", lambda bench: bench.call("frame_dedupe"), SPEC),
    "frame-link": Job("`link(frame, reference)`", lambda bench: bench.call("frame_link")),
    "frame-standardize": Job(
        "`standardize_records(frame, spec)`", lambda bench: bench.call("frame_standardize"), SPEC
    ),
    "updates": Job("Updates", lambda bench: bench.call("updates"), STATE),
    "deletes": Job("Deletes", lambda bench: bench.call("deletes"), STATE),
    "standardize": Job("`standardize`", standardize, SPEC),
    "investigate": Job("`investigate`", investigate),
    "train": Job("`train`", train, SPEC),
    "tune": Job("`tune`", tune, SPEC),
    "rebuild": Job("`rebuild`", rebuild, STATE),
    "verify": Job("`verify`", verify, STATE),
    "export": Job("`export`", export, STATE),
    "http": Job("HTTP", lambda bench: bench.call("http"), STATE),
    "reviews": Job("The first review queue, on titles", product_reviews, ("titles",)),
    "recover": Job("`recover`", recover, SPEC),
}
"""In order: a job comes after those that it needs, and Kafka runs only for the last."""


def measure(versions, folder, names, scale):
    """Give the lines of the table."""
    wanted = set(names).union(*(JOBS[name].needs for name in names))
    sizes = sorted({SMALL, round(LARGE * scale)})
    folder.mkdir(parents=True, exist_ok=True)
    figures = Figures(folder / "figures.json")
    for size in sizes:
        if not (folder / str(size)).exists():
            # Named last, so that a run which is cut short leaves no half of it.
            write_inputs(folder / "unfinished", size)
            (folder / "unfinished").rename(folder / str(size))
    with ExitStack() as servers:
        brokers = cache(lambda: servers.enter_context(KafkaServer()).brokers)
        for name in filter(wanted.__contains__, JOBS):
            for size in sizes:
                for version in versions:
                    run = partial(_run, JOBS[name], version, folder / str(size), brokers)
                    figures.take(version, f"{name} {size}", run)
    return table(figures.by_version, sizes)


def _run(job, version, inputs, brokers):
    out = inputs / version.name
    out.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=out) as scratch:
        return job.measure(Bench(version, inputs, out, Path(scratch), brokers))


def table(figures, sizes):
    headings = [f"{size:,}: {unit}" for size in sizes for unit in ("s", "MB")]
    yield f"| Job: now ({RELEASE}) | {' | '.join(headings)} |"
    yield "|---|" + "--:|" * len(headings)
    for name, job in JOBS.items():
        steps = [f"{name} {size}" for size in sizes]
        if all(step in figures["now"] for step in steps):
            cells = [
                _cell(figures, step, unit) for step in steps for unit in ("seconds", "peak_mb")
            ]
            yield f"| {job.title} | {' | '.join(cells)} |"


def _cell(figures, step, unit):
    return f"{rounded(figures['now'][step][unit])} ({rounded(figures['release'][step][unit])})"
