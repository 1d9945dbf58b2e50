"""Commands do not destroy what they read, or what was trained."""

from pathlib import Path

import pytest

from stream_dq.learn.sample import write_workload
from stream_dq.spec.loading import load_spec


def numbers(path):
    spec = load_spec(path)
    return spec.files[spec.match.trained]


def test_a_second_run_keeps_the_earlier_spec_with_its_own_numbers(command):
    write_workload(300, Path(), 3)
    run = ["dedupe", "records.csv", "--out", "out"]
    command(*run)
    learned = numbers("out/spec.toml")
    assert "previous" not in command(*run).err

    command("train", "records.csv", "--spec", "out/spec.toml", "--truth", "truth.csv")
    labelled = numbers("out/spec.toml")
    assert "spec.previous.toml" in command(*run).err
    assert numbers("out/spec.previous.toml") == labelled != learned == numbers("out/spec.toml")

    write_workload(50, Path(), 4)
    command(*run)
    assert numbers("out/spec.previous.toml") == learned != numbers("out/spec.toml")
