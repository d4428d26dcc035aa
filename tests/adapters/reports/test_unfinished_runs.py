"""What is observed of a run that crashed or is still going."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
from langchain.agents.middleware import wrap_model_call
from langchain_core.messages import convert_to_messages
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.errors import GraphRecursionError
from langgraph.graph import START, MessagesState, StateGraph

from langchain_tidegate import SteeringMiddleware
from langchain_tidegate.reports._trace import observe
from langchain_tidegate.reports._tracker import RunTracker
from langchain_tidegate.testing import ScriptedChatModel
from tests.adapters.reports.helpers import QUESTION, agent, echo, reply
from tidegate import Principal
from tidegate.evals import Scenario
from tidegate.steering import MemorySteeringStore, Message, PutRequest

SCENARIO = Scenario(id="s", input=None)
ECHO = reply("Looking.", ("echo", {"text": "found"}), tokens=(50_000, 10))
SO_FAR = [("user", "hi"), ("assistant", "Looking."), ("tool", "found")]


class Tracker(RunTracker):
    def __init__(self):
        super().__init__(8)

    def _finished(self, trace):
        self.trace = trace


def then_crash(*replies):
    remaining = list(replies)

    def script(messages):
        if not remaining:
            raise RuntimeError("boom")
        return remaining.pop(0)

    return script


def crashed(runnable, error=RuntimeError, run=lambda each, *arguments: each.invoke(*arguments), **config):
    tracker = Tracker()
    with pytest.raises(error) as caught:
        run(runnable, QUESTION, {"callbacks": [tracker], **config})
    assert tracker.trace.exception is caught.value
    return observe(tracker.trace, SCENARIO)


def said(observation):
    return [(message["role"], message["content"]) for message in observation.messages]


def test_a_crash_in_the_model_keeps_the_conversation_the_calls_and_the_tokens(run):
    run_id = uuid4()
    seen = crashed(agent(then_crash(ECHO), system_prompt="Be kind."), run=run, run_id=run_id)
    assert (said(seen), seen.answer, seen.run_ids) == (SO_FAR, "", (str(run_id),))
    assert [call.is_error for call in seen.model_calls] == [False, True]
    assert (seen.usage.input_tokens, seen.tool_calls[0].result) == (50_000, "found")


def test_a_crash_in_a_tool_keeps_the_results_of_the_others():
    @tool
    def fail() -> str:
        """Raise."""
        raise RuntimeError("boom")

    script = [reply("Looking.", ("echo", {"text": "found"}), ("fail", {}))]
    seen = crashed(agent(script, [echo, fail]), max_concurrency=1)
    assert said(seen) == SO_FAR
    assert [(call.result, call.is_error) for call in seen.tool_calls] == [("found", False), ("boom", True)]


@pytest.mark.parametrize("limit", [1, 2, 3, 4])
def test_the_recursion_limit_keeps_a_message_for_each_step(limit):
    seen = crashed(agent([ECHO] * 3), GraphRecursionError, recursion_limit=limit)
    assert said(seen) == [*SO_FAR, *SO_FAR[1:]][: limit + 1]


def test_a_subgraphs_progress_is_the_conversation_and_a_subagents_is_not():
    graph = StateGraph(MessagesState).add_node("inner", agent(then_crash(ECHO))).add_edge(START, "inner").compile()
    assert said(crashed(graph)) == SO_FAR

    @tool
    def delegate() -> str:
        """Ask a subagent."""
        return agent(then_crash(ECHO)).invoke({"messages": ["inner question"]})

    seen = crashed(agent([reply("Asking.", ("delegate", {}))], [delegate]))
    assert (said(seen), seen.usage.input_tokens) == ([("user", "hi"), ("assistant", "Asking.")], 50_000)


def test_a_chain_that_crashes_after_its_model_keeps_the_exchange():
    chain = RunnableLambda(lambda state: state["messages"]) | ScriptedChatModel(script=["Hello."]) | (lambda _: 1 / 0)
    assert said(crashed(chain, ZeroDivisionError)) == [("user", "hi"), ("assistant", "Hello.")]


@wrap_model_call
def rebuild(request, handler):
    return handler(request.override(messages=convert_to_messages([each.model_dump() for each in request.messages])))


def steering(delivery):
    store = MemorySteeringStore()
    request = PutRequest(overlay_id="tone", message=Message(role="user", text="OVERLAY"), reason="test")
    store.writer(account_id="acme", thread_id="t").put(request)
    return SteeringMiddleware(store, principal=Principal(account_id="acme"), delivery=delivery)


@pytest.mark.parametrize("delivery", ["portable", "native"])
def test_overlays_are_not_in_the_conversation(delivery):
    thread = {"configurable": {"thread_id": "t"}}
    assert said(crashed(agent(then_crash(ECHO), middleware=[steering(delivery), rebuild]), **thread)) == SO_FAR

    tracker = Tracker()
    chain = agent(["Hello."], middleware=[steering(delivery)]) | (lambda state: state["messages"][-1].text)
    chain.invoke(QUESTION, {"callbacks": [tracker], **thread})
    assert said(observe(tracker.trace, SCENARIO)) == [("user", "hi"), ("assistant", "Hello.")]


def test_a_run_is_observed_from_another_thread_while_it_waits():
    waiting, release, tracker = threading.Event(), threading.Event(), Tracker()

    def script(messages):
        if len(messages) == 1:
            return ECHO
        waiting.set()
        release.wait(30)
        return "Done."

    with ThreadPoolExecutor() as pool:
        pool.submit(agent(script).invoke, QUESTION, {"callbacks": [tracker]})
        waiting.wait(30)
        seen = observe(*tracker._open.values(), SCENARIO)
        release.set()
    assert (said(seen), seen.answer, seen.usage.input_tokens) == (SO_FAR, "", 50_000)
    assert seen.duration > seen.model_calls[0].duration > 0
    assert seen.model_calls[1].duration > 0


def test_the_frames_of_a_crash_go_with_the_trace_though_the_observation_stays():
    locals_seen = []

    def script(messages):
        local = threading.Event()
        locals_seen.append(weakref.ref(local))
        raise RuntimeError("boom")

    seen = crashed(agent(script))
    gc.collect()
    assert (said(seen), locals_seen[0]()) == ([("user", "hi")], None)
