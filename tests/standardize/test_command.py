import csv
import io
import json

import pytest
from typer.testing import CliRunner

from stream_dq.cli.main import app
from stream_dq.errors import InputError

PEOPLE = """id,Name,Phone
1,Dario and Lenna Whitcombe,202.555.0143
2,N/A,555-0143
3,Jon 77 Vole,555-0143
4,Ida Vole,1,2
"""
SPEC = """
fields.name = { type = "name", split = true, required = true }
fields.phone.type = "phone"
standardize.rules.name.variants = "variants.csv"
"""


def run(*arguments, **options):
    return CliRunner().invoke(app, ["standardize", *arguments], catch_exceptions=False, **options)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_values_print_one_object_each():
    lines = run("--type", "date", "--day-first", "3/4/1990", "-").stdout.splitlines()
    found = [(each["value"], each["valid"], each["reason"]) for each in map(json.loads, lines)]
    assert found == [("1990-04-03", True, None), (None, False, "placeholder")]
    assert json.loads(run("--type", "number", "-12.50").stdout)["value"] == "-12.5"


def test_a_file_under_a_spec_loses_no_row(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "people.csv").write_text(PEOPLE)
    (tmp_path / "spec.toml").write_text(SPEC)
    (tmp_path / "variants.csv").write_text("variant,master\nJon,John\nJon,Jonas\n")
    result = run("people.csv", "--spec", "spec.toml", "--out", "clean.csv", "--parts")
    dario, lenna, nameless, odd, ragged = rows_of((tmp_path / "clean.csv").read_text())
    assert (dario["Name"], dario["name_std"]) == ("Dario and Lenna Whitcombe", "Dario Whitcombe")
    assert (lenna["id"], lenna["name.given"], lenna["phone_match"]) == (
        "1",
        "LENNA",
        "+12025550143",
    )
    assert 'requires "name"' in nameless["rejected"]
    assert (odd["name_problem"], odd["phone_problem"]) == ("unhandled_pattern WNW", "bad_length")
    assert ragged["id"] == "4,Ida Vole,1,2"
    assert ragged["rejected"].startswith("line 5")
    assert "JON of JONAS is dropped: the variant also points to another master" in result.stderr
    assert "4 records, 2 rejected" in result.stderr


def test_types_are_inferred_without_a_spec():
    text = "email,dob,note\nIDA@Example.org,25/12/1990,=1+1\notis@example.org,03/04/1991,ok\n"
    ida, otis = rows_of(run("-", input=text).stdout)
    assert (ida["email_std"], otis["dob_std"]) == ("ida@example.org", "1991-04-03")
    assert not any(cell.startswith("=") for cell in ida.values())


def test_a_file_without_the_specs_columns_is_refused(tmp_path):
    (tmp_path / "spec.toml").write_text('fields.phone.type = "phone"')
    with pytest.raises(InputError, match='Did you mean "phones"'):
        run("-", "--spec", str(tmp_path / "spec.toml"), input="id,phones\n1,5550143\n")


@pytest.mark.parametrize(
    ("setting", "other", "warning"),
    [
        ("", "25/12/1970", "Set day_first = true"),
        (", day_first = true", "12/25/1970", "Set day_first = false"),
        ("", "05/06/1970", "does not show its order"),
        (", day_first = true", "25/12/1970", ""),
        ("", "12/25/1970", ""),
        (', country = "DE"', "25/12/1970", ""),
        (', country = "DE"', "12/25/1970", "Set day_first = false"),
    ],
)
def test_dates_that_may_be_misread_bring_a_warning(tmp_path, setting, other, warning):
    (tmp_path / "spec.toml").write_text(f'fields.dob = {{ type = "date"{setting} }}')
    text = f"id,dob\n1,03/04/1960\n2,{other}\n"
    messages = run("-", "--spec", str(tmp_path / "spec.toml"), input=text).stderr
    assert warning in messages
    assert ("03/04/1960" in messages) == bool(warning)


@pytest.mark.parametrize("sources", [["stdin"], ["stdin", "crm"]])
def test_the_advice_on_dates_minds_other_sources(tmp_path, sources):
    listed = "".join(f"[sources.{name}]\n" for name in sources)
    (tmp_path / "spec.toml").write_text(f'fields.dob.type = "date"\n{listed}')
    text = "id,dob\n1,03/04/1960\n2,25/12/1970\n"
    messages = run("-", "--spec", str(tmp_path / "spec.toml"), input=text).stderr
    assert "Set day_first = true" in messages
    assert ("for that source" in messages) == (len(sources) > 1)


def test_a_source_has_its_own_order_of_dates(tmp_path):
    spec = tmp_path / "spec.toml"
    spec.write_text(
        'fields.dob = { type = "date", day_first = false }\n'
        "[sources.crm]\n[sources.billing]\nday_first = true\n"
    )
    text = "source,id,dob\ncrm,1,03/04/1960\nbilling,2,03/04/1961\nbilling,3,25/12/1970\n"
    result = run("-", "--spec", str(spec), input=text)
    assert all(each in result.stdout for each in ("1960-03-04", "1961-04-03", "1970-12-25"))
    assert "day_first" not in result.stderr


def test_a_flood_of_warnings_is_saved_and_not_shown(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    messages = run("-", input="id,name\n" + "1,Ida Vole\n" * 300 + "2,a,b\n" * 100).stderr
    (saved,) = tmp_path.glob("stream-dq-warnings-*")
    assert messages.count("warning:") == 21
    assert str(saved) in messages
    assert saved.read_text().count("the row has 3") == 80
