"""A shop's own e-mail address and phone, given for every customer, must not join strangers."""

from random import Random

import pytest

from stream_dq import Resolver
from stream_dq.cluster.graph import members_of
from stream_dq.engine.engine import Engine
from stream_dq.engine.queries.finding import scan_clusters
from stream_dq.learn.infer import train_spec
from stream_dq.records import Change
from stream_dq.spec.loading import load_spec
from tests.scenarios import crowds

SHOP = {"email": "front.desk@larkspur-hardware.com", "phone": crowds.PHONE}


@pytest.fixture(scope="module", params=["untrained", "trained"])
def spec(request, tmp_path_factory):
    """Training sees no common value."""
    path = tmp_path_factory.mktemp("common") / "dq.toml"
    path.write_text(crowds.PEOPLE_SPEC)
    if request.param == "trained":
        path.write_text(f'{crowds.PEOPLE_SPEC}\n[match]\ntrained = "dq.trained.json"\n')
        train_spec(changes(crowds.customers(2000, seed=2)), path)
    return path


def changes(records):
    return [Change("records", f"r{n}", fields) for n, fields in enumerate(records)]


def clusters_of(spec, sent, batch_size):
    with Engine.open(load_spec(spec), None) as engine:
        for at in range(0, len(sent), batch_size):
            engine.apply(sent[at : at + batch_size])
        pages = scan_clusters(engine.store)
        return {frozenset(m.id for m in members_of(c.nodes)) for page in pages for c in page}


def test_strangers_with_the_shops_values_stay_apart_in_any_order(spec):
    # Namesakes are left out: they may match whatever their phones.
    people = {(each["first_name"], each["last_name"]): each for each in crowds.strangers(1000)}
    sent = changes([each | SHOP for each in people.values()])
    at_once = clusters_of(spec, sent, len(sent))
    assert len(at_once) >= len(sent) - 1
    Random(1).shuffle(sent)
    assert clusters_of(spec, sent, 20) == at_once


def test_strangers_without_names_are_told_apart_by_their_birth_dates(spec):
    people = {each["dob"]: each for each in crowds.strangers(300) if each["dob"]}
    sent = changes([each | SHOP | {"first_name": "", "last_name": ""} for each in people.values()])
    at_once = clusters_of(spec, sent, len(sent))
    assert len(at_once) >= len(sent) - 1
    Random(1).shuffle(sent)
    assert clusters_of(spec, sent, 20) == at_once


def test_a_spec_without_names_has_common_values_but_spares_a_customers_own(tmp_path):
    (spec := tmp_path / "dq.toml").write_text(
        '[fields]\nemail = { type = "email" }\nborn = { type = "date" }\n'
    )
    slips = [{"email": "m.quillon@fastmail.com", "born": f"19{n}-04-17"} for n in range(30, 99)]
    others = [{"email": SHOP["email"], "born": each["dob"]} for each in crowds.strangers(200)]
    with Resolver(spec) as resolver:
        resolver.upsert_many(("records", n, each) for n, each in enumerate(slips + others))
        assert resolver.status().common_values == {"email": 1}
        assert "larkspur" in str(resolver.status().common_examples)


def test_a_customers_own_address_counts_however_often_it_is_sent(spec):
    own = {"last_name": "Quillon", "email": "m.quillon@fastmail.com"}
    spellings = ["Margaret", "Margret", "Maggie", "M"]
    sent = [
        own | {"first_name": spellings[n % 4], "street": f"{n % 200} Elm St"} for n in range(5000)
    ]
    with Resolver(spec) as resolver:
        resolver._engine.apply(changes(sent))
        assert resolver.status().common_values == {}
        assert resolver.explain(("records", "r0"), ("records", "r1")).pair.weights["email"] > 5


def test_status_and_explanations_name_a_value_while_it_is_common(spec):
    people = crowds.strangers(40)
    with Resolver(spec) as resolver:
        for n, fields in enumerate(people):
            resolver.upsert("records", n, fields | {"email": SHOP["email"]})
        assert resolver.status().common_values == {"email": 1}
        (named,) = resolver.status().common_examples
        explained = resolver.explain(("records", "0"), ("records", "1"))
        assert explained.common_values == [named] and SHOP["email"] in explained.summary
        assert explained.pair.weights["email"] == 0
        for n in range(20, 40):
            resolver.delete("records", n)
        assert resolver.status().common_values == {}
        assert resolver.explain(("records", "0"), ("records", "1")).pair.weights["email"] > 0


def test_equal_records_that_only_common_values_joined_are_explained_as_such(spec):
    with Resolver(spec) as resolver:
        resolver.upsert_many(("records", n, p | SHOP) for n, p in enumerate(crowds.strangers(40)))
        resolver.upsert_many(("records", id, {"first_name": "John"} | SHOP) for id in "ab")
        explained = resolver.explain(("records", "a"), ("records", "b"))
    assert explained.together and explained.pair.verdict != "match"
    assert "equal in all that is compared" in explained.summary
    assert "match each other" not in explained.summary
