"""The pages beside a worker, on real Kafka and Redis."""

import json

import pytest
from playwright.sync_api import expect

from tests.services.pipeline import Pipeline, wait_for
from tests.web.support import RECORDS, serve_command, serving
from tests.web.test_browser import click, confirm
from tests.web.wide import workers_at_work


def test_a_merge_made_on_a_page_reaches_a_subscriber(page, spec, brokers, redis_url, name):
    with Pipeline(spec, brokers, redis_url) as pipeline:
        pipeline.create_topics(partitions=1)
        worker = pipeline.start_worker()
        for source, topic in (("crm", "records"), ("web", "records.web")):
            pipeline.send([(id, fields) for of, id, fields in RECORDS if of == source], topic)
        worker.wait_until_ready()
        pipeline.settle()
        before = {key: each["cluster_id"] for key, each in pipeline.table("membership").items()}
        old_ids = {before["crm:1"], before["web:9"]}
        assert len(old_ids) == 2

        with serve_command("--name", name, environment=pipeline.environment) as client:
            page.goto(client.link)
            page.goto(f"{client.url}/merge?left={before['crm:1']}&right={before['web:9']}")
            page.get_by_role("button", name="Merge 4 records").click()
            page.get_by_role("button", name="Merge", exact=True).click()
            expect(page.locator(".member")).to_have_count(4, timeout=20_000)
            pipeline.settle()
            kept = client.cluster_id("web", "9")
            values = client.get(f"/api/clusters/{kept}")["values"]

            worker.kill()
            pipeline.send([(f"late{n}", {"last": "Vale"}) for n in range(3)])

            def lag():
                page.goto(client.url)
                return page.locator("[data-partition] b").all_inner_texts()

            wait_for(lambda: lag() == ["3", "0"], "the overview to show the lag")

        (retired,) = old_ids - {kept}
        golden = {message.key().decode(): message.value() for message in pipeline.read("golden")}
        assert golden[retired] is None
        merged = json.loads(golden[kept])
        assert (merged["size"], merged["values"]) == (4, values)
        after = {key: each["cluster_id"] for key, each in pipeline.table("membership").items()}
        assert after == {key: kept if id in old_ids else id for key, id in before.items()}
        change = pipeline.table("changes")[retired]
        assert (change["kind"], set(change["old_ids"]), change["new_ids"]) == (
            "merge",
            old_ids,
            [kept],
        )
        assert [each["kind"] for each in pipeline.table("decisions").values()] == ["merge"]


@pytest.mark.parametrize("state", ["redis"], indirect=True)
def test_an_undone_merge_gives_a_subscriber_the_retired_id_back(
    page, client, spec, brokers, state, name
):
    ids = [client.cluster_id("crm", "1"), client.cluster_id("web", "9")]

    def heard():
        """The two clusters' sizes, and the clusters of a record from each."""
        golden, homes = pipeline.table("golden"), pipeline.table("membership")
        sizes = [golden[id]["size"] for id in ids if golden.get(id)]
        return sizes, [homes[key]["cluster_id"] for key in ("crm:1", "web:9") if key in homes]

    with workers_at_work(spec, brokers, state) as pipeline, serving(state, name) as second:
        page.goto(f"{client.url}/merge?left={ids[0]}&right={ids[1]}")
        confirm(page, "Merge 4 records", "Merge")
        wait_for(lambda: heard() == ([4], [ids[0], ids[0]]), "the merge to be published")
        page.goto(f"{second.url}/decisions/1")
        click(page, "Undo")
        wait_for(lambda: heard() == ([3, 1], ids), "the retired id to be published again")
