"""Specs as objects, the other functions on frames, and how results show in a notebook."""

import html
import re
import tomllib
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import stream_dq
from stream_dq import DataWarning, InputError, RecordError, Resolver, SpecError
from stream_dq.reports.evaluate import evaluate_files
from stream_dq.reports.investigate.investigation import investigate_file
from stream_dq.reports.investigate.request import Request
from tests.api.people import PEOPLE, SPEC, each_kind, groups, rows
from tests.release.test_manual import blocks
from tests.services import program

pytestmark = pytest.mark.filterwarnings("ignore::stream_dq.DataWarning")


def test_a_learned_spec_is_that_of_dedupe_and_opens_the_same_state_once_saved(
    customers, learned, tmp_path
):
    spec = stream_dq.learn_spec(customers)
    assert spec.text == learned.spec.text and "# in bits: 0 is an even chance" in spec.text
    with Resolver(spec, tmp_path / "state.db") as resolver:
        assert resolver.upsert_many(customers) == []
    spec.save(tmp_path / "specs/dq.toml")
    with Resolver(tmp_path / "specs/dq.toml", tmp_path / "state.db") as resolver:
        found = sorted(sorted(r.id for r in each.records) for each in resolver.clusters())
    assert found == groups(learned.clusters)


def test_training_gives_a_new_spec_and_saving_it_spares_the_old(
    customers, learned, truth, tmp_path
):
    learned.spec.save(tmp_path / "old.toml")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    trained = stream_dq.train_spec(customers[:300], tmp_path / "old.toml", truth=truth)
    trained.save(tmp_path / "new.toml")
    assert len(list(tmp_path.iterdir())) == 4 and "# in bits: 0 is an even chance" in trained.text
    assert all(path.read_bytes() == content for path, content in before.items())
    result = stream_dq.dedupe(customers, tmp_path / "new.toml")
    assert stream_dq.evaluate(result, truth).pairwise.f1 > 0.9
    assert rows(result.pairs) != rows(learned.pairs)
    next(path for path in before if path.suffix == ".json").write_text("{}")
    with pytest.raises(InputError, match="differs from this spec's file"):
        learned.spec.save(tmp_path / "again.toml")


def test_a_dict_can_be_trained(customers):
    fields = {"email": {"type": "email"}, "phone": {"type": "phone"}, "dob": {"type": "date"}}
    trained = stream_dq.train_spec(customers, {"fields": fields})
    assert tomllib.loads(trained.text)["match"]["trained"].endswith(".trained.json")
    assert len(stream_dq.dedupe(customers, trained).golden) < 300


def test_settings_change_a_copy(customers, learned):
    strict = learned.spec.with_settings({"match": {"match_cutoff": 25}})
    assert len(stream_dq.dedupe(customers, strict).golden) > len(learned.golden)
    assert strict.quality is None and "match_cutoff = 25" not in learned.spec.text
    with pytest.raises(SpecError, match='Did you mean "match_cutoff"'):
        strict.with_settings({"match": {"match_cutof": 1}})


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({}, "fields"),
        ({**SPEC, "name": object()}, "TOML"),
        ({**SPEC, 1: 2}, "TOML"),
        (3, "not a int"),
    ],
)
def test_a_bad_spec_is_refused(spec, message):
    with pytest.raises(SpecError, match=message):
        Resolver(spec)


@each_kind
def test_linking(make):
    people = make(PEOPLE)
    result = stream_dq.link(
        people[2:], make({"id": [70, 80], **{k: v[:2] for k, v in PEOPLE.items()}}), SPEC
    )
    first = 2 if make is pd.DataFrame else 0
    pairs = sorted((row["data_id"], row["reference_id"]) for row in rows(result.matches))
    assert pairs == [(first, 70), (first + 2, 80)]
    assert rows(result.data_residuals) == [{"source": "records", "id": first + 1}]
    assert tomllib.loads(result.spec.text)["reference"] == {"source": "reference"}


def test_linking_without_a_spec_and_again_with_the_one_it_learned(customers, truth):
    is_later = truth["entity"].duplicated()
    orders, master = (
        customers[is_later].rename(columns={"last_name": "surname"}),
        customers[~is_later],
    )
    result = stream_dq.link(orders, master)
    entity = dict(zip(truth["id"], truth["entity"], strict=True))
    right = sum(
        entity[row["data_id"]] == entity[row["reference_id"]] for row in rows(result.matches)
    )
    assert right > 0.85 * len(orders) and right > 0.95 * len(result.matches)
    single = stream_dq.link(orders, master, result.spec, mode="one_to_one")
    assert single.matches["reference_id"].is_unique and len(single.data_duplicates) > 0
    with pytest.raises(InputError, match='has a "source" column'):
        stream_dq.link(orders, master.assign(source="crm"))
    with pytest.raises(InputError, match='Did you mean "ties"'):
        stream_dq.link(orders, master, mode="tie")


