"""An overlay as it is stored, the changes that a scope's overlays can go through, and the events about them.

`put`, `deactivate` and `pin` each take all of a scope's overlays and return those that they changed.
"""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple, overload

from tidegate._errors import ConfigurationError, StoreDamagedError
from tidegate._telemetry import Event, LogLevel, emit, is_heard
from tidegate.steering._errors import OverlayLimitError, UnknownOverlayError
from tidegate.steering._models import (
    MAX_ACTIVE_OVERLAYS,
    MAX_ACTIVE_TEXT_BYTES,
    ActiveOverlay,
    AnchorMissingPolicy,
    Observer,
    Operation,
    OverlayChange,
    PlacementKind,
    PutRequest,
    Role,
    State,
    SteeringEvent,
)
from tidegate.steering._scopes import Scope

_LOG_LEVELS: dict[str, LogLevel] = {"refuse": "WARNING", "fall_back": "INFO", "skip": "INFO"}
_SCOPE_NAMES = {
    "global": "the global scope",
    "account": "the account",
    "user": "the user",
    "thread": "the conversation",
}

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_UNREADABLE = (ValueError, TypeError, OverflowError)  # from a stored value of the wrong type or range


def now() -> int:
    """The present in microseconds since 1970, the form of every stored time."""
    return time.time_ns() // 1000


@overload
def as_datetime(microseconds: int) -> datetime: ...
@overload
def as_datetime(microseconds: None) -> None: ...
def as_datetime(microseconds: int | None) -> datetime | None:
    return None if microseconds is None else _EPOCH + microseconds * _MICROSECOND


def damaged() -> StoreDamagedError:
    return StoreDamagedError("A stored overlay or change cannot be read. Restore the database or erase its scope.")


class Anchor(NamedTuple):
    """The last message of the request that pinned an overlay."""

    length: int
    """How many messages the history held, this one included. Zero pins an overlay to the start."""
    digest: str
    """Of those messages, without their ids."""
    speaker: str
    message_id: str | None

    def __repr__(self) -> str:
        return f"Anchor(length={self.length})"


class Overlay(NamedTuple):
    """One id's latest revision. Deactivated or expired, it keeps its slot and revision, and has no text or anchor."""

    scope: Scope
    overlay_id: str
    revision: int
    slot: int
    placement: PlacementKind
    policy: AnchorMissingPolicy
    reason: str
    role: Role
    text: str
    author: str | None
    changed_at: int | None
    """None for a revision from format 1."""
    expires_at: int | None
    anchor: Anchor | None = None

    def __repr__(self) -> str:
        # Error trackers record the reprs of a traceback's local variables.
        return f"Overlay(slot={self.slot}, revision={self.revision}, reason={self.reason!r})"

    @property
    def active(self) -> bool:
        return bool(self.text)

    @property
    def awaits_pin(self) -> bool:
        return self.anchor is None and self.placement is PlacementKind.AFTER_INGRESS_TAIL and self.active

    def as_of(self, moment: int) -> "Overlay":
        """Without its text and anchor if it has expired by then, and otherwise the same object."""
        if self.expires_at is None or moment < self.expires_at or not self.text:
            return self
        return self._replace(text="", anchor=None)

    def state(self) -> State:
        return State(overlay_id=self.overlay_id, revision=self.revision, slot_ordinal=self.slot, active=self.active)

    def described(self) -> ActiveOverlay:
        with suppress(*_UNREADABLE):
            return ActiveOverlay(
                **self.scope.described(),
                overlay_id=self.overlay_id,
                revision=self.revision,
                slot_ordinal=self.slot,
                text=self.text,
                role=self.role,
                placement=self.placement,
                anchor_missing_policy=self.policy,
                reason=self.reason,
                author=self.author,
                put_at=as_datetime(self.changed_at),
                expires_at=as_datetime(self.expires_at),
            )
        raise damaged()


class Change(NamedTuple):
    """A revision in a scope's history."""

    operation: str
    overlay_id: str
    revision: int
    at: int
    author: str | None
    reason: str
    expires_at: int | None

    def described(self) -> OverlayChange:
        with suppress(*_UNREADABLE):
            times = {"at": as_datetime(self.at), "expires_at": as_datetime(self.expires_at)}
            return OverlayChange.model_validate(self._asdict() | times)
        raise damaged()


