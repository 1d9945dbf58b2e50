"""A source that was learned to be duplicate-free is named when it comes to hold duplicates."""

import csv
import random
from itertools import islice
from pathlib import Path

import pytest
from msgspec import json
from msgspec.structs import replace

from stream_dq.demo.customers import COLUMNS, Population
from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.twins import TwinCheck
from stream_dq.learn.infer import infer_spec
from stream_dq.match.trained import Corrections, read_trained
from stream_dq.records import Change
from stream_dq.reporting import Reporter
from stream_dq.runs import dedupe as deduping
from stream_dq.runs import partitioning, parts
from stream_dq.spec.loading import load_spec


@pytest.fixture(scope="module")
def people():
    """Each person's first record is in "crm", the second in "shop", and any third is spare."""
    seen, found = {}, {"crm": [], "shop": [], "spare": []}
    for number, (values, entity, _) in enumerate(islice(Population(5).records(), 2500)):
        seen[entity] = turn = seen.get(entity, -1) + 1
        if turn < 3:
            source = list(found)[turn]
            found[source].append(
                Change(source, str(number), dict(zip(COLUMNS, values, strict=True)))
            )
    return found


@pytest.fixture(scope="module")
def spec(people, tmp_path_factory):
    path = tmp_path_factory.mktemp("twins") / "spec.toml"
    infer_spec(people["crm"] + people["shop"], path, duplicate_free=True)
    return load_spec(path)


def warnings_of(spec, records):
    with Engine.open(spec, None) as engine:
        engine.apply(records)
        return engine.checked_status().fit.warnings


def sent_again(records):
    return [replace(each, id=f"again{each.id}") for each in records]


def test_status_is_quiet_until_three_in_a_hundred_are_duplicates(spec, people):
    learned = people["crm"] + people["shop"]
    assert warnings_of(spec, learned) == []
    more = [
        replace(each, source="crm") for each in people["spare"][: len(people["crm"]) * 3 // 100]
    ]
    (warning,) = warnings_of(spec, learned + more)
    assert 'the source "crm" seems to hold duplicates' in warning
    assert "duplicate_free = false" in warning


def test_the_lookalikes_that_training_saw_raise_no_alarm_even_after_teaching(people, tmp_path):
    again = sent_again(people["crm"][:100])
    lookalikes = [replace(each, fields=each.fields | {"updated_at": ""}) for each in again]
    records = people["crm"] + people["shop"] + lookalikes
    infer_spec(records, tmp_path / "spec.toml", duplicate_free=True)
    spec = load_spec(tmp_path / "spec.toml")
    trained = read_trained(spec)
    assert trained.twins["crm"].share > 0.05
    numbers = json.encode(replace(trained, corrections=Corrections(answers=50, prior=30))).decode()
    taught = replace(spec, files={spec.match.trained: numbers})
    assert warnings_of(spec, records) == warnings_of(taught, records) == []


def warnings_of_dedupe(spec, folder, **sources):
    for name, records in sources.items():
        with Path(folder, f"{name}.csv").open("w", newline="") as file:
            rows = [[each.id, *each.fields.values()] for each in records]
            random.Random(0).shuffle(rows)
            csv.writer(file).writerows([["id", *COLUMNS], *rows])
    warnings = []
    files = [folder / f"{name}.csv" for name in sources]
    deduping.dedupe(files, folder / "out", spec, reporter=Reporter(warnings.append))
    return [each for each in warnings if "hold duplicates" in each]


@pytest.mark.parametrize("in_parts", [False, True])
def test_dedupe_names_a_source_whose_file_was_sent_again(
    spec, people, in_parts, tmp_path, monkeypatch
):
    monkeypatch.setattr(deduping, "is_large", lambda _: in_parts)
    shop = people["shop"] + sent_again(people["shop"])
    (warning,) = warnings_of_dedupe(spec, tmp_path, crm=people["crm"], shop=shop)
    assert 'the source "shop"' in warning


def test_cutting_a_long_chain_does_not_hide_duplicates(spec, people, tmp_path, monkeypatch):
    """They have no partner in the other source, whose links would hold them in one part."""
    crm, shop = people["crm"][:600] + sent_again(people["crm"][500:600]), people["shop"][:20]
    (whole,) = warnings_of_dedupe(spec, tmp_path, crm=crm, shop=shop)
    monkeypatch.setattr(deduping, "is_large", lambda _: True)
    monkeypatch.setattr(partitioning, "LONG_CHAIN", 1)
    monkeypatch.setattr(partitioning, "GROUP_SIZE", 40)
    monkeypatch.setattr(parts, "GROUPS_PER_TASK", 2)
    assert warnings_of_dedupe(spec, tmp_path, crm=crm, shop=shop) == [whole]


def test_a_source_that_may_hold_duplicates_is_not_checked(spec):
    sources = {name: replace(each, duplicate_free=False) for name, each in spec.sources.items()}
    assert TwinCheck(Plan(spec)).is_needed
    assert not TwinCheck(Plan(replace(spec, sources=sources))).is_needed
