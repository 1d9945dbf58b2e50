"""`forget` in Python, as a command and over HTTP. tests/kafka/test_erasure.py has the topics."""

import json

import pytest

from stream_dq import InputError, Ref, Resolver
from stream_dq.engine.engine import Engine
from stream_dq.engine.stages import mentions
from stream_dq.engine.stages.erased import mark_key
from stream_dq.migration.rebuild import rebuild
from stream_dq.migration.verify import verify
from stream_dq.records import record_key
from stream_dq.store.base import TABLES
from tests.cli.running import command  # noqa: F401
from tests.kafka.people import FIELDS, pairs, person
from tests.web.support import READER, STEWARD, TOKENS, record_path, serving

ADA = person(0)
A0, B0, A1, A2 = (("records", id) for id in ("a0", "b0", "a1", "a2"))


@pytest.fixture(params=["sqlite", "redis"])
def state(request, tmp_path):
    is_file = request.param == "sqlite"
    return str(tmp_path / "state.db") if is_file else request.getfixturevalue("redis_url")


@pytest.fixture
def open_resolver(tmp_path, name, state):
    def opened(top="", fields=FIELDS):
        (tmp_path / "spec.toml").write_text(f'name = "{name}"\n{top}\n{fields}')
        return Resolver(tmp_path / "spec.toml", state)

    return opened


@pytest.fixture
def resolver(open_resolver):
    with open_resolver() as resolver:
        resolver.upsert_many(("records", id, fields) for id, fields in pairs(range(3)))
        yield resolver


def stored(state, name):
    """Every key and row, in lower case."""
    with Engine.open(None, state, name) as engine:
        assert verify(engine).differences == 0
        rows = [row for table in TABLES for page in engine.store.scan(table) for row in page]
    return b" ".join(key + b" " + value for key, value in rows).lower()


def test_nothing_of_a_person_is_left_in_the_state(resolver, state, name, tmp_path):
    traces = [ADA["first_name"].lower().encode(), ADA["last_name"].lower().encode()]
    resolver.decide("keep_apart", [A0, A1, A2], who="ann", note=f"not {ADA['last_name']}")
    resolver.decide("take_out", [A2], who="ann", note=f"asked by {ADA['email'].upper()} today")
    cluster = resolver.cluster_of(*A0).cluster_id
    before = stored(state, name)
    assert all(each in before for each in [*traces, b"a0", b"records:b0"])

    planned = resolver.forget(*A0, whole_cluster=True, dry_run=True)
    assert stored(state, name) == before
    report = resolver.forget(*A0, whole_cluster=True)

    for each in (planned, report):
        assert (each.records, each.removed_clusters) == ([Ref(*A0), Ref(*B0)], [cluster])
        assert sorted(each.decisions) == [1, 2]
    assert not any(each in stored(state, name) for each in [*traces, b'"a0"', b"records:b0"])
    places = [copy.place for copy in report.copies]
    assert ("the state's files" in places) == state.startswith("redis")
    for file in tmp_path.glob("state.db*"):
        assert not any(each in file.read_bytes().lower() for each in traces)
    assert [each.note for each in resolver.decisions()] == ["asked by [forgotten] today", ""]
    resolver.upsert(*A2, person(1))
    assert resolver.cluster_of(*A1) != resolver.cluster_of(*A2), "the others stay kept apart"
    resolver.undo(1, who="ann")
    stored(state, name)


@pytest.mark.parametrize(
    "fields",
    [
        'a = { type = "name", columns = ["full"] }\nb = { type = "name", columns = ["alias"] }',
        'a = { type = "name", several = true, columns = ["full", "alias"] }',
        'a = { type = "name", several = true, columns.given = ["first", "first"], '
        'columns.surname = ["last", "maiden"] }',
        'a = { type = "name", columns = { surname = "last", given = "first" } }\n'
        'alias = { type = "name" }',
        'first = { type = "given_name" }\nlast = { type = "surname" }\n'
        'maiden = { type = "surname" }',
    ],
)
def test_each_of_a_persons_names_leaves_the_notes(tmp_path, fields):
    (tmp_path / "spec.toml").write_text(f"[fields]\n{fields}")
    names = {"full": "Edith Quill", "alias": "Edith Varnell", "first": "Edith", "last": "Quill"}
    with Resolver(tmp_path / "spec.toml") as resolver:
        resolver.upsert(*A0, names | {"maiden": "Varnell"})
        for ref in (A1, A2):
            resolver.upsert(*ref, dict.fromkeys(names, "Otis"))
        note = "Edith Quill, once Edith Varnell, told Edith Harlan"
        resolver.decide("keep_apart", [A1, A2], who="ann", note=note)
        resolver.forget(*A0)
        assert resolver.decisions()[0].note == "[forgotten], once [forgotten], told Edith Harlan"


