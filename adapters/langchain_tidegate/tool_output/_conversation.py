"""What the conversation says about a tool call: what it was made for, and how many were made with it."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from langchain_tidegate._compat import is_from_middleware, is_summary
from langchain_tidegate._messages import speaker_of, text_in
from tidegate.tool_output._engine import Focus

_MOST_TURNS = 3


def focus_of(state: Any, call_id: str | None, tool: str, arguments: Mapping[str, Any]) -> Focus:
    """The focus of a call. Overlays are never in a graph's state, so they cannot reach it."""
    reply, earlier = _split_at_call(state, call_id)
    turns = (_said(message) for message in reversed(earlier) if _is_users_own(message))
    return Focus(tuple(islice(filter(None, turns), _MOST_TURNS)), _said(reply) if reply else "", tool, arguments)


def calls_in_step(state: Any, call_id: str | None) -> int:
    reply, _ = _split_at_call(state, call_id)
    return len(reply.tool_calls) if reply else 1


def messages_in(state: Any) -> list[Any]:
    """The messages of a graph's state, which is a mapping, an object or the list itself."""
    messages = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", state)
    return list(messages) if isinstance(messages, list | tuple) else []


def _split_at_call(state: Any, call_id: str | None) -> tuple[AIMessage | None, list[Any]]:
    """The reply that made a call, and the messages before it. Without such a reply, all of them."""
    messages = messages_in(state)
    for index in reversed(range(len(messages))):
        message = messages[index]
        if isinstance(message, AIMessage) and any(call["id"] == call_id for call in message.tool_calls):
            return message, messages[:index]
    return None, messages


def _is_users_own(message: object) -> bool:
    if not isinstance(message, BaseMessage) or speaker_of(message) != "user":
        return False
    return not is_from_middleware(message) and not is_summary(message)


def _said(message: BaseMessage) -> str:
    return text_in(message.content, "\n").strip()
