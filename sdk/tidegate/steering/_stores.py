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
    """The base class of the three stores. Use it in annotations, and build one of its subclasses.

    A store is safe across threads and tasks, and is a context manager, sync or async. Whoever holds a writer can
    instruct the model, so take its ids from trusted server code. Overlay text is stored unencrypted.

    A model call costs one indexed query, which grows with the active overlays of its four scopes and not with other
    conversations. A put grows with the ids ever put in its scope, and not with the conversations that it reaches. The
    store keeps a row for each such id, and up to 200 changes for each scope, until you erase them.

    The text of an expired overlay is cleared by the next put, deactivation or pin in any scope, up to 500 overlays at a
    time. `overlays()` clears it too, as does a model call or a writer that reads it, unless that would mean waiting for
    another writer. A store that nobody uses keeps it.
    """

    def __init__(self, storage: Storage, observer: Observer | None) -> None:
        self._storage = storage
        self._observer = observer

    def writer(self, *, account_id: str, thread_id: ThreadId) -> ScopeWriter:
        """A writer for one conversation, whoever speaks in it. The conversation need not exist yet."""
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
        """List the active overlays of an account, then of its users, then of its threads, with their text.

        Global overlays belong to no account: `global_writer().overlays()` lists those.

        Args:
            account_id: The account.
            cursor: The `next_cursor` of the page before, or None for the first page.
            limit: The size of a page, at most 1,000.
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
    """Keeps overlays for the life of one process, for tests and single-process programs.

    Args:
        observer: A function that gets a `SteeringEvent` for each put or deactivation that changes something.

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
    """Keeps overlays in a SQLite file that the processes of one machine can share.

    There is one writer at a time, and readers do not wait for it. A knowledge store can use the same file, and the two
    then take turns to write. The next two paragraphs hold for `SqliteKnowledgeStore` too.

    The file uses a write-ahead log, which needs a writable folder even for reading, and does not work over NFS or SMB.
    A Windows UNC path is accepted, but two machines must never open one file. To ship a file in a read-only image,
    close it and run `sqlite3 store.db "PRAGMA journal_mode = DELETE"`.

    A store can be built before a fork. The fork waits up to 5 seconds for SQLite calls on other threads to finish. If
    one is still running, the child refuses that file.

    Removed text is overwritten with zeros, but the log can keep older copies until the last process closes the store.
    `erase()` and `erase_account()` empty the log too, unless a long reader such as a backup is using it. Only `VACUUM`
    rules out a stray copy in a page's unused space.

    Args:
        path: The file, which is created if its folder exists. `":memory:"` gives a private database of up to 1 GiB,
            in which readers do wait for a writer.
        timeout: The seconds that a write waits for its turn before it raises `StoreBusyError`.
        observer: A function that gets a `SteeringEvent` for each put or deactivation that changes something.

    Example:
        >>> with SqliteSteeringStore("steering.db") as store:
        ...     store.writer(account_id="acme", thread_id="t1").states()
        []
    """

    def __init__(self, path: str | os.PathLike[str], *, timeout: float = 5.0, observer: Observer | None = None) -> None:
        checked_observer(observer)
        super().__init__(SqliteStorage(SqliteDatabase(path, TABLES, timeout=timeout)), observer)


class PostgresSteeringStore(SteeringStore):
    """Keeps overlays in a PostgreSQL schema, for workers on many machines. It needs the `postgres` extra.

    What follows holds for `PostgresKnowledgeStore` too. The database's encoding should be UTF8, and its collation does
    not matter. An encoding that cannot hold all text, or a role that may not use the schema, raises
    `ConfigurationError`. The tests run on PostgreSQL 18. Erased rows remain in the server's files until they are
    vacuumed and overwritten, and in your backups.

    **URLs.** A URL can be `postgresql://…`, SQLAlchemy's `postgresql+DRIVER://…` or libpq's `host=… dbname=…`. libpq's
    `PG*` variables and password file apply. Percent-encode characters such as `@` and `/` in a password. No error or
    log shows the password, even if the URL is malformed. The connection is always psycopg's, so parameters that were
    written for asyncpg, pg8000 or psycopg2 are translated:

    | Parameter | Becomes |
    |---|---|
    | `ssl=` | `sslmode=`, with `true` as `require` and `false` as `disable` |
    | `timeout=`, `database=` | `connect_timeout=`, `dbname=` |
    | `host=NAME:PORT`, repeated | libpq's lists of hosts and ports |
    | One that tunes only the other driver, such as `command_timeout=` | Nothing |
    | Any other that libpq does not know, such as `ssl_context=` | A `ConfigurationError` |

    **Pools.** Given a URL, the store opens connections as it needs them, up to 10 in each process, and keeps them until
    it is closed. A pool of your own can have any row factory, autocommit and search path. Its connections go back as
    they came, and it stays yours to close.

    | Built from | Sync methods | Checks the schema | After a fork |
    |---|---|---|---|
    | A URL | Work | When built | Works, on new connections |
    | `ConnectionPool` | Work | When built, or at first use if the pool is not open yet | Open the pool in the child |
    | `AsyncConnectionPool` | Work on threads other than the loop's | At first use | Open the pool in the child |

    A constructor that checks the schema waits for the database, so call it at start-up. Async methods work with all
    three. They run on the store's own threads, so a slow database holds up neither the event loop nor its default
    executor. Cancelling one does not stop a write that has begun.

    PgBouncer's transaction mode needs no settings, since every lock and setting ends with its transaction and no
    statement is prepared under a name.

    Args:
        url: A connection string, or your own psycopg `ConnectionPool` or `AsyncConnectionPool`.
        schema: The schema for the tables, which is created if it is missing. It can be in the database of LangGraph's
            checkpointer, but a schema that holds another program's tables is refused.
        timeout: The seconds that a call waits for a connection, a lock and the first answer together, and then for
            each further answer. After that it raises `StoreBusyError` or `StoreUnavailableError`.
        observer: A function that gets a `SteeringEvent` for each put or deactivation that changes something.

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
