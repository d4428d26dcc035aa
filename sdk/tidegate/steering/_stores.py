"""The stores that users build."""

import os
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress

from pydantic import TypeAdapter

from tidegate._errors import ConfigurationError
from tidegate._sql.postgres import PostgresDatabase, PostgresSource
from tidegate._sql.sqlite import SqliteDatabase
from tidegate._steps import Closing
from tidegate.steering._models import Observer, OverlayPage, checked_observer
from tidegate.steering._schema import TABLES
from tidegate.steering._scopes import EVERYONE, Scope, ThreadId
from tidegate.steering._sql_storage import SqliteStorage, SqlStorage
from tidegate.steering._storage import MemoryStorage, Storage
from tidegate.steering._writer import ScopeWriter

_MAX_PAGE = 1000
_CURSOR = TypeAdapter(tuple[Scope, int], config={"defer_build": True})
"""The scope and slot of a page's last overlay."""


class SteeringStore(Closing):
    """What the three stores share. Use it in annotations, and build one of them.

    A store is safe across threads. Its `observer` gets a `SteeringEvent` for each put or deactivation that changes
    something. Whoever holds a writer can instruct the model, so take its ids from trusted server code.
    """

    def __init__(self, storage: Storage, observer: Observer | None) -> None:
        self._storage = storage
        self._observer = observer

    def writer(self, *, account_id: str, thread_id: ThreadId) -> ScopeWriter:
        """A writer for one conversation, which need not exist yet."""
        return self._writer(Scope.of_thread(account_id, thread_id))

    def user_writer(self, *, account_id: str, user_id: str) -> ScopeWriter:
        """A writer for every run whose principal is this user of this account."""
        return self._writer(Scope.of_user(account_id, user_id))

    def account_writer(self, *, account_id: str) -> ScopeWriter:
        """A writer for every conversation of the account."""
        return self._writer(Scope.of_account(account_id))

    def global_writer(self) -> ScopeWriter:
        """A writer for every conversation of every account."""
        return self._writer(EVERYONE)

    def overlays(self, *, account_id: str, cursor: str | None = None, limit: int = 100) -> OverlayPage:
        """For an operator: the active overlays of the account, then of its users, then of its threads, with their text.

        A page has up to `limit` of them, which is at most 1,000. `cursor` is an earlier page's `next_cursor`. Global
        overlays belong to no account: `global_writer().overlays()` lists those.
        """
        account = Scope.of_account(account_id)
        if type(limit) is not int or not 1 <= limit <= _MAX_PAGE:
            raise ConfigurationError(f"limit must be a whole number from 1 to {_MAX_PAGE:,}.")
        scope, slot = (account, 0) if cursor is None else _read_cursor(cursor, account_id)
        found = self._storage.load_page(scope, slot, limit + 1)
        page = OverlayPage(overlay.described() for overlay in found[:limit])
        if len(found) > limit:
            last = found[limit - 1]
            page.next_cursor = urlsafe_b64encode(_CURSOR.dump_json((last.scope, last.slot))).decode()
        return page

    def erase_account(self, account_id: str) -> None:
        """Forget the overlays and history of the account, of its users and of its threads."""
        self._storage.erase_account(Scope.of_account(account_id).account_id)

    def close(self) -> None:
        """Release the store's connections. Any later use raises `StoreUnavailableError`."""
        self._storage.close()

    async def aoverlays(self, *, account_id: str, cursor: str | None = None, limit: int = 100) -> OverlayPage:
        return await self._storage.offload(self.overlays, account_id=account_id, cursor=cursor, limit=limit)

    async def aerase_account(self, account_id: str) -> None:
        await self._storage.offload_write(Scope.of_account(account_id), self.erase_account, account_id)

    def _writer(self, scope: Scope) -> ScopeWriter:
        return ScopeWriter(self._storage, scope, self._observer)


def _read_cursor(cursor: str, account_id: str) -> tuple[Scope, int]:
    with suppress(ValueError, TypeError):
        scope, slot = _CURSOR.validate_json(urlsafe_b64decode(cursor))
        if scope.account_id == account_id and "\0" not in "".join(scope) and 0 < slot < 2**63:
            return scope, slot
    raise ConfigurationError("cursor must be the next_cursor of an earlier page of the same account.")


class MemorySteeringStore(SteeringStore):
    """Keeps overlays for the life of one process. For tests and single-process programs.

    Example:
        >>> writer = MemorySteeringStore().writer(account_id="acme", thread_id="t1")
        >>> writer.put(PutRequest(overlay_id="tone", message=Message(text="Be brief."), reason="support.tone"))
        State(overlay_id='tone', revision=1, slot_ordinal=1, active=True)
        >>> writer.deactivate("tone").active
        False
    """

    def __init__(self, *, observer: Observer | None = None) -> None:
        super().__init__(MemoryStorage(), checked_observer(observer))


class SqliteSteeringStore(SteeringStore):
    """Keeps overlays in a file, created if missing, that the processes of one machine can share.

    A write waits up to `timeout` seconds for its turn, then raises `StoreBusyError`.

    Example:
        >>> with SqliteSteeringStore("steering.db") as store:
        ...     store.writer(account_id="acme", thread_id="t1").states()
        []
    """

    def __init__(self, path: str | os.PathLike[str], *, timeout: float = 5.0, observer: Observer | None = None) -> None:
        checked_observer(observer)
        super().__init__(SqliteStorage(SqliteDatabase(path, TABLES, timeout=timeout)), observer)


class PostgresSteeringStore(SteeringStore):
    """Keeps overlays in a PostgreSQL schema, created if missing, for workers on many machines.

    `url` is a connection string or your own psycopg pool, sync or async. A call waits up to `timeout` seconds for a
    connection or a lock, then raises `StoreUnavailableError` or `StoreBusyError`. Needs the `postgres` extra.

    Example:
        >>> import os
        >>> with PostgresSteeringStore(os.environ["TIDEGATE_POSTGRES_URL"], schema="support") as store:
        ...     store.writer(account_id="acme", thread_id="t1").states()
        []
    """

    def __init__(
        self,
        url: PostgresSource,
        *,
        schema: str = "tidegate",
        timeout: float = 5.0,
        observer: Observer | None = None,
    ) -> None:
        checked_observer(observer)
        super().__init__(SqlStorage(PostgresDatabase(url, TABLES, schema=schema, timeout=timeout)), observer)
