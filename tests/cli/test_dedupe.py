import json
import subprocess
import sys
from pathlib import Path

import pytest

from stream_dq import Resolver
from stream_dq.demo.customers import write_workload
from stream_dq.runs import dedupe, feeding, partitioning, parts
from tests.cli.running import clusters, result
from tests.engine.subscriber import Subscriber
from tests.engine.worlds import spec_text
from tests.scenarios.outputs import rows
from tests.services.servers import free_port

HEADER = "id,first,last,phone,email,dob,updated\n"
PEOPLE = HEADER + (
    "1,Ann,Harlan,202-555-0143,,1961-02-14,\n"
    "2,ANNE,HARLAN,(202) 555-0143,a@example.org,02/14/1961,\n"
    "3,Robert,Vela,312-555-0177,,1984-07-30,\n"
    "4,Bob,Vela,,,,\n"
    "5,=cmd(),Ng,,,,\n"
    "6,too,many,cells,a,b,c,d,e\n"
)


@pytest.fixture
def files(tmp_path, name):
    (tmp_path / "spec.toml").write_text(spec_text(name))
    (tmp_path / "a.csv").write_text(PEOPLE)


def heard(folder):
    subscriber = Subscriber()
    for line in (folder / "events.jsonl").read_text().splitlines():
        event = json.loads(line)
        value = event["value"] and json.dumps(event["value"])
        subscriber.hear([(event["topic"], (event["key"] or "").encode(), value)])
    return subscriber


def test_every_output_file(command, files, tmp_path):
    ran = command("dedupe", "a.csv", "--spec", "spec.toml", "--out", "out")
    out = tmp_path / "out"
    members = {row["id"]: row for row in rows(out / "clusters.csv")}
    assert list(members["1"])[:3] == ["source", "id", "cluster_id"]
    assert {id: row["cluster_size"] for id, row in members.items()} == dict(
        zip("12345", "22111", strict=True)
    )
    assert [members[id]["is_master"] for id in "12"] == ["false", "true"]
    assert [members["1"][each] for each in ("best_weight", "master_weight", "passes")] == [
        "7.0",
        "7.0",
        "weights",
    ]
    golden = {row["cluster_id"]: row for row in rows(out / "golden.csv")}
    assert golden[members["1"]["cluster_id"]]["email"] == "a@example.org"
    assert not golden[members["5"]["cluster_id"]]["first"].startswith("=")
    (pair,), (review,), (reject,) = (
        rows(out / f"{n}.csv") for n in ("pairs", "clerical", "rejects")
    )
    assert (pair["left_id"], pair["right_id"], pair["weight_phone"]) == ("1", "2", "4.0")
    assert (review["left_id"], review["right_id"], review["weight"]) == ("3", "4", "-1.0")
    assert reject["line_or_offset"] == "7" and "too,many,cells" in reject["record"]
    assert set(map(frozenset, heard(out).clusters().values())) == clusters(out)
    assert "rejects.csv" in ran.err


def test_a_later_run_continues_and_export_agrees(command, files, state, name, tmp_path):
    command("dedupe", "a.csv", "--spec", "spec.toml", "--state", state, "--out", "one")
    (tmp_path / "more.csv").write_text(
        "ID,Source,first,last,phone,__deleted\n1,a,,,,true\n9,b,Bob,Vela,3125550177,\n"
    )
    ran = command("dedupe", "more.csv", "--state", state, "--name", name, "--out", "two", "--json")
    assert json.loads(ran.out)["counts"] == {"inserted": 1, "deleted": 1}
    assert "lacks these columns" in ran.err
    assert frozenset({("a", "3"), ("a", "4"), ("b", "9")}) in clusters(tmp_path / "two")
    command("export", "--state", state, "--name", name, "--out", "three")
    assert clusters(tmp_path / "three") == clusters(tmp_path / "two")
    assert [row["line_or_offset"] for row in rows(tmp_path / "three" / "rejects.csv")] == ["7"]
    status = json.loads(command("status", "--state", state, "--name", name, "--json").out)
    assert (status["records"], status["outbox"]) == (5, 0)
    assert "both in cluster" in command("explain", "3", "b:9", "--state", state, "--name", name).out
    assert "0 differences" in command("verify", "--state", state, "--name", name).out


