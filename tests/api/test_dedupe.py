"""`dedupe` on frames gives what the command gives on files, in the caller's own terms."""

import json
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import stream_dq
from stream_dq import DataWarning, InputError, dedupe
from stream_dq.runs.dedupe import dedupe as dedupe_files
from tests.api.people import PEOPLE, SPEC, each_kind, groups, rows

pytestmark = pytest.mark.filterwarnings("ignore::stream_dq.DataWarning")


def on_file(path, spec=None):
    out = path.parent / "out"
    if spec:
        spec.save(path.parent / "dq.toml")
    dedupe_files([path], out, spec and path.parent / "dq.toml")
    return {
        name: pd.read_csv(out / f"{name}.csv", dtype={"zip": str, "phone": str})
        for name in ("clusters", "golden", "pairs", "clerical")
    }


def test_learning_on_a_frame_equals_learning_on_its_csv(customers, learned, truth, tmp_path):
    assert customers["zip"].dtype == float and customers["zip"].isna().any()
    customers.to_csv(tmp_path / "records.csv", index=False)
    files = on_file(tmp_path / "records.csv")
    assert groups(learned.clusters) == groups(files["clusters"])
    for name, frame in [("golden", learned.golden), ("pairs", learned.pairs)]:
        assert rows(frame) == rows(files[name])
    assert rows(learned.review) == rows(files["clerical"])
    assert stream_dq.evaluate(learned, truth).pairwise.f1 > 0.9
    assert learned.quality.doubts == ()


@pytest.mark.parametrize("convert", [lambda f: f, pl.from_pandas, pa.Table.from_pandas])
def test_typed_columns_equal_the_csv(customers, learned, convert, tmp_path):
    typed = customers.assign(
        zip=customers["zip"].astype("Int64"),
        state=customers["state"].astype("category"),
        dob=pd.to_datetime(customers["dob"], format="mixed"),
        updated_at=pd.to_datetime(customers["updated_at"]) + pd.Timedelta(minutes=90),
    )
    typed.to_csv(tmp_path / "records.csv", index=False)
    files, result = (
        on_file(tmp_path / "records.csv", learned.spec),
        dedupe(convert(typed), learned.spec),
    )
    assert type(result.golden) is type(convert(typed))
    assert groups(result.clusters) == groups(files["clusters"])
    assert rows(result.pairs) == rows(files["pairs"])
    assert rows(result.golden) == rows(files["golden"])


def test_a_large_frame_is_resolved_in_parts(customers, learned, monkeypatch):
    monkeypatch.setattr("stream_dq.runs.feeding.LARGE_BYTES", 10_000)
    monkeypatch.setattr("stream_dq.runs.dedupe.resolve", None)
    assert groups(dedupe(customers, learned.spec).clusters) == groups(learned.clusters)


@each_kind
def test_results_are_typed_and_follow_the_rows(make):
    result = dedupe(make({"id": [50, 40, 30, 20, 10], **PEOPLE}), SPEC)
    for frame in (result.clusters, result.golden, result.pairs, result.review, result.rejects):
        assert type(frame) is type(make(PEOPLE))
    found = rows(result.clusters)
    assert [row["id"] for row in found] == [50, 40, 30, 20, 10]
    assert groups(result.clusters) == [[10, 40], [20], [30, 50]]
    assert (found[3]["cluster_size"], found[3]["is_master"], found[3]["best_weight"]) == (
        1,
        True,
        None,
    )
    assert {"name": "Wen Castell", "phone": None}.items() <= rows(result.golden)[
        [row["cluster_id"] for row in rows(result.golden)].index(found[3]["cluster_id"])
    ].items()
    assert sorted((p["left_id"], p["right_id"]) for p in rows(result.pairs)) == [(10, 40), (30, 50)]
    assert result.quality is None


@each_kind
def test_rows_without_ids_are_named_by_their_place(make):
    assert groups(dedupe(make(PEOPLE), SPEC).clusters) == [[0, 2], [1, 4], [3]]


@pytest.mark.parametrize("name", [None, "id", "customer"])
@pytest.mark.parametrize("labels", [[9, 7, 5, 3, 1], ["007", "=b", "'c", "d,", "é"]])
def test_an_index_names_the_records_and_lines_the_result_up(labels, name):
    frame = pd.DataFrame(PEOPLE, pd.Index(labels, name=name))
    result = dedupe(frame, SPEC)
    assert list(result.clusters["id"]) == labels and result.warnings == []
    assigned = list(frame.assign(cluster=result.clusters["cluster_id"])["cluster"])
    assert assigned[0] == assigned[2] != assigned[1] == assigned[4] != assigned[3]


