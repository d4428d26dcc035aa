"""The server dies or freezes under the stores, and comes back."""

import asyncio
import itertools
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from tests.postgres.helpers import CALLER, REFUNDS, chunk, found, overlay, wait_until
from tests.postgres.server import PASSWORD
from tests.sql.helpers import shown_by
from tidegate import StoreUnavailableError
from tidegate.knowledge import KnowledgeError, PostgresKnowledgeStore
from tidegate.steering import PostgresSteeringStore

TIMEOUT = 2
LATEST = 1.9 * TIMEOUT  # room for a busy machine, but not for waiting twice

outages = pytest.mark.parametrize("outage", ["killed", "frozen"])


class Stores:
    """Both stores in one new schema."""

    def __init__(self, source):
        options = {"schema": f"outage_{os.urandom(4).hex()}", "timeout": TIMEOUT}
        self.knowledge = PostgresKnowledgeStore(source, **options)
        self.steering = PostgresSteeringStore(source, **options)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.knowledge.close()
        self.steering.close()

    def writer(self, name="thread"):
        return self.steering.writer(account_id="acme", thread_id=name)

    def put(self, name):
        self.writer(name).put(overlay("rule"))

    def upsert(self, name):
        self.knowledge.upsert([chunk(f"{name}/a"), chunk(f"{name}/b")], account_id="acme")


@contextmanager
def failing_in_time():
    start = time.monotonic()
    with pytest.raises(StoreUnavailableError) as caught:
        yield caught
    assert time.monotonic() - start < LATEST
    assert PASSWORD not in shown_by(caught.value)


@contextmanager
def writing(writes):
    """Runs each write in a loop until its first failure. Gives the acknowledged names, and how long failing took."""
    acknowledged, stop = [[] for _ in writes], Event()

    def repeat(number):
        while not stop.is_set():
            name, start = f"{number}-{len(acknowledged[number])}", time.monotonic()
            try:
                writes[number](name)
            except StoreUnavailableError:
                return time.monotonic() - start
            acknowledged[number].append(name)
        return None

    with ThreadPoolExecutor(len(writes)) as threads:
        failures = [threads.submit(repeat, number) for number in range(len(writes))]
        try:
            yield acknowledged, failures
        finally:
            stop.set()


@outages
def test_an_outage_under_concurrent_writes(server, outage):
    def fail(call):
        with failing_in_time() as caught:
            call()
        return caught.value

    with Stores(server.url()) as stores:
        with writing([stores.put, stores.upsert] * 3) as (acknowledged, failures):
            wait_until(lambda: all(len(names) >= 10 for names in acknowledged) or any(f.done() for f in failures))
            assert not any(failure.done() for failure in failures)
            with getattr(server, outage)(), ThreadPoolExecutor(5) as threads:
                calls = [
                    lambda: found(stores.knowledge),
                    stores.writer().states,
                    lambda: stores.put("refused"),
                    lambda: stores.upsert("refused"),
                    lambda: Stores(server.url()),
                ]
                search_error, *_ = threads.map(fail, calls)
                assert isinstance(search_error, KnowledgeError)
                assert max(failure.result() for failure in failures) < LATEST

        stores.put("first")
        stores.upsert("first")
        chunks = found(stores.knowledge)
        for name in itertools.chain(["first"], *acknowledged[0::2]):
            assert [state.revision for state in stores.writer(name).states()] == [1]
        assert chunks >= {f"{name}/a" for name in itertools.chain(["first"], *acknowledged[1::2])}
        assert chunks == {chunk_id[:-1] + half for chunk_id in chunks for half in "ab"}  # no write is there by half
        assert "refused/a" not in chunks
        assert stores.writer("refused").states() == []


@pytest.mark.parametrize("pooled", [False, True])
def test_a_restart_between_calls_goes_unnoticed(server, pooled):
    with (
        ConnectionPool(server.url(), min_size=3, open=False) as pool,
        Stores(pool if pooled else server.url()) as stores,
    ):
        pool.wait()
        stores.upsert("before")
        with server.killed():
            pass
        stores.put("after")
        assert found(stores.knowledge) == {"before/a", "before/b"}


@outages
@pytest.mark.parametrize("pooled", [False, True])
async def test_more_async_calls_than_threads_all_fail_in_time(server, outage, pooled):
    async def fail(call):
        with failing_in_time():
            await call

    async with AsyncConnectionPool(server.url(), min_size=2, open=False) as pool:
        with Stores(pool if pooled else server.url()) as stores:
            await stores.writer().aput(overlay("rule"))
            await stores.knowledge.aupsert([chunk("kept")], account_id="acme")
            with getattr(server, outage)():
                reads = [stores.writer().astates() for _ in range(100)]
                searches = [stores.knowledge.asearch(REFUNDS, principal=CALLER) for _ in range(100)]
                failing = asyncio.gather(*map(fail, reads + searches))
                await asyncio.sleep(0)
                await asyncio.wait_for(asyncio.to_thread(int), TIMEOUT / 2)  # the loop and its executor are free
                await failing
            if not pooled:  # a user's pool reconnects on a schedule of its own
                assert len(await stores.writer().astates()) == 1
                assert len(await stores.knowledge.aretrieve(REFUNDS, principal=CALLER)) == 1


def test_a_pool_that_checks_its_connections_cannot_hang_a_call(server):
    with (
        ConnectionPool(server.url(), min_size=1, check=ConnectionPool.check_connection, open=False) as pool,
        Stores(pool) as stores,
    ):
        with server.frozen(), failing_in_time():
            stores.put("refused")
        stores.put("accepted")
