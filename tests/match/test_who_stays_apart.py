"""Invented, model-labelled files of relatives and sibling firms, resolved with no spec."""

from collections import defaultdict
from pathlib import Path

import pytest

from stream_dq.files.changes import read_changes
from stream_dq.learn.infer import infer_spec
from stream_dq.records import Change
from stream_dq.reports.evaluate import read_labels
from tests.match.crowd import crowd
from tests.match.rig import Rig, fields, resolve

DATA = Path(__file__).parent / "data"
FOLDERS = [each.name for each in DATA.iterdir() if each.is_dir()]
CASES = sorted(name for name in FOLDERS if not name.startswith("hard_"))
HOME = "12 Fenwick Ave, Dayton, OH 45402"


def groups(label_of):
    found = defaultdict(list)
    for id, label in sorted(label_of.items()):
        found[label].append(id)
    return sorted(found.values())


CROWDS = [
    pytest.param(each, marks=pytest.mark.slow) for each in ("among strangers", "among households")
]


@pytest.mark.parametrize("company", ["alone", *CROWDS])
@pytest.mark.parametrize("case", CASES)
def test_clusters(case, company, tmp_path):
    records = list(read_changes([DATA / case / "records.csv"]))
    labels = read_labels(DATA / case / "truth.csv", ["entity"])
    truth = {id: entity for (_, id), entity in labels.items()}
    if company != "alone":
        columns = [column for column in records[0].fields if column != "id"]
        rows = crowd(columns, households=company == "among households")
        records += [Change(records[0].source, f"x{at}", row) for at, row in enumerate(rows)]
    infer_spec(records, tmp_path / "dq.toml")
    clusters = resolve(tmp_path / "dq.toml", records)
    assert groups({id: clusters[id] for id in truth}) == groups(truth)


@pytest.mark.parametrize(
    ("left", "right", "is_match"),
    [
        ("Maria|F", "Mario|F", True),
        ("Maria|F", "Maria|M", True),
        ("Maria|", "Marai|", True),
        ("Daniel|F", "Dan|M", True),
        ("Julia|F", "Julie|M", True),
        ("Aleksandr|", "Alexander|", True),
        ("Maria|F", "Mario|", False),
        ("Ilario|M", "Ilaria|F", False),
        ("Jean|M", "Jeanne|F", False),
        ("Xolani|M", "Thandeka|F", False),
        ("Mr Pat|", "Mrs Pat|", False),
        ("Mr Otis|", "Mrs Otis|", False),
    ],
)
def test_a_slip_is_told_from_a_spouse(left, right, is_match):
    types = {"first": "given_name", "sex": "gender", "last": "surname", "home": "address"}
    rig = Rig(fields(**types, email="email"))
    pair = [f"{each}|Vole|{HOME}|voles@example.com" for each in (left, right)]
    assert (rig.verdict(*pair) == "match") == is_match


@pytest.mark.parametrize(
    ("left", "right", "is_match"),
    [
        ("张伟", "张 伟", True),
        ("张伟", "張偉", True),
        ("张伟", "Wei Zhang", True),
        ("王建国", "Wang Jianguo", True),
        ("김민준", "Min-jun Kim", True),
        ("田中翔", "田中 翔", True),
        ("野口翔", "野口 翔", True),
        ("ヤマダ タロウ", "やまだ たろう", True),
        ("张伟", "张薇", False),
        ("김민준", "김민서", False),
        ("山田太郎", "山田次郎", False),
    ],
)
def test_east_asian_names_are_compared_in_their_own_script(left, right, is_match):
    rig = Rig(fields(name="name", home="address", phone="phone"))
    pair = [f"{each}|{HOME}|937-555-0141" for each in (left, right)]
    assert (rig.meet(*pair) and rig.verdict(*pair) == "match") == is_match


def test_the_script_of_two_columns_is_one_name():
    rig = Rig(fields(last="surname", first="given_name", home="address"))
    assert rig.verdict(f"李|静|{HOME}", f"李|静|{HOME}") == "match"
    assert rig.verdict(f"李|静|{HOME}", f"黎|晶|{HOME}") == "none"


