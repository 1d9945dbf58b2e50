"""The worked examples: a second spec over the first one's golden records."""

from pathlib import Path

import pytest

from stream_dq.errors import InputError
from stream_dq.files.changes import read_changes
from stream_dq.kafka.feeds.decoder import Decoder
from stream_dq.records import Origin
from stream_dq.runs.dedupe import dedupe
from stream_dq.spec.sources import Source
from tests.scenarios.outputs import cluster_ids, groups, rows
from tests.services.pipeline import Pipeline

EXAMPLES = Path(__file__).parents[2] / "examples"
TWO_SPECS = Path(__file__).parents[1] / "release/manuals/0.2.0/examples/households"
HOUSEHOLDS = [["1", "2", "3", "4"], ["10"], ["5", "6", "7"], ["8"], ["9"]]


def two_steps(folder, records, first, second, out):
    """The groups of the original records after each step."""
    dedupe([EXAMPLES / folder / records], out / "first", EXAMPLES / folder / first)
    dedupe([out / "first" / "golden.csv"], out / "second", EXAMPLES / folder / second)
    inner, outer = cluster_ids(out / "first"), cluster_ids(out / "second")
    return groups(inner), groups({id: outer[cluster] for id, cluster in inner.items()})


def test_branches_find_their_parent_firm(tmp_path):
    branches, parents = two_steps(
        "parent-firms", "suppliers.csv", "branches.toml", "parents.toml", tmp_path
    )
    assert branches == [["1", "2"], ["3", "4"], ["5"], ["6"], ["7"]]
    assert parents == [["1", "2", "3", "4", "5"], ["6"], ["7"]]
    golden = {row["firm"]: row["cities"] for row in rows(tmp_path / "second" / "golden.csv")}
    assert golden["Quillon Hardware Inc"] == "Dayton; Peoria; Salem"
    (review,) = rows(tmp_path / "second" / "clerical.csv")
    branch_of = cluster_ids(tmp_path / "first")
    assert {review["left_id"], review["right_id"]} == {branch_of["6"], branch_of["7"]}


def test_a_second_spec_follows_the_first_on_kafka(brokers, redis_url, name, tmp_path):
    def pipeline(file):
        text = (TWO_SPECS / file).read_text()
        text = text.replace('"people', f'"{name}-people').replace('"households', f'"{name}-homes')
        (tmp_path / file).write_text(text)
        return Pipeline(tmp_path / file, brokers, redis_url)

    def settled_households():
        people.settle()
        homes.settle()
        person_of = {e["id"]: e["cluster_id"] for e in people.table("membership").values()}
        home_of = {e["id"]: e["cluster_id"] for e in homes.table("membership").values()}
        assert set(home_of) == set(person_of.values())
        assert set(homes.table("golden")) == set(home_of.values())
        return groups({id: home_of[person] for id, person in person_of.items()})

    customers = {row.pop("id"): row for row in rows(TWO_SPECS / "customers.csv")}
    with pipeline("people.toml") as people, pipeline("households.toml") as homes:
        for each in (people, homes):
            each.create_topics(partitions=1)
            each.start_worker()
        people.send(customers.items())
        assert settled_households() == HOUSEHOLDS

        # A delete and a merge each retire a person, with a tombstone. Marta moves in with Paul.
        moved = {column: customers["10"][column] for column in ("street", "city", "state", "zip")}
        people.send([("9", None), ("8", customers["7"]), ("3", customers["3"] | moved)])
        assert settled_households() == [["1", "2", "4"], ["10", "3"], ["5", "6", "7", "8"]]
        assert sum(message.value() is None for message in people.read("golden")) >= 2
        assert homes.read("rejects") == []


def test_a_golden_source_rejects_a_plain_record():
    decoder = Decoder("golden", Source(golden=True), registry=None)
    reject = decoder.decode(Origin("people.golden", 0, 0, b"c1", b'{"last_name": "Vela"}'))
    assert 'no "values"' in reject.reason


def test_a_file_honours_its_sources_id_field(tmp_path):
    def ids(text, sources):
        (path := tmp_path / "crm.csv").write_text(text)
        return [change.id for change in read_changes([path], need_ids=True, sources=sources)]

    named = Source(id_field="customer_no")
    assert ids("Customer No,id\nk7,1\n", {"crm": named, "web": Source()}) == ["k7"]
    assert ids("Customer No,id\nk7,1\n", {"crm": Source(), "web": named}) == ["1"]
    assert ids("Customer No,id\nk7,1\n", {"only": named}) == ["k7"]
    with pytest.raises(InputError, match="give --id id"):
        ids("name,id\nAnn,1\n", {"crm": named})
    with pytest.raises(InputError, match='no "id" column'):
        ids("name,city\nAnn,Salem\n", {"crm": named})
