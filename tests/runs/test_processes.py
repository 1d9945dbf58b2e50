import multiprocessing
import os
import signal
import subprocess
import sys

import pytest

from stream_dq.engine.processes import Processes
from stream_dq.errors import InputError, StreamDQError
from tests.engine.worlds import make_spec


def large_result(plan, ending):
    if ending == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if ending == "failed":
        raise InputError("the task failed")
    return bytes(10_000_000)


@pytest.mark.parametrize(
    ("ending", "error", "message"),
    [
        ("interrupted", KeyboardInterrupt, None),
        ("failed", InputError, "the task failed"),
        ("killed", StreamDQError, "was killed"),
    ],
)
def test_a_run_ends_cleanly_while_large_results_are_on_their_way(
    ending, error, message, tmp_path, monkeypatch
):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(error, match=message), Processes(make_spec()) as processes:
        for number, _ in enumerate(processes.map(large_result, [""] * 6 + [ending] * 30)):
            sum(each for each in range(600_000))  # A busy reader leaves results half sent.
            if number == 3 and ending == "interrupted":
                raise KeyboardInterrupt
    assert not multiprocessing.active_children()
    assert not list(tmp_path.iterdir())


def test_a_run_that_fails_leaves_the_callers_own_processes_alone():
    own = multiprocessing.get_context("spawn").Process(target=signal.pause)
    own.start()
    try:
        with pytest.raises(InputError), Processes(make_spec()):
            raise InputError("the run failed")
        assert multiprocessing.active_children() == [own]
    finally:
        own.kill()
        own.join()


SCRIPT = """
from pathlib import Path
from stream_dq.runs import dedupe

def alike(left, right):
    return left == right

print("started", flush=True)
dedupe.is_large = lambda paths: True
print(dedupe.dedupe([Path("records.csv")], Path("out"), Path("dq.toml")).status.clusters)
"""


def run_script(folder, settings=""):
    (folder / "script.py").write_text(SCRIPT)
    (folder / "records.csv").write_text("id,email\n1,ann@x.org\n2,bob@y.org\n")
    (folder / "dq.toml").write_text('[fields]\nemail = { type = "email" }\n' + settings)
    command = [sys.executable, "script.py"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


def test_a_script_needs_no_main_guard(tmp_path):
    assert run_script(tmp_path).stdout.split() == ["started", "2"]


def test_a_function_that_other_processes_cannot_import_is_named(tmp_path):
    result = run_script(tmp_path, '[match.functions]\nalike = "__main__:alike"')
    assert "SpecError" in result.stderr.splitlines()[-1]
    assert "__main__:alike" in result.stderr.splitlines()[-1]
