"""Overlays: lasting instructions that the model sees on every call and that the client's history never holds.

A store keeps the overlays, a `ScopeWriter` changes those of one scope, and `SteeringMiddleware` delivers them. An
overlay is hidden, not secret. It goes to the provider and the model may quote it, so keep credentials out of it.
"""

from tidegate.steering._errors import (
    AnchorMissingError,
    OverlayLimitError,
    OverlayLostError,
    SteeringError,
    UnknownOverlayError,
)
from tidegate.steering._models import (
    MAX_ACTIVE_OVERLAYS,
    MAX_ACTIVE_TEXT_BYTES,
    MAX_OVERLAY_ID_BYTES,
    MAX_REASON_CODE_BYTES,
    MAX_STEERING_TEXT_BYTES,
    ActiveOverlay,
    AnchorMissingPolicy,
    Message,
    OverlayChange,
    OverlayPage,
    PlacementKind,
    PutRequest,
    State,
    SteeringEvent,
)
from tidegate.steering._stores import (
    MemorySteeringStore,
    PostgresSteeringStore,
    SqliteSteeringStore,
    SteeringStore,
)
from tidegate.steering._writer import ScopeWriter, Writer

__all__ = [
    "MAX_ACTIVE_OVERLAYS",
    "MAX_ACTIVE_TEXT_BYTES",
    "MAX_OVERLAY_ID_BYTES",
    "MAX_REASON_CODE_BYTES",
    "MAX_STEERING_TEXT_BYTES",
    "ActiveOverlay",
    "AnchorMissingError",
    "AnchorMissingPolicy",
    "MemorySteeringStore",
    "Message",
    "OverlayChange",
    "OverlayLimitError",
    "OverlayLostError",
    "OverlayPage",
    "PlacementKind",
    "PostgresSteeringStore",
    "PutRequest",
    "ScopeWriter",
    "SqliteSteeringStore",
    "State",
    "SteeringError",
    "SteeringEvent",
    "SteeringStore",
    "UnknownOverlayError",
    "Writer",
]
