"""A PostgreSQL schema shared by many machines. psycopg is imported only when a database is opened."""

import asyncio
import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

from tidegate._errors import ConfigurationError, StoreBusyError, StoreFormatError, StoreUnavailableError
from tidegate._sql.database import (
    LOCKED,
    Database,
    Format,
    Row,
    Session,
    T,
    closed,
    no_free_connection,
)
from tidegate._sql.queues import Line, holding

if TYPE_CHECKING:
    from psycopg_pool import AsyncConnectionPool, ConnectionPool

    from tidegate._sql.postgres_driver import Statement, Transaction

PostgresSource: TypeAlias = "str | ConnectionPool[Any] | AsyncConnectionPool[Any]"

_MAX_NAME_BYTES = 63  # PostgreSQL cuts longer names silently, which could join two schemas
_FIRST_PAUSE_SECONDS = 0.005
_LONGEST_PAUSE_SECONDS = 0.25

_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# At a stricter level the snapshot would date from before the lock was granted.
_WRITE = "BEGIN ISOLATION LEVEL READ COMMITTED"

# Every setting ends with the transaction, which suits a borrowed connection and a transaction-mode proxy.
_UTF8 = "SELECT set_config('client_encoding', 'UTF8', true)"
_SETTINGS = """
    SELECT set_config('search_path', ?, true), set_config('lock_timeout', ?, true),
           set_config('statement_timeout', ?, true), set_config('idle_in_transaction_session_timeout', ?, true)
"""
# The format's lock is shared by writers and exclusive for a migration. A commit must be on disk when it is confirmed.
_LOCK = """
    SELECT pg_{attempt}advisory_xact_lock{format_mode}(?), pg_{attempt}advisory_xact_lock(?),
           CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END
"""
_DESCRIBE = """
    SELECT current_setting('server_encoding'), count(n.oid) > 0, bool_and(has_schema_privilege(n.oid, 'USAGE')),
           count(c.oid) > 0, bool_or(c.relname = 'tidegate_formats')
    FROM pg_namespace n LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
    WHERE n.nspname = ?
"""


