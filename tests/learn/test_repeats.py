"""Rows that were exported twice are joined, and teach nothing."""

import random

import pytest

from benchmarks.variations import Row, as_changes, orders
from stream_dq import Resolver
from stream_dq.engine.engine import Engine
from stream_dq.errors import InputError
from stream_dq.learn.infer import infer_spec, train_spec
from stream_dq.learn.repeats import find_repeats
from stream_dq.learn.reservoir import draw_sample
from stream_dq.records import Change
from stream_dq.reports.evaluate import evaluate
from stream_dq.spec.loading import load_spec
from stream_dq.spec.matching import WantedReference
from tests.learn.catalogues import mistype, word
from tests.match.rig import resolve

SPEC = """
[fields]
name = { type = "name" }
email = { type = "email" }
note = { type = "text" }

[sources]
crm = { duplicate_free = "except_repeats" }
shop = {}

[match]
identifying = ["name", "email"]
"""
ADA = {"name": "Ada Quill", "email": "ada.quill@example.org"}


@pytest.fixture(scope="module")
def clinics():
    """Two lists of bare names, each without duplicates."""
    chance, rows = random.Random(1), []
    for number in range(300):
        name = f"{word(chance)} {word(chance)} {chance.choice(['Clinic', 'Infirmary'])}"
        rows.append(Row("left", "left", f"l{number}", str(number), {"title": name}))
        spoiled = {"title": mistype(name, chance)}
        rows.append(Row("right", "right", f"r{number}", str(number), spoiled))
    return rows


def settings_in(path):
    return {name: each.duplicate_free for name, each in load_spec(path).sources.items()}


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["a:Ada,1", "a:Ada,1", "a:Ada,1", "a:Bo,2"], [1, 2]),
        (["a:Ada,1", "b:Ada,1"], []),
        (["a:Ada,", "a:Ada,"], []),
        (["a:Ada,Ada", "a:Ada,Ada"], []),
        (["a:Ada,1", "a:Ada,1", "a:Bo,1"], []),
        (["a:Ada,"] * 4, [1, 2, 3]),
    ],
    ids=["repeats", "two sources", "one value", "a copied column", "a value of others", "too many"],
)
def test_which_rows_are_repeats(rows, expected):
    rows = rows + [f"a:Other {number}," for number in range(100)]
    records = [
        Change(row[0], str(at), dict(zip("xy", row[2:].split(","), strict=True)))
        for at, row in enumerate(rows)
    ]
    assert list(find_repeats(records).nonzero()[0]) == expected


def test_their_orders_codes_do_not_take_over_from_a_title(clinics, tmp_path):
    rows, path = orders(clinics), tmp_path / "dq.toml"
    learned = infer_spec(as_changes(rows), path)
    assert [each.name for each in learned.compared] == ["title"]
    assert settings_in(path) == {"left": "except_repeats", "right": "except_repeats"}

    truth = {row.id: row.entity for row in rows}
    for _ in range(2):
        assert evaluate(resolve(path, as_changes(rows)), truth).pairwise.f1 == 1
        train_spec(as_changes(rows), path)


def test_a_code_that_two_strangers_share_by_accident_is_still_no_evidence(tmp_path):
    chance = random.Random(2)
    answers = [{f"q{n}": str(chance.randrange(9)) for n in range(8)} for _ in range(1500)]
    rows = orders([Row("s", "s", f"r{n}", str(n), each) for n, each in enumerate(answers)])
    rows[1].fields["voucher"] = rows[0].fields["voucher"]
    learned = infer_spec(as_changes(rows), tmp_path / "dq.toml")
    assert [each.use for each in learned.fields if each.name == "voucher"] == ["not compared"]


def test_the_user_may_say_that_even_equal_rows_are_two(clinics, tmp_path):
    infer_spec(as_changes(orders(clinics)), tmp_path / "dq.toml", duplicate_free={"left": True})
    assert settings_in(tmp_path / "dq.toml") == {"left": True, "right": "except_repeats"}


