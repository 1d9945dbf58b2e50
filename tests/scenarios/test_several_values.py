"""Nested lists and several columns, from the files to every output."""

import json
import re
from pathlib import Path

from stream_dq import Resolver
from tests.cli.running import clusters, command  # noqa: F401
from tests.services.pipeline import wait_for
from tests.web.support import serving

SPEC = """
[fields]
name = { type = "name" }
phones = { type = "phone", several = true, columns = ["home", "phones.*"] }
emails = { type = "email", several = true, separator = ";" }

[sources.crm]
[sources.shop]
columns = { emails = "contacts.*.mail" }
"""
SHOPPER = {
    "name": "Ada Quill",
    "Phones": ["415-555-0110", None, "202 555 0143", "312-555-0177"],
    "contacts": [{"mail": "quill@post.net"}, {"kind": "fax"}, {"mail": "ada@mail.org"}],
}
SEPARATOR = re.compile(r"\x1e|\\u001e|\\x1e|&#30;", re.IGNORECASE)


def test_no_output_shows_the_separator_and_no_value_is_lost(command):  # noqa: F811
    Path("spec.toml").write_text(SPEC)
    Path("crm.csv").write_text(
        "id,name,home,emails\n1,Ada Quill,2025550143,zz@mail.org; ada@mail.org\n"
        "2,Boris Venn,,a@post.net;b@post.net\n"
    )
    Path("shop.jsonl").write_text(json.dumps({"id": "7", **SHOPPER}))
    files, state = ["crm.csv", "shop.jsonl", "--spec", "spec.toml"], ["--state", "state.db"]
    runs = [
        command("dedupe", *files, *state, "--out", "out/first"),
        command("rebuild", *state),
        command("verify", *state),
        command("export", *state, "--out", "out/again"),
        command("explain", "crm:1", "shop:7", *state),
        command("explain", "crm:1", "crm:2", *state, "--json"),
        command("tune", *files, "--out", "out/tune.html"),
        command("standardize", *files[1:], "--parts"),
    ]
    assert frozenset([("crm", "1"), ("shop", "7")]) in clusters(Path("out/again"))
    with Resolver(state="state.db") as resolver:
        cluster = resolver.cluster_of("shop", "7")
        assert resolver.upsert("shop", "7", SHOPPER).records == cluster.records
        assert resolver.upsert_many([("shop", "7", SHOPPER)]) == []
        found = resolver.search({"phones": ["312-555-0177"], "name": "Ada Quill"})
    assert ("shop", "7") in [(each.source, each.id) for each in found]
    assert cluster.values["emails"] == "ada@mail.org; quill@post.net; zz@mail.org"
    assert cluster.values["phones.*"] == "(202) 555-0143; (312) 555-0177; (415) 555-0110"
    assert cluster.records[1].fields == {
        "name": "Ada Quill",
        "home": "",
        "contacts.1.kind": "fax",
        **{f"Phones.{n}": phone or "" for n, phone in enumerate(SHOPPER["Phones"])},
        "contacts.0.mail": "quill@post.net",
        "contacts.2.mail": "ada@mail.org",
    }

    with serving("state.db", "dq") as client:
        wait_for(lambda: "Quill" in client.send("GET", "/search", q="4155550110").text, "the index")
        pages = [
            client.send("GET", f"/clusters/{cluster.cluster_id}"),
            client.send("GET", f"/api/clusters/{cluster.cluster_id}"),
            client.send("GET", "/record", source="shop", id="7"),
            client.send("GET", "/search", q="post.net"),
        ]
    assert {page.status for page in pages} == {200}
    assert "415-555-0110; 202 555 0143" in pages[2].text
    texts = [each.out + each.err for each in runs] + [page.text for page in pages]
    texts += [path.read_text() for path in Path("out").rglob("*.*")]
    assert [found[0] for text in texts if (found := SEPARATOR.search(text))] == []
