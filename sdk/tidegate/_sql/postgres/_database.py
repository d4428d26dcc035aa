"""The `Database` for one PostgreSQL schema."""

from __future__ import annotations

import asyncio
import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from tidegate._errors import ConfigurationError
from tidegate._sql.database import Format, P, Row, Session, T, check_timeout, closed
from tidegate._sql.postgres._schema import Schema
from tidegate._sql.threads import Threads

if TYPE_CHECKING:
    from psycopg_pool import AsyncConnectionPool, ConnectionPool

    from tidegate._sql.postgres._transaction import Transaction
    from tidegate._sql.postgres._wire import Statement

PostgresSource: TypeAlias = "str | ConnectionPool[Any] | AsyncConnectionPool[Any]"

_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# At a stricter level the snapshot would date from before the lock was granted.
_WRITE = "BEGIN ISOLATION LEVEL READ COMMITTED"

# Every setting ends with the transaction, which suits a borrowed connection and a transaction-mode proxy.
_UTF8 = "SELECT set_config('client_encoding', 'UTF8', true)"
_SETTINGS = """
    SELECT set_config('search_path', ?, true), set_config('lock_timeout', ?, true),
           set_config('statement_timeout', ?, true), set_config('idle_in_transaction_session_timeout', ?, true)
"""
# Writers share a lock on the format, which a migration takes for itself. A commit must be on disk when it is confirmed.
_LOCK = """
    SELECT pg_advisory_xact_lock{format_mode}(?), pg_advisory_xact_lock(?),
           CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END
"""


class PostgresDatabase:
    """Tables in a schema of their own, which is the only one on the search path: qualify anything from another.

    `timeout` is the longest wait, in seconds, for a connection, a lock and the first answer together, and then for
    each further answer. The schema is checked and migrated here, or at first use if the pool is async or not open.
    With an async pool, sync methods work on any thread but the event loop's. A user's pool is never closed.
    """

    def __init__(self, url_or_pool: PostgresSource, tables: Format, *, schema: str, timeout: float) -> None:
        try:
            from tidegate._sql.postgres._pools import pool_for
        except ImportError:
            raise ConfigurationError("PostgreSQL stores need an extra: pip install 'tidegate[postgres]'") from None

        self._timeout = check_timeout(timeout)
        self._schema = Schema(schema, tables)
        self._tables = tables
        self._format_lock = f"{schema}\0{tables.name}"
        self._pool = pool_for(url_or_pool, timeout)
        self._threads = Threads()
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
        with self._locked(f"{self._format_lock}\0{lock}", format_mode="_shared") as session:
            self._tables.refuse_newer(session)
            yield session

    async def offload(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        self._pool.serve(asyncio.get_running_loop())
        return await self._threads.run(partial(function, *args, **kwargs))

    def close(self) -> None:
        self._closed = True
        self._pool.close()
        self._threads.close()

    def _prepare(self) -> None:
        if self._closed:
            raise closed()
        if self._prepared:
            return
        with closing(self._transaction(_READ)) as transaction:
            current = self._schema.is_current(transaction)
        if not current:
            # One lock for the whole database, since a migration may create an extension that all schemas share.
            with self._locked("migration", format_mode="") as session:
                self._schema.migrate(session)
        self._prepared = True

    @contextmanager
    def _locked(self, lock: str, *, format_mode: str) -> Iterator[Session]:
        with closing(self._transaction(_WRITE)) as transaction:
            transaction.execute(_LOCK.format(format_mode=format_mode), (_key(self._format_lock), _key(lock)))
            yield transaction
            transaction.commit()

    def _transaction(self, *begin: str) -> Transaction:
        from tidegate._sql.postgres._pools import nearly
        from tidegate._sql.postgres._transaction import Transaction

        def opening(seconds_left: float) -> list[Statement]:
            limits = (
                nearly(seconds_left),
                self._timeout,
                max(60, 10 * self._timeout),  # frees the locks of a worker that vanished
            )
            settings = [f"{self._schema.quoted}, pg_temp", *(str(max(1, int(1000 * limit))) for limit in limits)]
            return [*((sql, ()) for sql in begin), (_UTF8, ()), (_SETTINGS, settings)]

        return Transaction(self._pool, opening, self._timeout)


def _key(lock: str) -> int:
    """An advisory lock's number. Every release must agree on it, since two can run side by side."""
    digest = hashlib.blake2b(lock.encode(errors="surrogatepass"), digest_size=8, person=b"tidegate").digest()
    return int.from_bytes(digest, signed=True)