def test_equal_records_stay_together_when_a_decision_names_one(tmp_path):
    (tmp_path / "dq.toml").write_text(SPEC)
    with Resolver(tmp_path / "dq.toml") as resolver:
        resolver.upsert("crm", "1", ADA)
        resolver.upsert("crm", "2", ADA | {"note": "sent again"})
        assert resolver.upsert("crm", "3", ADA | {"name": "Ada M Quill"}).size == 1
        resolver.upsert("shop", "9", {"name": "Bo Reed", "email": "bo@example.org"})

        resolver.decide("merge", [("crm", "1"), ("shop", "9")], who="ann")

        found = sorted(sorted(r.id for r in each.records) for each in resolver.clusters())
        assert found == [["1", "2", "9"], ["3"]]


def test_repeats_that_decisions_name_raise_no_warning_of_duplicates(clinics, tmp_path):
    records = [*as_changes(clinics)]
    copied = [each for each in records if each.source == "left"][:40]
    records += [Change("left", f"again{each.id}", each.fields) for each in copied]
    infer_spec(records, tmp_path / "dq.toml")
    assert settings_in(tmp_path / "dq.toml")["left"] == "except_repeats"
    with Resolver(tmp_path / "dq.toml") as resolver:
        for each in records:
            resolver.upsert(each.source, each.id, each.fields)
        for each in copied:
            resolver.decide("merge", [("left", each.id), ("right", f"r{each.id[1:]}")], who="ann")
        assert resolver.status().fit.warnings == []


def test_equal_rows_that_the_user_calls_two_are_no_news_to_status(clinics, tmp_path):
    records, path = [*as_changes(clinics)], tmp_path / "dq.toml"
    copied = [each for each in records if each.source == "left"][:40]
    records += [Change("left", f"again{each.id}", each.fields) for each in copied]
    infer_spec(records, path, duplicate_free=True)
    for _ in range(2):
        with Engine.open(load_spec(path), None) as engine:
            engine.apply(records)
            assert engine.checked_status().fit.warnings == []
        train_spec(records, path)


def test_explain_blames_the_source_only_for_records_that_differ(tmp_path):
    (tmp_path / "dq.toml").write_text(SPEC)
    rows = [ADA, ADA | {"name": "Ada M Quill"}, {"note": "blank"}, {"note": "blank"}]
    with Resolver(tmp_path / "dq.toml") as resolver:
        for id, fields in enumerate(rows):
            resolver.upsert("crm", str(id), fields)
        differing = resolver.explain(("crm", "0"), ("crm", "1"))
        assert differing.summary.endswith("Only its equal records are joined, and these differ.")
        assert resolver.explain(("crm", "2"), ("crm", "3")).reason == "no_shared_key"


@pytest.mark.parametrize("stated", ["except_repeats", {"left": "except_repeats"}])
def test_the_specs_word_is_not_taken_for_true_in_an_argument(clinics, tmp_path, stated):
    with pytest.raises(InputError, match='Only a spec can say "except_repeats"'):
        infer_spec(as_changes(clinics), tmp_path / "dq.toml", duplicate_free=stated)


def test_a_spec_with_a_reference_does_not_promise_to_join_repeats(clinics, tmp_path):
    records, path = as_changes(orders(clinics)), tmp_path / "dq.toml"
    reference = WantedReference("right", "best")
    infer_spec(records, path, duplicate_free={"right": True}, reference=reference)
    assert settings_in(path) == {"left": True, "right": True}


def test_repeats_do_not_make_a_sample_seem_a_larger_share_of_the_ids(tmp_path, monkeypatch):
    chance = random.Random(3)
    records = [Change("firms", f"F{n:05}", {"name": f"{word(chance)} Ltd"}) for n in range(100)]
    for number in range(200):
        # A sample of a half has the firms of 18% of them, where 15% is enough.
        firm = f"F{number if number < 36 else 1000 + number:05}"
        row = {"name": f"{word(chance)} {word(chance)}", "firm_id": firm}
        records += [Change("staff", f"S{number}-{copy}", row) for copy in range(3)]
    half = draw_sample(records)._replace(total=2 * len(records))
    monkeypatch.setattr("stream_dq.learn.infer.draw_sample", lambda _: half)
    infer_spec(records, tmp_path / "dq.toml")
    assert load_spec(tmp_path / "dq.toml").sources["staff"].relations == {"firm_id": "firms"}
