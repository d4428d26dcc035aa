"""Drives tools through `create_agent`, and reads notices as a model would."""

import asyncio
import re
from dataclasses import dataclass

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, PIIMiddleware
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import StructuredTool

from langchain_tidegate import ToolOutputMiddleware
from langchain_tidegate.testing import ScriptedChatModel
from tidegate import Principal

LOG = "".join(f"step {i} ok\n" for i in range(4_000))
IMAGE = {"type": "image", "base64": "A" * 300_000, "mime_type": "image/png"}


def returning(value, name="fetch", **options):
    return StructuredTool.from_function(lambda: value, name=name, description="Fetch.", **options)


def calling(*calls):
    """A reply that makes each call, given as a name or a name and its arguments. Ids are c0, c1…"""
    pairs = [(call, {}) if isinstance(call, str) else call for call in calls]
    return AIMessage("", tool_calls=[{"name": n, "args": a, "id": f"c{i}"} for i, (n, a) in enumerate(pairs)])


def handle_in(message):
    found = re.search(r"read_tool_output.{1,16}?([0-9a-f]{24})", message.text)
    return found and found[1]


def size(message):
    return len(message.text.encode())


class _Redacting(AgentMiddleware):
    def wrap_tool_call(self, request, handler):
        return self.redacted(handler(request))

    async def awrap_tool_call(self, request, handler):
        return self.redacted(await handler(request))

    def redacted(self, message):
        return message.model_copy(update={"content": re.sub(r"\w+@example\.com", "[REDACTED_EMAIL]", message.text)})


def wraps_tools(middleware):
    return middleware.wrap_tool_call is not AgentMiddleware.wrap_tool_call


def redacting_emails():
    """Middleware that redacts a result as the tool returns it. Older `PIIMiddleware` waits for the model's turn."""
    if not wraps_tools(PIIMiddleware):
        return _Redacting()
    return PIIMiddleware("email", apply_to_tool_results=True)


@dataclass
class Runner:
    asynchronous: bool = False

    def invoke(self, runnable, *args, **kwargs):
        if self.asynchronous:
            return asyncio.run(runnable.ainvoke(*args, **kwargs))
        return runnable.invoke(*args, **kwargs)

    def step(self, tools, middleware, calls, *, account=None, thread=None, callbacks=(), **options):
        """The tool messages that the model is sent after it makes `calls`."""
        model = ScriptedChatModel(script=[calling(*calls), "done"])
        middleware = middleware if isinstance(middleware, list) else [middleware]
        self.invoke(
            create_agent(model, tools, middleware=middleware, **options),
            {"messages": ["go"]},
            {"configurable": {"thread_id": thread} if thread else {}, "callbacks": list(callbacks)},
            context=account and Principal(account_id=account),
        )
        return [message for message in model.requests[-1] if isinstance(message, ToolMessage)]

    def __call__(self, tool, middleware=None, args=None, **options):
        [message] = self.step([tool], middleware or ToolOutputMiddleware(), [(tool.name, args or {})], **options)
        return message

    def read(self, middleware, handle, args=None, **options):
        [message] = self.step([], middleware, [("read_tool_output", {"handle": handle, **(args or {})})], **options)
        return message.text

    def read_all(self, middleware, handle, **options):
        text, offset = "", 0
        while offset is not None:
            body, _, footer = self.read(middleware, handle, {"offset": offset}, **options).rpartition("\n")
            following = re.fullmatch(r"\[characters .*; (?:end|next offset=(\d+))\]", footer)[1]
            text, offset = text + body, following and int(following)
        return text