def test_an_older_copy_of_the_decisions_brings_no_text_back(resolver, state, name, command):  # noqa: F811
    resolver.decide("merge", [A0, A1], who="ann", note=ADA["email"])
    command("decisions", "export", "old.jsonl", "--state", state, "--name", name)
    resolver.forget(*A0)
    left = resolver.decisions()

    command("decisions", "import", "old.jsonl", "--state", state, "--name", name)

    assert resolver.decisions() == left and left[0].note == ""


def test_a_version_that_was_seen_stays_out_also_after_a_rebuild(open_resolver, state, name):
    with open_resolver('version_field = "v"') as resolver:
        resolver.upsert(*A0, ADA | {"v": 7})
        resolver.forget(*A0)
        resolver.forget(*A0)
    assert b"records:a0" not in stored(state, name)
    rebuild(state, None, name)
    with open_resolver('version_field = "v"') as resolver:
        assert [resolver.upsert(*A0, ADA | {"v": v}) for v in (6, 7)] == [None, None]
        assert resolver.upsert(*A0, ADA | {"v": 8}).size == 1


def test_both_people_of_a_joint_name_go(open_resolver):
    with open_resolver(fields='[fields]\nname = { type = "name", split = true }') as resolver:
        resolver.upsert("crm", "1", {"name": "Ann & Tom Harlan"})
        assert resolver.forget("crm", "1#2").records == [Ref("crm", "1"), Ref("crm", "1#2")]
        assert resolver.status().records == 0


def test_a_retired_or_unknown_cluster_is_refused(resolver):
    ids = {resolver.cluster_of(*each).cluster_id for each in (A0, A1)}
    resolver.decide("merge", [A0, A1], who="ann")
    (retired,) = ids - {resolver.cluster_of(*A0).cluster_id}
    for id, why in [(retired, "is retired"), ("c999", "no cluster")]:
        with pytest.raises(InputError, match=why):
            resolver.forget_cluster(id)
    assert resolver.status().records == 6


def test_a_cluster_is_named_in_any_letter_case(resolver):
    cluster = resolver.cluster_of(*A0)
    assert resolver.cluster(cluster.cluster_id.upper()) == cluster
    resolver.forget_cluster(cluster.cluster_id.upper())
    assert resolver.get(*A0) is None


def test_a_value_that_the_spec_names_is_reported(open_resolver):
    listed = FIELDS.replace('"phone" }', f'"phone", placeholders = ["{ADA["email"]}"] }}')
    with open_resolver(fields=listed) as resolver:
        resolver.upsert_many([(*A0, ADA), (*A1, person(1))])
        told = [[c.place for c in resolver.forget(*each).copies] for each in (A0, A1)]
    assert [any("the spec" in place for place in each) for each in told] == [True, False]


def test_the_command(resolver, state, name, command):  # noqa: F811
    where = ["--state", state, "--name", name]
    first, second = (resolver.cluster_of(*each).cluster_id for each in (A0, A1))
    assert (
        "Would remove:\n  records: records:a0"
        in command("forget", "records:a0", *where, "--dry-run").out
    )
    command("forget", *where, expect=2)
    command("forget", "a0", *where, expect=2)
    assert resolver.status().records == 6

    ran = command("forget", "records:a0", "records:nobody", "--cluster", second, *where, "--json")

    report = json.loads(ran.out)
    assert [each["id"] for each in report["records"]] == ["a0", "a1", "b1"]
    assert (report["removed_clusters"], report["changed_clusters"]) == ([second], [first])
    assert "no live record 'nobody'" in ran.err and resolver.status().records == 3


def test_over_http(resolver, state, name):
    steward, reader = ({"Authorization": f"Bearer {each}"} for each in (STEWARD, READER))
    one = {"record": {"source": "records", "id": "a1"}}
    whole = {"cluster_id": resolver.cluster_of(*A0).cluster_id}
    with serving(state, name, TOKENS) as client:

        def forget(body, headers=steward):
            return client.send("POST", "/api/forget", body, headers)

        def search():
            return client.send("GET", "/api/golden", headers=reader, q=ADA["last_name"]).text

        refused = [
            forget(one, reader),
            forget({}),
            forget(one | whole),
            forget({"cluster_id": "c99"}),
        ]
        assert [each.status for each in refused] == [403, 400, 400, 404]
        assert ADA["first_name"] in search()

        assert forget(one).json["records"] == [one["record"]]
        assert len(forget(whole).json["records"]) == 2

        assert client.send("GET", record_path(*A1), headers=reader).status == 404
        assert ADA["first_name"] not in search()
    assert resolver.status().records == 3


