"""A state says when it has outgrown, or drifted from, what its spec was trained on."""

import json
import random
import re
import warnings
from contextlib import suppress
from itertools import islice

import pytest
from msgspec.structs import replace

from stream_dq import Resolver
from stream_dq.demo.customers import COLUMNS, Population
from stream_dq.engine.engine import Engine
from stream_dq.errors import RecordError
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


def test_growth_and_drift_show_on_each_store(trained, people, state, name):
    spec = replace(load_spec(trained), name=name)
    with Engine.open(spec, state) as engine, Resolver(state=state, name=name) as resolver:
        engine.apply(changes(people[:1500]))
        assert resolver.status().fit.warnings == []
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


def test_a_mended_feed_has_not_drifted(trained, people):
    spoiled = changes([each | {"dob": ""} for each in people[:500]])
    with Engine.open(load_spec(trained), None) as engine:
        engine.apply(spoiled)
        assert drifted(engine.checked_status().fit) == {("crm", "dob", "filled")}
        engine.apply(changes(people[:500]))
        assert engine.checked_status().fit.drift == []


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


def alarming(status):
    return {(each.source, each.field, each.measure) for each in status.rates if each.is_alarming}


def rate_of(status, field, measure):
    return next(each for each in status.rates if (each.field, each.measure) == (field, measure))


def with_bad_phones(records, start):
    return changes([each | {"phone": "555-12"} for each in records], start=start)


def test_300_bad_phones_in_a_row_raise_an_alarm_that_all_engines_share(
    trained, people, state, name
):
    spec = replace(load_spec(trained), name=name)
    with Engine.open(spec, state) as one, Engine.open(spec, state) as other:
        one.apply(changes(people[:1000]))
        assert one.checked_status().alarms == []
        one.apply(with_bad_phones(people[1000:1150], 1000))
        other.apply(with_bad_phones(people[1150:1400], 1150))
    with Engine.open(None, state, name) as restarted:
        status = restarted.checked_status()
        phones = rate_of(status, "phone", "invalid")
        assert (phones.recent, phones.is_alarming) == (1, True)
        assert phones.usual < 0.2
        assert (
            '"phone" in "crm" have gone bad: 100% of its values are invalid' in status.warnings[0]
        )
        restarted.apply(changes(people[1400:1900], start=1400))
        assert restarted.checked_status().alarms == []


def test_a_burst_that_is_over_within_one_batch_leaves_its_time(trained, people):
    records = changes(people[:1400])
    records[600:900] = with_bad_phones(people[600:900], 600)
    with Engine.open(load_spec(trained), None) as engine:
        engine.apply(records)
        status = engine.checked_status()
    assert status.alarms == []
    assert [(e.field, e.measure) for e in status.rates if e.last_alarm] == [("phone", "invalid")]


@pytest.mark.parametrize(
    ("on_invalid", "expected"),
    [("blank", ("crm", "phone", "invalid")), ("reject", ("crm", "", "rejected"))],
)
def test_an_alarm_needs_no_training_and_sees_what_is_not_kept(people, on_invalid, expected):
    phone = {"type": "phone", "on_invalid": on_invalid}
    spec = {
        "fields": {"last_name": {"type": "surname"}, "email": {"type": "email"}, "phone": phone}
    }
    with Resolver(spec) as resolver, warnings.catch_warnings(action="ignore"):
        good = [each | {"phone": f"202 456 {n:04}"} for n, each in enumerate(people[:400])]
        resolver.upsert_many(("crm", n, each) for n, each in enumerate(good))
        for n, each in enumerate(people[400:520], 400):
            with suppress(RecordError):
                resolver.upsert("crm", n, each | {"phone": f"555-{n}"})
        assert alarming(resolver.status()) == {expected}


def test_a_new_default_in_a_form_raises_an_alarm_and_sorted_input_none(trained, people):
    by_city = sorted(people[:900], key=lambda each: (each["state"], each["city"]))
    with Engine.open(load_spec(trained), None) as engine:
        engine.apply(changes(by_city))
        assert engine.checked_status().warnings == []
        engine.apply(changes([e | {"dob": "1971-05-06"} for e in people[900:1200]], start=900))
        assert alarming(engine.checked_status()) == {("crm", "dob", "commonest")}


def test_a_rebuild_counts_the_stored_records_as_usual(trained, people, command):  # noqa: F811
    records = [*changes(people[:300]), *with_bad_phones(people[300:600], 300)]
    fit_of(load_spec(trained), records, "state.db")
    shown = command("status", "--state", "state.db")
    assert "have gone bad" in shown.err
    assert re.search(r"crm +phone +invalid +100.0% +\d+\.\d%", shown.out)
    command("rebuild", "--state", "state.db")
    with Engine.open(None, "state.db") as engine:
        phones = rate_of(engine.checked_status(), "phone", "invalid")
    assert (phones.recent, phones.last_alarm) == (None, None)
    assert 0.5 <= phones.usual < 0.7
