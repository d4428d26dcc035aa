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

from langchain_tidegate import _compat, _messages
from langchain_tidegate._messages import Content
from tidegate.tool_output._engine import (
    NO_FOCUS,
    Focus,
    Limit,
    Limited,
    Limiter,
    Outcome,
    Owner,
    Part,
    RedactionError,
    hides_fields,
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
        if not isinstance(result, ToolMessage):
            return False
        content = _messages.result_content(result)
        return plainly_fits(content if isinstance(content, str) else map(_part, content), self.limit)

    def rewrite(self, result: Any, owner: Owner | None = None) -> tuple[Any, Limiter]:
        """The result within the limit, and the limiter, which holds the originals and the counts of what was cut."""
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
        if not isinstance(value, tuple) or len(value) != 2:
            return value
        # Projected, an MCP tool's lack of text would read as a list of no records.
        has_only_data = _compat.structured_copy(value[1]) is not None and isinstance(value[0], list) and not value[0]
        return value if has_only_data else (self._project(value[0]), value[1])

    def _project(self, value: Any) -> Any:
        """Text, content blocks, messages and commands are left for `rewrite`."""
        policy = self.limit.policy
        if policy is None or isinstance(value, str | ToolOutputMixin):
            return value
        if wrapper := _messages.custom_output(value):
            return _messages.wrapped_like(value, self._project(wrapper["output"]))
        items = value if isinstance(value, list | tuple) else ()
        if any(isinstance(item, ToolOutputMixin) for item in items):
            return value
        # Exclusions alone would let a block through as a record, so one block is enough to rule that out.
        enough = any if policy.exclude_fields and not policy.include_fields else all
        if items and enough(map(_messages.is_block, items)):
            return value
        return project_value(value, policy)

    def _rewrite_message(self, limiter: Limiter, message: ToolMessage) -> ToolMessage:
        original, data = _messages.result_content(message), _compat.structured_copy(message.artifact)
        try:
            content, structured, limited = self._limit(limiter, message, original, data)
        except RedactionError:
            content, structured, limited = original, None, limiter.withhold(list(parts_of(original)))
        if limited.content is not None:
            content = _content_of(limited.content, content)
        update: dict[str, Any] = {}
        if limited.content is not None or content != original:
            update["content"] = _messages.wrapped_like(message.content, content)
        if data is not None and structured is not data:
            update["artifact"] = {**message.artifact, _compat.STRUCTURED_KEY: structured}
        if not update:
            return message
        update["response_metadata"] = {**message.response_metadata, "tidegate": limited.sizes}
        return message.model_copy(update=update)

    def _limit(
        self, limiter: Limiter, message: ToolMessage, content: Content, structured: Any
    ) -> tuple[Content, Any, Limited]:
        """The content that the limiter was given, what the structured copy becomes, and the limiter's result."""
        outcome, redact = self._outcome(message), self.limit.redact
        if redact and not self.limit.projects_first(outcome):
            content, structured = _messages.redacted(content, redact, redact.value), redact.value(structured)
        was_cut = _compat.setting_that_cut(message) is not None
        # MCP's results are always blocks. Beside a plain text, the artifact is the tool's own and not for the model.
        data = structured if isinstance(content, list) else None
        limited = limiter.apply(list(parts_of(content)), outcome, data, partial_output=was_cut)
        if structured is not None and (limited.reply is not None or hides_fields(self.limit.policy)):
            structured = limited.structured()
        return content, structured, limited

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
    if cited := _messages.citable(block):
        return Part(block, cited[1], may_be_record=True, label=cited[0])
    text, media = _messages.result_text(block), _messages.is_media(block)
    return Part(block, text, media, may_be_record=_messages.has_own_id(block) or (text is None and not media))


def _content_of(limited: str | list[Part], original: Content) -> Content:
    if isinstance(limited, str):
        return limited
    if isinstance(original, str):
        return limited[0].text or ""
    return [_block_of(part, original) for part in limited]


def _block_of(part: Part, original: Content) -> Any:
    if part.text is None:
        return part.value
    if part.value is None and part.label:
        return _messages.new_source(part.label, part.text, original)
    return _messages.with_result_text(part.value, part.text)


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
