"""Copies a tool so that a policy sees the value that it returns, and knows whether its arguments were accepted."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial, wraps
from typing import Any, get_type_hints

from langchain_core.tools import BaseTool, StructuredTool, Tool

from langchain_tidegate.tool_output._records import project_value
from langchain_tidegate.tool_output._rewrite import Call

Convert = Callable[[Any], Any]


def intercepted(tool: BaseTool, call: Call) -> BaseTool:
    """A copy of `tool` for this one call. It runs the original's code on the original, so a tool keeps its state."""

    def convert(value: Any) -> Any:
        call.returned = True
        if call.limit.policy is None:
            return value
        if tool.response_format != "content_and_artifact":
            return project_value(value, call.limit.policy)
        is_pair = isinstance(value, tuple) and len(value) == 2
        return (project_value(value[0], call.limit.policy), value[1]) if is_pair else value

    # A ValidationError from the tool's own body is reported in the same words as one about its arguments.
    def parse_input(*args: Any, **kwargs: Any) -> Any:
        call.bad_arguments = True
        parsed = tool._parse_input(*args, **kwargs)
        call.bad_arguments = False
        return parsed

    update: dict[str, Any] = {"_parse_input": parse_input}
    if isinstance(tool, StructuredTool | Tool) and type(tool) in (StructuredTool, Tool):
        update["func"] = tool.func and _converting(tool.func, convert)
        update["coroutine"] = tool.coroutine and _aconverting(tool.coroutine, convert)
    else:
        update["_run"] = _converting(tool._run, convert)
        if type(tool)._arun is not BaseTool._arun:
            update["_arun"] = _aconverting(tool._arun, convert)
    copy = tool.model_copy()
    vars(copy).update(update)
    return copy


def _converting(function: Callable[..., Any], convert: Convert) -> Callable[..., Any]:
    def run(*args: Any, **kwargs: Any) -> Any:
        return convert(function(*args, **kwargs))

    return _disguised(run, function)


def _aconverting(function: Callable[..., Awaitable[Any]], convert: Convert) -> Callable[..., Any]:
    async def arun(*args: Any, **kwargs: Any) -> Any:
        return await asyncio.to_thread(convert, await function(*args, **kwargs))

    return _disguised(arun, function)


def _disguised(wrapper: Callable[..., Any], function: Callable[..., Any]) -> Callable[..., Any]:
    """LangChain reads a function's signature and type hints to decide what to pass it."""
    wrapper.__annotations__ = {}
    if isinstance(function, partial):
        with suppress(NameError, TypeError):
            wrapper.__annotations__ = get_type_hints(function.func, include_extras=True)
    return wraps(function)(wrapper)
