import random

import pytest
from rapidfuzz.distance import OSA

from stream_dq import Resolver
from stream_dq.engine.plan import Plan
from stream_dq.spec.loading import parse_spec
from stream_dq.web.search import indexer
from stream_dq.web.search.index import WordIndex
from stream_dq.web.search.table import GoldenTable
from stream_dq.web.search.vocabulary import Vocabulary
from tests.services.pipeline import wait_for
from tests.web.support import record_path

on_both_stores = pytest.mark.parametrize("state", ["sqlite", "redis"], indirect=True)

ONE_PAGE = 1e-12
"""Seconds too few for the clock to tell, so that a scan stops after the page that it must read."""


def surnames(client, **query):
    return [hit["values"]["last"] for hit in client.get("/api/golden", **query)["items"]]


def add_people(client, count):
    people = [("crm", f"p{n}", {"last": f"L{n}", "city": str(n)}) for n in range(count)]
    assert client.site.resolver.upsert_many(people) == []


def test_text_is_found_as_people_type_it(client):
    for text, surname in {
        "QUILL, ada": "Quill",
        "ada qiull": "Quill",
        "sprngfeld": "Quill",
        "harl": "Harlan",
        "bob": "O'Núñez",
        "rob": "O'Núñez",
        "onunez": "O'Núñez",
        "harlan@example.org": "Harlan",
        "2025550143": "Quill",
        "+1 (202) 555-0143": "Quill",
        "555-0143": "Quill",
        "2025550134": "Quill",
    }.items():
        assert surnames(client, q=text) == [surname], text
    assert surnames(client, q="zebedee") == surnames(client, q="?!") == []


def test_the_closer_spelling_comes_first(client):
    hits = client.get("/api/golden", q="john marsh", columns="first")["items"]
    assert [hit["values"] for hit in hits] == [{"first": "John"}, {"first": "Jon"}]
    assert hits[0]["fit"] == 1 > hits[1]["fit"]


def test_a_value_that_did_not_survive_still_finds_its_cluster(client):
    (hit,) = client.get("/api/golden", q="ada troy")["items"]
    assert hit["values"]["city"] == "Springfield" and hit["through_records"]


@on_both_stores
def test_the_index_follows_another_writer(client, state, name):
    with Resolver(state=state, name=name) as other:
        other.upsert("web", "9", {"last": "Wexford"})
        other.upsert("web", "10", {"last": "Ingleby"})
        other.delete("crm", "6")
    assert surnames(client, q="harlan") == surnames(client, q="dover") == []
    wait_for(lambda: surnames(client, q="ingleby") == ["Ingleby"], "the new record")
    assert surnames(client, q="wexford") == ["Wexford"]


def test_the_index_starts_again_when_the_log_has_moved_on(client, state, name, monkeypatch):
    monkeypatch.setattr("stream_dq.store.sqlite.LOGGED_KEYS", 1)
    monkeypatch.setattr(indexer, "PAGE", 2)
    with Resolver(state=state, name=name) as other:
        behind = indexer.Indexer(client.site.plan, other._engine.store)
        assert behind.step() and 0 < behind.progress < 1
        for number, surname in enumerate(["Ingleby", "Wexford", "Yarrow"]):
            client.ok("PUT", record_path("crm", f"n{number}"), {"last": surname})
        assert behind.step() and behind.progress < 0.3
        while behind.step():
            pass
    assert behind.progress == 1 and len(behind.index.similarities({"ingleby": 1})) == 1


@on_both_stores
def test_a_scan_says_how_far_it_got_and_goes_on(client):
    add_people(client, 600)
    for extra in ({"limit": 20}, {"limit": 200, "seconds": ONE_PAGE}):
        query = {"filter": "city % 7 == 0", **extra}
        pages = [client.get("/api/golden", **query)]
        assert 0 < pages[0]["scanned"] < pages[0]["total"]
        while pages[-1]["next_cursor"]:
            pages.append(client.get("/api/golden", **query, cursor=pages[-1]["next_cursor"]))
        found = sorted(int(hit["values"]["city"]) for page in pages for hit in page["items"])
        assert found == list(range(0, 600, 7))
        assert pages[-1]["scanned"] == pages[-1]["total"] == 605


def test_a_sorted_scan_carries_the_best_so_far(client):
    add_people(client, 300)
    query = {"filter": "city < 250", "sort": "-city", "limit": 3, "seconds": ONE_PAGE}
    page = client.get("/api/golden", **query)
    assert page["next_cursor"]
    while page["next_cursor"]:
        page = client.get("/api/golden", **query, cursor=page["next_cursor"])
    assert [hit["values"]["city"] for hit in page["items"]] == ["249", "248", "247"]


def test_blanks_sort_last_either_way(client):
    assert surnames(client, sort="city", seconds=10) == [
        "O'Núñez",
        "Marsh",
        "Marsh",
        "Quill",
        "Harlan",
    ]
    assert surnames(client, sort="-city", seconds=10) == [
        "Quill",
        "Marsh",
        "Marsh",
        "O'Núñez",
        "Harlan",
    ]
    assert surnames(client, q="ada", filter="cluster_size > 2") == ["Quill"]


def test_the_index_equals_a_dictionary_through_random_updates():
    chance, words = random.Random(1), [f"w{n}" for n in range(12)]
    index, held = WordIndex(), {}
    for _ in range(200):
        numbers = chance.sample(range(1, 60), chance.randrange(8))
        gone = set(numbers[: chance.randrange(3)])
        fresh = {n: set(chance.sample(words, chance.randrange(4))) for n in set(numbers) - gone}
        index.update(fresh, gone)
        held = {n: each for n, each in (held | fresh).items() if n not in gone}
        near, exact = chance.sample(words, 2)
        found = index.similarities({exact: 1, near: 0.5})
        wanted = {
            n: 1 if exact in each else 0.5 for n, each in held.items() if {near, exact} & each
        }
        pairs = [(n, similarity) for numbers, similarity in found for n in numbers]
        assert sorted(pairs) == sorted(wanted.items())
        assert index.clusters == len(held)


def test_the_vocabulary_misses_no_word_that_is_near():
    chance, vocabulary = random.Random(2), Vocabulary()
    words = sorted(
        {"".join(chance.choices("abcdefgz", k=chance.randint(1, 6))) for _ in range(2000)}
    )
    vocabulary.add(words)
    for word in chance.sample(words, 60):
        distances = [(other, OSA.distance(word, other)) for other in words]
        for edits in (1, 2):
            wanted = [each for each in distances if each[1] <= edits]
            assert sorted(vocabulary.near(word, edits, len(words))) == wanted


def test_a_column_named_like_the_count_wins_and_the_count_has_another_name():
    table = GoldenTable(Plan(parse_spec('fields.cluster_size.type = "text"')))
    assert table.contents["cluster_records"] == "numbers"
    (warning,) = table.warnings({"cluster_size"})
    assert "For the number of records, write cluster_records" in warning
