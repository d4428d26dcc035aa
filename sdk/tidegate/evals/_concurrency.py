"""Threads, event loops and Ctrl-C. Users' code runs on daemon threads, so that the process can exit if it hangs."""

import asyncio
import inspect
import os
import signal
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import closing, contextmanager, suppress
from contextvars import copy_context
from types import FrameType
from typing import Any, TypeVar

T = TypeVar("T")

_WAKE_SECONDS = 0.2
"""A signal may be delivered to any thread, but only the main one runs its handler, and not until it wakes."""

_background_loops: dict[int, asyncio.AbstractEventLoop] = {}


def in_thread(function: Callable[..., T], *args: Any) -> Future[T]:
    """Call `function` on a new daemon thread, with a copy of the context variables."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def call() -> None:
        try:
            future.set_result(function(*args))
        except StopIteration:  # It cannot be raised through a coroutine.
            future.set_exception(RuntimeError("The function raised StopIteration."))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(call,), name="tidegate-call", daemon=True).start()
    return future


async def when_done(future: Future[T]) -> Future[T]:
    """Return `future` once it is done. `asyncio.wrap_future` would replace some exceptions and lose their traceback."""
    loop, done = asyncio.get_running_loop(), asyncio.Event()
    future.add_done_callback(lambda _: _call_soon(loop, done.set))
    await done.wait()
    return future


def run_blocking(coroutine: Coroutine[Any, Any, None]) -> None:
    """Run `coroutine` on a new loop and thread, so that the caller may have a running loop. Ctrl-C cancels it."""
    loop = asyncio.SelectorEventLoop()  # Windows' default loop would take over the main thread's signal wake-ups.
    task = loop.create_task(coroutine)

    def serve() -> None:
        with closing(loop):
            loop.run_until_complete(task)

    started: list[Future[None]] = []
    try:
        started.append(in_thread(serve))
        while wait(started, _WAKE_SECONDS).not_done:
            pass
    finally:
        _call_soon(loop, task.cancel)
        wait(started)
    task.result()


def _call_soon(loop: asyncio.AbstractEventLoop, callback: Callable[[], object]) -> None:
    with suppress(RuntimeError):  # The loop has closed, so nothing is waiting any more.
        loop.call_soon_threadsafe(callback)


def background_loop() -> asyncio.AbstractEventLoop:
    """The loop for users' async functions when the caller is sync.

    It lasts as long as the process, because an async client belongs to the loop on which it was first used.
    """
    pid = os.getpid()  # A forked child does not inherit the loop's thread.
    if pid not in _background_loops:
        loop = asyncio.new_event_loop()
        if _background_loops.setdefault(pid, loop) is loop:
            threading.Thread(target=_serve_forever, args=(loop,), name="tidegate-loop", daemon=True).start()
        else:
            loop.close()
    return _background_loops[pid]


def _serve_forever(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        with suppress(SystemExit, KeyboardInterrupt):  # A task that raises either stops its loop.
            loop.run_forever()


class Waiter:
    """Lets threads wait for futures and async functions. `close` cancels all those waits, and any later ones."""

    def __init__(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        self.closed = False
        self._loop = loop
        self._waiting: set[Future[Any]] = set()
        self._lock = threading.Lock()

    def run(self, awaitable: Awaitable[T], timeout: float | None = None) -> T:
        """Run `awaitable` on the given loop, or else on the background one, and wait for its `result`."""
        with self._lock:
            if self.closed:
                if inspect.iscoroutine(awaitable):
                    awaitable.close()
                raise CancelledError
            future = asyncio.run_coroutine_threadsafe(_catch_system_exit(awaitable), self._loop or background_loop())
            self._waiting.add(future)  # Under the lock, since the loop may end as soon as `close` returns.
        return self.result(future, timeout)

    def result(self, future: Future[T], timeout: float | None) -> T:
        """Block until `future` is done. After `timeout` seconds or `close`, cancel it and raise `CancelledError`."""
        self._waiting.add(future)
        try:
            with suppress(TimeoutError):
                future.exception(0 if self.closed else timeout)
            future.cancel()
            return future.result()
        finally:
            self._waiting.discard(future)

    def close(self) -> None:
        with self._lock:
            self.closed = True
            for future in list(self._waiting):
                future.cancel()


async def _catch_system_exit(awaitable: Awaitable[T]) -> T:
    try:
        return await awaitable
    except SystemExit:  # It would stop the caller's loop.
        raise RuntimeError from None


async def run_until_ctrl_c(coroutine: Coroutine[Any, Any, None]) -> None:
    """Await `coroutine`. The first Ctrl-C cancels it alone, where `asyncio.run` would cancel the caller too."""
    task = asyncio.create_task(coroutine)
    with _on_ctrl_c(lambda: _call_soon(task.get_loop(), task.cancel)):
        await asyncio.gather(task, return_exceptions=True)
    if not task.cancelled():
        task.result()


@contextmanager
def _on_ctrl_c(action: Callable[[], object]) -> Iterator[None]:
    """Call `action` on the first Ctrl-C, in every block that is open. It does nothing off the main thread."""
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return
    handler = previous if isinstance(previous, _CtrlCHandler) else _CtrlCHandler(previous)
    handler.actions.append(action)
    signal.signal(signal.SIGINT, handler)
    waker = asyncio.create_task(_keep_waking())
    try:
        yield
    finally:
        waker.cancel()
        handler.actions.remove(action)
        if not handler.actions:
            handler.uninstall()


async def _keep_waking() -> None:
    while True:  # noqa: ASYNC110
        await asyncio.sleep(_WAKE_SECONDS)


class _CtrlCHandler:
    """A SIGINT handler that runs its actions once. It puts the previous one back, which gets a second Ctrl-C."""

    def __init__(self, previous: Callable[[int, FrameType | None], object]) -> None:
        self._previous = previous
        self.actions: list[Callable[[], object]] = []

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self.uninstall()
        for action in self.actions:
            action()

    def uninstall(self) -> None:
        installed: object = signal.getsignal(signal.SIGINT)
        if installed is self:
            signal.signal(signal.SIGINT, self._previous)
