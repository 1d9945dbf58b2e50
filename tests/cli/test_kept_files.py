"""Commands do not destroy what they read, or what was trained."""

from pathlib import Path

import pytest

from stream_dq.demo.customers import write_workload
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
    assert numbers("out/spec.previous.toml") == learned
    assert "spec.previous.toml" in command(*run).err
    assert numbers("out/spec.previous.toml") == labelled != learned == numbers("out/spec.toml")

    write_workload(50, Path(), 4)
    command(*run)
    assert numbers("out/spec.previous.toml") == learned != numbers("out/spec.toml")
    assert numbers("out/spec.previous.1.toml") == learned
    assert numbers("out/spec.previous.2.toml") == labelled


def test_a_state_still_has_its_spec_after_train_or_init(command):
    write_workload(100, Path(), 3)
    command("init", "records.csv", "--spec", "people.toml")
    run = ["dedupe", "records.csv", "--out", "out", "--state", "a.db", "--spec"]
    command(*run, "people.toml")

    trained = command("train", "records.csv", "--spec", "people.toml", "--truth", "truth.csv")
    assert "people.previous.toml" in trained.err
    retrained = numbers("people.toml")
    assert numbers("people.previous.toml") != retrained
    command(*run, "people.previous.toml")

    command("init", "records.csv", "--spec", "people.toml", "--force")
    assert numbers("people.previous.toml") == retrained


RECORDS = "id,name\n1,Ada Quill\n2,Bo Venn\n"
NAMES = 'fields.name.type = "name"\n'


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("golden.csv", "dedupe golden.csv --spec dq.toml --out ."),
        ("rejects.csv", "dedupe rejects.csv --out ."),
        ("events.jsonl", "dedupe events.jsonl --out ."),
        ("spec.trained.json", "dedupe spec.trained.json --out ."),
        ("matches.csv", "dedupe matches.csv --spec linking.toml --out ."),
        ("a.csv", "standardize a.csv --out a.csv"),
        ("a.jsonl", "standardize a.jsonl --out a.jsonl"),
        ("a.csv", "init a.csv --spec a.csv --force"),
        ("a.trained.json", "init a.trained.json --spec a.toml"),
        ("a.json", "train a.json --spec training.toml"),
        ("a.db", "decisions export a.db --state a.db"),
    ],
)
def test_an_input_is_never_overwritten(command, file, line):
    Path(file).write_text(RECORDS)
    Path("dq.toml").write_text(NAMES)
    Path("training.toml").write_text(f'{NAMES}match.trained = "a.json"')
    Path("linking.toml").write_text(
        f'{NAMES}reference.source = "b"\n[sources.matches]\n[sources.b]'
    )
    before = sorted(Path().iterdir())
    assert "would overwrite it" in command(*line.split(), expect=1).err
    assert Path(file).read_text() == RECORDS and sorted(Path().iterdir()) == before


def test_a_link_is_seen_through_and_a_file_that_is_not_written_may_be_read(command):
    Path("matches.csv").write_text(RECORDS)
    command("dedupe", "matches.csv", "--out", ".")
    Path("again.csv").symlink_to("golden.csv")
    assert "would overwrite it" in command("dedupe", "again.csv", "--out", ".", expect=1).err


def test_a_spec_and_its_numbers_are_replaced_whole_and_not_written_in_place(command):
    Path("a.csv").write_text(RECORDS)
    paths = [Path("a.toml"), Path("a.trained.json")]
    for path in paths:
        path.write_text("earlier")
    with paths[0].open() as spec, paths[1].open() as trained:
        command("init", "a.csv", "--spec", "a.toml", "--force")
        assert spec.read() == trained.read() == "earlier"
    assert numbers("a.toml")
