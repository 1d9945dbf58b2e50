"""A small spec whose weights are pinned, its records, and a plain HTTP client."""

import asyncio
import json
import re
import subprocess
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import NamedTuple
from urllib.parse import quote, urlencode

from aiohttp import web

from stream_dq.web.access import Access, parse_tokens
from stream_dq.web.app import App
from stream_dq.web.site import Site
from tests.services.pipeline import STREAM_DQ, wait_for

# Equal names alone weigh -2 bits, which is clerical. With an equal e-mail address they match.
SPEC = """
name = "NAME"

[fields]
first = { type = "text" }
last = { type = "text" }
email = { type = "email" }
phone = { type = "phone" }
city = { type = "text" }

[sources.crm]
[sources.web]

[match]
prior = -10
lookalikes = {}
passes = [{ name = "main", keys = ["last", "email"] }]

[match.comparisons]
first.levels = [
    { test = "exact", weight = 4 },
    { test = "edits <= 1", weight = 3 },
    { test = "else", weight = -4 },
]
last.levels = [{ test = "exact", weight = 4 }, { test = "else", weight = -4 }]
email.levels = [{ test = "exact", weight = 12 }, { test = "else", weight = 0 }]
"""

ADA = {"first": "Ada", "last": "Quill", "email": "ada@example.com"}
RECORDS = [
    ("crm", "1", ADA | {"city": "Springfield", "phone": "202-555-0143"}),
    ("crm", "2", ADA | {"city": "Springfield"}),
    ("web", "3", ADA | {"city": "Troy"}),
    ("crm", "4", {"first": "Jon", "last": "Marsh", "city": "Salem"}),
    ("web", "5", {"first": "John", "last": "Marsh", "city": "Salem"}),
    ("crm", "6", {"first": "Robert", "last": "O'Núñez", "city": "Dover"}),
    ("web", "9", {"first": "Adeline", "last": "Harlan", "email": "harlan@example.org"}),
]

STEWARD, READER = "s" * 20, "r" * 20
TOKENS = f"desk:steward:{STEWARD}\naudit:read-only:{READER}"


def record_path(source, id):
    return f"/api/records/{quote(source, safe='')}/{quote(id, safe='')}"


def refs(*names):
    return [dict(zip(("source", "id"), name.split(":"), strict=True)) for name in names]


class Answer(NamedTuple):
    status: int
    headers: dict
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class Client:
    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        self.headers = {"Content-Type": "application/json"}

    def send(self, method, path, body=None, headers=None, **query):
        """A body that is a dict goes as JSON."""
        if isinstance(body, dict):
            body = json.dumps(body)
        headers = self.headers | (headers or {})
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            target = f"{path}?{urlencode(query, doseq=True)}" if query else path
            connection.request(method, target, body, headers)
            answer = connection.getresponse()
            return Answer(answer.status, dict(answer.headers), answer.read().decode())

    def ok(self, method, path, body=None, **query):
        answer = self.send(method, path, body, **query)
        assert answer.status == 200, answer.text
        return answer.json

    def get(self, path, **query):
        return self.ok("GET", path, **query)

    def cluster_id(self, source, id):
        return self.get(record_path(source, id))["cluster_id"]

    def decide(self, kind, *names, **more):
        return self.send("POST", "/api/decisions", {"kind": kind, "records": refs(*names), **more})


@contextmanager
def serving(state, name, tokens=""):
    """The server in a thread, which starts much sooner than a process."""
    with (
        closing(Site(state, name, None)) as site,
        closing(asyncio.new_event_loop()) as loop,
        TemporaryDirectory() as folder,
    ):
        access = Access("127.0.0.1", parse_tokens(tokens), ["dq.example.com"], Path(folder))
        runner = web.AppRunner(App(site, access).build(), shutdown_timeout=0.1)
        thread = Thread(target=loop.run_forever)
        thread.start()

        def run(work):
            asyncio.run_coroutine_threadsafe(work, loop).result()

        try:
            run(runner.setup())
            run(web.TCPSite(runner, "127.0.0.1", 0).start())
            wait_for(lambda: site.indexer.progress == 1, "the index")
            client = Client(runner.addresses[0][1])
            client.site = site
            yield client
        finally:
            run(runner.cleanup())
            loop.call_soon_threadsafe(loop.stop)
            thread.join()


@contextmanager
def serve_command(*arguments, environment=None):
    """`stream-dq serve` as a user runs it. The client sends the token that it prints, if any."""
    command = [*STREAM_DQ, "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            found = re.search(
                r"http://127\.0\.0\.1:(\d+)/(\?token=(\w+))?", process.stdout.readline()
            )
            assert found, "serve did not start"
            client = Client(int(found[1]))
            client.process, client.link = process, found[0]
            if found[3]:
                client.headers["Authorization"] = f"Bearer {found[3]}"
            yield client
        finally:
            process.terminate()
    assert process.returncode == 0
