"""A key that thousands hold must neither break up one entity nor join different ones."""

from collections import Counter

import pytest

from stream_dq.reports.tune.tuning import tune
from stream_dq.runs.dedupe import dedupe
from stream_dq.spec.loading import load_spec
from tests.scenarios import crowds
from tests.scenarios.outputs import cluster_ids, write_rows


def resolve(folder, records, spec_text):
    """Each record's cluster. Without a spec, one is inferred."""
    numbered = [{"id": f"r{n}", **each} for n, each in enumerate(records)]
    path, spec = write_rows(folder / "records.csv", numbered), folder / "given.toml"
    spec.write_text(spec_text or "")
    dedupe([path], folder, spec if spec_text else None)
    found = cluster_ids(folder)
    return [found[each["id"]] for each in numbered]


@pytest.mark.parametrize("spec", [crowds.FIRMS_SPEC, None], ids=["preset", "inferred"])
def test_a_firm_in_a_thousand_spellings_stays_together(tmp_path, spec):
    others = crowds.other_firms(300 if spec else 1000)
    clusters = resolve(tmp_path, crowds.spellings(1000) + others, spec)
    ((largest, size),) = Counter(clusters[:1000]).most_common(1)
    assert size >= 950
    assert largest not in clusters[1000:]


def test_records_that_all_match_stay_together_on_one_overflowed_key(tmp_path):
    spec = """
    fields = { name = {}, code = {} }
    [[match.passes]]
    name = "code"
    keys = ["code"]
    rules = [{ name = "code", when = "exact(code) and present(name)" }]
    """
    records = [{"name": f"firm {n}", "code": "k7"} for n in range(100)]
    assert len(set(resolve(tmp_path, records, spec))) == 1


@pytest.mark.parametrize(
    ("spec", "mistakes"), [(None, 0), (crowds.PEOPLE_SPEC, 4)], ids=["inferred", "preset"]
)
def test_people_who_share_a_phone_stay_apart(tmp_path, spec, mistakes):
    # Untrained, nothing tells that the phone is common, so Sara Moore may match Sara Moorsey.
    # Namesakes are left out: they may match whatever their phones.
    people = {(each["first_name"], each["last_name"]): each for each in crowds.strangers(2000)}
    records = [each | {"phone": crowds.PHONE} for each in people.values()]
    assert len(set(resolve(tmp_path, records, spec))) >= len(records) - mistakes


def test_a_shared_phone_costs_two_comparisons_a_record(tmp_path):
    people = [each | {"phone": crowds.PHONE} for each in crowds.strangers(1000)]
    (spec := tmp_path / "spec.toml").write_text(crowds.PEOPLE_SPEC)
    report = tune([write_rows(tmp_path / "people.csv", people)], load_spec(spec), 1000)
    (phone,) = [key for key in report.keys if key.key == "phone"]
    assert (phone.largest_block, phone.comparisons) == (1000, 999 + 998)
