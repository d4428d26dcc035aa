"""What stores need from a database, and what SQLite and PostgreSQL share: threads, deadlines and migrations."""

import asyncio
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any, ParamSpec, Protocol, TypeVar

from tidegate._errors import (
    ConfigurationError,
    StoreBusyError,
    StoreDamagedError,
    StoreError,
    StoreFormatError,
    StoreUnavailableError,
)
from tidegate._sql.queues import SHARED_THREADS, Line, Lines, PerProcess, WriterThreads, holding

P = ParamSpec("P")
T = TypeVar("T")
Row = tuple[Any, ...]

LOCKED = "Another writer held the store for too long. Try again or raise timeout=."

_MAX_TIMEOUT_SECONDS = 86_400

_seconds_queued: ContextVar[float] = ContextVar("tidegate_queued", default=0.0)


class Session(Protocol):
    """One open transaction. Statements mark their parameters with `?`."""

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]: ...

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None: ...


@dataclass(frozen=True)
class Format:
    """The tables of one kind of store. `steps[n]` holds the statements that turn version n into version n + 1."""

    name: str
    steps: Sequence[Sequence[str]]

    def is_current(self, session: Session) -> bool:
        """Whether the tables need no migration. Raises `StoreFormatError` if a newer release wrote them."""
        return self._version(session) == len(self.steps)

    def require_current(self, session: Session, place: str) -> None:
        """Raise unless the tables are there and need no migration. `place` names the file or schema."""
        version = self._version(session)
        if not version:
            raise self.missing_from(place)
        if version < len(self.steps):
            raise StoreFormatError(
                f"The {self.name} store in {place} has format version {version}. Migrating it to {len(self.steps)} "
                "would stop the workers that still use it, so it was left as it is. Upgrade those workers, which "
                "migrates it, or migrate a copy by opening the copy from Python."
            )

    def missing_from(self, place: str) -> ConfigurationError:
        return ConfigurationError(f"There is no {self.name} store in {place}. Check the name.")

    def refuse_newer(self, session: Session) -> None:
        """Stop a write if a newer release has migrated the tables since they were opened, as in a rolling upgrade."""
        self._version(session)

    def migrate(self, session: Session) -> None:
        """Bring the tables up to date, inside a transaction that keeps other migrations out."""
        session.execute("CREATE TABLE IF NOT EXISTS tidegate_formats (name TEXT PRIMARY KEY, version INTEGER NOT NULL)")
        for step in self.steps[self._version(session) :]:
            for statement in step:
                session.execute(statement)
        session.execute(
            "INSERT INTO tidegate_formats VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET version = excluded.version",
            (self.name, len(self.steps)),
        )

    def _version(self, session: Session) -> int:
        rows = session.execute("SELECT version FROM tidegate_formats WHERE name = ?", (self.name,))
        return self.checked(rows[0][0] if rows else 0)

    def checked(self, version: object) -> int:
        """A version from the table `tidegate_formats`. Raises unless this release reads it."""
        if not isinstance(version, int) or version < 0:
            raise StoreDamagedError(f"The {self.name} store's format version is damaged. Restore it from a backup.")
        if version > len(self.steps):
            raise StoreFormatError(
                f"The {self.name} store has format version {version}, and this release reads up to "
                f"{len(self.steps)}. Upgrade tidegate."
            )
        return version


