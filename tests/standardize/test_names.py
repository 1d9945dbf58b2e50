import pytest

from stream_dq.fields.names.likeness import name_roots
from tests.standardize.reading import pick, read, standardizer


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Do, Anh", "|ANH||DO|"),
        ("Ba, Amadou", "|AMADOU||BA|"),
        ("Judge, Orla", "|ORLA||JUDGE|"),
        ("Mary Ann Ma", "|MARY|ANN|MA|"),
        ("Otis A Vole MA", "|OTIS|A|VOLE|"),
        ("Otis Vole, M.D.", "|OTIS||VOLE|"),
        ("Otis Vole Jr, PhD, CPA", "|OTIS||VOLE|JR"),
        ("Vole, J.D.", "|J|D|VOLE|"),
        ("J.R. Vole 3rd", "|J|R|VOLE|III"),
        ("Vole, Otis A., Jr.", "|OTIS|A|VOLE|JR"),
        ("Vole, Sr., Dr. Otis", "DR|OTIS||VOLE|SR"),
        ("Vole Otis A", "|OTIS|A|VOLE|"),
        ("Otis Vole V", "|OTIS||VOLE|V"),
        ("Junior Vole", "|JUNIOR||VOLE|"),
        ("Professor Vole", "PROF|||VOLE|"),
        ("Dr. Ida Lord", "DR|IDA||LORD|"),
        ("Della Vole", "|DELLA||VOLE|"),
        ("Le, Van", "|VAN||LE|"),
        ("Ida Marie de la Cruz", "|IDA|MARIE|DE LA CRUZ|"),
        ("Van der Berg, Anna", "|ANNA||VAN DER BERG|"),
        ("mary-jane o’brien-vole", "|MARY-JANE||OBRIEN-VOLE|"),
        ("Otis Mc Vole", "|OTIS||MCVOLE|"),
        ('William "Bill" Vole', "|WILLIAM||VOLE|"),
        ("Otis Vole - do not mail", "|OTIS||VOLE|"),
        ("Otis Vole [moved]", "|OTIS||VOLE|"),
        ("Otis Vole (Jr.)", "|OTIS||VOLE|JR"),
        ("Иван Петров", "|IVAN||PETROV|"),
        ("Jose\u0301 Ødegård", "|JOSE||ODEGARD|"),
    ],
)
def test_parts_of_a_person(text, expected):
    found = read("name", text)
    assert (found["kind"], found["handled"]) == ("person", True)
    assert pick(found, "title given middle surname suffix") == expected


@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        ("firm", ["Vole & Sons", "Vole & Finch", "Baker, Vole & Finch", "Bank of Marlowe"]),
        ("firm", ["First Baptist Church", "Brindlewood Co.", "Otis Vole Plumbing", "The Heron"]),
        ("joint", ["Mr. and Mrs. Otis Vole", "Vole, Otis & Ida", "Otis Vole & Ida Finch"]),
        ("person", ["Orla Church", "Mary Co", "Bank, Tyra", "Or Levi"]),
    ],
)
def test_kinds(kind, texts):
    assert {text: read("name", text)["kind"] for text in texts} == dict.fromkeys(texts, kind)


@pytest.mark.parametrize(
    ("text", "gender"),
    [("Otis Vole", "M"), ("Pat Vole", None), ("Ms Pat Vole", "F"), ("Mrs Otis Vole", None)],
)
def test_gender_is_empty_when_unsure(text, gender):
    assert read("name", text)["gender"] == gender


@pytest.mark.parametrize(
    ("text", "part", "expected"),
    [
        ("Otis Vole c/o Ida Finch", "care_of", "IDA FINCH"),
        ("Otis Vole, ATTN: Billing", "attention", "BILLING"),
        ("Otis Vole d/b/a Vole Plumbing", "dba", "VOLE PLUMBING"),
        ("Otis Vole, Trustee of Vole Trust", "trustee", "VOLE TRUST"),
        ("Otis Vole TTEE", "trustee", "TRUSTEE"),
    ],
)
def test_asides(text, part, expected):
    assert pick(read("name", text), f"value {part}") == f"OTIS VOLE|{expected}"


def test_display_keeps_accents_and_chosen_case():
    assert read("name", "MUÑOZ, DR JOSÉ")["display"] == "Dr. José Muñoz"
    assert read("surname", "mcvole-o'hara")["display"] == "McVole-O'Hara"
    assert read("surname", "deVole")["display"] == "deVole"


def test_an_unhandled_name_is_flagged_and_still_has_parts():
    found = read("name", "Otis 4417 Vole")
    assert (found["handled"], found["pattern"]) == (False, "WNW")
    assert pick(found, "given surname") == "OTIS|VOLE"


def test_sound_codes():
    assert pick(read("name", "Ida Knight"), "soundex nysiis metaphone") == "K523|NAGT|NT"
    assert read("given_name", "Philip")["metaphone"] == read("given_name", "Filip")["metaphone"]


def test_nicknames_share_a_root():
    assert name_roots("Bill") >= {"BILL", "WILLIAM"}
    assert name_roots("Zorblat") == {"ZORBLAT"}


def test_columns_that_hold_one_part():
    assert pick(read("given_name", "Dr. Ida Marie"), "value middle title") == "IDA|MARIE|DR"
    assert pick(read("surname", "van der Vole, Jr."), "value suffix") == "VAN DER VOLE|JR"
    assert [read("surname", text)["value"] for text in ("Na", "NA", "LNU")] == ["Na", None, None]


def test_a_name_in_several_columns_has_a_display_form_for_each():
    toml = 'fields.n = { type = "name", columns = ["Last Name", "First Name"] }'
    assert standardizer(toml, "n n.middle").standardize(["VOLE JR", "OTIS B"]) == (
        ("OTIS B VOLE JR", "B"),
        ("Vole Jr.", "Otis B."),
        0,
    )


