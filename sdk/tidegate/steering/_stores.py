"""The stores that users build, and the writers that they give out."""

import os
from functools import partial
from typing import Protocol, runtime_checkable

from tidegate._principal import checked_key
from tidegate._sql.postgres import PostgresDatabase, PostgresSource
from tidegate._sql.sqlite import SqliteDatabase
from tidegate._steps import Closing
from tidegate.steering._models import (
    Observer,
    Operation,
    PutRequest,
    State,
    checked_observer,
    checked_overlay_id,
    checked_request,
)
from tidegate.steering._overlays import announce, deactivate, put
from tidegate.steering._storage import (
    TABLES,
    Conversation,
    Edit,
    MemoryStorage,
    SqliteStorage,
    SqlStorage,
    Storage,
    ThreadId,
)


@runtime_checkable
class Writer(Protocol):
    """Writes to one conversation, before it starts or while it runs, from any thread. Every change is atomic."""

    def put(self, request: PutRequest) -> State:
        """Add or replace an overlay. Repeating the active one changes nothing. Past a cap: `OverlayLimitError`."""

    def deactivate(self, overlay_id: str) -> State:
        """Withdraw an overlay and drop its text. An id that was never put raises `UnknownOverlayError`."""

    def states(self) -> list[State]:
        """Every overlay of the conversation, inactive ones too, in slot order."""

    def erase(self) -> None:
        """Forget the conversation's overlays altogether. Revisions and slots start again from 1."""

    async def aput(self, request: PutRequest) -> State: ...

    async def adeactivate(self, overlay_id: str) -> State: ...

    async def astates(self) -> list[State]: ...

    async def aerase(self) -> None: ...


class SteeringStore(Closing):
    """What the three stores share. Use it in annotations, and build one of them.

    A store is safe across threads. Its `observer` gets a `SteeringEvent` for each put or deactivation that changes
    something.
    """

    def __init__(self, storage: Storage, observer: Observer | None) -> None:
        self._storage = storage
        self._observer = observer

    def writer(self, *, account_id: str, thread_id: ThreadId) -> Writer:
        """A writer for one conversation, which need not exist yet. Take both ids from trusted server code."""
        return _ConversationWriter(self._storage, Conversation.of(account_id, thread_id), self._observer)

    def erase_account(self, account_id: str) -> None:
        """Forget every overlay of every conversation of the account."""
        self._storage.erase_account(checked_key(account_id, "account_id"))

    def close(self) -> None:
        """Release the store's connections. Any later use raises `StoreUnavailableError`."""
        self._storage.close()

    async def aerase_account(self, account_id: str) -> None:
        await self._storage.offload(self.erase_account, account_id)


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


class _ConversationWriter:
    """The `Writer` that every store gives out."""

    def __init__(self, storage: Storage, conversation: Conversation, observer: Observer | None) -> None:
        self._storage = storage
        self._conversation = conversation
        self._observer = observer

    def put(self, request: PutRequest) -> State:
        request = checked_request(request)
        return self._apply("put", request.overlay_id, partial(put, request=request))

    def deactivate(self, overlay_id: str) -> State:
        edit = partial(deactivate, overlay_id=checked_overlay_id(overlay_id))
        return self._apply("deactivate", overlay_id, edit)

    def states(self) -> list[State]:
        return [overlay.state() for overlay in self._storage.load(self._conversation)]

    def erase(self) -> None:
        self._storage.erase(self._conversation)

    async def aput(self, request: PutRequest) -> State:
        return await self._storage.offload(self.put, request)

    async def adeactivate(self, overlay_id: str) -> State:
        return await self._storage.offload(self.deactivate, overlay_id)

    async def astates(self) -> list[State]:
        return await self._storage.offload(self.states)

    async def aerase(self) -> None:
        await self._storage.offload(self.erase)

    def _apply(self, operation: Operation, overlay_id: str, edit: Edit) -> State:
        overlays, changed = self._storage.update(self._conversation, edit)
        announce(operation, changed, self._observer)
        return next(overlay for overlay in overlays if overlay.overlay_id == overlay_id).state()
