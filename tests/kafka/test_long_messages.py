"""The longest values that CRMs export, through a real broker."""

import base64
import json

NOTE = " ".join(f"Звонок {n}," for n in range(15_000))[:131_071] + "."


def test_a_long_note_is_published_whole_and_a_longer_one_is_rejected_whole(make_pipeline):
    pipeline = make_pipeline('name = { type = "name" }\nnote = { type = "text" }')
    pipeline.start_worker()
    too_long = {"name": "Bo Ray", "note": "x" * 600_000}
    pipeline.send([("1", {"name": "Ann Lee", "note": NOTE}), ("2", too_long)])
    pipeline.settle()
    (golden,) = pipeline.table("golden").values()
    assert golden["values"]["note"] == NOTE
    (reject,) = pipeline.table("rejects").values()
    assert "the limit is 200,000" in reject["reason"]
    assert json.loads(base64.b64decode(reject["value"])) == too_long
