"""Speaks to PostgreSQL through psycopg: transactions on a libpq connection, and the pools that lend one.

PostgreSQL's messages can quote a row or the URL, so each failure is replaced by an error of ours.
"""

import asyncio
import itertools
import os
import re
import selectors
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import psycopg
from psycopg import pq
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq.abc import PGconn, PGresult
from psycopg_pool import AsyncConnectionPool, ConnectionPool, PoolClosed, PoolTimeout, TooManyRequests

from tidegate._errors import (
    ConfigurationError,
    StoreBusyError,
    StoreDamagedError,
    StoreError,
    StoreFormatError,
    StoreUnavailableError,
)
from tidegate._sql.database import LOCKED, Row, close_all, deadline_after, no_free_connection, unstorable
from tidegate._sql.postgres_url import connection_settings
from tidegate._sql.queues import FairSemaphore, PerProcess

MAX_CONNECTIONS = 10
_ROWS_PER_ROUND_TRIP = 500

Connection = Any  # sync or async: only its libpq connection is used
Statement = tuple[str, Sequence[Any]]
Opening = Callable[[float, bool], list[Statement]]
"""Gives a transaction's first statements, from the seconds that it may wait for a lock and whether it speaks UTF-8."""

_QUOTED_OR_MARK = re.compile(r"""'[^']*'|"[^"]*"|--.*|\?""")
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Transaction:
    """A `Session` that borrows a connection for its first statement, and sends `opening` in the same round trip.

    Each answer may take `timeout` seconds. The first is due at `deadline` instead, if there is one.
    """

    def __init__(self, pool: "Pool", opening: Opening, timeout: float, deadline: float | None) -> None:
        self._first_deadline = deadline
        self._pool = pool
        self._opening = opening
        self._timeout = timeout
        self._wire: _Wire | None = None
        self._failed = False

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return self._exchange([(sql, parameters)])

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        statements = ((sql, row) for row in rows)
        while batch := list(itertools.islice(statements, _ROWS_PER_ROUND_TRIP)):
            self._exchange(batch)

    def commit(self) -> None:
        if self._failed:  # PostgreSQL would answer COMMIT with a silent rollback
            raise StoreError("A statement of the write failed, so nothing was written. Try again.")
        with suppress(StoreUnavailableError):
            self.execute("COMMIT")
            return
        raise StoreUnavailableError(
            "PostgreSQL did not confirm the write, so it was applied either whole or not at all. Repeat it."
        )

    def close(self) -> None:
        """Roll back whatever is still open, and return the connection."""
        wire, self._wire = self._wire, None
        if wire is None:
            return
        try:
            if wire.pgconn.transaction_status in (pq.TransactionStatus.INTRANS, pq.TransactionStatus.INERROR):
                with suppress(StoreError):
                    wire.exchange([("ROLLBACK", ())], deadline_after(self._timeout))
        finally:
            self._pool.give_back(wire.connection)

    def _exchange(self, statements: list[Statement]) -> list[Row]:
        deadline, self._first_deadline = self._first_deadline or deadline_after(self._timeout), None
        try:
            return self._wire.exchange(statements, deadline) if self._wire else self._open(statements, deadline)
        except StoreError:
            self._failed = True
            raise

    def _open(self, statements: list[Statement], deadline: float) -> list[Row]:
        # A pooled connection may have died while idle. Trying another is safe, since nothing can have been committed,
        # and saves the round trip of checking each one first.
        for _ in range(self._pool.max_attempts):
            if time.monotonic() >= deadline:
                raise no_free_connection()
            self._wire = _Wire(self._pool.take(deadline))
            opening = self._opening(_inner_timeout(deadline), self._wire.is_utf8())
            with suppress(ConnectionLostError):
                return self._wire.exchange([*opening, *statements], deadline)
            self.close()
        raise ConnectionLostError


