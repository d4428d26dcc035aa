"""A SQLite file shared by many threads and processes."""

import os
import sqlite3
import stat
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from tidegate._errors import (
    ConfigurationError,
    StoreBusyError,
    StoreDamagedError,
    StoreError,
    StoreFormatError,
    StoreUnavailableError,
)
from tidegate._sql.database import Database, Format, Row, Session, T, close_all, closed, deadline_after, unstorable
from tidegate._sql.queues import Line

_APPLICATION_ID = int.from_bytes(b"tide")
_SMALLEST_DATABASE_BYTES = 512
_FORK_WAIT_SECONDS = 5
_LOG_WAIT_SECONDS = 0.25  # long enough for queries to finish, and short enough that a backup does not stall writers
_PRAGMAS = (
    "PRAGMA secure_delete = ON",
    "PRAGMA synchronous = FULL",
    f"PRAGMA journal_size_limit = {64 * 2**20}",  # or the log stays as large as the largest write ever made
)


class SqliteDatabase(Database):
    """One SQLite file. `timeout` is how many seconds a writer waits for its turn.

    The path `:memory:` gives a private database of up to 1 GiB that lasts until it is closed. Without `migrate`, the
    store must exist and be current, and opening it changes nothing.
    """

    def __init__(self, path: str | os.PathLike[str], tables: Format, *, timeout: float, migrate: bool = True) -> None:
        super().__init__(tables, timeout)
        self._name, uri = _locate(path)
        if not migrate:
            _require_file(self._name)
            uri += "?mode=rw"
        self._pool = _Pool(uri, self._name, timeout)
        # A database in memory vanishes with its last connection, and the pool closes its own before a fork.
        self._keep_alive = _Connection(uri, self._name, timeout) if path == ":memory:" else None
        try:
            if migrate:
                self._migrate()
            else:
                self._require_current()
        except BaseException:
            self.close()
            raise

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        connection = self._pool.take()  # Not `borrow`, whose generator would add to every steered model call.
        try:
            return connection.execute(sql, parameters)
        finally:
            self._pool.give_back(connection)

    @contextmanager
    def read(self) -> Iterator[Session]:
        with self._pool.borrow() as connection:
            try:
                connection.execute("BEGIN")
                yield connection
            finally:
                connection.roll_back()

    @contextmanager
    def write(self, lock: str, *, wait: bool = True) -> Iterator[Session]:
        """SQLite has one writer at a time, whatever the lock's name. Without `wait`, a busy file raises at once."""
        with self._write_transaction(self._timeout if wait else 0) as session:
            self._tables.refuse_newer(session)
            yield session

    def empty_log(self) -> None:
        """Truncate the write-ahead log, which still holds deleted rows. Does nothing if a long read is under way."""
        with suppress(StoreError), self._pool.borrow() as connection, connection.busy_timeout(_LOG_WAIT_SECONDS):
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._pool.close()
        super().close()
        if self._keep_alive:
            self._keep_alive.close()

    def _line(self, lock: str) -> Line:
        return super()._line("")

    @contextmanager
    def _write_transaction(self, timeout: float) -> Iterator[Session]:
        # Threads stand in line, so that only one in each process has to open the file and poll its lock.
        line = self._line("")
        with self._at_front(line, timeout, _locked(self._name)) as deadline, self._pool.borrow() as connection:
            line.note_asking()
            try:
                with connection.busy_timeout(0):
                    _retry_while_busy(partial(connection.execute, "BEGIN IMMEDIATE"), deadline())
                yield connection
                connection.execute("COMMIT")
            finally:
                connection.roll_back()

    def _require_current(self) -> None:
        with self.read() as session:
            if not self._is_ours(session):
                raise self._tables.missing_from(self._name)
            self._tables.require_current(session, self._name)

    def _migrate(self) -> None:
        with self.read() as session:
            if self._is_ours(session) and self._tables.is_current(session):
                return
        # This pragma ignores the busy timeout, which matters to workers that create one file together.
        _retry_while_busy(partial(self.query, "PRAGMA journal_mode = WAL"), deadline_after(self._timeout))
        with self._write_transaction(self._timeout) as session:
            if not self._is_ours(session):
                session.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            self._tables.migrate(session)

    def _is_ours(self, session: Session) -> bool:
        """True for tidegate's database and False for an empty one. Raises for another program's."""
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
        raise ConfigurationError(
            "A SQLite store takes the path of a file, such as 'store.db', and not a URL. "
            "For PostgreSQL, use its own store."
        )
    file = Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111, as Path's raises for an unknown user
    with suppress(OSError):
        if file.is_file() and 0 < file.stat().st_size < _SMALLEST_DATABASE_BYTES:
            raise _not_a_database(str(file))  # SQLite would take a file of one byte for empty, and overwrite it
    return str(file), uri_of(file)


def uri_of(file: PurePath) -> str:
    """The URI of an absolute path. `as_uri` would make a UNC path's server the authority, which SQLite refuses."""
    path = quote(os.fsencode(file.as_posix()), safe="/:")
    return f"file://{path}" if path.startswith("/") else f"file:///{path}"


def _require_file(name: str) -> None:
    try:
        if stat.S_ISREG(Path(name).stat().st_mode):
            return
        cause = "It is not a file"
    except OSError as error:
        cause = str(error.strerror)
    raise ConfigurationError(f"Cannot open {name}: {cause}. Check the path.")


def _retry_while_busy(action: Callable[[], object], deadline: float) -> None:
    """Retry at a fixed interval. With SQLite's own backoff, the process that has waited longest would try least."""
    while time.monotonic() < deadline:
        with suppress(StoreBusyError):
            action()
            return
        time.sleep(0.002)
    action()


