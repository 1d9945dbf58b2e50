"""The releases that are out, and their own code from the repository's history."""

import shutil
import subprocess
import tomllib
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[2]
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


class Release(NamedTuple):
    commit: str
    states: str
    """Its folder in `states/`."""


RELEASES = {
    "0.1.0": Release("ef52050", "format-1-standardizers-1"),
    "0.2.0": Release("7bed233", "format-2-standardizers-2"),
}


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True)


def check_out(version, folder):
    """Give the variables under which Python imports the release, and not today's code."""
    commit = RELEASES[version].commit
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip(f"running release {version} needs git, and a clone of the repository")
    archive = git("archive", commit, "stream_dq", "examples")
    if archive.returncode and git("rev-parse", "--is-shallow-repository").stdout.strip() == b"true":
        pytest.skip(f"this shallow clone lacks release {version}. Run `git fetch --unshallow`")
    assert not archive.returncode, f"cannot read {version} from the history: {archive.stderr}"
    # The product reads its version from the metadata of its installation.
    (metadata := folder / f"stream_dq-{version}.dist-info").mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Name: stream-dq\nVersion: {version}\n")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return {"PYTHONPATH": str(folder), "PYTHONSAFEPATH": "1"}
