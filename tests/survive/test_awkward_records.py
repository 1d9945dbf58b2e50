"""Golden records with no rules written. The records are invented and model-labelled."""

import csv
import json
from pathlib import Path

import pytest

from stream_dq.fields.base import TYPES, FieldType, Standard
from stream_dq.runs.dedupe import dedupe
from stream_dq.spec.loading import parse_spec
from stream_dq.survive.defaults import default_toml
from tests.match.crowd import crowd
from tests.scenarios.outputs import rows
from tests.survive.test_defaults import golden

CASES = sorted((Path(__file__).parent / "cases").iterdir())
ORDINARY = {"first_name", "last_name", "name", "email", "phone", "address", "dob"}
ALSO_CALLED = {"birthday": "dob", "date_of_birth": "dob", "firma": "company"}


def among_others(path, folder):
    own = rows(path)
    names = {c: ALSO_CALLED.get(c, c) for c in own[0] if c in ORDINARY or c in ALSO_CALLED}
    with (folder / path.name).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, own[0])
        writer.writeheader()
        writer.writerows(own)
        for number, row in enumerate(crowd(list(names.values()), households=False)):
            writer.writerow({"id": f"o{number}"} | {c: row[name] for c, name in names.items()})
    return folder / path.name


def resolved(files, out):
    """Each record's golden record, by its id."""
    dedupe(files, out)
    by_cluster = {row["cluster_id"]: row for row in rows(out / "golden.csv")}
    return {row["id"]: by_cluster[row["cluster_id"]] for row in rows(out / "clusters.csv")}


@pytest.mark.parametrize(
    "crowded", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["alone", "crowded"]
)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_case(case, crowded, tmp_path):
    files = sorted(case.glob("*.csv"))
    if crowded:
        files[0] = among_others(files[0], tmp_path)
    found = resolved(files, tmp_path / "out")
    for each in json.loads((case / "expect.json").read_text(encoding="utf-8")):
        assert found[each["id"]][each["column"]] == each["value"], each


@pytest.mark.parametrize("crowded", [False, True], ids=["alone", "crowded"])
def test_a_brazilian_mobile_with_and_without_its_ninth_digit(crowded, tmp_path):
    (tmp_path / "own").mkdir()
    path = tmp_path / "own" / "people.csv"
    path.write_text(BRAZIL, encoding="utf-8")
    found = resolved([among_others(path, tmp_path) if crowded else path], tmp_path / "out")
    clusters = [found[f"r{number}"]["cluster_id"] for number in range(1, 8)]
    assert list(map(clusters.index, clusters)) == [0, 0, 2, 2, 4, 4, 6]


def test_estimated_birthdays_join_one_person_and_no_relatives(tmp_path):
    found = resolved([Path(__file__).parents[1] / "match/data/estimated_birthdays.csv"], tmp_path)
    clusters = [found[f"r{number}"]["cluster_id"] for number in range(1, 7)]
    assert list(map(clusters.index, clusters)) == [0, 0, 2, 3, 4, 5]


BRAZIL = """\
id,name,phone
r1,Marcela Tavares Brandão,+55 31 98765-4021
r2,Marcela Tavares,+55 31 8765-4021
r3,Otávio Queiroz Lins,+55 41 99612-3078
r4,Otavio Lins,554196123078
r5,Joana Peixoto Sales,+55 71 98844-1290
r6,Joana P. Sales,+55 71 8844-1290
r7,Rafael Peixoto Sales,+55 71 99120-5563
"""


def both_ways(fields, *records):
    """The golden record, which is the same by a hand-written spec and by a learned one."""
    text = "".join(f'{name}.type = "{type}"\n' for name, type in fields.items())
    learned = default_toml(parse_spec(f"[fields]\n{text}").fields)
    records = [dict(zip(fields, each, strict=True)) for each in records]
    assert golden(text, *records) == golden(text + learned, *records[::-1])
    return golden(text, *records)


def test_a_new_type_states_its_own_rules(monkeypatch):
    class Score(FieldType):
        survivorship = ("maximum",)

        def parse(self, text):
            return Standard(text, (text,))

    monkeypatch.setitem(TYPES, "score", Score)
    assert both_ways({"best": "score"}, ["7"], ["7"], ["12"]) == {"best": "12"}


@pytest.mark.parametrize(
    ("column", "type", "live", "deleted"),
    [
        ("IsDeleted", "flag", "false", "true"),
        ("deleted_at", "date", "", "2024-03-05"),
        ("is_active", "flag", "Y", "N"),
        ("status", "category", "open", "Deleted"),
    ],
)
def test_a_deleted_record_gives_only_its_opt_outs(column, type, live, deleted):
    fields = {column: type, "plan": "text", "note": "text", "dnc": "flag"}
    found = both_ways(fields, [live, "new", "", "N"], *[[deleted, "older", "kept", "Y"]] * 2)
    assert found.pop(column, "") == live
    assert found == {"plan": "new", "dnc": "Y"}


def test_a_deleted_record_adds_nothing_to_a_list():
    spec = (
        'is_deleted = { type = "flag" }\nmail = { type = "email", several = true, separator = ";" }'
    )
    live = {"is_deleted": "N", "mail": "new@example.org"}
    deleted = {"is_deleted": "Y", "mail": "old@example.org;older@example.org"}
    assert golden(spec, deleted, live)["mail"] == "new@example.org"
    assert golden(spec, deleted)["mail"] == "old@example.org; older@example.org"


def test_a_closed_record_still_tells_of_a_death():
    fields = {"is_active": "flag", "deceased": "flag", "date_of_death": "date"}
    found = both_ways(fields, ["Y", "N", ""], ["N", "", "2021-05-06"])
    assert found == {"is_active": "Y", "deceased": "Y", "date_of_death": "2021-05-06"}


def test_a_deleted_photo_deletes_no_record():
    fields = {"photo_deleted": "flag", "plan": "text"}
    assert both_ways(fields, ["N", "a"], ["Y", "b"], ["Y", "b"])["plan"] == "b"


@pytest.mark.parametrize(
    ("column", "bad", "good"),
    [("IsEmailBounced", "true", "false"), ("hard_bounce", "1", ""), ("email_valid", "N", "Y")],
)
def test_a_bounce_stays_with_its_email(column, bad, good):
    old = ["old@example.org", bad]
    found = both_ways({"email": "email", column: "flag"}, old, old, ["new@example.org", good])
    assert (found["email"], found.get(column, "")) == ("new@example.org", good)


@pytest.mark.parametrize(
    ("column", "before", "after"),
    [("deceased", "No", "Yes"), ("is_alive", "Y", "N"), ("dead", "", "true")],
)
def test_a_death_date_sets_the_flag(column, before, after):
    fields = {column: "flag", "date_of_death": "date"}
    assert both_ways(fields, [before, "2021-05-06"])[column] == after
    assert both_ways(fields, [before, "1970-01-01"]).get(column, "") == before


def test_a_known_birthday_beats_an_estimated_one():
    found = both_ways({"dob": "date"}, ["1971-01-01"], ["1971-01-01"], ["1971-08-19"])
    assert found == {"dob": "1971-08-19"}


def test_an_address_is_listed_once_however_its_country_is_spelt():
    text = 'at = { type = "address", several = true, separator = "|" }'
    countries = ["US", "USA", "United States", ""]
    records = [{"at": f"1 Main St, Troy, NY 12180, {each}"} for each in countries]
    listed = golden(text, *records, {"at": "2 Main St, Troy, NY 12180"})["at"]
    assert [each[:9] for each in listed.split("; ")] == ["1 Main St", "2 Main St"]
