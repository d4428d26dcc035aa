"""The caller's identity, and the check on ids that are used as database keys."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator

from tidegate._errors import ConfigurationError
from tidegate._model import Level, Model

MAX_KEY_BYTES = 512


def checked_key(value: object, name: str = "the value") -> str:
    """Return `value` if every database can use it as a key, else raise `ConfigurationError` about `name`."""
    if not isinstance(value, str) or not value.strip():
        raise ConfigurationError(f"{name} must be a string that is not blank.")
    try:
        size = len(value.encode())
    except UnicodeEncodeError:
        size = None
    if size is None or "\0" in value:
        raise ConfigurationError(f"{name} must be valid Unicode without NUL.")
    if size > MAX_KEY_BYTES:
        raise ConfigurationError(f"{name} is {size} bytes long; the limit is {MAX_KEY_BYTES}.")
    return value


Key = Annotated[str, AfterValidator(lambda value: checked_key(value))]


class DataSensitivity(Level):
    """How sensitive a text is, from least to most. Levels compare with each other and with their strings.

    Example:
        >>> DataSensitivity.PUBLIC < "confidential"
        True
    """

    PUBLIC = "public"
    """Every clearance may read it."""
    INTERNAL = "internal"
    """The default clearance of a `Principal`."""
    CONFIDENTIAL = "confidential"
    """Needs a clearance of `confidential` or `restricted`."""
    RESTRICTED = "restricted"
    """Needs the highest clearance."""


class Principal(Model):
    """The caller of a run. Build it in server code from an authenticated request, never from what a client sends.

    Adapters read it from LangGraph's runtime context: the context itself, or its `principal` attribute or key. They
    never read it from tool arguments, state or metadata. Without one, knowledge and steering raise `PrincipalError`.
    With `context_schema=Principal`, LangGraph turns a plain dict into one, so never pass a client's JSON as `context`.

    An adapter's `principal=` overrides the context with a fixed `Principal`, for a single tenant, or with a function of
    the runtime. On LangGraph's server a client can send the context, so a principal in it is refused there. Use
    `principal=authenticated_principal` instead.

    Each id and tag is a string of up to 512 bytes of UTF-8 that is not blank and holds no NUL.

    Example:
        >>> caller = Principal(account_id="acme", user_id="u-17", permissions=["support"])
        >>> agent = create_agent(model, context_schema=Principal)
        >>> result = agent.invoke({"messages": [{"role": "user", "content": "Where is my order?"}]}, context=caller)
    """

    account_id: Key
    """The tenant. Everything that tidegate stores is keyed by it."""
    user_id: Key | None = None
    """The person or service within the account, for a user's overlays and your own authorizers."""
    permissions: frozenset[Key] = frozenset()
    """Tags that the caller holds. A chunk needs all of its `permissions` and one of its `any_permissions`."""
    clearance: DataSensitivity = DataSensitivity.INTERNAL
    """The most sensitive level that the caller may read."""
    locale: str = "en"
    """A BCP 47 language tag, passed on to knowledge providers."""

    if TYPE_CHECKING:  # Type checkers would otherwise refuse the plain values that pydantic converts.

        def __init__(
            self,
            *,
            account_id: str,
            user_id: str | None = ...,
            permissions: Iterable[str] = ...,
            clearance: DataSensitivity | str = ...,
            locale: str = ...,
        ) -> None: ...
