"""Fields that the spec does not know, on a real broker."""

from stream_dq import Resolver
from tests.kafka.people import person


def test_a_message_with_none_of_the_columns_is_rejected_and_the_log_says_so_once(pipeline):
    worker = pipeline.start_worker().wait_until_ready()
    pipeline.send([("a", person(1)), ("a", {"nmae": "Bo"}), ("b", person(2) | {"nmae": "Cy"})])
    pipeline.settle()

    (reject,) = pipeline.table("rejects").values()
    assert "none of the spec's columns" in reject["reason"]
    assert worker.log.count('"nmae"') == 1
    with Resolver(state=pipeline.state, name=pipeline.spec.name) as resolver:
        assert resolver.get("records", "a").fields.items() >= person(1).items()


def test_load_reads_a_file_as_stated_and_keeps_back_a_record_of_other_fields(pipeline, tmp_path):
    column = pipeline.spec.columns[0]
    text = f'{{"id": 1, "{column}": "Ия"}}\n{{"id": 2, "nmae": "Bo"}}\n'
    (tmp_path / "a.jsonl").write_bytes(text.encode("cp1251"))
    arguments = [tmp_path / "a.jsonl", "--encoding", "cp1251"]
    ran = pipeline.run("load", *arguments, check=False)
    assert "line 2: the record has none of the spec's columns" in ran.stderr
    assert [each[column] for each in pipeline.table("records").values()] == ["Ия"]
