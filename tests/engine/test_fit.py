"""A state says when it has outgrown, or drifted from, what its spec was trained on."""

import json
import random
from itertools import islice

import pytest
from msgspec.structs import replace

from stream_dq import Resolver
from stream_dq.demo.customers import COLUMNS, Population
from stream_dq.engine.engine import Engine
from stream_dq.engine.queries import fit
from stream_dq.learn.infer import infer_spec
from stream_dq.records import Change
from stream_dq.spec.loading import load_spec
from tests.cli.running import command  # noqa: F401


@pytest.fixture(scope="module")
def people():
    rows = islice(Population(5).records(), 4000)
    records = [dict(zip(COLUMNS, values, strict=True)) for values, _, _ in rows]
    random.Random(5).shuffle(records)
    return records


def changes(records, source="crm", start=0):
    return [Change(source, str(n), fields) for n, fields in enumerate(records, start)]


@pytest.fixture(scope="module")
def trained(people, tmp_path_factory):
    path = tmp_path_factory.mktemp("fit") / "spec.toml"
    infer_spec(changes(people[:300]), path)
    return path


def fit_of(spec, records, state=None):
    with Engine.open(spec, state) as engine:
        engine.apply(records)
        return engine.checked_status().fit


def drifted(found):
    return {(each.source, each.field, each.measure) for each in found.drift}


def test_growth_and_drift_show_on_each_store(trained, people, state, name, monkeypatch):
    monkeypatch.setattr(fit, "RECORDS_SAMPLED", 600)
    spec = replace(load_spec(trained), name=name)
    with Engine.open(spec, state) as engine, Resolver(state=state, name=name) as resolver:
        engine.apply(changes(people[:1500]))
        assert resolver.status().fit.warnings == []
        # The changed records come last, where a sample of the first rows would miss them.
        engine.apply(changes([each | {"dob": ""} for each in people[1500:3100]], start=1500))
        found = resolver.status().fit
    assert (found.outgrown, found.expected_records) == (True, 300)
    assert drifted(found) == {("crm", "dob", "filled")}
    assert "3,100 records" in found.warnings[0]
    assert all("train" in each and "rebuild" in each for each in found.warnings)


@pytest.mark.parametrize("size", [1, 5, 40, 300, 2500])
def test_more_of_the_same_is_no_drift(trained, people, size):
    again = changes([people[0]] * 500, start=9000)
    by_hand = changes(people[:3], "steward")
    records = [*changes(people[-size:]), *again, *by_hand]
    assert fit_of(load_spec(trained), records).drift == []


@pytest.mark.parametrize("size", [8, 30])
def test_a_tiny_training_sample_raises_no_alarm(people, tmp_path, size):
    infer_spec(changes(people[:size]), tmp_path / "spec.toml")
    found = fit_of(load_spec(tmp_path / "spec.toml"), changes(people[-1000:]))
    assert found.drift == []


@pytest.mark.parametrize(
    ("field", "spoil", "measure"),
    [
        ("email", lambda each: each["email"].replace("@", " at "), "invalid"),
        ("dob", lambda each: "1971-05-06" if each["zip"] < "5" else each["dob"], "commonest"),
        ("last_name", lambda each: each["zip"], "digits"),
        (
            "last_name",
            lambda each: "".join(chr(0x430 + ord(c) % 32) for c in each["last_name"]),
            "other_script",
        ),
        ("first_name", lambda each: each["first_name"][:1], "odd_length"),
        ("street", lambda each: "", "filled"),
    ],
)
def test_each_kind_of_drift(trained, people, field, spoil, measure):
    records = changes([each | {field: spoil(each)} for each in people[-400:]])
    assert ("crm", field, measure) in drifted(fit_of(load_spec(trained), records))


def test_a_source_that_training_never_saw(trained, people):
    records = [*changes(people[:300]), *changes(people[300:400], "shop")]
    found = fit_of(load_spec(trained), records)
    assert drifted(found) == {("shop", "", "new_source")}
    assert 'the source "shop" is new' in found.warnings[0]


def test_the_summary_holds_no_values_and_an_older_file_has_none(trained, people):
    spec = load_spec(trained)
    numbers = json.loads(spec.files[spec.match.trained])
    for summary in numbers.pop("sources")["crm"].values():
        assert all(
            isinstance(each, int | float) for each in [*summary.pop("lengths"), *summary.values()]
        )
    older = replace(spec, files={spec.match.trained: json.dumps(numbers)})
    older = replace(older, match=replace(spec.match, expected_records=20))
    found = fit_of(older, changes(people[:300], "shop"))
    assert (found.outgrown, found.drift) == (True, [])


def test_status_warns_in_text_and_in_json(command, trained, people):  # noqa: F811
    fit_of(load_spec(trained), changes(people[:100], "shop"), "state.db")
    assert "have drifted" in command("status", "--state", "state.db").err
    found = json.loads(command("status", "--state", "state.db", "--json").out)["fit"]
    assert found["drift"] == [
        {"source": "shop", "field": "", "measure": "new_source", "trained": 0, "now": 1}
    ]
