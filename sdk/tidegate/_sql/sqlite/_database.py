"""The `Database` for one SQLite file."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from tidegate._errors import ConfigurationError, StoreBusyError, StoreError, StoreFormatError
from tidegate._sql.database import Format, P, Row, Session, T, check_timeout
from tidegate._sql.sqlite._connection import Connection, locked, not_a_database
from tidegate._sql.sqlite._pool import Pool
from tidegate._sql.threads import Threads, deadline_after

_APPLICATION_ID = int.from_bytes(b"tide")
_SMALLEST_DATABASE_BYTES = 512
_LOG_WAIT_SECONDS = 0.25  # long enough for queries to finish, and short enough that a backup does not stall writers
_PRAGMAS = (
    "PRAGMA secure_delete = ON",
    "PRAGMA synchronous = FULL",
    f"PRAGMA journal_size_limit = {64 * 2**20}",  # or the log stays as large as the largest write ever made
)


class SqliteDatabase:
    """`timeout` is how many seconds a writer waits for its turn.

    The path `:memory:` gives a private database of up to 1 GiB that lasts until it is closed.
    """

    def __init__(self, path: str | os.PathLike[str], tables: Format, *, timeout: float) -> None:
        self._timeout = check_timeout(timeout)
        self._tables = tables
        self._name, uri = _locate(path)
        self._pool = Pool(self._name, partial(_connect, uri, self._name, timeout))
        self._writer = threading.Lock()
        self._threads = Threads()
        # A database in memory vanishes with its last connection, and the pool closes its own before a fork.
        self._keeper = Connection(uri, self._name, timeout) if path == ":memory:" else None
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with self._pool.borrow() as connection:
            return connection.execute(sql, parameters)

    @contextmanager
    def read(self) -> Iterator[Session]:
        with self._pool.borrow() as connection:
            try:
                connection.execute("BEGIN")
                yield connection
            finally:
                connection.roll_back()

    @contextmanager
    def write(self, lock: str) -> Iterator[Session]:
        """SQLite has one writer at a time, whatever the lock's name."""
        with self._locked() as session:
            self._tables.refuse_newer(session)
            yield session

    def empty_log(self) -> None:
        """Drop the write-ahead log, which holds deleted rows as they once were. It gives way to a long reader."""
        with suppress(StoreError), self._pool.borrow() as connection, self._waiting(connection, _LOG_WAIT_SECONDS):
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    async def offload(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._threads.run(partial(function, *args, **kwargs))

    def close(self) -> None:
        self._pool.close()
        self._threads.close()
        if self._keeper:
            self._keeper.close()

    @contextmanager
    def _locked(self) -> Iterator[Session]:
        deadline = deadline_after(self._timeout)
        with self._pool.borrow() as connection, ExitStack() as finish:
            # Threads queue on a lock, so that only one in each process has to poll the file's.
            if not self._writer.acquire(timeout=max(0, deadline - time.monotonic())):
                raise locked(self._name)
            finish.callback(self._writer.release)
            finish.callback(connection.roll_back)
            with self._waiting(connection, 0):
                _retry_while_busy(partial(connection.execute, "BEGIN IMMEDIATE"), deadline)
            yield connection
            connection.execute("COMMIT")

    @contextmanager
    def _waiting(self, connection: Connection, seconds: float) -> Iterator[None]:
        """Shortens the connection's wait for the file's locks."""
        connection.execute(f"PRAGMA busy_timeout = {int(1000 * min(seconds, self._timeout))}")
        try:
            yield
        finally:
            connection.execute(f"PRAGMA busy_timeout = {int(1000 * self._timeout)}")

    def _prepare(self) -> None:
        with self.read() as session:
            if self._is_ours(session) and self._tables.is_current(session):
                return
        # This pragma ignores the busy timeout, which matters to workers that create one file together.
        _retry_while_busy(partial(self.query, "PRAGMA journal_mode = WAL"), deadline_after(self._timeout))
        with self._locked() as session:
            if not self._is_ours(session):
                session.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            self._tables.migrate(session)

    def _is_ours(self, session: Session) -> bool:
        """False for an empty database. Another program's is refused."""
        [(owner,)] = session.execute("PRAGMA application_id")
        if owner != _APPLICATION_ID and (owner or session.execute("SELECT 1 FROM sqlite_master LIMIT 1")):
            raise StoreFormatError(f"{self._name} is another program's database. Give tidegate a file of its own.")
        return bool(owner)


def _locate(path: str | os.PathLike[str]) -> tuple[str, str]:
    """The database's name in errors, and its URI."""
    if path == ":memory:":
        name = f"memory-{os.urandom(8).hex()}"
        return name, f"file:/{name}?vfs=memdb"
    if not isinstance(path, str | os.PathLike) or not str(path) or "\0" in str(path):
        raise ConfigurationError("A SQLite store needs the path of a file, or ':memory:'.")
    if "://" in str(path) or "password=" in str(path):
        raise ConfigurationError("A SQLite store takes the path of a file. For a URL, use the PostgreSQL store.")
    file = Path(os.path.realpath(Path(path).expanduser()))
    with suppress(OSError):
        if file.is_file() and 0 < file.stat().st_size < _SMALLEST_DATABASE_BYTES:
            raise not_a_database(str(file))  # SQLite would take a file of one byte for empty, and overwrite it
    return str(file), file.as_uri()


def _connect(uri: str, name: str, timeout: float) -> Connection:
    connection = Connection(uri, name, timeout)
    try:
        for pragma in _PRAGMAS:
            connection.execute(pragma)
    except BaseException:
        connection.close()
        raise
    return connection


def _retry_while_busy(action: Callable[[], object], deadline: float) -> None:
    """Try at a steady pace. With SQLite's growing pauses, the process that has waited longest tries least."""
    while time.monotonic() < deadline:
        with suppress(StoreBusyError):
            action()
            return
        time.sleep(0.002)
    action()
