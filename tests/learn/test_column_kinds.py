"""What one table's columns are taken for."""

import random
import uuid

import pytest
from stdnum import ean

from stream_dq.fields.evidence import NAMED
from stream_dq.learn.columns.headers import read_header
from stream_dq.learn.columns.types import guess_type
from tests.learn.tables import cryptic, faker, layout_of, people, pick, source, types_of

LOCALES = ["en_US", "en_GB", "de_DE", "fr_FR", "es_ES", "it_IT", "pt_PT", "nl_NL", "pl_PL"]


@pytest.mark.parametrize(
    ("header", "kind"),
    [
        ("name.first", "given"),
        ("custLastName", "surname"),
        ("surname2", "surname"),
        ("employer_city", "city"),
        ("city_of_employer", "city"),
        ("Ville employeur", "city"),
        ("HOMEPHONE", "phone"),
        ("phone_type", "category"),
        ("E-Mail Address", "email"),
        ("company_name", "firm"),
        ("Company No", "company_number"),
        ("vendor_id", "identifier"),
        ("Straße", "street"),
        ("Date de naissance", "date"),
        ("Código postal", "postcode"),
        ("Cognome", "surname"),
        ("Telemóvel", "phone"),
        ("Woonplaats", "city"),
        ("Imię", "given"),
        ("Фамилия", "surname"),
    ],
)
def test_a_header_names_the_kind_of_its_governing_word(header, kind):
    assert [k for k, hint in read_header(header).hints.items() if hint == NAMED] == [kind]


@pytest.mark.parametrize("header", ["capacity", "candidate", "c7", "Unnamed: 3", "pername2"])
def test_a_header_that_only_ends_in_a_known_word_names_no_kind_outright(header):
    assert not read_header(header).says()


def typo(text, rng):
    at = rng.randrange(len(text))
    return text[:at] + rng.choice("aeiort") + text[at + 1 :] if rng.random() < 0.15 else text


@pytest.mark.parametrize("size", [5, 300])
@pytest.mark.parametrize("locale", LOCALES)
def test_people_are_recognised_under_cryptic_headers_and_with_typos(locale, size):
    fake, rng = faker(locale), random.Random(1)
    makers = [
        lambda: typo(fake.first_name(), rng),
        lambda: typo(fake.last_name(), rng),
        lambda: typo(fake.street_address().replace("\n", " "), rng),
        fake.postcode,
        lambda: typo(fake.city(), rng),
        fake.phone_number,
        fake.email,
    ]
    layout = layout_of(source("s", cryptic(*([make() for _ in range(size)] for make in makers))))
    types = [field.type for field in layout.fields.values()]
    assert types == ["given_name", "surname", "address", "phone", "email"]
    assert layout.fields["address"].columns == {"street": "c3", "postcode": "c4", "city": "c5"}
    assert (layout.sources["s"].country or "US") == locale[-2:]


@pytest.mark.parametrize("locale", [*LOCALES, "zh_CN", "ja_JP", "ko_KR", "ru_RU"])
def test_whole_names_are_told_from_firms_and_parts_in_any_script(locale):
    fake = faker(locale)
    names, firms, givens, surnames = (
        [make() for _ in range(100)]
        for make in (fake.name, fake.company, fake.first_name, fake.last_name)
    )
    assert guess_type("c1", names) == "name"
    # Many of Faker's firms are a bare surname, which nobody could tell from a person's.
    assert (
        guess_type("c1", [firm for firm in firms if " " in firm or len(firm) > 9] or firms)
        == "firm"
    )
    assert types_of(cryptic(surnames, givens)) == ["surname", "given_name"]


def test_values_overrule_a_wrong_header_but_a_surname_may_be_a_fathers_given_name():
    rows = pick(people(100), last_name="first_name", fax="email", city="dob", ref="street")
    assert types_of(rows) == ["surname", "email", "date", "address"]


def numbers(seed, make, count=200):
    rng = random.Random(seed)
    return [make(rng) for _ in range(count)]


