"""Who forms a household, how ids last, and what is connected to what."""

from itertools import count

import pytest

from stream_dq import InputError, Resolver, SpecError
from stream_dq.engine.queries import related as queries
from stream_dq.engine.relating import index

FIELDS = {
    "first": {"type": "given_name"},
    "last": {"type": "surname"},
    "born": {"type": "date"},
    "firm": {"type": "firm"},
    "address": {"type": "address", "columns": ["street", "city", "state", "zip"]},
    "phone": {"type": "phone"},
    "email": {"type": "email"},
    "updated_at": {"type": "date"},
}
SOURCES = {
    "people": {"relations": {"AccountId": "firms", "friends.*": "people"}},
    "firms": {"relations": {"ParentId": "firms"}},
}
SURNAMES = ["Okonski", "Harlan", "Brandt", "Castell", "Whitlock"]
GIVEN = ["Robert", "Marta", "Lena", "Priya", "Tomas", "Wen", "Edith", "Paul", "Ines", "Omar"]
GIVEN += ["Greta", "Hugo", "Yuki", "Basil"]


class World:
    def __init__(self, **settings):
        self.resolver = Resolver(
            {"fields": FIELDS, "sources": SOURCES, "households": True} | settings
        )
        self._years = count(1930, 3)
        self.sent = {}

    def person(self, name, street="", id=None, **more):
        """The same name is the same person."""
        first, last = name.split(" ", 1)
        year = next(self._years)
        born = self.sent.get(name, {}).get("born") or f"{year}-{1 + year % 12}-{1 + year % 27}"
        fields = {"first": first, "last": last, "born": born, **place(street), **more}
        self.sent[name] = fields
        self.resolver.upsert("people", id or name, fields)

    def firm(self, id, name, street="", **more):
        self.resolver.upsert("firms", id, {"firm": name, **place(street), **more})

    def id(self, record):
        source = "people" if self.resolver.get("people", record) else "firms"
        return self.resolver.cluster_of(source, record).cluster_id

    def household(self, name):
        return self.resolver.related(self.id(name)).household_id

    def households(self):
        """Those of more than one person, by given names."""
        groups = {}
        for name in filter(lambda name: self.resolver.get("people", name), self.sent):
            groups.setdefault(self.household(name), []).append(name.split()[0])
        return sorted(sorted(each) for each in groups.values() if len(each) > 1)

    def connections(self, record, **options):
        found = self.resolver.related(self.id(record), **options).connections
        return {(self.resolver.cluster(c.cluster_id).master.id, c.kind, c.name) for c in found}


def place(street):
    return {"street": street, "city": "Dayton", "state": "OH", "zip": "45402"} if street else {}


@pytest.fixture
def world():
    return World()


def test_one_door_is_one_household_however_it_is_written(world):
    world.person("Priya Harlan", "40 Mill Road Apt 2")
    world.person("Tomas Brandt", "40 Mill Rd #2")
    world.person("Edith Harlan", "40 Mill Rd Apt 7")
    world.person("Paul Harlan")
    assert world.households() == [["Priya", "Tomas"]]
    assert world.household("Paul Harlan").startswith("h")


def test_a_house_with_three_surnames_has_a_household_for_each(world):
    for name in (
        "Robert Okonski",
        "Lena Okonski-Vela",
        "Marta Okonska",
        "Wen Castell",
        "Omar Abara",
    ):
        world.person(name, "12 Alder St")
    assert world.households() == [["Lena", "Marta", "Robert"]]


@pytest.mark.parametrize("residents", [6, 14])
def test_a_care_home_is_no_household_until_it_empties(world, residents):
    names = [f"{given} {SURNAMES[n % 5]}" for n, given in enumerate(GIVEN[:residents])]
    for name in names:
        world.person(name, "1 Haven Way")
    assert world.households() == []
    for name in names[2:]:
        world.resolver.delete("people", name)
    assert world.households() == [["Marta", "Robert"]]


@pytest.mark.parametrize("sign", ["a firm", "a suite", "an employer"])
def test_an_office_is_no_household_and_a_later_one_is_not_the_home(sign):
    world = World(survive={"default": [{"most_recent": "updated_at"}]})
    office = "300 Dock St Suite 4" if sign == "a suite" else "300 Dock St"
    more = {"firm": "Quillon Inc"} if sign == "an employer" else {}
    email = {"email": "robert@okonski.org"}
    world.person("Robert Okonski", "12 Alder St", updated_at="2020-01-01", **email)
    world.person("Robert Okonski", office, id="at work", updated_at="2024-01-01", **email, **more)
    world.person("Marta Okonski", "12 Alder St")
    world.person("Wen Castell", office, **more)
    if sign == "a firm":
        world.firm("q", "Quillon Inc", office)
        assert world.household("q") == ""
    assert "Dock" in world.resolver.cluster_of("people", "at work").values["street"]
    assert world.households() == [["Marta", "Robert"]]


