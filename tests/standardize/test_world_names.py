"""Invented, model-labelled names, firms, numbers and websites of many countries."""

import socket

import pytest

from stream_dq.errors import SpecError
from stream_dq.fields import websites
from stream_dq.fields.names.genders import name_gender
from tests.standardize.reading import pick, read, standardizer


@pytest.mark.parametrize(
    ("country", "text", "expected"),
    [
        ("ES", "Ramiro Ortega Salcedo", "|RAMIRO||ORTEGA SALCEDO"),
        ("ES", "José Luis Ortega", "|JOSE|LUIS|ORTEGA"),
        ("ES", "Luis Martín Pérez", "|LUIS||MARTIN PEREZ"),
        ("ES", "Sr. Juan Pérez", "SR|JUAN||PEREZ"),
        ("ES", "Don Luis Vela", "DON|LUIS||VELA"),
        ("US", "Don Allen Vole", "|DON|ALLEN|VOLE"),
        ("MX", "Ana María Ortega de la Cruz", "|ANA|MARIA|ORTEGA DE LA CRUZ"),
        ("BR", "Ana Paula Ferreira dos Santos", "|ANA|PAULA|FERREIRA DOS SANTOS"),
        ("PT", "Rui Silva e Costa", "|RUI||SILVA E COSTA"),
        ("US", "María del Carmen Ibarra", "|MARIA|DEL CARMEN|IBARRA"),
        ("US", "Hoeven, Maarten van der", "|MAARTEN||VAN DER HOEVEN"),
        ("US", "BERG, JAN VAN", "|JAN||VAN BERG"),
        ("US", "Nguyen, Thi Van", "|VAN|THI|NGUYEN"),
        ("US", "Joost v.d. Meulen", "|JOOST||VD MEULEN"),
        ("US", "Dhr. J. v/d Berg", "DHR|J||VD BERG"),
        ("US", "Shri Mahesh Kulkarni", "SHRI|MAHESH||KULKARNI"),
        ("US", "Deepak Rathore S/O Mohan Rathore", "|DEEPAK||RATHORE"),
        ("US", "Smt. Kavita W/O Mohan Rao", "SMT|KAVITA||"),
        ("US", "Dipl.-Ing. Uwe Kranich", "DIPL ING|UWE||KRANICH"),
        ("US", "Prof. Dr. med. Eva Rehm", "PROF DR MED|EVA||REHM"),
        ("DE", "Fr. Eva Rehm", "FRAU|EVA||REHM"),
        ("US", "mgr inż. Jan Nowak", "MGR INZ|JAN||NOWAK"),
        ("US", "Pan Jan Nowak", "PAN|JAN||NOWAK"),
        ("US", "Pan Wei", "|PAN||WEI"),
        ("US", "Dott.ssa Anna Rossi", "DOTT SSA|ANNA||ROSSI"),
        ("FR", "M. Jean Dupont", "M|JEAN||DUPONT"),
        ("US", "Воронцов Павел Андреевич", "|PAVEL|ANDREEVICH|VORONTSOV"),
        ("US", "Zimina Olga Petrovna", "|OLGA|PETROVNA|ZIMINA"),
        ("US", "Olga Petrovna Zimina", "|OLGA|PETROVNA|ZIMINA"),
        ("US", "Щеглов Юрий", "|YURIY||SHCHEGLOV"),
        ("US", "Mary Ann Markovich", "|MARY|ANN|MARKOVICH"),
        ("US", "Abd al-Rahman Haddad", "|ABDULRAHMAN||HADDAD"),
        ("US", "Abdurrahman Haddad", "|ABDULRAHMAN||HADDAD"),
        ("US", "Abdul Karimi", "|ABDUL||KARIMI"),
        ("US", "Abdoulaye Diop", "|ABDOULAYE||DIOP"),
        ("US", "王建国", "|JIANGUO||WANG"),
        ("US", "欧阳修", "|XIU||OUYANG"),
        ("US", "김민준 님", "|MINJUN||KIM"),
        ("US", "RenÃ©e MÃ¼ller", "|RENEE||MULLER"),
        ("US", "VOLE^OTIS^B", "|OTIS|B|VOLE"),
        ("US", "UNK^Unknown", "|||"),
    ],
)
def test_parts(country, text, expected):
    assert pick(read("name", text, country=country), "title given middle surname") == expected


@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        ("joint", ["Herr und Frau Kranich", "M. et Mme Dupont", "Juan y María Pérez"]),
        ("joint", ["Jan en Anna de Vries", "Jan i Anna Kowalscy", "Mario e Lucia Rossi"]),
        ("person", ["John E Thomas", "Luis Vela y Pardo", "Jordi Puig i Serra"]),
        ("firm", ["OOO Stroymirex", "Drewmark Sp. z o.o.", "杭州文苑有限公司"]),
    ],
)
def test_kinds(kind, texts):
    assert {text: read("name", text)["kind"] for text in texts} == dict.fromkeys(texts, kind)