def barcode(rng):
    digits = str(rng.randrange(10**11, 10**12))
    return digits + ean.calc_check_digit(digits)


@pytest.mark.parametrize(
    ("type", "make"),
    [
        ("flag", lambda r: r.choice(["ja", "nein"])),
        ("flag", lambda r: r.choice("01")),
        ("gender", lambda r: r.choice("MF")),
        ("category", lambda r: r.choice(["Black", "White", "Green", "Brown"])),
        ("amount", lambda r: f"{r.uniform(1, 900):.2f}"),
        ("amount", lambda r: f"€ {r.randint(1, 9000)}"),
        ("amount", lambda r: f"{r.randint(1, 900)},{r.randint(10, 99)} EUR"),
        ("date", lambda r: f"December {r.randint(1, 28):02}, {r.randint(1950, 2000)}"),
        ("text", lambda r: f"{r.randint(1, 12)}:{r.randint(10, 28)}:{r.randint(10, 59)}"),
        ("phone", lambda r: f"'+1614555{r.randrange(1000, 9999)}"),
        ("age", lambda r: str(r.randint(18, 90))),
        ("year", lambda r: str(r.randint(1950, 2024))),
        ("website", lambda r: f"https://www.shop{r.random()}.example.com/"),
        ("product_code", barcode),
        ("tax_id", lambda r: f"DE{r.randrange(10**8, 10**9)}"),
        ("company_number", lambda r: f"HRB {r.randrange(1000, 99999)}"),
        ("date", lambda r: f"{r.randint(1, 28)} de marzo de {r.randint(1950, 2000)}"),
        ("phone", lambda r: f"0{r.randint(100, 199)} {r.randrange(10**6, 10**7)}"),
    ],
)
def test_kinds_are_known_by_their_values_alone(type, make):
    assert guess_type("c1", numbers(1, make)) == type


def test_two_columns_of_degrees_are_a_place_and_a_longitude_may_come_first():
    east, north = (
        numbers(n, lambda r, at=at: f"{at + r.random():.5f}") for n, at in enumerate([-122, 47])
    )
    assert types_of(cryptic(east, north)) == ["longitude", "latitude"]


def test_titles_and_their_authors_are_text_and_a_code_in_a_title_is_a_product_code():
    fake = faker()
    titles = [fake.sentence(7) for _ in range(100)]
    assert types_of(cryptic(titles, [fake.name() for _ in titles])) == ["text", "text"]
    models = [fake.bothify("??-####").upper() for _ in titles]
    products = [f"Okiro {model} cordless drill with case" for model in models]
    assert types_of(cryptic(products, models)) == ["text", "product_code"]
    assert types_of([{"name": title, "price": "9.99"} for title in products]) == ["text", "amount"]


@pytest.mark.parametrize("separator", [";", "|", "**", ","])
def test_lists_inside_cells_are_several_values(separator):
    fake, rng = faker(), random.Random(1)
    tags = ["jazz", "folk", "metal", "soul", "indie", "blues"]
    rows = [
        {
            "c1": separator.join(fake.email() for _ in range(rng.randint(1, 3))),
            "c2": separator.join(rng.sample(tags, rng.randint(1, 3))),
        }
        for _ in range(80)
    ]
    fields = layout_of(source("s", rows)).fields.values()
    assert [(field.type, field.several, field.separator) for field in fields] == [
        ("email", True, separator),
        ("category", True, separator),
    ]


def test_commas_and_semicolons_in_prose_names_and_places_make_no_list():
    fake = faker()
    rows = pick(
        people(80),
        c1=lambda row: f"{row['last_name']}, {row['first_name']}",
        c2=lambda row: f"{fake.sentence(9)[:-1]}, {fake.sentence(9)[:-1]}; {fake.sentence(12)}",
        c3=lambda row: f"{row['city']}, OH",
        c4=lambda row: f"{row['street']}, {row['city']}, OH {row['zip']}",
        c5=lambda row: f"1,{row['zip'][2:]}.50",
    )
    assert not any(field.several for field in layout_of(source("s", rows)).fields.values())


