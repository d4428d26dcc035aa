"""One connection, whose failures are ours. SQLite's messages can quote stored text, so only its codes are passed on."""

import sqlite3
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tidegate._errors import StoreBusyError, StoreDamagedError, StoreError, StoreFormatError, StoreUnavailableError
from tidegate._sql.database import Row, T, unstorable

_UNAVAILABLE = ("CANTOPEN", "READONLY", "PERM", "FULL", "IOERR", "PROTOCOL", "NOLFS")


class Connection:
    """A `Session`. `name` is what errors call the database."""

    def __init__(self, uri: str, name: str, timeout: float) -> None:
        self._name = name
        self._sqlite = self._attempt(
            lambda: sqlite3.connect(uri, timeout=timeout, isolation_level=None, check_same_thread=False, uri=True)
        )

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return self._attempt(lambda: self._sqlite.execute(sql, parameters).fetchall())

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self._attempt(lambda: self._sqlite.executemany(sql, rows))

    def roll_back(self) -> None:
        self._attempt(self._sqlite.rollback)

    def close(self) -> None:
        self._sqlite.close()

    def _attempt(self, action: Callable[[], T]) -> T:
        failure: Exception
        try:
            return action()
        except (UnicodeEncodeError, OverflowError):
            failure = unstorable()
        except (sqlite3.Error, UnicodeDecodeError, MemoryError) as error:
            failure = self._explain(error)
        raise failure  # out here it has no __context__

    def _explain(self, error: Exception) -> StoreError:
        # Damage can also come without a code: text that is not UTF-8, or a length that nothing could allocate.
        code = getattr(error, "sqlite_errorname", type(error).__name__)
        kind = code.removeprefix("SQLITE_")
        if kind.startswith(("BUSY", "LOCKED")):
            return locked(self._name)
        if kind == "NOTADB":
            return not_a_database(self._name)
        if kind.startswith(_UNAVAILABLE):
            return StoreUnavailableError(
                f"{self._name} cannot be opened or written ({code}). "
                "Check that its folder exists and has space, and that both are writable."
            )
        if kind == "MemoryError":
            return StoreDamagedError(f"{self._name} is damaged, or memory ran out. Check both.")
        if kind.startswith(("CONSTRAINT", "TOOBIG", "ProgrammingError")):
            return StoreError(f"{self._name} refused a statement ({code}). Nothing was written.")
        return StoreDamagedError(f"{self._name} is damaged ({code}). Restore it from a backup.")


def locked(name: str) -> StoreError:
    return StoreBusyError(f"Another writer kept {name} locked for too long. Try again or raise timeout=.")


def not_a_database(name: str) -> StoreError:
    return StoreFormatError(f"{name} is not a SQLite database. Give tidegate a file of its own.")
