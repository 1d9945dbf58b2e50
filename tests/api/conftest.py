import pandas as pd
import pytest

import stream_dq
from stream_dq.demo.customers import write_workload


@pytest.fixture(scope="session")
def workload(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workload")
    write_workload(400, folder, 3)
    return folder


@pytest.fixture(scope="session")
def customers(workload):
    return pd.read_csv(workload / "records.csv")


@pytest.fixture(scope="session")
def truth(workload):
    return pd.read_csv(workload / "truth.csv", dtype=str)


@pytest.fixture(scope="session")
def learned(customers):
    return stream_dq.dedupe(customers)