@pytest.mark.parametrize(
    ("country", "text", "expected"),
    [
        ("HU", "Dr. Kovács Anna Mária", "ANNA MARIA KOVACS|KOVACS"),
        ("VN", "Le Minh", "MINH LE|LE"),
        ("NL", "van der Berg Anna", "ANNA VAN DER BERG|VAN DER BERG"),
        ("ES", "Ortega Salcedo Ramiro", "RAMIRO ORTEGA SALCEDO|ORTEGA SALCEDO"),
        ("US", "Vole, Otis", "OTIS VOLE|VOLE"),
    ],
)
def test_a_field_can_put_the_surname_first(country, text, expected):
    toml = f'fields.n = {{ type = "name", name_order = "surname_first", country = "{country}" }}'
    assert "|".join(standardizer(toml, "n n.surname").standardize([text])[0]) == expected


def test_a_surnames_root_has_no_particles():
    texts = ["van der Berg", "Berg, van der", "v.d. Berg", "BERG", "Al-Berg"]
    assert {read("surname", text)["root"] for text in texts} == {"BERG"}


def test_users_tables_add_titles_particles_and_shared_prefixes():
    toml = 'fields.n.type = "name"\nstandardize.rules.name.classes = "c.csv"'
    files = {"c.csv": "class,standard,words\nT,MRS,IBU\nL,,AF\nP,,WAYAN\n"}
    reader = standardizer(toml, "n.title n.compound n.root", files)
    assert reader.standardize(["Ibu Wayan Sari af Klint"])[0] == ("MRS", "WAYAN SARI", "KLINT")


def test_gender_from_words_salutations_and_names():
    texts = ["weiblich", "Homme", "Mężczyzna", "Herr", "Sig.ra", "Dr."]
    found = [pick(read("gender", text), "value display") for text in texts]
    assert found == ["F|F", "M|M", "M|M", "M|Herr", "F|Sig.ra", "|Dr."]
    assert [read("gender", "V", country=c)["valid"] for c in ("NL", "ES")] == [True, False]
    assert [*map(name_gender, ["HEIKE", "PIOTR", "STANISLAWA", "ANDREA"])] == ["F", "M", "F", ""]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Drewmark Spółka z ograniczoną odpowiedzialnością", "DREWMARK|SP Z OO"),
        ("Drewmark Sp. z o.o. Sp.k.", "DREWMARK|SP Z OO SP K"),
        ("OOO Stroymirex", "STROYMIREX|OOO"),
        ("Общество с ограниченной ответственностью «Вектор»", "VEKTOR|OOO"),
        ("LLC Stroymirex", "STROYMIREX|LLC"),
        ("SARL Boulangerie Vantel", "BOULANGERIE VANTEL|SARL"),
        ("Vantel S.à r.l.", "VANTEL|SARL"),
        ("PT. Maju Jaya", "MAJU JAYA|PT"),
        ("SAS Institute", "SAS INSTITUTE|"),
        ("Kranich UG (haftungsbeschränkt)", "KRANICH|UG"),
        ("Kranich und Rehm Kommanditgesellschaft", "KRANICH REHM|KG"),
        ("Arranz y Morán Sociedad Limitada", "ARRANZ MORAN|SL"),
        ("Silva e Filhos, Lda.", "SILVA FILHOS|LTDA"),
        ("Rossi SpA", "ROSSI|S P A"),
        ("Vitamin E Imports", "VITAMIN E IMPORTS|"),
        ("Hoeven Besloten Vennootschap", "HOEVEN|BV"),
    ],
)
def test_legal_forms(text, expected):
    assert pick(read("firm", text), "name legal_form") == expected


@pytest.mark.parametrize(
    ("prefixed", "bare"),
    [
        ("USt-IdNr. DE 136 695 976", "136695976"),
        ("NL8234.56.789.B01", "823456789B01"),
        ("ES B83 257 930", "B-83257930"),
        ("FR 40 303265045", "40303265045"),
        ("PL8567346215", "856-734-62-15"),
        ("ATU13585627", "U13585627"),
        ("CHE-116.281.710 MWST", "116.281.710"),
    ],
)
def test_a_vat_number_is_the_same_without_its_prefix(prefixed, bare):
    found = [read("tax_id", t, country=c) for t in (prefixed, bare) for c in ("US", "DE")]
    assert {(each["value"], each["valid"]) for each in found} == {(found[-1]["value"], True)}


def test_eight_digits_compare_alike_in_every_country():
    found = [read("tax_id", t, country=c) for t in ("DK13585628", "13585628") for c in ("US", "DK")]
    assert len({each["value"] for each in found}) == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("HRB41127", "41127|HRB"),
        ("Amtsgericht Leipzig, HRB 41127 B", "41127B|HRB"),
        ("KRS 0000731904", "731904|"),
        ("RCS Paris B 552 100 554", "552100554|"),
        ("Company No. 07319046", "7319046|"),
        ("SC731904", "SC731904|"),
        ("HRB 00000", "|"),
    ],
)
def test_company_numbers(text, expected):
    assert pick(read("company_number", text), "value register") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("HTTPS://WWW.Kranich.de:443/kontakt?x=1", "kranich.de|"),
        ("shop.kranich.co.uk", "kranich.co.uk|"),
        ("xn--mller-kva.de", "müller.de|"),
        ("kranich.github.io/docs", "kranich.github.io|"),
        ("www.kranich.wordpress.com", "kranich.wordpress.com|"),
        ("de-de.facebook.com/Kranich/about/", "facebook.com/kranich|"),
        ("facebook.com/profile.php?id=12&ref=a", "facebook.com/profile.php?id=12|"),
        ("linkedin.com/company/kranich", "linkedin.com/company/kranich|"),
        ("www.facebook.com/", "|"),
        ("info@gmail.com", "|bad_format"),
        ("see.above", "|bad_format"),
    ],
)
def test_websites(text, expected):
    assert pick(read("website", text), "value reason") == expected


