"""What `EvalReportCallback` adds to an agent step, and whether its memory stays flat.

The model answers at once and the tool does nothing, so a step is LangChain's own work alone: the worst case.
"""

import asyncio
import gc
import itertools
import statistics
import sys
import tempfile
import threading
import time

from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler, CallbackManager
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool

from langchain_tidegate import EvalReportCallback
from langchain_tidegate.testing import ScriptedChatModel
from tests.benchmarks.measure import show
from tidegate.reports import FileSink

BATCH = 100
RUNS_PER_TURN = 10
TURNS = 100
USAGE = {"input_tokens": 900, "output_tokens": 20, "total_tokens": 920, "input_token_details": {"cache_read": 800}}


class DoesNothing(BaseCallbackHandler):
    run_inline = True

    def on_chat_model_start(self, *args, **kwargs):
        """Without it, LangChain would render every prompt as text for `on_llm_start`."""


@tool
def lookup(order: int) -> str:
    """Find an order."""
    return "shipped " * 100


def make_agent(tool_rounds):
    def answer(messages):
        if len(messages) > 2 * tool_rounds:
            return AIMessage("It has shipped.", usage_metadata=USAGE)
        return AIMessage("", tool_calls=[{"name": "lookup", "args": {"order": 7}, "id": None}], usage_metadata=USAGE)

    return create_agent(ScriptedChatModel(script=answer, record=False), [lookup])


def question():
    return {"messages": [HumanMessage("Where is my order?")]}


def overhead(mode, run, folder):
    """Handlers take turns in rotating order, and each turn is set against the do-nothing turn beside it."""
    gate = threading.Event()
    options = {"suite": "bench@1", "target": "agent@1", "batch_size": BATCH}
    # Its evaluator holds the background thread back, so that only the work on the agent's path is timed.
    held = EvalReportCallback(FileSink(folder), evaluators=[lambda _: gate.wait()], **options)
    whole = EvalReportCallback(FileSink(folder), **options)
    handlers = {"nothing": DoesNothing(), "held": held, "whole": whole}
    times = {name: [] for name in handlers}
    for order in itertools.islice(itertools.cycle(itertools.permutations(handlers)), TURNS + 10):
        for name in order:
            gate.clear()
            start = time.process_time()
            run({"callbacks": [handlers[name]]})
            if name == "whole":
                time.sleep(0.005)  # Lets the last run's assessment, and any write, land in this turn.
            times[name].append(time.process_time() - start)
            gate.set()
            held.flush()
    held.close()
    whole.close()

    # Ten turns make one batch, so sums of ten hold exactly one write each.
    sums = {name: [sum(turns[n : n + 10]) for n in range(10, len(turns), 10)] for name, turns in times.items()}
    show(f"{mode}: a step with a handler that does nothing", statistics.median(sums["nothing"]) / BATCH / 5 * 1e6, "µs")
    for name, label, target in (("held", "on the agent's path", 5), ("whole", "with assessing and writing", None)):
        ratios = [ours / theirs for ours, theirs in zip(sums[name], sums["nothing"], strict=True)]
        show(f"{mode}: CPU added, {label}", (statistics.median(ratios) - 1) * 100, "%", at_most=target)


def speed(folder):
    agent = make_agent(tool_rounds=2)  # Five steps: three of the model and two of the tool.

    def run_sync(config):
        for _ in range(RUNS_PER_TURN):
            agent.invoke(question(), config)

    async def run_async(config):
        for _ in range(RUNS_PER_TURN):
            await agent.ainvoke(question(), config)

    overhead("sync", run_sync, folder)
    with asyncio.Runner() as loop:
        overhead("async", lambda config: loop.run(run_async(config)), folder)


def memory(folder):
    """Every run has a new scenario id. A quarter finish, a quarter are dropped streams, and half never end."""
    agent = make_agent(tool_rounds=0)

    async def drop_async_stream(config):
        await anext(agent.astream(question(), config))

    def run(number, loop, handler):
        config = {"callbacks": [handler], "metadata": {"tidegate_scenario": f"request-{number:06}"}}
        if number % 2:
            # A stream that its owner holds for ever, less the memory that is the owner's and not the handler's.
            manager = CallbackManager.configure([handler], inheritable_metadata=config["metadata"])
            manager.on_chain_start(None, question()).get_child().on_chain_start(None, {})
        elif number % 4:
            agent.invoke(question(), config)
        elif number % 8:
            next(agent.stream(question(), config))
        else:
            loop.run(drop_async_stream(config))

    blocks = []
    with EvalReportCallback(FileSink(folder), suite="bench@1", target="agent@1") as handler, asyncio.Runner() as loop:
        for number in range(1, 32_001):
            run(number, loop, handler)
            if number % 500 == 0 and number >= 12_000:  # By then the bounded tables have filled.
                loop.run(asyncio.sleep(0.01))
                handler.flush()
                gc.collect()
                blocks.append(sys.getallocatedblocks())

    # The ids of ended runs are forgotten in two generations, which makes a sawtooth: compare its peaks.
    early, late = max(blocks[: len(blocks) // 2]), max(blocks[len(blocks) // 2 :])
    show("live allocations in the process, peak of runs 12,000 to 22,000", early)
    show("live allocations in the process, peak of runs 22,000 to 32,000", late)
    show("growth, in allocations for each run", (late - early) / 10_000, at_most=0.1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as reports:
        speed(reports)
        memory(reports)
