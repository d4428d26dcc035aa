"""Keeps overlays in SQLite or PostgreSQL."""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import get_args

from tidegate._errors import StoreError
from tidegate._sql.database import Database, P, Row, Session, T
from tidegate._sql.sqlite import SqliteDatabase
from tidegate.steering._models import MAX_HISTORY, AnchorMissingPolicy, PlacementKind, Role
from tidegate.steering._overlays import Anchor, Change, Overlay, changes, damaged, merged, now
from tidegate.steering._schema import TABLES
from tidegate.steering._scopes import Conversation, Scope
from tidegate.steering._storage import Edit, Updated

_KEY = "account_id, thread_id, user_id, overlay_id"
_VALUES = (
    *("revision", "slot", "placement", "policy", "reason", "role", "body", "author", "changed_at", "expires_at"),
    *("anchor_length", "anchor_digest", "anchor_speaker", "anchor_message_id"),
)
_COLUMNS = ", ".join((_KEY, *_VALUES))
_IN_SCOPE = "account_id = ? AND thread_id = ? AND user_id = ?"

_LOAD = f"SELECT {_COLUMNS} FROM steering_slots WHERE {_IN_SCOPE} ORDER BY slot"
# The join gives the format's version even when there is no overlay, so that no read misses a later migration.
_LOAD_ACTIVE = f"""
    SELECT {_COLUMNS}, version FROM tidegate_formats LEFT JOIN steering_slots
    ON account_id IN ('', ?) AND thread_id IN ('', ?) AND user_id IN ('', ?) AND body IS NOT NULL
    WHERE name = 'steering'
"""
# The same read, which every model call makes, in the form that is faster on SQLite: it would build a table for each IN
# at every call. PostgreSQL keeps the form above, since it would plan all five branches of this one at every call.
_LOAD_ACTIVE_SQLITE = " UNION ALL ".join(
    [
        f"SELECT {'NULL, ' * len(_COLUMNS.split())}version FROM tidegate_formats WHERE name = 'steering'",
        *(
            f"SELECT {_COLUMNS}, NULL FROM steering_slots "
            f"WHERE (account_id, thread_id, user_id) = ({scope}) AND body IS NOT NULL"
            for scope in ("'', '', ''", "?, '', ''", "?, '', ?", "?, ?, ''")  # everyone, account, user, thread
        ),
    ]
)
_LOAD_PAGE = f"""
    SELECT {_COLUMNS} FROM steering_slots
    WHERE account_id = ? AND (thread_id, user_id, slot) > (?, ?, ?)
    AND body IS NOT NULL AND (expires_at IS NULL OR expires_at > ?)
    ORDER BY thread_id, user_id, slot LIMIT ?
"""
_INSERT = f"INSERT INTO steering_slots ({', '.join(_VALUES)}, {_KEY}) VALUES ({'?, ' * len(_VALUES)}?, ?, ?, ?)"
_UPDATE = f"UPDATE steering_slots SET {' = ?, '.join(_VALUES)} = ? WHERE {_IN_SCOPE} AND overlay_id = ?"

_HISTORY = f"""
    SELECT operation, overlay_id, revision, changed_at, author, reason, expires_at
    FROM steering_history WHERE {_IN_SCOPE} ORDER BY number
"""
_LAST_NUMBER = f"SELECT coalesce(max(number), 0) FROM steering_history WHERE {_IN_SCOPE}"
# Copied from the overlay's row, so that nothing is recorded about an account that has just been erased.
_RECORD = f"""
    INSERT INTO steering_history
    SELECT account_id, thread_id, user_id, ({_LAST_NUMBER}) + 1, ?,
           overlay_id, revision, changed_at, author, reason, expires_at
    FROM steering_slots WHERE {_IN_SCOPE} AND overlay_id = ?
"""
_TRIM = f"DELETE FROM steering_history WHERE {_IN_SCOPE} AND number <= ({_LAST_NUMBER}) - {MAX_HISTORY}"

