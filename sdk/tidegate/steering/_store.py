"""The stores that users build, each a thin shell around a `Storage`."""

import os

from tidegate._principal import checked_key
from tidegate._sql.postgres import PostgresDatabase, PostgresSource
from tidegate._sql.sqlite import SqliteDatabase
from tidegate._steps import Closing
from tidegate.steering._events import Observer, checked_observer
from tidegate.steering._memory import MemoryStorage
from tidegate.steering._storage import Storage, ThreadId, checked_scope
from tidegate.steering._tables import TABLES, SqliteStorage, SqlStorage
from tidegate.steering._writer import ScopedWriter, Writer


class SteeringStore(Closing):
    """What the three stores share. Use it in annotations, and build one of them.

    A store is safe across threads. Its `observer` gets a `SteeringEvent` for each put or deactivation that changes
    something.
    """

    def __init__(self, storage: Storage, observer: Observer | None) -> None:
        self._storage = storage
        self._observer = observer

    def writer(self, *, account_id: str, thread_id: ThreadId) -> Writer:
        """A writer for one conversation, which need not exist yet. Take both ids from trusted server code."""
        return ScopedWriter(self._storage, checked_scope(account_id, thread_id), self._observer)

    def erase_account(self, account_id: str) -> None:
        """Forget every overlay of every conversation of the account."""
        self._storage.erase_account(checked_key(account_id, "account_id"))

    def close(self) -> None:
        """Release the store's connections. Any later use raises `StoreUnavailableError`."""
        self._storage.close()

    async def aerase_account(self, account_id: str) -> None:
        await self._storage.offload(self.erase_account, account_id)


class MemorySteeringStore(SteeringStore):
    """Keeps overlays for the life of one process. For tests and single-process programs."""

    def __init__(self, *, observer: Observer | None = None) -> None:
        super().__init__(MemoryStorage(), checked_observer(observer))


class SqliteSteeringStore(SteeringStore):
    """Keeps overlays in a file, created if missing, that the processes of one machine can share.

    A write waits up to `timeout` seconds for its turn, then raises `StoreBusyError`.
    """

    def __init__(self, path: str | os.PathLike[str], *, timeout: float = 5.0, observer: Observer | None = None) -> None:
        checked_observer(observer)
        super().__init__(SqliteStorage(SqliteDatabase(path, TABLES, timeout=timeout)), observer)


class PostgresSteeringStore(SteeringStore):
    """Keeps overlays in a PostgreSQL schema, created if missing, for workers on many machines.

    `url` is a connection string or your own psycopg pool, sync or async. A call waits up to `timeout` seconds for a
    connection or a lock, then raises `StoreUnavailableError` or `StoreBusyError`. Needs the `postgres` extra.
    """

    def __init__(
        self,
        url: PostgresSource,
        *,
        schema: str = "tidegate",
        timeout: float = 5.0,
        observer: Observer | None = None,
    ) -> None:
        checked_observer(observer)
        super().__init__(SqlStorage(PostgresDatabase(url, TABLES, schema=schema, timeout=timeout)), observer)
