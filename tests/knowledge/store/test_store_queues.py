"""Writes that queue for a locked account hold up no search, and on PostgreSQL no write to another account.

The locks stay held until the other calls have returned, so a call that waited for them would fail the test.
"""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack, contextmanager

import psycopg
import pytest
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from tests.knowledge.store.helpers import arguments, chunk, ids, open_at
from tests.postgres.helpers import wait_until
from tidegate import StoreBusyError
from tidegate.knowledge import PostgresKnowledgeStore

PATIENCE = 60  # reached only by a failing test
NEVER = 600
REFUNDS = [chunk("refunds", "Refunds take five days.")]
WAITING = "SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE application_name = %s AND NOT granted"


@pytest.fixture(params=["sqlite", "url", "sync pool", "async pool"])
def kind(request):
    return request.param


@pytest.fixture
def location(kind, request, tmp_path):
    if kind == "sqlite":
        return tmp_path / "knowledge.db"
    return request.getfixturevalue("postgres_url"), request.getfixturevalue("postgres_schema")


@pytest.fixture
async def store(kind, location):
    """A store with one chunk of the account `free`. A user's pool has psycopg's default of four connections."""
    async with AsyncExitStack() as stack:
        if kind == "sync pool":
            location = stack.enter_context(ConnectionPool(location[0], open=False)), location[1]
        elif kind == "async pool":
            location = await stack.enter_async_context(AsyncConnectionPool(location[0], open=False)), location[1]
        store = stack.enter_context(open_at(location, timeout=NEVER))
        await store.aupsert(REFUNDS, account_id="free")
        yield store


@contextmanager
def locked(store, account):
    """Holds an account's lock, as an import does."""
    with store._database.write(account):
        yield


@contextmanager
def locked_elsewhere(location, accounts):
    """Each by a store of its own, which shares only the database with the one under test. SQLite has one lock."""
    with ExitStack() as stack:
        for account in accounts if isinstance(location, tuple) else accounts[:1]:
            stack.enter_context(locked(stack.enter_context(open_at(location)), account))
        yield


@pytest.fixture
def arrivals(store, monkeypatch):
    """Is released each time that a write asks for its lock."""
    arrived, write = threading.Semaphore(0), store._database.write
    monkeypatch.setattr(store._database, "write", lambda lock: (arrived.release(), write(lock))[1])
    return arrived


async def expect(arrivals, count):
    assert await asyncio.to_thread(lambda: all(arrivals.acquire(timeout=PATIENCE) for _ in range(count)))


async def the_free_account_is_served(store, kind):
    async with asyncio.timeout(PATIENCE):
        assert (await store.asearch(**arguments("refunds", account_id="free"))).chunks
        assert await asyncio.to_thread(ids, store, "refunds", account_id="free") == ["refunds"]
        if kind != "sqlite":
            await store.aupsert([chunk("async", "Written.")], account_id="free")
            await asyncio.to_thread(store.upsert, [chunk("sync", "Written.")], account_id="free")


@pytest.mark.parametrize("callers", ["tasks", "threads"])
@pytest.mark.parametrize(("holder", "accounts"), [("this store", 1), ("another", 1), ("another", 12)])
async def test_queued_writes_hold_up_no_other_account(store, kind, location, arrivals, callers, holder, accounts):
    names, count = [f"locked {number}" for number in range(accounts)], 240 if callers == "tasks" else 120
    holding = locked(store, names[0]) if holder == "this store" else locked_elsewhere(location, names)
    with ThreadPoolExecutor(count) as threads:

        def start(number):
            chunks, account = [chunk(str(number % 24), "Queued.")], names[number % accounts]
            if callers == "tasks":
                return asyncio.create_task(store.aupsert(chunks, account_id=account))
            return asyncio.wrap_future(threads.submit(store.upsert, chunks, account_id=account))

        await asyncio.to_thread(holding.__enter__)
        writes = [start(number) for number in range(count)]
        try:
            await expect(arrivals, (32 if callers == "tasks" else count) + (holder == "this store"))
            await the_free_account_is_served(store, kind)
            assert not any(write.done() for write in writes)
        finally:
            await asyncio.to_thread(holding.__exit__, None, None, None)
            await asyncio.gather(*writes)
    assert sum([len(await store.asources(name)) for name in names]) == 24


