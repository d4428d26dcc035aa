"""What a writer takes and returns, the limits on it, and what an observer is told."""

import inspect
import re
from collections.abc import Callable
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field, ValidationError

from tidegate._errors import ConfigurationError
from tidegate._imports import keep_stored_path
from tidegate._model import Model

MAX_OVERLAY_ID_BYTES = 128
MAX_REASON_CODE_BYTES = 64
MAX_STEERING_TEXT_BYTES = 65_536
MAX_ACTIVE_OVERLAYS = 64
MAX_ACTIVE_TEXT_BYTES = 262_144

Role = Literal["system", "developer", "user", "assistant"]
Operation = Literal["put", "deactivate", "pin", "inject", "fall_back", "skip", "refuse"]

_CODE = re.compile(r"[A-Za-z0-9_.-]+")


class PlacementKind(StrEnum):
    """Where an overlay goes in a request."""

    STABLE_PREFIX = "stable_prefix"
    """After the system prompt and before the history. Changing it mid-conversation empties the prompt cache."""
    AFTER_INGRESS_TAIL = "after_ingress_tail"
    """After the last message of the first request that sees it, where it then stays."""


class AnchorMissingPolicy(StrEnum):
    """What happens when a request lacks the message that an overlay is pinned to."""

    STABLE_PREFIX_FALLBACK = "stable_prefix_fallback"
    """The overlay goes in the prefix for that request."""
    FAIL_CLOSED = "fail_closed"
    """`AnchorMissingError` is raised before the model is called."""


def checked_overlay_id(value: object) -> str:
    """Return `value` if it can be an overlay's id, else raise `ConfigurationError`."""
    return _checked_code(value, "overlay_id", MAX_OVERLAY_ID_BYTES)


def _checked_reason(value: str) -> str:
    return _checked_code(value, "reason", MAX_REASON_CODE_BYTES)


def _checked_code(value: object, name: str, limit: int) -> str:
    if not isinstance(value, str) or len(value) > limit or not _CODE.fullmatch(value):
        raise ConfigurationError(f"{name} must be 1 to {limit} characters from A-Z a-z 0-9 _ . -")
    return value


def _checked_text(text: str) -> str:
    if len(text) > MAX_STEERING_TEXT_BYTES or len(text.encode(errors="replace")) > MAX_STEERING_TEXT_BYTES:
        raise ConfigurationError(f"text is over the limit of {MAX_STEERING_TEXT_BYTES:,} bytes of UTF-8. Shorten it.")
    if not text.replace("\ufeff", "").replace("\u200b", "").strip():
        raise ConfigurationError("text is blank. To withdraw an overlay, deactivate it.")
    if re.search(r"[\0\ud800-\udfff]", text):
        raise ConfigurationError("text must be valid Unicode without NUL. Remove NULs and lone surrogates.")
    return text


class Message(Model):
    """What an overlay tells the model. It is hidden, not secret: never put credentials in it."""

    model_config = ConfigDict(revalidate_instances="always")

    text: Annotated[str, AfterValidator(_checked_text)] = Field(repr=False)
    """Not blank, without NUL, and at most 65,536 bytes of UTF-8."""
    role: Role = "system"
    """The role of the overlay's own message under `delivery="native"`. The default delivery ignores it."""


class PutRequest(Model):
    """Adds an overlay to a conversation, or replaces the one with the same id.

    Example:
        >>> request = PutRequest(overlay_id="tone", message=Message(text="Be brief."), reason="support.tone")
        >>> request.placement.value
        'stable_prefix'
    """

    model_config = ConfigDict(revalidate_instances="always")

    overlay_id: Annotated[str, AfterValidator(checked_overlay_id)]
    """Your name for the overlay: 1 to 128 characters from `A-Z a-z 0-9 _ . -`."""
    message: Message
    """The instruction."""
    reason: Annotated[str, AfterValidator(_checked_reason)]
    """A code of 1 to 64 such characters. It appears in logs, errors and events, so it must not be secret."""
    placement: PlacementKind = PlacementKind.STABLE_PREFIX
    """Where the overlay goes."""
    anchor_missing_policy: AnchorMissingPolicy = AnchorMissingPolicy.STABLE_PREFIX_FALLBACK
    """For `after_ingress_tail`, what happens when the anchor is not in a request."""

    if TYPE_CHECKING:  # Type checkers would otherwise refuse the enums' string values.

        def __init__(
            self,
            *,
            overlay_id: str,
            message: Message,
            reason: str,
            placement: PlacementKind | str = ...,
            anchor_missing_policy: AnchorMissingPolicy | str = ...,
        ) -> None: ...


def checked_request(request: object) -> PutRequest:
    """Validate again, because `model_copy(update=...)` and `model_construct()` skip the checks."""
    if not isinstance(request, PutRequest):
        raise ConfigurationError(f"put takes a PutRequest, not a {type(request).__name__}.")
    try:
        return PutRequest.model_validate(request)
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors()]
    raise ConfigurationError(f"The PutRequest is not valid. {'; '.join(problems)}")


class State(Model):
    """Where an overlay stands. It never holds the text."""

    overlay_id: str
    """The id that it was put under."""
    revision: int
    """Starts at 1 and rises by one with every change."""
    slot_ordinal: int
    """Its place among the conversation's overlays, from 1. A slot is never reused."""
    active: bool
    """Whether the model sees it."""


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


keep_stored_path("tidegate.steering._events", SteeringEvent)

Observer = Callable[[SteeringEvent], object]


def checked_observer(observer: Observer | None) -> Observer | None:
    if observer is not None and (not callable(observer) or inspect.iscoroutinefunction(observer)):
        raise ConfigurationError("observer= takes a plain function of one SteeringEvent, not an async one or a value.")
    return observer
