"""Both stores, in the arrangements that the deployment page describes."""

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from tests.postgres.helpers import CALLER, REFUNDS, chunk, found, overlay, wait_until
from tests.postgres.server import running
from tests.sql.helpers import in_forks
from tidegate import StoreUnavailableError
from tidegate.knowledge import PostgresKnowledgeStore
from tidegate.steering import PostgresSteeringStore

EMBEDDER = DeterministicFakeEmbedding(size=8)


def test_lexical_search_needs_no_pgvector(server):
    server.run("CREATE ROLE plain LOGIN PASSWORD 'x'", "CREATE DATABASE plain OWNER plain")
    url = server.url("plain", "x", "plain")
    with PostgresKnowledgeStore(url) as store:
        store.upsert([chunk("kept"), chunk("deleted", source_id="old")], account_id="acme")
        store.delete_source("old", account_id="acme")
        store.reindex("acme")
        with PostgresKnowledgeStore(url, EMBEDDER) as hybrid, pytest.raises(StoreUnavailableError, match="EXTENSION"):
            hybrid.upsert([chunk("embedded")], account_id="acme")
        assert found(store) == {"kept"}
        store.erase_account("acme")
        assert found(store) == set()


def test_many_workers_start_at_once_on_an_empty_database(server):
    def start(number):
        schema = f"shard_{number % 2}"
        with (
            PostgresKnowledgeStore(url, EMBEDDER, schema=schema) as knowledge,
            PostgresSteeringStore(url, schema=schema, timeout=30) as steering,
        ):
            knowledge.upsert([chunk(str(number))], account_id="acme")
            steering.writer(account_id="acme", thread_id="thread").put(overlay(f"rule-{number}"))

    server.run("CREATE DATABASE empty")
    url = server.url(database="empty")
    in_forks(start, 12)
    with PostgresKnowledgeStore(url, EMBEDDER, schema="shard_0") as knowledge:
        assert found(knowledge) == {str(number) for number in range(0, 12, 2)}
    with PostgresSteeringStore(url, schema="shard_1") as steering:
        states = steering.writer(account_id="acme", thread_id="thread").states()
        assert [state.slot_ordinal for state in states] == [1, 2, 3, 4, 5, 6]


def test_workers_need_only_the_rights_that_the_docs_grant(server):
    server.run(
        "CREATE EXTENSION IF NOT EXISTS vector",
        "CREATE ROLE migrator LOGIN PASSWORD 'x'",
        "CREATE ROLE agent LOGIN PASSWORD 'x'",
        "CREATE SCHEMA tidegate AUTHORIZATION migrator",
        "GRANT USAGE ON SCHEMA tidegate TO agent",
        "ALTER DEFAULT PRIVILEGES FOR ROLE migrator IN SCHEMA tidegate"
        " GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO agent",
    )
    PostgresSteeringStore(server.url("migrator", "x")).close()
    with PostgresKnowledgeStore(server.url("migrator", "x"), EMBEDDER) as store:
        store.upsert([], account_id="setup")

    url = server.url("agent", "x")
    with PostgresKnowledgeStore(url, EMBEDDER) as knowledge, PostgresSteeringStore(url) as steering:
        knowledge.upsert([chunk("note")], account_id="acme")
        knowledge.reindex("acme")
        assert knowledge.search(REFUNDS, principal=CALLER).nexus.stage == "hybrid"
        assert steering.writer(account_id="acme", thread_id="thread").put(overlay("rule")).active
        knowledge.erase_account("acme")
        steering.erase_account("acme")


def test_a_lagging_replica_misses_a_revocation_and_scores_zero(server):
    def seen_by(store):
        page = store.search(REFUNDS, principal=CALLER)
        return len(page.chunks), page.nexus.consistency_score

    with PostgresKnowledgeStore(server.url(), schema="replicated") as primary:
        primary.upsert([chunk("note")], account_id="acme")
        with running(server) as standby, PostgresKnowledgeStore(standby.url(), schema="replicated") as replica:
            standby.run("SELECT pg_wal_replay_pause()")
            wait_until(lambda: standby.run("SELECT pg_get_wal_replay_pause_state()") == [("paused",)])
            primary.upsert([chunk("note", permissions={"legal"})], account_id="acme")
            assert (seen_by(primary), seen_by(replica)) == ((0, 1), (1, 0))

            standby.run("SELECT pg_wal_replay_resume()")
            wait_until(lambda: seen_by(replica) == (0, 0))
            with pytest.raises(StoreUnavailableError, match="read-only"):
                replica.delete_source("policy", account_id="acme")
