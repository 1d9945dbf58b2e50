"""`python -m tests.release.freezing` writes this release's states, learned specs and manual.

They may be written again until the release is listed in `releases.py`, and never after.
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path
from textwrap import dedent

from tests.release import stored
from tests.release.releases import RELEASES, ROOT, VERSION, git
from tests.release.test_released_manual import MANUALS
from tests.release.test_stored_specs import RECORDS, SPECS, inputs_in
from tests.services.pipeline import stream_dq_in

FOR_CONTRIBUTORS = ["docs/contributing.md", "docs/concepts/architecture.md"]
_EXAMPLE = re.compile(r"^ *```(?!mermaid)\w+\n.*?^ *```\n", re.M | re.S)


def write_manual(target):
    """The pages' examples without their prose, and the files that they read."""
    tracked = git("ls-files", "README.md", "docs/*.md", "examples").stdout.decode().splitlines()
    for name in sorted(set(tracked) - set(FOR_CONTRIBUTORS)):
        content = (ROOT / name).read_bytes()
        if name.endswith(".md"):
            content = "\n".join(map(dedent, _EXAMPLE.findall(content.decode()))).encode()
        if content:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (target / name).write_bytes(content)


def write_specs(target):
    """What `dedupe` learns from each folder of records, and the clusters that it finds."""
    for records in sorted(RECORDS.iterdir()):
        (kept := target / records.name).mkdir(parents=True)
        with tempfile.TemporaryDirectory() as folder:
            stream_dq_in(folder, "dedupe", *inputs_in(records), "--out", ".")
            for name in ("spec.toml", "spec.trained.json", "clusters.csv"):
                shutil.copyfile(Path(folder) / name, kept / name)


def main():
    if VERSION in RELEASES:
        sys.exit(f"{VERSION} is released. Raise the version in pyproject.toml first.")
    writers = {MANUALS / VERSION: write_manual, SPECS / VERSION: write_specs}
    if stored.CURRENT not in {each.states for each in RELEASES.values()}:
        writers[stored.STATES / stored.CURRENT] = stored.write_states
    for target, write in writers.items():
        with tempfile.TemporaryDirectory() as folder:
            write(new := Path(folder) / "new")
            if target.exists():
                shutil.rmtree(target)
            shutil.move(new, target)
        print(f"Wrote {target.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
