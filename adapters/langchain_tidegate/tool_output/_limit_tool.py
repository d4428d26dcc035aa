"""A rule or a policy around one tool, for graphs that have no middleware."""

import asyncio
import json
from collections.abc import Callable
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.messages.tool import ToolOutputMixin
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, Tool
from langchain_core.utils.function_calling import convert_to_openai_function

from langchain_tidegate._messages import Content, custom_output
from langchain_tidegate._runtime import account_to_export, report_counts
from langchain_tidegate.tool_output._conversation import focus_of, messages_in
from langchain_tidegate.tool_output._results import LimitedCall, parts_of
from tidegate import ConfigurationError
from tidegate.projection import Policy
from tidegate.tool_output import Rule
from tidegate.tool_output._engine import DEFAULT_RULE, Focus, Limit, Part, Redactor


def limit_tool(
    tool: BaseTool,
    limit: Rule | Policy = DEFAULT_RULE,
    /,
    *,
    focus: str | None = None,
    redact: Callable[[str], str] | None = None,
) -> BaseTool:
    r"""Wrap a tool so that its results obey `limit`, for a `ToolNode` or a loop of your own.

    It works as `ToolOutputMiddleware` does, `with_rules` included, but keeps no originals to read back, and imports
    only langchain-core. An exception that the tool does not handle passes through unchanged, so an allowlist does not
    cover what a `ToolNode` makes of it.

    Args:
        tool: The tool to wrap, which is not modified.
        limit: A `Rule` or a `Policy`. The default is a `salient` cut to 16,000 bytes, which is also the budget of a
            policy that has none.
        focus: What a cut should look for. The call's arguments count too, and so does the conversation if the tool
            takes a `ToolRuntime` or an `InjectedState`.
        redact: A function from text to text, applied to every result as the middleware's is.

    Example:
        >>> from langchain_core.tools import Tool
        >>> from langchain_tidegate import Rule
        >>> echo = limit_tool(Tool("echo", lambda text: text, "Repeat a text."), Rule(max_bytes=500))
        >>> len(echo.invoke("a line\n" * 1000)) <= 500
        True
    """
    if not isinstance(tool, BaseTool):
        raise ConfigurationError(f"limit_tool takes a BaseTool, not a {type(tool).__name__}. Decorate it with @tool.")
    if not isinstance(limit, Rule | Policy):
        raise ConfigurationError(f"limit_tool takes a Rule or a Policy, not a {type(limit).__name__}.")
    if not isinstance(focus, str | None):
        raise ConfigurationError(f"focus= takes a text that says what to look for, not a {type(focus).__name__}.")
    schema = tool.args_schema
    if isinstance(tool, Tool) and schema is None:
        # LangChain makes up a schema for such a tool, and knows it by its class.
        schema = convert_to_openai_function(tool)["parameters"]
    redactor = None if redact is None else Redactor(redact)
    return _LimitedTool(**_settings(tool), args_schema=schema, tool=tool, limit=limit, focus=focus, redact=redactor)


class _LimitedTool(BaseTool):
    tool: BaseTool
    limit: Rule | Policy
    focus: str | None = None
    redact: Redactor | None = None

    @property
    def func(self) -> Any:
        """LangGraph looks here for the arguments that it must inject."""
        return getattr(self.tool, "func", None) or getattr(self.tool, "coroutine", None)

    @property
    def args(self) -> dict[str, Any]:
        return self.tool.args

    def get_input_schema(self, config: RunnableConfig | None = None) -> Any:
        return self.tool.get_input_schema(config)

    def run(self, tool_input: str | dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        tool, call = self._prepare(tool_input, kwargs.get("tool_call_id"))
        return _limited(tool.run(tool_input, *args, **kwargs), call, self.name, kwargs.get("callbacks"))

    async def arun(self, tool_input: str | dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        tool, call = self._prepare(tool_input, kwargs.get("tool_call_id"))
        result = await tool.arun(tool_input, *args, **kwargs)
        if call.plainly_fits(result):
            return result
        return await asyncio.to_thread(_limited, result, call, self.name, kwargs.get("callbacks"))

    def _run(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("Call invoke or run, which apply the limit.")

    def _prepare(self, tool_input: object, call_id: str | None) -> tuple[BaseTool, LimitedCall]:
        limit = Limit.of(self.limit).in_context(self.name)._replace(redact=self.redact)
        call = LimitedCall(call_id, limit, partial(self._focus_of, tool_input, call_id))
        tool = call.intercept(self.tool)
        # Settings changed on this wrapper, such as its tags or its error handling, must reach the tool that runs.
        vars(tool).update(_settings(self))
        return tool, call

    def _focus_of(self, tool_input: object, call_id: str | None) -> Focus:
        schema = convert_to_openai_function(self.tool).get("parameters", {})
        names = list(schema.get("properties", ()))
        given = tool_input if isinstance(tool_input, dict) else dict.fromkeys(names[:1], tool_input)
        # What the model's schema lacks was injected: a secret, perhaps, or the state.
        histories = (messages_in(getattr(value, "state", value)) for name, value in given.items() if name not in names)
        history = next((each for each in histories if each and isinstance(each[-1], BaseMessage)), [])
        focus = focus_of(history, call_id, self.name, {name: given[name] for name in names if name in given})
        return focus._replace(turns=(self.focus, *focus.turns)) if self.focus else focus


def _settings(tool: BaseTool) -> dict[str, Any]:
    return {name: getattr(tool, name) for name in BaseTool.model_fields if name != "args_schema"}


def _limited(result: Any, call: LimitedCall, name: str, callbacks: object) -> Any:
    items = result if isinstance(result, list) and result else [result]
    if all(isinstance(item, ToolOutputMixin) for item in items):
        limited, limiter = call.rewrite(result)
    else:
        # Called with bare arguments, a tool gives its value and no message. One that fits is handed on as it is.
        failed = call.stage in ("validating", "running")
        message = ToolMessage(_as_content(result), tool_call_id="", status="error" if failed else "success")
        rewritten, limiter = call.rewrite(message)
        limited = result if rewritten is message else rewritten.content
    if event := limiter.event(name):
        report_counts(event._replace(account=account_to_export()), callbacks)
    return limited


def _is_record(part: Part) -> bool:
    return part.may_be_record and part.label is None


def _as_content(value: Any) -> Content:
    if isinstance(value, str):
        return value
    if isinstance(value, list) and (custom_output(value) or not any(map(_is_record, parts_of(value)))):
        return value
    try:
        return json.dumps(value, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError):
        return str(value)
