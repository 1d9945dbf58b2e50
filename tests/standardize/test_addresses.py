from itertools import permutations

import pytest

from stream_dq import Resolver
from stream_dq.errors import RecordError
from stream_dq.spec.loading import parse_spec
from tests.standardize.reading import pick, read, standardizer

COLUMNS = 'fields.a = { type = "address", columns = ["street", "city", "state", "zip"] }\n'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("12 Oak Ct", "12||OAK|CT||"),
        ("Essex Ct", "||ESSEX|CT||"),
        ("12 Court Street", "12||COURT|ST||"),
        ("12 South St W", "12||SOUTH|ST|W|"),
        ("12 E St", "12||E|ST||"),
        ("12 North Saint Paul Avenue S.W.", "12|N|ST PAUL|AVE|SW|"),
        ("12 Dr Ida Vole Dr", "12||DR IDA VOLE|DR||"),
        ("8300 S St Louis", "8300|S|ST LOUIS|||"),
        ("100 W Washington", "100|W|WASHINGTON|||"),
        ("55 Fifth Avenue Suite A", "55||5TH|AVE||A"),
        ("12 Front St Rear", "12||FRONT|ST||REAR"),
        ("12 1/2 Main St #4-B", "12 1/2||MAIN|ST||4B"),
        ("Apt4, 12 Main St", "12||MAIN|ST||4"),
        ("12 Main St, Bldg 3, 2nd Floor", "12||MAIN|ST||3 2"),
        ("12 Main St Suite 10200", "12||MAIN|ST||10200"),
        ("123 County Road 5 N", "123||COUNTY RD 5||N|"),
        ("100 N 200 W", "100|N|200||W|"),
        ("9 Oak St between Elm and Ash", "9||OAK|ST||"),
    ],
)
def test_street_lines(text, expected):
    found = read("address", text)
    assert pick(found, "number pre_direction street street_type post_direction unit") == expected
    assert (found["city"], found["state"], found["handled"]) == (None, None, True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("12 Oak Ct Hartford CT 06101", "12 OAK CT|HARTFORD|CT|06101|US"),
        ("5 Main St\nNewark NJ 7102", "5 MAIN ST|NEWARK|NJ|07102|US"),
        ("1 Elm Ave NW Washington D.C. 20500-0003", "1 ELM AVE NW|WASHINGTON|DC|20500|US"),
        ("9 Elm St St. Paul Minnesota", "9 ELM ST|ST PAUL|MN||US"),
        ("100 Main St N Chicago IL 60601", "100 MAIN ST N|CHICAGO|IL|60601|US"),
        ("8 Old Court Road West Zorb OH 45402", "8 OLD COURT RD|WEST ZORB|OH|45402|US"),
        ("8 Mill Pond Rd C-3 Zorb Hill OH 45402", "8 MILL POND RD # C3|ZORB HILL|OH|45402|US"),
        ("12 Broadway New York NY 10004, USA", "12 BROADWAY|NEW YORK|NY|10004|US"),
        ("12 Main St Fl 2 Miami FL 33101", "12 MAIN ST FL 2|MIAMI|FL|33101|US"),
        ("5 Calle Ocho, Santa Fe, New Mexico", "5 CALLE OCHO|SANTA FE|NM||US"),
        ("12 Main St, Washington", "12 MAIN ST|WASHINGTON|||US"),
        ("Post Office Box 12345", "PO BOX 12345||||US"),
        ("Rural Route 2 Box 15 Zorb IA 50010", "RR 2 BOX 15|ZORB|IA|50010|US"),
        ("c/o Ida Vole 12 Main St, Reno NV", "12 MAIN ST|RENO|NV||US"),
        ("Flat 2, 4 The Green, Leeds ls14ab, UK", "4 THE GREEN FLAT 2|LEEDS||LS1 4AB|GB"),
        ("4-123 King St W Toronto ON M5H1A1", "123 KING ST W # 4|TORONTO|ON|M5H 1A1|CA"),
        ("3/12 Hay Street Perth WA 6000", "12 HAY ST # 3|PERTH|WA|6000|AU"),
        ("Lindenweg 5, 10115 Berlin, Germany", "5 LINDENWEG|BERLIN||10115|DE"),
        ("12 Avenue Court, 75001 Paris, France", "12 AVENUE COURT|PARIS||75001|FR"),
    ],
)
def test_whole_addresses(text, expected):
    assert pick(read("address", text), "line city state postcode country") == expected


