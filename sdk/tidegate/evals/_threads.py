"""Daemon threads for users' code, so that code which hangs never keeps the process from ending."""

import asyncio
import inspect
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")

_loops: dict[int, asyncio.AbstractEventLoop] = {}


def in_thread(function: Callable[..., T], *args: Any) -> Future[T]:
    """Call `function` in a new thread, in a copy of this context."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def call() -> None:
        try:
            future.set_result(function(*args))
        except StopIteration:  # An asyncio future cannot hold it, and would never finish.
            future.set_exception(RuntimeError("The function raised StopIteration."))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(call,), name="tidegate-call", daemon=True).start()
    return future


def private_loop() -> asyncio.AbstractEventLoop:
    """The loop for async functions that have no caller's loop to run on.

    It lasts as long as the process, because an async client belongs to the loop on which it was first used.
    """
    pid = os.getpid()  # A fork leaves the loop's thread behind.
    if pid not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(pid, loop) is loop:
            threading.Thread(target=_serve, args=(loop,), name="tidegate-loop", daemon=True).start()
        else:
            loop.close()
    return _loops[pid]


class Awaiter:
    """Lets threads wait for async functions, on the given loop or else on the private one."""

    def __init__(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        self.closed = False
        self._loop = loop
        self._waiting: set[Future[Any]] = set()
        self._lock = threading.Lock()

    def wait(self, awaitable: Awaitable[T], timeout: float | None = None) -> T:
        """Run `awaitable` on the loop, and `collect` its result."""
        with self._lock:
            if self.closed:
                if inspect.iscoroutine(awaitable):
                    awaitable.close()
                raise CancelledError
            future = asyncio.run_coroutine_threadsafe(_without_exit(awaitable), self._loop or private_loop())
            self._waiting.add(future)  # The caller's loop may end as soon as `close` returns.
        return self.collect(future, timeout)

    def collect(self, future: Future[T], timeout: float | None) -> T:
        """Block this thread until `future` is done.

        It is cancelled, and `CancelledError` is raised, after `timeout` seconds or once this object is closed.
        """
        self._waiting.add(future)
        try:
            with suppress(TimeoutError):
                future.exception(0 if self.closed else timeout)
            future.cancel()
            return future.result()
        finally:
            self._waiting.discard(future)

    def close(self) -> None:
        """Cancel what is being waited for."""
        with self._lock:
            self.closed = True
            for future in list(self._waiting):
                future.cancel()


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        with suppress(SystemExit, KeyboardInterrupt):  # A task that raises either stops its loop.
            loop.run_forever()


async def _without_exit(awaitable: Awaitable[T]) -> T:
    try:
        return await awaitable
    except SystemExit:  # It would stop the caller's loop.
        raise RuntimeError from None