@pytest.mark.parametrize(
    ("left", "right", "conflict"),
    [
        ("|HRB 41127", "|41127", None),
        ("|HRB 41127", "|HRA 41127", "different number"),
        ("|HRB 41127", "|HRB 41128", "different number"),
        ("|552 100 554", "|552 100 554 00013", None),
        ("Vole Fund II", "Vole Fund Two 2019", None),
        ("Vole Fund II", "Vole Fund", None),
        ("Otis Vole", "Maria Vole", "different firm"),
        ("Otis Vole", "Vole Plumbing", None),
        ("Vole Fund II", "Vole Fund III", "different serial"),
        ("Parque Solar Uno SL", "Parque Solar Dos SL", "different serial"),
        ("Éoliennes Vole Deux", "Eoliennes Vole II", None),
        ("Solare Prima SpA", "Solare Seconda SpA", "different serial"),
        ("Vole PV3 LLC", "Vole PV4 LLC", "different serial"),
        ("Vole Series A LLC", "Vole Series B LLC", "different serial"),
    ],
)
def test_constraints_on_firms(left, right, conflict):
    rig = Rig(fields(firm="firm", number="company_number"))
    marks = [set(rig.matcher.marks(rig.profile(each))) for each in (left, right)]
    assert rig.matcher.conflict(*marks) == conflict


@pytest.mark.parametrize(
    "names",
    [
        ("Mario Lucetti", "Maria Lucetti", "M. Lucetti"),
        ("Glenn Vole", "Ruth Vole", "Vole"),
        ("Mr J Vole", "Mrs J Vole", "J Vole"),
        ("DE LA TOUR Marc", "DE LA TOUR Marie", "M. de la Tour"),
    ],
)
def test_a_record_that_fits_both_spouses_joins_neither(names, tmp_path):
    shared = {"address": HOME, "email": "home@example.com", "phone": "937-555-0141"}
    records = [Change("crm", str(at), {"name": name} | shared) for at, name in enumerate(names)]
    infer_spec(records, tmp_path / "dq.toml")
    clusters = resolve(tmp_path / "dq.toml", records)
    assert len(set(clusters.values())) == 3


@pytest.mark.parametrize(
    ("left", "right", "conflict"),
    [
        ("Mario|Vole||1980-03-04", "Maria|Vole||1980-03-04", "different first"),
        ("Glenn|Vole||1980-03-04", "Ruth|Vole||1980-03-04", None),
        ("Mario|Vole|536-22-8145", "Maria|Vole|536-22-8145", None),
        ("Ruth|Glenn", "Glenn|Ruth", None),
    ],
)
def test_the_constraint_on_relatives_forgives_what_their_weight_does(left, right, conflict):
    rig = Rig(fields(first="given_name", last="surname", ssn="tax_id", born="date"))
    marks = [set(rig.matcher.marks(rig.profile(each))) for each in (left, right)]
    assert rig.matcher.conflict(*marks) == conflict


@pytest.mark.parametrize(
    "names",
    [
        ("Kestrel Trust 2021-A", "Kestrel Trust 2021-B", "Kestrel Trust 2021"),
        ("First Harbor Fund I", "First Harbor Fund II", "First Harbor Fund"),
    ],
)
def test_a_vague_name_joins_neither_of_two_sibling_firms(names, tmp_path):
    shared = {"address": HOME, "phone": "937-555-0141"}
    records = [Change("crm", str(at), {"company": n} | shared) for at, n in enumerate(names)]
    infer_spec(records, tmp_path / "dq.toml")
    clusters = resolve(tmp_path / "dq.toml", records)
    assert len(set(clusters.values())) == 3


@pytest.mark.parametrize(
    ("value", "agree"),
    [
        ("each(home, work)", "exact"),
        ("all(each(home, work))", "shared >= 1"),
        ("all(each(home, work))", "shared >= 2"),
        ("each(home, work)", "shared >= 2"),  # As release 0.2.0 had it written.
    ],
)
def test_a_constraint_on_each_of_two_fields(value, agree):
    constraint = f'[match.constraints.tel]\nvalue = "{value}"\nagree = "{agree}"'
    rig = Rig(fields(home="phone", work="phone") + constraint)

    def conflict(*records):
        return rig.matcher.conflict(*(set(rig.matcher.marks(rig.profile(r))) for r in records))

    assert conflict("937-555-0141|937-555-0142", "937-555-0142|937-555-0141") is None
    one_shared = conflict("937-555-0141|937-555-0142", "937-555-0143|937-555-0141")
    assert bool(one_shared) == (agree == "shared >= 2")
    assert conflict("937-555-0141|937-555-0142", "937-555-0143|") == "different tel"


def test_a_spelled_out_umlaut_is_no_slip():
    rig = Rig(fields(last="surname"))
    umlauts, slip = (rig.shares("Größmüller", each) for each in ("Groessmueller", "Grossmiller"))
    assert umlauts["last"] > slip["last"]
