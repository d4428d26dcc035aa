"""Applies a limit to what a LangChain tool returns. The middleware and `limit_tool` both work through this module."""

import asyncio
import copy
import dataclasses
import inspect
from collections.abc import Awaitable, Callable, Iterable
from functools import partial, wraps
from typing import Any, Literal

from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages
from langchain_core.messages.tool import ToolOutputMixin
from langchain_core.tools import BaseTool, StructuredTool, Tool
from pydantic import BaseModel

from langchain_tidegate import _compat
from langchain_tidegate._messages import Content, has_own_id, is_media, result_text, with_text
from tidegate.tool_output._engine import (
    NO_FOCUS,
    Focus,
    Limit,
    Limiter,
    Outcome,
    Owner,
    Part,
    plainly_fits,
    project_value,
)

_Change = Callable[[ToolMessage], ToolMessage]

# Enough for a message in a list, in a state update, in a `Send`, in the `goto` of a `Command`.
_MAX_DEPTH = 6


@dataclasses.dataclass(slots=True)
class LimitedCall:
    """One call of a tool, and the limit on its result."""

    id: str | None
    limit: Limit
    focus: Callable[[], Focus] = lambda: NO_FOCUS
    unknown_tool: bool = False
    stage: Literal["validating", "running", "returned"] | None = None
    """How far the tool got, if it was the copy from `intercept`."""

    def plainly_fits(self, result: Any) -> bool:
        """Whether `result` needs no work, where that can be told quickly enough for an event loop."""
        return isinstance(result, ToolMessage) and plainly_fits(parts_of(result.content), self.limit)

    def rewrite(self, result: Any, owner: Owner | None = None) -> tuple[Any, Limiter]:
        """The result within the limit, and the account of what was cut."""
        limiter = Limiter(self.limit, owner, self.focus)
        return _map_answers(result, self.id, partial(self._rewrite_message, limiter)), limiter

    def intercept(self, tool: BaseTool) -> BaseTool:
        """A copy of `tool` for this call, which notes each stage and shows a policy the value that it returns."""
        clone = tool.model_copy()
        _compat.watch_validation(clone, tool, partial(setattr, self, "stage"))
        wrap, awrap = partial(self._wrap, tool), partial(self._awrap, tool)
        if isinstance(clone, StructuredTool | Tool) and _is_function_tool(clone):
            # LangChain reads these functions' signatures and type hints to decide what to pass them.
            clone.func = clone.func and wraps(clone.func)(wrap(clone.func))
            clone.coroutine = clone.coroutine and wraps(clone.coroutine)(awrap(clone.coroutine))
        else:
            _compat.wrap_methods(clone, tool, wrap, awrap)
        return clone

    def _wrap(self, tool: BaseTool, function: Callable[..., Any]) -> Callable[..., Any]:
        def run(*args: Any, **kwargs: Any) -> Any:
            self.stage = "running"
            return self._returned(tool, function(*args, **kwargs))

        return run

    def _awrap(self, tool: BaseTool, function: Callable[..., Awaitable[Any]]) -> Callable[..., Any]:
        async def arun(*args: Any, **kwargs: Any) -> Any:
            self.stage = "running"
            convert = partial(self._returned, tool, await function(*args, **kwargs))
            return await asyncio.to_thread(convert) if self.limit.policy else convert()

        return arun

    def _returned(self, tool: BaseTool, value: Any) -> Any:
        self.stage = "returned"
        if tool.response_format != "content_and_artifact":
            return self._project(value)
        return (self._project(value[0]), value[1]) if isinstance(value, tuple) and len(value) == 2 else value

    def _project(self, value: Any) -> Any:
        """Text, content blocks, messages and commands are left for `rewrite`."""
        if self.limit.policy is None or isinstance(value, str | ToolOutputMixin):
            return value
        items = value if isinstance(value, list | tuple) else ()
        if any(isinstance(item, ToolOutputMixin) for item in items):
            return value
        if items and all(result_text(item) is not None or is_media(item) for item in items):
            return value
        return project_value(value, self.limit.policy)

    def _rewrite_message(self, limiter: Limiter, message: ToolMessage) -> ToolMessage:
        limited = limiter.apply(list(parts_of(message.content)), self._outcome(message))
        update: dict[str, Any] = {}
        if limited.content is not None:
            update["content"] = _content_of(limited.content, message.content)
        # An MCP tool puts a full copy of its result in the artifact.
        has_copy = isinstance(message.artifact, dict) and "structured_content" in message.artifact
        if has_copy and self.limit.policy and (limited.reply is not None or self.limit.policy.include_fields):
            update["artifact"] = {**message.artifact, "structured_content": limited.structured()}
        if not update:
            return message
        update["response_metadata"] = {**message.response_metadata, "tidegate": limited.sizes}
        return message.model_copy(update=update)

    def _outcome(self, message: ToolMessage) -> Outcome:
        if message.status != "error":
            return "result"
        refused = self.stage == "validating" or (self.unknown_tool and _compat.is_unknown_tool_error(message))
        return "bad call" if refused else "error"


