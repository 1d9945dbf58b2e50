"""Households and relations as frames."""

from pathlib import Path

import pandas as pd
import pytest

import stream_dq

EXAMPLE = Path(__file__).parents[2] / "examples/relations"


@pytest.mark.filterwarnings("ignore::stream_dq.DataWarning")
def test_the_frames_are_there_only_if_the_spec_has_them():
    frames = {name: pd.read_csv(EXAMPLE / f"{name}.csv") for name in ("accounts", "contacts")}
    plain = stream_dq.dedupe(frames, EXAMPLE / "crm.toml")
    assert plain.households is None
    assert list(plain.relations["relation"]) == ["parent_id", "account_id", "account_id"]
    for spec in (EXAMPLE / "crm.toml", None):
        result = stream_dq.dedupe(frames, spec, households=True)
        people = result.clusters.merge(result.households, on="cluster_id")
        assert sorted(people.groupby("household_id")["id"].agg(list)) == [["C-1", "C-3"], ["C-2"]]
        assert "households = true" in result.spec.text