class _Wire:
    """Sends statements on one connection in one round trip, and waits for the answer until a deadline.

    It uses libpq and not psycopg's cursors, which wait for ever on a frozen server. libpq is also the same under a sync
    and an async pool, whatever their row factory, autocommit and adapters, so there is no setting to restore.
    """

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.pgconn: PGconn = connection.pgconn
        self._adapter = Transformer()

    def is_utf8(self) -> bool:
        return self.pgconn.status == pq.ConnStatus.OK and self.pgconn.parameter_status(b"client_encoding") == b"UTF8"

    def exchange(self, statements: Iterable[Statement], deadline: float) -> list[Row]:
        """The rows of the last statement. Outside a transaction block, the statements form one transaction."""
        encoded = [(_number_placeholders(sql), *self._encode(parameters)) for sql, parameters in statements]
        results: list[PGresult] = []
        answered = False
        try:
            with suppress(psycopg.Error):
                self._send(encoded, deadline)
                self._receive(results, deadline)
                answered = True
        finally:
            if not answered:  # replies may still be on their way, so the connection is of no use to anyone
                self.pgconn.finish()
        for result in results:
            if result.status == pq.ExecStatus.FATAL_ERROR:
                sqlstate = result.error_field(pq.DiagnosticField.SQLSTATE)
                raise _explain_statement(sqlstate.decode()) if sqlstate else ConnectionLostError()
        if not answered:
            raise ConnectionLostError
        self._adapter.set_pgresult(results[-1])
        return self._adapter.load_rows(0, results[-1].ntuples, tuple)

    def _encode(self, parameters: Sequence[Any]) -> tuple[Any, Any, Any]:
        with suppress(psycopg.DataError, UnicodeError):
            values = self._adapter.dump_sequence(parameters, [_format_of(value) for value in parameters])
            return values, self._adapter.types, self._adapter.formats
        raise unstorable()

    def _send(self, encoded: Iterable[tuple[bytes, Any, Any, Any]], deadline: float) -> None:
        self.pgconn.enter_pipeline_mode()
        parsed = None
        for sql, values, types, formats in encoded:
            if parsed != (sql, types):
                parsed = sql, types
                self.pgconn.send_prepare(b"", sql, types)  # unnamed, so that nothing outlives the transaction
            self.pgconn.send_query_prepared(b"", values, formats, pq.Format.BINARY)
        self.pgconn.pipeline_sync()
        while self.pgconn.flush():
            self._wait(selectors.EVENT_READ | selectors.EVENT_WRITE, deadline)

    def _receive(self, results: list[PGresult], deadline: float) -> None:
        while self.pgconn.status == pq.ConnStatus.OK:
            if self.pgconn.is_busy():
                self._wait(selectors.EVENT_READ, deadline)
            elif (result := self.pgconn.get_result()) is not None:
                if result.status == pq.ExecStatus.PIPELINE_SYNC:
                    self.pgconn.exit_pipeline_mode()
                    return
                results.append(result)
        raise ConnectionLostError

    def _wait(self, events: int, deadline: float) -> None:
        with _Selector() as selector:
            selector.register(self.pgconn.socket, events)
            if not selector.select(deadline - time.monotonic()):
                raise _no_answer()
        self.pgconn.consume_input()


def _format_of(value: Any) -> PyFormat:
    # psycopg would send an array of blobs as hexadecimal text.
    blobs = isinstance(value, list) and value and isinstance(value[0], bytes)
    return PyFormat.BINARY if blobs else PyFormat.AUTO


@lru_cache(maxsize=256)
def _number_placeholders(sql: str) -> bytes:
    numbers = itertools.count(1)
    return _QUOTED_OR_MARK.sub(lambda match: f"${next(numbers)}" if match[0] == "?" else match[0], sql).encode()


class Places(NamedTuple):
    """Bounds on the connections that writers take from one pool."""

    writing: FairSemaphore
    """For all writers, so that a quarter of the pool is left for reads."""
    waiting: threading.Semaphore
    """For those of them that may wait on the server for a lock."""

    @classmethod
    def of(cls, connections: int) -> "Places":
        quarter = connections // 4
        return cls(FairSemaphore(connections - quarter), threading.Semaphore(quarter))


_places: WeakKeyDictionary[object, PerProcess[Places]] = WeakKeyDictionary()  # by pool, which stores may share


class Pool(ABC):
    """Lends connections: our own for a URL, or those of the user's sync or async pool."""

    usable_now = True
    """Whether the thread that built the pool may take a connection straight away."""
    max_attempts = 100
    """How many connections a call tries. After a restart, every idle one is dead."""

    def __init__(self, source: object, connections: int) -> None:
        # A NullConnectionPool with no limit has the size 0.
        self.places = _places.setdefault(source, PerProcess(partial(Places.of, connections or MAX_CONNECTIONS)))

    def transaction(self, opening: Opening, timeout: float, deadline: float | None = None) -> Transaction:
        return Transaction(self, opening, timeout, deadline)

    @abstractmethod
    def take(self, deadline: float) -> Connection: ...

    @abstractmethod
    def give_back(self, connection: Connection) -> None: ...

    def use_loop(self, loop: asyncio.AbstractEventLoop) -> None:  # noqa: B027
        """Note the event loop that calls come from."""

    def close(self) -> None:  # noqa: B027
        """Close the connections that are ours to close."""


