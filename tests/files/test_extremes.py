"""Files that are far larger within than they look, and times that Python's types cannot hold."""

import subprocess
import sys
from datetime import date, datetime, time

import pyarrow as pa
import pytest
from openpyxl.utils.datetime import MAC_EPOCH

from stream_dq.errors import InputError
from stream_dq.files.table import MAX_LINE
from tests.files.saving import parquet, workbook

READ_UNDER_A_CAP = """
import resource, sys
from pathlib import Path
from stream_dq.files.reading import open_table
resource.setrlimit(resource.RLIMIT_AS, (300 << 20, 300 << 20))
with open_table(Path(sys.argv[1])) as table:
    print([getattr(row, "reason", None) or row.fields["id"] for row in table])
"""


@pytest.mark.parametrize(
    ("before", "filler", "after"),
    [("id,a\n1,x\n2,", "x,", "\n3,x\n"), ('{"id": 1}\n{"a": "', "xx", '"}\n{"id": 3}\n')],
    ids=["CSV", "JSON Lines"],
)
def test_a_huge_line_costs_one_row_and_little_memory(tmp_path, before, filler, after):
    with (path := tmp_path / "huge").open("w") as file:
        file.writelines([before, *[filler * 500_000] * 150, after])
    ran = subprocess.run([sys.executable, "-c", READ_UNDER_A_CAP, path], capture_output=True)
    path.unlink()
    assert ran.stdout == b"['1', 'the line is over 1,000,000 characters long', '3']\n", ran.stderr


@pytest.mark.parametrize(
    ("row", "reason"),
    [("," * 20_000 + "x", "over 16,384 cells"), ('2,"a\n' + "x" * MAX_LINE + '."', "never closed")],
    ids=["cells", "quoted"],
)
def test_a_row_past_a_limit_is_rejected_alone(read, row, reason):
    assert [each["id"] for each in read(f"id,a\n1,x\n{row}\n3,x\n")] == ["1", "3"]
    assert reason in read.rejects[0][2]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on a process's memory")
@pytest.mark.parametrize("far", ["BZ1048576", "XFD1048576"])
def test_a_far_cell_is_refused_and_another_sheet_can_be_read(read, far):
    rows = [["id", "name"], [1, "Ann"]]
    content = workbook(rows, rows, change=lambda book: book["part 1"].__setitem__(far, "x"))
    with pytest.raises(InputError, match="a cell far from the rest"):
        read(content)
    assert read(content, sheet="part 0") == [{"id": "1", "name": "Ann"}]


def test_a_cell_far_to_the_right_costs_its_own_row(read):
    rows = [["id", "name"], [1, "Ann"], [2, "Bo"]]
    content = workbook(rows, change=lambda book: book["part 0"].__setitem__("XFD3", "x"))
    assert read(content) == [{"id": "1", "name": "Ann"}]
    assert [line for line, _, _ in read.rejects] == [3]


@pytest.mark.parametrize("epoch", [None, MAC_EPOCH])
def test_dates_before_1900_in_a_workbook(read, epoch):
    values = [date(1850, 3, 4), datetime(1899, 1, 2, 9, 30), date(1985, 3, 4), time(9, 30), -5]
    rows = [[], [None, "id", "born"], *([None, n, value] for n, value in enumerate(values))]
    content = workbook(rows, change=lambda book: epoch and setattr(book, "epoch", epoch))
    expected = ["1850-03-04", "1899-01-02T09:30:00", "1985-03-04", "09:30:00", "-5"]
    assert [row["born"] for row in read(content)] == expected


NANOS = 1_700_000_000_123_456_789


@pytest.mark.parametrize(
    ("kind", "value", "text"),
    [
        (pa.timestamp("ns"), NANOS, "2023-11-14T22:13:20.123456789"),
        (pa.timestamp("ns"), -1, "1969-12-31T23:59:59.999999999"),
        (pa.timestamp("ns", "+02:00"), NANOS, "2023-11-15T00:13:20.123456789+02:00"),
        (pa.timestamp("ms"), 253_402_300_800_000, "10000-01-01T00:00:00.000"),
        (pa.timestamp("us", "No/Where"), 0, "1970-01-01T00:00:00.000000+00:00"),
        (pa.date32(), 2_932_897, "10000-01-01"),
        (pa.duration("s"), 10**17, "100000000000000000 s"),
    ],
)
def test_a_parquet_time_is_read_whatever_its_size(read, kind, value, text):
    columns = {
        "at": pa.array([value, None], kind),
        "all": pa.array([[{"at": value}], []], pa.list_(pa.struct({"at": kind}))),
    }
    assert read(parquet(columns)) == [{"at": text, "all.0.at": text}, {"at": "", "all.0.at": ""}]


def test_sparks_timestamps_do_not_wrap_around(read):
    columns = {"at": [datetime(9999, 12, 31), datetime(1600, 1, 2)]}
    content = parquet(columns, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(content) == [{"at": "9999-12-31"}, {"at": "1600-01-02"}]


def test_parquet_text_that_is_not_utf8_costs_one_row(read):
    names = pa.array([b"Jos\xe9", b"Ann"]).view(pa.string())
    assert read(parquet({"name": names})) == [{"name": "Ann"}]
    assert "not UTF-8" in read.rejects[0][2]


def test_a_damaged_parquet_column_name_is_a_clear_error(read):
    content = parquet({"name": ["Ann"]}, store_schema=False).replace(b"name", b"n\xe9me")
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        read(content)
