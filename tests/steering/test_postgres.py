"""What only the PostgreSQL store does."""

import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg.conninfo import make_conninfo
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from tests.sql.helpers import held
from tests.steering.helpers import SCOPE, TAIL, everything_in, given, overlay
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


class Obstacle:
    """A transaction of the test's own, whose row locks stop the store's writers at a chosen statement."""

    def __init__(self, connection, threads):
        self.connection, self.threads, self.calls = connection, threads, []

    def stop(self, function, *arguments):
        """Start a call, and return once it waits for a lock."""
        self.calls.append(self.threads.submit(function, *arguments))
        waiting = """
            SELECT count(DISTINCT pid) FROM pg_locks WHERE NOT granted
            AND pid IN (SELECT pid FROM pg_locks WHERE relation = 'steering_slots'::regclass)
        """
        while self.connection.execute(waiting).fetchone()[0] < len(self.calls):
            assert not self.calls[-1].done()
            time.sleep(0.01)

    def lift(self):
        self.connection.rollback()
        for call in self.calls:
            call.result()


@pytest.fixture
def obstacle(postgres_url, postgres_schema):
    with ThreadPoolExecutor() as threads, psycopg.connect(postgres_url) as connection:
        connection.execute("SELECT set_config('search_path', quote_ident(%s), false)", [postgres_schema])
        yield Obstacle(connection, threads)


def test_a_pin_of_two_overlays_and_the_erasure_of_their_account_do_not_deadlock(store, obstacle):
    for name, text in [("b", "First."), ("a", "Second."), ("b", "First in its slot, and last on the disk.")]:
        store.writer(**SCOPE).put(overlay(name, text, TAIL))
    obstacle.connection.execute("SELECT FROM steering_slots WHERE overlay_id = 'b' FOR UPDATE")
    obstacle.stop(storage_of(store).update, Scope(**SCOPE), lambda found: pin(found, Anchor(1, "digest", "user", None)))
    obstacle.stop(store.erase_account, "acme")
    obstacle.lift()
    assert everything_in(store) == "[[], []]"


def test_a_put_that_outlives_the_erasure_of_its_account_keeps_its_record(store, obstacle):
    store.writer(**SCOPE).put(overlay())
    late = store.user_writer(account_id="acme", user_id="u1")
    obstacle.connection.execute("SELECT FROM steering_slots FOR KEY SHARE")
    obstacle.stop(store.erase_account, "acme")
    late.put(overlay(author="on-call"))
    obstacle.lift()
    assert [each.author for each in late.history()] == [each.author for each in late.overlays()]
    assert store.writer(**SCOPE).history() == []


def test_clearing_expired_text_does_not_wait_for_the_connections_of_writers(postgres_url, postgres_schema, clock):
    with (
        ConnectionPool(postgres_url, min_size=4, open=True) as pool,
        PostgresSteeringStore(pool, schema=postgres_schema, timeout=20) as store,
    ):
        store.global_writer().put(overlay(text="canary", expires_at=clock.after(hours=1)))
        clock.advance(hours=1)
        write = storage_of(store)._database.write
        with held(write("one")), held(write("two")), held(write("three")):
            assert given(store) == []
            assert "canary" not in everything_in(store)


def test_expiry_holds_where_its_text_cannot_be_cleared(store, postgres_url, postgres_schema, clock):
    store.account_writer(account_id="acme").put(overlay(text="canary", expires_at=clock.after(hours=1)))
    read_only = make_conninfo(postgres_url, options="-c default_transaction_read_only=on")
    with PostgresSteeringStore(read_only, schema=postgres_schema) as reader:
        for read in (given, lambda store: store.overlays(account_id="acme")):
            clock.advance(hours=1)
            assert read(reader) == []
    assert "canary" in everything_in(store)


async def test_the_users_own_async_pool_is_used_and_left_open(postgres_url, postgres_schema):
    async with AsyncConnectionPool(postgres_url, min_size=1, open=False) as pool:
        async with PostgresSteeringStore(pool, schema=postgres_schema) as store:
            assert (await store.writer(**SCOPE).aput(overlay())).revision == 1
        assert not pool.closed