# A write adds one overlay at most and clears up to 500, so no backlog lasts and no write is slow.
_CLEAR_EXPIRED = f"""
    UPDATE steering_slots
    SET body = NULL, anchor_length = NULL, anchor_digest = NULL, anchor_speaker = NULL, anchor_message_id = NULL
    WHERE ({_KEY}) IN (
        SELECT {_KEY} FROM steering_slots WHERE body IS NOT NULL AND expires_at <= ? ORDER BY expires_at LIMIT 500 {{}}
    )
"""
_SECONDS_BETWEEN_CLEARINGS = 1

# erase_account runs beside the writers of its scopes. Locking rows in slot order, as a pin does, avoids a deadlock.
_LOCK_ROWS = "SELECT count(*) FROM (SELECT 1 FROM steering_slots WHERE {} ORDER BY slot FOR UPDATE) AS locked"
# An overlay that was added during the erasure stays, and keeps its record. NOT EXISTS could get a quadratic plan.
_ERASE_HISTORY = f"""
    DELETE FROM steering_history WHERE {{0}} AND ({_KEY}) NOT IN (SELECT {_KEY} FROM steering_slots WHERE {{0}})
"""

_PLACEMENTS = {placement.value: placement for placement in PlacementKind}
_POLICIES = {policy.value: policy for policy in AnchorMissingPolicy}
_ROLES = frozenset(get_args(Role))
_OPTIONAL_TEXT, _OPTIONAL_INTEGER = (str, type(None)), (int, type(None))


