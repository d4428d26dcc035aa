"""Settings and fixtures for every test."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.stored.release import FIRST_RELEASE, unpack_release

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", ANONYMIZED_TELEMETRY="False")

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


def unavailable(reason):
    """Skip a test whose data or server is missing, unless everything is meant to be there."""
    (pytest.fail if os.environ.get("TIDEGATE_NO_SKIPS") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    """The folder of public logs, replies, collections and reference vectors."""
    if not os.environ.get("TIDEGATE_DATA"):
        unavailable("set TIDEGATE_DATA to the folder of public data sets")
    return Path(os.environ["TIDEGATE_DATA"])


@pytest.fixture(scope="session")
def o200k():
    """The name of a tiktoken encoding that loads without a download."""
    if not os.environ.get("TIKTOKEN_CACHE_DIR"):
        unavailable("set TIKTOKEN_CACHE_DIR to a folder that holds the o200k_base vocabulary")
    return "o200k_base"


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """The environment for a subprocess that imports the first release in place of this checkout."""
    return unpack_release(tmp_path_factory.mktemp("released")) or pytest.skip(f"git lacks commit {FIRST_RELEASE}")


@pytest.fixture(scope="session")
def postgres_url():
    """A PostgreSQL server with pgvector, shared by all tests: keep to a schema of your own."""
    if not os.environ.get("TIDEGATE_POSTGRES_URL"):
        unavailable("set TIDEGATE_POSTGRES_URL to a PostgreSQL server with pgvector")
    return os.environ["TIDEGATE_POSTGRES_URL"]


@pytest.fixture
def own_database(postgres_url, monkeypatch):
    """Points TIDEGATE_POSTGRES_URL at an empty database, for examples that use the default schema."""
    import psycopg

    name = f"test_{os.urandom(8).hex()}"
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        monkeypatch.setenv("TIDEGATE_POSTGRES_URL", psycopg.conninfo.make_conninfo(postgres_url, dbname=name))
        yield
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def postgres_schema(postgres_url):
    """The name of a schema that does not exist yet and is dropped afterwards."""
    import psycopg

    name = f"test_{os.urandom(8).hex()}"
    yield name
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(f"DROP SCHEMA IF EXISTS {name} CASCADE")
