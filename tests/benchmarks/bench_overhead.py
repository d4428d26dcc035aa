"""What the tool-output, steering and report adapters together add to a ten-step agent, report writing included.

The model answers at once and the tool does nothing, so the peer's time is LangChain's own work alone: the worst case.
Then what OpenTelemetry adds to that, with its SDK collecting in memory.
"""

import asyncio
import tempfile
import time
from contextvars import copy_context
from functools import partial
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool

from langchain_tidegate import EvalReportCallback, SteeringMiddleware, ToolOutputMiddleware
from langchain_tidegate.testing import ScriptedChatModel
from tests.benchmarks.idle import IdleHandler, IdleModelHook, IdleToolHook
from tests.benchmarks.measure import race, show
from tests.otel.backend import Backend
from tidegate import Principal, _telemetry, otel
from tidegate.reports import FileSink
from tidegate.steering import Message, PutRequest, SqliteSteeringStore

STEPS = 10
"""Calls of the tool, each after one of the model. A last call of the model ends the run."""
CALLER = Principal(account_id="acme")
USAGE = {"input_tokens": 900, "output_tokens": 20, "total_tokens": 920}
TARGETS = {"sync": 1.2, "async": 1.35}


def log(size):
    return "".join(f"12:00:{i % 60:02} worker {i % 7} finished job {i} in {i % 900} ms\n" for i in range(size // 44))


def make_agent(middleware, first_result):
    def answer(messages):
        calls = sum(message.type == "tool" for message in messages)
        if calls == STEPS:
            return AIMessage("Done.", usage_metadata=USAGE)
        return AIMessage("", tool_calls=[{"name": "fetch", "args": {"page": calls}, "id": None}], usage_metadata=USAGE)

    def fetch(page: int) -> str:
        """Fetch a page of the log."""
        return small if page else first_result

    small = log(2_000)
    model = ScriptedChatModel(script=answer, record=False)
    tools = [StructuredTool.from_function(fetch)]
    return create_agent(model, tools, system_prompt="You read logs.", middleware=middleware, context_schema=Principal)


def runner(agent, handler, loop):
    """One run. Ours then waits until its report is on disk, where a server would write one for each hundred runs."""
    arguments = ({"messages": ["Go."]}, {"configurable": {"thread_id": "t1"}, "callbacks": [handler]})

    def run(context=None):
        if loop is None:
            agent.invoke(*arguments, context=CALLER)
        else:
            loop.run(agent.ainvoke(*arguments, context=CALLER), context=context)
        if isinstance(handler, EvalReportCallback):
            handler.flush()

    return run


def measure(store, reports, mode, loop):
    for label, first_result, target in [
        ("2 KB results", log(2_000), TARGETS[mode]),
        ("one of them 100 KB, cut and stored", log(100_000), None),
    ]:
        ours = make_agent([ToolOutputMiddleware(), SteeringMiddleware(store)], first_result)
        idle = make_agent([IdleToolHook(), IdleModelHook()], first_result)
        runs = {"ours": runner(ours, reports, loop), "idle": runner(idle, IdleHandler(), loop)}
        for clock, unit in [(time.process_time, "CPU"), (time.perf_counter, "wall")]:
            times = race(runs, rounds=41, clock=clock)
            show(f"{mode}, {label}: with idle hooks, {unit}", times["idle"] * 1_000, "ms")
            show(f"{mode}, {label}: with the adapters, {unit}", times["ours"] / times["idle"], "x", at_most=target)


def measure_telemetry(store, reports, mode, loop):
    """Both runs are inside a span, as an instrumented server's would be."""
    backend = Backend()
    run = runner(make_agent([ToolOutputMiddleware(), SteeringMiddleware(store)], log(2_000)), reports, loop)
    backend.instrument()
    exporter = _telemetry._exporter  # Calling `instrument` for each run would time the making of its instruments.

    def run_with(exporter):
        _telemetry.set_exporter(exporter)
        with backend.request("request"):
            run(copy_context())

    times = race({"on": partial(run_with, exporter), "off": partial(run_with, None)}, rounds=101)
    otel.uninstrument()
    show(f"{mode}, 2 KB results: OpenTelemetry on against off, CPU", times["on"] / times["off"], "x")
    show(f"{mode}, 2 KB results: OpenTelemetry adds, CPU", (times["on"] - times["off"]) * 1_000, "ms")


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        SqliteSteeringStore(Path(folder, "steering.db")) as store,
        EvalReportCallback(FileSink(folder), suite="bench@1", target="agent@1") as reports,
        asyncio.Runner() as loop,
    ):
        writer = store.writer(account_id="acme", thread_id="t1")
        for placement in ("stable_prefix", "after_ingress_tail"):
            message = Message(text="Refunds over $500 need approval.")
            writer.put(PutRequest(overlay_id=placement, message=message, reason="policy", placement=placement))
        measure(store, reports, "sync", None)
        measure(store, reports, "async", loop)
        measure_telemetry(store, reports, "sync", None)
        measure_telemetry(store, reports, "async", loop)


if __name__ == "__main__":
    main()