def pool_for(source: object, timeout: float) -> Pool:
    if isinstance(source, str):
        return _OwnPool(connection_settings(source, timeout))
    if isinstance(source, ConnectionPool):
        return _SyncPool(source)
    if isinstance(source, AsyncConnectionPool):
        return _AsyncPool(source)
    raise ConfigurationError(
        f"Expected a PostgreSQL URL, a ConnectionPool or an AsyncConnectionPool, not {type(source).__name__}."
    )


class _OwnPool(Pool):
    """Connects on demand.

    psycopg_pool reconnects in the background with growing pauses. With it, the first call after an outage could
    still fail, a wrong password would show as a timeout, and a forked worker would have a pool without threads.
    """

    max_attempts = 3  # the first dead connection clears the rest, so more would only flood a proxy whose server is down

    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__(self, MAX_CONNECTIONS)
        self._connect = lambda: psycopg.connect(**settings)
        # The free slots and the idle connections.
        self._local = PerProcess(lambda: (FairSemaphore(MAX_CONNECTIONS), list[Connection]()))
        self._closed = False

    def take(self, deadline: float) -> Connection:
        slots, idle = self._local.get()
        if not slots.acquire(timeout=max(0, deadline - time.monotonic())):
            raise no_free_connection()
        try:
            with suppress(IndexError):
                return idle.pop()
            return _await_connection(_in_thread(self._connect), deadline, lambda late: late.close())
        except BaseException:
            slots.release()
            raise

    def give_back(self, connection: Connection) -> None:
        slots, idle = self._local.get()
        healthy = connection.pgconn.transaction_status == pq.TransactionStatus.IDLE
        if healthy:
            idle.append(connection)
        else:
            connection.close()
        if self._closed or not healthy:  # what broke one connection has probably broken the rest
            close_all(idle)
        slots.release()

    def close(self) -> None:
        self._closed = True
        _, idle = self._local.get()
        close_all(idle)


class _SyncPool(Pool):
    """Borrows from the user's `ConnectionPool`."""

    def __init__(self, pool: ConnectionPool[Any]) -> None:
        super().__init__(pool, pool.max_size)
        self._pool = pool
        self.usable_now = not pool.closed
        self._opened_in: int | None = None
        # A plain pool keeps to its timeout. One with a `check` callback waits for ever on a frozen server, so it is
        # worth a thread, which costs more than a query.
        plain = type(pool) is ConnectionPool and getattr(pool, "_check", True) is None
        self._start = _in_place if plain else _in_thread

    def take(self, deadline: float) -> Connection:
        if not self._pool.closed:
            self._opened_in = self._opened_in or os.getpid()
            if self._opened_in != os.getpid():  # two processes would read each other's rows from one socket
                raise ConfigurationError("A pool cannot cross a fork. Open it in each worker, or give the store a URL.")
        taking = self._start(lambda: self._pool.getconn(_inner_timeout(deadline)))
        return _await_connection(taking, deadline, self.give_back)

    def give_back(self, connection: Connection) -> None:
        self._pool.putconn(connection)


class _AsyncPool(Pool):
    """Borrows from the user's `AsyncConnectionPool`, for threads other than that of its event loop."""

    usable_now = False

    def __init__(self, pool: AsyncConnectionPool[Any]) -> None:
        super().__init__(pool, pool.max_size)
        self._pool = pool
        self._loop = _running_loop()

    def take(self, deadline: float) -> Connection:
        if self._loop is None or not self._loop.is_running() or self._loop is _running_loop():
            raise ConfigurationError(
                "A store on an AsyncConnectionPool needs the pool's event loop to be running and free. "
                "Await the store's async methods, or give it a URL or a ConnectionPool."
            )
        taking = self._pool.getconn(_inner_timeout(deadline))
        return _await_connection(asyncio.run_coroutine_threadsafe(taking, self._loop), deadline, self.give_back)

    def give_back(self, connection: Connection) -> None:
        if self._loop is not None and not self._loop.is_closed():
            asyncio.run_coroutine_threadsafe(self._pool.putconn(connection), self._loop)

    def use_loop(self, loop: asyncio.AbstractEventLoop) -> None:
        if self._loop is None or not self._loop.is_running():
            self._loop = loop


