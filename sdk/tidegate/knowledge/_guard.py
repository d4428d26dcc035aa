"""The evidence guard's decisions: whether a conversation has read retrieved text, and whether a tool call may run."""

from collections.abc import Callable, Collection
from difflib import get_close_matches
from enum import IntEnum
from typing import Any

from tidegate._errors import ConfigurationError
from tidegate._principal import Principal
from tidegate._steps import Call, Steps
from tidegate._telemetry import warn
from tidegate.knowledge._errors import describe


class Mark(IntEnum):
    """Whether a conversation has read retrieved text. It never falls. Checkpoints hold these numbers."""

    UNKNOWN = 0
    CLEAN = 1
    ASKED = 2
    """The model has called a source. By its next call it has had a result, whoever gave it."""
    MARKED = 3


def mark_of(recorded: int, *, has_evidence: bool, has_history: bool) -> Mark:
    """If the history predates the guard, assume that it contains retrieved text."""
    marked = recorded >= Mark.MARKED or has_evidence or (has_history and recorded == Mark.UNKNOWN)
    return Mark.MARKED if marked else Mark.CLEAN


def is_authorized(authorize: Callable[..., Any], tool_call: object, principal: Principal) -> Steps[bool]:
    """Only True allows the call. A failure refuses it."""
    try:
        verdict = yield Call.function("authorize", authorize, tool_call, principal)
    except Exception as error:
        warn("knowledge", "authorize failed, which counts as a refusal: %s", describe(error))
        return False
    if verdict is not None and not isinstance(verdict, bool):
        warn("knowledge", "authorize returned a %s, which counts as a refusal. Return a bool.", type(verdict).__name__)
    return verdict is True


def unknown_names(named: Collection[str], tools: Collection[str]) -> list[str]:
    """The names that match no tool. One that looks like a typo is an error, as it would leave a tool unguarded."""
    unknown = sorted(set(named) - set(tools))
    for name in unknown:
        # Typos seldom touch the first letter, while get_balance and set_balance are two tools.
        alike = sorted(tool for tool in tools if tool not in named and tool[:1].casefold() == name[:1].casefold())
        if close := get_close_matches(name, alike, n=1, cutoff=0.88):
            raise ConfigurationError(f"The evidence guard names {name!r}, but the agent's tool is {close[0]!r}.")
    return unknown
