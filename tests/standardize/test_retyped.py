"""Values that a spreadsheet retyped read as the originals did."""

import pytest
from typer.testing import CliRunner

from stream_dq.cli.main import app
from tests.standardize.reading import pick, read


@pytest.mark.parametrize(
    ("type", "text", "expected"),
    [
        ("date", "31048", "1985-01-01|"),
        ("date", "45000.75", "2023-03-15|"),
        ("date", "2", "|placeholder"),
        ("date", "19,610,214", "1961-02-14|"),
        ("phone", "2,025,550,143", "+12025550143|"),
        ("phone", "2.025550143E+09", "+12025550143|"),
        ("phone", "442079460958", "+442079460958|"),
        ("phone", "20255501433", "20255501433|bad_length"),
        ("postcode", "1.23E+08", "|lost_digits"),
        ("identifier", "1.23457E11", "|lost_digits"),
        ("identifier", "12E45", "12E45|"),
        ("identifier", "0099999", "|placeholder"),
        ("tax_id", "54162731", "054162731|bad_length"),
    ],
)
def test_a_retyped_value(type, text, expected):
    assert pick(read(type, text), "value reason") == expected


def test_a_retyped_file_gives_the_same_golden_records(tmp_path):
    spec = tmp_path / "spec.toml"
    spec.write_text("""
        [fields]
        name.type = "name"
        zip.type = "postcode"
        phone.type = "phone"
        dob.type = "date"
    """)
    rows = {
        "clean": "{},Ida Vole,02134,202-555-0143,1985-01-01",
        "retyped": "{}.0,Ida Vole,2134,2025550143.0,31048",
    }
    for name, row in rows.items():
        path = tmp_path / "people.csv"
        path.write_text("\n".join(["id,name,zip,phone,dob", row.format(1), row.format(2)]))
        arguments = ["dedupe", str(path), "--spec", str(spec), "--out", str(tmp_path / name)]
        CliRunner().invoke(app, arguments, catch_exceptions=False)
    for output in ("golden.csv", "clusters.csv"):
        clean, retyped = ((tmp_path / name / output).read_text() for name in rows)
        assert clean == retyped
    assert "02134,(202) 555-0143,1985-01-01" in (tmp_path / "retyped/golden.csv").read_text()


def test_a_number_in_full_width_digits_is_that_number():
    assert read("number", "－１，２５０．５０")["value"] == "-1250.5"