def test_the_spec_of_one_source_can_link():
    people = pd.DataFrame({"no": [5, 6, 7, 8, 9], **PEOPLE})
    result = stream_dq.link(
        people[2:], people[:2], {**SPEC, "sources": {"crm": {"id_field": "no"}}}
    )
    found = [
        (row["data_source"], row["data_id"], row["reference_id"]) for row in rows(result.matches)
    ]
    assert sorted(found) == [("crm", 7, 5), ("crm", 9, 6)]
    with pytest.raises(InputError, match="which of its sources"):
        stream_dq.link(people, people, {**SPEC, "sources": {"a": {}, "b": {}}})


def test_row_numbers_never_pass_for_the_ids_of_the_truth():
    frame = pd.DataFrame({"no": [4, 3, 2, 1, 0], **PEOPLE})
    result, truth = stream_dq.dedupe(frame, SPEC, id="no"), frame.assign(entity=list("abacb"))
    with pytest.raises(InputError, match='truth has no "id" column'):
        stream_dq.evaluate(result, truth)
    assert stream_dq.evaluate(result, truth.set_index("no").rename_axis("id")).pairwise.f1 == 1


def test_a_resolver_takes_a_frames_row_but_no_missing_id():
    row = pd.DataFrame(PEOPLE).iloc[3]
    with Resolver(SPEC) as resolver:
        assert resolver.upsert("crm", "1", row).values == {"name": "Wen Castell"}
        rejects = resolver.upsert_many(("crm", id, row) for id in (pd.NA, np.nan, None))
        assert len(rejects) == 3 and resolver.status().records == 1


@each_kind
def test_a_frame_is_not_one_record(make):
    with Resolver(SPEC) as resolver, pytest.raises(RecordError, match="For a row of a frame"):
        resolver.search(make({"name": ["Ada Okonski"]}))


def test_a_report_in_a_notebook_keeps_to_its_frame(customers):
    shown = stream_dq.investigate(customers[:50].assign(note="<b id=bold>"))._repr_html_()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        page.route("**/*", lambda route: route.fulfill(body=shown, content_type="text/html"))
        page.goto("http://127.0.0.1/notebook")
        report = page.frame_locator("iframe")
        report.get_by_role("link", name="note").click()
        expect(report.get_by_role("heading", name="note").first).to_be_in_viewport()
        assert report.locator("#bold").count() == 0
        assert page.evaluate("getComputedStyle(document.body).maxWidth") == "none"


def test_standardizing_keeps_the_rows_and_their_index():
    made = stream_dq.standardize_records(pd.DataFrame(PEOPLE, [5, 5, 3, 2, 1]), SPEC, parts=True)
    assert list(made.index) == [5, 5, 3, 2, 1] and list(made["name"]) == PEOPLE["name"]
    assert made.loc[1, "name_std"] == "Ada Okonski" and "name.given" in made
    assert "email_std" in stream_dq.standardize_records(
        pd.DataFrame({"email": ["A@Example.org"] * 9})
    )


def test_standardizing_tells_when_a_sources_column_names_are_not_used():
    spec = {
        "fields": {"name": {"type": "name"}, "tel": {"type": "phone"}},
        "sources": {"crm": {"columns": {"tel": "mobile"}}, "shop": {}},
    }
    crm = pd.DataFrame({"name": ["Ada Okonski"], "mobile": ["2025550143"]})
    with pytest.warns(DataWarning) as warned:
        stream_dq.standardize_records(crm, spec)
    source, column = (str(each.message) for each in warned)
    assert 'as in {"crm": frame}' in source and column == 'records has no column "tel"'
    with pytest.raises(InputError, match="Name the file for one of these: crm, shop"):
        stream_dq.standardize_records(crm[["mobile"]], spec)
    assert stream_dq.standardize_records({"crm": crm}, spec).loc[0, "tel_match"] == "+12025550143"


