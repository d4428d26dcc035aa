import asyncio
from contextlib import contextmanager
from uuid import uuid4

import pytest
from langchain_core.vectorstores import InMemoryVectorStore

from tests.adapters.knowledge.helpers import DIMENSIONS, WordEmbeddings
from tidegate.knowledge import SqliteKnowledgeStore


@pytest.fixture(params=["sync", "async"])
def invoke(request):
    """Invokes a runnable in each of the two ways."""
    if request.param == "sync":
        return lambda runnable, *args, **kwargs: runnable.invoke(*args, **kwargs)
    return lambda runnable, *args, **kwargs: asyncio.run(runnable.ainvoke(*args, **kwargs))


@pytest.fixture
def store(tmp_path):
    with SqliteKnowledgeStore(tmp_path / "knowledge.db") as opened:
        yield opened


@pytest.fixture
def sqlalchemy_url(postgres_url, postgres_schema):
    """A URL whose tables go into a schema of the test's own."""
    import psycopg
    from sqlalchemy import make_url

    with psycopg.connect(postgres_url) as connection:
        connection.execute("SELECT pg_advisory_xact_lock(1573678846307946496)")  # The lock that PGVector takes.
        connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
        connection.execute(f"CREATE SCHEMA {postgres_schema}")
    url = make_url(postgres_url).set(drivername="postgresql+psycopg")
    return url.update_query_dict({"options": f"-csearch_path={postgres_schema},public"}).render_as_string(False)


@contextmanager
def memory(request):
    yield InMemoryVectorStore(WordEmbeddings())


class UnderCloudQuotas:
    """A local collection that refuses what Chroma Cloud would: https://docs.trychroma.com/cloud/quotas-limits."""

    def __init__(self, collection):
        self.collection = collection

    def __getattr__(self, name):
        def checked(**arguments):
            given = {key: value for key, value in arguments.items() if value is not None}
            assert self.predicates(given.get("where", {"$and": []})) <= 8
            assert max(given.get("n_results", 0), given.get("limit", 0), len(given.get("ids", ()))) <= 300
            assert name != "get" or given.keys() & {"limit", "ids"}
            for metadata in given.get("metadatas", ()):
                assert len(metadata) <= 32
                assert all(len(k.encode()) <= 36 and len(str(v).encode()) <= 4_096 for k, v in metadata.items())
            return member(**arguments)

        member = getattr(self.collection, name)
        return checked if name in ("query", "get", "upsert", "update", "delete") else member

    def predicates(self, where):
        parts = where.get("$and", where.get("$or"))
        return 1 if parts is None else sum(map(self.predicates, parts))


@contextmanager
def chroma(request):
    from chromadb import EphemeralClient, Settings
    from langchain_chroma import Chroma

    client = EphemeralClient(Settings(anonymized_telemetry=False))
    # With its default links, Chroma's index cannot reach every vector, filter or not. These tests need exact results.
    exact = {"hnsw": {"max_neighbors": 512}}
    opened = Chroma(uuid4().hex, WordEmbeddings(), client=client, collection_configuration=exact)
    opened._chroma_collection = UnderCloudQuotas(opened._collection)
    yield opened
    opened.delete_collection()


@contextmanager
def qdrant(request):
    from langchain_qdrant import QdrantVectorStore
    from qdrant_client import QdrantClient, models

    client = QdrantClient(":memory:")
    client.create_collection("chunks", models.VectorParams(size=DIMENSIONS, distance=models.Distance.COSINE))
    yield QdrantVectorStore(client, "chunks", WordEmbeddings(), metadata_payload_key="fields")
    client.close()


@contextmanager
def pgvector(request):
    from langchain_postgres import PGVector
    from sqlalchemy import create_engine

    engine = create_engine(request.getfixturevalue("sqlalchemy_url"))
    yield PGVector(WordEmbeddings(), connection=engine, create_extension=False)
    engine.dispose()


@contextmanager
def pgvectorstore(request):
    from langchain_postgres import PGEngine, PGVectorStore

    engine = PGEngine.from_connection_string(request.getfixturevalue("sqlalchemy_url"))
    schema = request.getfixturevalue("postgres_schema")
    engine.init_vectorstore_table("chunks", DIMENSIONS, schema_name=schema)
    yield PGVectorStore.create_sync(engine, WordEmbeddings(), "chunks", schema_name=schema)
    asyncio.run(engine.close())


@pytest.fixture(params=[memory, chroma, qdrant, pgvector, pgvectorstore], ids=lambda opener: opener.__name__)
def vector_store(request):
    with request.param(request) as opened:
        yield opened
