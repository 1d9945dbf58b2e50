import os
import socket
from urllib.parse import urlencode

import pytest

from stream_dq.errors import InputError
from stream_dq.web import access, api
from stream_dq.web.access import Access, Visitor, parse_tokens
from stream_dq.web.pages import clusters, decisions, overview, pairs, search
from stream_dq.web.pages.rendering import local_url
from stream_dq.web.server import run_server
from tests.web.support import READER, STEWARD, TOKENS, Client, refs, serve_command

ENDPOINTS = [e for each in (api, overview, search, clusters, pairs, decisions) for e in each.routes]
MERGE = {"kind": "merge", "records": refs("crm:1", "web:9")}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def path_of(endpoint):
    ids = {"cluster_id": "c1", "other_id": "c2", "household_id": "h3", "decision_id": 1}
    return endpoint.path.format(source="crm", id="1", **ids)


def test_every_endpoint_needs_a_token_and_every_change_a_steward(guarded):
    for endpoint in ENDPOINTS:
        for headers in ({}, bearer("x" * 20), {"Cookie": f"{access.COOKIE}={STEWARD}"}):
            answer = guarded.send(endpoint.method, path_of(endpoint), headers=headers)
            assert answer.status == 401 and "Quill" not in answer.text, endpoint.path
        changes = endpoint.method != "GET" and endpoint.path not in ("/api/search", "/api/check")
        answer = guarded.send(endpoint.method, path_of(endpoint), headers=bearer(READER))
        assert (answer.status == 403) == changes, endpoint.path


def test_a_decision_names_its_token(guarded):
    def who(body):
        made = guarded.send("POST", "/api/decisions", body, bearer(STEWARD)).json
        # While it stands, the same decision would not be logged again.
        guarded.send("POST", f"/api/decisions/{made['decision_id']}/undo", {}, bearer(STEWARD))
        return made["who"]

    assert who(MERGE) == "desk"
    assert who(MERGE | {"who": "audit"}) == "audit (via desk)"


def test_a_session_ends_at_sign_out_and_by_age(guarded, monkeypatch):
    def sign_in():
        cookie = guarded.send("POST", "/sign-in", f"token={READER}", FORM).headers["Set-Cookie"]
        assert "HttpOnly" in cookie and "SameSite=Lax" in cookie and READER not in cookie
        return {"Cookie": cookie.partition(";")[0]}

    session = sign_in()
    assert guarded.send("GET", "/", headers=session).status == 200
    guarded.send("POST", "/sign-out", headers=session)
    assert guarded.send("GET", "/", headers=session).status == 401
    monkeypatch.setattr(access, "SESSION_SECONDS", -1)
    assert guarded.send("GET", "/", headers=sign_in()).status == 401


