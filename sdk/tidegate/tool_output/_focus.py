"""What the reader of a result is looking for."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple


class Focus(NamedTuple):
    """The call that a result answers, and what led to it. It ranks the result's parts and is never shown."""

    turns: tuple[str, ...] = ()
    """The user's latest turns, the newest first."""
    reply: str = ""
    """The text of the reply that made the call."""
    tool: str = ""
    arguments: Mapping[str, Any] = MappingProxyType({})


NO_FOCUS = Focus()
