"""What ToolOutputMiddleware and fit_json cost: per step, per megabyte, and in stalls of the event loop."""

import asyncio
import gc
import json
import time
import tracemalloc

from langchain.agents import create_agent
from langchain_core.tools import StructuredTool

from langchain_tidegate import ToolOutputMiddleware
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tests.benchmarks.idle import IdleToolHook
from tests.benchmarks.measure import race, show
from tidegate.projection import Policy
from tidegate.projection._fit import fit_value
from tidegate.projection._json import parse

MB = 1_000_000


def agent(middleware, value, steps):
    model = ScriptedChatModel(script=lambda sent: call_tool("fetch") if len(sent) < 2 * steps else "done", record=False)
    tool = StructuredTool.from_function(lambda: value, name="fetch", description="Fetch.")
    return create_agent(model, [tool], middleware=[middleware])


def records(size):
    return [
        {"id": i, "status": "open", "user": {"login": f"user{i}", "score": i / 8}, "content": "some words " * 12}
        for i in range(size // 230)
    ]


def log(size):
    return "".join(f"12:00:{i % 60:02} worker {i % 7} finished job {i} in {i % 900} ms\n" for i in range(size // 48))


SHAPES = {
    "records": records,
    "one-field records": lambda size: [{"id": i} for i in range(size // 15)],
    "a map": lambda size: {f"key-{i}": f"value {i}" for i in range(size // 30)},
    "numbers": lambda size: [i / 8 for i in range(size // 10)],
    "one string": lambda size: {"stdout": log(size)},
}


def small_results():
    question = {"messages": ["go"]}
    agents = {
        name: agent(each, log(2_000), 10)
        for name, each in [("no-op", IdleToolHook()), ("ours", ToolOutputMiddleware())]
    }
    for mode, run in [("sync", lambda a: a.invoke(question)), ("async", lambda a: asyncio.run(a.ainvoke(question)))]:
        times = race({name: lambda run=run, each=each: run(each) for name, each in agents.items()}, rounds=31)
        show(
            f"ten steps with small results, {mode}, against a no-op hook",
            times["ours"] / times["no-op"],
            "x",
            at_most=1.2,
        )


def scaling():
    for name, build in SHAPES.items():
        texts = {size: json.dumps(build(size)) for size in (MB, 10 * MB)}
        times = race({size: lambda t=text: fit_value(parse(t), 16_000) for size, text in texts.items()}, rounds=5)
        tracemalloc.start()
        result = fit_value(parse(texts[MB]), 16_000)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        growth = times[10 * MB] / times[MB] * 10 * len(texts[MB]) / len(texts[10 * MB])
        show(f"parse and fit {name}: CPU", times[10 * MB] * 1_000 * MB / len(texts[10 * MB]), "ms/MB")
        show(f"parse and fit {name}: time for ten times the input", growth, "x", at_most=13)
        show(f"parse and fit {name}: peak memory over the input", peak / len(texts[MB]), "x", at_most=15)
        show(f"parse and fit {name}: budget used", len(result.encode()) / 160, "%")


async def longest_stall(runnable):
    """In CPU seconds of this process, so that other work on the machine does not count."""
    task = asyncio.create_task(runnable.ainvoke({"messages": ["go"]}))
    longest = 0
    while not task.done():
        start = time.process_time()
        await asyncio.sleep(0.001)
        longest = max(longest, time.process_time() - start)
    await task
    return longest


def stalls():
    rows = records(30 * MB)
    text = json.dumps(rows)
    policy = {"fetch": Policy(include_fields=["id", "user.login", "content"])}
    for name, rules, value in [
        ("a log", None, log(30 * MB)),
        ("JSON text", None, text),
        ("one flat JSON map", None, json.dumps(SHAPES["a map"](30 * MB))),
        ("JSON text under an allowlist", policy, text),
        ("Python records under an allowlist", policy, rows),
    ]:
        gc.collect()
        start = time.process_time()
        stall = asyncio.run(longest_stall(agent(ToolOutputMiddleware(rules), value, 1)))
        show(f"30 MB, {name}: CPU", time.process_time() - start, "s")
        show(f"30 MB, {name}: longest stall of the event loop", stall * 1_000, "ms")


if __name__ == "__main__":
    small_results()
    scaling()
    stalls()