def _inner_timeout(deadline: float) -> float:
    """A little less than the seconds left. A pool or server given this gives up first, which shows that it is busy."""
    seconds = deadline - time.monotonic()
    return seconds - min(0.5, seconds / 5)


def _running_loop() -> asyncio.AbstractEventLoop | None:
    with suppress(RuntimeError):
        return asyncio.get_running_loop()
    return None


def _in_place(function: Callable[[], Connection], future: Future[Connection] | None = None) -> Future[Connection]:
    future = future or Future()
    try:
        future.set_result(function())
    except Exception as error:
        future.set_exception(error)
    return future


def _in_thread(function: Callable[[], Connection]) -> Future[Connection]:
    future: Future[Connection] = Future()
    threading.Thread(target=_in_place, args=(function, future), name="tidegate-connect", daemon=True).start()
    return future


def _await_connection(future: Future[Connection], deadline: float, release: Callable[[Connection], None]) -> Connection:
    """Wait for a connection until the deadline. One that arrives later is passed to `release`."""

    def release_late(late: Future[Connection]) -> None:
        if not late.cancelled() and late.exception() is None:
            release(late.result())

    arrived = False
    try:
        arrived = bool(wait([future], deadline - time.monotonic()).done)
    finally:
        if not arrived:
            future.add_done_callback(release_late)
    if not arrived:
        raise _no_answer()
    error = future.exception()
    if error is None:
        return future.result()
    if isinstance(error, PoolTimeout | TooManyRequests):
        raise no_free_connection()
    if isinstance(error, PoolClosed):
        raise StoreUnavailableError("The connection pool is not open. Open it before using the store.")
    causes = (cause for clue, cause in _CONNECTION_FAILURES.items() if clue in str(error))
    cause = next(causes, "the server cannot be reached. Check that it is running, and the host and port")
    raise StoreUnavailableError(f"Cannot connect to PostgreSQL: {cause}.")


class ConnectionLostError(StoreUnavailableError):
    """The server hung up. A transaction that had not asked to commit has left nothing behind."""

    def __init__(self, message: str = "The connection to PostgreSQL was lost. Try again when it is back.") -> None:
        super().__init__(message)


# By SQLSTATE or its class; the first match wins.
_STATEMENT_FAILURES: list[tuple[tuple[str, ...], type[StoreError], str]] = [
    (("55P03", "40"), StoreBusyError, LOCKED),
    (("57014",), StoreUnavailableError, "PostgreSQL cancelled a slow statement. Try again or raise timeout=."),
    (("08", "57P", "25P03"), ConnectionLostError, "PostgreSQL closed the connection. Try again when it is back."),
    (("25006",), StoreUnavailableError, "The server is read-only. Write to, and migrate on, the primary."),
    (
        ("42501",),
        StoreUnavailableError,
        "The role lacks a right. It needs USAGE on the store's schema and access to its tables, "
        "and must own them to create or migrate the store.",
    ),
    (("53", "58"), StoreUnavailableError, "PostgreSQL is short of disk, memory or a file. See the server's log."),
    (("42P07",), StoreFormatError, "Another program's table is in the way. Give tidegate a schema of its own."),
    (("42P01", "42703", "3F000", "XX"), StoreDamagedError, "The store is damaged. Restore it from a backup."),
    (("54",), StoreError, "A value is larger than PostgreSQL allows. Shorten it."),
]

# libpq gives no SQLSTATE for a failed connection.
_CONNECTION_FAILURES = {
    "password": "the password is wrong or missing. Check the user and the password",
    "pg_hba.conf": "the server does not admit this client. Check pg_hba.conf and sslmode",
    "does not exist": "the database, the role or a certificate file does not exist. Check the URL",
    "too many": "the server has no free connection. Share one pool, or raise max_connections",
    "slots are reserved": "the server has no free connection. Share one pool, or raise max_connections",
    "database system is": "the server is starting or stopping. Try again",
    "resolve host": "the host name is unknown. Check the URL",
    "invalid ": "a setting has a value that PostgreSQL does not know. Check the URL's options",
    "SSL": "TLS could not be set up. Check sslmode and the certificates",
}


def _explain_statement(sqlstate: str) -> StoreError:
    for prefixes, error, message in _STATEMENT_FAILURES:
        if sqlstate.startswith(prefixes):
            return error(f"{message} (SQLSTATE {sqlstate})")
    return StoreError(f"PostgreSQL refused a statement. See the server's log. (SQLSTATE {sqlstate})")


def _no_answer() -> StoreError:
    return StoreUnavailableError("PostgreSQL did not answer in time. Check the server, or raise timeout=.")