def test_a_family_with_a_firm_at_home_is_a_household(world):
    world.firm("q", "Quillon Inc", "12 Alder St")
    world.person("Robert Okonski", "12 Alder St")
    world.person("Marta Okonski", "12 Alder St")
    assert world.households() == [["Marta", "Robert"]]


def test_a_later_home_replaces_an_earlier_and_joins_no_two_families(world):
    world.person("Robert Okonski", "12 Alder St")
    world.person("Tomas Brandt", "9 Quay Ln")
    lena = {"email": "lena@okonski.org"}
    world.person("Lena Okonski", "12 Alder St", updated_at="2015-01-01", **lena)
    world.person("Lena Okonski", "9 Quay Ln", id="moved", updated_at="2024-01-01", **lena)
    assert world.households() == [["Lena", "Tomas"]]


def test_a_household_keeps_its_id_as_people_come_and_go(world):
    world.person("Wen Castell", "9 Quay Ln")
    for name in ("Robert Okonski", "Marta Okonski", "Lena Okonski"):
        world.person(name, "12 Alder St")
    first, lodgers = world.household("Robert Okonski"), world.household("Wen Castell")
    world.person("Wen Castell", "12 Alder St")
    assert world.household("Wen Castell") == first
    world.person("Wen Castell", "9 Quay Ln")
    assert world.household("Wen Castell") not in (first, lodgers)
    world.resolver.forget("people", "Robert Okonski")
    world.person("Marta Okonski", "5 Oak Ave")
    assert world.household("Lena Okonski") == first != world.household("Marta Okonski")


def test_a_retired_household_id_leads_to_its_people(world):
    resolver = world.resolver
    world.person("Robert Okonski", "12 Alder St")
    world.person("Marta Okonski", "12 Alder St")
    world.person("Wen Castell", "9 Quay Ln")
    world.person("Omar Abara", "5 Oak Ave")
    family, wens, omars = map(world.household, ("Marta Okonski", "Wen Castell", "Omar Abara"))
    world.person("Wen Castell", "12 Alder St")
    assert resolver.household(wens) == resolver.household(family)
    assert len(resolver.household(wens).cluster_ids) == 3
    world.person("Wen Castell", "9 Quay Ln")
    assert resolver.household(wens).cluster_ids == [world.id("Wen Castell")]

    both = [("people", "Robert Okonski"), ("people", "Omar Abara")]
    merge = resolver.decide("merge", both, who="test")
    assert world.id("Omar Abara") in resolver.household(omars).cluster_ids
    resolver.undo(merge.decision_id, who="test")
    assert resolver.household(omars).cluster_ids == [world.id("Omar Abara")]
    resolver.delete("people", "Omar Abara")
    assert resolver.household(omars) is resolver.household("h999") is resolver.cluster(wens) is None


def test_a_retired_household_id_outlives_its_first_heir(world):
    for name in ("Robert Okonski", "Marta Okonski", "Lena Okonski"):
        world.person(name, "12 Alder St")
    lodgers = ("Wen Castell", "Ines Castell")
    for name in lodgers:
        world.person(name, "9 Quay Ln")
    retired = world.household("Wen Castell")
    moved = [("people", name, world.sent[name] | place("12 Alder St")) for name in lodgers]
    world.resolver.upsert_many(moved)
    assert world.household("Ines Castell") != retired
    world.resolver.delete("people", "Wen Castell")
    assert world.id("Ines Castell") in world.resolver.household(retired).cluster_ids
    world.resolver.delete("people", "Ines Castell")
    assert world.resolver.household(retired) is None


@pytest.mark.parametrize("compares_cities", [True, False])
def test_the_city_stands_for_a_missing_postcode(compares_cities):
    home = {"value": "address.line", "levels": [{"test": "exact(address.postcode)", "weight": 1}]}
    born = {"levels": [{"test": "exact", "weight": 20}]}
    match = {
        "comparisons": {"address": home, "born": born},
        "passes": [{"name": "born", "keys": ["born"]}],
    }
    world = World() if compares_cities else World(match=match)
    world.person("Priya Harlan", "40 Mill Rd", zip="")
    world.person("Tomas Brandt", "40 Mill Rd", zip="")
    world.person("Edith Harlan", "40 Mill Rd", zip="", city="Akron")
    assert world.households() == [["Priya", "Tomas"]]


def test_a_family_that_moves_a_record_at_a_time_keeps_its_id(world):
    family = ("Robert Okonski", "Marta Okonski", "Lena Okonski")
    for name in family:
        world.person(name, "12 Alder St")
    first = world.household(family[0])
    for name in family:
        world.person(name, "5 Oak Ave")
    assert set(map(world.household, family)) == {first}


