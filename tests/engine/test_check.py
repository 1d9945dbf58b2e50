"""A check of a partial record, which stores nothing."""

import pytest
from msgspec.structs import astuple

from stream_dq import InputError, RecordError, Resolver
from tests.release.test_manual import blocks
from tests.scenarios.watch_lists import people

FIELDS = {
    "name": {"type": "name", "required": True},
    "address": {"type": "address"},
    "phone": {"type": "phone"},
    "email": {"type": "email"},
    "born": {"type": "date"},
}
NAME_KEY = [{"name": "main", "keys": ["name.surname + born"]}]
MATCHINGS = {
    "usual keys": {},
    "no key on a contact": {"passes": NAME_KEY},
    "several passes": {"passes": [*NAME_KEY, {"name": "more", "keys": ["phone + born"]}]},
    "nothing watched": {"passes": NAME_KEY, "common_limit": 0},
    "contacts not compared": {"passes": NAME_KEY, "identifying": ["name", "born"]},
}
ADA = {"name": "Ada Quill", "phone": "202-555-0143", "email": "ada@quill.example"}
ADA |= {"born": "1980-05-06", "address": "12 Elm St, Washington, DC 20001"}
OTIS = {"name": "Otis Vole", "phone": "312-555-0177", "born": "1951-02-03"}


def filled(matching=None, state=None, name="dq"):
    resolver = Resolver({"name": name, "fields": FIELDS, "match": matching or {}}, state)
    resolver.upsert_many([("crm", "a", ADA), ("crm", "o", OTIS)])
    resolver.upsert("crm", "a2", ADA | {"phone": "202-555-0199"})
    return resolver


def found(resolver, fields):
    return [each.values["name"] for each in resolver.check(fields).candidates]


@pytest.mark.parametrize("matching", MATCHINGS.values(), ids=MATCHINGS)
def test_a_phone_or_an_email_alone_finds_its_holder_as_the_records_change(matching):
    with filled(matching) as resolver:
        (ada,) = resolver.check({"phone": "+1 (202) 555 0199"}).candidates
        assert ada.cluster_id == resolver.cluster_of("crm", "a").cluster_id
        assert ada.reason == "It has the same phone." and 0 <= ada.chance < 1
        assert found(resolver, {"email": "ADA@quill.example"}) == ["Ada Quill"]
        assert found(resolver, {"phone": "202-555-0100"}) == []

        resolver.upsert("crm", "o", OTIS | {"phone": "202-555-0100"})
        assert found(resolver, {"phone": "202-555-0100"}) == ["Otis Vole"]
        assert found(resolver, {"phone": OTIS["phone"]}) == []
        resolver.forget("crm", "o")
        assert found(resolver, {"phone": "202-555-0100"}) == []


def test_weak_candidates_follow_the_strong_one_and_nothing_is_stored(state, name):
    with filled(state=state, name=name) as resolver:
        position = resolver._engine.store.position()
        fields = {"name": "ADA QUILL", "born": "5/6/1980", "phone": "3125550177"}
        check = resolver.check(fields)
        assert check.values == {"name": "Ada Quill", "phone": "(312) 555-0177", "born": ADA["born"]}
        ada, otis = check.candidates
        assert ada.values == resolver.cluster(ada.cluster_id).values
        assert (ada.verdict, otis.verdict) == ("match", "none") and ada.chance > 0.5 > otis.chance
        assert otis.reason == "It has the same phone; differs on given, surname, born."
        assert resolver.check(fields, limit=1).candidates == [ada]
        assert resolver._engine.store.position() == position


def test_a_phone_that_hundreds_hold_reads_few_of_them():
    with filled() as resolver:
        for id, (given, surname, born) in enumerate(people(["en_US"], 300, 1)):
            resolver.upsert("crm", id, OTIS | {"name": f"{given} {surname}", "born": born})
        assert 10 <= len(resolver.check({"phone": OTIS["phone"]}, limit=1000).candidates) < 150


@pytest.mark.parametrize(
    ("fields", "problems"),
    [
        (ADA, []),
        ({"address": "12 Elm St"}, []),
        ({"phone": "555-12", "email": "ada@"}, [("phone", "valid"), ("email", "valid")]),
        ({"address": "12 Elm St, Boston, TX 90210"}, [("address", "valid")]),
        ({"address": "12 Elm St, Zorbville, NV 89999"}, [("address", "verified")]),
        ({"name": "Ada Quill", "born": "2031-02-03"}, [("born", "past")]),
    ],
)
def test_problems(fields, problems):
    rules = {"past": {"field": "born", "check": 'born < "2030-01-01"', "on_invalid": "reject"}}
    with Resolver({"fields": FIELDS, "quality": {"rules": rules}}) as resolver:
        assert [astuple(each)[:2] for each in resolver.check(fields).problems] == problems


def test_bad_input_is_refused():
    with filled() as resolver:
        with pytest.raises(RecordError, match='Did you mean "phone"'):
            resolver.check({"fone": "202-555-0143"})
        with pytest.raises(RecordError, match="the limit is"):
            resolver.check({"name": "x" * 2_000_000})
        with pytest.raises(InputError, match="at least 1"):
            resolver.check(ADA, limit=0)


def test_the_manuals_example(capsys):
    page = "docs/how-to/check.md"
    exec(*blocks(page, "python"), {})
    assert [capsys.readouterr().out] == blocks(page, "text")
