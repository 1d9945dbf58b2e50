"""The overview's figures, and reads beside slow work."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event, Semaphore
from types import SimpleNamespace

import pytest

from stream_dq.web import activity
from stream_dq.web.pages import histogram
from stream_dq.web.search.golden import GoldenSearch
from tests.services.pipeline import wait_for
from tests.web.support import ADA, record_path


def test_counts_that_are_slow_to_take_stay_together(client, monkeypatch):
    monkeypatch.setattr(activity, "QUICK_SECONDS", -1)
    wait_for(lambda: client.site.activity._tally, "the first count")
    monkeypatch.setattr(client.site.activity, "_rest_until", float("inf"))
    for source, id in (("crm", "4"), ("web", "5"), ("crm", "6")):
        client.ok("DELETE", record_path(source, id))
    shown = client.send("GET", "/").text
    assert ">2 duplicates found" in shown and "Counted at" in shown
    monkeypatch.setattr(client.site.activity, "_rest_until", 0)
    client.site.activity.step()
    assert client.get("/api/status")["clusters"] == 2
    assert "Counted at" not in client.send("GET", "/").text


def test_a_slow_stream_and_a_quiet_one_are_told_apart(client, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: now, thread_time=lambda: 0)
    now = 0
    monkeypatch.setattr(activity, "time", clock)
    watched = activity.Activity("any", client.site._connect())
    monkeypatch.setattr(client.site, "activity", watched)
    assert "No new record since this server started" in client.send("GET", "/").text
    client.site.writer.upsert_many(("web", f"s{n}", ADA) for n in range(23))
    for now in range(5, 700, 5):
        watched.step()
        if now == 55:
            assert "23 records in the last minute" in client.send("GET", "/").text
    assert "The last record arrived at" in client.send("GET", "/").text


def test_a_sampled_histogram_adds_up_to_the_counts(client, monkeypatch):
    monkeypatch.setattr(histogram, "SAMPLED", 100)
    twins = [ADA | {"last": f"V{n // 2}", "email": f"v{n // 2}@example.com"} for n in range(600)]
    client.site.writer.upsert_many(("web", f"v{n}", each) for n, each in enumerate(twins))
    client.site.read(lambda tx: tx.store.reserve("cluster_ids", 2_000))
    found = client.site.read(
        lambda tx: histogram.histogram(tx.store, client.site.activity.tally(tx.store))
    )
    assert found.is_estimate
    assert [band for band in found.bands if any(band[1:])] == [
        ("10–50%", 0, 1),
        ("over 99.9%", 302, 0),
    ]


@pytest.mark.parametrize("state", ["sqlite", "redis"], indirect=True)
def test_reads_are_answered_while_writes_and_scans_are_stuck(page, client, monkeypatch):
    release, entered = Event(), Semaphore(0)

    def stuck(work):
        return lambda *given: (entered.release(), release.wait(), work(*given))[-1]

    engine = client.site.writer._engine
    monkeypatch.setattr(engine, "apply_one", stuck(engine.apply_one))
    monkeypatch.setattr(GoldenSearch, "run", stuck(GoldenSearch.run))
    with ThreadPoolExecutor(24) as others:
        try:
            slow = [others.submit(client.get, "/api/golden") for _ in range(12)]
            paths = [record_path("web", f"w{n}") for n in range(12)]
            slow += [others.submit(client.ok, "PUT", path, ADA) for path in paths]
            assert all(entered.acquire(timeout=30) for _ in range(13))
            assert client.get(f"/api/clusters/{client.cluster_id('crm', '1')}")["size"] == 3
            assert client.ok("POST", "/api/search", ADA)["items"]
            for path in ("/review", f"/clusters/{client.cluster_id('crm', '1')}"):
                assert page.goto(client.url + path).ok
        finally:
            release.set()
    assert all(each.result() for each in slow)
