"""Daemon threads for users' code, so that code which hangs never keeps the process from ending."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Future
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
        except StopIteration:  # An asyncio future cannot hold it, and would never finish.
            future.set_exception(RuntimeError("The function raised StopIteration."))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(call,), name="tidegate-trial", daemon=True).start()
    return future


class Awaiter:
    """Lets threads wait for async evaluators, on the given loop or on one of its own that starts when first needed.

    All evaluators share the loop, because an async client belongs to the loop on which it was first used.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        self._loop = loop
        self._closed: Future[None] = Future()
        self._waiting: set[Future[Any]] = set()
        self._lock = threading.Lock()

    def wait(self, awaitable: Awaitable[T]) -> T:
        """Block this thread until `awaitable` is done. Raises `CancelledError` once this object is closed."""
        with self._lock:
            if self._closed.done():
                if inspect.iscoroutine(awaitable):
                    awaitable.close()
                raise CancelledError
            self._loop = self._loop or self._start()
            future = asyncio.run_coroutine_threadsafe(_without_exit(awaitable), self._loop)
            self._waiting.add(future)
        try:
            return future.result()
        finally:
            self._waiting.discard(future)

    def close(self) -> None:
        """Cancel what is being waited for, and end the loop if it is this object's own."""
        with self._lock:
            for future in list(self._waiting):
                future.cancel()
            self._closed.set_result(None)

    def _start(self) -> asyncio.AbstractEventLoop:
        started: Future[asyncio.AbstractEventLoop] = Future()

        async def serve() -> None:
            started.set_result(asyncio.get_running_loop())
            await asyncio.wrap_future(self._closed)

        threading.Thread(target=asyncio.run, args=(serve(),), name="tidegate-evaluators", daemon=True).start()
        return started.result()


async def _without_exit(awaitable: Awaitable[T]) -> T:
    try:
        return await awaitable
    except SystemExit:  # It would stop the loop, and every later evaluator with it.
        raise RuntimeError from None
