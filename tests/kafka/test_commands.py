"""`topics create`, `load`, `tail` and `rejects`, run in this process against a real broker."""

import json
from pathlib import Path

import pytest
from confluent_kafka.admin import ConfigResource
from typer.testing import CliRunner

from stream_dq.cli.main import app
from stream_dq.errors import InputError, SpecError
from stream_dq.events import EVENT_TYPES
from stream_dq.kafka.admin.sampling import sample_topics
from stream_dq.kafka.contract import contract_files
from stream_dq.kafka.topics import input_topics
from stream_dq.spec.loading import parse_spec
from tests.kafka.decoding import avro, record
from tests.kafka.people import FIELDS, person
from tests.kafka.recovering import publish

TWO_SOURCES = '[sources.crm]\n[sources."web shop"]'


def run(pipeline, *arguments):
    result = CliRunner().invoke(
        app, list(map(str, arguments)), env=pipeline.environment, catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return result.stdout


def contents(pipeline, topic="records"):
    lines = run(pipeline, "tail", topic).splitlines()
    return {message["key"]: message["value"] for message in map(json.loads, lines)}


def write(folder, text, name="export.csv"):
    (folder / name).write_text(text)
    return folder / name


def test_topics_are_created_once_with_their_policies(make_pipeline):
    pipeline = make_pipeline(create=False)
    topics = 1 + len(EVENT_TYPES.keys() - {"households", "relations"})
    assert run(pipeline, "topics", "create", "--partitions", 2).count("created") == topics
    assert run(pipeline, "topics", "create", "--json").count('"exists"') == topics

    names = ["records", "golden", "membership", "decisions", "matches", "rejects"]
    admin = pipeline.connection.admin()
    answers = admin.describe_configs([ConfigResource("topic", pipeline.topic(n)) for n in names])
    found = [answer.result() for answer in answers.values()]
    assert [each["cleanup.policy"].value for each in found] == ["compact"] * 4 + ["delete"] * 2
    assert not any(each["cleanup.policy"].is_default for each in found)
    assert {int(each["delete.retention.ms"].value) for each in found[:4]} == {30 * 86_400_000}


def test_a_mistyped_topic_is_answered_with_the_nearest_name(make_pipeline):
    pipeline = make_pipeline()
    records = pipeline.topic("records")
    with pytest.raises(InputError, match=f'first row. Did you mean "{records}"'):
        sample_topics(pipeline.connection.brokers, [records[:-1]], 10)
    with pytest.raises(InputError, match='Did you mean "golden"'):
        run(pipeline, "tail", "goldn")


def test_only_a_topic_of_the_spec_is_left_to_topics_create(make_pipeline):
    pipeline = make_pipeline(create=False)
    with pytest.raises(InputError, match="Run `stream-dq topics create`"):
        run(pipeline, "tail", "golden")
    with pytest.raises(InputError, match=r"only when it sends the first row\.$"):
        run(pipeline, "tail", "QQQQ")


def test_each_source_gets_a_legal_topic_of_its_own():
    topics = input_topics(parse_spec(f'{FIELDS}{TWO_SOURCES}\n[sources."web/shop"]\n[sources.erp]'))
    assert (topics["crm"], topics["erp"]) == ("dq.records", "dq.records.erp")
    assert topics["web shop"].startswith("dq.records.web_shop-")
    assert len(set(topics.values())) == 4
    with pytest.raises(SpecError, match=r"both use the topic dq\.golden"):
        input_topics(parse_spec(f'{FIELDS}[sources.crm]\ntopic = "dq.golden"'))


def test_a_file_without_a_source_column_goes_to_the_only_source(pipeline, tmp_path):
    file = write(tmp_path, "ID,last_name,__deleted\n1,Åberg,\n2,Osei,\n2,,true\n")
    assert "3" in run(pipeline, "load", file).split()
    again = json.loads(run(pipeline, "load", file, "--json"))
    assert again == {"sent": {pipeline.topic("records"): 3}, "rejected": 0}
    assert contents(pipeline) == {"1": {"last_name": "Åberg"}, "2": None}
    [sampled] = sample_topics(pipeline.brokers, [pipeline.topic("records")], 10)["records"].records
    assert (sampled.id, sampled.fields) == ("1", {"last_name": "Åberg"})


def test_load_routes_by_source_unless_one_is_chosen(make_pipeline, tmp_path):
    pipeline = make_pipeline(TWO_SOURCES)
    run(pipeline, "load", write(tmp_path, "id,source,last_name\n1,crm,Osei\n1,web shop,Vega\n"))
    run(pipeline, "load", write(tmp_path, "id,source,last_name\n2,x,Lund\n"), "--source", "crm")

    assert contents(pipeline) == {"1": {"last_name": "Osei"}, "2": {"last_name": "Lund"}}
    shop = input_topics(pipeline.spec)["web shop"]
    assert contents(pipeline, shop) == {"1": {"last_name": "Vega"}}
    with pytest.raises(InputError, match=r'no source "export".*--source'):
        run(pipeline, "load", write(tmp_path, "id,last_name\n3,Kaur\n"))


def test_load_never_mixes_named_sources_and_reports_rows_that_it_left(pipeline, tmp_path):
    with pytest.raises(InputError, match='no source "crm"'):
        run(pipeline, "load", write(tmp_path, "id,source,last_name\n1,crm,Osei\n"))
    with pytest.raises(InputError, match="1 of the rows could not be sent"):
        run(pipeline, "load", write(tmp_path, "id,last_name\n,Osei\n2,Vega\n"))
    assert contents(pipeline) == {"2": {"last_name": "Vega"}}


def test_a_delete_keeps_its_version(make_pipeline, tmp_path):
    pipeline = make_pipeline(top='version_field = "v"')
    run(pipeline, "load", write(tmp_path, "id,v,__deleted\n1,7,true\n"))
    assert contents(pipeline) == {"1": {"v": "7", "__deleted": "true"}}


def test_rejects_are_replayed_once_and_never_over_a_newer_record(make_pipeline, registry):
    pipeline = make_pipeline()
    header = registry.add({"type": "object"}, "JSON")
    framed = [(key, header + json.dumps(person(n)).encode()) for n, key in enumerate("ab")]
    worker = pipeline.start_worker()
    pipeline.send([*framed, ("b", person(9)), ("c", b"not JSON")])
    pipeline.settle()
    worker.stop()
    assert run(pipeline, "rejects", "list").count("\n") == 3
    assert run(pipeline, "rejects", "list", "--reason", "schema registry").count("\n") == 2

    pipeline.environment["STREAM_DQ_SCHEMA_REGISTRY"] = registry.url

    def replay(*options):
        rows = run(pipeline, "rejects", "replay", *options).splitlines()[1:]
        return {row.rsplit(None, 1)[0].strip(): int(row.split()[-1]) for row in rows}

    assert (
        replay("--dry-run") == replay() == {"replayed": 1, "superseded": 1, "still unreadable": 1}
    )
    assert json.loads(run(pipeline, "rejects", "replay", "--json"))["replayed"] == 0
    pipeline.start_worker()
    pipeline.settle()
    surnames = {golden["values"]["last_name"] for golden in pipeline.table("golden").values()}
    assert surnames == {person(0)["last_name"], person(9)["last_name"]}


def test_schema_ids_in_headers_are_read_and_survive_a_replay(make_pipeline, registry):
    pipeline = make_pipeline()
    row = record("Row", last_name="string")
    headers = {"__key_schema_id": registry.add("int"), "__value_schema_id": registry.add(row)}
    # As text, the Avro number 25 is "2" and 26 is "4".
    publish(pipeline, [("2", person(2)), ("4", person(4)), ("25", person(25))])
    framed = [(avro("int", 25), None), (avro("int", 26), avro(row, {"last_name": "Osei"}))]
    pipeline.send(framed, headers=headers)
    publish(pipeline, [])
    assert run(pipeline, "rejects", "list", "--reason", "schema registry").count("\n") == 2

    pipeline.environment["STREAM_DQ_SCHEMA_REGISTRY"] = registry.url
    assert json.loads(run(pipeline, "rejects", "replay", "--json"))["replayed"] == 2
    assert json.loads(run(pipeline, "rejects", "replay", "--json"))["superseded"] == 2
    publish(pipeline, [])
    assert set(pipeline.table("membership")) == {"records:2", "records:4", "records:26"}


def test_the_contract_in_the_repository_is_current():
    folder = Path(__file__).parents[2] / "topics"
    kept = {path.name: path.read_text() for path in folder.glob("*.json")}
    assert kept == contract_files(), "run `make topics`"
