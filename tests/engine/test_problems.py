"""What an invalid value gets, a spec's own rules, and the events that name a record's problems."""

import json
import random

import pytest
from msgspec.structs import astuple

from stream_dq import Problem, Resolver
from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.engine.stewardship.erasure import forget
from stream_dq.errors import RecordError, SpecError
from stream_dq.learn.model.readings import standardize_records
from stream_dq.migration.rebuild import rebuild
from stream_dq.migration.verify import verify
from stream_dq.records import Change, Ref
from stream_dq.spec.loading import parse_spec

ANN = {
    "name": "Ann Lee",
    "phone": "(202) 456-1111",
    "email": "ann@example.org",
    "born": "1980-05-06",
}
BAD_PHONE = ANN | {"phone": "555-12"}


def spec_with(phone="", more="", name="dq"):
    return parse_spec(
        f"""
        name = "{name}"
        [fields]
        name = {{ type = "name" }}
        phone = {{ type = "phone" {phone and ", " + phone} }}
        email = {{ type = "email" }}
        born = {{ type = "date" }}
        {more}
        """
    )


def published(engine, topic):
    """Each event's key and value, in order."""
    commits = engine.store.read_outbox(0, 100_000)
    events = [event for _, own in commits for event in own if event[0] == topic]
    return [(key.decode(), value and json.loads(value)) for _, key, value in events]


def flagged(engine):
    """What a subscriber holds. No event may repeat what it knows."""
    table = {}
    for key, value in published(engine, "quality"):
        problems = value and [tuple(each.values()) for each in value["problems"]]
        assert table.get(key) != problems
        table[key] = problems
    return {key: problems for key, problems in table.items() if problems}


def problems_of(plan, source, fields):
    values, _ = plan.columns.read(source, fields)
    return plan.quality.inspect(values, source, plan.standardizer.standardize(values, source))[1]


def publishing(spec, state=None):
    engine = Engine.open(spec, state)
    engine.start_publishing()
    return engine


def outcome(spec, fields):
    """The golden values of a record that stands alone, and its problems."""
    with publishing(spec) as engine:
        engine.apply_one(Change("crm", "1", fields))
        return published(engine, "golden")[-1][1]["values"], flagged(engine).get("crm:1", [])


def test_a_clean_record_publishes_nothing():
    with publishing(spec_with()) as engine:
        engine.apply([Change("crm", "1", ANN), Change("crm", "2", ANN | {"phone": "n/a"})])
        engine.apply([Change("crm", "1", ANN | {"email": ""}), Change("crm", "2", {}, True)])
        assert published(engine, "quality") == []


def test_an_invalid_value_is_kept_and_flagged_by_default():
    golden, problems = outcome(spec_with("required = true"), BAD_PHONE)
    assert (golden["phone"], problems) == ("555-12", [("phone", "valid", "flag")])


def test_a_stored_record_shows_its_problems():
    with Resolver({"fields": {"phone": {"type": "phone"}}}) as resolver:
        resolver.upsert("crm", "1", {"phone": "555-12"})
        assert resolver.get("crm", "1").problems == [Problem("phone", "valid", "flag")]


def test_a_blanked_value_is_neither_golden_nor_matched():
    spec = spec_with('on_invalid = "blank"')
    golden, problems = outcome(spec, BAD_PHONE)
    assert ("phone" in golden, problems) == (False, [("phone", "valid", "blank")])
    with publishing(spec) as engine:
        engine.apply([Change("crm", "1", BAD_PHONE), Change("crm", "2", ANN | {"phone": ""})])
        assert engine.store.count("nodes") == 1
        assert dict(published(engine, "changelog"))["crm:1"]["fields"]["phone"] == "555-12"


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ('on_invalid = "reject"', '^the value of "phone" is invalid$'),
        ('on_invalid = "blank", required = true', 'was blanked. But the spec requires "phone"'),
    ],
)
def test_a_rejected_record(settings, reason):
    with pytest.raises(RecordError, match=reason):
        outcome(spec_with(settings), BAD_PHONE)
    assert outcome(spec_with(settings), ANN)[1] == []


def test_blanking_spares_the_valid_items_of_a_list():
    spec = spec_with('on_invalid = "blank", several = true, separator = ";"')
    golden, problems = outcome(spec, ANN | {"phone": "555-12; 202 456 1111"})
    assert golden["phone"] == outcome(spec, ANN)[0]["phone"]
    assert problems == [("phone", "valid", "blank")]


def test_blanking_spares_the_valid_columns_of_an_address():
    home = 'home = { type = "address", columns = ["street", "zip"], on_invalid = "blank" }'
    golden, problems = outcome(spec_with(more=home), ANN | {"street": "7 Oak Ct", "zip": "00000-X"})
    assert (golden["street"], "zip" in golden) == ("7 Oak Ct", False)
    assert problems == [("home", "valid", "blank")]


def test_of_two_fields_on_one_column_only_the_one_that_objects_is_blamed():
    text = 'note = { type = "text", columns = ["phone"], on_invalid = "reject" }'
    assert outcome(spec_with(more=text), BAD_PHONE)[1] == [("phone", "valid", "flag")]


