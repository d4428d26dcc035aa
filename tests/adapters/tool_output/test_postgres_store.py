import gc
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
from langchain.agents import create_agent
from langgraph.store.postgres import AsyncPostgresStore, PostgresStore
from psycopg.conninfo import make_conninfo

from langchain_tidegate import ToolOutputMiddleware
from langchain_tidegate.testing import ScriptedChatModel
from tests.adapters.tool_output.helpers import LOG, Runner, calling, handle_in, returning
from tests.adapters.tool_output.long_runs import bounded, history_of, output, shown
from tidegate import Principal

TEXT = "\0\ud800🚀\n" + LOG
SHOWN = TEXT.replace("\ud800", "\ufffd")

WORKER = """
import sys
from langgraph.store.postgres import PostgresStore
from langchain_tidegate import ToolOutputMiddleware
from tests.adapters.tool_output.helpers import Runner

with PostgresStore.from_conn_string(sys.argv[1]) as store:
    print(ascii(Runner().read_all(ToolOutputMiddleware(), sys.argv[2], account="acme", thread="t", store=store)))
"""


@pytest.fixture
def url(postgres_url, postgres_schema):
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {postgres_schema}")
    url = make_conninfo(postgres_url, options=f"-c search_path={postgres_schema}")
    with PostgresStore.from_conn_string(url) as store:
        store.setup()
    return url


async def answer(store, call):
    model = ScriptedChatModel(script=[calling(call), "done"])
    agent = create_agent(model, [returning(TEXT)], middleware=[ToolOutputMiddleware()], store=store)
    config = {"configurable": {"thread_id": "t"}}
    return (await agent.ainvoke({"messages": ["go"]}, config, context=Principal(account_id="acme")))["messages"][2]


def read_in_another_process(url, handle):
    command = [sys.executable, "-c", WORKER, url, handle]
    return subprocess.run(command, capture_output=True, text=True, check=True, cwd=Path(__file__).parents[3]).stdout


async def test_another_worker_reads_what_the_async_store_saved(url):
    async with AsyncPostgresStore.from_conn_string(url) as store:
        handle = handle_in(await answer(store, "fetch"))
        assert read_in_another_process(url, handle) == f"{SHOWN!a}\n"
        read = ("read_tool_output", {"handle": handle})
        assert (await answer(store, read)).text.startswith(SHOWN[:99])
        assert await ToolOutputMiddleware().aerase_thread("other", account_id="acme", store=store) == 0
        assert await ToolOutputMiddleware().aerase_account("acme", store=store) == 1
        assert "expired" in (await answer(store, read)).text


def test_the_sync_store_serves_sync_and_async_agents(run, url):
    with PostgresStore.from_conn_string(url) as writer, PostgresStore.from_conn_string(url) as reader:
        handle = handle_in(run(returning(TEXT), account="acme", store=writer))
        assert run.read_all(ToolOutputMiddleware(), handle, account="acme", store=reader) == SHOWN
        assert ToolOutputMiddleware().erase_account("acme", store=reader) == 1


@pytest.mark.parametrize(("ttl_minutes", "expected"), [(None, 60), (5, 5)])
def test_originals_expire_with_the_stores_ttl(url, ttl_minutes, expected):
    run, middleware = Runner(), ToolOutputMiddleware(ttl_minutes=ttl_minutes)
    with PostgresStore.from_conn_string(url, ttl={"default_ttl": 60}) as store:
        handle = handle_in(run(returning(TEXT), middleware, store=store))
        rows = store.conn.execute("UPDATE store SET expires_at = now() - interval '1 second' RETURNING ttl_minutes")
        assert rows.fetchall() == [{"ttl_minutes": expected}]
        store.sweep_ttl()
        assert "expired" in run.read(middleware, handle, store=store)


HIDING = {"default_ttl": 60, "omit_expired": True}


def expire_all(url):
    """Also adds an expired item of the application's own."""
    with PostgresStore.from_conn_string(url) as store:
        store.put(("notes",), "mine", {})
        store.conn.execute("UPDATE store SET expires_at = now() - interval '1 second'")


def keys_left(url):
    with psycopg.connect(url) as connection:
        return {key for [key] in connection.execute("SELECT key FROM store")}


def test_erasing_reaches_expired_originals_that_the_store_hides(url):
    with PostgresStore.from_conn_string(url, ttl=dict(HIDING)) as store:
        Runner()(returning(TEXT), account="acme", store=store)
        theirs = handle_in(Runner()(returning(TEXT), account="globex", store=store))
        sweeper = store.start_ttl_sweeper(sweep_interval_minutes=60)
        expire_all(url)
        assert ToolOutputMiddleware().erase_account("acme", store=store) == 1
        gc.collect()
        assert keys_left(url) == {f"{theirs}-0", "mine"}
        assert (store.ttl_config, store.search(()), sweeper.done()) == (HIDING, [], False)
        store.stop_ttl_sweeper()


async def test_the_async_store_goes_on_working_after_hidden_originals_are_erased(url):
    async with AsyncPostgresStore.from_conn_string(url, ttl=dict(HIDING)) as store:
        await answer(store, "fetch")
        expire_all(url)
        task = store._task
        assert await ToolOutputMiddleware().aerase_thread("t", account_id="acme", store=store) == 1
        gc.collect()
        assert (keys_left(url), await store.aget(("notes",), "mine"), task.done()) == ({"mine"}, None, False)


def test_a_bounded_history_is_listed_read_and_erased_by_another_instance(url):
    outputs = [TEXT[:900], *(output(number, 1_000) for number in range(14))]
    options = {"account": "acme", "thread": "t"}
    with PostgresStore.from_conn_string(url) as store:
        answers = shown(history_of(outputs), context=Principal(account_id="acme"), store=store)
        handles = list(filter(None, map(handle_in, answers)))
        listed = Runner().read_all(bounded(), "", store=store, **options).splitlines()[1:]
        assert [line.split()[0] for line in listed] == handles[::-1]
        assert Runner().read_all(bounded(), handles[0], store=store, **options) == SHOWN[:900]
        assert bounded().erase_account("acme", store=store) == len(handles)
        assert store.search(("tidegate",)) == []
