"""Every test that takes `store` or `open_store` runs on SQLite and on PostgreSQL."""

from contextlib import ExitStack

import pytest

from tests.knowledge.store.helpers import open_at


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    if request.param == "sqlite":
        return tmp_path / "knowledge.db"
    return request.getfixturevalue("postgres_url"), request.getfixturevalue("postgres_schema")


@pytest.fixture
def open_store(location):
    """Opens the same store again on each call, with a cache of its own, as another process would."""
    with ExitStack() as stack:
        yield lambda embedder=None, **options: stack.enter_context(open_at(location, embedder, **options))


@pytest.fixture
def store(open_store):
    return open_store()
