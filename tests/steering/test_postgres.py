"""What only the PostgreSQL store does."""

import pytest
from psycopg_pool import AsyncConnectionPool

from tests.steering.helpers import SCOPE, TAIL, overlay
from tidegate.steering import PostgresSteeringStore
from tidegate.steering._engine import storage_of
from tidegate.steering._overlays import Anchor, pin
from tidegate.steering._scopes import Scope


@pytest.fixture
def store(postgres_url, postgres_schema):
    with PostgresSteeringStore(postgres_url, schema=postgres_schema) as store:
        yield store


def in_the_middle_of_a_pin(store, action):
    def rule(overlays):
        action()
        return pin(overlays, Anchor(1, "digest", "user", None))

    store.writer(**SCOPE).put(overlay(placement=TAIL))
    assert len(storage_of(store).update(Scope(**SCOPE), rule).changed) == 1


def test_conversations_of_one_account_do_not_wait_for_each_other(store):
    other = store.writer(account_id="acme", thread_id="t2")
    in_the_middle_of_a_pin(store, lambda: other.put(overlay()))
    assert len(other.states()) == 1


def test_a_pin_does_not_bring_back_an_erased_account(store):
    in_the_middle_of_a_pin(store, lambda: store.erase_account("acme"))
    assert store.writer(**SCOPE).states() == []


async def test_the_users_own_async_pool_is_used_and_left_open(postgres_url, postgres_schema):
    async with AsyncConnectionPool(postgres_url, min_size=1, open=False) as pool:
        async with PostgresSteeringStore(pool, schema=postgres_schema) as store:
            assert (await store.writer(**SCOPE).aput(overlay())).revision == 1
        assert not pool.closed