def test_a_run_that_died_is_finished_by_the_same_command(
    command, files, state, tmp_path, monkeypatch
):
    arguments = [
        "dedupe",
        "a.csv",
        "--spec",
        "spec.toml",
        "--state",
        state,
        "--out",
        "out",
        "--batch-size",
        2,
    ]

    def two_batches(*given):
        batches = feeding.prepared_batches(*given)
        yield from (next(batches), next(batches))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(dedupe, "prepared_batches", two_batches)
        command(*arguments, expect=130)
    command(*arguments)
    subscriber = heard(tmp_path / "out")
    assert set(map(frozenset, subscriber.clusters().values())) == clusters(tmp_path / "out")
    assert len(subscriber.membership) == 5


@pytest.mark.parametrize("options", [[], ["--batch-size", 37], ["--state", "state.db"]])
def test_the_result_is_the_same_in_any_order_batch_size_or_process(
    command, tmp_path, monkeypatch, options
):
    write_workload(600, tmp_path, 3)
    header, *lines = (tmp_path / "records.csv").read_text().splitlines(keepends=True)
    # Ten records are replaced by copies of others, and one row has no id.
    late = [f"r{n},{lines[n + 300].partition(',')[2]}" for n in range(10)]
    late.append(f",{lines[0].partition(',')[2]}")
    (tmp_path / "records.csv").write_text("".join([header, *lines, *late]))
    one = command("dedupe", "records.csv", "--out", "one", "--json")
    (tmp_path / "records.csv").write_text("".join([header, *reversed(lines), *late]))
    monkeypatch.setattr(feeding, "LARGE_BYTES", 0)
    monkeypatch.setattr(partitioning, "GROUP_SIZE", 100)
    monkeypatch.setattr(parts, "GROUPS_PER_TASK", 2)
    monkeypatch.setattr(parts, "BATCH_SIZE", 8)
    if not options:
        (tmp_path / "two/.stream-dq-scratch-of-a-killed-run").mkdir(parents=True)
    two = command(
        "dedupe", "records.csv", "--spec", "one/spec.toml", "--out", "two", "--json", *options
    )
    assert result(tmp_path / "one") == result(tmp_path / "two")
    assert json.loads(one.out)["status"] == json.loads(two.out)["status"]
    told = heard(tmp_path / "two").clusters()
    assert set(map(frozenset, told.values())) == clusters(tmp_path / "two")
    assert not list((tmp_path / "two").glob(".*"))


def test_duplicate_free_keeps_a_sources_records_apart(command, files, tmp_path):
    (tmp_path / "c.csv").write_text(HEADER + "1,Ann,Harlan,202-555-0143,,1961-02-14,\n")
    command("dedupe", "a.csv", "c.csv", "--spec", "spec.toml", "--out", "out", "--duplicate-free")
    assert {each for each in clusters(tmp_path / "out") if len(each) > 1} == {
        frozenset({("a", "1"), ("c", "1")})
    }


def test_duplicate_free_keeps_the_specs_id_column(command, tmp_path):
    (tmp_path / "spec.toml").write_text(spec_text(sources='crm = { id_field = "number" }'))
    (tmp_path / "c.csv").write_text(HEADER.replace("id", "number") + "k7,Ann,Harlan,,,,\n")
    command("dedupe", "c.csv", "--spec", "spec.toml", "--out", "out", "--duplicate-free")
    assert clusters(tmp_path / "out") == {frozenset({("c", "k7")})}


def test_standard_input_is_read(files, tmp_path):
    arguments = [Path(sys.executable).with_name("stream-dq"), "dedupe", "-", "--out", "out"]
    subprocess.run(
        arguments, input=PEOPLE, text=True, cwd=tmp_path, check=True, capture_output=True
    )
    assert frozenset({("stdin", "1"), ("stdin", "2")}) in clusters(tmp_path / "out")