def test_an_index_that_cannot_name_records_needs_an_id_column():
    frame = pd.DataFrame(PEOPLE, [0, 1, 2, 0, 1])
    with pytest.raises(InputError, match=r"repeats labels.*reset_index"):
        dedupe(frame, SPEC)
    with pytest.raises(InputError, match="several levels"):
        dedupe(frame.set_index(["name", "dob"]), SPEC)
    keyed = frame.assign(key=[1.0, 2, 3, 4, 5]).set_index(["name", "dob"])
    assert groups(dedupe(keyed, SPEC, id="key").clusters) == [[1, 3], [2, 5], [4]]
    with pytest.raises(InputError, match='Did you mean "key"'):
        dedupe(keyed.reset_index(), SPEC, id="keys")


def test_several_frames_are_sources_with_their_own_ids():
    crm, shop = (
        pd.DataFrame(PEOPLE)[:2].assign(no=[1, 2]),
        pd.DataFrame(PEOPLE)[2:].assign(key=["1", "b", "c"]),
    )
    result = dedupe({"crm": crm, "shop": shop}, SPEC, id=["no", "key"])
    assert groups(result.clusters) == [["1", "1"], ["2", "c"], ["b"]]
    assert list(result.clusters["source"]) == ["crm"] * 2 + ["shop"] * 3
    assert list(result.clusters.index) == [0, 1, 2, 3, 4]
    twice = dedupe({"crm": pd.DataFrame(PEOPLE)}, SPEC, duplicate_free=True)
    assert len(twice.golden) == 5


def test_a_dict_names_each_sources_id_though_both_have_both_columns():
    people = pd.DataFrame(PEOPLE).assign(no=list("abcde"), key=list("vwxyz"))
    frames, ids = {"crm": people[:2], "crm.eu": people[2:]}, {"crm": "no", "crm.eu": "key"}
    assert list(dedupe(frames, SPEC, id=ids).clusters["id"]) == list("abxyz")
    sources = dedupe(frames, id=ids).spec._spec.sources
    assert {name: each.id_field for name, each in sources.items()} == ids
    with pytest.raises(InputError, match='Did you mean "crm:no"'):
        dedupe(frames, SPEC, id={"crn": "no"})
    with pytest.raises(stream_dq.SpecError, match="several frames as one dict"):
        dedupe(*frames.values())


NESTED = [
    {
        "id": "a",
        "who": {"name": "William Harlan", "born": "1961-02-14"},
        "phones": ["937-555-0141", "212-555-0101"],
    },
    {"id": "b", "who": {"name": "Bill Harlan", "born": None}, "phones": ["212-555-0101"]},
    {"id": "c", "who": None, "phones": None},
    {"id": "d", "who": {"name": "Ada Okonski", "born": "1980-07-30"}, "phones": []},
]


@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        pl.DataFrame,
        pa.Table.from_pylist,
        lambda r: pa.Table.from_pylist(r).to_pandas(),
    ],
    ids=["pandas", "polars", "arrow", "numpy arrays"],
)
def test_lists_and_structs_equal_json_lines(make, tmp_path):
    fields = {
        "name": {"type": "name", "columns": ["who.name"]},
        "dob": {"type": "date", "columns": ["who.born"]},
        "phone": {"type": "phone", "columns": ["phones.*"], "several": True},
    }
    result = dedupe(make(NESTED), {"fields": fields})
    (tmp_path / "records.jsonl").write_text("\n".join(map(json.dumps, NESTED)))
    files = on_file(tmp_path / "records.jsonl", result.spec)
    assert groups(result.clusters) == groups(files["clusters"]) == [["a", "b"], ["c"], ["d"]]
    assert rows(result.golden) == rows(files["golden"])


def test_the_id_may_lie_within_a_struct():
    frame = pl.DataFrame({"key": [{"no": each} for each in "abcde"], **PEOPLE})
    assert groups(dedupe(frame, SPEC, id="key.no").clusters) == [["a", "c"], ["b", "e"], ["d"]]


def test_values_of_every_type_become_text():
    values = [np.float32(0.1), np.int64(7), np.bool_(True), date(2020, 1, 2), "=1+1", "a\r\nb"]
    values += [np.datetime64("2020-01-02T03:04:05"), pd.NA, pd.NaT, np.datetime64("NaT"), np.nan]
    frame = pd.DataFrame({"x": pd.Series(values, dtype=object), "y": np.float32(0.1)})
    made = rows(stream_dq.standardize_records(frame, {"fields": {"x": {"type": "text"}}}))
    wanted = ["0.1", "7", "true", "2020-01-02", "=1+1", "a\r\nb", "2020-01-02T03:04:05"]
    assert [row["x"] for row in made] == [*wanted, None, None, None, None]
    assert {row["y"] for row in made} == {"0.1"}


