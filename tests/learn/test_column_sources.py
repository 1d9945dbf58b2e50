"""Sources of different shapes become one set of fields."""

import random
from collections import Counter
from datetime import date, timedelta

import pytest

from benchmarks.variations import VARIATIONS, as_changes
from stream_dq.fields.presets import preset_matching
from stream_dq.learn.reservoir import draw_sample
from stream_dq.records import Change
from stream_dq.spec.columns import ColumnReader
from stream_dq.spec.model import Spec
from stream_dq.standardize.record import Standardizer
from tests.learn.tables import cryptic, faker, labelled, layout_of, people, pick, source

PEOPLE = people(120)
BILLING = {
    "Customer Name": lambda row: f"{row['last_name']}, {row['first_name']}".upper(),
    "Address": lambda row: f"{row['street']}, {row['city']}, OH {row['zip']}".upper(),
    "Home Phone": lambda row: row["phone"] if row["zip"] < "45" else "",
    "Work Phone": lambda row: "" if row["zip"] < "45" else row["phone"],
}
SHOP = {
    "name.first": "first_name",
    "name.last": "last_name",
    "emails.0": "email",
    "addresses.0.line1": "street",
    "addresses.0.city": "city",
    "addresses.0.zip": "zip",
}


def profiles(layout, records, parts):
    spec = Spec(layout.fields, sources=layout.sources)
    reader, standardizer = ColumnReader(spec), Standardizer(spec, parts)
    return [
        standardizer.standardize(reader.read(record.source, record.fields)[0], record.source)[0]
        for record in records
    ]


def without_headers(rows):
    return cryptic(*zip(*(row.values() for row in rows), strict=True))


@pytest.mark.parametrize("headers", [list, without_headers])
def test_whole_values_and_parts_are_read_into_the_same_profiles(headers):
    crm = source("crm", headers(PEOPLE))
    billing = source("billing", headers(pick(PEOPLE, **BILLING)))
    layout = layout_of(crm, billing)
    assert sorted(f.type for f in layout.fields.values()) == [
        "address",
        "date",
        "email",
        "name",
        "phone",
    ]
    parts = ["name.given", "name.surname", "address.number", "address.postcode", "phone"]
    assert profiles(layout, crm, parts) == profiles(layout, billing, parts)


def test_nested_objects_and_lists_line_up_with_plain_columns():
    crm, shop = source("crm", PEOPLE), source("shop", pick(PEOPLE, **SHOP))
    layout = layout_of(crm, shop)
    assert layout.fields["email"].columns == ("email", "emails.*")
    assert layout.fields["address"].columns["street"] == ("street", "addresses.*.line1")
    parts = ["first_name", "last_name", "email", "address.number", "address.postcode"]
    assert profiles(layout, crm, parts) == profiles(layout, shop, parts)


def test_one_file_may_hide_its_sources_shapes_in_sparse_columns():
    crm = pick(PEOPLE, first="first_name", last="last_name", street="street", zip="zip", dob="dob")
    billing = pick(PEOPLE, born="dob", **BILLING)
    blank = dict.fromkeys([*crm[0], *billing[0]], "")
    one = source("crm", [blank | row for row in crm], "all.csv")
    other = source("billing", [blank | row for row in billing], "all.csv")
    layout = layout_of(one, other)
    assert not layout.fields["address"].several
    parts = ["name.surname", "address.number", "dob"]
    assert profiles(layout, one, parts) == profiles(layout, other, parts)


def test_a_date_in_three_columns_lines_up_with_a_whole_one():
    whole = source("a", pick(PEOPLE, last_name="last_name", dob="dob"))
    pieces = {"birth_day": slice(8, 10), "birth_month": slice(5, 7), "birth_year": slice(4)}
    columns = {name: lambda row, cut=cut: row["dob"][cut] for name, cut in pieces.items()}
    split = source("b", pick(PEOPLE, last_name="last_name", **columns))
    layout = layout_of(whole, split)
    assert profiles(layout, whole, ["born"]) == profiles(layout, split, ["born"])


