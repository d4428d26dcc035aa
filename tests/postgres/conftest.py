from contextlib import ExitStack, closing

import psycopg
import pytest

from tests.postgres.server import running
from tests.sql.helpers import NOTES
from tidegate._sql.postgres import PostgresDatabase


@pytest.fixture(scope="session")
def server():
    """A server of this test process's own, for what would disturb the shared one."""
    with running() as server:
        yield server


@pytest.fixture
def open_database(postgres_url, postgres_schema):
    with ExitStack() as opened:

        def open_database(source=postgres_url, tables=NOTES, *, schema=postgres_schema, timeout=30):
            return opened.enter_context(closing(PostgresDatabase(source, tables, schema=schema, timeout=timeout)))

        yield open_database


@pytest.fixture
def admin(postgres_url):
    """A plain connection to the shared server."""
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        yield connection
