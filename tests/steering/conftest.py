import pytest

from tests.steering.helpers import open_at
from tidegate.steering import MemorySteeringStore


def _new_location(kind, request):
    if kind == "sqlite":
        return f"sqlite:{request.getfixturevalue('tmp_path') / 'steering.db'}"
    return f"postgres:{request.getfixturevalue('postgres_schema')}"


@pytest.fixture(params=["sqlite", "postgres"])
def location(request):
    return _new_location(request.param, request)


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def any_store(request):
    with (
        MemorySteeringStore() if request.param == "memory" else open_at(_new_location(request.param, request)) as store
    ):
        yield store
