"""Content-free diagnostics, sent to the `tidegate.steering` logger and to an observer."""

import inspect
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal

from tidegate._errors import ConfigurationError
from tidegate._model import Model
from tidegate.steering._models import AnchorMissingPolicy, PlacementKind
from tidegate.steering._overlays import Overlay

Operation = Literal["put", "deactivate", "pin", "inject", "fall_back", "skip", "refuse"]

_logger = logging.getLogger("tidegate.steering")
_LEVELS = {"refuse": logging.WARNING, "fall_back": logging.INFO, "skip": logging.INFO}


class SteeringEvent(Model):
    """Something that happened to overlays. It never holds text, a digest or an overlay id."""

    operation: Operation
    """`put` and `deactivate` come from a store, when they change something. The rest come from a model call."""
    count: int
    """How many overlays with this placement, policy and reason it happened to."""
    placement: PlacementKind
    """As declared in the put."""
    anchor_missing_policy: AnchorMissingPolicy
    """As declared in the put."""
    reason: str
    """The put's reason code."""


Observer = Callable[[SteeringEvent], object]


def checked_observer(observer: Observer | None) -> Observer | None:
    if observer is not None and (not callable(observer) or inspect.iscoroutinefunction(observer)):
        raise ConfigurationError("observer= takes a plain function of one SteeringEvent, not an async one or a value.")
    return observer


def announce(operation: Operation, overlays: Sequence[Overlay], observer: Observer | None) -> None:
    """Report what happened to `overlays`. An observer's failure is logged by type and goes no further."""
    level = _LEVELS.get(operation, logging.DEBUG)
    if not overlays or (observer is None and not _logger.isEnabledFor(level)):
        return
    groups = Counter((overlay.placement, overlay.policy, overlay.reason) for overlay in overlays)
    for (placement, policy, reason), count in groups.items():
        _logger.log(level, "%s: count=%d placement=%s policy=%s reason=%s", operation, count, placement, policy, reason)
        if observer is None:
            continue
        event = SteeringEvent(
            operation=operation, count=count, placement=placement, anchor_missing_policy=policy, reason=reason
        )
        try:
            observer(event)
        except Exception as error:
            _logger.warning("The steering observer raised %s, which was ignored.", type(error).__name__)