def test_decisions_move_between_states(command, files, tmp_path):
    for each in ("one", "two"):
        command("dedupe", "a.csv", "--spec", "spec.toml", "--state", f"{each}.db", "--out", each)
    with Resolver(state="one.db") as resolver:
        resolver.decide("accept", [("a", "3"), ("a", "4")], who="test", note="by phone")
        resolver.undo(resolver.decide("dissolve", [("a", "1")], who="test").decision_id, who="test")
        made = resolver.decisions()
    command("decisions", "export", "made.jsonl", "--state", "one.db")
    assert "2 of 2" in command("decisions", "import", "made.jsonl", "--state", "two.db").out
    again = command("decisions", "import", "made.jsonl", "--state", "two.db", "--json").out
    assert json.loads(again) == {"decisions": 2, "imported": 0, "refusals": []}
    with Resolver(state="two.db") as resolver:
        assert resolver.decisions() == made
        assert [resolver.cluster_of("a", id).size for id in "13"] == [2, 2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[fields]", "[fields", "not valid TOML"),
        ("prior =", "prioor =", '"match.prioor" is not a key of a spec. Did you mean "prior"?'),
        ('"surname"', '"surnam"', 'Did you mean "surname"?'),
        ('["last", "phone"', '["lastt", "phone"', '"lastt" is not a field. Did you mean "last"?'),
        ("prior = -6", 'prior = "low"', "match.prior"),
        ("b = {}", 'b = { columns = { phon = "tel" } }', 'Did you mean "phone"?'),
    ],
)
def test_a_bad_spec_gives_one_message_and_changes_nothing(
    command, files, tmp_path, old, new, message
):
    path = tmp_path / "spec.toml"
    path.write_text(path.read_text().replace(old, new))
    ran = command(
        "dedupe", "a.csv", "--spec", "spec.toml", "--state", "s.db", "--out", "out", expect=1
    )
    assert message in ran.err and "spec.toml" in ran.err and ran.err.count("\n") == 1
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a.csv", "spec.toml"]


def test_input_that_cannot_be_used_leaves_no_state(command, files, tmp_path):
    (tmp_path / "no_ids.csv").write_text("first,last\nAnn,Harlan\n")
    (tmp_path / "orders.csv").write_text("id,sku,price\n1,x,2\n")
    for file, message in [
        ("no_ids", '"id" column'),
        ("orders", "none of the spec's columns"),
        ("gone", "No such file"),
    ]:
        ran = command(
            "dedupe",
            "a.csv",
            f"{file}.csv",
            "--spec",
            "spec.toml",
            "--state",
            "s.db",
            "--out",
            "out",
            expect=1,
        )
        assert message in ran.err
        assert not (tmp_path / "s.db").exists() and not (tmp_path / "out").exists()


def test_an_unreachable_store_or_another_spec_is_refused(command, files, state, name, tmp_path):
    url = f"redis://127.0.0.1:{free_port()}"
    assert "cannot reach Redis" in command("status", "--state", url, expect=4).err
    command("dedupe", "a.csv", "--spec", "spec.toml", "--state", state, "--out", "out")
    before = command("status", "--state", state, "--name", name, "--json").out
    (tmp_path / "spec.toml").write_text(spec_text(name, match="max_block = 9"))
    ran = command(
        "dedupe", "a.csv", "--spec", "spec.toml", "--state", state, "--out", "new", expect=1
    )
    assert "made with another spec" in ran.err and not (tmp_path / "new").exists()
    assert command("status", "--state", state, "--name", name, "--json").out == before


def test_the_demo_shows_a_result_and_spares_other_files(command, tmp_path):
    for _ in range(2):
        out = command("demo", "--records", 300).out
    assert "golden" in out and "stream-dq serve --state stream-dq-demo/state.db" in out
    assert "updated_at" in out
    truth = dict(
        line.split(",")[:2] for line in Path("stream-dq-demo/truth.csv").read_text().split()
    )
    shown = [line.split()[0] for line in out.splitlines() if line.strip()]
    assert len({truth[id] for id in shown if id in truth}) == 1
    assert "holds other files" in command("demo", "--out", tmp_path, expect=1).err


def test_help_imports_nothing_heavy():
    code = "import sys, stream_dq.cli.main; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"numpy", "faust", "redis", "fastapi", "rich"} & set(loaded.stdout.split())


def test_broken_text_is_rejected_in_a_large_file_too(command, tmp_path, monkeypatch):
    lines = ['{"id": "1", "last": "Harlan"}', '{"id": "2", "last": "Har\\ud800"}']
    (tmp_path / "c.jsonl").write_text("\n".join(lines))
    monkeypatch.setattr(feeding, "LARGE_BYTES", 0)
    command("dedupe", "c.jsonl", "--out", "out")
    assert clusters(tmp_path / "out") == {frozenset({("c", "1")})}
    assert [row["line_or_offset"] for row in rows(tmp_path / "out/rejects.csv")] == ["2"]
