"""The Python API's page runs, and names all that is public."""

import re
from pathlib import Path

import msgspec

import stream_dq

PAGE = (Path(__file__).parents[2] / "docs/reference/python-api.md").read_text()


def test_the_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"^```python\n(.*?)^```", PAGE, re.M | re.S):
        exec(example, {})
    printed = capsys.readouterr().out
    assert "(937) 555-0141" in printed and "both in cluster c1" in printed


def test_the_page_names_every_type_method_and_attribute():
    names = {*stream_dq.__all__, *(name for name in vars(stream_dq.Resolver) if name[0] != "_")}
    for name in stream_dq.__all__:
        each = getattr(stream_dq, name)
        if isinstance(each, type) and issubclass(each, msgspec.Struct) and "Event" not in name:
            names.update(each.__struct_fields__)
    assert [name for name in names if not re.search(rf"`(stream_dq\.)?{name}\b", PAGE)] == []
