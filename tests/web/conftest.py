import pytest
from playwright.sync_api import sync_playwright

from stream_dq import Resolver
from tests.services import program
from tests.web.support import RECORDS, SPEC, TOKENS, serving


@pytest.fixture
def spec(tmp_path, name):
    (tmp_path / "spec.toml").write_text(SPEC.replace("NAME", name))
    return tmp_path / "spec.toml"


@pytest.fixture
def state(request, spec, tmp_path):
    """On SQLite, unless a test gives the parameter "redis"."""
    on_redis = getattr(request, "param", "") == "redis"
    url = request.getfixturevalue("redis_url") if on_redis else str(tmp_path / "state.db")
    with Resolver(spec, url) as resolver:
        assert resolver.upsert_many(RECORDS) == []
    return url


@pytest.fixture
def client(state, name):
    with serving(state, name) as client:
        yield client


@pytest.fixture
def guarded(state, name):
    with serving(state, name, TOKENS) as client:
        yield client


# Playwright keeps an event loop running in this thread, so it must end with the module.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def page(browser):
    """Fails the test if a script fails, a dialog opens or a request leaves loopback."""
    faults = []
    with browser.new_context(viewport={"width": 1440, "height": 860}) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on(
            "console", lambda line: "Content Security" in line.text and faults.append(line.text)
        )
        page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))
        yield page
    assert faults == []
