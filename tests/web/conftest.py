import uuid
from typing import NamedTuple

import pytest
from playwright.sync_api import sync_playwright

from stream_dq import Resolver
from tests.services import program
from tests.web.support import RECORDS, SPEC, TOKENS, Client, serving
from tests.web.wide import workers_if_on_redis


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


@pytest.fixture
def second(request, client, spec, state, name):
    """The other steward's server. On Redis it is another one, and workers write meanwhile."""
    if not state.startswith("redis"):
        yield client
        return
    with workers_if_on_redis(request, spec, state), serving(state, name) as second:
        yield second


class Installation(NamedTuple):
    """Records go in by one server, and a steward reads by the other. On Redis workers write."""

    state: str
    name: str
    writer: Client
    reader: Client

    def store(self, records):
        versioned = [(source, id, fields | {"changed": "1"}) for source, id, fields in records]
        assert self.writer.site.writer.upsert_many(versioned) == []
        position = self.reader.site.read(lambda tx: tx.position)
        self.reader.site.indexer.wait_for(position, 60)


def install(request, folder, state):
    name, spec = f"t{uuid.uuid4().hex[:12]}", folder / "spec.toml"
    listed = 'other_emails = { type = "email", several = true, separator = ";" }'
    text = SPEC.replace("NAME", name).replace("[fields]", f"[fields]\n{listed}")
    spec.write_text(f'version_field = "changed"{text}')
    Resolver(spec, state).close()
    with (
        workers_if_on_redis(request, spec, state, changed="1"),
        serving(state, name) as writer,
        serving(state, name) as reader,
    ):
        installation = Installation(state, name, writer, reader)
        installation.store(RECORDS)
        yield installation


# Workers take seconds to start, so a module's tests share them, each with people of its own.
@pytest.fixture(scope="module")
def on_sqlite(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installation")
    yield from install(request, folder, str(folder / "state.db"))


@pytest.fixture(scope="module")
def on_redis(request, tmp_path_factory, redis_url, brokers):
    yield from install(request, tmp_path_factory.mktemp("installation"), redis_url)


@pytest.fixture(params=["sqlite", "redis"])
def installation(request):
    return request.getfixturevalue(f"on_{request.param}")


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
