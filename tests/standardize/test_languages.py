"""Months, placeholders and garbled text in other languages than English."""

import pytest

from stream_dq.fields.parsing.text import fold
from tests.standardize.reading import pick, read


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3. März 1985", "1985-03-03"),
        ("17. Maerz 1985", "1985-03-17"),
        ("Montag, den 4. Mrz. 1985", "1985-03-04"),
        ("2. Jänner 1970", "1970-01-02"),
        ("Dez 1970", "1970-12"),
        ("le 1er février 1984", "1984-02-01"),
        ("14 juil. 1989", "1989-07-14"),
        ("mardi 14 août 1990", "1990-08-14"),
        ("mar. 14 août 1990", "1990-08-14"),
        ("3 de marzo de 1984", "1984-03-03"),
        ("1º de enero del 2001", "2001-01-01"),
        ("05-dic-84", "1984-12-05"),
        ("1° maggio 1977", "1977-05-01"),
        ("segunda-feira, 9 de outubro de 1961", "1961-10-09"),
        ("12 mrt. 1968", "1968-03-12"),
        ("7 października 1992 r.", "1992-10-07"),
        ("listopad 1992", "1992-11"),
        ("07.10.1992r.", "1992-10-07"),
        ("7 X 1992", "1992-10-07"),
    ],
)
def test_month_names(text, expected):
    assert pick(read("date", text, country="PL"), "value reason") == f"{expected}|"


def test_a_start_that_two_months_share_is_not_guessed():
    assert read("date", "14 jui 1989")["reason"] == "bad_format"


def test_a_date_that_only_the_other_order_allows():
    assert read("date", "03/25/1960", country="DE")["value"] == "1960-03-25"


@pytest.mark.parametrize("type", ["surname", "address", "phone", "date", "city"])
@pytest.mark.parametrize(
    "text",
    ["unbekannt", "k.A.", "Non renseigné", "no consta", "Sconosciuto", "não informado", "n.v.t."],
)
def test_placeholders(type, text):
    assert read(type, text)["reason"] == "placeholder"


@pytest.mark.parametrize("word", ["Brak", "Geen", "Nada", "Kein"])
def test_a_placeholder_that_is_also_a_name(word):
    assert read("surname", word)["value"] == word.upper()
    assert read("phone", word)["reason"] == "placeholder"


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1"])
@pytest.mark.parametrize(
    ("type", "clean"),
    [
        ("name", "Renée Müller"),
        ("city", "Białystok"),
        ("city", "São Paulo"),
        ("address", "Große Straße 4, 50667 Köln"),
        ("firm", "Café à Gogo"),
        ("date", "3. März 1985"),
    ],
)
def test_garbled_text_reads_as_the_clean_text(type, clean, encoding):
    garbled = clean.encode().decode(encoding)
    assert read(type, garbled) | {"input": clean} == read(type, clean)


@pytest.mark.parametrize("text", ["SÃO JOÃO", "Conceição", "Łódź", "Île-d'Yeu", "Größe", "北京"])
def test_clean_text_is_left_alone(text):
    assert read("text", text)["display"].casefold() == text.casefold()


def test_accents_fold_away():
    assert fold("Müller Białystok Straße Œuvre Søren") == "MULLER BIALYSTOK STRASSE OEUVRE SOREN"
