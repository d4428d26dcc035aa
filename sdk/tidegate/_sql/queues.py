"""Where writers wait within one process, so that those who wait for one lock hold nothing that others need.

- Of a store's writers for one lock, only the first asks the database (`Line`). The rest hold no connection.
- On PostgreSQL, at most a quarter of the pool waits in the server's queue for locks, in order of arrival. Other writers
  retry at pauses of up to 0.25 seconds, and can be overtaken. In a pool of fewer than four, they always retry.
- A store has 32 threads for async reads, and another 32 for async writes. When those are busy, 64 more each serve an
  account, or a scope of overlays, that has no write running (`WriterThreads`).
"""

import math
import os
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Generic, NamedTuple, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

SHARED_THREADS = 32
_RESERVED_THREADS = 64


class PerProcess(Generic[T]):
    """A value that each process builds for itself. A fork copies locks as they stand, and no threads."""

    def __init__(self, build: Callable[[], T]) -> None:
        self._build = build
        self._values: dict[int, T] = {}

    def get(self) -> T:
        pid = os.getpid()
        return self._values.get(pid) or self._values.setdefault(pid, self._build())

    def forget(self) -> None:
        self._values.pop(os.getpid(), None)


class FairSemaphore:
    """Serves threads about in order of arrival. A plain one lets the thread that releases it take it straight back."""

    def __init__(self, count: int) -> None:
        self._semaphore = threading.Semaphore(count)
        self._door = threading.Lock()  # held by the one thread that waits on the semaphore

    def acquire(self, *, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        if not self._door.acquire(timeout=timeout):
            return False
        try:
            return self._semaphore.acquire(timeout=max(0, deadline - time.monotonic()))
        finally:
            self._door.release()

    def release(self) -> None:
        self._semaphore.release()


@contextmanager
def holding(
    lock: "threading.Lock | threading.Semaphore | FairSemaphore", deadline: Callable[[], float]
) -> Iterator[bool]:
    """Hold `lock` within the block if it comes free in time, and say whether it did.

    `deadline` gives a monotonic time, which may be put off during the wait.
    """
    acquired = lock.acquire(timeout=0)
    while not acquired and (seconds := deadline() - time.monotonic()) > 0:
        acquired = lock.acquire(timeout=seconds)
    try:
        yield acquired
    finally:
        if acquired:
            lock.release()


class Line:
    """The writers of one process that want one of a database's locks. Only the one at the front asks for it."""

    def __init__(self) -> None:
        self.front = threading.Lock()
        self.still_since = math.inf
        """When a writer first asked for the lock since the line last moved. Infinite if none has."""

    def note_asking(self) -> None:
        self.still_since = min(self.still_since, time.monotonic())


class Lines:
    """A line for each lock, which lasts while it is in use."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._lines: WeakValueDictionary[str, Line] = WeakValueDictionary()

    def __getitem__(self, lock: str) -> Line:
        with self._guard:
            return self._lines.setdefault(lock, Line())


class _Job(NamedTuple):
    lock: str
    call: Callable[[], Any]
    future: Future[Any]


class WriterThreads:
    """Runs calls that each need a named lock. The calls that wait for one lock cannot take every thread.

    Any call may start while fewer than 32 run. Beyond that, 64 more threads serve only locks with no call running.
    """

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(SHARED_THREADS + _RESERVED_THREADS, "tidegate-write")
        self._guard = threading.Lock()
        self._queued: dict[str, deque[_Job]] = {}
        self._running: Counter[str] = Counter()

    def submit(self, lock: str, call: Callable[[], T]) -> Future[T]:
        """Cancelling the future drops a call that has not begun."""
        future: Future[T] = Future()
        with self._guard:
            self._queued.setdefault(lock, deque()).append(_Job(lock, call, future))
            job = self._next_job()
        if job:
            self._executor.submit(self._work, job)
        return future

    def _work(self, job: _Job | None) -> None:
        while job:
            try:
                if job.future.set_running_or_notify_cancel():
                    job.future.set_result(job.call())
            except BaseException as error:
                job.future.set_exception(error)
            with self._guard:
                self._running -= Counter([job.lock])
                job = self._next_job()

    def _next_job(self) -> _Job | None:
        """Take a job that may start, if there is one, and count it as running."""
        running = self._running.total()
        lock = next((lock for lock in self._queued if lock not in self._running), None)
        if lock is None and running < SHARED_THREADS:
            lock = next(iter(self._queued), None)
        if lock is None or running == SHARED_THREADS + _RESERVED_THREADS:
            return None
        jobs = self._queued.pop(lock)
        job = jobs.popleft()
        if jobs:
            self._queued[lock] = jobs  # now the last, so that locks take turns
        self._running[lock] += 1
        return job
