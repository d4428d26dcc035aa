"""One transaction on a borrowed connection."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from tidegate._errors import StoreError, StoreUnavailableError
from tidegate._sql.database import Row
from tidegate._sql.postgres._errors import ConnectionLostError, no_free_connection
from tidegate._sql.postgres._pools import Connection, Pool
from tidegate._sql.postgres._wire import Statement, Wire
from tidegate._sql.threads import deadline_after

_ROWS_PER_ROUND_TRIP = 500


class Transaction:
    """A `Session` that takes its connection when it first needs one.

    `opening` maps the seconds left to the statements that start the transaction. They travel with the first statement.
    """

    def __init__(self, pool: Pool, opening: Callable[[float], list[Statement]], timeout: float) -> None:
        self._pool = pool
        self._opening = opening
        self._timeout = timeout
        self._connection: Connection = None
        self._wire: Wire | None = None
        self._failed = False

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return self._exchange([(sql, parameters)])

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        statements = ((sql, row) for row in rows)
        while batch := list(islice(statements, _ROWS_PER_ROUND_TRIP)):
            self._exchange(batch)

    def commit(self) -> None:
        if self._failed:  # PostgreSQL would answer COMMIT with a silent rollback
            raise StoreError("A statement of the write failed, so nothing was written. Try again.")
        with suppress(StoreUnavailableError):
            self.execute("COMMIT")
            return
        raise StoreUnavailableError(
            "PostgreSQL did not confirm the write, so it was applied either whole or not at all. Repeat it."
        )

    def close(self) -> None:
        """Roll back whatever is still open, and return the connection."""
        wire, self._wire = self._wire, None
        if wire is None:
            return
        try:
            if wire.in_transaction:
                with suppress(StoreError):
                    wire.exchange([("ROLLBACK", ())], deadline_after(self._timeout))
        finally:
            self._pool.give_back(self._connection)

    def _exchange(self, statements: list[Statement]) -> list[Row]:
        deadline = deadline_after(self._timeout)
        try:
            return self._wire.exchange(statements, deadline) if self._wire else self._open(statements, deadline)
        except StoreError:
            self._failed = True
            raise

    def _open(self, statements: list[Statement], deadline: float) -> list[Row]:
        # A pooled connection may have died while idle. Trying another is safe, since nothing can have been committed,
        # and saves the round trip of checking each one first.
        for _ in range(self._pool.max_attempts):
            if time.monotonic() >= deadline:
                raise no_free_connection()
            self._connection = self._pool.take(deadline)
            self._wire = Wire(self._connection.pgconn)
            with suppress(ConnectionLostError):
                return self._wire.exchange([*self._opening(deadline - time.monotonic()), *statements], deadline)
            self.close()
        raise ConnectionLostError
