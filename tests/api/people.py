"""Five records of three people, in each kind of frame."""

import narwhals as nw
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

SPEC = {"fields": {"name": {"type": "name"}, "phone": {"type": "phone"}, "dob": {"type": "date"}}}
PEOPLE = {
    "name": ["William Harlan", "Ada Okonski", "Bill Harlan", "Wen Castell", "OKONSKI, ADA"],
    "phone": [9375550141, 2125550177, 9375550141, None, 2125550177],
    "dob": ["1961-02-14", "1980-07-30", "1961-02-14", None, "1980-07-30"],
}

each_kind = pytest.mark.parametrize(
    "make", [pd.DataFrame, pl.DataFrame, pa.table], ids=["pandas", "polars", "arrow"]
)


def rows(frame):
    found = nw.from_native(frame).rows(named=True)
    return [{name: None if pd.isna(cell) else cell for name, cell in row.items()} for row in found]


def groups(clusters):
    """The ids of each cluster."""
    found = {}
    for row in rows(clusters):
        found.setdefault(row["cluster_id"], []).append(row["id"])
    return sorted(map(sorted, found.values()))