def test_the_list_of_suffixes_needs_no_network(monkeypatch):
    tried = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *arguments, **_: tried.append(arguments))
    websites._splitter.cache_clear()
    assert (read("website", "a.kranich.com.au")["value"], tried) == ("kranich.com.au", [])


@pytest.mark.parametrize(
    ("country", "text", "expected"),
    [
        ("FR", "Mlle LE GALL Anne-Sophie", "MLLE|ANNE-SOPHIE|LE GALL"),
        ("FR", "MARTIN Claire", "|CLAIRE|MARTIN"),
        ("FR", "Claire MARTIN", "|CLAIRE|MARTIN"),
        ("US", "DUPONT Jeanne", "|JEANNE|DUPONT"),
        ("US", "JOHN Taylor", "|JOHN|TAYLOR"),
        ("US", "TJ Martin", "|TJ|MARTIN"),
        ("IT", "De Luca Giovanna", "|GIOVANNA|DE LUCA"),
        ("US", "De Andre James", "|DE|JAMES"),
        ("US", "Nguyen Van Binh", "|BINH|NGUYEN"),
        ("US", "Kim Min-jun", "|MINJUN|KIM"),
        ("US", "Kim Hale-Cole", "|KIM|HALE-COLE"),
        ("PL", "Kowalska Anna", "|ANNA|KOWALSKA"),
        ("ES", "D. José Ortega", "DON|JOSE|ORTEGA"),
        ("ES", "D. Martín Pérez", "|D|MARTIN PEREZ"),
        ("ES", "Mª Vela", "|MARIA|VELA"),
        ("ES", "FCO. GLEZ.", "|FRANCISCO|GONZALEZ"),
        ("PT", "Eng.º Rui Costa", "ENG|RUI|COSTA"),
        ("NL", "Ir. Kees Kamp", "IR|KEES|KAMP"),
        ("PL", "dr hab. n. med. Piotr Nowak", "DR HAB|PIOTR|NOWAK"),
        ("DE", "Familie Kranich", "FAMILIE||KRANICH"),
    ],
)
def test_lists_of_names_as_their_countries_write_them(country, text, expected):
    assert pick(read("name", text, country=country), "title given surname") == expected


def test_a_spec_adds_gender_words_and_given_names():
    toml = 'fields.first.type = "given_name"\nfields.sex.type = "gender"\n'
    toml += 'standardize.genders = "g.csv"'
    own = standardizer(toml, "first.gender sex", {"g.csv": "gender,words\nM,Andrea|H\nF,M|Ayşegül"})
    assert own.standardize(["Andrea", "h"])[0] == ("M", "M")
    assert own.standardize(["Aysegul", "M"])[0] == ("F", "F")
    with pytest.raises(SpecError, match="line 2: a gender is F, M or X"):
        standardizer(toml, "", {"g.csv": "gender,words\nAndrea,M"})


@pytest.mark.parametrize("column", ["vat_number", "USt-IdNr", "P.IVA"])
@pytest.mark.parametrize("number", ["811907981", "666907981", "40303265046"])
def test_a_column_of_vat_numbers_holds_no_social_security_numbers(column, number):
    own = standardizer(f'fields.tax = {{ type = "tax_id", columns = ["{column}"] }}', "tax")
    assert own.standardize([number]) == ((number,), (number,), 0)


def test_a_column_of_boxes_is_part_of_its_address():
    toml = 'fields.a = { type = "address", columns = { po_box = "box", whole = "all" } }'
    own = standardizer(toml, "a.po_box")
    rows = [["1020", ""], ["Postfach 10 20", ""], ["P.O. Box 1020", ""], ["", "PO Box 1020"]]
    assert {own.standardize(row)[0] for row in rows} == {("1020",)}


def test_a_birthday_without_its_year_is_invalid_but_compared():
    toml = 'fields.born = { type = "date", columns = { year = "y", month = "m", day = "d" } }'
    born = standardizer(toml).types["born"].read(["", "March", "4"])
    assert (born.value, born.reason) == ("-03-04", "no_year")


def test_another_countrys_postcode_is_flagged_and_not_taken_for_a_flat():
    found = read("address", "Rua do Franco 8, 15702 Santiago", country="PT")
    assert (found["line"], found["city"]) == ("8 RUA DO FRANCO", "SANTIAGO")
    assert (found["postcode"], found["reason"]) == ("15702", "bad_postcode")
    assert not found["unit"]
