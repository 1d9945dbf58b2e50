"""Follows docs/how-to/erasure.md with workers running, and then looks everywhere for the person."""

import json
import re
import signal
from base64 import b64decode
from pathlib import Path

import pytest

from stream_dq.engine.engine import Engine
from stream_dq.store.base import TABLES
from tests.scenarios.outputs import rows
from tests.services.pipeline import Pipeline, wait_for
from tests.web.support import serve_command

EXAMPLES = Path(__file__).parents[2] / "examples" / "households"
EDITH = {
    "first_name": "Edwina",
    "last_name": "Varnell",
    "birth_date": "1958-06-21",
    "phone": "808-555-0191",
    "street": "77 Juniper Way",
    "city": "Salem",
    "state": "OR",
    "zip": "97301",
}
TRACES = re.compile(
    r"edwina|varnell|juniper|808\W*555|1958-06-21|6/21/1958|r102[45]", re.IGNORECASE
)
NOTE = "Not Edwina Varnell (records r1024), born 6/21/1958, of 77 Juniper Way, 808.555.0191"
SECOND_SPEC = """
name = "households"
sources.golden = { golden = true, topic = "people.golden" }

[fields]
last_name = { type = "surname" }
phone = { type = "phone" }
address = { type = "address", columns = ["street", "city", "state", "zip"] }

[[match.passes]]
name = "home"
keys = ["address.line + address.postcode"]
rules = [{ name = "surname", when = "exact(last_name)", score = 99 }]
"""


@pytest.fixture
def specs(brokers, redis_url, name, tmp_path):
    """The people, and a second spec that reads their golden records. Each has its topics."""

    def pipeline(file, text):
        text = text.replace('"people', f'"{name}-people').replace('"households', f'"{name}-homes')
        (tmp_path / file).write_text(text)
        return Pipeline(tmp_path / file, brokers, redis_url)

    first = (EXAMPLES / "people.toml").read_text()
    with pipeline("people.toml", first) as people, pipeline("homes.toml", SECOND_SPEC) as homes:
        people.create_topics()
        homes.create_topics(partitions=1)
        yield people, homes


def in_state(pipeline):
    with Engine.open(None, pipeline.state, pipeline.spec.name) as engine:
        found = [row for table in TABLES for page in engine.store.scan(table) for row in page]
    return b" ".join(key + b" " + value for key, value in found).decode("latin-1")


def in_topic(pipeline, topic):
    """What compaction would leave, which works within each partition."""
    latest = {(m.partition(), m.key()): m.value() for m in pipeline.read(topic)}
    live = [key + b" " + value for (_, key), value in latest.items() if value is not None]
    own_rows = re.findall(rb'"row":"(.*?)"', b" ".join(live))
    return b" ".join([*live, *map(b64decode, own_rows)]).decode("latin-1")


def in_pages(client):
    """Every page that links lead to, and the lists of the API."""
    waiting = ["/", "/search?q=Salem", "/api/golden", "/api/decisions", "/api/reviews"]
    pages = {}
    while waiting:
        if (path := waiting.pop()) not in pages:
            pages[path] = client.send("GET", path).text
            links = re.findall(r'href="(/[^"#]*)', pages[path])
            waiting += [each.replace("&amp;", "&") for each in links if "/search?" not in each]
    assert {"/docs", "/review", "/decisions/1"} < pages.keys()
    return " ".join(pages.values())


def places_with_traces(client, people, homes):
    texts = {"pages": in_pages(client), "records": in_topic(people, "records")}
    for label, pipeline in (("people", people), ("homes", homes)):
        texts[f"{label} state"] = in_state(pipeline)
        for topic in ("changelog", "golden", "membership", "decisions"):
            texts[f"{label} {topic}"] = in_topic(pipeline, topic)
    return {place for place, text in texts.items() if TRACES.search(text)}


def test_the_procedure_leaves_no_trace(specs):
    people, homes = specs
    workers = people.start_workers(2)
    homes.start_worker()
    others = {row.pop("id"): row for row in rows(EXAMPLES / "customers.csv")}
    people.send([*others.items(), ("r1024", EDITH), ("r1025", EDITH | {"phone": ""})])
    people.settle()
    name = ("--name", people.spec.name)
    with serve_command(*name, environment=people.environment) as client:
        assert client.decide("keep_apart", "records:8", "records:9", note=NOTE).status == 200
        assert client.decide("keep_apart", "records:10", "records:r1025").status == 200
        people.settle()
        homes.settle()
        unnamed = {"homes membership", "homes decisions"}
        assert len(places_with_traces(client, people, homes) - unnamed) == 10

        # Step 1: find her, and see what would go.
        wait_for(lambda: client.get("/api/golden", q="Edwina Varnell")["items"], "the search")
        dry_run = people.run(
            "forget", "records:r1024", "--whole-cluster", "--dry-run", "--json", *name
        )
        listed = [each["id"] for each in json.loads(dry_run.stdout)["records"]]
        assert listed == ["r1024", "r1025"]

        # Step 2: delete her at the source. One delete arrives, and the other never does.
        people.send([("r1024", None)])
        people.settle()
        for worker in workers:
            worker.process.send_signal(signal.SIGSTOP)
        people.send([("r1025", EDITH)])

        # Step 3: forget her, with that update unread.
        people.run("forget", *(f"records:{id}" for id in listed), *name)
        for worker in workers:
            worker.process.send_signal(signal.SIGCONT)

        # Step 4: wait for an empty outbox.
        people.settle()
        homes.settle()

        assert places_with_traces(client, people, homes) == set()
        assert client.get("/api/status")["records"] == len(others)
    assert people.read("rejects") == homes.read("rejects") == []


@pytest.mark.parametrize("required", [False, True])
def test_a_household_loses_the_address_of_a_golden_record_that_it_cannot_read(
    brokers, redis_url, name, tmp_path, required
):
    (tmp_path / "people.toml").write_text(
        f'name = "{name}"\n[fields]\nname = {{ type = "name" }}\nemail = {{ type = "email" }}\n'
        'street = { type = "address" }'
    )
    (tmp_path / "homes.toml").write_text(
        f'name = "{name}-homes"\nsources.golden = {{ golden = true, topic = "{name}.golden" }}\n'
        f'fields.street = {{ type = "address", required = {json.dumps(required)} }}'
    )
    people, homes = (
        Pipeline(tmp_path / f, brokers, redis_url) for f in ("people.toml", "homes.toml")
    )
    with people, homes:
        for each in (people, homes):
            each.create_topics(partitions=1)
            each.start_worker()
        ada = {"name": "Ada Quill", "email": "ada@larkspur.com"}
        people.send([("1", ada | {"street": "77 Juniper Way"}), ("2", ada)])
        people.settle()
        homes.settle()
        assert len(people.clusters()) == 1 and TRACES.search(in_topic(homes, "golden"))

        people.run("forget", "records:1", "--name", name)
        people.settle()
        homes.settle()

        assert not TRACES.search(in_state(homes) + in_topic(homes, "golden"))
        assert bool(homes.read("rejects")) == required