def test_a_given_name_is_compared_although_the_email_repeats_it():
    rows = pick(people(50), a="first_name", b=lambda row: f"{row['first_name']}@example.com")
    assert layout_of(source("s", rows)).left_out == {}


def test_a_full_name_beside_its_parts_is_their_whole():
    rows = pick(
        people(50),
        c1=lambda r: f"{r['first_name']} {r['last_name']}",
        c2="first_name",
        c3="last_name",
    )
    (field,) = layout_of(source("s", rows)).fields.values()
    assert field.columns == {"given": "c2", "surname": "c3", "whole": "c1"}


def test_a_date_in_three_columns_is_found_wherever_they_stand():
    rows = pick(
        people(200),
        c1=lambda row: row["dob"][5:7],
        c2="first_name",
        c3=lambda row: row["dob"][:4],
        c4="last_name",
        c5=lambda row: row["dob"][8:],
    )
    columns = layout_of(source("s", rows)).fields["date"].columns
    assert columns == {"month": "c1", "year": "c3", "day": "c5"}


def test_the_columns_of_two_addresses_are_sorted_by_their_prefixes_in_any_order():
    rows = pick(
        people(60),
        employer_zip=lambda row: "97401",
        city="city",
        last_name="last_name",
        employer_street=lambda row: "5 Mill Road",
        zip="zip",
        employer_city=lambda row: "Eugene",
        street="street",
    )
    layout = layout_of(source("s", rows))
    addresses = [f.columns for f in layout.fields.values() if f.type == "address"]
    assert addresses == [
        {"city": "city", "postcode": "zip", "street": "street"},
        {"postcode": "employer_zip", "street": "employer_street", "city": "employer_city"},
    ]
    assert layout.owners == {"employer_address": "employer"}


@pytest.mark.parametrize(
    ("header", "is_of_people"),
    [("sex", True), ("birth_date", True), ("owner_gender", False), ("contact_birth_date", False)],
)
def test_a_table_that_names_only_the_employer_may_still_be_of_people(header, is_of_people):
    fake = faker()
    value = "dob" if "birth" in header else lambda _: fake.random_element("MF")
    rows = pick(people(60), employer=lambda _: fake.company(), **{header: value})
    assert ("employer" in layout_of(source("s", rows)).owners) == is_of_people


def test_in_a_table_of_employers_the_employer_is_the_entity():
    fake = faker()
    rows = pick(people(40), employer_name=lambda _: fake.company(), employer_phone="phone")
    assert layout_of(source("s", rows)).owners == {}


def test_former_names_are_further_values_and_two_surnames_are_one():
    rows = people(60)
    others = iter(people(120, seed=2))
    former = pick(
        rows, first="first_name", last="last_name", maiden_name=lambda _: next(others)["last_name"]
    )
    field = layout_of(source("s", former)).fields["last"]
    assert (field.columns, field.several) == (("last", "maiden_name"), True)
    double = pick(
        rows,
        nombre="first_name",
        apellido1="last_name",
        apellido2=lambda _: next(others)["last_name"],
    )
    field = layout_of(source("s", double)).fields["apellido1"]
    assert (field.columns, field.several) == (("apellido1", "apellido2"), False)


def test_a_file_of_people_and_firms_keeps_both_names():
    fake = faker()
    persons = pick(people(60), c1="first_name", c2="last_name", c3=lambda _: "", c4="phone")
    firms = [
        {"c1": "", "c2": "", "c3": f"{fake.last_name()} LLC", "c4": r["phone"]}
        for r in people(40, 2)
    ]
    layout = layout_of(source("s", persons + firms))
    assert [f.type for f in layout.fields.values()] == ["given_name", "surname", "firm", "phone"]
    assert layout.owners == {}
    assert guess_type("c1", [fake.name() for _ in range(40)] + [r["c3"] for r in firms]) == "name"