class PostgresDatabase(Database):
    """Tables in a schema of their own, which is the only one on the search path: qualify anything from another.

    `timeout` is the longest wait, in seconds, for a connection, a lock and the first answer together, and then for
    each further answer. The schema is checked and migrated here, or at first use if the pool is async or not open.
    With an async pool, sync methods work on any thread but the event loop's. A user's pool is never closed.
    Without `migrate`, the store must exist and be current, and opening it changes nothing.
    """

    def __init__(
        self, url_or_pool: PostgresSource, tables: Format, *, schema: str, timeout: float, migrate: bool = True
    ) -> None:
        try:
            from tidegate._sql.postgres_driver import pool_for
        except ImportError:
            raise ConfigurationError("PostgreSQL stores need an extra: pip install 'tidegate[postgres]'") from None

        super().__init__(tables, timeout)
        self._schema, self._quoted_schema = schema, _quote_schema(schema)
        self._format_lock = f"{schema}\0{tables.name}"
        self._pool = pool_for(url_or_pool, timeout)
        self._may_migrate = migrate
        self._prepared = self._closed = False
        if self._pool.usable_now:
            try:
                self._prepare()
            except BaseException:
                self.close()
                raise

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        self._prepare()
        with closing(self._transaction()) as transaction:
            return transaction.execute(sql, parameters)

    def read(self) -> AbstractContextManager[Session]:
        self._prepare()
        return closing(self._transaction(_READ))

    @contextmanager
    def write(self, lock: str) -> Iterator[Session]:
        self._prepare()
        with self._write_transaction(self._line(lock), f"{self._format_lock}\0{lock}") as session:
            self._tables.refuse_newer(session)
            yield session

    def close(self) -> None:
        self._closed = True
        self._pool.close()
        super().close()

    def _for_thread(self, function: Callable[[], T], line: Line | None = None) -> Callable[[], T]:
        self._pool.use_loop(asyncio.get_running_loop())
        return super()._for_thread(function, line)

    def _transaction(self, *begin: str, deadline: float | None = None) -> "Transaction":
        def opening(lock_timeout: float, is_utf8: bool) -> "list[Statement]":
            idle_timeout = max(60, 10 * self._timeout)  # frees the locks of a worker that vanished
            milliseconds = [str(max(1, int(1000 * limit))) for limit in (lock_timeout, self._timeout, idle_timeout)]
            settings = [f"{self._quoted_schema}, pg_temp", *milliseconds]
            return [*((sql, ()) for sql in (begin if is_utf8 else (*begin, _UTF8))), (_SETTINGS, settings)]

        return self._pool.transaction(opening, self._timeout, deadline)

    @contextmanager
    def _write_transaction(self, line: Line, lock: str, *, migrating: bool = False) -> Iterator[Session]:
        """Of this process's writers for one lock, only the first asks the server, and the rest hold no connection.

        It waits in the server's queue, which is fair, if the pool can spare a connection for that. Otherwise it polls.
        """
        places, pause = self._pool.places.get(), _FIRST_PAUSE_SECONDS
        with self._at_front(line, self._timeout, StoreBusyError(LOCKED)) as deadline:
            while True:
                with holding(places.writing, deadline) as has_place:
                    if not has_place:
                        raise no_free_connection()
                    line.note_asking()
                    with closing(self._transaction(_WRITE, deadline=deadline())) as transaction:
                        if self._lock(transaction, lock, deadline(), migrating=migrating):
                            yield transaction
                            transaction.commit()
                            return
                if deadline() - time.monotonic() < 2 * pause:  # the server needs time to answer
                    raise StoreBusyError(LOCKED)
                time.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _lock(self, session: Session, lock: str, deadline: float, *, migrating: bool) -> bool:
        """Take the format's lock and `lock`. With no connection to spare for waiting, give up if either is held."""
        has_queued = deadline - time.monotonic() < self._timeout / 2
        with holding(self._pool.places.get().waiting, deadline=lambda: 0) as has_place:
            waits = has_place or migrating  # a migration that polled might never find every writer idle
            sql = _LOCK.format(attempt="" if waits else "try_", format_mode="" if migrating else "_shared")
            try:
                [granted] = session.execute(sql, (_lock_id(self._format_lock), _lock_id(lock)))
            except StoreUnavailableError:
                if has_queued and time.monotonic() >= deadline:  # the queue took the time, and not the server
                    return False
                raise
        return waits or all(granted[:2])

    def _prepare(self) -> None:
        """Check that the database is open, and migrate the schema on the first call."""
        if self._closed:
            raise closed()
        if self._prepared:
            return
        # This check only reads, so a current schema works on a replica and without the right to DDL.
        with closing(self._transaction(_READ)) as transaction:
            _, current = self._inspect_schema(transaction)
        if not current:
            # One lock for the whole database, since a migration may create an extension that all schemas share.
            with self._write_transaction(self._line("migration"), "migration", migrating=True) as session:
                exists, current = self._inspect_schema(session)
                if not exists:  # IF NOT EXISTS would still need the right to create schemas
                    session.execute(f"CREATE SCHEMA {self._quoted_schema}")
                if not current:
                    self._tables.migrate(session)
        self._prepared = True

    def _inspect_schema(self, session: Session) -> tuple[bool, bool]:
        """Whether the schema exists, and whether it holds our tables at the current version."""
        schema = self._quoted_schema
        [(encoding, exists, allowed, occupied, ours)] = session.execute(_DESCRIBE, (self._schema,))
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise ConfigurationError(f"The database's encoding, {encoding}, cannot hold all text. Use a UTF8 database.")
        if exists and not allowed:
            raise ConfigurationError(f"The role may not use the schema {schema}. Grant it USAGE on the schema.")
        if not self._may_migrate:
            if not ours:
                raise self._tables.missing_from(f"the schema {schema}")
            self._tables.require_current(session, f"the schema {schema}")
        if occupied and not ours:
            raise StoreFormatError(
                f"The schema {schema} holds another program's tables. Give tidegate a schema of its own."
            )
        return exists, bool(ours) and self._tables.is_current(session)


def _quote_schema(name: object) -> str:
    if (
        not isinstance(name, str)
        or not name.isprintable()
        or not 0 < len(name.encode()) <= _MAX_NAME_BYTES
        or name.startswith(("pg_", "$"))
    ):
        raise ConfigurationError(
            f"schema= must be a name of 1 to {_MAX_NAME_BYTES} printable bytes that does not start with pg_ or $."
        )
    return '"' + name.replace('"', '""') + '"'


def _lock_id(lock: str) -> int:
    """An advisory lock's number. Every release must agree on it, since two can run side by side."""
    digest = hashlib.blake2b(lock.encode(errors="surrogatepass"), digest_size=8, person=b"tidegate").digest()
    return int.from_bytes(digest, signed=True)
