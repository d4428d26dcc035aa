"""Where overlays are kept: in a dictionary, or in SQL that SQLite and PostgreSQL both understand."""

import json
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, get_args
from uuid import UUID

from tidegate._errors import StoreDamagedError
from tidegate._principal import checked_key
from tidegate._sql.database import Database, Format, P, Row, T, closed
from tidegate._sql.sqlite import SqliteDatabase
from tidegate.steering._models import AnchorMissingPolicy, PlacementKind, Role
from tidegate.steering._overlays import Anchor, Overlay, merged

ThreadId = str | int | UUID
Edit = Callable[[Sequence[Overlay]], list[Overlay]]
"""Takes all of a conversation's overlays, and returns those that it changed."""


class Conversation(NamedTuple):
    """One conversation of one account."""

    account_id: str
    thread_id: str

    @classmethod
    def of(cls, account_id: str, thread_id: ThreadId) -> "Conversation":
        """LangGraph allows ints and UUIDs as thread ids, and takes each to be the same thread as its text."""
        if isinstance(thread_id, int | UUID) and not isinstance(thread_id, bool):
            thread_id = str(thread_id)
        return cls(checked_key(account_id, "account_id"), checked_key(thread_id, "thread_id"))


class Updated(NamedTuple):
    """The outcome of an edit."""

    overlays: list[Overlay]
    """All of the conversation's overlays afterwards, in slot order."""
    changed: list[Overlay]