def test_text_codes_and_categories_line_up_by_their_values_and_different_things_do_not():
    fake, rng = faker(), random.Random(1)
    things = [
        {
            "title": fake.sentence(6),
            "code": fake.bothify("??#####"),
            "genre": rng.choice(["drama", "comedy", "horror"]),
            "flag": rng.choice(["true", "false"]),
            "serial": str(n),
        }
        for n in range(100)
    ]
    left = pick(things, alpha="title", beta="code", gamma="genre", opt_out="flag", row="serial")
    shuffled = [row | {"serial": str(n)} for n, row in enumerate(rng.sample(things, 80))]
    right = pick(shuffled, row="serial", vip="flag", zeta="genre", eta_x="code", theta="title")
    layout = layout_of(source("a", left), source("b", right))
    assert layout.sources["b"].columns == {"alpha": "theta", "beta": "eta_x", "gamma": "zeta"}
    assert list(layout.left_out) == ["row"]


def test_a_customer_number_that_two_sources_share_is_compared_although_each_counts_its_rows():
    rows = [row | {"no": str(1000 + n)} for n, row in enumerate(PEOPLE)]
    crm = pick(rows[:90], customer_no="no", last_name="last_name", email="email")
    erp = pick(rows[30:], kdnr="no", nachname="last_name", mail="email")
    layout = layout_of(source("crm", crm), source("erp", erp))
    assert layout.sources["erp"].columns["customer_no"] == "kdnr"
    assert layout.left_out == {}


def test_a_birth_date_is_not_lined_up_with_the_date_of_joining():
    joined = pick(PEOPLE, last_name="last_name", joined=lambda row: "2021" + row["dob"][4:])
    assert layout_of(source("a", PEOPLE), source("b", joined)).sources["b"].columns == {}


@pytest.mark.parametrize("names", [["correlated"], ["correlated", "cryptic"]])
def test_a_branch_and_an_employer_stay_fields_of_their_own_after_the_entitys(names):
    rows = VARIATIONS["reversed"](labelled(300), 0)
    for name in names:
        rows = VARIATIONS[name](rows, 0)
    layout = layout_of(as_changes(rows))
    for type in ("phone", "address"):
        own, other = (name for name, field in layout.fields.items() if field.type == type)
        assert (own in layout.owners, other in layout.owners) == (False, True)
    assert not any(field.several for field in layout.fields.values())


def test_the_layout_does_not_depend_on_the_order_of_rows_or_files():
    rows = VARIATIONS["split"](VARIATIONS["idle"](labelled(300), 0), 0)
    records = as_changes(VARIATIONS["cryptic"](rows, 0))
    shuffled = random.Random(1).sample(records, len(records))
    # `found` holds the columns themselves, which are compared by identity.
    assert layout_of(records)._replace(found={}) == layout_of(shuffled)._replace(found={})


def european(locale, headers, form):
    fake = faker(locale)
    makers = [fake.first_name, fake.last_name, fake.street_address, fake.postcode, fake.city]
    makers.append(lambda: fake.date_object().strftime(form))
    return source(
        locale[:2],
        [
            dict(zip(headers.split(";"), [make() for make in makers], strict=True))
            for _ in range(60)
        ],
    )


def test_files_in_several_languages_make_one_set_of_fields_with_a_country_each():
    layout = layout_of(
        european("de_DE", "Vorname;Name;Anschrift;PLZ;Wohnort;Geb.-Datum", "%d.%m.%Y"),
        european("it_IT", "Nome;Cognome;Indirizzo;CAP;Comune;Data di nascita", "%d/%m/%Y"),
        european(
            "pt_PT", "Nome;Apelido;Morada;Código postal;Localidade;Data de nascimento", "%d-%m-%Y"
        ),
    )
    assert [f.type for f in layout.fields.values()] == ["given_name", "surname", "address", "date"]
    assert [each.country for each in layout.sources.values()] == ["DE", "IT", "PT"]
    assert [f.day_first for f in layout.fields.values() if f.type == "date"] == [True]


