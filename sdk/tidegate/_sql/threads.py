"""Runs database calls away from the event loop, on threads that no other work depends on."""

import asyncio
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import TypeVar

T = TypeVar("T")

_MAX_THREADS = 32
_queued: ContextVar[float] = ContextVar("tidegate_queued", default=0.0)


class Threads:
    """One database's threads. A stalled database would starve the loop's default executor, which also resolves DNS."""

    def __init__(self) -> None:
        self._executors: dict[int, ThreadPoolExecutor] = {}  # by process: threads do not survive a fork

    async def run(self, function: Callable[[], T]) -> T:
        submitted = time.monotonic()

        def call() -> T:
            _queued.set(time.monotonic() - submitted)
            return function()

        pid = os.getpid()
        executor = self._executors.get(pid) or self._executors.setdefault(
            pid, ThreadPoolExecutor(_MAX_THREADS, "tidegate")
        )
        return await asyncio.get_running_loop().run_in_executor(executor, copy_context().run, call)

    def close(self) -> None:
        """Let the threads end once their work is done."""
        self._executors.pop(os.getpid(), None)  # not shutdown(), after which a racing call would get a RuntimeError


def deadline_after(timeout: float) -> float:
    """When a wait that starts now must end, on the monotonic clock. Time spent queueing for a thread counts, once."""
    queued = _queued.get()
    if queued:
        _queued.set(0.0)
    return time.monotonic() + timeout - queued
