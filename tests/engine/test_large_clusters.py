"""A customer with many differing records: a change reads and writes little, and loses nothing."""

import tomllib
from unittest.mock import patch

import pytest

from stream_dq import Resolver
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.queries.finding import named_record
from stream_dq.errors import StateError
from stream_dq.migration.verify import verify
from stream_dq.records import Change, Ref
from stream_dq.store.base import Commit
from tests.scenarios import crowds

SIZE = 900


@pytest.fixture(scope="module")
def orders():
    customer, *others = (each for each in crowds.strangers(3 * SIZE) if all(each.values()))
    del customer["updated_at"]
    moving = ("street", "city", "state", "zip", "phone")
    rows = [customer | {column: each[column] for column in moving} for each in others]
    return [("shop", f"r{number}", fields) for number, fields in enumerate(rows)]


@pytest.fixture
def resolver(name, state, orders):
    spec = tomllib.loads(crowds.PEOPLE_SPEC) | {"name": name}
    with Resolver(spec, state) as resolver:
        resolver.upsert_many(orders[:SIZE])
        assert resolver.status().clusters == 1
        yield resolver


def rows_of(store, table):
    return dict(row for rows in store.scan(table) for row in rows)


def stored_pages(store):
    return rows_of(store, "cluster_pages")


def only_cluster(resolver):
    (cluster,) = resolver.clusters()
    return cluster


def test_one_more_record_rewrites_few_pages(resolver, orders):
    store = resolver._engine.store
    before = stored_pages(store)
    resolver.upsert_many([orders[SIZE]])
    after = stored_pages(store)
    assert 0 < len(after.keys() - before.keys()) <= 10 < len(before) / 2
    assert len(only_cluster(resolver).records) == SIZE + 1
    assert verify(resolver._engine).differences == 0


def test_one_more_holder_of_an_address_does_not_read_all_the_others(resolver, orders):
    store = resolver._engine.store
    resolver._engine.writer._profiles.clear()
    with patch.object(store, "read", wraps=store.read) as read:
        resolver.upsert_many([orders[SIZE]])
    asked = [call.args[1] for call in read.call_args_list if call.args[0] == "block_pages"]
    assert 0 < sum(map(len, asked)) < store.count("block_pages") / 4


def test_no_page_outlives_its_records(resolver, orders):
    store = resolver._engine.store

    def stored_phones():
        rows = b"".join([*rows_of(store, "clusters").values(), *stored_pages(store).values()])
        return {fields["phone"] for *_, fields in orders[:50] if fields["phone"].encode() in rows}

    before = stored_phones()
    resolver.delete("shop", "r5")
    assert before - stored_phones() == {orders[5][2]["phone"]}
    resolver._engine.apply([Change("shop", id, {}, deleted=True) for _, id, _ in orders[20:SIZE]])
    assert stored_pages(store) == {}
    assert len(only_cluster(resolver).records) == 19


def test_a_reader_that_is_overtaken_gets_the_later_cluster(resolver, orders):
    store = resolver._engine.store
    rows = rows_of(store, "clusters").items()
    resolver.upsert_many(orders[SIZE : SIZE + 5])
    (cluster,) = Transaction(store).clusters.values_of(rows)
    assert cluster.size == SIZE + 5


def test_a_lost_page_is_an_error(resolver):
    store = resolver._engine.store
    store.commit(store.position(), Commit({"cluster_pages": {min(stored_pages(store)): None}}))
    with pytest.raises(StateError, match="has lost a part of the cluster c1"):
        resolver.get("shop", "r1")


def test_a_source_that_only_a_later_page_holds_is_known(resolver, orders):
    resolver.upsert("crm", "only", orders[SIZE][2])
    tx = Transaction(resolver._engine.store)
    assert "only" not in str(rows_of(tx.store, "clusters"))
    assert named_record(tx, resolver._engine.spec, "only") == Ref("crm", "only")
