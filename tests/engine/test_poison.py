"""Whatever one record makes the code raise, that record is rejected and the others go on."""

import csv

import pytest

from stream_dq import RecordError, Resolver, StreamDQError
from stream_dq.engine import batch
from stream_dq.migration.verify import verify
from stream_dq.runs import dedupe as runs
from stream_dq.runs import partitioning, parts
from tests.cli.running import clusters, command  # noqa: F401
from tests.engine.poison import FUNCTIONS, SECRET, STAGES, inject
from tests.kafka.people import FIELDS, pairs, person
from tests.scenarios.outputs import rows
from tests.web.support import record_path, serving

GOOD = [("records", id, fields) for id, fields in pairs(range(5))]
BAD = ("records", SECRET, person(2) | {"first_name": SECRET})
MIXED = [*GOOD[:5], BAD, *GOOD[5:]]
PAIRS = {frozenset({("records", f"a{n}"), ("records", f"b{n}")}) for n in range(5)}
OTHERS_FAIL = "Other records fail too"

each_stage = pytest.mark.parametrize("stage", STAGES)


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "spec.toml").write_text(FIELDS)
    return tmp_path / "spec.toml"


def write(folder, records):
    with (folder / "records.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["id", *person(0)])
        writer.writeheader()
        writer.writerows({"id": id, **fields} for _, id, fields in records)
    return folder / "records.csv"


def held(resolver):
    return {frozenset((r.source, r.id) for r in each.records) for each in resolver.clusters()}


@each_stage
def test_python_rejects_the_record_and_stops_if_all_fail(stage, spec, monkeypatch):
    inject(monkeypatch, stage)
    with Resolver(spec) as resolver:
        (reject,) = resolver.upsert_many(MIXED)
        assert (reject.offset, reject.key) == (5, SECRET.encode())
        assert "OverflowError at poison.py, line" in reject.reason
        assert SECRET not in reject.reason and SECRET.encode() in reject.value
        with pytest.raises(RecordError, match="OverflowError"):
            resolver.upsert(*BAD)
        assert held(resolver) == PAIRS and verify(resolver._engine).differences == 0

        inject(monkeypatch, stage, always=True)
        with pytest.raises(StreamDQError, match=OTHERS_FAIL):
            resolver.upsert_many([("records", "new", person(9))])
        assert resolver._engine.status().counters["rejected"] == 1


@each_stage
def test_dedupe_rejects_the_line_and_stops_if_all_fail(stage, spec, tmp_path, monkeypatch, command):  # noqa: F811
    arguments = ["dedupe", write(tmp_path, [BAD, *GOOD]), "--spec", spec, "--out", tmp_path / "out"]
    inject(monkeypatch, stage)
    command(*arguments)
    (reject,) = rows(tmp_path / "out/rejects.csv")
    assert {"records.csv", "2"} <= set(reject.values()) and "OverflowError" in reject["reason"]
    assert clusters(tmp_path / "out") == PAIRS

    inject(monkeypatch, stage, always=True)
    assert OTHERS_FAIL in command(*arguments, expect=1).err


def test_learning_a_spec_passes_over_the_record(tmp_path, monkeypatch, command):  # noqa: F811
    inject(monkeypatch, "standardize")
    command("dedupe", write(tmp_path, MIXED), "--out", tmp_path / "out")
    assert len(rows(tmp_path / "out/rejects.csv")) == 1
    assert clusters(tmp_path / "out") == PAIRS


def test_http_answers_400_for_the_record_and_503_if_all_fail(spec, tmp_path, monkeypatch):
    with Resolver(spec, tmp_path / "state.db") as resolver:
        resolver.upsert_many(GOOD)
    with serving(str(tmp_path / "state.db"), "dq") as client:
        client.send("GET", "/api/golden", q="x")  # The index is built before any stage fails.
        for stage in STAGES:
            with monkeypatch.context() as patch:
                inject(patch, stage)
                refused = client.send("PUT", record_path(*BAD[:2]), BAD[2])
                assert (refused.status, "OverflowError" in refused.text) == (400, True), stage
                assert client.send("PUT", record_path("records", "a0"), person(0)).status == 200
                inject(patch, stage, always=True)
                assert client.send("PUT", record_path("records", "c"), person(9)).status == 503


@pytest.mark.parametrize("in_parts", [False, True])
def test_a_users_function_may_raise_for_a_key_a_record_or_a_pair(
    in_parts, spec, tmp_path, monkeypatch
):
    spec.write_text(FIELDS + FUNCTIONS)
    bad = [
        ("records", "key", person(7) | {"last_name": "Badkey"}),
        ("records", "alone", person(8) | {"first_name": "Alone"}),
        *[("records", f"p{n}", person(n) | {"first_name": "Paired"}) for n in range(5)],
    ]
    monkeypatch.setattr(runs, "is_large", lambda _: in_parts)
    monkeypatch.setattr(partitioning, "GROUP_SIZE", 6)
    monkeypatch.setattr(parts, "GROUPS_PER_TASK", 2)

    runs.dedupe([write(tmp_path, [*GOOD, *bad])], tmp_path / "out", spec)

    reasons = sorted(
        row["reason"].partition(" at ")[0] for row in rows(tmp_path / "out/rejects.csv")
    )
    assert reasons == [
        'the function "key_of" raised KeyError',
        *['the function "same" raised SystemExit'] * 5,
        'the function "same" raised ValueError',
    ]
    assert clusters(tmp_path / "out") == PAIRS


def test_an_empty_state_stops_at_the_third_failure_without_a_success(spec, monkeypatch):
    inject(monkeypatch, "cluster")
    with Resolver(spec) as resolver:
        assert [len(resolver.upsert_many([BAD])) for _ in range(2)] == [1, 1]
        with pytest.raises(StreamDQError, match=OTHERS_FAIL):
            resolver.upsert_many([BAD])
        assert len(resolver.upsert_many([BAD] * 20 + GOOD)) == 20


def test_a_failure_that_does_not_recur_rejects_nothing(spec, monkeypatch):
    real, errors = batch.recluster, [MemoryError()]

    def once(*arguments):
        if errors:
            raise errors.pop()
        return real(*arguments)

    monkeypatch.setattr(batch, "recluster", once)
    with Resolver(spec) as resolver:
        assert resolver.upsert(*GOOD[0]).size == 1 and not errors
