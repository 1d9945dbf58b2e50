import pytest

from stream_dq.errors import RecordError
from stream_dq.files.objects import json_lines_table
from stream_dq.files.values import decode_json, flat_fields


def test_json_values_become_text_exactly():
    text = """{"id": 123456789012345678901234, "price": 1.10, "tiny": 1e-400, "ok": true,
        "none": null, "home": {"at": {"zip": "007"}}, "tags": ["a", 2.50], "empty": []}"""
    assert flat_fields(decode_json(text)) == {
        "id": "123456789012345678901234",
        "price": "1.10",
        "tiny": "1e-400",
        "ok": "true",
        "none": "",
        "home.at.zip": "007",
        "tags.0": "a",
        "tags.1": "2.50",
    }


def test_a_long_list_does_not_widen_the_other_rows():
    lines = [f'{{"id": 1, "orders": {[0] * 1000}}}', '{"id": 2}']
    wide, narrow = json_lines_table("dump", lines).rows
    assert "over 1,000 fields" in wide.reason
    assert narrow.fields == {"id": "2"}


def test_values_that_only_msgpack_has():
    assert flat_fields({b"name": "José".encode(), 7: 2.0}) == {"name": "José", "7": "2"}
    with pytest.raises(RecordError, match="not UTF-8"):
        flat_fields({"name": b"\xff"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[1]", "must be an object"),
        ('{"a": ', "not valid JSON"),
        (b'{"a": "\xff"}', "not valid JSON"),
        ('{"a": "\\ud800"}', "not valid JSON"),
        ('{"a.b": 1, "a": {"b": 2}}', "have one path"),
        pytest.param('{"a":' * 20 + "1" + "}" * 20, "nested", id="deep"),
        pytest.param('{"a":' * 9000 + "1" + "}" * 9000, "nested", id="very deep"),
        pytest.param('{"a":' + "1" * 9000 + "}", "not valid JSON", id="endless number"),
    ],
)
def test_an_unusable_record_names_the_cause(text, cause):
    with pytest.raises(RecordError, match=cause):
        flat_fields(decode_json(text))