def test_a_relation_waits_for_its_record_and_follows_merges_and_erasure(world):
    resolver = world.resolver
    world.person("Wen Castell", AccountId="7.0", friends=["Omar Abara", "NULL"])
    assert resolver.status().unresolved_references == 2
    world.firm("1", "Marlow Bakery LLC")
    world.firm("7", "Quillon Inc", ParentId="1")
    world.person("Omar Abara")
    assert resolver.status().unresolved_references == 0
    assert world.connections("7") == {
        ("Wen Castell", "referred_to_by", "AccountId"),
        ("1", "refers_to", "ParentId"),
    }
    merge = resolver.decide("merge", [("firms", "1"), ("firms", "7")], who="test")
    account, friend = resolver.related(world.id("Wen Castell")).connections
    assert (account.cluster_id, friend.name) == (world.id("1"), "friends.*")
    assert account.evidence == "people:Wen Castell refers to firms:7"
    assert len(world.connections("7")) == 1
    resolver.undo(merge.decision_id, who="test")
    assert resolver.related(world.id("Wen Castell")).connections[0].cluster_id == world.id("7")
    resolver.forget("people", "Wen Castell")
    assert world.connections("7") == {("1", "refers_to", "ParentId")}
    store = resolver._engine.store
    rows = b"".join(row for page in store.scan("ties") for _, row in page)
    assert b"ABARA" in rows and b"castell" not in rows.lower()


def test_one_more_contact_of_a_large_account_writes_a_few_small_rows(world, monkeypatch):
    monkeypatch.setattr(index, "PAGE_SIZE", 8)
    world.firm("q", "Quillon Inc")
    contacts = [("people", n, {"email": f"{n}@q.org", "AccountId": "q"}) for n in range(500)]
    world.resolver.upsert_many(contacts)
    store = world.resolver._engine.store
    position = store.position()
    world.person("Wen Castell", AccountId="q")
    keys = store.written_since(position)[1]
    assert sum(map(len, filter(None, store.read("holders", keys)))) < 150
    some = world.resolver.related(world.id("q"))
    assert (len(some.connections), some.is_complete) == (100, False)
    assert len(world.resolver.related(world.id("q"), limit=1000).connections) == 501
    path = world.resolver.path(world.id("499"), world.id("Wen Castell"))
    assert path.cluster_ids[1:] == [world.id("q"), world.id("Wen Castell")]


@pytest.mark.parametrize("switches", [{}, {"households": False, "sources": {}}])
def test_who_shares_a_value_unless_it_is_common(switches):
    world = World(**switches, match={"common_limit": 3})
    switchboard = "312-555-0177"
    world.person("Robert Okonski", "12 Alder St", phone="202-555-0143", email="home@example.org")
    world.person("Wen Castell", phone="(202) 555 0143")
    world.person("Omar Abara", email="Home@Example.org")
    world.person("Edith Harlan", "12 Alder Street", phone=switchboard)
    world.person("Ines Ferreira", "12 Aldgate St", phone=switchboard)
    assert {each for each in world.connections("Robert Okonski") if each[1] == "shares"} == {
        ("Wen Castell", "shares", "phone"),
        ("Omar Abara", "shares", "email"),
        ("Edith Harlan", "shares", "address"),
    }
    assert world.connections("Ines Ferreira") == {("Edith Harlan", "shares", "phone")}
    world.person("Hugo Quimby", phone=switchboard)
    world.person("Yuki Tanaka", phone=switchboard)
    assert world.connections("Ines Ferreira") == set()


def test_the_shortest_path_and_its_bounds(world, monkeypatch):
    world.firm("group", "Marlow Holdings LLC")
    world.firm("q", "Quillon Inc", ParentId="group")
    world.person("Robert Okonski", "12 Alder St", AccountId="q")
    world.person("Marta Okonski", "12 Alder St", phone="202-555-0143")
    world.person("Wen Castell", phone="202-555-0143")
    world.person("Omar Abara")
    start, end, resolver = world.id("group"), world.id("Wen Castell"), world.resolver
    steps = [(step.kind, step.cluster_id) for step in resolver.path(start, end).steps]
    assert steps == [
        ("referred_to_by", world.id("q")),
        ("referred_to_by", world.id("Robert Okonski")),
        ("household", world.id("Marta Okonski")),
        ("shares", end),
    ]
    back = [step.kind for step in resolver.path(end, start).steps]
    assert back == ["shares", "household", "refers_to", "refers_to"]
    for none in (
        resolver.path(start, end, max_steps=3),
        resolver.path(start, world.id("Omar Abara")),
    ):
        assert (none.cluster_ids, none.is_complete) == ([], True)
    with monkeypatch.context() as patch:
        patch.setattr(queries, "MOST_VISITED", 2)
        assert not resolver.path(start, end).is_complete
    world.person("Wen Castell", phone="202-555-0143", AccountId="group")
    assert resolver.path(start, end).cluster_ids == [start, end]
    with pytest.raises(InputError, match="from 1 to 8"):
        resolver.path(start, end, max_steps=9)
    with pytest.raises(InputError, match="no cluster 'c999'"):
        resolver.path(start, "c999")


def test_a_spec_that_cannot_have_them_says_why():
    with pytest.raises(SpecError, match='households need a field of the type "address"'):
        World(fields={"last": {"type": "surname"}})
    with pytest.raises(SpecError, match=r'"AccountId" holds the ids of "firm".*mean "firms"'):
        World(sources={"people": {"relations": {"AccountId": "firm"}}, "firms": {}})