def test_investigating_and_evaluating_equal_the_commands(workload, learned, truth, tmp_path):
    frame = pd.read_csv(workload / "records.csv", dtype=str)
    report = stream_dq.investigate(frame, masks="zip=CCX", top=3)
    expected = investigate_file(workload / "records.csv", Request(masks=["zip=CCX"], top=3))
    assert (report.columns, report.characters) == (expected.columns, expected.characters)
    learned.clusters.to_csv(tmp_path / "clusters.csv", index=False)
    assert stream_dq.evaluate(learned.clusters, truth) == evaluate_files(
        tmp_path, workload / "truth.csv"
    )
    with pytest.warns(DataWarning, match="truth gives no entity for 300"):
        score = stream_dq.evaluate(learned, truth[:100])
    assert f"<td>{score.pairwise.f1:.4f}</td>" in score._repr_html_()


def test_users_text_stays_text_in_a_notebook(customers):
    markup = '"><img src=x>'
    frame = customers[:100].assign(**{markup: markup})
    result = stream_dq.dedupe(frame)
    for shown in (result, result.spec):
        assert "<img" not in shown._repr_html_() and "&lt;img" in shown._repr_html_()
    framed = stream_dq.investigate({markup: frame})._repr_html_()
    assert framed.count("<") == 2 and framed.startswith("<iframe sandbox ")
    page = html.unescape(re.search(r'srcdoc="([^"]*)"', framed)[1])
    assert "<img" not in page and "&lt;img" in page and "</html>" in page


@each_kind
def test_a_resolver_takes_frames(make):
    with Resolver(SPEC) as resolver:
        frame = make({"no": [1, 2, 3, None, 5], **PEOPLE})
        (reject,) = resolver.upsert_many({"crm": frame}, id="no")
        assert (reject.origin, reject.offset, reject.reason) == ("crm", 3, "the id is empty")
        assert [each.id for each in resolver.cluster_of("crm", "1").records] == ["1", "3"]
        assert resolver.get("crm", "1").fields["phone"] == "9375550141"
        with pytest.raises(InputError, match="row numbers would not name the same records"):
            resolver.upsert_many(make(PEOPLE))
        with pytest.raises(InputError, match="none of the spec's columns"):
            resolver.upsert_many(
                {"a": make({"id": [1], "name": ["Al"]}), "b": make({"id": [1], "x": [1]})}
            )
        assert resolver.status().records == 4


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (60620.0, "60620"),
        (np.float64(3125550143), "3125550143"),
        (2.5, "2.5"),
        (Decimal("1E+3"), "1000"),
        (pd.Timestamp("1980-02-03"), "1980-02-03"),
        (np.datetime64("1980-02-03T04:05"), "1980-02-03T04:05:00"),
    ],
)
def test_a_value_is_the_same_text_in_a_record_and_in_a_frame(value, text):
    record = {"name": "Ada Okonski", "code": value}
    spec = {"fields": {"name": {"type": "name"}, "code": {"type": "text"}}}
    with Resolver(spec) as resolver:
        resolver.upsert("crm", "1", record)
        resolver.upsert_many({"crm": pd.DataFrame([record | {"id": "2"}])})
        assert [resolver.get("crm", id).fields["code"] for id in "12"] == [text, text]


def test_a_resolver_takes_missing_and_nested_values():
    fields = {"name": {"type": "name", "columns": ["who.name"]}, "dob": {"type": "date"}}
    with Resolver({"fields": fields}) as resolver:
        record = {"who": {"name": "Ada Okonski", "age": pd.NA}, "dob": pd.NaT, "note": pd.NA}
        resolver.upsert("crm", "1", record | {"tags": np.array([1, 2]), "vip": np.bool_(True)})
        stored = {name: text for name, text in resolver.get("crm", "1").fields.items() if text}
        assert stored == {"who.name": "Ada Okonski", "tags.0": "1", "tags.1": "2", "vip": "true"}
        resolver.upsert("crm", "2", {"who": {"name": "Wen Castell"}, "dob": "1980-07-30"})
        (found,) = resolver.search(
            {"who": {"name": "Wen Castell"}, "dob": "1980-07-30", "x": pd.NA}
        )
        assert found.id == "2"
        record["who"]["self"] = record
        with pytest.raises(RecordError, match="nested more than"):
            resolver.upsert("crm", "3", record)


def test_the_notebook_page(workload, tmp_path, monkeypatch):
    (tmp_path / "stream-dq-demo").symlink_to(workload)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks("docs/how-to/notebooks.md", "python")), names)
    assert names["customers"]["cluster_id"].notna().all() and names["score"].pairwise.f1 > 0.9
    assert len(names["linked"].matches) > 10 and (tmp_path / "customers.toml").exists()
