"""Sends statements in one round trip and waits for the answer until a deadline.

This speaks to libpq through `psycopg.pq`, below psycopg's cursors, for two reasons. A cursor waits for ever on a
frozen server. And a libpq connection is the same under a sync and an async pool, whatever their row factory,
autocommit and adapters, so there is one code path and no setting to put back.
"""

import itertools
import re
import selectors
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import psycopg
from psycopg import pq
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq.abc import PGconn, PGresult

from tidegate._errors import StoreError
from tidegate._sql.database import Row, unstorable
from tidegate._sql.postgres._errors import ConnectionLostError, explain_statement, no_answer

Statement = tuple[str, Sequence[Any]]

_QUOTED_OR_MARK = re.compile(r"""'[^']*'|"[^"]*"|--.*|\?""")
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Wire:
    """A connection that one thread has to itself."""

    def __init__(self, connection: PGconn) -> None:
        self._connection = connection
        self._adapter = Transformer()

    @property
    def in_transaction(self) -> bool:
        return self._connection.transaction_status in (pq.TransactionStatus.INTRANS, pq.TransactionStatus.INERROR)

    def exchange(self, statements: Iterable[Statement], deadline: float) -> list[Row]:
        """The rows of the last statement. Outside a transaction block, the statements form one transaction."""
        encoded = [(_number_marks(sql), *self._encode(parameters)) for sql, parameters in statements]
        results: list[PGresult] = []
        answered = False
        try:
            with suppress(psycopg.Error):
                self._send(encoded, deadline)
                self._receive(results, deadline)
                answered = True
        finally:
            if not answered:  # replies may still be on their way, so the connection is of no use to anyone
                self._connection.finish()
        for result in results:
            if result.status == pq.ExecStatus.FATAL_ERROR:
                raise self._explain(result)
        if not answered:
            raise ConnectionLostError
        self._adapter.set_pgresult(results[-1])
        return self._adapter.load_rows(0, results[-1].ntuples, tuple)

    def _encode(self, parameters: Sequence[Any]) -> tuple[Any, Any, Any]:
        with suppress(psycopg.DataError, UnicodeError):
            values = self._adapter.dump_sequence(parameters, [_format_of(value) for value in parameters])
            return values, self._adapter.types, self._adapter.formats
        raise unstorable()

    def _send(self, encoded: Iterable[tuple[bytes, Any, Any, Any]], deadline: float) -> None:
        connection = self._connection
        connection.enter_pipeline_mode()
        parsed = None
        for sql, values, types, formats in encoded:
            if parsed != (sql, types):
                parsed = sql, types
                connection.send_prepare(b"", sql, types)  # unnamed, so that nothing outlives the transaction
            connection.send_query_prepared(b"", values, formats, pq.Format.BINARY)
        connection.pipeline_sync()
        while connection.flush():
            self._wait(selectors.EVENT_READ | selectors.EVENT_WRITE, deadline)

    def _receive(self, results: list[PGresult], deadline: float) -> None:
        connection = self._connection
        while connection.status == pq.ConnStatus.OK:
            if connection.is_busy():
                self._wait(selectors.EVENT_READ, deadline)
            elif (result := connection.get_result()) is not None:
                if result.status == pq.ExecStatus.PIPELINE_SYNC:
                    connection.exit_pipeline_mode()
                    return
                results.append(result)
        raise ConnectionLostError

    def _wait(self, events: int, deadline: float) -> None:
        with _Selector() as selector:
            selector.register(self._connection.socket, events)
            if not selector.select(deadline - time.monotonic()):
                raise no_answer()
        self._connection.consume_input()

    @staticmethod
    def _explain(result: PGresult) -> StoreError:
        sqlstate = result.error_field(pq.DiagnosticField.SQLSTATE)
        return explain_statement(sqlstate.decode()) if sqlstate else ConnectionLostError()


def _format_of(value: Any) -> PyFormat:
    # psycopg would send an array of blobs as hexadecimal text.
    blobs = isinstance(value, list) and value and isinstance(value[0], bytes)
    return PyFormat.BINARY if blobs else PyFormat.AUTO


@lru_cache(maxsize=256)
def _number_marks(sql: str) -> bytes:
    numbers = itertools.count(1)
    return _QUOTED_OR_MARK.sub(lambda match: f"${next(numbers)}" if match[0] == "?" else match[0], sql).encode()
