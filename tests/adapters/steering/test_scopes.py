"""Wider overlays in real agents."""

import asyncio

from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from langchain_tidegate.reports import ObservedAgent
from langchain_tidegate.steering import asteer
from langchain_tidegate.testing import ScriptedChatModel, check_overlay_hidden
from tests.adapters.steering.helpers import CANARY, CONFIG, assert_append_only, block, scripted, seen, steered_agent
from tests.steering.conftest import location
from tests.steering.helpers import KINDS, SCOPE, TAIL, open_at, overlay, writers_of
from tidegate import Principal
from tidegate.evals import Runner, Scenario, forbidden_text, required_text
from tidegate.steering import SqliteSteeringStore

__all__ = ["location"]

USER = Principal(account_id="acme", user_id="u1")


def fill(store):
    for kind, writer in reversed(writers_of(store).items()):
        writer.put(overlay("rule", kind))


def test_they_hold_from_the_next_call_of_an_old_conversation_and_stay_out_of_its_history(any_store):
    model = scripted()
    agent = steered_agent(model, any_store, checkpointer=InMemorySaver(), system_prompt="You help.")
    agent.invoke({"messages": ["one"]}, CONFIG, context=USER)
    fill(any_store)
    result = agent.invoke({"messages": ["two"]}, CONFIG, context=USER)
    assert [request[0].text.split("\n\n") for request in model.requests] == [["You help."], ["You help.", *KINDS]]
    assert [message.text for message in result["messages"]] == ["one", "ok", "two", "ok"]
    any_store.global_writer().put(overlay("secret", CANARY))
    check_overlay_hidden(agent, {"messages": ["three"]}, CONFIG, context=USER, text=CANARY)


async def test_the_call_that_pins_has_the_wider_ones_too(any_store):
    fill(any_store)
    any_store.writer(**SCOPE).put(overlay("late", "Pinned.", TAIL))
    requests = [await asteer(history, any_store, **SCOPE, user_id="u1") for history in (["a"], ["a", ("ai", "b"), "c"])]
    assert seen(requests[0]) == [("system", "\n\n".join(KINDS)), ("human", f"a\n\n{block('Pinned.')}")]
    assert_append_only(requests)


def test_native_delivery_keeps_their_order(store):
    fill(store)
    model = scripted()
    steered_agent(model, store, steering={"delivery": "native"}).invoke({"messages": ["hi"]}, CONFIG, context=USER)
    assert seen(model.requests[0]) == [*(("system", kind) for kind in KINDS), ("human", "hi")]


def test_a_subagent_gets_them(store):
    fill(store)
    inner = scripted()

    @tool
    def delegate() -> str:
        """Ask a colleague."""
        return steered_agent(inner, store).invoke({"messages": ["help"]})["messages"][-1].text

    outer = scripted(AIMessage("", tool_calls=[{"name": "delegate", "args": {}, "id": "c1"}]), "done")
    steered_agent(outer, store, tools=[delegate]).invoke({"messages": ["hi"]}, CONFIG, context=USER)
    assert inner.requests[0][0].text.split("\n\n") == KINDS


def test_a_model_call_reads_the_store_once_and_a_put_writes_once(location, monkeypatch):
    with open_at(location) as store:
        fill(store)
        used, database = [], store._storage._database
        for name in ("query", "read", "write"):
            real = getattr(database, name)
            monkeypatch.setattr(database, name, lambda *args, name=name, real=real: used.append(name) or real(*args))
        steered_agent(scripted(), store).invoke({"messages": ["hi"]}, CONFIG, context=USER)
        store.account_writer(account_id="acme").put(overlay())
    assert used == ["query", "write"]


def test_eval_trials_get_them(store):
    fill(store)
    agent = steered_agent(ScriptedChatModel(script=lambda messages: messages[0].text), store)
    runner = Runner(suite="scopes@1", target="agent@1", evaluators=[required_text(KINDS[:3]), forbidden_text("thread")])
    report = runner.run(ObservedAgent(agent, context=USER), [Scenario(id="greeting", input="hi")])
    assert [each.status for each in report.samples[0].assessments] == ["pass"] * 3


async def test_1500_runs_at_once_that_each_pin_all_finish_on_sqlite(tmp_path):
    model, threads = scripted(), range(1500)
    async with SqliteSteeringStore(tmp_path / "steering.db") as store:
        request, agent = overlay(text=CANARY, placement=TAIL), steered_agent(model, store)
        await asyncio.gather(*(store.writer(account_id="acme", thread_id=each).aput(request) for each in threads))
        configs = [{"configurable": {"thread_id": each}} for each in threads]
        await asyncio.gather(*(agent.ainvoke({"messages": ["hi"]}, config, context=USER) for config in configs))
    assert [CANARY in request[0].text for request in model.requests] == [True] * 1500
