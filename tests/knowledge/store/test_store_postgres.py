"""What only the PostgreSQL store has to get right. The rest of this folder runs on it too."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg.conninfo import make_conninfo
from psycopg_pool import AsyncConnectionPool

from tests.knowledge.store.helpers import WordEmbedder, arguments, chunk, ids
from tidegate import StoreFormatError, StoreUnavailableError
from tidegate.knowledge import PostgresKnowledgeStore
from tidegate.knowledge._store.schema import ACCOUNT_BY_ID, ACCOUNT_BY_SOURCE


@pytest.fixture
def location(postgres_url, postgres_schema):
    return postgres_url, postgres_schema


@pytest.fixture
def sql(postgres_url, postgres_schema):
    with psycopg.connect(postgres_url, autocommit=True, options=f"-c search_path={postgres_schema}") as connection:
        yield connection.execute


@pytest.fixture
def bare_database(postgres_url, sql):
    """The URLs of a superuser and of the owner, in a new database where pgvector is not enabled."""
    name = f"test_{os.urandom(8).hex()}"
    sql(f"CREATE ROLE {name}")
    sql(f"CREATE DATABASE {name} OWNER {name} TEMPLATE template0")
    yield make_conninfo(postgres_url, dbname=name), make_conninfo(postgres_url, dbname=name, options=f"-c role={name}")
    sql(f"DROP DATABASE {name} WITH (FORCE)")
    sql(f"DROP ROLE {name}")


def test_only_an_embedder_needs_pgvector_which_may_be_in_any_schema(bare_database):
    superuser, owner = bare_database
    with PostgresKnowledgeStore(owner) as lexical, PostgresKnowledgeStore(owner, WordEmbedder()) as hybrid:
        lexical.upsert([chunk("car", "car"), chunk("old", "car")], account_id="oak")
        lexical.delete_source("old", account_id="oak")
        lexical.erase_account("elm")
        assert ids(lexical, "car") == ids(hybrid, "car") == ["car"]
        with pytest.raises(StoreUnavailableError, match="CREATE EXTENSION vector"):
            hybrid.reindex("oak")
        with psycopg.connect(superuser) as admin:
            admin.execute('CREATE SCHEMA "My? {x}"; GRANT USAGE ON SCHEMA "My? {x}" TO PUBLIC')
            admin.execute('CREATE EXTENSION vector SCHEMA "My? {x}"')
        hybrid.reindex("oak")
        assert ids(hybrid, "automobile") == ["car"]


def test_erasing_an_account_empties_every_table_even_without_an_embedder(open_store, sql):
    open_store(WordEmbedder()).upsert([chunk("a", "refund")], account_id="oak")
    tables = [name for (name,) in sql("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")]
    tables.remove("tidegate_formats")
    assert [sql(f"SELECT count(*) > 0 FROM {table}").fetchone() for table in tables] == [(True,)] * 5
    open_store().erase_account("oak")
    assert [sql(f"SELECT count(*) FROM {table}").fetchone() for table in tables] == [(0,)] * 5


def test_workers_that_write_their_first_vectors_at_once_all_succeed(open_store):
    stores, start = [open_store(WordEmbedder()) for _ in range(4)], threading.Barrier(4)

    def write(number):
        start.wait()
        stores[number].upsert([chunk("car", "car")], account_id=f"a{number}")

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write, range(4)))
    assert [ids(stores[0], "automobile", account_id=f"a{number}") for number in range(4)] == [["car"]] * 4


def test_the_table_of_vectors_is_not_created_in_a_schema_that_a_newer_release_has_migrated(open_store, sql):
    store = open_store(WordEmbedder())
    sql("UPDATE tidegate_formats SET version = version + 1")
    with pytest.raises(StoreFormatError, match="Upgrade"):
        store.upsert([chunk("a", "refund")], account_id="oak")
    assert sql("SELECT to_regclass('knowledge_vectors')").fetchone() == (None,)


def test_a_newer_schema_is_refused(open_store, store, sql):
    sql("UPDATE tidegate_formats SET version = version + 1")
    with pytest.raises(StoreFormatError, match="Upgrade"):
        open_store()
    with pytest.raises(StoreFormatError, match="Upgrade"):
        store.upsert([chunk("a", "refund")], account_id="oak")


def test_an_account_that_the_planner_has_not_seen_is_not_scanned_whole(store, sql):
    store.upsert([chunk(f"c{number}", "refund " * 200) for number in range(600)], account_id="old")
    sql("ANALYZE knowledge_chunks")
    for account, column, values in [
        ("account_id = ?", "serial", "1, 2, 3, 4, 5"),
        (ACCOUNT_BY_ID, "chunk_id", "'a', 'b', 'c', 'd', 'e'"),
        (ACCOUNT_BY_SOURCE, "source_id", "'a'"),
    ]:
        where = f"{account} AND {column} IN ({values})".replace("?", "'new'")
        plan = [line for (line,) in sql(f"EXPLAIN SELECT body FROM knowledge_chunks WHERE {where}")]
        assert any("Index Cond" in line and column in line for line in plan)


async def test_the_users_async_pool_serves_hybrid_search(postgres_url, postgres_schema):
    async with AsyncConnectionPool(postgres_url, min_size=1, max_size=1, open=False) as pool:
        async with PostgresKnowledgeStore(pool, WordEmbedder(), schema=postgres_schema) as store:
            await store.aupsert([chunk("car", "car"), chunk("fee", "fee")], account_id="oak")
            await store.areindex("oak")
            assert (await store.aretrieve(**arguments("automobile")))[0].chunk_id == "car"
        assert not pool.closed
