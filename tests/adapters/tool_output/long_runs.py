"""Runs of many steps through `create_agent`, and what their requests hold."""

import random
from itertools import pairwise

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import StructuredTool

from langchain_tidegate import ToolOutputMiddleware
from langchain_tidegate.testing import ScriptedChatModel
from tests.adapters.tool_output.helpers import Runner

BOUND = 12_000
FILLER = "".join(f"the {a} {b} went on as usual\n" for a in ("night", "day", "late") for b in ("shift", "crew", "work"))


def output(number, size=2_000):
    """Lines that each hold an id of their own."""
    rng = random.Random(number)
    lines = (f"batch {number} stored item_{rng.getrandbits(32):08x} in the depot\n" for _ in range(size // 40 + 1))
    return "".join(lines)[:size]


def fetching(*numbers, name="fetch"):
    return AIMessage("", tool_calls=[{"name": name, "args": {"number": n}, "id": f"{name}{n}"} for n in numbers])


def tool_of(outputs, name="fetch"):
    def fetch(number: int):
        return outputs[number]

    return StructuredTool.from_function(fetch, name=name, description="Fetch.")


def history_of(outputs, task="go"):
    """The messages after a step for each output."""
    steps = ((fetching(n), ToolMessage(text, tool_call_id=f"fetch{n}", name="fetch")) for n, text in enumerate(outputs))
    return [HumanMessage(task), *(message for step in steps for message in step)]


def drive(middleware, script, tools=(), messages=("go",), *, run=None, thread="t", config=(), context=None, **options):
    """The requests of a run, and its last state."""
    model = ScriptedChatModel(script=[*script, "done"])
    agent = create_agent(
        model, tools, middleware=middleware if isinstance(middleware, list) else [middleware], **options
    )
    config = {"configurable": {"thread_id": thread} if thread else {}, "recursion_limit": 1_000, **dict(config)}
    state = (run or Runner()).invoke(agent, {"messages": list(messages)}, config, context=context)
    return model.requests, state


def long_run(outputs, middleware=None, after=(), **options):
    """The requests of a run that fetches each output in turn, and then gives the replies `after`."""
    script = [*map(fetching, range(len(outputs))), *after]
    return drive(middleware or bounded(), script, [tool_of(outputs)], **options)[0]


def shown(messages, middleware=None, **options):
    """The tool messages of the one request that a history gives."""
    [request], _ = drive(middleware or bounded(), [], messages=messages, **options)
    return results(request)


def bounded(**options):
    return ToolOutputMiddleware(**{"max_history_bytes": BOUND} | options)


def results(request):
    return [message for message in request if message.type == "tool"]


def tool_bytes(request):
    return sum(len(message.text.encode()) for message in results(request))


def contents(request):
    return [message.content for message in request]


def batches(requests):
    """The places of the requests that do not extend the one before."""
    pairs = enumerate(pairwise(map(contents, requests)), 1)
    return [place for place, (before, after) in pairs if after[: len(before)] != before]