def test_systems_of_one_country_may_write_dates_in_different_orders():
    draw = random.Random(0)
    born = [date(1950, 1, 1) + timedelta(draw.randrange(15_000)) for _ in PEOPLE]
    layout = layout_of(
        *(
            source(
                name,
                [row | {"dob": f"{day:{form}}"} for row, day in zip(PEOPLE, born, strict=True)],
            )
            for name, form in {"crm": "%m/%d/%Y", "billing": "%d/%m/%Y", "shop": "%Y-%m-%d"}.items()
        )
    )
    orders = {name: each.day_first for name, each in layout.sources.items()}
    assert orders == {"crm": False, "billing": True, "shop": None}
    assert not any("misread" in hint for hint in layout.hints)


def test_five_digits_beside_foreign_streets_are_no_zip_codes():
    streets = ["4 rue Tilleul", "Erlenweg 4", "9 avenue Orme"]
    rows = cryptic(streets, ["75011", "10115", "75019"], ["", "", "Paris"])
    layout = layout_of(source("s", rows))
    assert layout.sources["s"].country == "FR"
    assert "mixes FR, DE" in layout.hints[0]


def test_a_country_column_belongs_to_the_address():
    rows = pick(
        PEOPLE, c1="street", c2="zip", c3=lambda r: ["PL", "ES", "France"][int(r["zip"]) % 3]
    )
    layout = layout_of(source("s", rows))
    assert layout.fields["address"].columns == {"street": "c1", "postcode": "c2", "country": "c3"}


def test_a_source_that_puts_the_surname_first_without_a_comma_says_so():
    first = pick(PEOPLE, name=lambda row: f"{row['first_name']} {row['last_name']}")
    last = pick(PEOPLE, name=lambda row: f"{row['last_name']} {row['first_name']}")
    layout = layout_of(source("a", first), source("b", last))
    assert [each.name_order for each in layout.sources.values()] == [None, "surname_first"]


def share_of_whole_pairs(sample):
    """A random tenth of the records would keep a tenth of their partners."""
    kept = Counter(record.id for record in sample.records)
    return sum(count for count in kept.values() if count == 2) / len(sample.records)


def test_a_sample_keeps_duplicates_together_when_a_later_source_has_another_shape():
    rows = people(2500)
    records = source("crm", rows) + source("billing", pick(rows, **BILLING))
    sample = draw_sample(records, 500)
    assert sample.total == 5000
    assert 0.4 < sum(record.source == "crm" for record in sample.records) / 500 < 0.6
    assert share_of_whole_pairs(sample) > 0.45


def test_a_sample_keeps_duplicates_together_in_a_file_of_text():
    fake, rng = faker(), random.Random(1)
    titles = [
        [fake.word(), fake.bothify("??###"), fake.lexify("??????"), "black"] for _ in range(2500)
    ]
    records = [
        Change(name, str(n), {"title": " ".join(rng.sample(words, 4))})
        for n, words in enumerate(titles)
        for name in "ab"
    ]
    assert share_of_whole_pairs(draw_sample(records, 500)) > 0.45


def test_a_second_address_that_a_few_colleagues_share_is_not_the_entitys():
    offices = [row["street"] for row in people(40, seed=2)] * 3
    columns = [[row[name] for row in PEOPLE] for name in ("first_name", "last_name", "street")]
    layout = layout_of(source("s", cryptic(*columns, offices)))
    assert layout.owners == {"c4": "shared"}


