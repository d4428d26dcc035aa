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


@contextmanager
def chroma(request):
    from chromadb import EphemeralClient, Settings
    from langchain_chroma import Chroma

    client = EphemeralClient(Settings(anonymized_telemetry=False))
    # With its default links, Chroma's index cannot reach every vector, filter or not. These tests need exact results.
    exact = {"hnsw": {"max_neighbors": 128}}
    opened = Chroma(uuid4().hex, WordEmbeddings(), client=client, collection_configuration=exact)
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
