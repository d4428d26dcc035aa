"""Finds a call's answer in whatever the tool returned: a message, a `Command`, or a list of them."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages
from pydantic import BaseModel

Change = Callable[[ToolMessage], ToolMessage]

# Enough for a message in a list, in a state update, in a `Send`, in the `goto` of a `Command`.
_MAX_DEPTH = 6


def map_answers(result: Any, call_id: str | None, change: Change) -> Any:
    """`result` with each answer to the call changed. Nothing is modified, and what does not change is not copied.

    Inside a `Command`, answers to other calls are history, as a handoff carries it, and were dealt with when given.
    """
    if isinstance(result, list):
        return [map_answers(item, call_id, change) for item in result]
    return change(result) if isinstance(result, ToolMessage) else _map_inside(result, call_id, change, 0)


def _map_inside(value: Any, call_id: str | None, change: Change, depth: int) -> Any:
    if isinstance(value, ToolMessage):
        return change(value) if value.tool_call_id == str(call_id) else value
    if _is_plain_answer(value, call_id):
        message = convert_to_messages([value])[0]
        changed = _map_inside(message, call_id, change, _MAX_DEPTH)
        return value if changed is message else changed
    changes = {}
    for key, part in _parts(value) if depth < _MAX_DEPTH else ():
        if (changed := _map_inside(part, call_id, change, depth + 1)) is not part:
            changes[key] = changed
    return _replaced(value, changes) if changes else value


def _is_plain_answer(value: Any, call_id: str | None) -> bool:
    if not isinstance(value, dict) or "content" not in value:
        return False
    return "tool" in (value.get("role"), value.get("type")) and value.get("tool_call_id") == call_id


def _parts(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, dict):
        return list(value.items())
    if type(value) in (list, tuple):
        return list(enumerate(value))
    if isinstance(value, BaseModel) and not isinstance(value, BaseMessage):
        return list(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [(field.name, getattr(value, field.name, None)) for field in dataclasses.fields(value)]
    # Known by name, since `limit_tool` must work without LangGraph.
    return [("arg", value.arg)] if type(value).__name__ == "Send" and hasattr(value, "arg") else []


def _replaced(value: Any, changes: dict[Any, Any]) -> Any:
    if isinstance(value, dict):
        return {**value, **changes}
    if isinstance(value, list | tuple):
        return type(value)(changes.get(index, item) for index, item in enumerate(value))
    clone = copy.copy(value)
    for name, part in changes.items():
        object.__setattr__(clone, name, part)
    return clone