@pytest.mark.parametrize("header", ["nationality", "Geburtsland", "passport_country", "c9"])
def test_a_country_of_origin_does_not_govern_the_record(header):
    origins = ["Germany", "France", "United States", "Italy", "Poland"]
    rows = [row | {header: origins[at % 5]} for at, row in enumerate(PEOPLE)]
    records = source("crm", rows)
    layout = layout_of(records)
    assert layout.fields[header.lower()].type == "category"
    assert {phone[:2] for (phone,) in profiles(layout, records, ["phone"])} == {"+1"}


def test_a_source_in_which_two_countries_tie_gets_neither():
    streets = ["Erlenweg 4", "4 rue Tilleul", "Hauptstr. 9", "7 rue Haute"]
    rows = [{"name": "Ana Vole", "street": street} for street in streets]
    layout = layout_of(source("crm", rows))
    assert layout.sources["crm"].country == ""
    assert any("mixes DE, FR" in hint for hint in layout.hints)
    assert layout_of(source("crm", rows[::2])).sources["crm"].country == "DE"


@pytest.mark.parametrize("box", ["{}", "PO Box {}"])
def test_a_column_of_boxes_joins_its_address(box):
    rows = [row | {"po_box": box.format(at + 7)} for at, row in enumerate(PEOPLE[::3])]
    assert layout_of(source("crm", rows)).fields["address"].columns["po_box"] == "po_box"


def test_a_flats_letter_is_no_country_and_a_street_may_be_one_word():
    header = ["Achternaam", "Straat", "Huisnummer", "Toevoeging", "Postcode"]
    rows = [["Berg", "Rokin", "12", "A", "1012 KS"], ["Smit", "Spui", "3", "D", "1012 WX"]]
    layout = layout_of(source("crm", [dict(zip(header, row, strict=True)) for row in rows]))
    assert set(layout.fields["address"].columns) == {"street", "number", "unit", "postcode"}
    assert layout.sources["crm"].country == "NL"


def test_a_phone_that_is_lined_up_with_a_switchboard_still_meets_the_mobiles():
    desks = [f"(614) 555-01{n:02}" for n in range(10)] * 12
    crm = pick(PEOPLE, last_name="last_name", mobile="phone")
    crm = [row | {"phone": desk} for row, desk in zip(crm, desks, strict=True)]
    shop = pick(PEOPLE, last_name="last_name", phone="phone")
    layout = layout_of(source("crm", crm), source("shop", shop))
    (field,) = (field for field in layout.fields.values() if field.type == "phone")
    assert (set(field.columns), field.several) == ({"mobile", "phone"}, True)
    assert layout.owners == {}


@pytest.mark.parametrize(
    ("header", "ids"),
    [
        ("AccountId", ["0015g00000UaomH", "0015g00000UAOMH"]),
        ("c9", ["0015g00000UaomH", "0015g00000uaomH"]),
        ("account_id", ["104233", "104234"]),
    ],
)
def test_a_reference_to_another_record_is_compared_exactly_in_its_own_case(header, ids):
    rows = [row | {header: f"{at // 4 + 10}{ids[at % 2]}"} for at, row in enumerate(PEOPLE)]
    records, name = source("crm", rows), header.lower()
    layout = layout_of(records)
    assert profiles(layout, records, [name]) == [(row[header],) for row in rows]
    levels = preset_matching(layout.fields).comparisons[name].levels
    assert [level.test for level in levels] == ["exact", "else"]


def test_one_header_over_the_same_values_is_one_column_whatever_each_was_taken_for():
    home, abroad = ["OH", "NY", "PA", "IN", "IL", "KY"], ["IR", "GE", "EN", "CD"]
    layout = layout_of(
        *(
            source(name, [row | {header: at} for row, at in zip(PEOPLE, places * 20, strict=False)])
            for name, header, places in [
                ("a", "birth_place", home + abroad),
                ("b", "Place of Birth", home),
            ]
        )
    )
    assert layout.sources["b"].columns == {"birth_place": "Place of Birth"}
