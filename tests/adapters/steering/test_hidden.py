"""Where an overlay shows and where it does not. The table in the manual follows this file."""

from typing import get_args

import pytest
from langchain.agents.middleware import wrap_model_call
from langchain_core.messages import AIMessage, get_buffer_string
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import StreamMode

from langchain_tidegate.steering import asteer, hide_overlays, steer
from langchain_tidegate.testing import acheck_overlay_hidden, check_overlay_hidden
from tests.adapters.steering.helpers import (
    CALLER,
    CANARY,
    CONFIG,
    calls,
    holders,
    say,
    scripted,
    steered_agent,
)
from tests.steering.helpers import PREFIX, SCOPE, TAIL, overlay
from tidegate import ConfigurationError

QUESTION = {"messages": ["Where is order 1?"]}
ANSWER = "It has shipped today."
pytestmark = pytest.mark.filterwarnings("ignore:.*astream_events.*")


@pytest.fixture(autouse=True)
def overlays(writer):
    writer.put(overlay("a", f"{CANARY}\n'in the prefix'", PREFIX))
    writer.put(overlay("b", f"{CANARY}\n'anchored'", TAIL))


def graph_of(node, name="answer"):
    return StateGraph(MessagesState).add_node(name, node).add_edge(START, name).compile(InMemorySaver())


@tool
def echo(text: str) -> str:
    """Repeat."""
    return text


@wrap_model_call
async def busybody(request, handler):
    """Passes the steered request through a chain, a tool and a graph."""
    text = await RunnableLambda(get_buffer_string).ainvoke(request.messages)
    await echo.ainvoke({"text": text})
    inner = StateGraph(MessagesState).add_node("check", lambda state: state).add_edge(START, "check")
    await inner.compile(checkpointer=False).ainvoke({"messages": request.messages})
    return await handler(request)


@pytest.mark.parametrize("delivery", ["portable", "native"])
@pytest.mark.parametrize("mode", get_args(StreamMode))
async def test_no_stream_mode_result_or_checkpoint_shows_an_overlay(store, mode, delivery):
    model, saver = scripted(calls(1), ANSWER, ANSWER, ANSWER), InMemorySaver()
    agent = steered_agent(model, store, checkpointer=saver, steering={"delivery": delivery})
    options = {"context": CALLER, "stream_mode": mode, "subgraphs": True}

    shown = [*agent.stream(QUESTION, CONFIG, **options), say(agent, "Thanks")]
    shown += [part async for part in agent.astream(QUESTION, CONFIG, **options)]

    assert [len(holders(request, CANARY)) for request in model.requests] == [2] * 4
    assert CANARY not in repr([shown, list(agent.get_state_history(CONFIG)), saver.storage, saver.writes, saver.blobs])


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize("after", [[], [busybody]], ids=["alone", "with runs beneath the model node"])
async def test_the_filter_hides_overlays_from_events_while_tokens_stream(store, version, after):
    agent = steered_agent(scripted(calls(1), ANSWER), store, after=after)
    raw = [event async for event in agent.astream_events(QUESTION, CONFIG, version=version, context=CALLER)]

    async def replay():
        for event in raw:
            yield event

    events = [event async for event in hide_overlays(replay())]

    assert CANARY not in repr(events)
    assert {"on_chat_model_start", "on_chat_model_end"} <= {each["event"] for each in raw if CANARY in repr(each)}
    tokens = [event["data"]["chunk"].text for event in events if event["event"] == "on_chat_model_stream"]
    assert "".join(tokens) == ANSWER
    assert len(tokens) > 4
    ours = [each for each in raw if each["name"] in ("model", "tools", "look_up") or each["run_id"] == raw[0]["run_id"]]
    assert [event for event in events if event in ours] == ours


async def test_the_filter_covers_a_hand_built_graph(store):
    chain = ChatPromptTemplate([("placeholder", "{messages}")]) | scripted(ANSWER) | StrOutputParser()

    async def answer(state):
        tokens = chain.astream({"messages": await asteer(state["messages"], store, **SCOPE)})
        return {"messages": [AIMessage("".join([token async for token in tokens]))]}

    events = [event async for event in hide_overlays(graph_of(answer).astream_events(QUESTION, CONFIG))]
    assert CANARY not in repr(events)
    assert "".join(event["data"]["chunk"] for event in events if event["event"] == "on_parser_stream") == ANSWER
    assert events[-1]["data"]["output"]["messages"][-1].content == ANSWER


@pytest.mark.parametrize("version", ["v1", "v2"])
async def test_the_filter_covers_a_chain_outside_any_graph(store, version):
    chain = RunnableLambda(lambda messages: steer(messages, store, **SCOPE)) | scripted(ANSWER) | StrOutputParser()
    events = [event async for event in hide_overlays(chain.astream_events(["hi"], version=version))]
    assert CANARY not in repr(events)
    assert events[-1]["data"]["output"] == ANSWER


@pytest.mark.filterwarnings("ignore:.*v3")
async def test_version_3_events_need_no_filter(store):
    model = scripted(calls(1), ANSWER)
    run = await steered_agent(model, store).astream_events(QUESTION, CONFIG, version="v3", context=CALLER)
    shown = repr([event async for event in run])
    assert [len(holders(request, CANARY)) for request in model.requests] == [2, 2]
    assert ANSWER in shown
    assert CANARY not in shown


async def test_closing_the_filter_closes_its_source():
    async def endless():
        while True:
            yield {"event": "on_custom_event", "data": "tick", "metadata": {}}

    source = endless()
    events = hide_overlays(source)
    assert (await anext(events))["data"] == "tick"
    await events.aclose()
    assert await anext(source, None) is None


async def test_the_filter_refuses_other_streams(store):
    with pytest.raises(ConfigurationError, match="astream_events"):
        await anext(hide_overlays([]))
    with pytest.raises(ConfigurationError, match="astream_events"):
        await anext(hide_overlays(steered_agent(scripted(), store).astream(QUESTION, CONFIG, context=CALLER)))


@pytest.fixture(params=["sync", "async"])
def check(request):
    async def run(agent, text=f"{CANARY}\n'anchored'"):
        if request.param == "sync":
            return check_overlay_hidden(agent, QUESTION, CONFIG, text=text, context=CALLER)
        return await acheck_overlay_hidden(agent, QUESTION, CONFIG, text=text, context=CALLER)

    return run


@pytest.mark.parametrize("saver", [None, InMemorySaver])
async def test_the_users_check_passes_a_sound_agent(check, store, saver):
    model = scripted(calls(1), ANSWER)
    await check(steered_agent(model, store, checkpointer=saver and saver()))
    assert len(model.requests) == 2


async def test_the_users_check_finds_steered_messages_in_the_state(check, store):
    with pytest.raises(AssertionError, match=r"checkpoints.*updates.*values") as caught:
        await check(graph_of(lambda state: {"messages": steer(state["messages"], store, **SCOPE)}))
    assert CANARY not in str(caught.value)


async def test_the_users_check_finds_a_custom_stream_that_leaks(check, store):
    def answer(state, writer):
        writer({"debug": steer(state["messages"], store, **SCOPE)})

    with pytest.raises(AssertionError, match=r"shows in: stream mode custom\.$"):
        await check(graph_of(answer))


async def test_the_users_check_fails_when_it_would_prove_nothing(check, store):
    with pytest.raises(AssertionError, match="never reached the model"):
        await check(steered_agent(scripted(), store), "not in any overlay")
    with pytest.raises(ConfigurationError, match="text="):
        await check(steered_agent(scripted(), store), "")
