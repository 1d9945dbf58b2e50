import multiprocessing
import os
import signal

import pytest

from stream_dq.errors import InputError, StreamDQError
from stream_dq.runs.processes import Processes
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
