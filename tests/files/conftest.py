import pytest

from stream_dq.files.options import FileOptions
from stream_dq.files.reading import open_table
from stream_dq.records import Reject


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "people"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        read.warnings = []
        with open_table(
            path, on_warning=read.warnings.append, options=FileOptions(**options)
        ) as table:
            items = list(table)
        read.columns = table.columns
        read.rejects = [
            (item.origin.offset, item.origin.value.decode(), item.reason)
            for item in items
            if isinstance(item, Reject)
        ]
        read.lines = [item.line for item in items if not isinstance(item, Reject)]
        return [item.fields for item in items if not isinstance(item, Reject)]

    return read
