from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from tests.steering.helpers import open_at
from tidegate.steering import MemorySteeringStore, _overlays, _sql_storage


class Clock:
    """The time as the steering stores see it. It moves only when told to."""

    def __init__(self):
        self.start = self.now = datetime(2031, 3, 1, 9, tzinfo=UTC)

    def after(self, **duration):
        return self.now + timedelta(**duration)

    def advance(self, **duration):
        self.now = self.after(**duration)

    def time_ns(self):
        return int(self.now.timestamp()) * 10**9 + self.now.microsecond * 1000


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(_overlays, "time", clock)
    monkeypatch.setattr(_sql_storage, "time", SimpleNamespace(monotonic=lambda: clock.now.timestamp()))
    return clock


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
