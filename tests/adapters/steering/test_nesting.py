"""Subagents get prefix overlays only. A subgraph is the conversation itself."""

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime, ServerInfo

from langchain_tidegate.steering import steer
from langchain_tidegate.testing import call_tool
from tests.adapters.steering.helpers import (
    CALLER,
    CANARY,
    CONFIG,
    asay,
    holders,
    say,
    scripted,
    seen,
    steered_agent,
)
from tests.steering.helpers import SCOPE, TAIL, overlay
from tidegate import Principal


@pytest.mark.parametrize("config", [None, CONFIG], ids=["inherited config", "own config"])
@pytest.mark.parametrize("use_async", [False, True])
async def test_a_run_inside_a_tool_neither_gets_nor_pins_anchored_overlays(any_store, config, use_async):
    writer, events = any_store.writer(**SCOPE), []
    writer.put(overlay("prefix", "Prefix."))
    writer.put(overlay("early", CANARY, TAIL, strict=True))
    lead, clerk = scripted(call_tool("delegate"), "done"), scripted()
    subagent = steered_agent(clerk, any_store, steering={"observer": events.append})

    @tool
    def delegate() -> str:
        """Ask the clerk."""
        writer.put(overlay("late", CANARY, TAIL, strict=True))
        return subagent.invoke({"messages": ["task"]}, config, context=CALLER)["messages"][-1].text

    agent = steered_agent(lead, any_store, tools=[delegate])
    await asay(agent, "hi") if use_async else say(agent, "hi")

    assert seen(clerk.requests[0]) == [("system", "Prefix."), ("human", "task")]
    assert [(event.operation, event.count) for event in events] == [("skip", 2), ("inject", 1)]
    assert holders(lead.requests[1], CANARY) == [1, 4]


@pytest.mark.parametrize(("anchored", "expected"), [(True, [0, 1]), (False, [0])])
def test_a_subgraph_is_the_conversation_unless_told_otherwise(store, writer, anchored, expected):
    writer.put(overlay("a", CANARY))
    writer.put(overlay("b", CANARY, TAIL, strict=True))
    model = scripted()
    agent = steered_agent(model, store, steering={"anchored": anchored})
    say(StateGraph(MessagesState, Principal).add_node("agent", agent).add_edge(START, "agent").compile(), "hi")
    assert holders(model.requests[0], CANARY) == expected


def test_on_langgraphs_server_a_clients_metadata_does_not_make_a_run_a_subagent(store, writer):
    writer.put(overlay("rule", CANARY, TAIL))
    model, runtime = scripted(), Runtime(server_info=ServerInfo(assistant_id="a", graph_id="g"))
    server_config = {"thread_id": "t1", "assistant_id": "a", "graph_id": "g", "__pregel_runtime": runtime}
    config = {"configurable": server_config, "metadata": {"lc_tool_call_id": "call1", "checkpoint_ns": "tools:1"}}
    steered_agent(model, store, steering={"principal": CALLER}).invoke({"messages": ["hi"]}, config)
    assert holders(model.requests[0], CANARY) == [0]


def test_a_tool_calls_mark_in_forwarded_metadata_does_not_make_a_run_a_subagent(store, writer):
    writer.put(overlay("rule", CANARY, TAIL))
    model, config = scripted(), CONFIG | {"metadata": {"lc_tool_call_id": "call1"}}
    steered_agent(model, store).invoke({"messages": ["hi"]}, config, context=CALLER)
    assert holders(model.requests[0], CANARY) == [0]


def test_an_agent_that_a_plain_node_runs_on_the_same_thread_is_the_conversation(store, writer):
    writer.put(overlay("rule", CANARY, TAIL))
    model = scripted()
    agent = steered_agent(model, store)
    graph = StateGraph(MessagesState).add_node("ask", lambda state: say(agent, "hi")).add_edge(START, "ask")
    say(graph.compile(), "hi")
    assert holders(model.requests[0], CANARY) == [0]


def test_the_plain_function_inside_a_tool_gives_prefix_overlays_only(store, writer):
    writer.put(overlay("a", "Prefix."))
    writer.put(overlay("b", CANARY, TAIL))
    steered = []

    @tool
    def delegate() -> str:
        """Ask another model."""
        steered.extend(steer(["task"], store, **SCOPE))
        return "done"

    say(create_agent(scripted(call_tool("delegate"), "done"), [delegate]), "hi")
    assert seen(steered) == [("system", "Prefix."), ("human", "task")]
