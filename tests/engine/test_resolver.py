"""The Python API, as a user calls it."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import redis

from stream_dq import DecisionError, InputError, RecordError, Ref, Resolver, StateError
from stream_dq.engine.stages import limits
from tests.engine.worlds import person, spec_text

ANN = person("Ann", "Harlan", phone="202-555-0143", dob="1961-02-14")
ANN_BY_MAIL = person("Ann", "Okonski", email="a@example.org", dob="1961-02-14")
BRIDGE = {**ANN, "email": "a@example.org"}
BOB = person("Robert", "Vela", phone="312-555-0177", dob="1984-07-30")
LEE = person("Lee", "Ng", phone="415-555-0110", dob="1990-10-22")


@pytest.fixture
def open_resolver(tmp_path, name, state):
    opened = []

    def open_(**settings):
        (path := tmp_path / "spec.toml").write_text(spec_text(name, **settings))
        opened.append(Resolver(path, state))
        return opened[-1]

    yield open_
    for resolver in opened:
        resolver.close()


@pytest.fixture
def resolver(open_resolver):
    return open_resolver()


def ids(cluster):
    return [record.id for record in cluster.records]


def test_the_oldest_id_survives_a_merge_and_the_other_resolves(resolver):
    older = resolver.upsert("a", "1", person("Ann", "Harlan", phone="202-555-0143"))
    newer = resolver.upsert("a", "2", ANN_BY_MAIL)
    resolver.upsert("a", "3", ANN_BY_MAIL)
    assert older.cluster_id != newer.cluster_id
    merged = resolver.upsert("b", "4", BRIDGE)
    assert (merged.cluster_id, merged.size) == (older.cluster_id, 4)
    assert resolver.cluster(newer.cluster_id) == merged

    assert resolver.delete("b", "4")
    assert ids(resolver.cluster(older.cluster_id)) == ["1"], "though the other part is the larger"
    assert ids(resolver.cluster(newer.cluster_id)) == ["2", "3"]
    assert resolver.get("a", "2").cluster_id == newer.cluster_id
    assert [each.kind for each in resolver.cluster(older.cluster_id).history] == [
        "created",
        "merged_with",
        "split_into",
    ]


def test_an_updated_record_keeps_its_id_and_a_deleted_ones_is_not_reused(resolver):
    first = resolver.upsert("a", "1", ANN)
    changed = resolver.upsert("a", "1", BOB)
    assert (changed.cluster_id, changed.version) == (first.cluster_id, 2)
    assert resolver.upsert("a", "1", BOB).version == 2
    assert resolver.delete("a", "1") and not resolver.delete("a", "1")
    assert resolver.cluster(first.cluster_id) is None
    assert resolver.upsert("a", "1", BOB).cluster_id != first.cluster_id


def test_raw_fields_come_back_whatever_their_names_and_types(resolver):
    resolver.upsert("a:%", "x/1:2", {"FIRST ": "ann", "phone": 2025550143, "tier": 2, "dob": None})
    record = resolver.get("a:%", "x/1:2")
    assert {k: v for k, v in record.fields.items() if v} == {
        "first": "ann",
        "phone": "2025550143",
        "tier": "2",
    }
    assert record.standardized["first"] == "Ann"


def test_bare_names_are_not_one_person(resolver):
    assert resolver.upsert("a", "1", {"last": "Ng"}).size == 1
    assert resolver.upsert("a", "2", {"last": "Ng"}).size == 1


def test_an_older_version_is_ignored_even_after_a_delete(open_resolver):
    resolver = open_resolver(top='version_field = "v"')
    resolver.upsert("a", "1", {**ANN, "v": 10})
    assert resolver.upsert("a", "1", {**BOB, "v": 9}).values["first"] == "Ann"
    assert not resolver.delete("a", "1", version=9)
    assert resolver.delete("a", "1", version=11)
    assert resolver.upsert("a", "1", {**ANN, "v": 10}) is None
    resolver.upsert("a", "2", {**ANN, "v": "2024-01-01T12:00:00Z"})
    later_by_text = {**BOB, "v": "2024-01-01T13:00:00+02:00"}
    assert resolver.upsert("a", "2", later_by_text).values["first"] == "Ann"
    with pytest.raises(RecordError, match='version field "v" is missing'):
        resolver.upsert("a", "3", ANN)


@pytest.mark.parametrize(
    ("id", "fields", "reason"),
    [
        ("", ANN, "no id"),
        ("1", {"first": "x" * (limits.MAX_FIELD_LENGTH + 1)}, "'first' has 200,001 characters"),
        ("1", {f"f{n}": "" for n in range(limits.MAX_FIELDS + 1)}, "1,001 fields"),
        ("1", {"first": "\ud800"}, "surrogate"),
        ("1", "Ann", "must be a dict, not a str"),
        ("1", {"First": "Ann", "FIRST": "Bob"}, 'could be "first"'),
    ],
)
def test_a_bad_record_is_refused_and_the_rest_go_on(resolver, id, fields, reason):
    with pytest.raises(RecordError, match=reason):
        resolver.upsert("a", id, fields)
    (reject,) = resolver.upsert_many([("a", id, fields), ("a", "2", BOB)])
    assert reason in reject.reason
    assert resolver.status().records == 1


def test_a_record_of_no_known_type_is_rejected_with_its_place_in_the_input(resolver, monkeypatch):
    monkeypatch.setattr("stream_dq.api.resolver.BATCH_SIZE", 2)
    records = [("a", "1", ANN), ("a", "2", {"first": {"Bo"}}), ("a", "3", BOB), ("a", "", LEE)]
    rejects = resolver.upsert_many(records)
    assert [(each.offset, each.key) for each in rejects] == [(1, b"2"), (3, b"")]
    assert "is a set" in rejects[0].reason and resolver.status().records == 2


def test_a_data_frames_numbers_are_fields(resolver):
    resolver.upsert("a", 1, {"phone": np.int64(2025550143), "dob": np.float64("nan"), "vip": True})
    fields = resolver.get("a", 1).fields
    assert (fields["phone"], fields["dob"], fields["vip"]) == ("2025550143", "", "true")


def test_an_argument_of_the_wrong_type_is_named(resolver):
    calls = [
        ("cluster_id must be text, not 3", lambda: resolver.forget_cluster(3)),
        ("cluster_id must be text, not None", lambda: resolver.cluster(None)),
        ("source must be text, not 1", lambda: resolver.upsert(1, "1", ANN)),
        ("source must be text, not 1", lambda: resolver.upsert_many([(1, "1", ANN)])),
        ("source must be text, not 1", lambda: resolver.delete(1, "1")),
        ("source must be text, not 1", lambda: resolver.forget(1, "1")),
        ("source must be text, not 1", lambda: resolver.search(ANN, source=1)),
        ("who must be text, not 7", lambda: resolver.decide("take_out", [("a", "1")], who=7)),
        ("who must be text, not 7", lambda: list(resolver.reviews(who=7))),
        ("limit must be an integer, not '3'", lambda: resolver.search(ANN, limit="3")),
        ("decision_id must be an integer, not '1'", lambda: resolver.undo("1", who="x")),
        (r"as \(source, id\), not as 1", lambda: resolver.explain(1, 2)),
    ]
    for cause, call in calls:
        with pytest.raises(InputError, match=cause):
            call()


def test_an_argument_that_would_be_ignored_or_misread_is_refused(resolver):
    resolver.upsert_many([("a", "1", ANN), ("a", "2", BOB)])
    both = [("a", "1"), ("a", "2")]
    calls = {
        "none of the spec's columns. Did you mean .last": lambda: resolver.search({"lastt": "Ng"}),
        "at least 1": lambda: resolver.search(ANN, limit=-1),
        "version_field": lambda: resolver.delete("a", "1", version=3),
        r"as \(source, id\)": lambda: resolver.explain("a1", "a2"),
        "whole_clusters": lambda: resolver.decide("reject", both, who="x", whole_clusters=True),
        "takes one record": lambda: resolver.decide("take_out", [], who="x"),
        "takes a column": lambda: resolver.decide("choose", both[:1], who="x"),
        "no decision number -1": lambda: resolver.undo(-1, who="x"),
    }
    for cause, call in calls.items():
        with pytest.raises(InputError, match=cause):
            call()
    assert (resolver.status().records, resolver.decisions()) == (2, [])


def test_search_stores_nothing_and_looks_into_overflowed_blocks(open_resolver):
    resolver = open_resolver(match="max_block = 2")
    others = [("b", str(n), {"last": "Harlan", "first": f"{chr(66 + n)}elia"}) for n in range(20)]
    resolver.upsert_many([*others, ("a", "1", ANN)])
    before = resolver.status()
    best = resolver.search(person("Ann", "Harlan"))[0]
    assert (best.source, best.id, best.verdict, best.weight) == ("a", "1", "match", 0)
    assert resolver.search(LEE) == []
    assert resolver.status() == before


def test_explain_names_each_reason(open_resolver):
    resolver = open_resolver()
    records = {
        "ann": person("Ann", "Harlan", phone="202-555-0143"),
        "bridge": BRIDGE,
        "mail": ANN_BY_MAIL,
        "bob": BOB,
        "relative": person("Lee", "Harlan"),
        "maybe": person("Bob", "Vela"),
        "junior": {**LEE, "last": "Ng Jr"},
        "senior": {**LEE, "last": "Ng Sr"},
    }
    resolver.upsert_many(("a", id, fields) for id, fields in records.items())

    def why(left, right):
        return resolver.explain(("a", left), ("a", right))

    assert [link.right.id for link in why("ann", "mail").chain] == ["bridge", "mail"]
    assert why("ann", "bridge").pair.weights["phone"] == 4
    assert why("ann", "bob").reason == "no_shared_key"
    assert why("ann", "relative").reason == "low_weight"
    assert why("bob", "maybe").reason == "clerical"
    assert "different generation" in why("junior", "senior").summary
    resolver.decide("reject", [("a", "bob"), ("a", "maybe")], who="test")
    assert why("bob", "maybe").reason == "kept_apart"
    resolver.decide("merge", [("a", "bob"), ("a", "ann")], who="test")
    assert why("bob", "mail").reason == "merged"
    with pytest.raises(InputError, match="no record 'nobody'"):
        why("ann", "nobody")


def test_explain_tells_of_an_overflowed_key(open_resolver):
    resolver = open_resolver(match="max_block = 2")
    names = ["Bob", "Carl", "Dora", "Edna", "Robert"]
    resolver.upsert_many(("a", first, person(first, "Vela")) for first in names)
    assert resolver.explain(("a", "Bob"), ("a", "Robert")).reason == "overflowed_key"


def test_decisions_outlast_updates_and_deletes_until_undone(resolver):
    resolver.upsert_many([("a", "1", ANN), ("a", "2", BOB), ("b", "3", BOB)])
    merge = resolver.decide("merge", [("a", "1"), Ref("a", "2")], who="test", note="same person")
    assert resolver.upsert("a", "1", LEE).size == 3
    resolver.decide("choose", [("a", "1")], column="first", who="test")
    assert resolver.cluster_of("a", "2").values["first"] == "Lee"
    resolver.delete("a", "1")
    assert resolver.cluster_of("a", "2").values["first"] == "Robert"
    assert resolver.upsert("a", "1", ANN).values["first"] == "Ann"
    assert resolver.undo(merge.decision_id, who="other").undone_by == "other"
    assert resolver.cluster_of("a", "1").size == 1
    with pytest.raises(DecisionError, match="already undid"):
        resolver.undo(merge.decision_id, who="test")


def test_take_out_and_dissolve_part_even_identical_records(resolver):
    resolver.upsert_many(("a", id, ANN) for id in "1234")
    resolver.decide("take_out", [("a", "2")], who="test")
    assert ids(resolver.cluster_of("a", "1")) == ["1", "3", "4"]
    resolver.decide("dissolve", [("a", "1")], who="test")
    assert (resolver.status().clusters, resolver.status().reviews) == (4, 0)


def test_a_contradiction_or_a_changed_cluster_refuses_a_decision(resolver):
    resolver.upsert_many([("a", "1", ANN), ("a", "2", BOB), ("a", "3", LEE)])
    resolver.decide("keep_apart", [("a", "1"), ("a", "3")], who="first")
    resolver.decide("merge", [("a", "1"), ("a", "2")], who="second")
    with pytest.raises(DecisionError, match=r"decision 1 \(keep apart, by first\)"):
        resolver.decide("merge", [("a", "2"), ("a", "3")], who="test")
    with pytest.raises(DecisionError, match=r"decision 2 \(merge, by second\)"):
        resolver.decide("take_out", [("a", "2")], who="test")
    seen = resolver.cluster_of("a", "3")
    resolver.upsert("b", "4", LEE)
    revisions = {seen.cluster_id: seen.revision}
    with pytest.raises(DecisionError, match="has changed"):
        resolver.decide("choose", [("a", "3")], column="first", who="test", revisions=revisions)
    assert len(resolver.decisions()) == 2


def test_a_state_knows_its_spec_and_refuses_another(open_resolver, state, name):
    open_resolver().upsert("a", "1", ANN)
    with Resolver(state=state, name=name) as reopened:
        assert reopened.upsert("a", "2", ANN).size == 2
    assert open_resolver(top="# only a comment").status().records == 2
    with pytest.raises(StateError, match=r"another spec.*rebuild"):
        open_resolver(match="max_block = 7")


def test_duplicates_sent_at_once_through_different_connections_meet(open_resolver):
    resolvers = [open_resolver() for _ in range(3)]

    def send(number):
        for n in range(25):
            fields = {
                "email": f"p{n}@example.org",
                "dob": f"19{n + 50}-03-04",
                "first": "ABC"[number],
            }
            resolvers[number].upsert("a", f"{number}-{n}", fields)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(send, range(3)))
    assert [cluster.size for cluster in resolvers[0].clusters()] == [3] * 25


def test_a_deleted_record_leaves_none_of_its_values(open_resolver, state, name):
    resolver = open_resolver(match="max_block = 2")
    secret = person("Aaxelrod", "Harlan", email="aaxelrod@example.org", phone="202-555-0143")
    others = [("a", str(n), {**ANN, "first": f"{chr(66 + n)}elia"}) for n in range(6)]
    resolver.upsert_many([("a", "x", secret), *others])
    resolver.decide("choose", [("a", "x")], column="email", who="test")

    def stored():
        if not state.startswith("redis"):
            return b"".join(
                path.read_bytes() for path in Path(state).parent.glob("state.db*")
            ).lower()
        kind = redis.RedisCluster if "+cluster" in state else redis.Redis
        with kind.from_url(state.replace("+cluster", "").partition(",")[0]) as client:
            read = {b"hash": client.hgetall, b"string": client.get, b"stream": client.xrange}
            keys = client.scan_iter(f"{name}:*", 10_000)
            return repr([read[client.type(key)](key) for key in keys]).lower().encode()

    assert b"aaxelrod" in stored()
    resolver.delete("a", "x")
    resolver.close()
    assert b"aaxelrod" not in stored()


def test_a_joint_name_gives_a_record_each_which_updates_and_deletes_follow(tmp_path, name, state):
    fields = 'name = { type = "name", split = true }\nphone = { type = "phone" }'
    (path := tmp_path / "joint.toml").write_text(f'name = "{name}"\n[fields]\n{fields}')
    joint = {"name": "Dario and Lenna Whitcombe", "phone": "813-555-0109"}
    with Resolver(path, state) as resolver:
        resolver.upsert("a", "1", joint)
        resolver.decide("keep_apart", [("a", "1"), ("a", "1#2")], who="test")
        people = [resolver.get("a", id) for id in ("1", "1#2")]
        assert [each.standardized["name"] for each in people] == [
            "Dario Whitcombe",
            "Lenna Whitcombe",
        ]
        assert [each.fields for each in people] == [joint, joint]
        resolver.upsert("a", "1", {**joint, "name": "Dario Whitcombe"})
        assert resolver.get("a", "1#2") is None
        resolver.upsert("a", "1", joint)
        assert resolver.status().records == 2
        resolver.delete("a", "1")
        assert resolver.status().records == 0
        with pytest.raises(RecordError, match="joint names"):
            resolver.upsert("a", "7#2", joint)