def test_a_range_but_not_a_hyphenated_number():
    assert pick(read("address", "12-14 Main St"), "number number_high") == "12|14"
    assert pick(read("address", "37-12 82nd St"), "number number_high") == "37-12|"


def test_an_unhandled_line_is_flagged_and_kept():
    found = read("address", "358 370 12 E 71st, Reno NV")
    assert (found["handled"], found["pattern"]) == (False, "NNNDO")
    assert found["value"] == "358 370 12 E 71ST, RENO, NV"


def test_columns_equal_one_text():
    profile, shown, invalid = standardizer(COLUMNS, "a").standardize(
        ["12 MAIN STREET APARTMENT 4", "NEWARK", "New Jersey", "7102.0"]
    )
    assert profile == (read("address", "12 Main St Apt 4 Newark NJ 07102")["value"],)
    assert (shown, invalid) == (("12 Main St Apt 4", "Newark", "NJ", "07102"), 0)


def test_number_and_unit_in_columns_of_their_own():
    toml = 'fields.a = { type = "address", columns = { number = "n", street = "s", unit = "u" } }'
    assert standardizer(toml, "a.number a.street a.unit").standardize(
        ["12a", "north elm road", "4b"]
    ) == (("12A", "ELM", "4B"), ("12a", "N Elm Rd", "4B"), 0)


def test_a_bad_postcode_spoils_only_its_column():
    assert standardizer(COLUMNS, "a.postcode").standardize(["1 Elm St", "Reno", "NV", "8950"]) == (
        ("8950",),
        ("1 Elm St", "Reno", "NV", "8950"),
        0b1000,
    )


def test_a_whole_address_in_the_street_column():
    reader = standardizer(COLUMNS, "a.line a.city a.postcode")
    profile, _, _ = reader.standardize(["1 Elm St, Reno NV 89501", "", "", ""])
    assert profile == ("1 ELM ST", "RENO", "89501")


@pytest.mark.parametrize("name", ["Zorblat Vole", "Dr. Ida Vole", "Vole Plumbing Inc"])
def test_mixed_lines_are_sorted_whatever_their_order(name):
    reader = standardizer(
        'fields.a = { type = "address", columns = ["l1", "l2", "l3"] }\n'
        'fields.n = { type = "name", columns = ["l1", "l2", "l3"], mixed = true }',
        "n a",
    )
    for lines in permutations([name, "12 Elm Street", "Reno, NV 89501"]):
        assert reader.standardize(lines)[0] == (
            read("name", name)["value"],
            "12 ELM ST, RENO, NV 89501",
        )


@pytest.mark.parametrize(
    ("area", "expected"),
    [
        ("Reno NV 89501", "postcode|RENO|NV|89501"),
        ("89501", "postcode|RENO|NV|89501"),
        ("Reno NV 75220", "city|RENO|NV|75220"),
        ("Wells NV", "city|WELLS|NV|89835"),
        ("Zorb NV 89501", "state|ZORB|NV|89501"),
        ("Zorb 89501", "none|ZORB||89501"),
    ],
)
def test_verifying_and_completing(area, expected):
    assert (
        pick(read("address", f"1 Elm St, {area}"), "verification city state postcode") == expected
    )


def test_coordinates():
    found = read("address", "1 Elm St, Reno NV 89501")
    assert (round(float(found["latitude"])), round(float(found["longitude"]))) == (40, -120)


