"""Connections from a URL, and from pools that belong to the user."""

import asyncio
import gc
import subprocess
import sys
from contextlib import ExitStack

import pytest
from psycopg.conninfo import make_conninfo
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool, NullConnectionPool

from tests.postgres.helpers import wait_until
from tests.sql.helpers import add, held, ids, in_forks, increment
from tidegate._errors import ConfigurationError, StoreBusyError, StoreError, StoreUnavailableError
from tidegate._sql.postgres_driver import MAX_CONNECTIONS

STATE = """
    SELECT pg_backend_pid(), array_agg(name || '=' || setting ORDER BY name)::text,
           (SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory')
    FROM pg_settings
"""
BACKEND = "SELECT pg_backend_pid()"

configurations = pytest.mark.parametrize(
    "kwargs",
    [
        pytest.param({}, id="default"),
        pytest.param({"autocommit": True, "row_factory": dict_row, "prepare_threshold": 0}, id="langgraph"),
        pytest.param({"client_encoding": "LATIN1"}, id="latin-1"),
        pytest.param({"options": "-c search_path=theirs -c default_transaction_isolation=serializable"}, id="options"),
    ],
)


def exercise(database):
    add(database, "naïve 数据", b"\0\xff")
    with pytest.raises(StoreError):
        add(database, "naïve 数据")
    with database.read() as session:
        assert session.execute("SELECT id, body, length(id) FROM notes") == [("naïve 数据", b"\0\xff", 8)]
    assert ids(database) == ["naïve 数据"]
    database.close()


@configurations
def test_a_sync_pool_gets_its_connection_back_unchanged(open_database, postgres_url, kwargs, caplog):
    def state():
        with pool.connection() as connection:
            return connection.execute(STATE).fetchone(), connection.autocommit, connection.info.encoding

    with ConnectionPool(postgres_url, min_size=1, kwargs=kwargs, open=False) as pool:
        before = state()
        exercise(open_database(pool))
        assert state() == before
    assert not caplog.records


@configurations
async def test_an_async_pool_gets_its_connection_back_unchanged(open_database, postgres_url, kwargs, caplog):
    async def state():
        async with pool.connection() as connection:
            return await (await connection.execute(STATE)).fetchone(), connection.autocommit, connection.info.encoding

    async with AsyncConnectionPool(postgres_url, min_size=1, kwargs=kwargs, open=False) as pool:
        before = await state()
        database = open_database(pool)
        await database.offload(exercise, database)
        assert await state() == before
    assert not caplog.records


def test_a_pool_that_keeps_no_connections(open_database, postgres_url):
    with NullConnectionPool(postgres_url, open=False) as pool:
        exercise(open_database(pool))


async def test_many_tasks_share_a_small_pool_whatever_its_isolation(open_database, postgres_url):
    kwargs = {"options": "-c default_transaction_isolation=serializable"}
    async with AsyncConnectionPool(postgres_url, min_size=3, kwargs=kwargs, open=False) as pool:
        database = open_database(pool)
        await database.offload(add, database, "counter")
        await asyncio.gather(*(database.offload(increment, database, 1) for _ in range(80)))
        assert await database.offload(database.query, "SELECT count FROM notes") == [(80,)]


def test_a_store_may_be_built_before_its_pool_opens(open_database, postgres_url):
    pool = ConnectionPool(postgres_url, min_size=1, open=False)
    database = open_database(pool)
    with pytest.raises(StoreUnavailableError, match="Open it"):
        ids(database)
    with pool:
        exercise(database)


def test_a_store_may_be_built_before_the_event_loop_starts(open_database, postgres_url):
    async def serve():
        async with pool:
            await database.offload(exercise, database)

    pool = AsyncConnectionPool(postgres_url, min_size=1, open=False)
    database = open_database(pool)
    asyncio.run(serve())


async def test_sync_calls_on_an_async_pool_work_off_the_loop_only(open_database, postgres_url):
    async with AsyncConnectionPool(postgres_url, min_size=1, open=False) as pool:
        database = open_database(pool)
        with pytest.raises(ConfigurationError, match="async methods"):
            ids(database)
        await asyncio.to_thread(exercise, database)


async def test_the_loop_runs_while_a_call_waits_and_a_cancelled_call_returns_its_connection(
    open_database, postgres_url, admin
):
    waiting = "SELECT 1 FROM pg_locks WHERE pid = %s AND NOT granted"
    async with AsyncConnectionPool(postgres_url, min_size=1, open=False) as pool:
        database = open_database(pool)
        [backend] = await database.offload(database.query, BACKEND)
        with open_database().write("other") as session:
            session.execute("LOCK TABLE notes")
            call = asyncio.create_task(database.offload(add, database, "note"))
            await asyncio.to_thread(wait_until, lambda: admin.execute(waiting, backend).fetchone())
            assert call.cancel()
        assert await database.offload(database.query, BACKEND) == [backend]