class _Connection:
    """A `Session` that turns SQLite's errors into ours. Its messages can quote stored text, so only codes are kept."""

    def __init__(self, uri: str, name: str, timeout: float) -> None:
        self._name = name
        self._timeout = timeout
        self._sqlite = self._attempt(
            lambda: sqlite3.connect(uri, timeout=timeout, isolation_level=None, check_same_thread=False, uri=True)
        )
        try:
            for pragma in _PRAGMAS:
                self.execute(pragma)
        except BaseException:
            self.close()
            raise

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return self._attempt(lambda: self._sqlite.execute(sql, parameters).fetchall())

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self._attempt(lambda: self._sqlite.executemany(sql, rows))

    def roll_back(self) -> None:
        self._attempt(self._sqlite.rollback)

    @contextmanager
    def busy_timeout(self, seconds: float) -> Iterator[None]:
        """Within the block, wait at most `seconds` for the file's locks."""
        self.execute(f"PRAGMA busy_timeout = {int(1000 * min(seconds, self._timeout))}")
        try:
            yield
        finally:
            self.execute(f"PRAGMA busy_timeout = {int(1000 * self._timeout)}")

    def close(self) -> None:
        self._sqlite.close()

    def _attempt(self, action: Callable[[], T]) -> T:
        failure: Exception
        try:
            return action()
        except (UnicodeEncodeError, OverflowError):
            failure = unstorable()
        except (sqlite3.Error, UnicodeDecodeError, MemoryError) as error:
            failure = self._explain(error)
        raise failure  # outside the except block, so that SQLite's error is not its __context__

    def _explain(self, error: Exception) -> StoreError:
        # Damage can also come without a code: text that is not UTF-8, or a length that nothing could allocate.
        code = getattr(error, "sqlite_errorname", type(error).__name__)
        kind = code.removeprefix("SQLITE_")
        if kind.startswith(("BUSY", "LOCKED")):
            return _locked(self._name)
        if kind == "NOTADB":
            return _not_a_database(self._name)
        if kind.startswith(("CANTOPEN", "READONLY", "PERM", "FULL", "IOERR", "PROTOCOL", "NOLFS")):
            return StoreUnavailableError(
                f"{self._name} cannot be opened or written ({code}). "
                "Check that its folder exists and has space, and that both are writable."
            )
        if kind == "MemoryError":
            return StoreDamagedError(f"{self._name} is damaged, or memory ran out. Check both.")
        if kind.startswith(("CONSTRAINT", "TOOBIG", "ProgrammingError")):
            return StoreError(f"{self._name} refused a statement ({code}). Nothing was written.")
        return StoreDamagedError(f"{self._name} is damaged ({code}). Restore it from a backup.")


def _locked(name: str) -> StoreError:
    return StoreBusyError(f"Another writer kept {name} locked for too long. Try again or raise timeout=.")


def _not_a_database(name: str) -> StoreError:
    return StoreFormatError(f"{name} is not a SQLite database. Give tidegate a file of its own.")


class _Pool:
    """The connections to one database: as many as threads have needed at once. All are closed before a fork.

    SQLite records its file locks per process, and a child inherits the records without the locks. If a connection were
    open during a fork, even the child's new ones would go unlocked, and the parent could delete the log they write to.
    """

    def __init__(self, uri: str, name: str, timeout: float) -> None:
        self._name = name
        self._connect = partial(_Connection, uri, name, timeout)
        self._idle: list[_Connection] = []
        self._lent = 0
        self._closed = False
        with _guard:
            _pools.add(self)
        weakref.finalize(self, close_all, self._idle).atexit = False

    @contextmanager
    def borrow(self) -> Iterator[_Connection]:
        connection = self.take()
        try:
            yield connection
        finally:
            self.give_back(connection)

    def take(self) -> _Connection:
        """A connection that the caller must give back. A fork waits until then."""
        with _guard:
            while _forks_waiting:
                _guard.wait()
            if self._closed:
                raise closed()
            if self._name in _open_during_fork:
                raise StoreUnavailableError(
                    f"This process was forked in the middle of a call on {self._name}, so it cannot use the file "
                    "safely. Fork between calls, or start workers with spawn."
                )
            self._lent += 1
            connection = self._idle.pop() if self._idle else None
        try:
            return connection or self._connect()
        except BaseException:
            self.give_back(None)
            raise

    def give_back(self, connection: _Connection | None) -> None:
        if connection:
            self._idle.append(connection)
        if self._closed:
            close_all(self._idle)
        with _guard:
            self._lent -= 1
            if _forks_waiting:
                _guard.notify_all()

    def close(self) -> None:
        with _guard:
            self._closed = True
        close_all(self._idle)


_guard = threading.Condition()  # protects the state below and each pool's count of lent connections
_pools: "weakref.WeakSet[_Pool]" = weakref.WeakSet()
_forks_waiting = 0
_open_during_fork: set[str] = set()


def _before_fork() -> None:
    global _forks_waiting
    _guard.acquire()
    _forks_waiting += 1
    _guard.wait_for(lambda: not any(pool._lent for pool in _pools), _FORK_WAIT_SECONDS)
    for pool in _pools:
        close_all(pool._idle)


def _after_fork_in_parent() -> None:
    global _forks_waiting
    _forks_waiting -= 1
    _guard.notify_all()
    _guard.release()


def _after_fork_in_child() -> None:
    global _forks_waiting, _guard
    _forks_waiting, _guard = 0, threading.Condition()
    for pool in _pools:
        if pool._lent:
            _open_during_fork.add(pool._name)
            pool._lent = 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child)
