"""Input means the same whichever way it comes in."""

import pandas as pd
import pytest

import stream_dq
from stream_dq import InputError, RecordError, Ref, Resolver
from tests.api.people import PEOPLE, SPEC, groups

pytestmark = pytest.mark.filterwarnings("ignore::stream_dq.DataWarning")

ADA, BO = {"name": "Ada Quill"}, {"name": "Bo Venn"}


@pytest.fixture
def resolver():
    with Resolver(SPEC) as opened:
        yield opened


def stored_ids(resolver):
    return sorted(record.id for cluster in resolver.clusters() for record in cluster.records)


@pytest.mark.parametrize("remove", [Resolver.delete, Resolver.forget])
def test_blanks_around_an_id_are_no_part_of_it(resolver, remove):
    resolver.upsert_many(pd.DataFrame([{"id": "8 ", **ADA}]))
    assert resolver.upsert("records", "8 ", BO).size == 1
    assert resolver.upsert_many([("records", "\t8", BO), ("records", " 9", ADA)]) == []
    assert stored_ids(resolver) == ["8", "9"]
    assert resolver.get("records", " 8").fields["name"] == "Bo Venn"
    pair = [("records", "8 "), Ref("records", "9 ")]
    resolver.decide("keep_apart", pair, who="steward")
    assert not resolver.explain(*pair).together
    remove(resolver, "records", "8 ")
    assert stored_ids(resolver) == ["9"]
    with pytest.raises(RecordError, match="no id"):
        resolver.upsert("records", " ", ADA)


@pytest.mark.parametrize("sources", [{}, {"crm": {"id_field": "no"}}])
def test_the_spec_of_a_duplicate_free_result_gives_that_result_again(sources):
    data = {
        "crm": pd.DataFrame({**PEOPLE, "no": list("abcde")}),
        "web": pd.DataFrame({**PEOPLE, "no": list("vwxyz")}),
    }
    result = stream_dq.dedupe(data, {**SPEC, "sources": sources}, duplicate_free=True)
    assert max(map(len, groups(result.clusters))) == 2
    assert groups(stream_dq.dedupe(data, result.spec).clusters) == groups(result.clusters)
    assert ("v" in set(result.clusters["id"])) == bool(sources)


@pytest.mark.parametrize(
    "records",
    [[ADA], [{"id": "1", "name": "Ada", "dob": ""}], [("1", ADA)], ("crm", "1", ADA), [None], 7],
)
def test_records_of_another_shape_are_shown_the_right_one(resolver, records):
    with pytest.raises(InputError, match=r"give records as \(source, id, fields\)"):
        resolver.upsert_many(records)


def test_an_id_that_became_a_float_names_the_same_record_as_in_a_frame(resolver):
    resolver.upsert_many(pd.DataFrame([{"id": 7.0, **ADA}]))
    resolver.upsert("records", 7.0, ADA)
    assert stored_ids(resolver) == ["7"]
    assert resolver.get("records", 7.0) and resolver.delete("records", 7.0)


def test_an_unclear_deleted_flag_is_refused_however_it_comes(resolver):
    unclear = {**ADA, "__deleted": "deleted"}
    with pytest.raises(RecordError, match="neither true nor false") as refusal:
        resolver.upsert("records", "1", unclear)
    for records in ([("records", "1", unclear)], pd.DataFrame([{"id": "1", **unclear}])):
        assert [each.reason for each in resolver.upsert_many(records)] == [str(refusal.value)]
    assert stored_ids(resolver) == []
    assert resolver.upsert("records", "1", {**ADA, "__deleted": False}).size == 1


def test_training_stops_at_records_with_none_of_the_specs_columns():
    with pytest.raises(InputError, match="none of the spec's columns"):
        stream_dq.train_spec(pd.DataFrame({"colour": ["red", "blue"]}), SPEC)
