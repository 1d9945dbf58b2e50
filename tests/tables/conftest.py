import pytest

from stream_dq.files.urls import open_database
from tests.cli.running import command

__all__ = ["command"]


@pytest.fixture(params=["postgresql", "sqlite"])
def url(request, tmp_path):
    """An empty database."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/tables.db"
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def database(url):
    with open_database(url) as database:
        yield database
