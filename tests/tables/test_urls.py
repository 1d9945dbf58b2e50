"""A faulty URL gets a clear message, and no password is ever shown or stored."""

import sys
import traceback

import pytest

import stream_dq
from tests.services.servers import HOST, free_port
from tests.tables.sql import CUSTOMERS, run

SECRET = "hunter2"


@pytest.fixture
def login(postgres, postgres_url, name):
    """The URL of a role that must give its password, and may only read."""
    postgres.sql(f"CREATE ROLE {name} LOGIN PASSWORD '{SECRET}@/#?'")
    run(postgres_url, *CUSTOMERS, f"GRANT SELECT ON customers TO {name}")
    return postgres_url.replace("//postgres@", f"//{name}:{SECRET}%40%2F%23%3F@")


def test_a_run_neither_shows_nor_stores_the_password(command, login, tmp_path):
    table = f"{login}#customers"
    ran = command("dedupe", table, "--out", "out")
    assert "stream-dq teach" in ran.out
    printed = [ran, command("dedupe", table, "--out", "out", "--state", "state.db", "--json")]
    printed.append(command("investigate", table, "--out", "report"))
    printed.append(command("export", "--state", "state.db", "--out", login, expect=1))
    assert "permission denied" in printed[-1].err
    assert SECRET not in str(printed)
    for path in tmp_path.rglob("*"):
        assert path.is_dir() or SECRET.encode() not in path.read_bytes()


def test_a_wrong_password_is_no_reason_to_try_again(command, login):
    wrong = login.replace("%3F", "")
    for arguments in (("investigate", f"{wrong}#customers"), ("dedupe", "a.csv", "--out", wrong)):
        error = command(*arguments, expect=1).err
        assert "authentication failed" in error and SECRET not in error


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("postgresql://me:SECRET@PLACE/db#t", "is not available"),
        ("postgres://PLACE/db?password=SECRET#t", "is not available"),
        ("postgresql://me:SECRET@PLACE/db?colour=red#t", "colour"),
        ("postgresql://me:a@SECRET@PLACE/db#t", "%40"),
        ("postgresql://me:SECRET#a@PLACE/db#t", "%23"),
        ("postgresql://PLACE/db?password=a#SECRET#t", "%23"),
        ("postgresql://me:a/SECRET@PLACE/db#t", "%2F"),
        ("postgresql://PLACE/db?password=a@SECRET#t", "%40"),
        ("postgresql://me:SECRET/db#t", "cannot be read"),
        ("postgresql+pg8000://me:SECRET@PLACE/db#t", "needs the driver pg8000"),
        ("nodb://me:SECRET@PLACE/db#t", "names no database"),
        ("sqlite://crm.db#t", "three slashes"),
    ],
)
def test_a_faulty_url(url, message):
    url = url.replace("SECRET", SECRET).replace("PLACE", f"{HOST}:{free_port()}")
    with pytest.raises(stream_dq.StreamDQError, match=message) as raised:
        stream_dq.investigate(url)
    assert SECRET not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("investigate a.csv URL", 2),
        ("investigate a.csv --spec URL", 1),
        ("investigate a.csv --limit URL", 2),
        ("status --state URL", 1),
        ("URL", 2),
    ],
)
def test_a_url_in_the_wrong_place(command, arguments, code):
    url = f"postgresql://me:{SECRET}@{HOST}:{free_port()}/db"
    ran = command(*arguments.replace("URL", url).split(), expect=code)
    assert SECRET not in ran.out + ran.err


@pytest.mark.parametrize(
    ("library", "options", "extra"),
    [("sqlalchemy", ["sqlite:///a.db"], "sql"), ("pyarrow", ["a", "--format=parquet"], "parquet")],
)
def test_a_missing_extra_is_named(command, monkeypatch, library, options, extra):
    monkeypatch.setitem(sys.modules, library, None)
    error = command("dedupe", "a.csv", "--out", *options, expect=1).err
    assert f'pip install "stream-dq[{extra}]"' in error
