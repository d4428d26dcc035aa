"""An overlay as it is stored, the changes that a conversation's overlays can go through, and the events about them.

`put`, `deactivate` and `pin` each take all of a conversation's overlays and return those that they changed.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from tidegate._telemetry import Event, LogLevel, emit, is_heard
from tidegate.steering._errors import OverlayLimitError, UnknownOverlayError
from tidegate.steering._models import (
    MAX_ACTIVE_OVERLAYS,
    MAX_ACTIVE_TEXT_BYTES,
    AnchorMissingPolicy,
    Observer,
    Operation,
    PlacementKind,
    PutRequest,
    Role,
    State,
    SteeringEvent,
)

_LOG_LEVELS: dict[str, LogLevel] = {"refuse": "WARNING", "fall_back": "INFO", "skip": "INFO"}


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
    """One id's latest revision. A deactivated overlay keeps its slot and revision, and loses its text and anchor."""

    overlay_id: str
    revision: int
    slot: int
    placement: PlacementKind
    policy: AnchorMissingPolicy
    reason: str
    role: Role
    text: str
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

    def state(self) -> State:
        return State(overlay_id=self.overlay_id, revision=self.revision, slot_ordinal=self.slot, active=self.active)


def put(overlays: Sequence[Overlay], request: PutRequest) -> list[Overlay]:
    old = _find(overlays, request.overlay_id)
    new = Overlay(
        overlay_id=request.overlay_id,
        revision=old.revision if old else 0,
        # The highest slot ever given out is always still held, since overlays only move up.
        slot=max((overlay.slot for overlay in overlays), default=0) + 1,
        placement=request.placement,
        policy=request.anchor_missing_policy,
        reason=request.reason,
        role=request.message.role,
        text=request.message.text,
    )
    if old and old.placement is new.placement:
        new = new._replace(slot=old.slot, anchor=old.anchor)
    if new == old:
        return []
    _check_caps([new, *(overlay for overlay in overlays if overlay.active and overlay is not old)])
    return [new._replace(revision=new.revision + 1)]


def deactivate(overlays: Sequence[Overlay], overlay_id: str) -> list[Overlay]:
    old = _find(overlays, overlay_id)
    if old is None:
        raise UnknownOverlayError("This conversation has no overlay with that id. writer.states() lists those it has.")
    return [old._replace(revision=old.revision + 1, text="", anchor=None)] if old.active else []


def pin(overlays: Sequence[Overlay], anchor: Anchor) -> list[Overlay]:
    """Pin the overlays that wait for it. The first pin wins, so that workers who race agree."""
    return [overlay._replace(anchor=anchor) for overlay in overlays if overlay.awaits_pin]


def merged(overlays: Sequence[Overlay], changed: Sequence[Overlay]) -> list[Overlay]:
    """The conversation after a change, in slot order."""
    by_id = {overlay.overlay_id: overlay for overlay in (*overlays, *changed)}
    return sorted(by_id.values(), key=lambda overlay: overlay.slot)


def _find(overlays: Sequence[Overlay], overlay_id: str) -> Overlay | None:
    return next((overlay for overlay in overlays if overlay.overlay_id == overlay_id), None)


def _check_caps(active: Sequence[Overlay]) -> None:
    if len(active) > MAX_ACTIVE_OVERLAYS:
        raise OverlayLimitError(
            f"A conversation holds at most {MAX_ACTIVE_OVERLAYS} active overlays. Deactivate or replace one."
        )
    size = sum(len(overlay.text.encode()) for overlay in active)
    if size > MAX_ACTIVE_TEXT_BYTES:
        raise OverlayLimitError(
            f"This put would bring the conversation's active text to {size:,} bytes; the limit is "
            f"{MAX_ACTIVE_TEXT_BYTES:,}. Shorten or deactivate an overlay."
        )


def announce(operation: Operation, overlays: Sequence[Overlay], observer: Observer | None) -> None:
    """Tell the log and the observer what happened to `overlays`: one event for each placement, policy and reason."""
    level = _LOG_LEVELS.get(operation, "DEBUG")
    if not overlays or (observer is None and not is_heard("steering", level)):
        return
    listeners = [] if observer is None else [partial(_tell, observer)]
    groups = Counter((overlay.placement, overlay.policy, overlay.reason) for overlay in overlays)
    for (placement, policy, reason), count in groups.items():
        values = {"count": count, "placement": placement, "policy": policy, "reason": reason}
        emit(Event("steering", operation, values), listeners, level=level)


def _tell(observer: Observer, event: Event) -> None:
    values = {**event.values, "operation": event.name}
    values["anchor_missing_policy"] = values.pop("policy")
    observer(SteeringEvent(**values))
