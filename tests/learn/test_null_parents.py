import json

from stream_dq.files.changes import read_changes
from stream_dq.learn.infer import infer_fields, infer_spec
from stream_dq.learn.null_parents import without_null_parents
from stream_dq.records import Change
from stream_dq.spec.loading import load_spec


def test_a_null_array_or_object_is_no_column(tmp_path):
    full = {"name": "Ada Quill", "tags": ["new", "vip"], "home": {"city": "Dayton"}}
    empty = {"name": "Bo Venn", "tags": None, "home": None}
    path = tmp_path / "people.jsonl"
    path.write_text("\n".join(map(json.dumps, [full, empty] * 5)))
    infer_spec(read_changes([path]), tmp_path / "dq.toml")
    for spec in (load_spec(tmp_path / "dq.toml"), infer_fields(read_changes([path]))):
        assert len(spec.columns) == 3, spec.columns


def test_a_column_that_is_filled_or_is_another_sources_stays():
    records = [
        Change("a", "1", {"phone": "", "phone.1": "2025550143"}),
        Change("a", "2", {"phone": "2025550177", "phone.1": ""}),
        Change("b", "1", {"phone": ""}),
    ]
    assert without_null_parents(records) == records
