"""What is drawn from a conversation as the focus of a cut."""

from typing import Annotated, Any

import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import InjectedToolArg, Tool, tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode

from langchain_tidegate import Rule, SteeringMiddleware, ToolOutputMiddleware
from langchain_tidegate.testing import ScriptedChatModel
from langchain_tidegate.tool_output import _middleware, limit_tool
from tests.adapters.tool_output.helpers import IMAGE, LOG, calling, returning
from tidegate import ConfigurationError, Principal
from tidegate.steering import MemorySteeringStore, Message, PutRequest
from tidegate.tool_output import _engine
from tidegate.tool_output._focus import Focus


@pytest.fixture
def drawn(monkeypatch):
    """The focus of each cut."""
    seen, shorten = [], _engine.shorten

    def spy(*args, focus, **kwargs):
        seen.append(focus)
        return shorten(*args, focus=focus, **kwargs)

    monkeypatch.setattr(_engine, "shorten", spy)
    return seen


@tool
def grep(pattern: str):
    """Search."""
    return LOG


@tool("grep")
def grep_with_runtime(pattern: str, runtime: ToolRuntime[Any, Any]):
    """Search."""
    return LOG


@tool("grep")
def grep_with_state(pattern: str, state: Annotated[dict, InjectedState]):
    """Search."""
    return LOG


def text(words):
    return {"type": "text", "text": words}


REPLY = calling(("grep", {"pattern": "total"})).model_copy(
    update={"content": [{"type": "thinking", "thinking": "NO"}, {"type": "reasoning", "text": "NO"}, text("Looking.")]}
)


def test_the_focus_is_the_users_latest_turns_the_reply_and_the_call(run, drawn):
    history = [
        HumanMessage("NO, too old"),
        HumanMessage("first"),
        AIMessage("NO", tool_calls=[{"name": "grep", "args": {"pattern": "NO"}, "id": "c0"}]),
        ToolMessage("NO", tool_call_id="c0"),
        HumanMessage([text("second"), IMAGE, {"type": "tool_result", "content": [text("NO")]}, text("turn")]),
        HumanMessage([{"type": "tool_result", "content": "NO", "tool_use_id": "c9"}]),
        HumanMessage("NO", additional_kwargs={"lc_source": "pinned_skill"}),
        HumanMessage("Here is a summary of the conversation to date:\n\nNO"),
        HumanMessage("third"),
        SystemMessage("NO"),
    ]
    model = ScriptedChatModel(script=[REPLY, "done"])
    agent = create_agent(model, [grep], system_prompt="NO", middleware=[ToolOutputMiddleware()])
    run.invoke(agent, {"messages": history})
    assert drawn == [Focus(("third", "second\nturn", "first"), "Looking.", "grep", {"pattern": "total"})]


STORES = "\n\n".join(f"Store {i} opens at nine and closes at five on every working day." for i in range(4_000, 4_600))


@pytest.mark.parametrize("role", ["system", "user"])
@pytest.mark.parametrize("order", [1, -1], ids=["outer", "inner"])
def test_overlays_and_system_prompts_stay_out_of_the_focus(run, drawn, role, order):
    store, overlay = MemorySteeringStore(), Message(role=role, text="Mind store 4170.")
    store.writer(account_id="acme", thread_id="t1").put(PutRequest(overlay_id="a", message=overlay, reason="test"))
    stack = [SteeringMiddleware(store, principal=Principal(account_id="acme")), ToolOutputMiddleware(max_bytes=900)]
    model = ScriptedChatModel(script=[calling("fetch"), "done"])
    agent = create_agent(model, [returning(STORES)], system_prompt="Mind store 4250.", middleware=stack[::order])
    run.invoke(agent, {"messages": ["And zebra store 4333?"]}, {"configurable": {"thread_id": "t1"}})
    assert all(f"Mind store {each}" in repr(model.requests[0]) for each in (4170, 4250))
    assert drawn == [Focus(("And zebra store 4333?",), "", "fetch", {})]
    cut = next(message.text for message in model.requests[-1] if isinstance(message, ToolMessage))
    assert [each for each in ("Store 4170 ", "Store 4250 ", "Store 4333 ", "zebra") if each in cut] == ["Store 4333 "]


@pytest.mark.parametrize("store", [4170, 4333])
def test_a_limited_tool_ranks_by_its_focus_and_never_prints_it(run, store):
    limited = limit_tool(returning(STORES), Rule(max_bytes=900, truncation="salient"), focus=f"zebra store {store}")
    cut = run.invoke(limited, {})
    assert [each for each in ("Store 4170 ", "Store 4333 ", "zebra") if each in cut] == [f"Store {store} "]


@pytest.mark.parametrize("store", [4170, 4333])
def test_the_users_question_decides_what_is_kept(run, store):
    model = ScriptedChatModel(script=[calling("fetch"), "done"])
    agent = create_agent(model, [returning(STORES)], middleware=[ToolOutputMiddleware(max_bytes=900)])
    run.invoke(agent, {"messages": [f"When does store {store} open?"]})
    assert [each for each in (4170, 4333) if f"Store {each} " in model.requests[-1][-1].text] == [store]


def test_a_result_that_fits_draws_no_focus(run, monkeypatch):
    monkeypatch.setattr(_middleware, "focus_of", lambda *_: pytest.fail("A focus was drawn."))
    assert len(run(returning([text("ok")] * 99)).content) == 99


@pytest.mark.parametrize(
    ("original", "turns", "reply"),
    [(grep, (), ""), (grep_with_runtime, ("why",), "Looking."), (grep_with_state, ("why",), "Looking.")],
)
def test_a_limited_tool_has_the_conversation_if_it_is_injected(run, drawn, original, turns, reply):
    node = ToolNode([limit_tool(original, focus="refunds")])
    graph = StateGraph(MessagesState).add_node("tools", node).add_edge(START, "tools").compile()
    run.invoke(graph, {"messages": ["why", REPLY]})
    assert drawn == [Focus(("refunds", *turns), reply, "grep", {"pattern": "total"})]


def test_a_limited_tool_leaves_out_injected_arguments_and_takes_a_bare_one(run, drawn):
    @tool
    def fetch(url: str, key: Annotated[str, InjectedToolArg]):
        """Fetch."""
        return LOG

    run.invoke(limit_tool(fetch), {"url": "/a", "key": "NO"})
    run.invoke(limit_tool(Tool("cat", lambda path: LOG, "Print.")), "a.py")
    assert drawn == [Focus(tool="fetch", arguments={"url": "/a"}), Focus(tool="cat", arguments={"__arg1": "a.py"})]


def test_a_focus_that_is_not_text_is_refused():
    with pytest.raises(ConfigurationError, match="focus= takes a text"):
        limit_tool(grep, focus=["total"])
