"""Daemon threads for users' code, so that code which hangs never keeps the process from ending."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")


def in_thread(function: Callable[..., T], *args: Any) -> Future[T]:
    """Call `function` in a new thread, in a copy of this context."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def call() -> None:
        try:
            future.set_result(function(*args))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(call,), name="tidegate-trial", daemon=True).start()
    return future


class Awaiter:
    """Lets a thread wait for an async evaluator, on the given loop or on one of its own that starts when first needed.

    All evaluators share the loop, because an async client belongs to the loop on which it was first used.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        self._loop = loop
        self._closed: asyncio.Event | None = None
        self._lock = threading.Lock()

    def wait(self, awaitable: Awaitable[T]) -> T:
        """Block this thread until `awaitable` is done."""

        async def result() -> tuple[Any, BaseException | None]:
            try:
                return await awaitable, None
            except SystemExit as error:  # It would stop the loop, and with it every later evaluator.
                return None, error

        with self._lock:
            loop = self._loop = self._loop or self._start()
        value, error = asyncio.run_coroutine_threadsafe(result(), loop).result()
        if error is not None:
            raise error
        return value  # type: ignore[no-any-return]

    def close(self) -> None:
        """End the loop, if it is this object's own."""
        with self._lock:
            if self._loop is not None and self._closed is not None:
                self._loop.call_soon_threadsafe(self._closed.set)
                self._loop = self._closed = None

    def _start(self) -> asyncio.AbstractEventLoop:
        started: Future[asyncio.AbstractEventLoop] = Future()
        closed = self._closed = asyncio.Event()

        async def serve() -> None:
            started.set_result(asyncio.get_running_loop())
            await closed.wait()

        threading.Thread(target=asyncio.run, args=(serve(),), name="tidegate-evaluators", daemon=True).start()
        return started.result()
