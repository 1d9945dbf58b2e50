"""What holds for the command line as a whole."""

import re

import pytest
from typer.main import get_command

from stream_dq.cli.main import app
from tests.cli.test_dedupe import PEOPLE
from tests.engine.worlds import spec_text


def options(command):
    """Each option of the command and of those under it, with its command's name."""
    for each in command.params:
        yield command.name, each
    for subcommand in getattr(command, "commands", {}).values():
        yield from options(subcommand)


def test_a_variable_is_named_for_its_option_and_serves_it_in_every_command():
    found = [each for each in options(get_command(app)) if each[1].opts[0].startswith("--")]
    variables = {(each.opts[0], each.envvar) for _, each in found if each.envvar}
    assert ("--state", "STREAM_DQ_STATE") in variables
    for option, variable in variables:
        assert variable == "STREAM_DQ_" + option[2:].upper().replace("-", "_")
        without = [name for name, each in found if each.opts[0] == option and not each.envvar]
        # A workers' setting must not take dedupe off its quickest way.
        assert not without or (without, option) == (["dedupe"], "--batch-size")


def test_the_version(command):
    assert re.fullmatch(r"stream-dq \d+\.\d+\S*\n", command("--version").out)


@pytest.mark.parametrize(
    "arguments",
    ["investigate", "init a.csv --topic t --spec s.toml", "standardize a.csv --country GB"],
)
def test_options_that_do_not_go_together_are_wrong_usage(command, arguments):
    assert "give " in command(*arguments.split(), expect=2).err


@pytest.mark.parametrize("arguments", ["dedupe a.csv --out out", "rebuild --state s.db"])
def test_a_name_that_contradicts_the_spec_is_refused(command, tmp_path, arguments):
    (tmp_path / "s.toml").write_text(spec_text("people"))
    ran = command(*arguments.split(), "--spec", "s.toml", "--name", "firms", expect=1)
    assert 'is named "people", not "firms"' in ran.err


def test_train_finds_records_by_the_specs_id_column_and_a_state_by_its_name(command, tmp_path):
    (tmp_path / "a.csv").write_text(PEOPLE)
    for name in ("people", "firms"):
        command("dedupe", "a.csv", "--name", name, "--state", "s.db", "--out", name)
    text = spec_text(match='trained = "t.json"', sources='a = { id_field = "number" }')
    (tmp_path / "s.toml").write_text(text)
    (tmp_path / "a.csv").write_text(re.sub(r"(?m)^(?=\d)", "k", PEOPLE.replace("id,", "number,")))
    (tmp_path / "truth.csv").write_text("id,entity\nk1,ann\nk2,ann\n")
    arguments = ["train", "a.csv", "--spec", "s.toml", "--truth", "truth.csv", "--state", "s.db"]
    assert "--name" in command(*arguments, expect=1).err
    assert "t.json" in command(*arguments, "--name", "people").out


@pytest.mark.parametrize(
    "arguments",
    [
        "dedupe a.txt --out out",
        "init a.txt --spec new.toml",
        "train a.txt --spec s.toml",
        "tune a.txt --spec s.toml",
        "investigate a.txt",
        "standardize a.txt",
    ],
)
def test_a_command_reads_a_file_as_its_options_state(command, tmp_path, arguments):
    (tmp_path / "s.toml").write_text(spec_text(match='trained = "t.json"' * ("train" in arguments)))
    (tmp_path / "a.txt").write_bytes(PEOPLE.replace(",", "~").encode("cp500"))
    ran = command(*arguments.split(), "--separator", "~", "--encoding", "cp500", "--quote", "none")
    assert "Windows-1252" not in ran.err and "id~" not in ran.out + ran.err


def test_evaluate_reads_the_truth_as_its_options_state(command, tmp_path):
    (tmp_path / "clusters.csv").write_text("id,cluster_id\n1,a\n2,a\n")
    (tmp_path / "truth.txt").write_text("id~entity\n1~x\n2~x\n")
    ran = command("evaluate", "clusters.csv", "--truth", "truth.txt", "--separator", "~")
    assert "1 right" in ran.out


@pytest.mark.parametrize(
    "option",
    ["--separator ab", "--quote ''", "--encoding utf-9", "--encoding hex", '--separator "'],
)
def test_a_file_option_that_cannot_be_used_is_wrong_usage(command, option):
    assert option.split()[0] in command("investigate", "a.csv", *option.split(), expect=2).err
