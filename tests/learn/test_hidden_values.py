"""Trained numbers outlive their records, so they hold no value in the clear."""

import json
from pathlib import Path
from shutil import copytree

import msgspec
import pytest

from stream_dq import Resolver
from stream_dq.files.changes import read_changes
from stream_dq.learn.infer import infer_spec, train_spec
from stream_dq.learn.sample import write_workload
from stream_dq.match.trained import Trained
from tests.release import test_stored_specs as stored


def test_no_value_or_word_is_written_even_after_decisions_on_one_record(tmp_path):
    write_workload(400, tmp_path, seed=2)
    records = list(read_changes([tmp_path / "records.csv"]))
    infer_spec(records, tmp_path / "dq.toml")
    first, *others = [each for each in records if "@" in each.fields["email"]][:4]
    with Resolver(tmp_path / "dq.toml") as resolver:
        resolver.upsert_many((each.source, each.id, each.fields) for each in (first, *others))
        for other in others:
            resolver.decide("merge", [(each.source, each.id) for each in (first, other)], who="ann")
        decisions = resolver._engine.labelled_pairs()

    target, _ = train_spec(records, tmp_path / "dq.toml", decisions=decisions)

    text = target.read_text().casefold()
    tables = json.loads(text)["frequencies"].values()
    assert any(table.get("hashed") for table in tables)
    assert not any(table.get("values") for table in tables)
    assert first.fields["email"].strip().casefold() not in text
    assert '"smith"' not in text


@pytest.mark.parametrize("folder", stored.FOLDERS, ids=lambda each: each.name)
def test_hashed_numbers_give_the_weights_that_the_clear_ones_gave(folder, tmp_path):
    copy = Path(copytree(folder, tmp_path / "spec"))
    trained = msgspec.json.decode((copy / "spec.trained.json").read_bytes(), type=Trained)
    assert any(each.values for each in (trained.frequencies | trained.words).values())
    for tables in (trained.frequencies, trained.words, trained.grams):
        tables.update({name: each.hidden() for name, each in tables.items()})
    (copy / "spec.trained.json").write_bytes(msgspec.json.encode(trained))

    stored.test_a_released_spec_means_what_it_meant(copy, tmp_path / "out")
