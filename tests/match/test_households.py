"""Invented, model-labelled records that share all but a name, or have no name at all."""

import pytest

from stream_dq.learn.infer import infer_spec
from stream_dq.records import Change
from tests.match.crowd import crowd
from tests.match.rig import Rig, changes, fields, resolve

HOME = "12 Fenwick Ave, Dayton, OH 45402"
CONTACTS = f"{HOME}|937-555-0141|voles@example.com"
SHARED = {"home": "address", "phone": "phone", "email": "email"}


@pytest.fixture(scope="module")
def twins():
    return Rig(fields(first="given_name", last="surname", born="date", **SHARED, ssn="tax_id"))


@pytest.mark.parametrize(
    ("left", "right", "is_match"),
    [
        ("Olivia", "Freya", False),
        ("Emma", "Ella", False),
        ("Jason", "Mason", False),
        ("Mary", "Margaret", False),
        ("Hassan", "Hussein", False),
        ("Catherine", "Kathryn", True),
        ("Danny", "Daniel", True),
        ("Glenn", "Ruth", False),
        ("Taiwo", "Kehinde", False),
        ("Min-jun", "Min-seo", False),
        ("Xiaoming", "Xiaohong", False),
        ("Thị Linh", "Thị Minh", False),
        ("Ngọc Anh", "Minh Anh", False),
        ("Twin 1", "Twin 2", False),
        ("BabyBoyA", "BabyBoyB", False),
        ("Baby Boy", "Baby Girl", False),
        ("Baby Girl 1", "Baby Girl A", True),
        ("Olivia", "Olviia", True),
        ("Sarah", "Zarah", True),
        ("Michael", "Mikel", True),
        ("Elisabeth", "Libby", True),
        ("Francisco", "Paco", True),
        ("Kathryn", "Ktie", True),
        ("Jonathan", "Johy", True),
        ("Anne", "Ana", True),
        ("Ji Hoon", "Jihun", True),
    ],
)
def test_twins_are_told_from_slips(twins, left, right, is_match):
    pair = [f"{each}|Vole|2013-04-18|{CONTACTS}" for each in (left, right)]
    assert (twins.verdict(*pair) == "match") == is_match


@pytest.mark.parametrize(
    ("other_id", "is_match"), [("536-22-8145", True), ("536-23-8145", True), ("536-22-8146", False)]
)
def test_one_tax_id_shows_a_wrong_name_but_the_next_one_a_twin(twins, other_id, is_match):
    shared = f"Vole|2013-04-18|{CONTACTS}"
    verdict = twins.verdict(f"Olivia|{shared}|536-22-8145", f"Freya|{shared}|{other_id}")
    assert (verdict == "match") == is_match


def test_a_former_name_makes_no_twin():
    names = 'first = { type = "given_name", columns = ["now", "before"], several = true }\n'
    rig = Rig(fields(last="surname", born="date", home="address") + names)
    shared = f"Vole|2013-04-18|{HOME}"
    assert rig.verdict(f"{shared}|Zarah|Olivia", f"{shared}|Sarah") == "match"
    assert rig.verdict(f"{shared}|Zarah|Olivia", f"{shared}|Freya") == "none"


@pytest.mark.parametrize(
    ("left", "right", "is_match"),
    [
        ("Otis Vole", "Vole Roofing LLC", False),
        ("Otis Vole", "Otis Vole LLC", False),
        ("Xolani Dube", "Dube Consulting", False),
        ("Kestrel Optics", "Kestrel Optics Inc", True),
    ],
)
def test_people_and_firms_in_one_column(left, right, is_match):
    rig = Rig(fields(name="name", **SHARED))
    assert (rig.verdict(f"{left}|{CONTACTS}", f"{right}|{CONTACTS}") == "match") == is_match


def test_a_nameless_record_joins_no_person_to_a_firm(tmp_path):
    (tmp_path / "dq.toml").write_text(fields(name="name", firm="firm", **SHARED))
    rows = [f"{names}|{CONTACTS}" for names in ("Otis Vole|Vole Inc", "|Vole Inc", "|")]
    clusters = resolve(tmp_path / "dq.toml", changes("name|firm|home|phone|email", rows))
    assert clusters["0"] != clusters["1"]


def test_a_file_of_firms_does_not_make_firms_of_another_files_people(tmp_path):
    columns = ["name", "address", "phone"]
    records = []
    for at, row in enumerate(crowd(columns, households=False, size=60)):
        records.append(Change("billing", f"b{at}", row))
    for at, row in enumerate(crowd(["company", *columns[1:]], households=False, size=60)):
        records.append(Change("accounts", f"a{at}", {"name": row.pop("company")} | row))
    shared = {"address": HOME, "phone": "937-555-0141"}
    for name in ("Mario Lucetti", "Maria Lucetti", "Lucetti Roofing LLC"):
        records.append(Change("billing", name, {"name": name} | shared))
    records.append(Change("accounts", "account", {"name": "Lucetti Roofing, LLC"} | shared))
    infer_spec(records, tmp_path / "dq.toml")
    clusters = resolve(tmp_path / "dq.toml", records)
    assert clusters["account"] == clusters["Lucetti Roofing LLC"]
    assert len({clusters[id] for id in ("Mario Lucetti", "Maria Lucetti", "account")}) == 3


@pytest.mark.parametrize(("has_own_phone", "entities"), [(True, 100), (False, 1)])
def test_nameless_guests_with_one_email(has_own_phone, entities, tmp_path):
    """With one phone as well, they are one customer who sends parcels to many addresses."""
    (tmp_path / "dq.toml").write_text(fields(name="name", **SHARED))
    rows = []
    for at in range(100):
        phone = f"937-{200 + 7 * at}-{1000 + 83 * at}" if has_own_phone else "937-555-0141"
        rows.append(f"|{11 + at} Alder Ct, Eugene, OR 97401|{phone}|till@example.com")
    clusters = resolve(tmp_path / "dq.toml", changes("name|home|phone|email", rows))
    assert len(set(clusters.values())) == entities


def test_numbered_streets_share_no_house():
    rig = Rig(fields(name="name", home="address"))

    def weight(line):
        pair = [f"John Smith|{each}, New York, NY 10036" for each in ("120 W 45th St", line)]
        return rig.shares(*pair)["home"]

    assert weight("120 W 46th St") == weight("388 W 46th St")
    assert weight("120 West 45 Street") == weight("120 W 45th St")


def test_a_list_of_suppliers_holds_people_and_firms(tmp_path):
    names = ["Vole Plumbing LLC", "Otis Vole", "Maria Vole", "Vole Plumbing, L.L.C."]
    records = changes("supplier|address|phone|email", [f"{name}|{CONTACTS}" for name in names])
    infer_spec(records, tmp_path / "dq.toml")
    clusters = resolve(tmp_path / "dq.toml", records)
    found = [clusters[record.id] for record in records]
    assert list(map(found.index, found)) == [0, 1, 2, 0]


@pytest.mark.parametrize(
    ("left", "right", "is_match"),
    [
        ("Otis Vole", "Maria Vole", False),
        ("William Vole", "Bill Vole", True),
        ("Otis Vole", "Otis Vole Inc", True),
        ("Maria Vole", "Anna Maria Vole", True),
    ],
)
def test_relatives_in_a_column_of_firms(left, right, is_match):
    rig = Rig(fields(firm="firm", **SHARED))
    assert (rig.verdict(f"{left}|{CONTACTS}", f"{right}|{CONTACTS}") == "match") == is_match
