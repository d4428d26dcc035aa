import pytest

from tests.steering.conftest import any_store, clock
from tests.steering.helpers import SCOPE
from tidegate.steering import MemorySteeringStore

__all__ = ["any_store", "clock"]


@pytest.fixture
def store():
    return MemorySteeringStore()


@pytest.fixture
def writer(store):
    return store.writer(**SCOPE)
