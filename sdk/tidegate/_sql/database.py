"""What a store needs from a database, and the migrations that run on any of them."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, ParamSpec, Protocol, TypeVar

from tidegate._errors import ConfigurationError, StoreDamagedError, StoreFormatError, StoreUnavailableError

P = ParamSpec("P")
T = TypeVar("T")
Row = tuple[Any, ...]

MAX_TIMEOUT_SECONDS = 86_400


class Session(Protocol):
    """One open transaction. Statements mark their parameters with `?`."""

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]: ...

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None: ...


class Database(Protocol):
    """A pool of connections that is safe across threads. Every failure is a content-free `StoreError`."""

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        """Run one reading statement, without the round trips of a transaction. It may be sent again."""

    def read(self) -> AbstractContextManager[Session]:
        """A transaction whose statements all see one snapshot."""

    def write(self, lock: str) -> AbstractContextManager[Session]:
        """A transaction that takes turns with every other writer that names `lock`, in any process."""

    async def offload(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a function that uses this database, away from the event loop."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Format:
    """The tables of one kind of store. `steps[n]` holds the statements that turn version n into version n + 1."""

    name: str
    steps: Sequence[Sequence[str]]

    def is_current(self, session: Session) -> bool:
        """Whether the database needs no migration. One from a newer release is refused."""
        return self._version(session) == len(self.steps)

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
        version = rows[0][0] if rows else 0
        if not isinstance(version, int) or version < 0:
            raise StoreDamagedError(f"The {self.name} store's format version is damaged. Restore it from a backup.")
        if version > len(self.steps):
            raise StoreFormatError(
                f"The {self.name} store has format version {version}, and this release reads up to "
                f"{len(self.steps)}. Upgrade tidegate."
            )
        return version


def check_timeout(timeout: float) -> float:
    if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not 0 < timeout <= MAX_TIMEOUT_SECONDS:
        raise ConfigurationError(f"timeout= must be a number of seconds above 0 and at most {MAX_TIMEOUT_SECONDS:,}.")
    return timeout


def closed() -> StoreUnavailableError:
    return StoreUnavailableError("The store is closed. Open a new one.")


def unstorable() -> ConfigurationError:
    return ConfigurationError("A value cannot be stored. Remove NUL, lone surrogates and integers beyond 64 bits.")
