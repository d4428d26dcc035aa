"""What `EvalReportCallback` adds to an agent step, how soon a run is on disk, and whether its memory stays flat.

The model answers at once and the tool does nothing, so a step is LangChain's own work alone: the worst case. A run
has five steps, and the peer is an inline handler that does nothing. Memory is the growth of live allocations over
20,000 runs, three quarters of them abandoned streams.
"""

import asyncio
import functools
import gc
import re
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from langchain.agents import create_agent
from langchain_core.callbacks import CallbackManager
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool

from langchain_tidegate import EvalReportCallback
from langchain_tidegate.testing import ScriptedChatModel
from tests.benchmarks.idle import IdleHandler
from tests.benchmarks.measure import show
from tidegate.reports import FileSink

STEPS = 5
"""In each run: three of the model and two of the tool."""
BATCH = 20
"""Runs in each timed report. The default is 100, so writing weighs more here than it does in use."""
USAGE = {"input_tokens": 900, "output_tokens": 20, "total_tokens": 920, "input_token_details": {"cache_read": 800}}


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


def added(ours, theirs, pairs):
    """The median percentage by which `ours` takes more CPU than `theirs` beside it, and the median time of `theirs`."""
    times = {ours: [], theirs: []}
    for pair in range(pairs + 1):
        for function in (ours, theirs) if pair % 2 else (theirs, ours):
            start = time.process_time()
            function()
            times[function].append(time.process_time() - start)
    ratios = [a / b for a, b in zip(times[ours][1:], times[theirs][1:], strict=True)]
    return (statistics.median(ratios) - 1) * 100, statistics.median(times[theirs])


def overhead(mode, run, folder):
    gate, nothing = threading.Event(), IdleHandler()
    options = {"suite": "bench@1", "target": "agent@1"}

    # The evaluator holds the background thread back, so that only the work on the agent's path is timed.
    with EvalReportCallback(FileSink(folder), evaluators=[lambda _: gate.wait()], **options) as held:
        try:
            percent, seconds = added(lambda: run(held, 1), lambda: run(nothing, 1), pairs=600)
        finally:
            gate.set()
    show(f"{mode}: a step with a handler that does nothing", seconds / STEPS * 1e6, "µs")
    show(f"{mode}: CPU added on the agent's path", percent, "%", at_most=5)

    with EvalReportCallback(FileSink(folder), **options) as whole:
        percent, _ = added(lambda: (run(whole, BATCH), whole.flush()), lambda: run(nothing, BATCH), pairs=30)
    show(f"{mode}: CPU added in all, with assessing and writing", percent, "%", at_most=5)


def speed(folder):
    agent = make_agent(tool_rounds=STEPS // 2)

    def run_sync(handler, runs):
        for _ in range(runs):
            agent.invoke(question(), {"callbacks": [handler]})

    async def run_async(handler, runs):
        for _ in range(runs):
            await agent.ainvoke(question(), {"callbacks": [handler]})

    overhead("sync", run_sync, folder)
    with asyncio.Runner() as loop:
        overhead("async", lambda handler, runs: loop.run(run_async(handler, runs)), folder)


def delays(traffic, **options):
    """The seconds from the end of each run that `traffic` makes until a reader of the directory sees its sample."""
    agent, ended, seen = make_agent(tool_rounds=STEPS // 2), [], []

    @functools.cache
    def samples_in(path, size):
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, 2) - 1000))
            return int(re.search(rb'"summary":{"samples":(\d+)', file.read())[1])

    def run():
        agent.invoke(question(), {"callbacks": [handler]})
        ended.append(time.monotonic())

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
        sink = FileSink(folder)
        with EvalReportCallback(sink, suite="bench@1", target="agent@1", **options) as handler:
            running = pool.submit(traffic, run)
            while not running.done() or len(seen) < len(ended):
                count = sum(samples_in(path, path.stat().st_size) for path in sink.directory.glob("*.json"))
                seen += [time.monotonic()] * (count - len(seen))
                time.sleep(0.02)
            running.result()
    return [on_disk - end for on_disk, end in zip(seen, sorted(ended), strict=True)]


def paced(runs, pause):
    def traffic(run):
        for _ in range(runs):
            run()
            time.sleep(pause)

    return traffic


def flat_out(runs, threads):
    def traffic(run):
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda _: run(), range(runs)))

    return traffic


def time_to_disk():
    cases = {
        "an idle process": delays(paced(4, 1.7)),
        "10 runs a second": delays(paced(80, 0.1)),
        "4 threads flat out": delays(flat_out(1500, 4)),
        "one thread flat out, batches of 5,000": delays(flat_out(5000, 1), batch_size=5000),
    }
    pauses = iter([0, 5])
    slow_judge = [lambda _: time.sleep(next(pauses))]
    cases["the next run's evaluator takes 5 s"] = delays(paced(2, 0), evaluators=slow_judge)[:1]
    for name, seconds in cases.items():
        show(f"longest wait for the disk: {name}", max(seconds), "s", at_most=2)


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
            if number % 1000 == 0 and number >= 12_000:  # By then the bounded tables have filled.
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
        time_to_disk()
        memory(reports)
