"""What a writer takes and returns, the limits on it, and what an observer is told."""

import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError

from tidegate._errors import ConfigurationError
from tidegate._imports import keep_stored_path
from tidegate._model import Model, is_unset
from tidegate._principal import checked_key

MAX_OVERLAY_ID_BYTES = 128
"""The longest `overlay_id`."""
MAX_REASON_CODE_BYTES = 64
"""The longest `reason`."""
MAX_STEERING_TEXT_BYTES = 65_536
"""The longest text of one overlay, in bytes of UTF-8."""
MAX_ACTIVE_OVERLAYS = 64
"""How many active overlays one scope holds. A model call has four scopes, so it can get four times as many."""
MAX_ACTIVE_TEXT_BYTES = 262_144
"""How many bytes of active text one scope holds. A model call can get four times as many."""
MAX_HISTORY = 200

Role = Literal["system", "developer", "user", "assistant"]
ScopeKind = Literal["global", "account", "user", "thread"]
Operation = Literal["put", "deactivate", "pin", "inject", "fall_back", "skip", "refuse"]

_CODE = re.compile(r"[A-Za-z0-9_.-]+")


class PlacementKind(StrEnum):
    """Where an overlay goes in a request.

    In either place, replacing or deactivating an overlay changes the request from there onward, so the provider's
    prompt cache misses once. A change to a wider scope costs each of its conversations that miss. So does a change of
    user in a thread, if either user has overlays.
    """

    STABLE_PREFIX = "stable_prefix"
    """After the system prompt and before the history. Adding one in mid-conversation makes the cache miss once."""
    AFTER_INGRESS_TAIL = "after_ingress_tail"
    """After the last message of the first request that sees it: the user's turn, or the last result of a batch of
    tool calls. The overlay is pinned to that message, its anchor, across restarts and workers.

    A pin survives a failed call, and a put between retries is pinned to the turn that was already sent. An overlay
    never parts a tool call from its result. One that is pinned on an empty history stays in the prefix.
    """


class AnchorMissingPolicy(StrEnum):
    """What happens when a request lacks the message that an overlay is pinned to.

    An anchor goes missing when it is trimmed, summarised, edited under a new id, forked away or not resent. A message
    that is rewritten under the same id, as redaction does, is still the anchor, so give a user's edit a new id.

    An anchor is found by its message id or, failing that, by a digest of the whole history up to it. That serves
    clients that resend the history under new ids, without confusing one "yes" with another. The digest covers roles,
    text, attachments, and tool names and arguments. It leaves out the system prompt, ids, the model's reasoning, line
    breaks and white space around a message, so a client may resend the history in OpenAI's notation.
    """

    STABLE_PREFIX_FALLBACK = "stable_prefix_fallback"
    """The overlay goes in the prefix for that request."""
    FAIL_CLOSED = "fail_closed"
    """`AnchorMissingError` is raised before the model is called."""


def checked_overlay_id(value: object) -> str:
    """Return `value` if it can be an overlay's id, else raise `ConfigurationError`."""
    return _checked_code(value, "overlay_id", MAX_OVERLAY_ID_BYTES)


def checked_reason(value: str) -> str:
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


def _checked_expiry(value: object) -> datetime:
    """pydantic alone would take a number of seconds for a time in 1970, and the overlay would never show."""
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(value) if isinstance(value, str) else value
        if isinstance(moment, datetime) and moment.utcoffset() is not None:
            return moment.astimezone(UTC)
    raise ConfigurationError(
        "expires_at must be an aware datetime, with a time zone, such as datetime.now(UTC) + timedelta(hours=1). "
        "For no expiry, leave it out."
    )


_Expiry = Annotated[datetime, BeforeValidator(_checked_expiry)]
_Author = Annotated[str, AfterValidator(lambda author: checked_key(author, "author"))]


class Message(Model):
    """What an overlay tells the model. It is hidden, not secret: never put credentials in it."""

    model_config = ConfigDict(revalidate_instances="always")

    text: Annotated[str, AfterValidator(_checked_text)] = Field(repr=False)
    """Not blank, without NUL, and at most 65,536 bytes of UTF-8."""
    role: Role = "system"
    """The role of the overlay's own message under `delivery="native"`. The default delivery ignores it."""


