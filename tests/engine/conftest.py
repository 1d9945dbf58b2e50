import pytest


@pytest.fixture(params=["sqlite", "redis", "cluster"])
def state(request, tmp_path):
    if request.param != "sqlite":
        return request.getfixturevalue(f"{request.param}_url")
    return str(tmp_path / "state.db")
