"""Whether a conversation has read retrieved text, and what that means for a tool call with effects."""

from collections.abc import Callable, Collection
from difflib import get_close_matches
from enum import IntEnum
from typing import Any

from tidegate._errors import ConfigurationError
from tidegate._principal import Principal
from tidegate._steps import Call, Steps
from tidegate.knowledge._failures import describe, logger


class Mark(IntEnum):
    """What is known of a conversation. It only ever rises. Checkpoints hold these numbers."""

    UNKNOWN = 0
    CLEAN = 1
    ASKED = 2
    """The model has called a source. By its next call it has had a result, whoever gave it."""
    MARKED = 3


def mark_of(recorded: int, *, has_evidence: bool, has_past: bool) -> Mark:
    """A past that nobody watched may have held evidence, so it counts as evidence."""
    marked = recorded >= Mark.MARKED or has_evidence or (has_past and recorded == Mark.UNKNOWN)
    return Mark.MARKED if marked else Mark.CLEAN


def is_authorized(authorize: Callable[..., Any], tool_call: object, principal: Principal) -> Steps[bool]:
    """Only True allows the call. A failure refuses it."""
    try:
        verdict = yield Call.function("authorize", authorize, tool_call, principal)
    except Exception as error:
        logger.warning("authorize failed, which counts as a refusal: %s", describe(error))
        return False
    if verdict is not None and not isinstance(verdict, bool):
        logger.warning("authorize returned a %s, which counts as a refusal. Return a bool.", type(verdict).__name__)
    return verdict is True


def is_approval(answer: object) -> bool:
    """Whether a person's answer is a yes: True, or the approval that LangChain's review interfaces send."""
    match answer:
        case True | {"decisions": [{"type": "approve"}]}:
            return True
        case _:
            return False


def unknown_names(named: Collection[str], tools: Collection[str]) -> list[str]:
    """The names that match no tool. One that looks like a typo is an error, as it would leave a tool unguarded."""
    unknown = sorted(set(named) - set(tools))
    for name in unknown:
        # Typos seldom touch the first letter, while get_balance and set_balance are two tools.
        alike = sorted(tool for tool in tools if tool not in named and tool[:1].casefold() == name[:1].casefold())
        if close := get_close_matches(name, alike, n=1, cutoff=0.88):
            raise ConfigurationError(f"The evidence guard names {name!r}, but the agent's tool is {close[0]!r}.")
    return unknown