@pytest.mark.parametrize(
    ("text", "people"),
    [
        ("Dario and Lenna Whitcombe", ["Dario Whitcombe", "Lenna Whitcombe"]),
        ("Whitcombe, Dario & Lenna", ["Dario Whitcombe", "Lenna Whitcombe"]),
        ("Otis B. & Ida van Vole", ["Otis B van Vole", "Ida van Vole"]),
        ("Otis Vole & Ida Finch", ["Otis Vole", "Ida Finch"]),
        ("Otis, Ida and Tom Vole", ["Otis Vole", "Ida Vole", "Tom Vole"]),
        ("Mr and Mrs Otis Vole", ["Mr Otis Vole", "Mrs Vole"]),
        ("Mr & Mrs Vole", ["Mr Vole", "Mrs Vole"]),
        ("Vole & Sons", ["Vole & Sons"]),
    ],
)
def test_splitting_joint_names(text, people):
    splitter = standardizer('fields.n = { type = "name", split = true }\nfields.city = {}')
    assert splitter.split((text, "Reno")) == [(person, "Reno") for person in people]


@pytest.mark.parametrize(
    "fields",
    [
        'fields.n = { type = "name", columns = ["first", "last"], split = true }',
        'fields.first = { type = "given_name", split = true }\nfields.last.type = "surname"',
    ],
)
def test_splitting_a_column_of_given_names(fields):
    assert standardizer(fields).split(("Otis & Ida", "Vole")) == [("Otis", "Vole"), ("Ida", "Vole")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The Limited", "LIMITED||"),
        ("Inc.", "INC||"),
        ("The The", "THE THE||TT"),
        ("Co-op", "COOP||"),
        ("Limited Brands Inc", "LIMITED BRANDS|INC|LB"),
        ("AG Fabrics L.L.C.", "AG FABRICS|LLC|AF"),
        ("Brindlewood GmbH & Co. KG", "BRINDLEWOOD|GMBH CO KG|"),
        ("Brindlewood Proprietary Limited", "BRINDLEWOOD|PTY LTD|"),
        ("B.W.L. Corporation", "BWL|CORP|"),
        ("Heron Day Spa", "HERON DAY SPA||HDS"),
        ("Pellam Int'l Mfg. Co.", "PELLAM INTERNATIONAL MANUFACTURING|CO|PIM"),
        ("The Vole & Finch Company", "VOLE FINCH|CO|VF"),
        ("Vole LLC dba Heron Cafe", "VOLE|LLC|"),
    ],
)
def test_firms(text, expected):
    assert pick(read("firm", text), "name legal_form acronym") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Brindlewood S.A.", "firm||"),
        ("Brindlewood SA", "firm||"),
        ("Kestrel A/S", "firm||"),
        ("Joe's Tacos", "firm||"),
        ("Vole, S.A.", "person|S|VOLE"),
        ("Vole J.A.", "person|J|VOLE"),
        ("Minh Sa", "person|MINH|SA"),
        ("Orrin Haskett DO", "person|ORRIN|HASKETT"),
        ("Ana do Carmo", "person|ANA|DO CARMO"),
        ("Jan van 't Hoff", "person|JAN|VAN T HOFF"),
        ("Luis Vela y Pardo", "person|LUIS|VELA Y PARDO"),
        ("Ida + Otis Vole", "joint|OTIS|VOLE"),
        ("Ida/Otis Vole", "joint|OTIS|VOLE"),
    ],
)
def test_short_words_are_read_by_their_spelling_and_place(text, expected):
    assert pick(read("name", text), "kind given surname") == expected


def test_the_form_of_the_name_na_is_no_placeholder():
    assert read("surname", read("surname", "Na")["value"])["surname"] == "NA"


@pytest.mark.parametrize(
    ("columns", "value", "shown"),
    [
        ("||VARNELL, KELLY C", "KELLY C VARNELL", "Kelly|Varnell|Kelly C. Varnell"),
        ("KELLY|VARNELL|", "KELLY VARNELL", "Kelly|Varnell|Kelly Varnell"),
        ("Kel|Varnell|Kelly C Varnell Jr", "KEL C VARNELL JR", "Kel|Varnell|Kel C. Varnell Jr."),
        ("Kelly||Kelly Varnell", "KELLY VARNELL", "Kelly|Varnell|Kelly Varnell"),
        ("Ida|Vole|Otis B Finch", "IDA VOLE", "Ida|Vole|Ida Vole"),
        ("Ida|Vole|Heron Plumbing", "IDA VOLE", "Ida|Vole|Ida Vole"),
        ("Ida|Vela Pardo|Ida Vela Pardo", "IDA VELA PARDO", "Ida|Vela Pardo|Ida Vela Pardo"),
        ("||Otis Vole Plumbing LLC", "OTIS VOLE PLUMBING", "||Otis Vole Plumbing LLC"),
        ("||Otis & Ida Vole", "OTIS & IDA VOLE", "Otis|Vole|Otis & Ida Vole"),
        ("n/a||-", "", "||"),
    ],
)
def test_a_whole_name_fills_the_columns_of_its_parts(columns, value, shown):
    toml = 'fields.n = { type = "name", columns = { given = "a", surname = "b", whole = "c" } }'
    found = standardizer(toml, "n").standardize(columns.split("|"))
    assert found == ((value,), tuple(shown.split("|")), 0)


def test_a_middle_name_in_two_columns_is_held_once():
    toml = 'fields.n = { type = "name", columns = ["first", "middle", "last"] }'
    assert standardizer(toml, "n.middle").standardize(["Otis B", "Bram", "Vole"])[0] == ("BRAM",)
