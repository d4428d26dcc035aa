"""What an adapter asks of a store for each model call."""

from collections.abc import Sequence
from functools import partial

from tidegate._errors import ConfigurationError
from tidegate.steering._errors import AnchorMissingError
from tidegate.steering._events import Observer, announce
from tidegate.steering._models import PlacementKind
from tidegate.steering._overlays import Overlay, pin
from tidegate.steering._placement import History, Layout, anchor_at_end, place
from tidegate.steering._storage import Scope, Storage
from tidegate.steering._store import SteeringStore


def storage_of(store: SteeringStore) -> Storage:
    if not isinstance(store, SteeringStore):
        raise ConfigurationError(
            "Steering needs a MemorySteeringStore, SqliteSteeringStore or PostgresSteeringStore, "
            f"not a {type(store).__name__}."
        )
    return store._storage


def lay_out(
    storage: Storage,
    scope: Scope,
    overlays: Sequence[Overlay],
    history: History,
    *,
    anchored: bool,
    observer: Observer | None,
) -> Layout:
    """Pin the new ones among a conversation's active overlays, and place them all. Only a pin uses `storage`.

    With `anchored` false the history is not the conversation's own, so only prefix overlays apply.
    """
    if not anchored:
        announce("skip", [each for each in overlays if each.placement is not PlacementKind.STABLE_PREFIX], observer)
        overlays = [each for each in overlays if each.placement is PlacementKind.STABLE_PREFIX]
    layout = place(overlays, history)
    # A refused request is never sent, so nothing is pinned to it.
    if not layout.refused and any(overlay.awaits_pin for overlay in overlays):
        everything, pinned = storage.update(scope, partial(pin, anchor=anchor_at_end(history)))
        announce("pin", pinned, observer)
        overlays = [overlay for overlay in everything if overlay.active]
        layout = place(overlays, history)
    if layout.refused:
        announce("refuse", layout.refused, observer)
        reasons = ", ".join(sorted({overlay.reason for overlay in layout.refused}))
        raise AnchorMissingError(
            f"This request lacks the anchor of {len(layout.refused)} fail_closed overlay(s) (reason: {reasons}): the "
            "history was trimmed, summarised, edited, forked or not resent. Deactivate the overlay and put it again "
            "to anchor it afresh."
        )
    announce("fall_back", layout.fallen_back, observer)
    announce("inject", overlays, observer)
    return layout