def test_an_exhausted_pool_is_busy(open_database, postgres_url):
    open_database()  # migrating may take longer than the short timeout below
    with ConnectionPool(postgres_url, min_size=1, open=False) as pool:
        pool.wait()
        database = open_database(pool, timeout=1)
        with pool.connection(), pytest.raises(StoreBusyError, match="enlarge the pool"):
            ids(database)
        assert ids(database) == []


def test_a_users_pool_is_refused_after_a_fork(open_database, postgres_url):
    def child(_):
        with pytest.raises(ConfigurationError, match="fork"):
            ids(database)

    with ConnectionPool(postgres_url, min_size=1, open=False) as pool:
        database = open_database(pool)
        in_forks(child)
        assert ids(database) == []


def test_our_pool_is_bounded_reused_and_closed(open_database, postgres_url, postgres_schema, admin):
    def connections():
        count = "SELECT count(*) FROM pg_stat_activity WHERE application_name = %s"
        return admin.execute(count, [postgres_schema]).fetchone()[0]

    open_database()  # migrating may take longer than the short timeout below
    database = open_database(make_conninfo(postgres_url, application_name=postgres_schema), timeout=1)
    assert database.query(BACKEND) == database.query(BACKEND)
    with ExitStack() as reads:
        for _ in range(MAX_CONNECTIONS):
            reads.enter_context(database.read()).execute("SELECT 1")
        with pytest.raises(StoreBusyError, match="came free"):
            ids(database)
    assert connections() == MAX_CONNECTIONS
    database.close()
    wait_until(lambda: connections() == 0)


def test_a_child_leaves_its_parents_connection_alone(open_database):
    def child(_):
        assert database.query(BACKEND) != parent
        database.close()
        gc.collect()

    database = open_database()
    parent = database.query(BACKEND)
    in_forks(child)
    assert database.query(BACKEND) == parent


def test_a_connection_lost_while_idle_is_replaced(open_database, admin):
    database = open_database()
    admin.execute("SELECT pg_terminate_backend(%s, 30000)", *database.query(BACKEND))
    add(database, "note")
    assert ids(database) == ["note"]


@pytest.mark.parametrize(("more", "message"), [(["SELECT 1"], "connection"), ([], "did not confirm")])
def test_a_connection_lost_within_a_write_is_reported(open_database, admin, more, message):
    def write():
        with database.write("notes") as session:
            session.execute("INSERT INTO notes (id) VALUES ('lost')")
            admin.execute("SELECT pg_terminate_backend(%s, 30000)", *session.execute(BACKEND))
            for sql in more:
                session.execute(sql)

    database = open_database()
    with pytest.raises(StoreUnavailableError, match=message):
        write()
    assert ids(database) == []


def test_a_server_that_hangs_up_on_every_call_is_not_flooded(open_database, postgres_schema, admin):
    database = open_database()
    admin.execute(f"CREATE SEQUENCE {postgres_schema}.attempts")
    with pytest.raises(StoreUnavailableError, match="lost"):
        database.query("SELECT nextval('attempts'), pg_terminate_backend(pg_backend_pid()), pg_sleep(30)")
    assert admin.execute(f"SELECT last_value FROM {postgres_schema}.attempts").fetchall() == [(3,)]


def test_a_write_that_ignores_a_failure_is_not_acknowledged(open_database):
    with (
        pytest.raises(StoreError, match="nothing was written"),
        open_database().write("notes") as session,
        pytest.raises(StoreError, match="22012"),
    ):
        session.execute("SELECT 1 / 0")


def test_writers_with_different_locks_do_not_wait(open_database):
    database = open_database()
    with held(database.write("another account")):
        add(database, "note")
        assert ids(database) == ["note"]


def test_a_single_connection_is_refused(open_database, admin):
    with pytest.raises(ConfigurationError, match="ConnectionPool, not Connection"):
        open_database(admin)


@pytest.mark.parametrize("store", ["steering.PostgresSteeringStore", "knowledge.PostgresKnowledgeStore"])
def test_without_the_extra_a_store_says_what_to_install(store):
    script = f"""
import sys
sys.modules.update(psycopg=None, psycopg_pool=None, pgvector=None)
import tidegate.{store.partition(".")[0]}
try:
    tidegate.{store}("postgresql://127.0.0.1/unused")
except tidegate.TidegateError as error:
    print(error)
"""
    assert "pip install 'tidegate[postgres]'" in subprocess.check_output([sys.executable, "-c", script], text=True)
