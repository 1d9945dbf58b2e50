"""Runs a program on this checkout or on the last release, and keeps what it cost."""

import json
import os
import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import psutil

from tests.services.pipeline import STREAM_DQ

ROOT = Path(__file__).resolve().parent.parent
RELEASE, RELEASE_COMMIT = "0.2.0", "7bed233"
SAMPLE_SECONDS = 0.1
"""Between two looks at the memory. More of them would take time from what is measured."""


class Version(NamedTuple):
    name: str
    root: Path

    def command(self, *arguments):
        """What the command cost, and what it printed."""
        return self._run([*STREAM_DQ, *arguments])

    def script(self, file, *arguments):
        """What one of our scripts cost, and the figures that it printed last, as JSON.

        The script is this checkout's, but all that it imports is the version's.
        """
        cost, printed = self._run([sys.executable, "-P", ROOT / "benchmarks" / file, *arguments])
        *remarks, figures = printed.splitlines()
        sys.stdout.writelines(f"{line}\n" for line in remarks)
        return cost, json.loads(figures)

    def _run(self, command):
        environment = {k: v for k, v in os.environ.items() if not k.startswith("STREAM_DQ_")}
        environment["PYTHONPATH"] = str(self.root)
        command = list(map(str, command))
        with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
            start, cpu_before, peak = time.monotonic(), _cpu_of_children(), 0
            process = subprocess.Popen(
                command, cwd=self.root, env=environment, stdout=output, stderr=errors
            )
            while process.returncode is None:
                peak = max(peak, _memory_of_family(process.pid))
                with suppress(subprocess.TimeoutExpired):
                    process.wait(SAMPLE_SECONDS)
            cost = {
                "seconds": time.monotonic() - start,
                "cpu_seconds": _cpu_of_children() - cpu_before,
                "peak_mb": peak / 1e6,
            }
            output.seek(0)
            errors.seek(0)
            if process.returncode:
                sys.exit(f"{' '.join(command)} failed ({self.name}):\n{errors.read()}")
            return cost, output.read()


def _cpu_of_children():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def _memory_of_family(pid):
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        return sum(each.memory_info().rss for each in [parent, *parent.children(recursive=True)])
    return 0


def both_versions(scratch):
    """The release, taken from this repository's history, and this checkout. Both are compiled."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE_COMMIT], stdout=subprocess.PIPE)
    if archive.returncode:
        sys.exit(f"This needs a full clone of the repository, with the commit {RELEASE_COMMIT}.")
    folder = scratch / "checkout"
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    versions = [Version("release", folder), Version("now", ROOT)]
    for each in versions:
        command = [sys.executable, "-m", "compileall", "-q", each.root / "stream_dq"]
        subprocess.run(command, check=True)
    return versions


class Figures:
    """Each version's figures by step. They are saved as they come, so a run can be resumed."""

    def __init__(self, file):
        self._file = file
        self.by_version = {"release": {}, "now": {}}
        if file.exists():
            self.by_version = json.loads(file.read_text())

    def take(self, version, step, measure):
        """Call `measure`, unless an earlier run has."""
        if step not in self.by_version[version.name]:
            print(f"Measuring {step} ({version.name})", file=sys.stderr, flush=True)
            self.by_version[version.name][step] = measure()
            self._file.write_text(json.dumps(self.by_version, indent=2))


def rounded(figure):
    return f"{float(f'{figure:.3g}'):,.10g}"