@pytest.mark.parametrize("kind", ["sqlite", "url"])
@pytest.mark.parametrize(
    "write",
    [
        pytest.param(lambda store: store.areplace_source("refunds", REFUNDS, account_id="locked"), id="replace"),
        pytest.param(lambda store: store.adelete_source("refunds", account_id="locked"), id="delete"),
        pytest.param(lambda store: store.areindex("locked"), id="reindex"),
        pytest.param(lambda store: store.aerase_account("locked"), id="erase"),
    ],
)
async def test_every_kind_of_async_write_queues_apart(store, kind, location, arrivals, write):
    with locked_elsewhere(location, ["locked"]):
        writes = [asyncio.create_task(write(store)) for _ in range(40)]
        await expect(arrivals, 32)
        await the_free_account_is_served(store, kind)
    await asyncio.gather(*writes)


@pytest.mark.parametrize(("size", "stores"), [(1, 1), (2, 2), (4, 6)])
def test_stores_that_share_a_small_pool_leave_room_in_it(postgres_url, postgres_schema, size, stores):
    location, names = (postgres_url, postgres_schema), [f"locked {number}" for number in range(stores)]
    with ConnectionPool(postgres_url, min_size=size, open=False) as pool, ThreadPoolExecutor(stores + 1) as threads:
        sharing = [PostgresKnowledgeStore(pool, schema=postgres_schema, timeout=NEVER) for _ in names]
        with locked_elsewhere(location, names):
            before = pool.get_stats()["requests_num"]
            writes = [
                threads.submit(store.upsert, REFUNDS, account_id=name)
                for store, name in zip(sharing, names, strict=True)
            ]
            wait_until(lambda: pool.get_stats()["requests_num"] >= before + stores)
            threads.submit(sharing[0].upsert, REFUNDS, account_id="free").result(PATIENCE)
            assert threads.submit(ids, sharing[0], "refunds", account_id="free").result(PATIENCE) == ["refunds"]
        for write, name in zip(writes, names, strict=True):
            write.result()
            assert ids(sharing[0], "refunds", account_id=name) == ["refunds"]


def test_writers_that_have_their_locks_leave_room_for_a_search(postgres_url, postgres_schema):
    location = postgres_url, postgres_schema
    with open_at(location) as store:
        store.upsert(REFUNDS, account_id="free")
    with open_at(location, timeout=2) as store, ExitStack() as imports:
        for number in range(8):
            imports.enter_context(locked(store, str(number)))
        with pytest.raises(StoreBusyError, match="came free"):
            store.upsert(REFUNDS, account_id="one too many")
        assert ids(store, "refunds", account_id="free") == ["refunds"]


def test_a_writer_keeps_its_place_in_the_servers_queue(postgres_url, postgres_schema):
    named = psycopg.conninfo.make_conninfo(postgres_url, application_name=postgres_schema)
    with (
        open_at((named, postgres_schema)) as store,
        psycopg.connect(postgres_url, autocommit=True) as admin,
        ThreadPoolExecutor(1) as threads,
    ):
        with locked_elsewhere((postgres_url, postgres_schema), ["oak"]):
            write = threads.submit(store.upsert, REFUNDS, account_id="oak")
            wait_until(lambda: admin.execute(WAITING, [postgres_schema]).fetchone() == (1,))
        write.result()


def test_a_writer_that_polls_gives_up_at_its_timeout(postgres_url, postgres_schema):
    with (
        locked_elsewhere((postgres_url, postgres_schema), ["oak"]),
        ConnectionPool(postgres_url, min_size=1, open=False) as pool,
    ):
        pool.wait()
        store = PostgresKnowledgeStore(pool, schema=postgres_schema, timeout=1)
        with pytest.raises(StoreBusyError, match="Another writer"):
            store.upsert(REFUNDS, account_id="oak")
        assert store.sources("oak") == []