def test_requests_from_other_sites_are_refused(client):
    for headers in (
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert client.send("POST", "/api/decisions", MERGE, headers).status == 403
        assert client.send("POST", "/undo", "decision_id=1", FORM | headers).status == 403
    assert (
        client.send("POST", "/api/decisions", MERGE, {"Content-Type": "text/plain"}).status == 415
    )
    assert client.get("/api/decisions")["items"] == []
    assert client.send("POST", "/api/decisions", MERGE, {"Origin": client.url}).status == 200


def test_foreign_host_headers_are_refused(client):
    for host in ("other.example", "localhost.other.example", "other.example@localhost", "[", ""):
        assert client.send("GET", "/api/status", headers={"Host": host}).status == 400, host
    for host in ("localhost:9", "[::1]:9", "DQ.example.com"):
        assert client.send("GET", "/api/status", headers={"Host": host}).status == 200, host


def test_a_large_body_is_refused_whether_or_not_it_gives_its_length(client):
    assert client.send("POST", "/api/search", "", {"Content-Length": str(1 << 30)}).status == 413
    assert client.send("POST", "/api/search", iter([b" " * (1 << 20), b"{}"])).status == 413


def test_a_form_leads_only_to_this_site(client):
    for url in ("//other.example", "https://other.example", "/\\other.example", "/\t/x", "/a\n"):
        assert local_url(url) == "/"
    client.decide("merge", "crm:1", "web:9")
    form = urlencode({"decision_id": 1, "back": "//other.example"})
    assert client.send("POST", "/undo", form, FORM).headers["Location"] == "/?done=1"


def test_any_address_but_loopback_needs_tokens(tmp_path):
    for host in ("0.0.0.0", "::", "", "192.0.2.1", "dq.example.com"):
        with pytest.raises(InputError, match="needs tokens"):
            Access(host, {}, [], tmp_path)


def test_tokens_are_read_from_lines_or_commas_and_faults_quote_no_secret():
    text = f"# a, b\r\n\r\nnight desk : steward : {STEWARD}:x , audit:read-only:{READER}\r\n"
    assert parse_tokens(text) == {
        f"{STEWARD}:x": Visitor("night desk", True),
        READER: Visitor("audit", False),
    }
    for faulty in (STEWARD, f"a:admin:{STEWARD}", "a:steward:sssss", f"{TOKENS}\n{TOKENS}"):
        with pytest.raises(InputError, match=r"token \d") as error:
            parse_tokens(faulty)
        assert "sssss" not in str(error.value)


def test_a_port_in_use_and_an_empty_tokens_file_are_explained(state, tmp_path):
    (tmp_path / "empty").write_text("# none yet\n")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = taken.getsockname()
        for file, cause in ((None, "already in use"), (tmp_path / "empty", "holds no tokens")):
            options = {"host_names": [], "held_offsets": None, "index_file": None}
            options |= {"no_token": False, "folder": tmp_path}
            with pytest.raises(InputError, match=cause):
                run_server(state, None, address, tokens_file=file, announce=print, **options)


def test_the_command_serves_with_a_tokens_file(state, tmp_path):
    (tmp_path / "tokens").write_text(TOKENS, encoding="utf-8-sig")
    with serve_command("--state", state, "--tokens-file", tmp_path / "tokens") as client:
        assert client.send("GET", "/health").status == 200
        assert client.send("GET", "/api/status").status == 401
        answer = client.send("POST", "/api/decisions", MERGE, bearer(STEWARD))
        assert answer.json["who"] == "desk"


def test_by_default_a_token_is_made_and_kept_and_so_is_a_sign_out(state, tmp_path):
    environment = os.environ | {"XDG_CONFIG_HOME": str(tmp_path), "HOME": str(tmp_path)}

    def sign_in(stranger, link):
        answer = stranger.send("GET", link.removeprefix(stranger.url))
        assert (answer.status, answer.headers["Location"]) == (303, "/")
        return {"Cookie": answer.headers["Set-Cookie"].partition(";")[0]}

    with serve_command("--state", state, environment=environment) as first:
        stranger = Client(first.port)
        assert stranger.send("GET", "/api/status").status == 401
        assert stranger.send("POST", "/api/forget", {"cluster_id": "c1"}).status == 401
        assert stranger.send("GET", "/", token="x" * 32).status == 401
        kept, closed = sign_in(stranger, first.link), sign_in(stranger, first.link)
        stranger.send("POST", "/sign-out", headers=closed)
    with serve_command("--state", state, environment=environment) as second:
        assert second.headers == first.headers and second.get("/api/status")["records"]
        stranger = Client(second.port)
        assert stranger.send("GET", "/", headers=kept).status == 200
        assert stranger.send("GET", "/", headers=closed).status == 401
    (token,) = tmp_path.rglob("token")
    assert token.stat().st_mode & 0o077 == 0


def test_the_token_can_be_turned_off(state):
    with serve_command("--state", state, "--no-token") as client:
        assert Client(client.port).send("GET", "/api/status").status == 200
