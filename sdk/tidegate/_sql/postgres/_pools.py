"""Where connections come from: a pool of our own for a URL, or the user's sync or async pool."""

import asyncio
import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg_pool import AsyncConnectionPool, ConnectionPool, PoolClosed, PoolTimeout, TooManyRequests

from tidegate._errors import ConfigurationError, StoreUnavailableError
from tidegate._sql.postgres._errors import explain_connection, no_answer, no_free_connection
from tidegate._sql.postgres._url import connection_settings

MAX_CONNECTIONS = 10

Connection = Any  # sync or async: only its libpq connection is used


class Pool(ABC):
    usable_now = True
    """Whether the thread that built the pool may take a connection straight away."""
    max_attempts = 100
    """How many connections a call tries. After a restart, every idle one is dead."""

    @abstractmethod
    def take(self, deadline: float) -> Connection: ...

    @abstractmethod
    def give_back(self, connection: Connection) -> None: ...

    def serve(self, loop: asyncio.AbstractEventLoop) -> None:  # noqa: B027
        """Note the event loop that calls come from."""

    def close(self) -> None:  # noqa: B027
        """Close the connections that are ours to close."""


def pool_for(source: object, timeout: float) -> Pool:
    if isinstance(source, str):
        return OwnPool(connection_settings(source, timeout))
    if isinstance(source, ConnectionPool):
        return SyncPool(source)
    if isinstance(source, AsyncConnectionPool):
        return AsyncPool(source)
    raise ConfigurationError(
        f"Expected a PostgreSQL URL, a ConnectionPool or an AsyncConnectionPool, not {type(source).__name__}."
    )


class OwnPool(Pool):
    """Connects on demand.

    psycopg_pool reconnects in the background with growing pauses. With it, the first call after an outage could
    still fail, a wrong password would show as a timeout, and a forked worker would have a pool without threads.
    """

    max_attempts = 3  # the first dead connection clears the rest, so more would only flood a proxy whose server is down

    def __init__(self, settings: dict[str, Any]) -> None:
        self._connect = lambda: psycopg.connect(**settings)
        self._by_process: dict[int, tuple[threading.Semaphore, list[Connection]]] = {}
        self._closed = False

    def take(self, deadline: float) -> Connection:
        slots, idle = self._local()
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
        slots, idle = self._local()
        healthy = connection.pgconn.transaction_status == TransactionStatus.IDLE
        if healthy:
            idle.append(connection)
        else:
            connection.close()
        if self._closed or not healthy:  # what broke one connection has probably broken the rest
            self._close_idle()
        slots.release()

    def close(self) -> None:
        self._closed = True
        self._close_idle()

    def _close_idle(self) -> None:
        _, idle = self._local()
        with suppress(IndexError):
            while True:
                idle.pop().close()

    def _local(self) -> tuple[threading.Semaphore, list[Connection]]:
        pid = os.getpid()
        return self._by_process.get(pid) or self._by_process.setdefault(pid, (threading.Semaphore(MAX_CONNECTIONS), []))


class SyncPool(Pool):
    """Borrows from the user's `ConnectionPool`."""

    def __init__(self, pool: ConnectionPool[Any]) -> None:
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
        taking = self._start(lambda: self._pool.getconn(nearly(deadline - time.monotonic())))
        return _await_connection(taking, deadline, self.give_back)

    def give_back(self, connection: Connection) -> None:
        self._pool.putconn(connection)


class AsyncPool(Pool):
    """Borrows from the user's `AsyncConnectionPool`, for threads other than that of its event loop."""

    usable_now = False

    def __init__(self, pool: AsyncConnectionPool[Any]) -> None:
        self._pool = pool
        self._loop = _running_loop()

    def take(self, deadline: float) -> Connection:
        if self._loop is None or not self._loop.is_running() or self._loop is _running_loop():
            raise ConfigurationError(
                "A store on an AsyncConnectionPool needs the pool's event loop to be running and free. "
                "Await the store's async methods, or give it a URL or a ConnectionPool."
            )
        taking = self._pool.getconn(nearly(deadline - time.monotonic()))
        return _await_connection(asyncio.run_coroutine_threadsafe(taking, self._loop), deadline, self.give_back)

    def give_back(self, connection: Connection) -> None:
        if self._loop is not None and not self._loop.is_closed():
            asyncio.run_coroutine_threadsafe(self._pool.putconn(connection), self._loop)

    def serve(self, loop: asyncio.AbstractEventLoop) -> None:
        if self._loop is None or not self._loop.is_running():
            self._loop = loop


def nearly(seconds: float) -> float:
    """The limit to hand to a pool or the server, so that it gives up first and busy can be told from unreachable."""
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
    """The connection that `future` brings by the deadline. One that comes too late goes to `release`."""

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
        raise no_answer()
    error = future.exception()
    if error is None:
        return future.result()
    if isinstance(error, PoolTimeout | TooManyRequests):
        raise no_free_connection()
    if isinstance(error, PoolClosed):
        raise StoreUnavailableError("The connection pool is not open. Open it before using the store.")
    raise explain_connection(str(error))