def _is_function_tool(tool: StructuredTool | Tool) -> bool:
    """A subclass may do more than call its function, and a wrapper would hide the type hints of a `partial`."""
    functions = filter(None, (tool.func, tool.coroutine))
    return type(tool) in (StructuredTool, Tool) and all(map(inspect.isroutine, functions))


# Between a message's content and the engine's parts


def parts_of(content: Content) -> Iterable[Part]:
    return [Part(content, content)] if isinstance(content, str) else map(_part, content)


def _part(block: object) -> Part:
    text, media = result_text(block), is_media(block)
    return Part(block, text, media, may_be_record=has_own_id(block) or (text is None and not media))


def _content_of(limited: str | list[Part], original: Content) -> Content:
    if isinstance(limited, str):
        return limited
    if isinstance(original, str):
        return limited[0].text or ""
    return [part.value if part.text is None else with_text(part.value, part.text) for part in limited]


# Finding a call's answer in what the tool returned: a message, a `Command`, or a list of them


def _map_answers(result: Any, call_id: str | None, change: _Change) -> Any:
    """`result` with each answer to the call changed. Nothing is modified, and what does not change is not copied.

    Inside a `Command`, answers to other calls are history, as a handoff carries it, and were dealt with when given.
    """
    if isinstance(result, list):
        return [_map_answers(item, call_id, change) for item in result]
    return change(result) if isinstance(result, ToolMessage) else _map_inside(result, call_id, change, 0)


def _map_inside(value: Any, call_id: str | None, change: _Change, depth: int) -> Any:
    if isinstance(value, ToolMessage):
        return change(value) if value.tool_call_id == str(call_id) else value
    if _is_plain_answer(value, call_id):
        message = convert_to_messages([value])[0]
        changed = _map_inside(message, call_id, change, _MAX_DEPTH)
        return value if changed is message else changed
    changes = {}
    for key, part in _members(value) if depth < _MAX_DEPTH else ():
        if (changed := _map_inside(part, call_id, change, depth + 1)) is not part:
            changes[key] = changed
    return _replaced(value, changes) if changes else value


def _is_plain_answer(value: Any, call_id: str | None) -> bool:
    if not isinstance(value, dict) or "content" not in value:
        return False
    return "tool" in (value.get("role"), value.get("type")) and value.get("tool_call_id") == call_id


def _members(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, dict):
        return list(value.items())
    if type(value) in (list, tuple):
        return list(enumerate(value))
    if isinstance(value, BaseModel) and not isinstance(value, BaseMessage):
        return list(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [(field.name, getattr(value, field.name, None)) for field in dataclasses.fields(value)]
    return [("arg", value.arg)] if _compat.is_send(value) else []


def _replaced(value: Any, changes: dict[Any, Any]) -> Any:
    if isinstance(value, dict):
        return {**value, **changes}
    if isinstance(value, list | tuple):
        return type(value)(changes.get(index, item) for index, item in enumerate(value))
    clone = copy.copy(value)
    for name, part in changes.items():
        object.__setattr__(clone, name, part)
    return clone