def put(overlays: Sequence[Overlay], scope: Scope, request: PutRequest) -> list[Overlay]:
    if scope.kind != "thread" and request.placement is not PlacementKind.STABLE_PREFIX:
        raise ConfigurationError(
            f"An overlay for {_SCOPE_NAMES[scope.kind]} cannot be anchored, since an anchor is a message of one "
            'conversation. Use placement="stable_prefix", or a writer for a thread.'
        )
    old, moment = _find(overlays, request.overlay_id), now()
    new = Overlay(
        scope=scope,
        overlay_id=request.overlay_id,
        revision=old.revision if old else 0,
        # The highest slot ever given out is always still held, since overlays only move up.
        slot=max((overlay.slot for overlay in overlays), default=0) + 1,
        placement=request.placement,
        policy=request.anchor_missing_policy,
        reason=request.reason,
        role=request.message.role,
        text=request.message.text,
        author=request.author,
        changed_at=old.changed_at if old else None,
        expires_at=None if request.expires_at is None else (request.expires_at - _EPOCH) // _MICROSECOND,
    )
    if old and old.placement is new.placement:
        new = new._replace(slot=old.slot, anchor=old.anchor)
    new = new.as_of(moment)
    if new == old:
        return []
    _check_caps(scope, [overlay for overlay in merged(overlays, [new]) if overlay.active])
    return [new._replace(revision=new.revision + 1, changed_at=moment)]


def deactivate(overlays: Sequence[Overlay], overlay_id: str, author: str | None, reason: str | None) -> list[Overlay]:
    old = _find(overlays, overlay_id)
    if old is None:
        raise UnknownOverlayError("This scope has no overlay with that id. writer.states() lists those it has.")
    if not old.active:
        return []
    withdrawn = old._replace(text="", anchor=None, expires_at=None)
    return [withdrawn._replace(revision=old.revision + 1, changed_at=now(), author=author, reason=reason or old.reason)]


def pin(overlays: Sequence[Overlay], anchor: Anchor) -> list[Overlay]:
    """Pin the overlays that wait for it. The first pin wins, so that workers who race agree."""
    return [overlay._replace(anchor=anchor) for overlay in overlays if overlay.awaits_pin]


def merged(overlays: Sequence[Overlay], changed: Sequence[Overlay]) -> list[Overlay]:
    """The scope after a change, in slot order."""
    by_id = {overlay.overlay_id: overlay for overlay in (*overlays, *changed)}
    return sorted(by_id.values(), key=lambda overlay: overlay.slot)


def changes(before: Sequence[Overlay], changed: Sequence[Overlay]) -> list[Change]:
    """What an edit adds to the history. A pin makes no revision, and adds nothing."""
    revisions = {overlay.overlay_id: overlay.revision for overlay in before}
    return [
        Change(
            # A put that had expired on arrival has no text either, but it has an expiry.
            "put" if new.active or new.expires_at is not None else "deactivate",
            *(new.overlay_id, new.revision, new.changed_at, new.author, new.reason, new.expires_at),
        )
        for new in changed
        if new.revision != revisions.get(new.overlay_id) and new.changed_at is not None
    ]


def _find(overlays: Sequence[Overlay], overlay_id: str) -> Overlay | None:
    return next((overlay for overlay in overlays if overlay.overlay_id == overlay_id), None)


def _check_caps(scope: Scope, active: Sequence[Overlay]) -> None:
    name = _SCOPE_NAMES[scope.kind]
    if len(active) > MAX_ACTIVE_OVERLAYS:
        raise OverlayLimitError(
            f"{name.capitalize()} holds at most {MAX_ACTIVE_OVERLAYS} active overlays. Deactivate or replace one."
        )
    size = sum(len(overlay.text.encode()) for overlay in active)
    if size > MAX_ACTIVE_TEXT_BYTES:
        raise OverlayLimitError(
            f"This put would bring {name}'s active text to {size:,} bytes; the limit is "
            f"{MAX_ACTIVE_TEXT_BYTES:,}. Shorten or deactivate an overlay."
        )


def announce(operation: Operation, overlays: Sequence[Overlay], observer: Observer | None, account_id: str) -> None:
    """Tell the log and the observer what happened to `overlays`. Those with the same attributes share an event."""
    level = _LOG_LEVELS.get(operation, "DEBUG")
    if not overlays or (observer is None and not is_heard("steering", level)):
        return
    listeners = [] if observer is None else [partial(_tell, observer)]
    groups = Counter((overlay.scope.kind, overlay.placement, overlay.policy, overlay.reason) for overlay in overlays)
    for (scope, placement, policy, reason), count in groups.items():
        values = {"count": count, "placement": placement, "policy": policy, "reason": reason, "scope": scope}
        emit(Event("steering", operation, values, account_id or None), listeners, level=level)


def _tell(observer: Observer, event: Event) -> None:
    values = {**event.values, "operation": event.name}
    values["anchor_missing_policy"] = values.pop("policy")
    observer(SteeringEvent(**values))
