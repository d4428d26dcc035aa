import pytest

from tests.steering.conftest import any_store
from tests.steering.helpers import SCOPE
from tidegate.steering import MemorySteeringStore

__all__ = ["any_store"]


@pytest.fixture
def store():
    return MemorySteeringStore()


@pytest.fixture
def writer(store):
    return store.writer(**SCOPE)