def test_column_names_that_are_not_text():
    frame = pd.DataFrame(PEOPLE).set_axis([0, ("home", "phone"), 2.5], axis=1)
    columns = {"name": "0", "phone": "home.phone", "dob": "2.5"}
    spec = {"fields": {n: each | {"columns": [columns[n]]} for n, each in SPEC["fields"].items()}}
    assert groups(dedupe(frame, spec).clusters) == [[0, 2], [1, 4], [3]]


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame([["a", "b"]], columns=["1", "1"]),
        pd.DataFrame([["a", "b"]], columns=[1, "1"]),
        pa.table([["a"], ["b"]], names=["1", "1"]),
    ],
)
def test_columns_of_one_name_are_refused(frame):
    with pytest.raises(InputError, match='columns 1 and 2 are both named "1"'):
        dedupe(frame, SPEC)


@each_kind
def test_an_empty_frame(make):
    empty = make(PEOPLE)[:0]
    result = dedupe(empty, SPEC)
    assert len(result.clusters) == len(result.golden) == len(result.pairs) == 0
    assert result.golden.shape[1] == 7  # With the id, size, invalid columns and kind.
    with pytest.raises(InputError, match="no records"):
        dedupe(empty)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("people.csv", "is a str"),
        (PEOPLE, '"name" is a list'),
        ({}, "empty"),
        ({1: pd.DataFrame(PEOPLE)}, "source's name"),
        (pa.table({"dob": pa.array([2**40], pa.timestamp("s"))}), '"dob" holds a value'),
        (pd.DataFrame({"id": [[1]], "name": ["Al"]}), '"id" holds lists'),
        (pl.LazyFrame(PEOPLE), "Collect it"),
        (pd.DataFrame({"x": ["a"]}), "none of the spec's columns"),
    ],
)
def test_what_is_no_frame_of_the_spec_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        dedupe(data, SPEC)


def test_bad_rows_are_rejected_with_a_warning_at_the_callers_line():
    frame = pd.DataFrame({"id": [1, None, 3, 4, 5], **PEOPLE}, list("abcde")).astype(object)
    frame.loc["c", "name"], frame.loc["d", "name"] = "x" * 200_001, "\ud800"
    with pytest.warns(DataWarning, match="3 records were rejected") as caught:
        result = dedupe(frame, SPEC)
    assert caught[0].filename == __file__ and result.warnings == [str(caught[0].message)]
    reasons = {row["row"]: row["reason"] for row in rows(result.rejects)}
    assert reasons.keys() == {1, 2, 3} and reasons[1] == "the id is empty"
    assert dict(result.clusters["id"]) == {"a": 1, "e": 5}


def test_a_doubtful_result_earns_the_commands_warning(customers):
    with pytest.warns(DataWarning, match="may be poor"):
        result = dedupe(customers[["id", "first_name", "state"]])
    assert "Warning:" in result._repr_html_()


def test_long_numbers_that_became_floats_earn_a_warning():
    frame = pd.DataFrame({**PEOPLE, "card": [4111111111111111111, None, 1, 2, 3]})
    with pytest.warns(DataWarning, match='"card" holds long numbers as floats'):
        dedupe(frame, SPEC)


def test_a_flood_of_warnings_is_cut_short():
    with pytest.warns(DataWarning) as caught:
        result = dedupe(pd.DataFrame({"id": 1, **{k: v * 10 for k, v in PEOPLE.items()}}), SPEC)
    assert (len(caught), len(result.warnings), len(result.clusters)) == (21, 49, 1)


def test_each_person_of_a_joint_name_stands_at_their_row():
    spec = {"fields": {"name": {"type": "name", "split": True}}}
    result = dedupe(pd.DataFrame({"name": ["John and Mary Harlan", "Wen Castell"]}, [7, 8]), spec)
    assert list(result.clusters["id"].items()) == [(7, "7"), (7, "7#2"), (8, "8")]


def test_nothing_needs_a_frame_library_and_importing_loads_little():
    program = """
import sys, stream_dq, stream_dq.cli.main
assert not {"numpy", "narwhals"} & set(sys.modules)
import stream_dq.learn.infer, stream_dq.standardize
for name in stream_dq.__all__:
    assert getattr(stream_dq, name).__name__ == name
assert not {"pandas", "polars", "pyarrow"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
