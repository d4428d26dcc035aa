"""What steering adds to an agent step, against the same step with a hook that does nothing.

A step is one run of a `create_agent` agent with one call of an instant scripted model and no checkpointer, so
nothing else dilutes the cost. The conversation has two prefix overlays and one anchored three quarters of the way in.
"""

import asyncio
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langchain_tidegate import SteeringMiddleware
from langchain_tidegate.steering import steer
from langchain_tidegate.testing import ScriptedChatModel
from tests.benchmarks.idle import IdleModelHook
from tests.benchmarks.measure import race, show
from tidegate import Principal
from tidegate.steering import MemorySteeringStore, Message, PutRequest, SqliteSteeringStore

ROUNDS = {20: 400, 200: 150, 2000: 30}
CALLER = Principal(account_id="acme", user_id="u1")
SENTENCE = "Order 4417 left the warehouse on Tuesday and the carrier expects to deliver it by Friday. "


def conversation(length, id_prefix):
    """Turns with one tool call each, ending on the user's."""
    messages = []
    for turn in range(length // 4 + 1):
        call = {"name": "track", "args": {"order": turn}, "id": f"call{turn}"}
        messages += [
            AIMessage("", tool_calls=[call]),
            ToolMessage(SENTENCE * 10, tool_call_id=call["id"]),
            AIMessage(SENTENCE * 3),
            HumanMessage(f"Thanks – and where’s order {turn + 1}? I’d like it in < 3 days."),
        ]
    return [message.model_copy(update={"id": f"{id_prefix}{i}"}) for i, message in enumerate(messages[:length])]


def put_overlays(store, thread_id, messages):
    writer = store.writer(account_id="acme", thread_id=thread_id)
    for name, placement in [("a", "stable_prefix"), ("b", "stable_prefix"), ("c", "after_ingress_tail")]:
        message = Message(text=f"Rule {name}: refunds over $500 need approval.")
        writer.put(
            PutRequest(
                overlay_id=name,
                message=message,
                reason="policy",
                placement=placement,
                anchor_missing_policy="fail_closed",
            )
        )
    steer(messages[: len(messages) * 3 // 16 * 4], store, account_id="acme", thread_id=thread_id)


def step(middleware, messages, thread_id, loop):
    model = ScriptedChatModel(script=lambda _: "It arrives on Friday.", record=False)
    agent = create_agent(
        model, [], system_prompt="You track orders.", middleware=[middleware], context_schema=Principal
    )
    arguments = ({"messages": messages}, {"configurable": {"thread_id": thread_id}})
    if loop is None:
        return partial(agent.invoke, *arguments, context=CALLER)
    return lambda: loop.run_until_complete(agent.ainvoke(*arguments, context=CALLER))


def measure(stores, mode, loop):
    added = {}
    for length, rounds in ROUNDS.items():
        thread_id = f"{mode}-{length}"
        kept, resent = conversation(length, "kept"), conversation(length, "resent")
        steps = {"hook": step(IdleModelHook(), kept, thread_id, loop)}
        for name, store in stores.items():
            put_overlays(store, thread_id, kept)
            steps[name] = step(SteeringMiddleware(store), kept, thread_id, loop)
            steps[f"{name}, new message ids"] = step(SteeringMiddleware(store), resent, thread_id, loop)
        # Process time counts the store's worker threads too. Wall time adds the wait for them.
        for clock, unit in [(time.process_time, "CPU"), (time.perf_counter, "wall")][: 2 if length == 20 else 1]:
            times = race(steps, rounds=rounds, clock=clock)
            hook = times.pop("hook")
            show(f"{mode}, {length} messages: step with an empty hook", hook * 1000, f"ms {unit}")
            for name, seconds in times.items():
                show(f"  {name}", seconds / hook, "x", at_most=1.2 if length == 20 else None)
                if unit == "CPU":
                    added[name, length] = seconds - hook
    for name in times:
        growth = added[name, 2000] / added[name, 200]
        show(f"{mode}, {name}: added CPU at 2,000 over that at 200", growth, "x", at_most=10)


def main():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stores = {
            "memory": stack.enter_context(MemorySteeringStore()),
            "SQLite": stack.enter_context(SqliteSteeringStore(folder / "steering.db")),
        }
        measure(stores, "sync", None)
        measure(stores, "async", stack.enter_context(asyncio.Runner()).get_loop())


if __name__ == "__main__":
    main()