class Storage(Protocol):
    """Loads and saves, safely across threads. Overlays come in slot order, and failures are `StoreError`s."""

    def load(self, conversation: Conversation) -> Sequence[Overlay]: ...

    def load_active(self, conversation: Conversation) -> Sequence[Overlay]: ...

    def update(self, conversation: Conversation, edit: Edit) -> Updated:
        """Load, apply `edit` and save what it returns, as one atomic step. If it raises, nothing changes."""

    def erase(self, conversation: Conversation) -> None: ...

    def erase_account(self, account_id: str) -> None: ...

    async def offload(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a function that uses this storage, without making the event loop wait for I/O."""

    def close(self) -> None: ...


class MemoryStorage:
    """A conversation's list is replaced and never changed, so readers need no lock."""

    def __init__(self) -> None:
        self._accounts: dict[str, dict[str, list[Overlay]]] | None = {}
        self._lock = threading.Lock()

    def load(self, conversation: Conversation) -> Sequence[Overlay]:
        return self._open().get(conversation.account_id, {}).get(conversation.thread_id, ())

    def load_active(self, conversation: Conversation) -> Sequence[Overlay]:
        return [overlay for overlay in self.load(conversation) if overlay.active]

    def update(self, conversation: Conversation, edit: Edit) -> Updated:
        with self._lock:
            before = self.load(conversation)
            changed = edit(before)
            after = merged(before, changed)
            if changed:
                self._open().setdefault(conversation.account_id, {})[conversation.thread_id] = after
        return Updated(after, changed)

    def erase(self, conversation: Conversation) -> None:
        with self._lock:
            threads = self._open().get(conversation.account_id, {})
            threads.pop(conversation.thread_id, None)
            if not threads:
                self._open().pop(conversation.account_id, None)

    def erase_account(self, account_id: str) -> None:
        with self._lock:
            self._open().pop(account_id, None)

    async def offload(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return function(*args, **kwargs)

    def close(self) -> None:
        self._accounts = None

    def _open(self) -> dict[str, dict[str, list[Overlay]]]:
        accounts = self._accounts
        if accounts is None:
            raise closed()
        return accounts


TABLES = Format(
    "steering",
    [
        [
            """CREATE TABLE steering_overlays (
                account_id TEXT NOT NULL,
                thread_id TEXT NOT NULL,
                overlay_id TEXT NOT NULL,
                revision BIGINT NOT NULL,
                slot BIGINT NOT NULL,
                placement TEXT NOT NULL,
                policy TEXT NOT NULL,
                reason TEXT NOT NULL,
                role TEXT NOT NULL,
                body TEXT,
                anchor_length BIGINT,
                anchor_digest TEXT,
                anchor_speaker TEXT,
                anchor_message_id TEXT,
                PRIMARY KEY (account_id, thread_id, overlay_id)
            )""",
            # Every model call reads through this, so deactivated overlays cost it nothing.
            "CREATE INDEX steering_active ON steering_overlays (account_id, thread_id, slot) WHERE body IS NOT NULL",
        ]
    ],
)

_VALUES = (
    *("revision", "slot", "placement", "policy", "reason", "role", "body"),
    *("anchor_length", "anchor_digest", "anchor_speaker", "anchor_message_id"),
)
_COLUMNS = ", ".join(("overlay_id", *_VALUES))
_CONVERSATION = "FROM steering_overlays WHERE account_id = ? AND thread_id = ?"
_LOAD = f"SELECT {_COLUMNS} {_CONVERSATION} ORDER BY slot"
_LOAD_ACTIVE = f"SELECT {_COLUMNS} {_CONVERSATION} AND body IS NOT NULL ORDER BY slot"
_INSERT = (
    f"INSERT INTO steering_overlays ({', '.join(_VALUES)}, account_id, thread_id, overlay_id) "
    f"VALUES ({'?, ' * len(_VALUES)}?, ?, ?)"
)
_UPDATE = (
    f"UPDATE steering_overlays SET {' = ?, '.join(_VALUES)} = ? "
    "WHERE account_id = ? AND thread_id = ? AND overlay_id = ?"
)

_PLACEMENTS = {placement.value: placement for placement in PlacementKind}
_POLICIES = {policy.value: policy for policy in AnchorMissingPolicy}
_ROLES = frozenset(get_args(Role))


class SqlStorage:
    """One row for each overlay id. The writers of a conversation take turns."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def load(self, conversation: Conversation) -> Sequence[Overlay]:
        return [_from_row(row) for row in self._database.query(_LOAD, conversation)]

    def load_active(self, conversation: Conversation) -> Sequence[Overlay]:
        return [_from_row(row) for row in self._database.query(_LOAD_ACTIVE, conversation)]

    def update(self, conversation: Conversation, edit: Edit) -> Updated:
        with self._database.write(json.dumps(conversation)) as session:
            before = [_from_row(row) for row in session.execute(_LOAD, conversation)]
            changed = edit(before)
            known = {overlay.overlay_id for overlay in before}
            for overlay in changed:
                # An upsert could bring back a row that erase_account, which takes another lock, has just deleted.
                statement = _UPDATE if overlay.overlay_id in known else _INSERT
                session.execute(statement, (*_values(overlay), *conversation, overlay.overlay_id))
        return Updated(merged(before, changed), changed)

    def erase(self, conversation: Conversation) -> None:
        with self._database.write(json.dumps(conversation)) as session:
            session.execute(f"DELETE {_CONVERSATION}", conversation)

    def erase_account(self, account_id: str) -> None:
        with self._database.write(json.dumps([account_id])) as session:
            session.execute("DELETE FROM steering_overlays WHERE account_id = ?", (account_id,))

    async def offload(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._database.offload(function, *args, **kwargs)

    def close(self) -> None:
        self._database.close()


class SqliteStorage(SqlStorage):
    """Erasing also empties the write-ahead log, which holds the rows as they once were."""

    _database: SqliteDatabase

    def erase(self, conversation: Conversation) -> None:
        super().erase(conversation)
        self._database.empty_log()

    def erase_account(self, account_id: str) -> None:
        super().erase_account(account_id)
        self._database.empty_log()


def _values(overlay: Overlay) -> Row:
    anchor = overlay.anchor
    return (
        *(overlay.revision, overlay.slot, overlay.placement.value, overlay.policy.value),
        *(overlay.reason, overlay.role, overlay.text or None),
        *((anchor.length, anchor.digest, anchor.speaker, anchor.message_id) if anchor else (None,) * 4),
    )


def _from_row(row: Row) -> Overlay:
    overlay_id, revision, slot, placement, policy, reason, role, body, length, digest, speaker, message_id = row
    # SQLite keeps any value in any column.
    if not (
        type(overlay_id) is type(reason) is str
        and type(revision) is type(slot) is int
        and placement in _PLACEMENTS
        and policy in _POLICIES
        and role in _ROLES
        and (body is None or (type(body) is str and body))
        and (length is None or (type(length) is int and length >= 0))
    ):
        raise StoreDamagedError("A stored overlay cannot be read. Restore the database or erase the conversation.")
    anchor = None if length is None else Anchor(length, digest, speaker, message_id)
    return Overlay(
        overlay_id, revision, slot, _PLACEMENTS[placement], _POLICIES[policy], reason, role, body or "", anchor
    )
