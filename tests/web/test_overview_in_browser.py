"""The overview keeps itself up to date, and says why when it cannot."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from stream_dq.web import app
from tests.services.proxy import Proxy
from tests.web.support import STEWARD, TOKENS, serving

expect.set_options(timeout=20_000)


@pytest.fixture
def guarded(installation):
    with serving(installation.state, installation.name, TOKENS) as client:
        yield client


def open_overview(page, url):
    page.clock.install()
    page.goto(url)
    expect(page.locator("#stale")).to_be_hidden()


def refresh(page):
    page.clock.run_for(5000)


def test_a_refresh_leaves_the_details_open_and_focused(page, installation):
    open_overview(page, installation.reader.url)
    page.get_by_text("Details").click()
    installation.writer.decide("reject", "crm:4", "web:5", note="two cousins")
    refresh(page)
    expect(page.locator("#overview")).to_contain_text("two cousins")
    expect(page.get_by_text("Each duplicate counts once")).to_be_visible()
    expect(page.get_by_text("Details")).to_be_focused()


def test_an_ended_sign_in_is_called_that(page, guarded):
    open_overview(page, f"{guarded.url}/?token={STEWARD}")
    page.context.clear_cookies()
    refresh(page)
    expect(page.locator("#stale")).to_contain_text("Your sign-in has ended.")
    page.get_by_role("link", name="Sign in again").click()
    expect(page.get_by_label("secret")).to_be_visible()


def test_a_server_that_is_gone_is_called_that(page, installation):
    with serving(installation.state, installation.name) as client:
        open_overview(page, client.url)
    refresh(page)
    expect(page.locator("#stale")).to_contain_text("The server does not answer.")
    expect(page.get_by_role("link", name="Sign in again")).to_be_hidden()


def test_a_redis_that_hangs_is_reported_until_it_answers(page, on_redis, monkeypatch):
    port = urlsplit(on_redis.state).port
    with (
        Proxy(port) as proxy,
        serving(on_redis.state.replace(f":{port}", f":{proxy.port}"), on_redis.name) as client,
    ):
        open_overview(page, client.url)
        with proxy.cutting(lambda _: True), monkeypatch.context() as patch:
            patch.setattr(app, "STATE_PATIENCE", 0.1)
            refresh(page)
            expect(page.locator("#stale")).to_contain_text("The state does not answer")
            for path in ("/", "/clusters/c1", "/search"):
                answer = client.send("GET", path)
                assert answer.status == 503 and "The state does not answer" in answer.text
            assert on_redis.reader.send("GET", "/").status == 200
        refresh(page)
        expect(page.locator("#stale")).to_be_hidden()
        expect(page.locator(".stale")).to_have_count(0)


def test_the_address_of_a_form_can_be_opened(page, guarded):
    page.goto(f"{guarded.url}/sign-in")
    page.get_by_label("secret").fill(STEWARD)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("#overview")).to_be_visible()
    for path in ("/sign-in", "/sign-out", "/undo", "/erased"):
        page.goto(guarded.url + path)
        expect(page.locator("#overview")).to_be_visible()