def test_a_minimum_holds_for_its_own_country():
    reader = standardizer(COLUMNS + 'standardize.postal.minimum = { US = "postcode" }')
    assert reader.standardize(["1 Elm St", "Reno", "NV", "89501"])[2] == 0
    assert reader.standardize(["1 Elm St", "Reno", "NV", "75220"])[2] == 0b1111
    assert reader.standardize(["1 Elm St", "Leeds", "", "LS1 4AB"])[2] == 0


def test_a_users_reference_file():
    places = "country,postcode,city,street,latitude,longitude\nUK,ls14ab,Leeds,4 Elm Road,53.8,-1.5"
    spec = parse_spec(COLUMNS + 'standardize.postal.reference = "p.csv"', {"p.csv": places})
    found = [
        read("address", f"{line}, LS1 4AB", spec) for line in ("4 Elm Rd", "6 Elm Rd", "6 Ash Rd")
    ]
    assert [pick(each, "verification city latitude") for each in found] == [
        "premise|LEEDS|53.8",
        "street|LEEDS|53.8",
        "postcode|LEEDS|53.8",
    ]


def verifier(parts):
    return {"ELLM": {"verification": "premise", "street": "ELM"}, "ASH": None}[parts["street"]]


def test_a_users_verifier():
    toml = COLUMNS + f'standardize.postal.verifier = "{__name__}:verifier"'
    reader = standardizer(toml, "a.line a.verification")
    assert reader.standardize(["1 Ellm St", "Reno", "NV", ""])[0] == ("1 ELM ST", "premise")
    assert reader.standardize(["1 Ash St", "Reno", "NV", ""])[0] == ("1 ASH ST", "city")
    with pytest.raises(RecordError, match="verifier failed with KeyError"):
        reader.standardize(["1 Oak St", "Reno", "NV", ""])


def test_a_british_county_is_not_the_city():
    found = read("address", "4 Mill Close, Bath, Somerset BA1 1AA")
    assert pick(found, "city state postcode extra") == "BATH|SOMERSET|BA1 1AA|"


@pytest.mark.parametrize("area", ["Reno, NV", "Reno NV", "Austin, TX", "Eugene, OR"])
def test_a_city_and_state_above_the_street_are_no_name(area):
    toml = 'fields.a = { type = "address", columns = ["l1", "l2", "l3"], complete = false }'
    lines = [area, "Ida Vole, MD", "5 Oak Rd"]
    profile = standardizer(toml, "a.state a.addressee").standardize(lines)[0]
    assert profile == (area[-2:], "IDA VOLE MD")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("12 Mill Pkway", "MILL|PKWY|"),
        ("12 Cedar Bluffs", "CEDAR|BLFS|"),
        ("12 N Heron Shoals Apt 4", "HERON|SHLS|4"),
        ("12 Oak Flat", "OAK|FLT|"),
        ("12 Cherry Stravenue", "CHERRY|STRA|"),
        ("12 Lone Pine Rd", "LONE PINE|RD|"),
        ("12 W Wall", "WALL||"),
        ("12 Union", "UNION||"),
        ("12 Fort Union Blvd", "FORT UNION|BLVD|"),
        ("12 Oak Rd Flat 2", "OAK|RD|2"),
    ],
)
def test_a_rare_street_type_counts_only_where_there_is_no_other(text, expected):
    assert pick(read("address", text), "street street_type unit") == expected


@pytest.mark.parametrize(
    "street",
    ["千代田区丸の内1-9-1", "朝阳区建国路88号", "ถนนสุขุมวิท21", "הרצל 12א", "5ème Avenue 3"],
)
def test_letters_beside_digits_are_shown_in_their_own_script(street):
    with Resolver({"fields": {"street": {"type": "address"}}}) as resolver:
        assert resolver.upsert("a", "1", {"street": street}).values["street"] == street
