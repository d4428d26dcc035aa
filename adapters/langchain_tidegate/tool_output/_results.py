"""Finds a call's answer in whatever the tool returned: a message, a `Command`, or a list of them."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages
from pydantic import BaseModel

# Enough for a message in a list, in a state update, in a `Send`, in the `goto` of a `Command` in a list.
_MAX_DEPTH = 7


def map_answers(result: Any, call_id: str | None, change: Callable[[ToolMessage], ToolMessage], depth: int = 0) -> Any:
    """`result` with each answer to the call changed. Nothing is modified, and what does not change is not copied.

    Answers to other calls, as in the history that a handoff carries, were dealt with when they were given.
    """
    if isinstance(result, ToolMessage):
        return change(result) if depth == 0 or result.tool_call_id == str(call_id) else result
    if _is_plain_answer(result, call_id):
        message = convert_to_messages([result])[0]
        changed = map_answers(message, call_id, change)
        return result if changed is message else changed
    if depth >= _MAX_DEPTH:
        return result
    changes = {}
    for key, part in _parts(result):
        if (changed := map_answers(part, call_id, change, depth + 1)) is not part:
            changes[key] = changed
    return _replaced(result, changes) if changes else result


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
