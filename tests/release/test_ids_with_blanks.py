"""Release 0.1.0 stored ids with blanks around them, and the migration takes those off."""

import json

import pytest

from stream_dq import Resolver
from stream_dq.engine.commit import meta
from stream_dq.engine.engine import Engine
from stream_dq.engine.stewardship.decisions import decide
from stream_dq.migration.rebuild import rebuild
from stream_dq.migration.verify import verify
from stream_dq.records import Change, Ref
from stream_dq.reporting import Reporter
from stream_dq.spec.loading import parse_spec
from tests.engine.simulation import run_though_killed

SPEC = parse_spec("""
version_field = "v"
fields.name = { type = "name", split = true }
fields.phone.type = "phone"
""")
NAMES = {
    "1 ": "Ada Quill",
    "2 ": "Bo Venn",
    " 3": "Ann & Tom Harlan",
    "8": "Wen Castell",
    "8 ": "Edith Okonski",
    " ": "Otis Varnell",
}
NEW_IDS = {"1 ": "1", "2 ": "2", " 3": "3", " 3#2": "3#2", "8": "8", "8 ": "8%20", " ": "%20"}


@pytest.fixture
def state(tmp_path, monkeypatch):
    """Records 1 and 2 are merged by a steward, and 5 was deleted at version 5."""
    changes = [
        Change("a", id, {"name": name, "phone": f"937-555-014{n}", "v": "1"})
        for n, (id, name) in enumerate(NAMES.items())
    ]
    with monkeypatch.context() as patch:
        patch.setattr(meta, "FORMAT_VERSION", 2)
        with Engine.open(SPEC, path := str(tmp_path / "state.db")) as engine:
            engine.start_publishing()
            engine.apply([*changes, Change("a", "5 ", {"v": "5"}, deleted=True)])
            decide(engine, "merge", [Ref("a", "1 "), Ref("a", "2 ")], who="test")
    return path


def latest(state, topic):
    """What a subscriber of a compacted topic holds."""
    with Engine.open(None, state, any_release=True) as engine:
        events = [event for _, run in engine.store.read_outbox(0, 1000) for event in run]
    values = {key.decode(): value for each, key, value in events if each == topic}
    return {key: json.loads(value) for key, value in values.items() if value and key[0] != ":"}


@pytest.mark.parametrize("is_killed", [False, True])
def test_the_records_keep_their_clusters_decisions_and_versions(state, is_killed):
    before, warnings = latest(state, "membership"), []
    (run_though_killed if is_killed else lambda run: run())(
        lambda: rebuild(state, None, reporter=Reporter(warn=warnings.append))
    )

    expected = {f"a:{NEW_IDS[key[2:]]}": each["cluster_id"] for key, each in before.items()}
    assert len(expected) == len(NEW_IDS) and "them. 2 would then be" in warnings[0]
    assert {
        key: each["cluster_id"] for key, each in latest(state, "membership").items()
    } == expected
    assert latest(state, "changelog").keys() == expected.keys() - {"a:3#2"} | {"a:5"}
    assert [each["id"] for each in latest(state, "decisions")["1"]["records"]] == ["1", "2"]
    with Resolver(state=state) as resolver:
        stored = {f"a:{r.id}": c.cluster_id for c in resolver.clusters() for r in c.records}
        assert stored == expected and stored["a:1"] == stored["a:2"]
        assert resolver.get("a", "1 ").fields["name"] == "Ada Quill"
        assert resolver.upsert("a", "5 ", {"name": "Lena Brandt", "v": 4}) is None
        resolver.undo(1, who="test")
        assert resolver.cluster_of("a", "1").size == 1
        assert verify(resolver._engine).differences == 0
