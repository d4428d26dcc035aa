import pytest

from tests.otel.backend import Backend
from tests.otel.helpers import put
from tidegate import otel
from tidegate.steering import SqliteSteeringStore


@pytest.fixture
def backend():
    backend = Backend()
    backend.instrument()
    yield backend
    otel.uninstrument()


@pytest.fixture
def store(tmp_path, backend):
    """It has one overlay for everyone, and async runs reach it from its own threads."""
    with SqliteSteeringStore(tmp_path / "steering.db") as store:
        put(store.global_writer())
        yield store


@pytest.fixture(params=["sync", "async"])
def invoke(request):
    async def invoke(runnable, *arguments, **options):
        if request.param == "sync":
            return runnable.invoke(*arguments, **options)
        return await runnable.ainvoke(*arguments, **options)

    return invoke
