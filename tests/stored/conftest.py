import shutil
from pathlib import Path

import psycopg
import pytest

DATA = Path(__file__).with_name("data")
DUMPED_SCHEMA = "tidegate_dumped"


@pytest.fixture(params=["sqlite", "postgres"])
def restore(request, tmp_path):
    """Makes a copy of a stored database, and gives its path, or its URL and schema."""

    def restore(name):
        if request.param == "sqlite":
            return shutil.copy(DATA / f"{name}.db", tmp_path)
        url, schema = request.getfixturevalue("postgres_url"), request.getfixturevalue("postgres_schema")
        with psycopg.connect(url) as connection:
            # The stores take this lock too, so that parallel tests do not race to create the extension.
            connection.execute("SELECT pg_advisory_xact_lock(%s)", [int.from_bytes(b"pgvector")])
            connection.execute("CREATE EXTENSION IF NOT EXISTS vector SCHEMA public")
            connection.execute((DATA / f"{name}.sql").read_text("utf-8").replace(DUMPED_SCHEMA, schema))
        return url, schema

    return restore
