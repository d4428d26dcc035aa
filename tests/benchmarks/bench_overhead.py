"""What the tool-output, steering and report adapters together add to a ten-step agent, report writing included.

The model answers at once and the tool does nothing, so the peer's time is LangChain's own work alone: the worst case.
Then each adapter's share, whether the features that are off do any work, and what OpenTelemetry adds when it is on.
"""

import asyncio
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import contextmanager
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
TARGETS = {"sync": 1.15, "async": 1.35}
ROUNDS = 101
FEATURE_CODE = {
    "history bound": ("tool_output/_history.py", "tool_output/_compaction.py", ":_ModelHooks."),
    "redaction": ("tool_output/_redaction.py",),
    "observer": ("steering/_overlays.py:_tell",),
    "transcripts": ("evals/_transcripts.py", ":_note_checkpoint", ":_chat_message"),
    "OpenTelemetry": ("/tidegate/otel/", "/opentelemetry/"),
}
"""The functions that do each optional feature's work, by a part of `path:qualified name`."""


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
            times = race(runs, rounds=ROUNDS if target else 41, clock=clock)
            show(f"{mode}, {label}: with idle hooks, {unit}", times["idle"] * 1_000, "ms")
            show(f"{mode}, {label}: with the adapters, {unit}", times["ours"] / times["idle"], "x", at_most=target)


def measure_shares(store, reports, mode, loop):
    """Each adapter alone in place of its idle hook.

    The peer offers the model one tool fewer than ours, and LangChain converts each tool's schema at every model call.
    The first row is that part of tool output's share.
    """
    offering = IdleToolHook()
    offering.tools = ToolOutputMiddleware().tools
    parts = {
        "idle": ([IdleToolHook(), IdleModelHook()], IdleHandler()),
        "idle hooks that offer read_tool_output": ([offering, IdleModelHook()], IdleHandler()),
        "tool output alone": ([ToolOutputMiddleware(), IdleModelHook()], IdleHandler()),
        "steering alone": ([IdleToolHook(), SteeringMiddleware(store)], IdleHandler()),
        "reports alone": ([IdleToolHook(), IdleModelHook()], reports),
    }
    runs = {name: runner(make_agent(hooks, log(2_000)), handler, loop) for name, (hooks, handler) in parts.items()}
    idle = runs.pop("idle")
    for name, run in runs.items():
        # In one race of all, the peer alone would follow a report's write, which slows the next run.
        times = race({"part": run, "idle": idle}, rounds=ROUNDS)
        show(f"{mode}, 2 KB results: {name}, CPU", times["part"] / times["idle"], "x")


def calls_in(setup):
    """How often a warm run calls each Python function, on this thread and on those that start during `setup`."""
    calls = Counter()

    def note(frame, event, _):
        if event == "call":
            calls[f"{Path(frame.f_code.co_filename).as_posix()}:{frame.f_code.co_qualname}"] += 1

    threading.setprofile(note)
    sys.setprofile(note)
    try:
        with setup as run:
            run()
            calls.clear()
            run()
            return calls.copy()
    finally:
        sys.setprofile(None)
        threading.setprofile(None)


@contextmanager
def run_with_feature(store, folder, feature=None):
    """The sync run with 2 KB results, with one optional feature turned on or none."""
    cut = {"history bound": {"max_history_bytes": 64_000}, "redaction": {"redact": str}}.get(feature, {})
    observer = (lambda event: None) if feature == "observer" else None
    transcripts = Path(folder, "transcripts") if feature == "transcripts" else None
    agent = make_agent([ToolOutputMiddleware(**cut), SteeringMiddleware(store, observer=observer)], log(2_000))
    with EvalReportCallback(FileSink(folder), suite="bench@1", target="agent@1", transcripts=transcripts) as reports:
        yield runner(agent, reports, None)


def measure_features(store, folder):
    """A feature that is off runs none of its code. Calls are counted, since timing cannot show a cost of zero."""
    off = calls_in(run_with_feature(store, folder))
    for feature, code in FEATURE_CODE.items():
        if feature == "OpenTelemetry":
            Backend().instrument()
        on = calls_in(run_with_feature(store, folder, feature))
        otel.uninstrument()
        for state, calls, target in [("off", off, {"at_most": 0}), ("on", on, {"at_least": 1})]:
            count = sum(count for name, count in calls.items() if any(part in name for part in code))
            show(f"{feature} {state}: calls of its functions in a run", count, **target)


def measure_telemetry(store, reports, mode, loop):
    """OpenTelemetry's SDK collects in memory. Both runs are inside a span, as an instrumented server's would be."""
    backend = Backend()
    run = runner(make_agent([ToolOutputMiddleware(), SteeringMiddleware(store)], log(2_000)), reports, loop)
    backend.instrument()
    exporter = _telemetry._exporter  # Calling `instrument` for each run would time the making of its instruments.

    def run_with(exporter):
        _telemetry.set_exporter(exporter)
        with backend.request("request"):
            run(copy_context())

    times = race({"on": partial(run_with, exporter), "off": partial(run_with, None)}, rounds=ROUNDS)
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
        measure_shares(store, reports, "sync", None)
        measure_shares(store, reports, "async", loop)
        measure_features(store, folder)
        measure_telemetry(store, reports, "sync", None)
        measure_telemetry(store, reports, "async", loop)


if __name__ == "__main__":
    main()
