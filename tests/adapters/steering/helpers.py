"""Agents, conversations and assertions that the steering adapter's tests share."""

from itertools import pairwise

from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from langchain_tidegate import SteeringMiddleware
from langchain_tidegate.testing import ScriptedChatModel
from tidegate import Principal

CALLER = Principal(account_id="acme")
CONFIG = {"configurable": {"thread_id": "t1"}}
CANARY = "canary-7f3a"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


@tool
def look_up(order: int) -> str:
    """Find an order."""
    return f"Order {order} has shipped."


def calls(*orders):
    """A reply that looks up several orders at once."""
    return AIMessage("", tool_calls=[{"name": "look_up", "args": {"order": n}, "id": f"call{n}"} for n in orders])


def block(text):
    return f"<operator_instruction>\n{text}\n</operator_instruction>"


def scripted(*script):
    return ScriptedChatModel(script=script or (lambda _: "ok"))


def steered_agent(model, store, *, before=(), after=(), tools=(look_up,), steering=None, **options):
    middleware = [*before, SteeringMiddleware(store, **steering or {}), *after]
    return create_agent(model, tools, middleware=middleware, context_schema=Principal, **options)


def say(agent, *messages):
    return agent.invoke({"messages": list(messages)}, CONFIG, context=CALLER)


async def asay(agent, *messages):
    return await agent.ainvoke({"messages": list(messages)}, CONFIG, context=CALLER)


def seen(messages):
    """What a provider would see of each message, apart from tool calls."""
    return [(message.type, message.content) for message in messages]


def holders(messages, text):
    """The index of the message that holds each occurrence of `text`."""
    return [index for index, message in enumerate(messages) for _ in range(message.text.count(text))]


def assert_append_only(requests):
    assert len(requests) > 1
    for earlier, later in pairwise(requests):
        assert later[: len(earlier)] == earlier, f"{later} does not extend {earlier}"
