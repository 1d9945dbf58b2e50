"""Invented, model-labelled names whose first and last words are not the given name and surname."""

import pytest

from tests.standardize.reading import pick, read


@pytest.mark.parametrize(
    ("country", "text", "parts"),
    [
        ("US", "Helen Marsh née Okafor", "HELEN||MARSH"),
        ("US", "Marsh nee Okafor, Helen", "HELEN||MARSH"),
        ("DE", "Ute Kranich geborene Sommer", "UTE||KRANICH"),
        ("DE", "Ute Kranich geb. von Sommer", "UTE||KRANICH"),
        ("US", "Patrick Nee", "PATRICK||NEE"),
        ("AU", "Owen Pratt c/- Lena Voss", "OWEN||PRATT"),
        ("VN", "Đặng Quốc Bảo", "BAO|QUOC|DANG"),
        ("US", "Quoc Bao Dang", "BAO|QUOC|DANG"),
        ("US", "Bao Quoc Dang", "BAO|QUOC|DANG"),
        ("US", "Trần Thị Thu Hà", "HA|THI THU|TRAN"),
        ("US", "Lê Văn Long", "LONG|VAN|LE"),
        ("US", "Mai Thi Nguyen", "MAI|THI|NGUYEN"),
        ("US", "Kim Lan Vole", "KIM|LAN|VOLE"),
        ("KR", "Park Ji Hoon", "JIHOON||PARK"),
        ("US", "Park Jihoon", "JIHOON||PARK"),
        ("US", "Ji-hoon Park", "JIHOON||PARK"),
        ("US", "Min Jung Kim", "MINJUNG||KIM"),
        ("US", "Li Xiao Ming", "XIAOMING||LI"),
        ("US", "Kim Young", "KIM||YOUNG"),
        ("GB", "Sir Edmund Thackwray, 1st Baronet", "EDMUND||THACKWRAY"),
        ("GB", "sir edmund thackwray 2nd baronet", "EDMUND||THACKWRAY"),
        ("GB", "Sir Edmund Thackwray, Bt.", "EDMUND||THACKWRAY"),
        ("GB", "Otis Vole, Earl of Wexcombe", "OTIS||VOLE"),
        ("GB", "Major Otis Vole", "OTIS||VOLE"),
        ("GB", "Vole, Earl", "EARL||VOLE"),
        ("US", "Baby Girl A Tolland", "BABYGIRLA||TOLLAND"),
        ("US", "Tolland Twin B", "TWINB||TOLLAND"),
        ("US", "Baby Thomas", "BABY||THOMAS"),
        ("US", "Doris & Walter Penrose", "WALTER||PENROSE"),
        ("US", "Ruth Finch and Ida Vole", "IDA||VOLE"),
        ("US", "Mr. & Mrs. Lena & Hugh Voss", "HUGH||VOSS"),
    ],
)
def test_parts(country, text, parts):
    assert pick(read("name", text, country=country), "given middle surname") == parts


def test_what_is_set_aside_is_kept():
    assert read("name", "Helen Marsh née Okafor")["birth_name"] == "OKAFOR"
    assert read("name", "Owen Pratt c/- Lena Voss")["care_of"] == "LENA VOSS"
    baronet = "Sir Edmund Thackwray, 1st Baronet"
    assert read("name", baronet.lower())["display"] == baronet


@pytest.mark.parametrize(
    ("type", "text", "is_name"),
    [
        ("name", "Anonymous Donor", False),
        ("name", "ANONYMOUS DONOR 12", False),
        ("name", "Walk-in Customer", False),
        ("name", "Cash Sale", False),
        ("name", "Deleted User", False),
        ("name", "Guest", False),
        ("name", "Ann Guest", True),
        ("name", "Mr Guest", True),
        ("surname", "Guest", True),
        ("surname", "Donor", False),
        ("given_name", "Sir", False),
        ("given_name", "Don", True),
        ("firm", "Self-employed", False),
    ],
)
def test_words_that_name_nobody(type, text, is_name):
    assert read(type, text)["valid"] == is_name


@pytest.mark.parametrize(
    ("type", "country", "text", "display"),
    [
        ("name", "TR", "İSMAİL YILDIRIM", "İsmail Yıldırım"),
        ("name", "DE", "İSMAİL YILDIRIM", "İsmail Yıldırım"),
        ("name", "US", "ismail yıldırım", "İsmail Yıldırım"),
        ("name", "TR", "ALI YILMAZ", "Ali Yılmaz"),
        ("name", "TR", "IRIS SMITH", "Iris Smith"),
        ("surname", "TR", "KIZILKAYA", "Kızılkaya"),
        ("surname", "US", "KIZILKAYA", "Kizilkaya"),
        ("surname", "US", "ÇELİK", "Çelik"),
        ("city", "TR", "DİYARBAKIR", "Diyarbakır"),
    ],
)
def test_turkish_letters_keep_their_case(type, country, text, display):
    assert read(type, text, country=country)["display"] == display


@pytest.mark.parametrize(
    "text",
    [
        "Công ty TNHH Sao Khuê",
        "Cty TNHH TM DV Sao Khuê",
        "CONG TY CO PHAN DAU TU VA XAY DUNG SAO KHUE",
    ],
)
def test_a_vietnamese_firm_is_known_by_its_own_name(text):
    assert read("firm", text, country="VN")["name"] == "SAO KHUE"