HOMES = f'{FIELDS}address = {{ type = "address", columns = ["street", "city"] }}'
EDITH = {
    "first_name": "Édith",
    "last_name": "Varnell",
    "dob": "1961-02-14",
    "email": "ev61@example.com",
    "phone": "+1 202 555 0143",
    "street": "12 Alder St",
    "city": "Dayton",
}
MENTIONS = [
    "Edith Varnell",
    "VARNELL, Édith",
    "varnell",
    "EV61@example.com",
    "202.555.0143",
    "555-0143",
    "Alder St",
    "12 Alder",
    "Alder Street",
    "02/14/61",
    "February 14th, 1961",
    "2/14/1961",
    "14 February 1961",
    "records r1024",
    "r1024",
]
UNRELATED = "r10245 and 112 Alderney, Dayton, 1961"


@pytest.mark.parametrize("before", ["nothing", "update", "delete", "delete and rebuild"])
def test_no_note_holds_a_person_whatever_came_before(open_resolver, state, name, before):
    with open_resolver(fields=HOMES) as resolver:
        resolver.upsert_many([("records", "r1024", EDITH), (*A1, person(1)), (*A2, person(2))])
        note = " or ".join([*MENTIONS, UNRELATED])
        resolver.decide("keep_apart", [A1, A2], who="ann", note=note)
        if before == "update":
            resolver.upsert("records", "r1024", person(3))
        elif before != "nothing":
            resolver.delete("records", "r1024")
        if "rebuild" in before:
            rebuild(state, None, name)
        assert resolver.decisions()[0].note == note, "only an erasure changes a note"

        assert resolver.forget("records", "r1024").decisions == [1]

        left = resolver.decisions()[0].note
        assert left == " or ".join([*["[forgotten]"] * len(MENTIONS), UNRELATED])
    assert not any(each in stored(state, name) for each in (b"varnell", b"0143", b"ev61"))


@pytest.mark.parametrize(
    ("changed", "mention"),
    [
        ({}, "Varnell"),
        ({"last_name": "Oye"}, "Oye"),
        ({}, "Alder St"),
        ({"street": "12 N Alder St"}, "12 North Alder Street"),
        ({"street": "12 North Alder Street"}, "12 Alder St"),
    ],
)
def test_a_lone_mention_of_a_deleted_person_is_found(open_resolver, changed, mention):
    with open_resolver(fields=HOMES) as resolver:
        resolver.upsert_many([(*A0, EDITH | changed), (*A1, person(1)), (*A2, person(2))])
        resolver.decide("keep_apart", [A1, A2], who="ann", note=f"ask {mention} first")
        resolver.delete(*A0)
        resolver.forget(*A0)
        assert resolver.decisions()[0].note == "ask [forgotten] first"


def test_a_note_remembers_only_so_many_bearers_of_a_surname(
    open_resolver, state, name, monkeypatch
):
    monkeypatch.setattr(mentions, "_MOST_HOLDERS", 2)
    with open_resolver(fields=HOMES) as resolver:
        resolver.upsert_many([(*A1, person(1)), (*A2, person(2))])
        resolver.decide("keep_apart", [A1, A2], who="ann", note="ask Varnell")
        for id in "123":
            resolver.upsert("records", id, EDITH)
            resolver.delete("records", id)
    everything = stored(state, name)
    marks = [mark_key(record_key("records", id)) for id in "123"]
    assert [mark in everything for mark in marks] == [True, True, False]


def test_a_cleared_note_leaves_nothing_behind(resolver, state, name):
    for ref in (A1, A2):
        resolver.decide("take_out", [ref], who="ann", note=f"{ref[1]} is not {ADA['email']}")
    resolver.delete(*A0)
    resolver.delete(*B0)
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    with serving(state, name) as client:
        assert "Clear note" in client.send("GET", "/decisions").text
        assert client.send("POST", "/clear-note", "decision_id=1", form).status == 303
        assert [bool(each.note) for each in resolver.decisions()] == [True, False]
        assert client.ok("DELETE", "/api/decisions/2/note")["note"] == ""
        assert client.send("DELETE", "/api/decisions/3/note").status == 404
    assert ADA["email"].lower().encode() not in stored(state, name)
    assert resolver.cluster_of(*A1).size == 1, "the decision stands"


def test_a_decision_from_another_state_brings_no_forgotten_record_back(
    resolver,
    state,
    name,
    command,  # noqa: F811
    tmp_path,
):
    with Resolver(tmp_path / "spec.toml", str(tmp_path / "other.db")) as other:
        other.upsert_many([(*A0, ADA), (*A1, person(1))])
        other.decide("merge", [A0, A1], who="ann", note=ADA["email"])
    command("decisions", "export", "other.jsonl", "--state", "other.db")
    resolver.forget(*A0)

    for _ in range(2):
        command("decisions", "import", "other.jsonl", "--state", state, "--name", name)

    (decision,) = resolver.decisions()
    assert decision.note == "" and [ref.id[:9] for ref in decision.records] == ["forgotten", "a1"]