class SqlStorage:
    """One row for each overlay id, and one for each change in the history. The writers of a scope take turns."""

    # Waiting for the rows of other scopes could deadlock, since their writers may be clearing this scope's rows.
    _clear_expired = _CLEAR_EXPIRED.format("FOR UPDATE SKIP LOCKED")

    def __init__(self, database: Database) -> None:
        self._database = database
        self._next_clearing = 0.0

    def load(self, scope: Scope) -> Sequence[Overlay]:
        return self._current(self._database.query(_LOAD, scope))

    def load_active(self, conversation: Conversation) -> Sequence[Overlay]:
        rows = self._query_active(conversation.thread.account_id, conversation.thread.thread_id, conversation.user_id)
        TABLES.checked(rows[0][-1] if rows else None)
        overlays = self._current([row for row in rows if row[0] is not None])
        return sorted(filter(attrgetter("text"), overlays), key=attrgetter("scope", "slot"))

    def load_page(self, scope: Scope, slot: int, limit: int) -> Sequence[Overlay]:
        self._try_clearing()
        return [_from_row(row) for row in self._database.query(_LOAD_PAGE, (*scope, slot, now(), limit))]

    def history(self, scope: Scope) -> Sequence[Change]:
        return [Change(*row) for row in self._database.query(_HISTORY, scope)]

    def update(self, scope: Scope, edit: Edit) -> Updated:
        with self._database.write(_lock(scope)) as session:
            before = [_from_row(row).as_of(now()) for row in session.execute(_LOAD, scope)]
            changed = edit(before)
            known = {overlay.overlay_id for overlay in before}
            for overlay in changed:
                # An upsert could bring back a row that erase_account, which takes another lock, has just deleted.
                statement = _UPDATE if overlay.overlay_id in known else _INSERT
                session.execute(statement, (*_values(overlay), *scope, overlay.overlay_id))
            for change in changes(before, changed):
                session.execute(_RECORD, (*scope, change.operation, *scope, change.overlay_id))
                session.execute(_TRIM, (*scope, *scope))
            session.execute(self._clear_expired, (now(),))
        return Updated(merged(before, changed), changed)

    def erase(self, scope: Scope) -> None:
        self._delete(_lock(scope), _IN_SCOPE, scope)

    def erase_account(self, account_id: str) -> None:
        self._delete(_lock(Scope(account_id)), "account_id = ?", (account_id,))

    async def offload(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._database.offload(function, *args, **kwargs)

    async def offload_write(self, scope: Scope, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._database.offload_write(_lock(scope), function, *args, **kwargs)

    def close(self) -> None:
        self._database.close()

    def _query_active(self, account_id: str, thread_id: str, user_id: str) -> list[Row]:
        """Each row has an overlay's columns or nulls, and then a column for the version, which the first fills."""
        return self._database.query(_LOAD_ACTIVE, (account_id, thread_id, user_id))

    def _delete(self, lock: str, condition: str, parameters: Sequence[str]) -> None:
        with self._database.write(lock) as session:
            # The slots go first: that waits for a change under way, whose record the last statement then sees.
            self._lock_rows(session, condition, parameters)
            session.execute(f"DELETE FROM steering_slots WHERE {condition}", parameters)
            session.execute(_ERASE_HISTORY.format(condition), (*parameters, *parameters))

    def _lock_rows(self, session: Session, condition: str, parameters: Sequence[str]) -> None:
        session.execute(_LOCK_ROWS.format(condition), parameters)

    def _current(self, rows: list[Row]) -> list[Overlay]:
        """The rows' overlays as of now."""
        stored, moment = [_from_row(row) for row in rows], now()
        current = [overlay.as_of(moment) for overlay in stored]
        if current != stored:
            self._try_clearing()
        return current

    def _try_clearing(self) -> None:
        """Clear expired text for a read, which succeeds even if the store is busy or read-only."""
        if time.monotonic() >= self._next_clearing:
            self._next_clearing = time.monotonic() + _SECONDS_BETWEEN_CLEARINGS
            with suppress(StoreError):
                self._clear_without_waiting()

    def _clear_without_waiting(self) -> None:
        self._database.query(self._clear_expired, (now(),))  # A write would queue for the writers' connections.


class SqliteStorage(SqlStorage):
    """There is one writer at a time. Erasing also empties the write-ahead log, which holds the rows as they were."""

    _database: SqliteDatabase
    _clear_expired = _CLEAR_EXPIRED.format("")

    def _query_active(self, account_id: str, thread_id: str, user_id: str) -> list[Row]:
        ids = (account_id, account_id, user_id or None, account_id, thread_id)
        return self._database.query(_LOAD_ACTIVE_SQLITE, ids)

    def _delete(self, lock: str, condition: str, parameters: Sequence[str]) -> None:
        super()._delete(lock, condition, parameters)
        self._database.empty_log()

    def _lock_rows(self, session: Session, condition: str, parameters: Sequence[str]) -> None:
        """The transaction holds the whole file."""

    def _clear_without_waiting(self) -> None:
        with self._database.write("expired", wait=False) as session:
            session.execute(self._clear_expired, (now(),))


def _lock(scope: Scope) -> str:
    return json.dumps(scope)


def _values(overlay: Overlay) -> Row:
    return (
        *(overlay.revision, overlay.slot, overlay.placement.value, overlay.policy.value, overlay.reason, overlay.role),
        *(overlay.text or None, overlay.author, overlay.changed_at, overlay.expires_at),
        *(overlay.anchor or (None,) * 4),
    )


def _from_row(row: Row) -> Overlay:
    overlay_id, revision, slot, placement, policy, reason, role, body, author, changed_at, expires_at = row[3:14]
    length = row[14]
    # SQLite keeps any value in any column.
    if not (
        type(overlay_id) is type(reason) is str
        and type(revision) is type(slot) is int
        and placement in _PLACEMENTS
        and policy in _POLICIES
        and role in _ROLES
        and (body is None or (type(body) is str and body))
        and type(author) in _OPTIONAL_TEXT
        and type(changed_at) in _OPTIONAL_INTEGER
        and type(expires_at) in _OPTIONAL_INTEGER
        and (length is None or (type(length) is int and length >= 0))
    ):
        raise damaged()
    scope, anchor = Scope._make(row[:3]), None if length is None else Anchor._make(row[14:18])
    placement, policy, text = _PLACEMENTS[placement], _POLICIES[policy], body or ""
    return Overlay(
        scope, overlay_id, revision, slot, placement, policy, reason, role, text, author, changed_at, expires_at, anchor
    )