@pytest.mark.parametrize(
    "make", [lambda n: f"C{7 * n + 4000}", lambda n: str(uuid.UUID(int=hash((n, 1)) ** 2))]
)
def test_a_sources_own_id_is_never_compared_and_is_offered_as_the_id(make):
    rows = [{"Cust Ref": make(n)} | row for n, row in enumerate(people(40))]
    layout = layout_of(source("crm", rows))
    assert list(layout.left_out) == ["cust_ref"]
    assert [hint.endswith('add --id "Cust Ref".') for hint in layout.hints] == [True]


def test_a_column_that_holds_the_ids_is_left_out_without_a_hint():
    records = source("crm", people(20))
    for n, record in enumerate(records):
        record.id = record.fields["login"] = f"user {n * n}x"
    layout = layout_of(records)
    assert (layout.left_out, layout.hints) == ({"login": "it is the id of each record"}, [])


def test_an_identifier_of_the_world_is_compared_although_it_is_unique():
    fake = faker()
    rows = pick(
        people(40),
        name="last_name",
        c2=lambda _: fake.ssn(),
        passport=lambda _: fake.bothify("?########"),
    )
    assert layout_of(source("s", rows)).left_out == {}


@pytest.mark.parametrize(
    ("street", "line"), [("{} Elm Street", "Reno, NV 89{}"), ("Erlenweg {}", "10{} Berlin")]
)
def test_a_line_with_a_city_and_a_postcode_belongs_to_its_street(street, line):
    rows = [{"c1": street.format(n), "c2": line.format(100 + n)} for n in range(1, 30)]
    (field,) = layout_of(source("s", rows)).fields.values()
    assert field.columns == {"street": "c1", "street2": "c2"}


def test_measures_counts_and_common_codes_are_no_addresses_names_or_identifiers():
    rows = [
        {
            "title": f"Okiro cordless drill {n} with case",
            "shipping": f"{n % 40 + 1} pounds",
            "episode_number": str(n % 24 + 1),
            "c4": ["541511", "722511", "236220"][n % 3],
            "c5": f"10.0.{n % 50}.{n}",
        }
        for n in range(200)
    ]
    assert types_of(rows) == ["text", "category", "number", "category", "text"]


def test_a_list_that_was_exported_as_json_is_several_values():
    rows = pick(people(30), c1=lambda row: f'["{row["email"]}", "x{row["email"]}"]')
    (field,) = layout_of(source("s", rows)).fields.values()
    assert (field.type, field.several) == ("email", True)


def test_awkward_values_and_headers_always_make_a_valid_layout():
    rng = random.Random(1)
    values = [
        "",
        " ",
        "n/a",
        "0",
        "-",
        "1e999",
        "²",
        "٣",
        "\ud800",
        "a\x1eb",
        "[",
        "[]",
        "+",
        "@",
        ",",
        ";;",
        "张",
        "M",
    ]
    values += [
        "x" * 5000,
        "9" * 400,
        "12 Elm St",
        "Ann Lee",
        "Ann",
        "Lee",
        "1961",
        "03/04/80",
        "OH",
        "45402",
    ]
    headers = [
        "",
        "*",
        "b.*",
        "a.0",
        "a.1",
        "a.0.b.0",
        "²",
        "name",
        "Name",
        "first",
        "last",
        "street",
        "city",
    ]
    headers += [
        "zip",
        "year",
        "month",
        "day",
        "phone",
        "c1",
        "c2",
        "maiden",
        "title",
        "employer_street",
    ]
    for _ in range(300):
        sources = []
        for name in "abc"[: rng.randint(1, 3)]:
            pools = {h: rng.sample(values, rng.randint(1, 3)) for h in rng.sample(headers, 5)}
            pools["key"] = ["k"]
            rows = [
                {h: rng.choice(own) for h, own in pools.items()} for _ in range(rng.randint(1, 12))
            ]
            sources.append(source(name, rows))
        layout = layout_of(*sources)
        assert set(layout.left_out) < set(layout.fields)
