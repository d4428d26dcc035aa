"""What a bound on the history saves and keeps on recorded runs, and what a step costs, beside context editing.

A value counts as in view only beside words that it stood with. One batch more or one value fewer can move OpenHands'
cost by 0.015, and its share in view by 0.4 points.
"""

import asyncio
import itertools
import tracemalloc
from functools import partial

from langchain.agents.middleware import ClearToolUsesEdit, ContextEditingMiddleware, ModelRequest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langchain_tidegate import ToolOutputMiddleware
from langchain_tidegate.testing import ScriptedChatModel
from tests.benchmarks import run_corpus
from tests.benchmarks.measure import race, show
from tidegate.tool_output import Rule, process

BOUND = 64_000
TARGETS = {"openhands": (0.36, 0.30, 93), "miniswe": (1.00, 0.82, 99)}


def context_editing():
    return ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=BOUND // 4)])


def bounded():
    return ToolOutputMiddleware(max_history_bytes=BOUND)


def recorded_runs():
    for name, targets in TARGETS.items():
        runs = run_corpus.load_runs(name)
        plain = run_corpus.score(runs, list)
        for setup, make in [
            ("context editing", context_editing),
            ("first cut", ToolOutputMiddleware),
            ("bound", bounded),
        ]:
            score = run_corpus.score(runs, lambda make=make: [make()])
            cost, peak, in_view = targets if make is bounded else (None, None, None)
            show(f"{name}, {setup}: cost", score.billed / plain.billed, "x", at_most=cost)
            show(f"{name}, {setup}: peak", score.peaks / plain.peaks, "x", at_most=peak)
            show(f"{name}, {setup}: values in view", score.in_view, "%", at_least=in_view)
        show(f"{name}, bound: intact", score.intact, "%", at_least=50)
        show(f"{name}, bound: most tool output in a request", score.most_output, "bytes", at_most=BOUND)


def long_history(messages):
    """The steps of the recorded runs one after another, each result after its first cut."""
    rule = Rule(max_bytes=16_000, truncation="salient")
    calls = [
        (step, call, run) for run in run_corpus.load_runs("miniswe") for step in run["steps"] for call in step["calls"]
    ]
    history = [HumanMessage(calls[0][2]["task"])]
    for number, (step, call, run) in enumerate(itertools.islice(calls, messages // 2)):
        history.append(AIMessage(step["text"], tool_calls=[{**call, "id": str(number)}]))
        history.append(ToolMessage(process(run["results"][call["id"]], rule), tool_call_id=str(number)))
    return history


def request_for(history):
    return ModelRequest(model=ScriptedChatModel(script=[]), messages=history)


def step(middleware, request):
    return middleware.wrap_model_call(request, lambda each: each)


def astep(middleware, request):
    async def handler(each):
        """Returns nothing, since `asyncio.run` would take the `repr` of it."""

    return asyncio.run(middleware.awrap_model_call(request, handler))


def block_history():
    """As MCP servers send lists: a text block of JSON for each item."""
    history = [HumanMessage("Go.")]
    for number in range(100):
        blocks = [{"type": "text", "text": f'{{"id": "item_{number}_{row}", "state": "open"}}'} for row in range(150)]
        history.append(AIMessage("", tool_calls=[{"name": "list_items", "args": {}, "id": str(number)}]))
        history.append(ToolMessage(blocks, tool_call_id=str(number)))
    return history


def between_batches(name, request):
    ours, theirs = bounded(), context_editing()
    for mode, run in [("sync", step), ("async", astep)]:
        times = race({each: partial(run, each, request) for each in (ours, theirs)})
        show(f"{name}, a step between batches, {mode}", times[ours] * 1_000, "ms")
        show(f"{name}, the same over context editing's", times[ours] / times[theirs], "x", at_most=1)


def steps():
    between_batches("200 messages of 150 blocks", request_for(block_history()))
    for count in (200, 2_000):
        request = request_for(long_history(count))
        between_batches(f"{count} messages", request)
        first = race({"fresh": lambda request=request: step(bounded(), request)}, rounds=3)["fresh"]
        output = sum(len(message.text.encode()) for message in request.messages if message.type == "tool")
        show(f"{count} messages, the first step in a fresh worker", first, "s")
        show(f"{count} messages, the same for each MB of tool output", first / output * 1e6, "s")

    tracemalloc.start()
    step(bounded(), request)
    show("2000 messages, peak memory of that first step", tracemalloc.get_traced_memory()[1] / 2**20, "MiB")
    tracemalloc.stop()


if __name__ == "__main__":
    recorded_runs()
    steps()