RULES = """
[quality.rules]
reachable = { check = "phone or email" }
adult = { field = "born", check = 'born < "2008"' }
mail = { field = "email", check = 'not ends_with(email, "@shop.example")', on_invalid = "blank" }
no_tests = { check = 'source != "crm" or not starts_with(name, "Zed")', on_invalid = "reject" }
"""


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, []),
        ({"born": ""}, []),
        ({"born": "May 6, 2015"}, [("born", "adult", "flag")]),
        ({"name": "Zed Lee"}, [("", "no_tests", "reject")]),
        (
            {"phone": "555-12", "email": "till@shop.example"},
            [
                ("phone", "valid", "blank"),
                ("email", "mail", "blank"),
                ("", "reachable", "flag"),
            ],
        ),
    ],
)
def test_a_specs_own_rules(fields, expected):
    plan = Plan(spec_with('on_invalid = "blank"', RULES))
    assert list(map(astuple, problems_of(plan, "crm", ANN | fields))) == expected


def test_a_value_that_breaks_a_rule_loses_to_one_that_does_not():
    young = ANN | {"born": "2015-05-06"}
    with publishing(spec_with(more=RULES)) as engine:
        engine.apply([Change("crm", str(n), each) for n, each in enumerate([young, young, ANN])])
        golden = published(engine, "golden")[-1][1]
    assert (golden["size"], golden["values"]["born"]) == (3, "1980-05-06")


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ('r = { check = "fone" }', 'quality rule "r": "fone" is not a name.*"phone"'),
        ('r = { check = "born > 18" }', "holds dates"),
        ('r = { check = "phone", field = "fone" }', 'not a field. Did you mean "phone"'),
        ('r = { check = "phone", on_invalid = "blank" }', "cannot blank a whole record"),
        ('r = { check = "phone", on_invalid = "drop" }', "drop"),
        ('valid = { check = "phone" }', "Give it another"),
    ],
)
def test_a_mistaken_rule_is_refused(rule, message):
    with pytest.raises(SpecError, match=message):
        Plan(spec_with(more=f"[quality.rules]\n{rule}"))


def test_the_topic_follows_mending_deleting_and_erasing(state, name):
    spec, chance, live = spec_with(more=RULES, name=name), random.Random(3), {}
    kinds = [ANN, BAD_PHONE, ANN | {"born": "2015-01-02"}, BAD_PHONE | {"email": "x"}, None]
    with Engine.open(spec, state) as engine:
        for step in range(30):
            if step == 5:
                engine.start_publishing()
            batch = {str(chance.randrange(150)): chance.choice(kinds) for _ in range(40)}
            engine.apply([Change("crm", id, each or {}, not each) for id, each in batch.items()])
            live |= batch
        erased = next(id for id, each in live.items() if each == BAD_PHONE)
        forget(engine, [Ref("crm", erased)])
        due = {
            f"crm:{id}": list(map(astuple, problems_of(engine.plan, "crm", each)))
            for id, each in live.items()
            if each not in (ANN, None) and id != erased
        }
        assert flagged(engine) == due
        assert verify(engine).differences == 0


def test_a_rebuild_publishes_only_the_problems_that_changed(tmp_path):
    state = str(tmp_path / "state.db")
    records = {
        "same": BAD_PHONE,
        "young": ANN | {"born": "2015-01-02"},
        "old": ANN | {"born": "1901-01-02"},
        "gone": BAD_PHONE | {"name": "Zed Lee"},
    }
    before = '[quality.rules]\nalive = { field = "born", check = \'born > "1910"\' }'
    with publishing(spec_with(more=before), state) as engine:
        engine.apply([Change("crm", id, fields) for id, fields in records.items()])
        assert set(flagged(engine)) == {"crm:same", "crm:old", "crm:gone"}
    rebuild(state, spec_with(more=RULES), allow_rejects=True)
    with Engine.open(None, state) as engine:
        assert flagged(engine) == {
            "crm:same": [("phone", "valid", "flag")],
            "crm:young": [("born", "adult", "flag")],
        }


def test_training_sees_no_value_that_is_blanked_and_no_record_that_is_rejected():
    rules = """
    [quality.rules]
    recent = { field = "born", check = 'born >= "1990"', on_invalid = "blank" }
    """
    records = [Change("crm", "1", ANN), Change("crm", "2", BAD_PHONE)]
    spec = spec_with('on_invalid = "reject"', rules)
    profiles = standardize_records(spec, ["email", "born"], records)
    assert profiles == [("ann@example.org", ""), ("", "")]


@pytest.mark.parametrize(("action", "households"), [("flag", 1), ("blank", 2)])
def test_an_address_that_is_blanked_makes_no_household(action, households):
    # Matching reads no address, so households must read it from the raw values.
    same_email = {"name": "same", "when": "exact(email)", "score": 99}
    spec = {
        "households": True,
        "fields": {
            "name": {"type": "name"},
            "home": {"type": "address", "columns": ["street", "city", "state", "zip"]},
            "email": {"type": "email"},
        },
        "match": {"passes": [{"name": "email", "keys": ["email"], "rules": [same_email]}]},
        "quality": {
            "rules": {"ours": {"field": "home", "check": 'zip != "45402"', "on_invalid": action}}
        },
    }
    home = {"street": "12 Fenwick Ave", "city": "Dayton", "state": "OH", "zip": "45402"}
    with Resolver(spec) as resolver:
        for name in ("Ann", "Robert"):
            resolver.upsert(
                "crm", name, home | {"name": f"{name} Lee", "email": f"{name}@orlo.org"}
            )
        found = {resolver.related(each.cluster_id).household_id for each in resolver.clusters()}
    assert len(found) == households
