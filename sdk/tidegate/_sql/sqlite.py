"""A SQLite file shared by many threads and processes."""

import asyncio
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from tidegate._errors import StoreBusyError, StoreDamagedError, StoreError, StoreFormatError, StoreUnavailableError
from tidegate._sql.database import Format, P, Row, Session, T

_APPLICATION_ID = int.from_bytes(b"tide")


class _Session:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return self.connection.execute(sql, parameters).fetchall()

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self.connection.executemany(sql, rows)


class SqliteDatabase:
    """The `Database` for one file. `timeout` is how many seconds a writer waits for its turn."""

    def __init__(self, path: str | os.PathLike[str], tables: Format, *, timeout: float) -> None:
        self._path = Path(path).absolute()
        self._timeout = timeout
        self._idle: dict[int, list[_Session]] = {}  # by process: a connection must not cross a fork
        self._closed = False
        try:
            self._prepare(tables)
        except BaseException:
            self.close()
            raise

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with self._session() as session:
            return session.execute(sql, parameters)

    def read(self) -> AbstractContextManager[Session]:
        return self._transaction("BEGIN")

    def write(self, lock: str) -> AbstractContextManager[Session]:
        return self._transaction("BEGIN IMMEDIATE")  # SQLite has one writer at a time, whatever the lock's name

    async def offload(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(function, *args, **kwargs)

    def close(self) -> None:
        self._closed = True
        for session in self._idle.pop(os.getpid(), []):
            session.connection.close()

    def _prepare(self, tables: Format) -> None:
        with self.read() as session:
            ours = session.execute("PRAGMA application_id") == [(_APPLICATION_ID,)]
            if not ours and session.execute("SELECT 1 FROM sqlite_master LIMIT 1"):
                raise StoreFormatError(f"{self._path} is another program's database. Give tidegate a file of its own.")
            if ours and tables.is_current(session):
                return
        self._use_write_ahead_log()
        with self.write("migration") as session:
            session.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            tables.migrate(session)

    def _use_write_ahead_log(self) -> None:
        # This pragma ignores the busy timeout, so workers that create one file together must retry it themselves.
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                self.query("PRAGMA journal_mode = WAL")
                return
            except StoreBusyError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Session]:
        with self._session() as session:
            session.execute(begin)
            try:
                yield session
                session.connection.commit()
            finally:
                session.connection.rollback()

    @contextmanager
    def _session(self) -> Iterator[_Session]:
        if self._closed:
            raise StoreUnavailableError("The store is closed. Open a new one.")
        idle = self._idle.setdefault(os.getpid(), [])
        try:
            try:
                session = idle.pop()
            except IndexError:
                session = self._connect()
            try:
                yield session
            finally:
                if self._closed:
                    session.connection.close()
                else:
                    idle.append(session)
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def _connect(self) -> _Session:
        connection = sqlite3.connect(self._path, self._timeout, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA secure_delete = ON")
        return _Session(connection)

    def _explain(self, error: sqlite3.Error) -> StoreError:
        # SQLite's own message can quote stored text, so only its code is passed on.
        code = getattr(error, "sqlite_errorname", type(error).__name__)
        if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            return StoreBusyError(f"{self._path} stayed locked for {self._timeout:g} s. Try again or raise timeout=.")
        if code == "SQLITE_NOTADB":
            return StoreFormatError(f"{self._path} is not a SQLite database. Give tidegate a file of its own.")
        if code.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM", "SQLITE_FULL", "SQLITE_IOERR")):
            return StoreUnavailableError(
                f"{self._path} cannot be opened or written ({code}). "
                "Check that its folder exists, is writable and has space."
            )
        return StoreDamagedError(f"{self._path} is damaged ({code}). Restore it from a backup.")