class PutRequest(Model):
    """Adds an overlay to a scope, or replaces the one with the same id.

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
    reason: Annotated[str, AfterValidator(checked_reason)]
    """A code of 1 to 64 such characters. It appears in logs, errors and events, so it must not be secret."""
    placement: PlacementKind = PlacementKind.STABLE_PREFIX
    """Where the overlay goes. Only a thread's overlays can be anchored with `after_ingress_tail`."""
    anchor_missing_policy: AnchorMissingPolicy = AnchorMissingPolicy.STABLE_PREFIX_FALLBACK
    """For `after_ingress_tail`, what happens when the anchor is not in a request."""
    expires_at: _Expiry | None = Field(default=None, exclude_if=is_unset)
    """When the overlay becomes inactive, as an aware `datetime` or ISO 8601 text with an offset. None means never.

    Nothing has to run at that time. Each model call compares it with its worker's clock, so keep clocks in step. To
    move or remove the expiry, put the overlay again. A put whose time has already passed replaces the old revision and
    returns an inactive `State`, so a retry that comes late does not fail.
    """
    author: _Author | None = Field(default=None, exclude_if=is_unset, repr=False)
    """Who is making the change, in up to 512 bytes. It goes in the history unverified, and never in a log or event."""

    if TYPE_CHECKING:  # Type checkers would otherwise refuse the enums' string values.

        def __init__(
            self,
            *,
            overlay_id: str,
            message: Message,
            reason: str,
            placement: PlacementKind | str = ...,
            anchor_missing_policy: AnchorMissingPolicy | str = ...,
            expires_at: datetime | str | None = ...,
            author: str | None = ...,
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
    """An overlay's revision, position and status. It never holds the text."""

    overlay_id: str
    """The id that it was put under."""
    revision: int
    """Starts at 1 and rises by one with every change."""
    slot_ordinal: int
    """Its place among its scope's overlays, from 1. A slot is never reused."""
    active: bool
    """Whether the model sees it: it is neither deactivated nor expired."""


class ActiveOverlay(Model):
    """An overlay that the model sees, as trusted code reads it back. Its `repr` leaves out the text."""

    scope: ScopeKind
    """Whom it is for."""
    account_id: str | None
    """None for a global overlay."""
    user_id: str | None
    """None unless the scope is a user."""
    thread_id: str | None
    """None unless the scope is a thread."""
    overlay_id: str
    """The id that it was put under."""
    revision: int
    """As in `State`."""
    slot_ordinal: int
    """As in `State`."""
    text: str = Field(repr=False)
    """The instruction."""
    role: Role
    """As it was put."""
    placement: PlacementKind
    """As it was put."""
    anchor_missing_policy: AnchorMissingPolicy
    """As it was put."""
    reason: str
    """The reason code of the put."""
    author: str | None
    """Who put this revision, if the put named anyone."""
    put_at: datetime | None
    """When this revision was put, in UTC. None if that was before the store's migration to format 2."""
    expires_at: datetime | None
    """When it expires, in UTC, or None for never."""


class OverlayPage(list[ActiveOverlay]):
    """One page of an account's overlays, as a list of `ActiveOverlay`."""

    next_cursor: str | None = None
    """Pass it as `cursor=` for the next page. None on the last page."""


class OverlayChange(Model):
    """Who changed which overlay, when and why. It never holds the text, so what is withdrawn is gone."""

    operation: Literal["put", "deactivate"]
    """What was done. Expiry is not a change, and has no entry."""
    overlay_id: str
    """The overlay that changed."""
    revision: int
    """The revision that the change made."""
    at: datetime
    """When it was made, in UTC, by the writer's clock."""
    author: str | None
    """Who made it, if the call named anyone."""
    reason: str
    """The reason code. A deactivation that gave none has the put's."""
    expires_at: datetime | None
    """The expiry that a put set, in UTC."""


class SteeringEvent(Model):
    """What an `observer=` function is told. It never holds text, a digest, an author or an id.

    An observer may be called on any thread, and should return quickly. If it raises, the error is logged and the
    request goes on. The `tidegate.steering` logger gets the same facts.

    | Operation | Observer of | Log level | Meaning |
    |---|---|---|---|
    | `put`, `deactivate` | The store | Debug | A writer changed an overlay |
    | `pin` | The middleware | Debug | Overlays got their anchor |
    | `inject` | The middleware | Debug | Overlays went into a request |
    | `fall_back` | The middleware | Info | Their anchor was missing, and they went in the prefix |
    | `skip` | The middleware | Info | A subagent did not get anchored overlays |
    | `refuse` | The middleware | Warning | Their anchor was missing, and they failed closed |
    """

    operation: Operation
    """What happened, as in the table."""
    count: int
    """How many overlays with this scope, placement, policy and reason it happened to."""
    placement: PlacementKind
    """As declared in the put."""
    anchor_missing_policy: AnchorMissingPolicy
    """As declared in the put."""
    reason: str
    """The reason code of the put, or of the deactivation if it gave one."""
    scope: ScopeKind = Field(default="thread", exclude_if=lambda scope: scope == "thread")
    """The kind of scope that the overlays belong to."""


keep_stored_path("tidegate.steering._events", SteeringEvent)

Observer = Callable[[SteeringEvent], object]


def checked_observer(observer: Observer | None) -> Observer | None:
    if observer is not None and (not callable(observer) or inspect.iscoroutinefunction(observer)):
        raise ConfigurationError("observer= takes a plain function of one SteeringEvent, not an async one or a value.")
    return observer
