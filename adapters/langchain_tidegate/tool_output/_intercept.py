"""Copies a tool so that a policy sees the value that it returns, and knows whether its arguments were accepted."""

import asyncio
from functools import wraps
from typing import Any

from langchain_core.tools import BaseTool

from langchain_tidegate.tool_output._records import project_value
from langchain_tidegate.tool_output._rewrite import Call


def intercepted(tool: BaseTool, call: Call) -> BaseTool:
    """A copy of `tool` for this one call. It runs the original's code on the original, so a tool keeps its state."""

    def convert(value: Any) -> Any:
        call.stage = "returned"
        if call.limit.policy is None:
            return value
        if tool.response_format != "content_and_artifact":
            return project_value(value, call.limit.policy)
        is_pair = isinstance(value, tuple) and len(value) == 2
        return (project_value(value[0], call.limit.policy), value[1]) if is_pair else value

    # A ValidationError from the tool's own body is reported in the same words as one about its arguments, and nothing
    # public tells them apart. Should LangChain stop calling this method, both are withheld.
    def parse_input(*args: Any, **kwargs: Any) -> Any:
        call.stage = "validating"
        parsed = tool._parse_input(*args, **kwargs)
        call.stage = "running"
        return parsed

    # LangChain reads these two methods' signatures and type hints to decide what to pass them.
    @wraps(tool._run)
    def run(*args: Any, **kwargs: Any) -> Any:
        call.stage = "running"
        return convert(tool._run(*args, **kwargs))

    @wraps(tool._arun)
    async def arun(*args: Any, **kwargs: Any) -> Any:
        call.stage = "running"
        value = await tool._arun(*args, **kwargs)
        return await asyncio.to_thread(convert, value) if call.limit.policy else convert(value)

    copy = tool.model_copy()
    vars(copy).update(_parse_input=parse_input, _run=run)
    if type(tool)._arun is not BaseTool._arun:
        vars(copy).update(_arun=arun)
    return copy