class Database(ABC):
    """A thread-safe pool of connections to one store's tables. Failures are `StoreError`s that quote no content.

    A call's timeout is for a database that is stuck, not for one that works through a burst. So its time in a queue of
    this process counts only from the last sign that the queue is moving.
    """

    def __init__(self, tables: Format, timeout: float) -> None:
        if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not 0 < timeout <= _MAX_TIMEOUT_SECONDS:
            raise ConfigurationError(
                f"timeout= must be a number of seconds above 0 and at most {_MAX_TIMEOUT_SECONDS:,}."
            )
        self._tables = tables
        self._timeout = timeout
        # A stalled database would starve the loop's default executor, which also resolves DNS.
        self._threads = PerProcess(partial(ThreadPoolExecutor, SHARED_THREADS, "tidegate"))
        self._writer_threads = PerProcess(WriterThreads)
        self._lines = PerProcess(Lines)
        self._read_at = self._written_at = 0.0  # when the queues of reads and of writes last moved

    @abstractmethod
    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        """Run one statement that is safe to repeat, without the round trips of a transaction or a writer's turn."""

    @abstractmethod
    def read(self) -> AbstractContextManager[Session]:
        """A transaction whose statements all see one snapshot."""

    @abstractmethod
    def write(self, lock: str) -> AbstractContextManager[Session]:
        """A transaction that takes turns with every other writer that names `lock`, in any process."""

    async def offload(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a function that uses this database, on one of the database's own threads."""
        call = self._for_thread(partial(function, *args, **kwargs))
        return await asyncio.wrap_future(self._threads.get().submit(call))

    async def offload_write(self, lock: str, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """As `offload`, for a function that calls `write(lock)`. Its wait takes no thread from reads or other locks."""
        lock = str(lock)  # The function has yet to check its arguments, so this may be anything.
        call = self._for_thread(partial(function, *args, **kwargs), self._line(lock))
        return await asyncio.wrap_future(self._writer_threads.get().submit(lock, call))

    def close(self) -> None:
        """Let the threads end once their work is done. Subclasses also close their connections."""
        self._threads.forget()  # not shutdown(), after which a racing call would get a RuntimeError
        self._writer_threads.forget()

    def _line(self, lock: str) -> Line:
        return self._lines.get()[lock]

    def _waiting_since(self, asked: float, line: Line | None) -> float:
        """The monotonic time from which the wait of a read counts, or of a write in `line`."""
        return max(asked, min(self._written_at, line.still_since) if line else self._read_at)

    @contextmanager
    def _at_front(self, line: Line, timeout: float, busy: StoreError) -> Iterator[Callable[[], float]]:
        """Wait for this process's earlier writers, or raise `busy`. Yields a function that returns the deadline."""
        asked = deadline_after(timeout) - timeout

        def deadline() -> float:
            return self._waiting_since(asked, line) + timeout

        with holding(line.front, deadline) as has_turn:
            if not has_turn:
                raise busy
            moved = True  # also if the caller's own code abandons the write
            try:
                yield deadline
            except StoreError:
                moved = False
                raise
            finally:
                if moved:
                    line.still_since, self._written_at = math.inf, time.monotonic()

    def _for_thread(self, function: Callable[[], T], line: Line | None = None) -> Callable[[], T]:
        """Wrap `function` to run in the caller's context and record its time in the queue. Called on the loop."""
        submitted = time.monotonic()

        def call() -> T:
            _seconds_queued.set(time.monotonic() - self._waiting_since(submitted, line))
            result = function()
            if line:
                self._written_at = time.monotonic()
            else:
                self._read_at = time.monotonic()
            return result

        return partial(copy_context().run, call)


def deadline_after(timeout: float) -> float:
    """The monotonic time at which a wait must end. A call's first wait is shortened by its time in the thread queue."""
    queued = _seconds_queued.get()
    if queued:
        _seconds_queued.set(0.0)
    return time.monotonic() + timeout - queued


def close_all(connections: list[Any]) -> None:
    """Close and remove each connection. Other threads may be taking from the list at the same time."""
    with suppress(IndexError):
        while True:
            connections.pop().close()


def closed() -> StoreUnavailableError:
    return StoreUnavailableError("The store is closed. Open a new one.")


def no_free_connection() -> StoreBusyError:
    return StoreBusyError(
        "No connection to PostgreSQL came free in time. Check the server, enlarge the pool or raise timeout=."
    )


def unstorable() -> ConfigurationError:
    return ConfigurationError("A value cannot be stored. Remove NUL, lone surrogates and integers beyond 64 bits.")
